"""Checking a plan with the resolver: what installs, what cannot, and what nobody can know yet."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

from lockstep.julia import toolchain
from lockstep.julia.compat import Compat
from lockstep.julia.registry import Registries
from lockstep.julia.release import Release, Requirement, exactly
from lockstep.julia.stdlibs import assumed_version, stdlibs
from lockstep.julia.version import Version
from lockstep.plan.footprint import Footprint
from lockstep.plan.plan import Plan, edited
from lockstep.plan.resolver import Resolver, Solution

_PAIRS_TRIED = 200


class Install(NamedTuple):
    repo: str
    package: str
    answer: Literal["yes", "no", "unknown"]
    reasons: tuple[str, ...] = ()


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


@dataclass(frozen=True)
class Proof:
    julia: Version
    installs: tuple[Install, ...]
    unmet: tuple[Unmet, ...]
    clashes: tuple[tuple[str, str], ...]  # each installs, but no longer both together
    left_behind: tuple[LeftBehind, ...]


def reasons_against(resolver: Resolver, wanted: Sequence[Requirement]) -> tuple[str, ...]:
    """Every bound in the way; or the conflict, where lifting bounds cannot end it."""
    answer = resolver.solve(wanted)
    if isinstance(answer, Solution):
        return ()
    return tuple(map(str, resolver.blockers(wanted))) or tuple(answer.sentences)


def prove(plan: Plan, registries: Registries) -> Proof:
    versions = [each for each in plan.ecosystem.manifest.julia if toolchain.is_number(each)]
    julia = max(map(assumed_version, versions or [toolchain.DEFAULT]))
    subjects = [footprint for repo in plan.repos for footprint in repo.subjects]
    prover = _Prover(plan, registries, julia)
    installs = [prover.install(footprint) for footprint in subjects]
    sound = [
        each for each, install in zip(subjects, installs, strict=True) if install.answer == "yes"
    ]
    return Proof(
        julia,
        tuple(installs),
        tuple(prover.unmet(subjects)),
        tuple(prover.clashes(sound)),
        tuple(prover.left_behind()),
    )


@dataclass(frozen=True)
class _Prover:
    plan: Plan
    registries: Registries
    julia: Version

    def install(self, footprint: Footprint) -> Install:
        repo, project = footprint.subject
        reasons = reasons_against(*self._question([footprint]))
        guessed = [bump for bump in footprint.bumps if not bump.release]
        if guessed:
            why = (f"{bump} does not exist yet, so what it needs is a guess." for bump in guessed)
            return Install(repo.name, str(project.name), "unknown", (*why, *reasons))
        return Install(repo.name, str(project.name), "no" if reasons else "yes", reasons)

    def _question(self, footprints: Sequence[Footprint]) -> tuple[Resolver, list[Requirement]]:
        """Those packages with the bumps, once all that they wait for is edited and released."""
        fixed: dict[str, Release] = {}
        wanted: list[Release] = []
        for footprint in footprints:
            for uuid, home in footprint.checkouts.items():
                fixed[uuid] = edited(home, self.plan).project.as_release()
            wanted.append(fixed[str(footprint.subject.project.uuid)])
            for bump in footprint.bumps:
                known = footprint.releases.get(bump.uuid) or bump.release
                fixed.setdefault(bump.uuid, known or Release(bump.name, bump.uuid, bump.version))
                wanted.append(fixed[bump.uuid])
        resolver = Resolver(self.registries, self.julia, list(fixed.values()))
        return resolver, [exactly(each) for each in dict.fromkeys(wanted)]

    def _install_together(self, footprints: Sequence[Footprint]) -> bool:
        resolver, wanted = self._question(footprints)
        return isinstance(resolver.solve(wanted), Solution)

    def clashes(self, sound: Sequence[Footprint]) -> Iterable[tuple[str, str]]:
        if len(sound) < 2 or self._install_together(sound):
            return
        one_for_each_repo = {each.subject.repo.name: each for each in reversed(sound)}
        for pair in list(combinations(reversed(one_for_each_repo.values()), 2))[:_PAIRS_TRIED]:
            if not self._install_together(pair) and self._installed_together_before(pair):
                yield str(pair[0].subject.project.name), str(pair[1].subject.project.name)

    def _installed_together_before(self, footprints: Sequence[Footprint]) -> bool:
        bumped = {bump.uuid for bump in self.plan.bumps}
        homes = (home for each in footprints for home in each.checkouts.values())
        fixed = {
            h.project.uuid: h.project.as_release() for h in homes if h.project.uuid not in bumped
        }
        wanted = [exactly(each.subject.project.as_release()) for each in footprints]
        resolver = Resolver(self.registries, self.julia, list(fixed.values()))
        return isinstance(resolver.solve(wanted), Solution)

    def unmet(self, subjects: Sequence[Footprint]) -> Iterable[Unmet]:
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

    def left_behind(self) -> Iterable[LeftBehind]:
        for bump in self.plan.bumps:
            package = self.registries.package(bump.uuid)
            earlier = (
                [r.version for r in package.releases if r.version < bump.version] if package else []
            )
            for dependent in self.registries.dependents(bump.uuid) if earlier else ():
                latest = dependent.latest
                if not latest or dependent.uuid in self.plan.ecosystem.homes:
                    continue
                for need in latest.requires:
                    kept_up = need.uuid == bump.uuid and earlier[-1] in need.compat
                    if kept_up and bump.version not in need.compat:
                        yield LeftBehind(latest.name, latest.version, bump.name, need.compat)
