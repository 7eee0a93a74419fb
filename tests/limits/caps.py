"""Python in a process of its own, under caps on memory and processor time."""

import resource
import subprocess
import sys
from pathlib import Path

from lockstep.limits import MIB
from tests.support.world import Run

ROOT = Path(__file__).parents[2]
MEMORY_BYTES = 1024 * MIB
PROCESSOR_SECONDS = 30
_BLOCKED_SECONDS = 300  # a process that waits for ever reaches neither cap


def _cap():
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))
    if sys.platform == "linux":  # macOS refuses it
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))


def capped(*args, cwd=ROOT):
    done = subprocess.run(
        [sys.executable, *map(str, args)],
        cwd=cwd,
        preexec_fn=_cap,
        capture_output=True,
        text=True,
        timeout=_BLOCKED_SECONDS,
    )
    return Run(done.returncode, done.stdout, done.stderr)
