"""One bare git repository in the cache, through which all code passes.

Working on objects, never on someone's checkout, is what keeps `plan` and `test` harmless. Commits
made here depend only on their content and parents, so two syncs make the same ones.
"""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from filelock import FileLock

from lockstep.errors import BadInput, Unavailable, did_you_mean
from lockstep.forge.address import locate
from lockstep.forge.objects import EMAIL as EMAIL
from lockstep.forge.objects import FILE_BYTES as FILE_BYTES
from lockstep.forge.objects import NAME as NAME
from lockstep.forge.objects import Commit as Commit
from lockstep.forge.objects import Missing, ObjectDatabase, TooLarge
from lockstep.forge.ref_listing import Refs
from lockstep.host import files, paths
from lockstep.host.git import GitFailed, run_git

STALE_LOCK_SECONDS = 5  # git holds a ref's lock for milliseconds
_FACTS_KEPT = 2048
_FEW_PATHS = 16  # are read one by one, and remembered
_FETCHED = "refs/fetched"  # a ref is written only once all that it needs is there
_NO_MORE_OPTIONS = "--end-of-options"


class PushRejected(Unavailable):
    """The branch is no longer where it was observed."""


class PatchDoesNotApply(BadInput):
    pass


@dataclass(frozen=True)
class Remote:
    url: str
    default_branch: str
    branches: Mapping[str, str]
    tags: Mapping[str, str]

    @property
    def head(self) -> str:
        return self.branches[self.default_branch]


