"""What to do about releases outside the bounds. Nothing here reads or writes anything."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.ecosystem.manifest import Watch
from lockstep.ecosystem.repository import Repository
from lockstep.journal.watch import Sighting
from lockstep.julia.bounds import is_deliberate_cap, widen
from lockstep.julia.compat import Compat
from lockstep.julia.registry.package import Package
from lockstep.julia.release import Release
from lockstep.julia.version import Version


class Sightings:
    def __init__(self, entries: Iterable[Sighting]) -> None:
        self._times: dict[tuple[str, str], float] = {}
        self._backlog: dict[str, Version] = {}  # the latest release when a package was first seen
        for entry in entries:
            self._times = dict.fromkeys(entry.releases, entry.time) | self._times
            newest = sorted((Version.parse(text), uuid) for uuid, text in entry.releases)
            self._backlog = {uuid: version for version, uuid in newest} | self._backlog

    def __contains__(self, release: tuple[str, str]) -> bool:
        return release in self._times

    def is_new(self, uuid: str, version: Version) -> bool:
        return version > self._backlog.get(uuid, version)

    def is_cooling(self, uuid: str, version: Version, policy: Watch, now: float) -> bool:
        seen = self._times.get((uuid, str(version)), now)
        return self.is_new(uuid, version) and now - seen < policy.cool_down


class Exclusion(NamedTuple):
    """A `[compat]` entry that keeps a package's latest release out."""

    repo: str
    path: str
    entry: str
    release: Release

    @property
    def is_deliberate(self) -> bool:
        return is_deliberate_cap(self.entry, self.release.version)


@dataclass(frozen=True)
class ReleaseGroup:
    """Releases that have to be taken together."""

    releases: tuple[Release, ...]  # by name
    exclusions: tuple[Exclusion, ...]

    @property
    def specs(self) -> tuple[str, ...]:
        return tuple(f"{each.name}@{each.version}" for each in self.releases)

    @property
    def caps(self) -> list[Exclusion]:
        """One for each repository that stops short on purpose."""
        return list(
            {each.repo: each for each in self.exclusions[::-1] if each.is_deliberate}.values()
        )

    @property
    def behind(self) -> list[Exclusion]:
        capped = {each.repo for each in self.caps}
        return [each for each in self.exclusions if each.repo not in capped]


class KnownRollout(NamedTuple):
    """A rollout, as far as it bears on starting another."""

    name: str
    versions: Mapping[str, Version]  # by package name
    is_open: bool
    has_peoples_work: bool = False  # a person began it, or has worked on it
    is_withdrawn: bool = False  # one of its releases was yanked
    broken: tuple[str, ...] = ()  # repositories that need adapting


class Begin(NamedTuple):
    supersedes: tuple[str, ...] = ()
    if_it_repairs: tuple[str, ...] = ()  # where given, only if one of these repositories passes


class Wait(NamedTuple):
    why: str


def release_groups(
    ecosystem: Ecosystem, packages: Mapping[str, Package], together: Iterable[Iterable[str]]
) -> list[ReleaseGroup]:
    """`together` are the packages of each open rollout, which stay one rollout."""
    ignored = ecosystem.manifest.watch.ignore
    latest = {u: p.latest for u, p in packages.items() if p.latest and p.name not in ignored}
    exclusions: dict[str, list[Exclusion]] = {}
    graph: nx.Graph[str] = nx.Graph()
    for repo in ecosystem.repos.values():
        used = {uuid: latest[uuid] for uuid in _used_by(repo) & latest.keys()}
        excluded: dict[str, list[Exclusion]] = {}
        for exclusion in _exclusions(repo, used):
            for table in (excluded, exclusions):
                table.setdefault(exclusion.release.uuid, []).append(exclusion)
        for uuid, release in used.items():
            brought = list(_brought_along(packages[uuid], release, excluded))
            # A release inside the bounds can tie others together, as a compiler does its libraries.
            if uuid in excluded or len(brought) > 1:
                nx.add_star(graph, [uuid, *brought])
    for names in map(set, together):
        nx.add_path(graph, [uuid for uuid in exclusions if latest[uuid].name in names])
    found = [
        ReleaseGroup(
            tuple(sorted(latest[uuid] for uuid in uuids)),
            tuple(each for uuid in sorted(uuids) for each in exclusions.get(uuid, ())),
        )
        for uuids in nx.connected_components(graph)
    ]
    return sorted(found, key=lambda group: group.specs)


