"""What moves: from the text that names a bump to a version, its code, and what came before it."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from lockstep.ecosystem import jll_builds
from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.ecosystem.jll_builds import JLLBuild
from lockstep.ecosystem.repository import Repository, shipped_files
from lockstep.ecosystem.unreleased import (
    Candidate,
    Proposal,
    propose_path,
    propose_pull,
    propose_rev,
    stack,
)
from lockstep.errors import BadInput, did_you_mean
from lockstep.forge.address import PullAddress, is_url, locate, pull_address
from lockstep.forge.git import Store
from lockstep.forge.pulls import Pull
from lockstep.host import download
from lockstep.julia.project import Project
from lockstep.julia.registry.registries import Package, Registries
from lockstep.julia.release import Release
from lockstep.julia.version import Version

_SPEC = re.compile(r"([\w.+-]+?)(?:\.jl)?\s*([@=])\s*(.+)")
_NUMBERS = re.compile(r"v?\d+(\.\d+){0,2}")
_FORMS = "A bump is Name@1.2.3, Name=PATH, Name=URL#REV, Name_jll=TARBALL or a pull request's URL."
_HISTORY_SEARCHED = 50


@dataclass(frozen=True, eq=False)
class Bump:
    name: str
    uuid: str
    version: Version
    release: Release | None = None  # None for a version that does not exist yet
    source: Repository | None = None  # where the code is, while no registry has it
    folder: str = ""  # within `source`
    proposals: tuple[Proposal, ...] = ()
    previous: "Bump | None" = None  # what the baseline runs with

    @classmethod
    def of_release(cls, release: Release) -> Self:
        return cls(release.name, release.uuid, release.version, release)

    @classmethod
    def of_source(cls, source: Repository, project: Project) -> Self:
        release = project.as_release()
        return cls(release.name, release.uuid, release.version, release, source, project.folder)

    @classmethod
    def found_in(cls, source: Repository, uuid: str) -> Self | None:
        return cls.of_source(source, project) if (project := source.package(uuid)) else None

    @property
    def project(self) -> Project:
        assert self.source
        return next(each for each in self.source.packages if each.folder == self.folder)

    @property
    def is_external(self) -> bool:
        return self.uuid == external_id(self.name)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


def favouring(ecosystem: Ecosystem, bumps: Sequence[Bump]) -> Ecosystem:
    """So that no other copy of a bumped package is taken for it."""
    chosen = frozenset((bump.source.name, bump.folder) for bump in bumps if bump.source)
    return ecosystem if chosen == ecosystem.chosen else replace(ecosystem, chosen=chosen)


def external_id(name: str) -> str:
    """Stands in for the UUID of a package that is not Julia's."""
    return f"external:{name}"


def absolute_spec(spec: str) -> str:
    """`spec`, meaning the same from any folder."""
    match = _SPEC.fullmatch(spec.strip())
    if not match or match[2] == "@":
        return spec.strip()
    if is_url(match[3]) and jll_builds.is_tarball(match[3]):
        return f"{match[1]}={download.public(match[3])}"  # with its query
    location, mark, rev = _split_rev(match[3])
    return f"{match[1]}={locate(location, Path.cwd())}{mark}{rev}"


def _split_rev(text: str) -> tuple[str, str, str]:
    is_path = os.path.exists(text)  # noqa: PTH110 (that raises on a name that is too long)
    return (text, "", "") if "#" not in text or is_path else text.rpartition("#")


def _refuse_version_as_path(spec: str) -> None:
    match = _SPEC.fullmatch(spec.strip())
    if match and match[2] == "=" and _NUMBERS.fullmatch(match[3]) and not Path(match[3]).exists():
        raise BadInput(
            f"{spec}: there is no folder {match[3]}.",
            f"For a version, write {match[1]}@{match[3]}.",
        )


def released_name(spec: str) -> str | None:
    """The package that a `Name@1.2.3` names."""
    match = _SPEC.fullmatch(spec.strip())
    return match[1] if match and match[2] == "@" else None


