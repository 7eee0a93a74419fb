"""What one package's tests would install once the bumps are in, and which bounds forbid that.

A dependency comes from the registry, as users get it, unless no release will do: then it comes
from its default branch, and has to be released first. That is how a package "between" is found.
"""

import posixpath
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lockstep.ecosystem.bump import Bump
from lockstep.ecosystem.ecosystem import Ecosystem, Home
from lockstep.julia.bounds import is_below_floor
from lockstep.julia.compat import Compat
from lockstep.julia.project import Project
from lockstep.julia.registry.registries import Registries
from lockstep.julia.release import Release, Requirement
from lockstep.julia.version import Version


class Demand(NamedTuple):
    """Every bound on a package must leave room for `compat`; lifting one admits `version`."""

    compat: Compat
    version: Version
    because: str


class Lift(NamedTuple):
    repo: str
    project: Project
    dependency: str
    version: Version
    because: str


@dataclass(frozen=True)
class InstallSet:
    subject: Home
    needed: tuple[Requirement, ...]  # the direct dependencies of the suite's environment
    releases: Mapping[str, Release]  # all that it reaches, by UUID
    checkouts: Mapping[str, Home]  # those of them that no registry supplies
    bumps: tuple[Bump, ...]  # those that it reaches, or that the subject names weakly
    dormant: frozenset[str]  # those of them that nothing pulls in
    carriers: frozenset[str]  # the packages through which it meets a bump
    lifts: tuple[Lift, ...]
    awaited: tuple[Home, ...]  # registered carriers elsewhere, none of whose releases will do


