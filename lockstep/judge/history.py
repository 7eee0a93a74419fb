"""Judges each benchmark of one run against its own history, and the run as a whole.

docs/reference/testing/performance.md explains.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from statistics import median, quantiles
from typing import NamedTuple

from lockstep.errors import BadInput
from lockstep.job.benchmarks.formats import (
    SMALLEST,
    BenchmarkRow,
    BenchmarkRun,
    Suites,
    bigger_is_better,
    labelled,
)
from lockstep.job.benchmarks.timing import SMALLEST_CHANGE, differ, timing_of
from lockstep.judge.benchmarks import (
    ADDED,
    CLEAR_CHANGE,
    HARNESS,
    UNMOVED,
    Comparison,
    Opinion,
    RunComparison,
    conclude,
    gap,
    harness_excuse,
    other_unit,
    removed,
)

WINDOW = 30  # runs
FEWEST_RUNS = 5
SETTLED = 3  # runs that make a new level
NOISE_MARGIN = 3  # times the deviation that nine runs in ten stay within: 5 sigma, if normal
STEADY_MARGIN = 6  # for measures of noise that leave no room for a tail
FEWEST_ROWS = 10  # that can be judged as a whole

WHOLE_RUN = "the whole run"
_WITH_THE_RUN = {"verdict": "unknown", "reason": "it moved with the whole run"}


class _Series(NamedTuple):
    past: Sequence[BenchmarkRow | None]  # one for each earlier run
    new: BenchmarkRow


def compare_history(history: Suites, new: Suites) -> list[Comparison]:
    """Judges the last run of `new`. Where `history` holds that run, only earlier ones count."""
    earlier = {suite: _before(runs, new.get(suite, [])[-1:]) for suite, runs in history.items()}
    names = {suite: {name for run in runs for name in run.rows} for suite, runs in earlier.items()}
    pasts: dict[str, dict[str, _Series]] = {}  # by suite and label
    in_order = []
    for label, own_suite, row in labelled(new):
        holders = [suite for suite in names if row.name in names[suite]]
        suite = own_suite if own_suite in history else _only(holders, row.name)
        past = [run.rows.get(row.name) for run in earlier.get(suite, [])]
        pasts.setdefault(suite, {})[label] = _Series(past, row)
        in_order.append(label)
    by_label: dict[str, Comparison] = {}
    runs_judged = []
    for suite, series in pasts.items():
        rows = {label: _compare(label, *each) for label, each in series.items()}
        name = f"{suite}: {WHOLE_RUN}" if len(pasts) > 1 else WHOLE_RUN
        if run := _whole_run(name, series, rows):
            runs_judged.append(run)
            rows |= {each: rows[each].model_copy(update=_WITH_THE_RUN) for each in run.moved}
        by_label |= rows
    comparisons = [*(by_label[label] for label in in_order), *runs_judged]
    judged = {suite: {each.new.name for each in pasts[suite].values()} for suite in pasts}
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


def _whole_run(
    name: str, series: Mapping[str, _Series], rows: Mapping[str, Comparison]
) -> RunComparison | None:
    """The median row of each run makes one more benchmark. None where that has not moved."""
    *before, now = _medians(series, rows) or [None]
    if not now:
        return None
    run = _compare(name, before, now)
    is_familiar = any(not differ(each, now.value) for each in run.before)
    if not (run.ratio and differ(1, run.ratio) and (run.changed or is_familiar)):
        return None
    shift, direction = math.log(run.ratio), "slower" if run.ratio > 1 else "faster"
    beyond = {
        label: _sign(series[label]) * math.log(row.ratio) - shift
        for label, row in rows.items()
        if row.ratio
    }
    # A row that went much further than the others is news of its own.
    margin = max(NOISE_MARGIN * _noise(beyond.values()), math.log(CLEAR_CHANGE))
    further = {label for label, by in beyond.items() if by * math.copysign(1, shift) > margin}
    moved = [each for each in beyond if rows[each].verdict == direction and each not in further]
    return RunComparison(**dict(run), moved=tuple(moved)) if moved or run.changed else None


def _medians(
    series: Mapping[str, _Series], rows: Mapping[str, Comparison]
) -> list[BenchmarkRow | None]:
    """For each run, the median cost of its rows, each as a percentage of its level."""
    costs = []
    for label, each in series.items():
        row, new = rows[label], each.new
        if row.ratio and len(row.before) >= FEWEST_RUNS and not row.reason.startswith(HARNESS):
            level, sign = _log(new.value / row.ratio), _sign(each)
            converted = (run and run.to(new.unit) for run in (*each.past[-WINDOW:], new))
            costs.append([run and sign * (_log(run.value) - level) for run in converted])
    medians: list[BenchmarkRow | None] = []
    for run in zip(*costs, strict=True):
        known = [cost for cost in run if cost is not None]
        is_enough = len(known) >= max(FEWEST_ROWS, len(costs) / 2)
        percent = 100 * math.exp(median(known)) if is_enough else None
        medians.append(BenchmarkRow("", percent, "%", False) if percent else None)
    return medians


def _sign(series: _Series) -> int:
    """Of a change for the worse."""
    return -1 if bigger_is_better(series.new, *filter(None, reversed(series.past))) else 1


def _compare(label: str, runs: Sequence[BenchmarkRow | None], new: BenchmarkRow) -> Comparison:
    past = [row for row in runs if row][-WINDOW:]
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
    noise = _noise(deviations)
    # Two modes make `noise` wide, but neighbouring runs are often in the same one.
    jitter = quantiles((abs(one - other) for one, other in pairwise(deviations)), n=4)[0]
    change = _log(new.value) - _log(level)
    past_extreme = max(change - max(deviations), min(deviations) - change)
    if (
        abs(change) > max(NOISE_MARGIN * noise, math.log(CLEAR_CHANGE))
        or abs(change) > STEADY_MARGIN * max(map(abs, deviations))
        or past_extreme > max(STEADY_MARGIN * jitter, math.log(CLEAR_CHANGE))
    ):
        if any(not differ(row.value, new.value) for row in past[1 - SETTLED :]):
            return "unknown", "it had just moved here already, and has not settled"
        return "changed", f"against {len(past)} runs that vary by {math.expm1(noise):.1%}"
    if past_extreme > math.log(SMALLEST_CHANGE):
        return "unknown", "outside its range, but too little for one run to tell"
    return "same", "within its spread"


def _noise(deviations: Iterable[float]) -> float:
    """The size that nine in ten stay within."""
    sizes = sorted(map(abs, deviations))
    return sizes[-1 - len(sizes) // 10]


def _visits(values: list[float], level: float, place: float) -> int:
    """How often the runs were at `place`, with a return to `level` in between."""
    stops = (value for value in values if not (differ(value, place) and differ(value, level)))
    return sum(there for there, _ in groupby(stops, key=lambda value: not differ(value, place)))


def _levels(values: Sequence[float]) -> list[Sequence[float]]:
    """The runs, cut wherever they moved to another level and stayed there."""
    logs = [_log(value) for value in values]
    cuts = []
    for cut in range(SETTLED, len(logs) - SETTLED + 1):
        left, right = logs[:cut], logs[cut:]
        old, new = median(left), median(right)
        if abs(new - old) > math.log(SMALLEST_CHANGE) and gap(left, right, lambda n: n // 8) > 0:
            misfit = sum(abs(each - (old if at < cut else new)) for at, each in enumerate(logs))
            cuts.append((misfit, cut))
    if not cuts:
        return [values]
    _, best = min(cuts)
    return _levels(values[:best]) + _levels(values[best:])


def _log(value: float) -> float:
    return math.log(max(value, SMALLEST))  # a count of allocations may be zero
