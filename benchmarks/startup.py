"""How long `--help` takes."""

import sys

from benchmarks.harness import LOCKSTEP, Figure, cost


def measure():
    ours, python = (
        min(cost(command).seconds for _ in range(10))
        for command in ([*LOCKSTEP, "--help"], [sys.executable, "-c", "pass"])
    )
    yield Figure("seconds for `--help`", ours, 0.3, f"{ours / python:.1f} times Python's own start")