def _used_by(repo: Repository) -> set[str]:
    """Siblings' bounds on each other move with their own releases."""
    listed = {uuid for project in repo.projects for uuid in project.listed.values()}
    return listed - {each.uuid for each in repo.packages}


def _exclusions(repo: Repository, latest: Mapping[str, Release]) -> Iterator[Exclusion]:
    for project in repo.projects:
        for name, uuid in () if project.is_fixture else project.listed.items():
            entry, release = project.compat.get(name), latest.get(uuid)
            if entry and release and widen(entry, release.version) != entry:
                yield Exclusion(repo.name, project.path, entry, release)


def _brought_along(
    package: Package, release: Release, exclusions: Mapping[str, Sequence[Exclusion]]
) -> Iterator[str]:
    """The excluded releases that this one needs, or that cannot come in without it."""
    admitted = (Compat.parse(each.entry) for each in exclusions.get(release.uuid, ()))
    in_use = [[r for r in package.releases if r.version in bound][-1:] for bound in admitted]
    old_needs = [need for found in in_use for old in found for need in old.requires]
    for need in release.requires:
        if (excluded := exclusions.get(need.uuid)) and excluded[0].release.version in need.compat:
            version = excluded[0].release.version
            needs_it = any(not need.compat & Compat.parse(each.entry) for each in excluded)
            if needs_it or any(n.uuid == need.uuid and version not in n.compat for n in old_needs):
                yield need.uuid


def reason_to_wait(group: ReleaseGroup, seen: Sightings, policy: Watch, now: float) -> Wait | None:
    """Why nothing is to be spent on it yet."""
    for release in group.releases:
        if release.name in policy.hold:
            return Wait(f"{release.name} is held: {policy.hold[release.name]}")
    if not any(seen.is_new(each.uuid, each.version) for each in group.releases):
        command = f"lockstep start {' '.join(group.specs)}"
        return Wait(f"It was out before the watch began. To roll it out: `{command}`")
    for release in group.releases:
        if seen.is_cooling(release.uuid, release.version, policy, now):
            return Wait(f"{release.name} {release.version} is cooling down.")
    return None


def has_rollout(group: ReleaseGroup, rollouts: Sequence[KnownRollout]) -> bool:
    """A rollout that was cancelled is an answer too."""
    wanted = {each.release.name: each.release.version.plain for each in group.behind}
    return any(
        all(name in each.versions and each.versions[name].plain == wanted[name] for name in wanted)
        for each in rollouts
    )


def decide(group: ReleaseGroup, rollouts: Sequence[KnownRollout]) -> Begin | Wait:
    names = {each.release.name for each in group.behind}
    rivals = [each for each in rollouts if each.is_open and names & each.versions.keys()]
    for rival in rivals:
        # Closing pull requests to open the same edits again is noise, unless it repairs something.
        if _admits(rival, group) and not rival.is_withdrawn:
            if rival.broken and not rival.has_peoples_work:
                return Begin((rival.name,), rival.broken)
            return Wait(f"The edits of the rollout {rival.name} let it in too.")
    if theirs := next((each for each in rivals if each.has_peoples_work), None):
        return Wait(
            f"People are at work on the rollout {theirs.name}, so this waits until that is done, "
            f"or ended with `lockstep cancel {theirs.name}`."
        )
    return Begin(tuple(each.name for each in rivals))


def _admits(rollout: KnownRollout, group: ReleaseGroup) -> bool:
    return all(
        release.name in rollout.versions
        and release.version in Compat.parse(widen(entry, rollout.versions[release.name]))
        for _, _, entry, release in group.behind
    )
