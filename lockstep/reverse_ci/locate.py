"""Finding, as Pkg would, the packages of a job that no registry is to supply.

These are a candidate's siblings, what `[sources]` name, and what only a checked-in manifest knows.
Each is held at one commit, so that both sides and the job's key agree on it.
"""

import hashlib
import posixpath
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from lockstep.ecosystem.ecosystem import Home
from lockstep.ecosystem.repository import Repository, read_repository
from lockstep.ecosystem.unreleased import working_tree
from lockstep.errors import BadInput
from lockstep.forge.address import is_url, locate
from lockstep.forge.git import Store
from lockstep.julia.lockfile import is_lockfile, parse_lockfile
from lockstep.julia.project import Project, SourcesEntry, workspace_of
from lockstep.julia.release import Requirement
from lockstep.plan.install_set import InstallSet, InstallSetBuilder

Found = Iterator[tuple[str, Home]]


class Locator:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._repos: dict[tuple[str, str | None], Repository] = {}

    def build(
        self,
        builder: InstallSetBuilder,
        subject: Home,
        folder: str | None,
        from_branch: Collection[str],
    ) -> InstallSet:
        """As `builder.build`, and with all that the packages found lead to in turn."""
        first = install_set = builder.build(subject, folder, from_branch)
        own = subject.repo.project_in(folder) if folder else None
        own = own or subject.repo.test_project(subject.project)
        settled = {str(subject.project.uuid), *(bump.uuid for bump in builder.bumps)}
        while True:
            found: dict[str, Home] = {}
            for uuid, home in self._candidates(builder, install_set, own):
                if uuid not in settled:
                    found.setdefault(uuid, home)
            if not found:
                # None of them has to be released before the dependent can move.
                return replace(install_set, awaited=first.awaited)
            settled |= found.keys()
            builder = replace(builder, located={**builder.located, **found})
            install_set = builder.build(subject, folder, from_branch)

    def _candidates(
        self, builder: InstallSetBuilder, install_set: InstallSet, own: Project | None
    ) -> Found:
        """The first place given for a package is the one that counts."""
        subject, checkouts = install_set.subject, install_set.checkouts
        needs = [*install_set.needed]
        needs += [need for each in install_set.releases.values() for need in each.requires]
        wanted = {need.uuid for need in needs if not need.weak}
        upstreams = {bump.source.name for bump in install_set.bumps if bump.source}
        places = [*checkouts.values(), *([Home(subject.repo, own)] if own else [])]

        for home in places:
            # A candidate's pin is part of the change. Other pins yield to the ecosystem's own code.
            is_candidate = home.repo.name in upstreams - {subject.repo.name}
            taken = {
                uuid
                for uuid, there in checkouts.items()
                if not is_candidate or there.repo.name in (home.repo.name, subject.repo.name)
            }
            yield from self._in_sources(home, wanted - taken - {b.uuid for b in builder.bumps})
        for uuid in sorted(install_set.releases.keys() - checkouts.keys()):
            sibling = builder.ecosystem.homes.get(uuid)
            if sibling and sibling.repo.name in upstreams and _is_admitted(sibling.project, needs):
                yield uuid, sibling
        unknown = wanted - install_set.releases.keys()
        for home in places:
            yield from self._in_lockfiles(home, unknown)
            yield from ((u, Home(home.repo, p)) for u in unknown if (p := home.repo.package(u)))

    def _in_sources(self, home: Home, wanted: Collection[str]) -> Found:
        for project in (home.project, *workspace_of(home.project, home.repo.projects)[:1]):
            for name, source in project.sources.items():
                uuid = project.listed.get(name, "")
                if uuid in wanted and (repo := self._repo(home.repo, project.folder, source)):
                    if package := repo.package(uuid):
                        yield uuid, Home(repo, package)
                    elif source.url:
                        raise BadInput(
                            f"[sources] looks for {name} in {source.url}, which does not hold it."
                        )

    def _in_lockfiles(self, home: Home, wanted: Collection[str]) -> Found:
        folder = PurePosixPath(home.project.folder)
        paths = [
            path
            for path in self._store.listing(home.repo.tree)
            if is_lockfile(path) and PurePosixPath(path).parent in (folder, *folder.parents)
        ]
        for path, data in self._store.read(home.repo.tree, paths).items() if paths else ():
            for locked in (each for each in parse_lockfile(data) if each.uuid in wanted):
                if locked.source:
                    repo = self._repo(home.repo, posixpath.dirname(path), locked.source)
                    # Pkg installs the tree that the manifest names, wherever the branch is now.
                    if repo and locked.tree and self._store.has(locked.tree):
                        repo = repo.at(self._store, locked.tree)
                    if repo and (package := repo.package(locked.uuid)):
                        yield locked.uuid, Home(repo, package)

    def _repo(self, asker: Repository, folder: str, source: SourcesEntry) -> Repository | None:
        """None for a path that leads to nothing on this machine."""
        if source.url:
            location = locate(source.url, Path(asker.url, folder))
            if asker.release and is_url(asker.url) and not is_url(location):
                return None  # a stranger's package has no business on this machine
        elif not source.path:
            return None
        elif not posixpath.normpath(posixpath.join(folder, source.path)).startswith(("..", "/")):
            return asker
        elif (
            asker.release
            or is_url(asker.url)
            or not Path(location := locate(source.path, Path(asker.url, folder))).is_dir()
        ):
            return None
        if (key := (location, source.rev)) not in self._repos:
            name = f"sources-{hashlib.sha256(ascii(key).encode()).hexdigest()[:8]}"
            if source.url:
                repo = read_repository(self._store, name, location)
            else:
                repo = working_tree(self._store, name, Path(location))
            if source.rev and repo.remote:
                repo = repo.at_commit(self._store, self._store.find(repo.remote, source.rev))
            self._repos[key] = repo
        return self._repos[key]


def _is_admitted(package: Project, needs: Collection[Requirement]) -> bool:
    return all(package.version in need.compat for need in needs if need.uuid == package.uuid)
