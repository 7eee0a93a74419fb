"""What a set of bumps does to an ecosystem: who is affected, each edit, and the order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lockstep.ecosystem.bump import Bump, favouring
from lockstep.ecosystem.ecosystem import Ecosystem, Home
from lockstep.ecosystem.graph import Edge, Graph, owners_of
from lockstep.ecosystem.repository import Problem
from lockstep.english import listed
from lockstep.julia import bounds
from lockstep.julia.compat import ANY, Compat
from lockstep.julia.project import Project
from lockstep.julia.registry.registries import Registries
from lockstep.julia.release import Release
from lockstep.julia.version import Version
from lockstep.plan.install_set import InstallSet, InstallSetBuilder, Lift
from lockstep.plan.waves import Cycle, Link, order

Strategy = Callable[[str, Version], str]
STRATEGIES: Mapping[str, Strategy] = {"widen": bounds.widen, "replace": bounds.replace}


class Bound(NamedTuple):
    path: str
    dependency: str
    version: Version
    compat: str | None
    admits: bool
    new: str | None  # None where there is nothing to edit, or a floor forbids it
    because: str = ""  # for a bound on something other than a bump


class NextRelease(NamedTuple):
    name: str
    uuid: str
    folder: str
    version: Version


@dataclass(frozen=True)
class RepoPlan:
    name: str
    wave: int
    bounds: tuple[Bound, ...]  # on the bumps
    forced: tuple[Bound, ...]  # on what the bumps and the releases before this wave bring along
    subjects: tuple[InstallSet, ...]  # its packages that meet a bump
    releases: tuple[NextRelease, ...]  # those whose registered versions are in the way
    after: tuple[str, ...]  # the repositories that it needs

    @property
    def edits(self) -> list[Bound]:
        return [bound for bound in self.bounds + self.forced if bound.new]

    @property
    def entries(self) -> dict[str, dict[str, str]]:
        return entries_of(self.edits)


@dataclass(frozen=True)
class Plan:
    ecosystem: Ecosystem  # with the candidates in place of their default branches
    bumps: tuple[Bump, ...]
    repos: tuple[RepoPlan, ...]  # by wave
    waves: Mapping[str, int]  # the bumps' own repositories too
    cycles: tuple[Cycle, ...]
    problems: tuple[Problem, ...]

    def repo(self, name: str) -> RepoPlan | None:
        return next((each for each in self.repos if each.name == name), None)

    def owner(self, bump: Bump) -> str | None:
        """The repository, or external package, that it comes from."""
        home = self.ecosystem.homes.get(bump.uuid)
        return bump.name if bump.is_external else home.repo.name if home else None

    @property
    def skipped(self) -> list[str]:
        """The repositories that have no project file."""
        repos = self.ecosystem.repos.items()
        return [name for name, repo in repos if not (repo.projects or repo.problems)]

    @property
    def title(self) -> str:
        return title_of(self.bumps)


def title_of(bumps: Sequence[Bump]) -> str:
    return listed(f"{bump.name} {bump.version.short}" for bump in bumps)


def entries_of(edits: Sequence[Bound]) -> dict[str, dict[str, str]]:
    """New `[compat]` entries by project file and dependency."""
    entries: dict[str, dict[str, str]] = {}
    for bound in edits:
        if bound.new:
            entries.setdefault(bound.path, {})[bound.dependency] = bound.new
    return entries


def bounds_on(graph: Graph, bumps: Sequence[Bump], strategy: Strategy) -> dict[str, list[Bound]]:
    """By repository: one for each project file and bump that it names."""
    found: dict[str, list[Bound]] = {}
    for bump in bumps:
        for edge in graph.edges_to(bump.uuid):
            compat = edge.compat
            admits = compat is None or bump.version in Compat.parse(compat)
            new = compat and strategy(compat, bump.version)
            bound = Bound(edge.path, edge.dependency, bump.version, compat, admits, new)
            found.setdefault(edge.repo, []).append(
                bound._replace(new=None) if new == compat else bound
            )
    return {repo: sorted(each, key=_by_file) for repo, each in found.items()}


def make_plan(
    ecosystem: Ecosystem,
    registries: Registries,
    bumps: Sequence[Bump],
    strategy: Strategy = bounds.widen,
) -> Plan:
    ecosystem = favouring(ecosystem.with_repos(b.source for b in bumps if b.source), bumps)
    graph, builder = Graph(ecosystem), InstallSetBuilder(ecosystem, registries, bumps)
    bumped = {bump.uuid for bump in bumps}
    built = (
        builder.build(home)
        for uuid, home in sorted(ecosystem.homes.items(), key=lambda item: _place(item[1]))
        if uuid not in bumped
        and home.repo.name in ecosystem.manifest.repos
        and not home.project.is_fixture
    )
    install_sets = [each for each in built if each.bumps]
    direct = bounds_on(graph, bumps, strategy)
    lifts = [lift for each in install_sets for lift in each.lifts if lift.because]
    releases = _next_releases(builder, install_sets, direct, lifts)
    forced = _forced([*lifts, *_lifts_for(releases, ecosystem, install_sets)])

    owners = owners_of(ecosystem)
    moving = bumped | {str(each.subject.project.uuid) for each in install_sets}
    moving |= {
        node for uuid in moving for node in graph.dependents(uuid) if node.startswith("external:")
    }
    affected = {*direct, *forced, *(owners[uuid] for uuid in moving - bumped)}
    links = {*_links(install_sets, ecosystem), *_edge_links(graph.edges, moving, bumped, owners)}
    # A repository that is only an environment, such as a site, has no install set to order it by.
    environments = affected - {name for name, repo in ecosystem.repos.items() if repo.packages}
    edges = [e for e in graph.edges if e.repo in environments & ecosystem.repos.keys()]
    links |= {Link(e.repo, owners[e.target]) for e in edges if e.target in moving & owners.keys()}
    names = affected | {owners[uuid] for uuid in bumped & owners.keys()}
    links = {link for link in links if {link.source, link.target} <= names}
    waves, cycles = order(names, links)

    repos = [
        RepoPlan(
            name=name,
            wave=waves[name],
            bounds=tuple(direct.get(name, ())),
            forced=tuple(forced.get(name, ())),
            subjects=tuple(each for each in install_sets if each.subject.repo.name == name),
            releases=tuple(each for each in releases if owners[each.uuid] == name),
            after=tuple(sorted({link.target for link in links if link.source == name} - {name})),
        )
        for name in sorted(affected, key=lambda name: (waves[name], name.casefold()))
    ]
    in_question = {b.name for b in bumps} | {str(f.subject.project.name) for f in install_sets}
    problems = tuple(each for each in ecosystem.problems if each.concerns(in_question))
    return Plan(ecosystem, tuple(bumps), tuple(repos), waves, cycles, problems)


def edited(home: Home, plan: Plan) -> Home:
    """A package as it will be once the plan's edits are made."""
    repo = plan.repo(home.repo.name)
    entries = repo.entries.get(home.project.path, {}) if repo else {}
    return Home(home.repo, replace(home.project, compat={**home.project.compat, **entries}))


