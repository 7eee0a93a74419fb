"""Running other people's code: no credentials, a deadline, a bounded log, and nothing left over."""

import os
import re
import selectors
import signal
import subprocess
import time
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import psutil

from lockstep import limits

_CHUNK_BYTES = 2**16
_POLL_SECONDS = 0.5
_DRAIN_SECONDS = 2
_KILL_ROUNDS = 50

_CREDENTIAL = re.compile(
    r"TOKEN(?!IZER)|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|ASKPASS|APIKEY"
    r"|(^|_)(KEYS?|PAT|PASS|AUTH|JWT|PEM|NETRC)(_|$)"
    r"|^(ACTIONS_|INPUT_|GIT_CONFIG_(COUNT|VALUE_|PARAMETERS)|BUILDKITE_(AGENT_JOB_API|ENV_))"
    # Whoever writes to these files steers the later steps of a workflow, which may hold a token.
    r"|^GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY)$",
    re.IGNORECASE,
)
_URL_WITH_PASSWORD = re.compile(r"://[^/@\s]*:[^/@\s]+@")


def tokenless_environment() -> dict[str, str]:
    """This process's environment, less tokens, keys and the credentials of CI services."""
    return {
        name: value
        for name, value in os.environ.items()
        if not _CREDENTIAL.search(name) and not _URL_WITH_PASSWORD.search(value)
    }


class Log:
    """A file that keeps the head and the tail of what it is given, within `limits.LOG_BYTES`."""

    def __init__(self, path: Path, echo: Callable[[bytes], object] | None = None) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("wb", buffering=0)
        self._echo = echo
        self._half = limits.LOG_BYTES // 2 - 64  # the note between the halves needs room too
        self._tail = bytearray()
        self._written = 0

    def write(self, data: bytes) -> None:
        if self._echo:
            self._echo(data)
        room = max(self._half - self._written, 0)
        self._written += len(data)
        self._file.write(data[:room])
        self._tail += data[room:]
        del self._tail[: -self._half]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            if (dropped := self._written - 2 * self._half) > 0:
                self._file.write(f"\n[lockstep left out {dropped:,} bytes here]\n".encode())
            self._file.write(self._tail)


class Tree:
    """A process and all that it starts.

    A descendant may leave the session and be orphaned, so each inherits a mark in its
    environment. One that drops the mark too is known if `watch` saw it while it had a parent.
    """

    def __init__(
        self, command: Sequence[str | Path], env: Mapping[str, str], **options: Any
    ) -> None:
        self._mark = f"LOCKSTEP_TREE_{uuid.uuid4().hex}"
        self.root = subprocess.Popen(
            command, env={**env, self._mark: "1"}, start_new_session=True, **options
        )
        self._seen = {psutil.Process(self.root.pid)}
        self._born = min(process.create_time() for process in self._seen)

    def watch(self) -> Collection[psutil.Process]:
        """Gives those that are alive."""
        self._seen = {process for process in self._seen if _is_alive(process)}
        for process in [each for each in self._seen if each.pid == self.root.pid] or [*self._seen]:
            with suppress(psutil.Error):
                self._seen.update(process.children(recursive=True))
        return self._seen

    def kill(self) -> None:
        # More than one round, since a process may fork between being listed and being killed.
        for _ in range(_KILL_ROUNDS):
            for pid in psutil.pids():
                with suppress(psutil.Error, OSError):
                    if self._is_member(process := psutil.Process(pid)):
                        self._seen.add(process)
            self.watch()
            if not self._seen:
                break
            for process in self._seen:
                with suppress(psutil.Error):
                    process.send_signal(signal.SIGKILL)
            time.sleep(0.01)
        self.root.wait()

    def _is_member(self, process: psutil.Process) -> bool:
        return process.create_time() >= self._born - 1 and (
            os.getsid(process.pid) == self.root.pid or self._mark in process.environ()
        )


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    log: Path | Log,
    inspect: Callable[[Collection[psutil.Process]], None] = lambda _: None,
) -> int | None:
    """The exit code (negative for a signal), or None on a timeout. A path is written anew.

    `inspect` sees the processes twice a second, and ends them by raising.
    """
    deadline = time.monotonic() + timeout
    with ExitStack() as stack:
        if isinstance(log, Path):
            log = stack.enter_context(Log(log))
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        tree = Tree(command, env, cwd=cwd, stderr=subprocess.STDOUT, **streams)
        try:
            assert tree.root.stdout
            output = stack.enter_context(selectors.DefaultSelector())
            output.register(stack.enter_context(tree.root.stdout), selectors.EVENT_READ)
            while (code := tree.root.poll()) is None and (left := deadline - time.monotonic()) > 0:
                inspect(tree.watch())
                if not _copy(output, log, min(left, _POLL_SECONDS)):
                    with suppress(subprocess.TimeoutExpired):
                        tree.root.wait(min(left, _POLL_SECONDS))
        finally:
            tree.kill()
        _copy(output, log, _DRAIN_SECONDS)
        return code


def _copy(output: selectors.BaseSelector, log: Log, seconds: float) -> bool:
    """Copies output for so long. False once there can be no more."""
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        for key, _ in output.select(left):
            if not (data := os.read(key.fd, _CHUNK_BYTES)):
                return False
            log.write(data)
    return True
