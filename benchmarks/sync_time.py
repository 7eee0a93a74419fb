"""A sync with nothing to do on 200 repositories, beside lockstep 0.1.0's own code.

Both read the same GitHub stand-in and the same journal, each from a warm cache of its own.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.api_requests import settled_rollout
from benchmarks.harness import Figure, cost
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
    """The cost of the first sync that writes nothing. The two releases have other job keys."""
    command = [sys.executable, "-c", PRETENDING, "sync", "--manifest", hosted.world.save()]
    env = os.environ | {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(cache)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    for _ in range(2):
        hosted.github.log.clear()
        spent = cost(command, cwd=checkout, env=env)
        assert spent.exit_code == 0
        if not hosted.github.writes:
            return spent
    raise AssertionError(f"A sync in {checkout} keeps writing.")


def measure():
    with tempfile.TemporaryDirectory(prefix="lockstep-bench-") as name:
        folder = Path(name)
        if not unpack_first_release(folder / "old"):
            print(f"SKIPPED: the peer is commit {COMMIT}, which this checkout's history lacks")
            return
        with settled_rollout(REPOSITORIES) as (hosted, _, _):
            sides = (
                (Path(__file__).parents[1], paths.cache().parent),
                (folder / "old", folder / "cache"),
            )
            # In turns, so that other work on the machine weighs on both.
            rounds = [[quiet_sync(hosted, *side) for side in sides] for _ in range(RUNS)]
    for what, field in {"time": "seconds", "CPU time": "cpu_seconds"}.items():
        new, old = (
            min(getattr(each, field) for each in side) for side in zip(*rounds, strict=True)
        )
        beside = f"{new:.1f} s, lockstep 0.1.0 {old:.1f} s"
        yield Figure(
            f"a quiet sync of {REPOSITORIES} repositories, {what}", new / old, 0.25, beside
        )
