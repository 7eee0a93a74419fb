"""Running git, and telling its answers from trouble with this machine."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from lockstep import limits
from lockstep.errors import Unavailable

# The user's configuration stays in force for credentials and proxies, but not for content.
_SETTINGS = (
    "gc.auto=0",
    "maintenance.auto=false",
    "core.autocrlf=false",
    "core.fsmonitor=false",
    "core.quotePath=false",
    f"core.hooksPath={os.devnull}",
    "commit.gpgSign=false",
    "log.showSignature=false",
    "protocol.ext.allow=never",
)
_GIT = ("git", *(flag for setting in _SETTINGS for flag in ("-c", setting)))
_OTHER_REPOSITORY = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR)")
_NO_ROOM = re.compile(
    rb"No space left on device|Out of diskspace|quota exceeded|File too large"
    rb"|couldn't write '|failed to write new"  # with these, git does not say why
    rb"|died of signal %d" % signal.SIGXFSZ
)


class GitFailed(Unavailable):
    """Callers read this as an answer, such as "does not apply". A full disk is never one."""


def run_git(
    *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> bytes:
    try:
        done = subprocess.run(
            [*_GIT, *args],
            input=stdin,
            capture_output=True,
            env=_environment(env or {}),
            cwd=cwd,
            timeout=limits.NETWORK_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise GitFailed(f"git {args[0]} did not answer.", "Try again.") from error
    if done.returncode < 0:
        reason = signal.strsignal(-done.returncode)
        raise Unavailable(f"git {args[0]} was stopped: {reason}.", "Running again is safe.")
    if done.returncode:
        said = " ".join((done.stderr + done.stdout).decode(errors="replace").split())[:600]
        if _NO_ROOM.search(done.stderr):
            problem = f"git {args[0]} could not write: {said.rstrip('.')}."
            raise Unavailable(problem, "Make room on the disk, and run again.")
        raise GitFailed(f"git {args[0]} failed: {said}")
    return done.stdout


def start_git(*args: str, git_dir: Path) -> subprocess.Popen[bytes]:
    """One that answers requests until its input ends."""
    return subprocess.Popen(
        [*_GIT, *args],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=_environment({"GIT_DIR": str(git_dir)}),
        cwd=git_dir,
    )


def _environment(added: Mapping[str, str]) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not _OTHER_REPOSITORY.fullmatch(k)}
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **added}


def ask_checkout(checkout: Path, *args: str) -> str:
    """A question that writes nothing there, not even to git's index."""
    own = {"GIT_DIR": str(checkout / ".git"), "GIT_WORK_TREE": str(checkout)}
    return os.fsdecode(run_git("--no-optional-locks", *args, env=own, cwd=checkout)).strip()