def _place(home: Home) -> tuple[str, int, str]:
    return home.repo.name, home.project.path.count("/"), home.project.path


def _by_file(bound: Bound) -> tuple[int, str, str]:
    return bound.path.count("/"), bound.path, bound.dependency


def _next_releases(
    builder: InstallSetBuilder,
    install_sets: Sequence[InstallSet],
    direct: Mapping[str, Sequence[Bound]],
    lifts: Sequence[Lift],
) -> list[NextRelease]:
    """A package needs one if its last release caps a bump, or if a bound changes that its users
    meet. One that only its default branch has does not hurry that branch into a release."""
    changed = {(repo, b.path, b.dependency) for repo, each in direct.items() for b in each if b.new}
    changed |= {(lift.repo, lift.project.path, lift.dependency) for lift in lifts}
    homes = {uuid: home for each in install_sets for uuid, home in each.checkouts.items()}
    awaited = {home.project.uuid for each in install_sets for home in each.awaited}
    versions = {bump.uuid: bump.version for bump in builder.bumps}

    def is_current(project: Project) -> bool:
        """A checkout that is behind the registry says nothing about the next release."""
        latest = builder.newest(str(project.uuid), ANY)
        return latest is not None and project.version.plain >= latest.version.plain

    def is_due(home: Home, latest: Release | None) -> bool:
        repo, project = home
        own = (*project.deps, *project.weakdeps)
        changes = {name for name in own if (repo.name, project.path, name) in changed}
        if not latest:
            return bool(changes)
        if any(
            n.uuid in versions and bounds.caps(n.compat, versions[n.uuid]) for n in latest.requires
        ):
            return True
        if project.uuid not in awaited:
            changes &= {need.name for need in latest.requires}
        return bool(changes) and is_current(project)

    due = [
        home
        for uuid, home in homes.items()
        if uuid not in versions and is_due(home, builder.newest(uuid, ANY))
    ]
    found = {}
    for repo, project in due:
        name, uuid = str(project.name), str(project.uuid)
        package = builder.registries.package(uuid)
        version = package.free_version(project.version) if package else project.version.plain
        found[uuid] = NextRelease(name, uuid, project.folder, version)
        # Users get it only through the siblings that pin it.
        due += [
            Home(repo, sibling)
            for sibling in repo.packages
            if uuid in sibling.deps.values() and bounds.caps(sibling.bound(name), version)
            if sibling.uuid not in {*found, *versions} and is_current(sibling)
        ]
    return [found[str(home.project.uuid)] for home in sorted(set(due), key=_place)]


