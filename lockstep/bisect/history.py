"""A package's releases and commits, in the one order in which a bisection goes over them."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from lockstep.ecosystem.bump import Bump
from lockstep.ecosystem.repository import Repository, read_repository
from lockstep.errors import BadInput
from lockstep.forge.address import locate
from lockstep.forge.objects import Commit
from lockstep.journal.culprit import Suspect
from lockstep.julia.project import FILE_NAMES
from lockstep.julia.release import Release
from lockstep.julia.version import Version
from lockstep.session.session import Session


@dataclass(frozen=True)
class Point:
    """A release, a commit, or both."""

    release: Release | None = None
    commit: Commit | None = None

    @property
    def suspect(self) -> Suspect:
        version = str(self.release.version) if self.release else None
        if not self.commit:
            return Suspect(version=version)
        return Suspect(version=version, commit=self.commit.sha, subject=self.commit.subject)


class Lineage:
    def __init__(self, session: Session, name: str, uuid: str) -> None:
        self.name, self.uuid, self._session, self._store = name, uuid, session, session.store
        self._home, package = session.ecosystem.homes.get(uuid), session.registries.package(uuid)
        self.releases = package.releases if package else ()
        self.url = self._home.repo.url if self._home else package.repo if package else None
        self._folder = (
            self._home.project.folder if self._home else package.subdir if package else ""
        )

    @cached_property
    def repo(self) -> Repository:
        if self._home:
            repo = self._home.repo
        elif self.url:
            repo = read_repository(self._store, self.name, locate(self.url, Path()))
        if not (self.url and repo.remote):
            raise BadInput(f"No git repository of {self.name} is known.")
        return repo

    def point(self, text: str) -> Point:
        """What a person named: a release, or else a branch, tag or commit."""
        try:
            version = Version.parse(text.strip().removeprefix(f"{self.name}@"))
        except ValueError:
            version = None
        if found := [r for r in self.releases if version in (r.version, r.version.plain)]:
            return Point(found[-1])
        assert self.repo.remote
        try:
            sha = self._store.find(self.repo.remote, text.strip())
        except BadInput as error:
            known = f"Its latest release is {self.releases[-1].version}." if self.releases else ""
            problem = f"{self.name} has no release, branch, tag or commit {text!r}."
            raise BadInput(problem, known) from error
        return Point(commit=self._store.log("-1", sha)[0])

    def releases_between(self, good: Point, bad: Point) -> list[Point]:
        """After `good`, and ending with `bad`."""
        assert good.release and bad.release
        low, high = good.release.version, bad.release.version
        between = [each for each in self.releases if low < each.version < high and not each.yanked]
        return [*map(Point, between), bad]

    def commits_between(self, good: Point, bad: Point) -> list[Point]:
        """The same, with each commit of the main line that changes the package."""
        first, last = (each.commit or self.commit_of(each.release) for each in (good, bad))
        if not (first and last):
            missing = bad if first else good
            raise BadInput(f"{self.url} has no commit with the tree of {missing.suspect}.")
        if self._store.is_ancestor(last.sha, first.sha):
            raise BadInput(f"{bad.suspect} does not come after {good.suspect}.", "Swap them.")
        commits = self._store.log("--first-parent", "--reverse", f"{first.sha}..{last.sha}")
        before, *trees = self._store.objects([c.sha for c in (first, *commits)], self._folder)
        released = {each.tree: each for each in self.releases if not each.yanked}
        points = [
            Point(released.get(tree), commit)
            for commit, tree, earlier in zip(commits, trees, [before, *trees], strict=False)
            if tree != earlier
        ]
        if not points:
            raise BadInput(f"{self.name} is the same at {good.suspect} and {bad.suspect}.")
        return [*points[:-1], replace(points[-1], release=bad.release or points[-1].release)]

    def origin(self, good: Point, first: Point) -> Point:
        """What comes before `first`: `good`, unless that is on another branch, as a backport is."""
        commit = first.commit and (good.commit or self.commit_of(good.release))
        base = commit and first.commit and self._store.merge_base(commit.sha, first.commit.sha)
        return (
            Point(commit=self._store.log("-1", base)[0])
            if commit and base and base != commit.sha
            else good
        )

    def commit_of(self, release: Release | None) -> Commit | None:
        """A registry records trees, and tags come later or never."""
        return self._by_tree.get(release.tree or "") if release else None

    @cached_property
    def _by_tree(self) -> dict[str, Commit]:
        remote = self.repo.remote
        assert remote
        tips = [remote.head, *remote.tags.values()]
        self._store.fetch(remote.url, *tips)
        # Of commits with one tree the oldest wins, and the main line wins over what it merged.
        commits = self._store.log(*tips) + self._store.log("--first-parent", remote.head)
        trees = self._store.objects([each.sha for each in commits], self._folder)
        return dict(zip(trees, commits, strict=True))

    def bump(self, point: Point) -> Bump | None:
        """None where the commit does not hold the package."""
        if point.release:
            return Bump.of_release(point.release)
        assert point.commit
        return Bump.found_in(self.repo.at_commit(self._store, point.commit.sha), self.uuid)

    def kinds(self, points: Sequence[Point]) -> list[object]:
        """Equal for points that can be installed alike: commits with the same project file."""
        commits = [each.commit.sha for each in points if each.commit and not each.release]
        files = [
            self._store.objects(commits, posixpath.join(self._folder, name)) for name in FILE_NAMES
        ]
        blobs = iter(zip(*files, strict=True))
        return [each.release or next(blobs) for each in points]