class Store:
    def __init__(
        self,
        path: Path | None = None,
        credentials: Callable[[str], Mapping[str, str]] = lambda url: {},
        push_credentials: Callable[[str], Mapping[str, str]] | None = None,
        quick_refs: Callable[[str], Refs | None] = lambda url: None,
    ) -> None:
        """`credentials` gives the environment variables with which git may reach a URL.
        `quick_refs` is asked for a URL's refs before git is."""
        self._quick_refs = quick_refs
        self.path = path or paths.cache() / "git"
        self._credentials, self._push_credentials = credentials, push_credentials or credentials
        # What is asked about hashes has one answer for ever, and a sync asks much of it twice.
        self._fact = lru_cache(maxsize=_FACTS_KEPT)(self.git)
        self._objects = ObjectDatabase(self.path)
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / "init.lock"):
            if not all((self.path / part).exists() for part in ("HEAD", "objects", "refs")):
                self._remove_leftovers("HEAD.lock", "config.lock")
                self.git("init", "--quiet", "--bare", "--template=")

    def apart(self, name: str) -> "Store":
        """Another repository inside this one, which reaches URLs in the same way."""
        return Store(self.path / name, self._credentials, self._push_credentials, self._quick_refs)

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

    # Other repositories

    def refs(self, url: str) -> Refs:
        """Branches, tags and remote heads of `url`: where each points, and which are symbolic."""
        if found := self._quick_refs(url):
            return found
        patterns = ("HEAD", "refs/heads/*", "refs/tags/*")
        listing = self.git(
            "ls-remote", "--symref", "--", url, *patterns, env=self._credentials(url)
        )
        targets, symbolic = {}, {}
        for line in listing.splitlines():  # as bytes, since a name may hold Unicode's line breaks
            target, ref = line.decode(errors="replace").split("\t")
            if target.startswith("ref: "):
                symbolic[ref] = target.removeprefix("ref: ")
            else:
                targets[ref.removesuffix("^{}")] = target
        return targets, symbolic

    def remote(self, url: str, default_branch: str | None = None) -> Remote:
        targets, symbolic = self.refs(url)
        branches, tags = _under("refs/heads/", targets), _under("refs/tags/", targets)
        candidates = [symbolic.get("HEAD", "").removeprefix("refs/heads/"), "main", "master"]
        if (Path(url) / ".git").exists():
            # In someone's checkout, HEAD is whatever they are working on.
            tracked = symbolic.get("refs/remotes/origin/HEAD", "")
            candidates[:0] = [tracked.removeprefix("refs/remotes/origin/"), "main", "master"]
            if "HEAD" in targets and not branches.keys() & {default_branch, *candidates}:
                # Checked out at a commit and no more, as CI services do it.
                return Remote(url, "HEAD", {**branches, "HEAD": targets["HEAD"]}, tags)
        for name in [default_branch] if default_branch else candidates:
            if name in branches:
                return Remote(url, name, branches, tags)
        raise BadInput(
            f"{url} has no branch {default_branch or 'to use as its default'}.",
            "Commit to it, or name the branch with `branch:` in the manifest.",
        )

    def fetch(self, url: str, *shas: str) -> None:
        missing = []
        for sha in dict.fromkeys(shas):
            if self.has(sha):
                self._keep(sha)
            else:
                missing.append(sha)
        if missing:
            self._fetch(url, [f"+{sha}:{_FETCHED}/{sha}" for sha in missing])

    def _keep(self, sha: str) -> None:
        """As if it was fetched, so that no later command need check that it is whole."""
        sha = self._objects.read(sha).sha
        if not (ref := self.path / _FETCHED / sha).exists():
            files.write(ref, f"{sha}\n")

    def fetch_tip(self, url: str, branch: str, sha: str) -> None:
        """The first time, without its history. That makes this repository a shallow one."""
        name = f"{_FETCHED}/tip-{hashlib.sha256(os.fsencode(f'{url} {branch}')).hexdigest()[:16]}"
        ref = self.path / name
        if ref.exists() and ref.read_text().strip() == sha:
            return
        if self.has(sha):
            files.write(ref, f"{sha}\n")
        else:
            since = f"--negotiation-tip={name}" if ref.exists() else "--depth=1"
            self._fetch(url, [f"+{sha}:{name}"], since)

    def fetch_history(self, url: str) -> None:
        remote = self.remote(locate(url, Path()))
        self.fetch(remote.url, *remote.branches.values(), *remote.tags.values())

    def _fetch(self, url: str, refspecs: Sequence[str], *options: str) -> None:
        flags = ("--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", *options)
        with FileLock(self.path / "fetch.lock"):
            self._remove_leftovers(f"{_FETCHED}/*.lock", "shallow.lock", "objects/pack/tmp_*")
            self.git("fetch", *flags, "--", url, *refspecs, env=self._credentials(url))

    def find(self, remote: Remote, rev: str) -> str:
        """The commit that a branch, a tag or a full or short hash names, fetched."""
        sha = remote.branches.get(rev) or remote.tags.get(rev)
        if not sha and (git_dir := Path(remote.url) / ".git").exists():
            # In a checkout, all that git understands there: origin/topic, HEAD~2.
            sha = self._commit_named(rev, {"GIT_DIR": str(git_dir)})
        if sha:
            self.fetch(remote.url, sha)
        elif re.fullmatch(r"[0-9a-f]{4,40}", rev):
            if len(rev) == 40:
                self._maybe_fetch(remote.url, rev)
            else:
                self.fetch(remote.url, *remote.branches.values(), *remote.tags.values())
            sha = self._commit_named(rev)
        if not sha:
            problem = f"{remote.url} has no branch, tag or commit {rev!r}."
            raise BadInput(
                problem, did_you_mean(rev, remote.branches) or "Check that it is pushed."
            )
        return sha

    def _commit_named(self, rev: str, env: Mapping[str, str] | None = None) -> str | None:
        with suppress(GitFailed):
            return self._line(
                "rev-parse", "--verify", _NO_MORE_OPTIONS, f"{rev}^{{commit}}", env=env
            )
        return None

    def _maybe_fetch(self, url: str, sha: str) -> None:
        # A commit that only a pull request reaches can still be had by its full hash.
        try:
            self.fetch(url, sha)
        except GitFailed as error:
            if "not our ref" not in error.problem:
                raise

    def push(self, url: str, branch: str, sha: str | None, *, expected: str | None) -> None:
        """Moves `branch` to `sha` (None deletes it), only if it is at `expected` (None: absent)."""
        ref = f"refs/heads/{branch}"
        lease, refspec = f"--force-with-lease={ref}:{expected or ''}", f"{sha or ''}:{ref}"
        if Path(url).is_absolute():
            _outwait_lock(Path(url), branch)
        try:
            self.git("push", "--quiet", lease, "--", url, refspec, env=self._push_credentials(url))
        except GitFailed as error:
            raise self._why_not_pushed(url, branch, error) from error

    def _why_not_pushed(self, url: str, branch: str, error: GitFailed) -> Unavailable:
        if re.search(r"checked out branch|the current branch", error.problem):
            problem = f"{branch} is checked out in {url}, so lockstep leaves it alone."
            return Unavailable(problem, "Switch to another branch there, and run again.")
        if re.search(r"refusing to .* workflow", error.problem):
            problem = f"The token may not push {branch} to {url}, since it changes a workflow."
            return Unavailable(problem, "Give it the `workflow` scope, or the App `workflows`.")
        is_refused = "rejected]" in error.problem and "stale info" not in error.problem
        branches = _under("refs/heads/", self.refs(url)[0]) if is_refused else {}
        if clash := name_clash(url, branch, branches):
            return clash
        if re.search(r"stale info|cannot lock ref|failed to update ref|exists", error.problem):
            return PushRejected(f"{branch} moved in {url}.", "Run again.")
        return GitFailed(error.problem, f"Check that the token may push to {branch} in {url}.")

    # Reading

    def has(self, sha: str) -> bool:
        try:
            found = self._objects.read(sha)
        except (GitFailed, TooLarge):
            return False
        if (self.path / _FETCHED / found.sha).exists():
            return True
        # Walking its objects tells a whole commit from one that a killed fetch left behind.
        known = ("--not", "--all", "--not") if found.kind != "tree" else ()
        return self._maybe("rev-list", "--objects", "--quiet", *known, found.sha) is not None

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

    def merge_base(self, one: str, *others: str) -> str | None:
        if len(others) == 1 and self._objects.line(one, *others) is not None:
            return self._objects.commit(one).sha
        return self._maybe("merge-base", _NO_MORE_OPTIONS, one, *others)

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
        flags = ("-p", "--binary", "--full-index", *options, _NO_MORE_OPTIONS)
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
            self.git("read-tree", *[_NO_MORE_OPTIONS, treeish] if treeish else ["--empty"], env=env)
            yield env


