"""What the benchmarks share. Each module's `measure()` yields figures."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil

from lockstep.host import paths

SHARED = Path(__file__).resolve().parents[2] / "shared"
LOCKSTEP = [sys.executable, "-m", "lockstep"]


class Figure(NamedTuple):
    name: str
    value: float
    at_most: float
    beside: str  # the raw measurements of lockstep and its peer

    @property
    def holds(self):
        return self.value <= self.at_most

    def __str__(self):
        verdict = "ok    " if self.holds else "MISSED"
        return f"{verdict} {self.name}: {self.value:.3g} (at most {self.at_most:g}); {self.beside}"


class Cost(NamedTuple):
    seconds: float
    mib: float
    exit_code: int
    cpu_seconds: float = 0  # with that of its children


def cost(command, **options):
    """Wall time and peak memory of a whole process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return Cost(seconds, usage.ru_maxrss / 1024, process.returncode, cpu_seconds)


def cpu_seconds():
    """Of this process and its children, those that still run included."""
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (own, *own.children()))


@contextmanager
def scratch():
    """A folder, with an empty lockstep cache and state that keep only the installed Julias."""
    toolchains = paths.cache() / "toolchains"
    toolchains.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="lockstep-bench-") as name:
        folder = Path(name)
        (folder / "cache/lockstep").mkdir(parents=True)
        (folder / "cache/lockstep/toolchains").symlink_to(toolchains)
        env = {"XDG_CACHE_HOME": f"{name}/cache", "XDG_STATE_HOME": f"{name}/state"}
        with mock.patch.dict(os.environ, env | {"JULIA_PKG_SERVER": ""}):
            yield folder