def _lifts_for(
    releases: Sequence[NextRelease], ecosystem: Ecosystem, install_sets: Sequence[InstallSet]
) -> Iterator[Lift]:
    """Bounds that would refuse those releases. Siblings' `=` pins move with the release itself."""
    for release in releases:
        owner = ecosystem.homes[release.uuid].repo
        for install_set in install_sets:
            repo, package = install_set.subject
            if repo is owner or release.uuid not in install_set.checkouts:
                continue
            for project in (package, repo.test_project(package)):
                if project and project.listed.get(release.name) == release.uuid:
                    because = f"{release.name} {release.version} will be the release that follows"
                    yield Lift(repo.name, project, release.name, release.version, because)


def _forced(lifts: Sequence[Lift]) -> dict[str, list[Bound]]:
    found: dict[tuple[str, str, str], Bound] = {}
    for repo, project, name, version, because in sorted(lifts, key=lambda lift: lift.version):
        if name not in project.compat:
            continue
        earlier = found.get((repo, project.path, name))
        entry = earlier.new if earlier and earlier.new else project.compat[name]
        if (new := bounds.widen(entry, version)) != entry:
            bound = Bound(project.path, name, version, project.compat[name], False, new, because)
            found[repo, project.path, name] = bound
    by_repo: dict[str, list[Bound]] = {}
    for (repo, _, _), bound in sorted(found.items(), key=lambda item: _by_file(item[1])):
        by_repo.setdefault(repo, []).append(bound)
    return by_repo


def _links(install_sets: Sequence[InstallSet], ecosystem: Ecosystem) -> Iterator[Link]:
    homes = ecosystem.homes
    for install_set in install_sets:
        lifted = {lift.repo for lift in install_set.lifts}
        met = {bump.uuid for bump in install_set.bumps} & homes.keys()
        # Whoever stays on an older series does not wait for what happens on the default branch.
        met |= {
            uuid
            for uuid in install_set.carriers & homes.keys()
            if homes[uuid].project.version.series <= install_set.releases[uuid].version.series
        }
        for target in lifted | {homes[uuid].repo.name for uuid in met}:
            if target != install_set.subject.repo.name:
                yield Link(install_set.subject.repo.name, target)


def _edge_links(
    edges: Sequence[Edge], moving: set[str], bumped: set[str], owners: Mapping[str, str]
) -> Iterator[Link]:
    """What no install set covers: external packages, and bounds that bumps put on each other."""
    for edge in edges:
        is_external = edge.path.startswith("external.")
        if edge.target not in owners or edge.target not in (moving if is_external else bumped):
            continue
        if is_external or (edge.repo != owners[edge.target] and edge.kind in ("run", "weak")):
            yield Link(edge.repo, owners[edge.target], edge.kind == "build", edge.optional)
