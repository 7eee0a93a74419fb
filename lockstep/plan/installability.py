"""Checking a plan with the resolver: what installs, what cannot, and what nobody can know yet."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

from lockstep.ecosystem.bump import Bump
from lockstep.julia import toolchain
from lockstep.julia.bounds import caps
from lockstep.julia.compat import Compat
from lockstep.julia.registry.registries import Registries
from lockstep.julia.release import Release, Requirement, exactly
from lockstep.julia.stdlibs import assumed_version, described, stdlibs
from lockstep.julia.version import Version
from lockstep.plan.install_set import InstallSet, InstallSetBuilder
from lockstep.plan.plan import Plan, edited
from lockstep.resolver.resolver import Blocker, Conflict, Resolver, Solution

_PAIRS_TRIED = 200


class Install(NamedTuple):
    repo: str
    package: str
    blockers: tuple[Blocker, ...] = ()
    guessed: tuple[Bump, ...] = ()  # those of its bumps that do not exist yet
    already_broken: tuple[str, ...] = ()  # why it does not install without the bumps either

    @property
    def answer(self) -> Literal["yes", "no", "unknown"]:
        if self.guessed or self.already_broken:
            return "unknown"
        return "no" if self.blockers else "yes"

    @property
    def reasons(self) -> list[str]:
        found = [
            f"{bump} does not exist yet, so what it needs is a guess." for bump in self.guessed
        ]
        if self.already_broken:
            found += ["It does not install without the bump either.", *self.already_broken]
        return [*found, *map(str, self.blockers)]


class Unmet(NamedTuple):
    """A bound that no registered version meets yet."""

    package: str
    dependency: str
    compat: Compat


class LeftBehind(NamedTuple):
    """A registered package outside the ecosystem that cannot be installed beside the bump."""

    name: str
    version: Version
    dependency: str
    compat: Compat
    used_by: tuple[str, ...]  # the repositories whose packages or tests install it


@dataclass(frozen=True)
class Proof:
    julia: Version
    installs: tuple[Install, ...]
    unmet: tuple[Unmet, ...]
    clashes: tuple[tuple[str, str], ...]  # each installs, but no longer both together
    left_behind: tuple[LeftBehind, ...]
    outdated: tuple[str, ...]  # repositories that are older than their own last release


def reasons_against(resolver: Resolver, wanted: Sequence[Requirement]) -> tuple[str, ...]:
    """Every bound in the way; or the conflict, where lifting bounds cannot end it."""
    answer = resolver.solve(wanted)
    if isinstance(answer, Solution):
        return ()
    return tuple(map(str, resolver.blockers(wanted))) or tuple(answer.sentences)


def prove(plan: Plan, registries: Registries) -> Proof:
    julia = _julia_for(plan)
    subjects = [install_set for repo in plan.repos for install_set in repo.subjects]
    prover = _Prover(plan, registries, julia)
    installs = [prover.install(install_set) for install_set in subjects]
    sound = [
        each for each, install in zip(subjects, installs, strict=True) if install.answer == "yes"
    ]
    return Proof(
        julia,
        tuple(installs),
        tuple(prover.unmet(subjects)),
        tuple(prover.clashes(sound)),
        tuple(prover.left_behind(subjects)),
        tuple(dict.fromkeys(prover.outdated(subjects))),
    )


def _julia_for(plan: Plan) -> Version:
    """The newest that the bumps support: of the manifest's, or else of those on record."""
    named = [assumed_version(e) for e in plan.ecosystem.manifest.julia if toolchain.is_number(e)]
    default = assumed_version(toolchain.DEFAULT)
    julias = named or [each for each in described() if each <= default]
    limits = [bump.release.julia for bump in plan.bumps if bump.release]
    return max(julias, key=lambda each: (all(each in limit for limit in limits), each))


