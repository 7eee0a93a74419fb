"""The one git repository in the cache, through which all code passes, and how it reaches others."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from lockstep.errors import BadInput, Unavailable, did_you_mean
from lockstep.forge.address import locate
from lockstep.forge.objects import (
    NAME,
    TooLarge,
)
from lockstep.forge.ref_listing import Refs
from lockstep.forge.trees import NO_MORE_OPTIONS, TreeStore
from lockstep.host import files, paths
from lockstep.host.git import GitFailed

STALE_LOCK_SECONDS = 5  # git holds a ref's lock for milliseconds
_FETCHED = "refs/fetched"  # a ref is written only once all that it needs is there


class PushRejected(Unavailable):
    """The branch is no longer where it was observed."""


@dataclass(frozen=True)
class Remote:
    url: str
    default_branch: str
    branches: Mapping[str, str]
    tags: Mapping[str, str]

    @property
    def head(self) -> str:
        return self.branches[self.default_branch]


class Store(TreeStore):
    def __init__(
        self,
        path: Path | None = None,
        credentials: Callable[[str], Mapping[str, str]] = lambda url: {},
        push_credentials: Callable[[str], Mapping[str, str]] | None = None,
        quick_refs: Callable[[str], Refs | None] = lambda url: None,
    ) -> None:
        """`credentials` gives the environment variables with which git may reach a URL.
        `quick_refs` is asked for a URL's refs before git is."""
        super().__init__(path or paths.cache() / "git")
        self._credentials, self._push_credentials = credentials, push_credentials or credentials
        self._quick_refs = quick_refs

    def apart(self, name: str) -> "Store":
        """Another repository inside this one, which reaches URLs in the same way."""
        return Store(self.path / name, self._credentials, self._push_credentials, self._quick_refs)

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
        self.fetch_all(self.remote(locate(url, Path())))

    def fetch_all(self, remote: Remote) -> None:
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
                self.fetch_all(remote)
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
                "rev-parse", "--verify", NO_MORE_OPTIONS, f"{rev}^{{commit}}", env=env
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
