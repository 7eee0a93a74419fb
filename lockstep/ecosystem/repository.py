"""A repository at one tree, with its project files read."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from lockstep.errors import BadInput, LockstepError
from lockstep.forge.address import is_url, locate
from lockstep.forge.git import Remote, Store
from lockstep.host.git import ask_checkout
from lockstep.julia.editing import with_compat
from lockstep.julia.project import Project, parse_project, project_files
from lockstep.julia.release import Release

_SYMLINK = "120000"
_SHIPPED = re.compile(r"(src|ext|deps)/.*|(Julia)?(Project|Artifacts).toml")


class Problem(NamedTuple):
    """A repository, or one project file of it, that could not be read."""

    repo: str
    error: LockstepError
    content: bytes | None = None  # of a project file below the root

    def concerns(self, names: set[str]) -> bool:
        """A broken fixture that names none of the packages in question is nobody's problem."""
        return self.content is None or any(name.encode() in self.content for name in names)


@dataclass(frozen=True, eq=False)
class Repository:
    name: str
    url: str
    commit: str  # can be fetched from `url`, unless that is a plain folder
    tree: str  # the commit's own, or that with changes made here
    remote: Remote | None = None  # None for a plain folder
    projects: tuple[Project, ...] = ()
    test_folders: frozenset[str] = frozenset()  # those that hold a runtests.jl
    problems: tuple[Problem, ...] = ()
    # The registered tree that it began as. Of that, users get only the package at its root.
    release: Release | None = None

    @property
    def packages(self) -> list[Project]:
        return [project for project in self.projects if project.is_package]

    def package(self, uuid: str) -> Project | None:
        return next((each for each in self.packages if each.uuid == uuid), None)

    def project_in(self, folder: str) -> Project | None:
        folder = posixpath.normpath(folder)
        return next((p for p in self.projects if posixpath.normpath(p.folder) == folder), None)

    def has_tests(self, package: Project) -> bool:
        return posixpath.join(package.folder, "test") in self.test_folders

    def test_project(self, package: Project) -> Project | None:
        return self.project_in(posixpath.join(package.folder, "test"))

    def at(self, store: Store, tree: str) -> Self:
        """The same repository with other content."""
        listing = store.listing(tree)
        paths = [path for path in project_files(listing) if not listing[path].startswith(_SYMLINK)]
        if self.release:
            paths = [path for path in paths if posixpath.dirname(path) in ("", "test")]
        projects, problems = [], []
        for path, data in store.read(tree, paths).items():
            try:
                projects.append(parse_project(data, path, f"{self.name}/{path}"))
            except BadInput as error:
                minor = posixpath.dirname(path) not in ("", "test")
                problems.append(Problem(self.name, error, data if minor else None))
        runners = (path for path in listing if posixpath.basename(path) == "runtests.jl")
        return replace(
            self,
            tree=tree,
            projects=tuple(projects),
            test_folders=frozenset(map(posixpath.dirname, runners)),
            problems=tuple(problems),
        )

    def at_commit(self, store: Store, commit: str) -> Self:
        return replace(self, commit=commit).at(store, store.tree(commit))

    def with_bounds(self, store: Store, entries: Mapping[str, Mapping[str, str]]) -> Self:
        """`entries` holds new `[compat]` entries by project file and dependency."""
        if not entries:
            return self
        old = store.read(self.tree, entries)
        new = {path: with_compat(data, entries[path]) for path, data in old.items()}
        return self.at(store, store.with_files(self.tree, new))


def is_git(location: str) -> bool:
    folder = Path(location)
    is_bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    return is_url(location) or is_bare or (folder / ".git").exists()


def read_repository(store: Store, name: str, url: str, branch: str | None = None) -> Repository:
    """The default branch of a git repository, or a plain folder as it is."""
    if not is_git(url):
        return read_folder(store, name, Path(url))
    remote = store.remote(url, branch)
    store.fetch(url, remote.head)
    return Repository(name, url, remote.head, "", remote).at(store, store.tree(remote.head))


def read_folder(store: Store, name: str, folder: Path) -> Repository:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder.", "Check the path.")
    tree = store.with_folder(None, folder)
    return Repository(name, str(folder), store.commit(tree, "A plain folder"), tree).at(store, tree)


def shipped_files(store: Store, tree: str) -> dict[str, str]:
    """Of a package's tree, what decides how it behaves for those who depend on it."""
    return {path: blob for path, blob in store.listing(tree).items() if _SHIPPED.fullmatch(path)}


def origin_of(checkout: Path) -> str:
    """Where it was cloned from, or else its own path."""
    is_git = (checkout / ".git").exists()
    url = ask_checkout(checkout, "config", "--default", ".", "remote.origin.url") if is_git else "."
    return locate(url, checkout)