@dataclass(frozen=True)
class _Prover:
    plan: Plan
    registries: Registries
    julia: Version

    def install(self, install_set: InstallSet) -> Install:
        repo, project = install_set.subject
        guessed = tuple(bump for bump in install_set.bumps if not bump.release)
        install = Install(repo.name, str(project.name), guessed=guessed)
        resolver, wanted = self._question([install_set])
        if isinstance(resolver.solve(wanted), Solution):
            return install
        if isinstance(before := self._without_bumps([install_set]), Conflict):
            return install._replace(already_broken=tuple(before.sentences))
        return install._replace(blockers=tuple(resolver.blockers(wanted)))

    def _question(self, install_sets: Sequence[InstallSet]) -> tuple[Resolver, list[Requirement]]:
        """Those packages with the bumps, once all that they wait for is edited and released."""
        fixed: dict[str, Release] = {}
        wanted: list[Release] = []
        for install_set in install_sets:
            for uuid, home in install_set.checkouts.items():
                fixed[uuid] = edited(home, self.plan).project.as_release()
            wanted.append(fixed[str(install_set.subject.project.uuid)])
            for bump in install_set.bumps:
                known = install_set.releases.get(bump.uuid) or bump.release
                fixed.setdefault(bump.uuid, known or Release(bump.name, bump.uuid, bump.version))
                wanted.append(fixed[bump.uuid])
        resolver = Resolver(self.registries, self.julia, list(fixed.values()))
        return resolver, [exactly(each) for each in dict.fromkeys(wanted)]

    def _install_together(self, install_sets: Sequence[InstallSet]) -> bool:
        resolver, wanted = self._question(install_sets)
        return isinstance(resolver.solve(wanted), Solution)

    def clashes(self, sound: Sequence[InstallSet]) -> Iterable[tuple[str, str]]:
        if len(sound) < 2 or self._install_together(sound):
            return
        one_for_each_repo = {each.subject.repo.name: each for each in reversed(sound)}
        for pair in list(combinations(reversed(one_for_each_repo.values()), 2))[:_PAIRS_TRIED]:
            if not self._install_together(pair) and isinstance(self._without_bumps(pair), Solution):
                yield str(pair[0].subject.project.name), str(pair[1].subject.project.name)

    def _without_bumps(self, install_sets: Sequence[InstallSet]) -> Solution | Conflict:
        """Those packages as they are, less any need that only a bump can meet."""
        builder = InstallSetBuilder(self.plan.ecosystem, self.registries, ())
        bumped = {bump.uuid for bump in self.plan.bumps}
        fixed: dict[str, Release] = {}
        for install_set in install_sets:
            for uuid, home in builder.build(install_set.subject).checkouts.items():
                release = home.project.as_release()
                requires = tuple(
                    need
                    for need in release.requires
                    if need.uuid not in bumped or builder.newest(need.uuid, need.compat)
                )
                if uuid not in bumped:
                    fixed[uuid] = release._replace(requires=requires)
        wanted = [exactly(each.subject.project.as_release()) for each in install_sets]
        return Resolver(self.registries, self.julia, list(fixed.values())).solve(wanted)

    def unmet(self, subjects: Sequence[InstallSet]) -> Iterable[Unmet]:
        planned = {bump.uuid for bump in self.plan.bumps} | stdlibs(self.julia).keys()
        homes = self.plan.ecosystem.homes
        askers = [bump.release for bump in self.plan.bumps if bump.release]
        askers += [edited(each.subject, self.plan).project.as_release() for each in subjects]
        for asker in askers:
            for need in asker.requires:
                home, own = homes.get(need.uuid), homes.get(asker.uuid)
                package = self.registries.package(need.uuid)
                if need.uuid in planned or (
                    home and (not package or (own and own.repo is home.repo))
                ):
                    continue
                releases = package.releases if package else ()
                if not any(each.version in need.compat and not each.yanked for each in releases):
                    yield Unmet(asker.name, need.name, need.compat)

    def left_behind(self, subjects: Sequence[InstallSet]) -> Iterable[LeftBehind]:
        for bump in self.plan.bumps:
            package = self.registries.package(bump.uuid)
            releases = package.releases if package else ()
            earlier = [r.version for r in releases if r.version < bump.version and not r.yanked]
            for dependent in self.registries.dependents(bump.uuid) if earlier else ():
                latest = dependent.latest
                if not latest or dependent.uuid in self.plan.ecosystem.homes:
                    continue
                compat = next(need.compat for need in latest.requires if need.uuid == bump.uuid)
                if earlier[-1] in compat and caps(compat, bump.version):
                    users = (e.subject.repo.name for e in subjects if latest.uuid in e.carriers)
                    used_by = tuple(dict.fromkeys(users))
                    yield LeftBehind(latest.name, latest.version, bump.name, compat, used_by)

    def outdated(self, subjects: Sequence[InstallSet]) -> Iterable[str]:
        for repo, project in (each.subject for each in subjects):
            package = self.registries.package(str(project.uuid))
            if package and package.latest and project.version.plain < package.latest.version.plain:
                yield repo.name
