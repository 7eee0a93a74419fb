"""Running strangers' code under bubblewrap: it sees only what is listed, and has no network."""

import os
import re
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from lockstep import limits
from lockstep.errors import LockstepError, Unavailable
from lockstep.host import files, process

# All of /etc would show root its keys and password hashes.
_ETC = ("alternatives", "fonts", "group", "hosts", "ld.so.cache", "localtime", "OpenCL", "passwd")
_SYSTEM = [
    *map(Path, ("/bin", "/lib", "/lib64", "/sbin", "/sys", "/usr")),
    *(Path("/etc", name) for name in (*_ETC, "ssl/certs")),
]
_GPU_DEVICES = ("nvidia*", "dri", "kfd")
_GPU_SOFTWARE = ("cuda*", "intel", "rocm*")  # in /opt
_HARMLESS_VARIABLE = re.compile(
    r"CI|LANG|LC_\w+|LD_LIBRARY_PATH|PATH|TZ|\w+_VISIBLE_DEVICES|JULIA_\w+|OPENBLAS_\w+"
)
_DISK_CHECK_SECONDS = 5


class OverLimit(LockstepError):
    """The sandbox was stopped for what it used."""


@dataclass(frozen=True)
class Sandbox:
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    has_gpu: bool = False

    def prefix(self, temporary: Path) -> list[str]:
        """What goes before a command. `temporary` is an empty folder, which becomes its /tmp."""
        flags = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        flags += ["--proc", "/proc", "--dev", "/dev"]
        flags += ["--bind", str(temporary), "/tmp", "--bind", str(temporary), "/dev/shm"]
        devices = _matching("/dev", _GPU_DEVICES) if self.has_gpu else []
        mounts = {"--dev-bind": devices, "--ro-bind-try": self._shown, "--bind": self.writable}
        for flag, paths in mounts.items():
            flags += [word for path in map(str, paths) for word in (flag, path, path)]
        # These two are in memory, where nothing would count what is written.
        return ["bwrap", *flags, "--remount-ro", "/dev", "--remount-ro", "/", "--"]

    def run(
        self,
        command: Sequence[str | Path],
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        log: Path | process.Log,
    ) -> int | None:
        """As `process.run`. Raises `OverLimit`."""
        temporary = Path(tempfile.mkdtemp(prefix="lockstep-sandbox-"))
        command, meter = [*self.prefix(temporary), *command], _Meter([temporary, *self.writable])
        try:
            return process.run(
                command, cwd=cwd, env=env, timeout=timeout, log=log, inspect=meter.check
            )
        finally:
            files.remove_tree(temporary)
            self._remove_traps()

    @property
    def _shown(self) -> list[Path]:
        software = _matching("/opt", _GPU_SOFTWARE) if self.has_gpu else []
        return [*_SYSTEM, *software, *self.readable]

    def _remove_traps(self) -> None:
        """lockstep reads these folders from outside. A link there could hand it a secret to
        print, and a pipe could hold it for ever."""
        visible = [path.resolve() for path in (*self._shown, *self.writable)]
        for path, status in _everything_in(self.writable):
            if stat.S_ISLNK(status.st_mode):
                is_safe = any(map(Path(os.path.realpath(path)).is_relative_to, visible))
            else:
                is_safe = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
            if stat.S_ISDIR(status.st_mode) and ~status.st_mode & stat.S_IRWXU:
                path.chmod(status.st_mode | stat.S_IRWXU)  # or it would hide what it holds
            elif not is_safe:
                path.unlink()


def require(otherwise: str = "") -> None:
    """Raises unless a sandbox starts here. `otherwise` is how to do without one."""
    if not shutil.which("bwrap"):
        remedy = "Install it, as with `apt install bubblewrap`; it exists only on Linux."
        raise Unavailable("The sandbox needs bubblewrap.", f"{remedy} {otherwise}".strip())
    with tempfile.TemporaryDirectory() as folder:
        command = [*Sandbox().prefix(Path(folder)), "/bin/sh", "-c", ""]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        remedy = "Allow unprivileged user namespaces on this machine or container."
        problem = f"The sandbox does not start: {done.stderr.strip()}"
        raise Unavailable(problem, f"{remedy} {otherwise}".strip())


def environment() -> dict[str, str]:
    """The few variables of this process that a sandbox gets."""
    inherited = process.tokenless_environment().items()
    return {name: value for name, value in inherited if _HARMLESS_VARIABLE.fullmatch(name)}


class _Meter:
    """Kernel limits will not do: root is exempt from some, and Julia reserves vast addresses."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders, self._next_disk_check = folders, 0.0

    def check(self, processes: Collection[psutil.Process]) -> None:
        if len(processes) > limits.SANDBOX_PROCESSES:
            raise OverLimit(f"It started more than {limits.SANDBOX_PROCESSES} processes.")
        if sum(map(_own_memory, processes)) > limits.SANDBOX_MEMORY_BYTES:
            raise OverLimit(f"It used more than {_mib(limits.SANDBOX_MEMORY_BYTES)} of memory.")
        if time.monotonic() >= self._next_disk_check:
            used = sum(status.st_blocks * 512 for _, status in _everything_in(self._folders))
            if used > limits.SANDBOX_DISK_BYTES:
                raise OverLimit(f"It wrote more than {_mib(limits.SANDBOX_DISK_BYTES)} to disk.")
            self._next_disk_check = time.monotonic() + _DISK_CHECK_SECONDS


def _own_memory(member: psutil.Process) -> int:
    with suppress(psutil.Error):
        memory = member.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0


def _everything_in(folders: Sequence[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    """Each folder comes before what it holds. No link is followed."""
    pending = list(folders)
    while pending:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):  # it is in use
            yield (path := pending.pop()), (status := path.lstat())
            if stat.S_ISDIR(status.st_mode):
                pending += path.iterdir()


def _matching(folder: str, patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in Path(folder).glob(pattern)]


def _mib(size: int) -> str:
    return f"{size // limits.MIB:,} MiB"