def name_clash(url: str, branch: str, branches: Iterable[str]) -> Unavailable | None:
    """Git keeps branches as files, so `lockstep` leaves no room for `lockstep/name`."""
    for other in branches:
        if branch.startswith(f"{other}/") or other.startswith(f"{branch}/"):
            problem = f"{url} has a branch named {other}, so git cannot make {branch} there."
            return Unavailable(problem, f"Rename the branch {other}.")
    return None


def _outwait_lock(repository: Path, branch: str) -> None:
    """A push to this machine that was killed leaves the branch locked, and git never frees it."""
    git_dir = repository / ".git" if (repository / ".git").is_dir() else repository
    lock = git_dir / f"refs/heads/{branch}.lock"
    with suppress(FileNotFoundError, NotADirectoryError):
        while abs(time.time() - lock.stat().st_mtime) < STALE_LOCK_SECONDS:
            time.sleep(0.01)
        if not branch.startswith((f"{NAME}/", f"{NAME}-")):
            raise Unavailable(f"{lock} locks {branch}.", "If no git is running there, delete it.")
        lock.unlink()


def _under(prefix: str, refs: Mapping[str, str]) -> dict[str, str]:
    return {ref.removeprefix(prefix): sha for ref, sha in refs.items() if ref.startswith(prefix)}
