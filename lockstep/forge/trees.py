"""Reading and making trees and commits in a bare git repository on this machine.

Working on objects, never on someone's checkout, is what keeps `plan` and `test` harmless. Commits
made here depend only on their content and parents, so two syncs make the same ones.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path

from filelock import FileLock

from lockstep.errors import BadInput
from lockstep.forge.objects import EMAIL, NAME, Commit, Missing, ObjectDatabase, TooLarge
from lockstep.host import files
from lockstep.host.git import GitFailed, run_git

NO_MORE_OPTIONS = "--end-of-options"
_FACTS_KEPT = 2048
_FEW_PATHS = 16  # are read one by one, and remembered


class PatchDoesNotApply(BadInput):
    pass


class TreeStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        # What is asked about hashes has one answer for ever, and a sync asks much of it twice.
        self._fact = lru_cache(maxsize=_FACTS_KEPT)(self.git)
        self._objects = ObjectDatabase(path)
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / "init.lock"):
            if not all((path / part).exists() for part in ("HEAD", "objects", "refs")):
                self._remove_leftovers("HEAD.lock", "config.lock")
                self.git("init", "--quiet", "--bare", "--template=")

    def git(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> bytes:
        env = {"GIT_DIR": str(self.path), **(env or {})}
        return run_git(*args, stdin=stdin, env=env, cwd=cwd or self.path)

    def _remove_leftovers(self, *patterns: str) -> None:
        """Of a git that was killed. The caller holds the lock that any live one would."""
        for pattern in patterns:
            for path in self.path.glob(pattern):
                path.unlink(missing_ok=True)

    def _line(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return self.git(*args, stdin=stdin, env=env).decode(errors="replace").strip()

    def _maybe(self, *args: str) -> str | None:
        """For facts that git answers with its exit status."""
        try:
            return self._fact(*args).decode().strip()
        except GitFailed:
            return None

    # Reading

    def tree(self, treeish: str, subdir: str = "") -> str:
        return self._objects.read(f"{treeish}:{subdir}").sha

    def listing(self, treeish: str) -> dict[str, str]:
        """Each file's path, with its mode and blob."""
        found = self._objects.files(treeish).items()
        return {path: f"{mode} blob {sha}" for path, (mode, sha) in found}

    def read(self, treeish: str, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those of `paths` that are files."""
        paths, objects = list(paths), self._objects
        is_many = len(paths) > _FEW_PATHS
        try:
            look_up = objects.files(treeish).get if is_many else partial(objects.entry, treeish)
            blobs = {path: e.sha for path in paths if (e := look_up(path)) and e.is_file}
        except Missing:
            return {}
        shas = list(blobs.values())
        try:
            found = objects.read_all(shas) if is_many else map(objects.read, shas)
            return {path: blob.data for path, blob in zip(blobs, found, strict=True)}
        except TooLarge as error:
            raise TooLarge(list(blobs)[shas.index(error.name)]) from None

    def log(self, *revisions: str, paths: Sequence[str] = ()) -> list[Commit]:
        """Newest first. `revisions` are hashes, ranges of them, and options of `git log`."""
        base, is_range, tip = "".join(revisions[:1]).partition("..")
        is_plain = is_range and len(revisions) == 1 and not paths
        if is_plain and (line := self._objects.line(base, tip)) is not None:
            return line
        fields = "--format=%H%x1f%an <%ae>%x1f%ce%x1f%ct%x1f%B"
        output = self._fact("log", "-z", fields, *revisions, "--", *paths).decode(errors="replace")
        rows = (row.split("\x1f", 4) for row in output.split("\0") if row)
        return [
            Commit(sha, by, email, int(when), text.strip()) for sha, by, email, when, text in rows
        ]

    def first_parent(self, commit: str) -> str | None:
        return next((each.sha for each in self.log("--first-parent", "-2", commit)[1:]), None)

    def merge_base(self, one: str, *others: str) -> str | None:
        if len(others) == 1 and self._objects.line(one, *others) is not None:
            return self._objects.commit(one).sha
        return self._maybe("merge-base", NO_MORE_OPTIONS, one, *others)

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        return self.merge_base(ancestor, descendant) == ancestor

    def contains(self, treeish: str, base: str, commit: str) -> bool:
        """Whether the changes from `base` to `commit` are in `treeish`, however they got there."""
        return self.is_applied(treeish, self.diff(base, commit), "-C1")

    def is_applied(self, treeish: str, patch: bytes, *options: str) -> bool:
        with self._index(treeish) as env:
            try:
                flags = ("--cached", "--check", "--reverse", *options)
                self.git("apply", *flags, stdin=patch, env=env)
            except GitFailed:
                return False
        return True

    def objects(self, commits: Sequence[str], path: str) -> list[str]:
        """What `path` is in each commit: a hash, or "missing"."""
        request = os.fsencode("".join(f"{commit}:{path}\n" for commit in commits))
        answer = self.git("cat-file", "--batch-check=%(objectname)", stdin=request)
        return [line.split()[-1].decode() for line in answer.splitlines()]

    def diff(self, old: str, new: str, *options: str) -> bytes:
        if self.tree(old) == self.tree(new):
            return b""
        flags = ("-p", "--binary", "--full-index", *options, NO_MORE_OPTIONS)
        return self._fact("diff-tree", *flags, old, new)

    def export(self, treeish: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with self._index(treeish) as env:
            self.git("checkout-index", "-af", env=env | {"GIT_WORK_TREE": str(folder)}, cwd=folder)

    # Making trees and commits

    def with_files(self, treeish: str | None, changes: Mapping[str, bytes | None]) -> str:
        """The tree of `treeish` with files written, or removed where the content is None."""
        return self._objects.edit(treeish, changes)

    def with_only(self, treeish: str, paths: Iterable[str]) -> str:
        """A tree of just these files of `treeish`."""
        entries = self._objects.files(treeish)
        return self._objects.edit(None, {path: entries[path] for path in paths})

    def with_patch(self, treeish: str, patch: bytes, origin: str) -> str:
        with self._index(treeish) as env:
            try:
                flags = ("--cached", "--3way", "--whitespace=nowarn")
                self.git("apply", *flags, stdin=patch, env=env)
            except GitFailed as error:
                raise PatchDoesNotApply(
                    f"{origin} does not apply: {error.problem.partition(': ')[2]}",
                    "Refresh it against the default branch.",
                ) from error
            return self._line("write-tree", env=env)

    def with_folder(self, treeish: str | None, folder: Path, *, ignored_too: bool = False) -> str:
        """The tree of `folder` as it is now: what `treeish` tracks, and what is not ignored."""
        with self._index(treeish) as env:
            env["GIT_WORK_TREE"] = str(folder)
            flags = ["--all", *["--force"] * ignored_too]
            self.git("add", *flags, f":(exclude)*{files.DRAFT_SUFFIX}", env=env, cwd=folder)
            return self._line("write-tree", env=env)

    def commit(self, tree: str, message: str, *parents: str) -> str:
        below = [self._objects.commit(each) for each in dict.fromkeys(parents)]
        when = max((each.time for each in below), default=0) + 1
        lines = [f"tree {self.tree(tree)}", *(f"parent {each.sha}" for each in below)]
        lines += [f"{role} {NAME} <{EMAIL}> {when} +0000" for role in ("author", "committer")]
        text = "\n".join([*lines, "", message.replace("\0", ""), ""])
        return self._objects.write("commit", text.encode())

    @contextmanager
    def _index(self, treeish: str | None) -> Iterator[dict[str, str]]:
        with tempfile.TemporaryDirectory(prefix="lockstep-") as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": str(self.path)}
            self.git("read-tree", *[NO_MORE_OPTIONS, treeish] if treeish else ["--empty"], env=env)
            yield env
