"""Judges each benchmark of one run against its own history.

docs/reference/testing/performance.md explains.
"""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import median, quantiles

from lockstep.errors import BadInput
from lockstep.job.benchmarks.formats import SMALLEST, BenchmarkRow, BenchmarkRun, Suites, labelled
from lockstep.job.benchmarks.timing import differ, timing_of
from lockstep.judge.benchmarks import (
    ADDED,
    CLEAR_CHANGE,
    UNMOVED,
    Comparison,
    Opinion,
    conclude,
    gap,
    harness_excuse,
    other_unit,
    removed,
)

WINDOW = 30  # runs
FEWEST_RUNS = 5
SETTLED = 3  # runs that make a new level
SMALLEST_SHIFT = 1.05
BESIDE_SHIFT = 10  # runs on either side that must show it
NOISE_MARGIN = 2  # times the deviation that nine runs in ten stay within: 3.3 sigma, if normal
STEADY_MARGIN = 6  # for measures of noise that leave no room for a tail


def compare_history(history: Suites, new: Suites) -> list[Comparison]:
    """Judges the last run of `new`. Where `history` holds that run, only earlier ones count."""
    earlier = {suite: _before(runs, new.get(suite, [])[-1:]) for suite, runs in history.items()}
    names = {suite: {name for run in runs for name in run.rows} for suite, runs in earlier.items()}
    comparisons = []
    judged: dict[str, set[str]] = {}
    for label, own_suite, row in labelled(new):
        holders = [suite for suite in names if row.name in names[suite]]
        suite = own_suite if own_suite in history else _only(holders, row.name)
        judged.setdefault(suite, set()).add(row.name)
        past = [run.rows[row.name] for run in earlier.get(suite, []) if row.name in run.rows]
        comparisons.append(_compare(label, past[-WINDOW:], row))
    # The rows of a suite that this run has no part in were not removed.
    involved = {
        suite: runs
        for suite, runs in earlier.items()
        if runs and (suite in judged or len(history) == 1)
    }
    return comparisons + [
        removed(label, row)
        for label, suite, row in labelled(involved)
        if row.name not in judged.get(suite, ())
    ]


def _before(runs: list[BenchmarkRun], new: list[BenchmarkRun]) -> list[BenchmarkRun]:
    same = [index for index, run in enumerate(runs) if run.stamp and run in new]
    return runs[: same[-1]] if same else runs


def _only(suites: list[str], name: str) -> str:
    if len(suites) > 1:
        raise BadInput(
            f"Several suites of the history have {name!r}: {', '.join(map(repr, suites))}.",
            "Choose one with --suite.",
        )
    return suites[0] if suites else ""


def _compare(label: str, past: list[BenchmarkRow], new: BenchmarkRow) -> Comparison:
    rows = [converted for row in past if (converted := row.to(new.unit))]
    timing = timing_of(label, rows, [new])
    if not rows:
        return conclude(timing, other_unit(past[-1]) if past else ADDED)
    if len(rows) < FEWEST_RUNS:
        reason = f"too little history: {len(rows)} of the {FEWEST_RUNS} runs needed"
        return conclude(timing, ("unknown", reason))
    levels = _levels(timing.baseline)
    return conclude(timing, _opinion(rows, levels, new), level=median(levels[-1]))


def _opinion(past: list[BenchmarkRow], levels: list[Sequence[float]], new: BenchmarkRow) -> Opinion:
    level = median(levels[-1])
    if not differ(level, new.value):
        return UNMOVED
    for row in reversed(past[-SETTLED:]):
        if excuse := harness_excuse(row._replace(value=level), new):
            return excuse

    if _visits([row.value for row in past], level, new.value) > 1:
        return "same", "it has come and gone from this value before"

    # Measured from each run's own level, so that an old shift does not pass for noise.
    deviations = [_log(value) - _log(median(runs)) for runs in levels for value in runs]
    sizes = sorted(map(abs, deviations))
    noise = sizes[-1 - len(sizes) // 10]
    # Two modes make `noise` wide, but neighbouring runs are often in the same one.
    jitter = quantiles((abs(one - other) for one, other in pairwise(deviations)), n=4)[0]
    change = _log(new.value) - _log(level)
    past_extreme = max(change - max(deviations), min(deviations) - change)
    if (
        abs(change) > max(NOISE_MARGIN * noise, math.log(CLEAR_CHANGE))
        or abs(change) > STEADY_MARGIN * sizes[-1]
        or past_extreme > max(STEADY_MARGIN * jitter, math.log(CLEAR_CHANGE))
    ):
        if any(not differ(row.value, new.value) for row in past[1 - SETTLED :]):
            return "unknown", "it had just moved here already, and has not settled"
        return "changed", f"against {len(past)} runs that vary by {math.expm1(noise):.1%}"
    if past_extreme > math.log(SMALLEST_SHIFT):
        return "unknown", "outside its range, but too little for one run to tell"
    return "same", "within its spread"


def _visits(values: list[float], level: float, place: float) -> int:
    """How often the runs were at `place`, with a return to `level` in between."""
    stops = (value for value in values if not (differ(value, place) and differ(value, level)))
    return sum(there for there, _ in groupby(stops, key=lambda value: not differ(value, place)))


def _levels(values: Sequence[float]) -> list[Sequence[float]]:
    """The runs, cut wherever they moved to another level and stayed there."""
    logs = [_log(value) for value in values]
    cuts = []
    for cut in range(SETTLED, len(logs) - SETTLED + 1):
        left, right = logs[:cut][-BESIDE_SHIFT:], logs[cut:][:BESIDE_SHIFT]
        old, new = median(left), median(right)
        if abs(new - old) > math.log(SMALLEST_SHIFT) and gap(left, right, lambda n: n // 8) > 0:
            misfit = sum(abs(each - (old if at < cut else new)) for at, each in enumerate(logs))
            cuts.append((misfit, cut))
    if not cuts:
        return [values]
    _, best = min(cuts)
    return _levels(values[:best]) + _levels(values[best:])


def _log(value: float) -> float:
    return math.log(max(value, SMALLEST))  # a count of allocations may be zero