@dataclass(frozen=True)
class InstallSetBuilder:
    ecosystem: Ecosystem
    registries: Registries
    bumps: Sequence[Bump]
    located: Mapping[str, Home] = field(default_factory=dict)  # by UUID; always used from there
    _newest: dict[tuple[str, Compat], Release | None] = field(default_factory=dict)

    def build(
        self, subject: Home, folder: str | None = None, from_branch: Collection[str] = ()
    ) -> InstallSet:
        """`folder` names a project to use in place of the test project. The packages in
        `from_branch` come from their default branch even where a release would do."""
        uuid, package = str(subject.project.uuid), subject.project
        own = subject.repo.project_in(folder) if folder else subject.repo.test_project(package)
        needed = _needed(package, own)
        projects = [package, *([own] if own and own is not package else [])]
        unreleased = {uuid, *from_branch, *self.located, *(b.uuid for b in self.bumps if b.source)}
        unreleased |= self._linked_by_path(subject, projects)
        demands: dict[str, Demand] = {}
        while True:
            releases, checkouts = self._walk(subject, needed, unreleased, demands)
            # A bump that is only a weak dependency is installed all the same, with what it needs.
            weak = {b.name: b.uuid for b in self.bumps if b.uuid in package.weakdeps.values()}
            if dormant := [Requirement(*each) for each in weak.items() if each[1] not in releases]:
                releases, checkouts = self._walk(subject, [*needed, *dormant], unreleased, demands)
            bumps = tuple(bump for bump in self.bumps if bump.uuid in releases)
            carriers = _carriers(releases, {bump.uuid for bump in bumps})
            asked = self._demands(bumps, releases, checkouts, carriers, demands)
            in_the_way = {
                each
                for each, release in releases.items()
                if each in self.ecosystem.homes
                and not self._bump(each)
                and any(_refuses(need, asked) for need in release.requires)
            }
            if asked == demands and in_the_way | checkouts.keys() <= unreleased:
                break
            demands = asked
            unreleased |= in_the_way | checkouts.keys()
        homes = [*checkouts.values(), *(Home(subject.repo, each) for each in projects[1:])]
        return InstallSet(
            subject=subject,
            needed=needed,
            releases=releases,
            checkouts=checkouts,
            bumps=bumps,
            dormant=frozenset(each.uuid for each in dormant),
            carriers=carriers,
            lifts=tuple(lift for home in homes for lift in _lifts(home, demands)),
            awaited=tuple(
                home
                for each, home in checkouts.items()
                if each in carriers
                and home.repo is not subject.repo
                and self.registries.package(each)
            ),
        )

    def newest(self, uuid: str, compat: Compat) -> Release | None:
        if (uuid, compat) not in self._newest:
            package = self.registries.package(uuid)
            releases = reversed(package.releases if package else ())
            fitting = (each for each in releases if each.version in compat and not each.yanked)
            self._newest[uuid, compat] = next(fitting, None)
        return self._newest[uuid, compat]

    def _bump(self, uuid: str) -> Bump | None:
        return next((bump for bump in self.bumps if bump.uuid == uuid), None)

    def _linked_by_path(self, subject: Home, projects: Sequence[Project]) -> set[str]:
        linked = (
            subject.repo.project_in(posixpath.join(project.folder, source.path))
            for project in projects
            for source in project.sources.values()
            if source.path
        )
        return {each.uuid for each in linked if each and each.uuid}

    def _walk(
        self,
        subject: Home,
        needed: Sequence[Requirement],
        unreleased: Collection[str],
        demands: Mapping[str, Demand],
    ) -> tuple[dict[str, Release], dict[str, Home]]:
        uuid = str(subject.project.uuid)
        releases, checkouts = {uuid: subject.project.as_release()}, {uuid: subject}
        pending: deque[tuple[Requirement, Home | None]] = deque((n, subject) for n in needed)
        while pending:
            need, asker = pending.popleft()
            if need.weak or need.uuid in releases:
                continue
            home = self.located.get(need.uuid) or self.ecosystem.homes.get(need.uuid)
            bump = self._bump(need.uuid)
            wanted = need.compat
            if need.uuid in demands:
                wanted = wanted & demands[need.uuid].compat or demands[need.uuid].compat
            release = self.newest(need.uuid, wanted)
            if bump and not bump.source:
                # Of a version that does not exist, the best guess is what it needs today.
                guess = (
                    home.project.as_release()
                    if home
                    else release or Release(*need[:2], bump.version)
                )
                home = None
                release = bump.release or guess._replace(version=bump.version, tree=None)
            elif home and (
                need.uuid in unreleased
                or release is None
                or (asker and asker.repo is home.repo and home.project.version in need.compat)
            ):
                checkouts[need.uuid], release = home, home.project.as_release()
            else:
                home = None
            if release:
                releases[need.uuid] = release
                pending.extend((each, home) for each in release.requires)
        return releases, checkouts

    def _demands(
        self,
        bumps: Sequence[Bump],
        releases: Mapping[str, Release],
        checkouts: Mapping[str, Home],
        carriers: Collection[str],
        earlier: Mapping[str, Demand],
    ) -> dict[str, Demand]:
        """They only ever grow, so that the search ends."""
        demands = dict(earlier)
        for bump in bumps:
            demands[bump.uuid] = Demand(Compat.exactly(bump.version), bump.version, "")
        for uuid in checkouts.keys() & set(carriers):
            name, _, version, *_ = releases[uuid]
            because = f"only {name}'s default branch can follow"
            demands.setdefault(uuid, Demand(Compat.exactly(version), version, because))
        # The closure: what a bump needs is forced on everyone else here who bounds it.
        refused = {
            need.uuid
            for each in releases.values()
            for need in each.requires
            if _refuses(need, earlier)
        }
        forced = [releases[uuid] for uuid in refused & releases.keys() - checkouts.keys()]
        known = [bump.release for bump in bumps if bump.release]
        for driver in known + sorted(each for each in forced if each.tree):
            for need in driver.requires:
                if need.compat and (
                    need.uuid in releases or not self.registries.package(need.uuid)
                ):
                    newest = self.newest(need.uuid, need.compat)
                    found = [each.version for each in (newest, releases.get(need.uuid)) if each]
                    version = next((v for v in found if v in need.compat), need.compat.floor)
                    because = f"{driver.name} {driver.version} needs {need.name} {need.compat}"
                    demands.setdefault(need.uuid, Demand(need.compat, version, because))
        return demands


def _needed(package: Project, own: Project | None) -> tuple[Requirement, ...]:
    """As `Pkg.test` has it: a test project replaces `[targets]`, and both files' bounds hold."""
    needs = [package.requirement(name) for name in package.deps]
    if own:
        needs += [own.requirement(name) for name in own.deps]
    else:
        needs += [package.requirement(name) for name in package.test_targets]
    merged: dict[str, Requirement] = {}
    for need in needs:
        if need.uuid != package.uuid:
            merged[need.uuid] = need._replace(
                compat=need.compat & merged.get(need.uuid, need).compat
            )
    return tuple(merged.values())


def _refuses(need: Requirement, demands: Mapping[str, Demand]) -> bool:
    return need.uuid in demands and not need.compat & demands[need.uuid].compat


def _carriers(releases: Mapping[str, Release], bumped: set[str]) -> frozenset[str]:
    found = set(bumped)
    while more := {
        uuid
        for uuid, release in releases.items()
        if uuid not in found
        and any(n.uuid in (bumped if n.weak else found) for n in release.requires)
    }:
        found |= more
    return frozenset(found - bumped)


def _lifts(home: Home, demands: Mapping[str, Demand]) -> Iterator[Lift]:
    for name in home.project.listed:
        need = home.project.requirement(name)
        if _refuses(need, demands):
            _, version, because = demands[need.uuid]
            if not is_below_floor(version, need.compat):
                yield Lift(home.repo.name, home.project, name, version, because)