def _first_of_series(package: Package, text: str) -> Release | None:
    """What `22` or `22.1` means where that series has no `.0`, as is usual for a JLL."""
    if not _NUMBERS.fullmatch(text):
        return None
    prefix = Version.parse(text)[: text.count(".") + 1]
    alike = (r for r in package.releases if r.version[: len(prefix)] == prefix and not r.yanked)
    first = next(alike, None)
    return package.release(first.version.plain) if first else None


@dataclass(frozen=True)
class BumpReader:
    ecosystem: Ecosystem
    registries: Registries
    store: Store
    pull: Callable[[PullAddress], Pull]

    def read(self, specs: Sequence[str]) -> tuple[Bump, ...]:
        bumps: list[Bump] = []
        proposals: list[Proposal] = []
        builds: list[JLLBuild] = []
        for spec in specs:
            _refuse_version_as_path(spec)
        for spec in dict.fromkeys(map(absolute_spec, specs)):
            match = _SPEC.fullmatch(spec)
            if match and match[2] == "@":
                bumps.append(self._versioned(match[1], match[3]))
            elif match and (binaries := jll_builds.named_builds(spec, match[1], match[3])):
                builds += binaries
            else:
                proposals.append(self.proposal(spec))
                builds += jll_builds.override_in(spec, match[1], match[3]) if match else []
        bumps += [
            self._proposed(candidate, project)
            for candidate in self._candidates(proposals, builds)
            for project in candidate.moved
        ]
        for bump in bumps:
            if sum(other.uuid == bump.uuid for other in bumps) > 1:
                raise BadInput(f"{bump.name} is bumped twice.", "Give one version of it.")
            if bump.name.endswith("_jll"):
                jll_builds.warn_of_overrides(bump.name, bump.uuid)
        return tuple(bumps)

    def existing(self, specs: Sequence[str]) -> tuple[Bump, ...]:
        """A version of a registered package exists once it is registered, and not before."""
        return tuple(
            Bump(bump.name, bump.uuid, bump.version)
            if bump.source and not bump.proposals and self.registries.package(bump.uuid)
            else bump
            for bump in self.read(specs)
        )

    def proposal(self, spec: str) -> Proposal:
        if address := pull_address(spec):
            return propose_pull(self.store, spec, self.pull(address))
        if not (match := _SPEC.fullmatch(spec)):
            raise BadInput(f"{spec!r} is not a bump.", _FORMS)
        location, _, rev = _split_rev(match[3])
        if rev or not Path(location).is_dir() or Path(location, "HEAD").is_file():
            return propose_rev(self.store, spec, match[1], location, rev)
        roots = [Path(repo.url) for repo in self.ecosystem.repos.values()]
        return propose_path(self.store, spec, match[1], Path(location), roots)

    def released(self, release: Release) -> Bump:
        return replace(Bump.of_release(release), previous=self._release_before(release))

    def _candidates(
        self, proposals: Sequence[Proposal], builds: Sequence[JLLBuild]
    ) -> list[Candidate]:
        candidates = list(stack(self.store, self.ecosystem, proposals))
        with_code = {project.name for each in candidates for project in each.moved}
        for name in sorted({each.package for each in builds if each.package not in with_code}):
            if not (package := self.registries.package(self._uuid(name))):
                raise BadInput(
                    f"{name} is in no registry, so its binaries need a wrapper.",
                    f"Give that too, as {name}=FOLDER.",
                )
            own = [each for each in builds if each.package == name]
            candidates.append(jll_builds.released_wrapper(self.store, self.ecosystem, package, own))
        return [jll_builds.with_builds(self.store, each, builds) for each in candidates]

    def _versioned(self, name: str, text: str) -> Bump:
        try:
            version = Version.parse(text)
        except ValueError as error:
            raise BadInput(f"{name}@{text}: {error}.", f"Write it as {name}@1.2.3.") from None
        name = self._spelling(name)
        if name in self.ecosystem.manifest.external:
            return Bump(name, external_id(name), version)
        if name.casefold() == "julia":
            raise BadInput(
                "Julia itself cannot be a bump.", "Name its versions under `julia` in the manifest."
            )
        uuid = self._uuid(name)
        package, home = self.registries.package(uuid), self.ecosystem.homes.get(uuid)
        if package and (release := package.release(version) or _first_of_series(package, text)):
            return self.released(release)
        if home and version in (
            home.project.version,
            home.project.version._replace(build_order=()),
        ):
            return self._proposed(Candidate(home.repo, (), home.repo.commit, ()), home.project)
        return Bump(name, uuid, version)

    def _spelling(self, typed: str) -> str:
        """Case is forgiven, unless a file that could not be read may hold that very name."""
        known = {*self.ecosystem.uuids, *self.ecosystem.manifest.external}
        if typed in known or self.registries.named(typed) or self.ecosystem.problems:
            return typed
        for names in known, self.registries.names():
            if alike := [name for name in names if name.casefold() == typed.casefold()]:
                return alike[0] if len(alike) == 1 else typed
        return typed

    def _uuid(self, name: str) -> str:
        uuids = self.ecosystem.uuids.get(name) or {
            each.uuid for each in self.registries.named(name)
        }
        if len(uuids) > 1:
            uuids = uuids & self.ecosystem.homes.keys() or uuids
        if len(uuids) == 1:
            return next(iter(uuids))
        if uuids:
            raise BadInput(
                f"{name} is the name of {len(uuids)} packages: {', '.join(sorted(uuids))}.",
                f"Name the one that you mean by its code, as {name}=URL#REV.",
            )
        known = [*self.ecosystem.uuids, *self.ecosystem.manifest.external]
        unread = "".join(f"\n  {each.error}" for each in self.ecosystem.problems)
        raise BadInput(
            f"No project file or registry knows a package {name}.",
            (
                did_you_mean(name, known)
                or did_you_mean(name, self.registries.names())
                or "Check the name."
            )
            + (unread and f"\nThese could not be read:{unread}"),
        )

    def _proposed(self, candidate: Candidate, project: Project) -> Bump:
        bump = replace(Bump.of_source(candidate.repo, project), proposals=candidate.proposals)
        return replace(bump, previous=self._before(bump, candidate.base))

    def _before(self, bump: Bump, base: str | None) -> Bump | None:
        """The merge base. A candidate that is on the default branch already would be its own
        baseline, and every break would read `already-red`; then it is the last release."""
        assert bump.source and bump.release
        source = bump.source
        own_tree = self.store.tree(source.tree, bump.folder)
        at_base = self._at_commit(bump, base)
        is_branch = any(each.code.remote and each.code.commit != base for each in bump.proposals)
        if at_base and (is_branch or self._differs(at_base, own_tree)):
            return at_base
        if released := self._release_before(bump.release._replace(tree=own_tree), or_same=True):
            return released
        if not base:
            return None
        # Never released: the last commit of an earlier version, or else the commit before.
        options = ("--first-parent", f"-{_HISTORY_SEARCHED}", base)
        for change in self.store.log(*options, paths=[bump.project.path]):
            older = self._at_commit(bump, self.store.first_parent(change.sha))
            if older and older.version < bump.version:
                return older
        return self._at_commit(bump, self.store.first_parent(base))

    def _differs(self, older: Bump, tree: str) -> bool:
        assert older.source
        own = self.store.tree(older.source.tree, older.folder)
        return shipped_files(self.store, own) != shipped_files(self.store, tree)

    def _at_commit(self, bump: Bump, commit: str | None) -> Bump | None:
        assert bump.source
        return (
            Bump.found_in(bump.source.at_commit(self.store, commit), bump.uuid) if commit else None
        )

    def _release_before(self, release: Release, *, or_same: bool = False) -> Bump | None:
        package = self.registries.package(release.uuid)
        earlier = [
            each
            for each in (package.releases if package else ())
            if not each.yanked
            and each.tree != release.tree
            and (each.version < release.version or (or_same and each.version == release.version))
        ]
        return Bump.of_release(earlier[-1]) if earlier else None
