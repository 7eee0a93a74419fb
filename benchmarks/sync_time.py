"""A sync with nothing to do on 200 repositories, beside lockstep 0.1.0's own code.

Both read the same GitHub stand-in and the same journal, each from a warm cache of its own.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Figure, cost
from benchmarks.quiet_sync import settled_rollout
from lockstep.host import paths
from tests.support.first_release import COMMIT, unpack_first_release

REPOSITORIES, RUNS = 200, 3
# With that checkout's stand-in for Julia, less the answers of git that it keeps to speed up tests.
PRETENDING = """
import pytest
from lockstep.cli.main import main
from tests.support import pretend
pretend._PURE = ()
pretend.pretending(pytest.MonkeyPatch())
main()
"""


def quiet_sync(hosted, checkout, cache):
    """The least of each cost. Only the first run, which fills the cache, may write."""
    command = [sys.executable, "-c", PRETENDING, "sync", "--manifest", hosted.world.save()]
    env = os.environ | {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(cache)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run(command, cwd=checkout, env=env, capture_output=True, check=True)
    hosted.github.log.clear()
    costs = [cost(command, cwd=checkout, env=env) for _ in range(RUNS)]
    assert not hosted.github.writes and not any(each.exit_code for each in costs)
    return min(each.seconds for each in costs), min(each.cpu_seconds for each in costs)


def measure():
    with tempfile.TemporaryDirectory(prefix="lockstep-bench-") as name:
        folder = Path(name)
        if not unpack_first_release(folder / "old"):
            print(f"SKIPPED: the peer is commit {COMMIT}, which this checkout's history lacks")
            return
        with settled_rollout(REPOSITORIES) as (hosted, _, _):
            ours = quiet_sync(hosted, Path(__file__).parents[1], paths.cache().parent)
            theirs = quiet_sync(hosted, folder / "old", folder / "cache")
    for what, new, old in zip(("time", "CPU time"), ours, theirs, strict=True):
        beside = f"{new:.1f} s, lockstep 0.1.0 {old:.1f} s"
        yield Figure(
            f"a quiet sync of {REPOSITORIES} repositories, {what}", new / old, 0.25, beside
        )
