"""Whether a benchmark moved between a baseline and a candidate.

docs/reference/testing/performance.md explains.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median
from typing import Literal

from lockstep.document import Document
from lockstep.job.benchmarks.formats import BenchmarkRow
from lockstep.job.benchmarks.timing import SMALLEST_CHANGE, Timing, differ, timing_of
from lockstep.judge.harness import altered_parameter

FEWEST_ROUNDS = 3
# One run can always be a fluke, so it must show more than repeated runs must.
CLEAR_CHANGE = 1.25  # where the spread is known
LARGE_CHANGE = 1.5  # where it is not

Verdict = Literal["slower", "faster", "same", "unknown"]
Opinion = tuple[Literal["changed", "same", "unknown"], str]

HARNESS = "the harness changed"
ADDED: Opinion = ("unknown", "added: there is no earlier result")
REMOVED: Opinion = ("unknown", "removed: there is no new result")
UNMOVED: Opinion = ("same", f"within {SMALLEST_CHANGE - 1:.0%}")


class Comparison(Document):
    name: str
    unit: str
    verdict: Verdict  # "slower" is worse, whichever way the value moved
    ratio: float | None  # the new value over the old; None where one is missing or the old is 0
    reason: str
    before: tuple[float, ...]  # rounds or earlier runs, oldest first
    after: tuple[float, ...]

    @property
    def changed(self) -> bool:
        return self.verdict in ("slower", "faster")


class RunComparison(Comparison):
    """Of a run as a whole. Its values are the median row's, as a percentage of its level."""

    moved: tuple[str, ...]  # the rows that are reported through it, and not each alone


def compare_timings(timings: Iterable[Timing]) -> list[Comparison]:
    return [conclude(timing, _across_rounds(timing)) for timing in timings]


def compare_runs(
    baseline: Mapping[str, BenchmarkRow], new: Mapping[str, BenchmarkRow]
) -> list[Comparison]:
    """One run against one other."""
    comparisons = []
    for name, row in new.items():
        old = baseline[name].to(row.unit) if name in baseline else None
        if old:
            opinion = _between_runs(old, row)
        else:
            opinion = other_unit(baseline[name]) if name in baseline else ADDED
        comparisons.append(conclude(timing_of(name, [old] if old else [], [row]), opinion))
    return comparisons + [removed(name, row) for name, row in baseline.items() if name not in new]


def _across_rounds(timing: Timing) -> Opinion:
    before, after = timing.baseline, timing.candidate
    if not before:
        return "unknown", "no result on the baseline"
    if not after:
        return "unknown", "no result on the candidate"
    if not timing.suspected:
        return UNMOVED
    old, new = median(before), median(after)
    if excuse := harness_excuse(
        BenchmarkRow(timing.name, old, timing.unit, parameters=timing.baseline_parameters),
        BenchmarkRow(timing.name, new, timing.unit, parameters=timing.candidate_parameters),
    ):
        return excuse
    if min(len(before), len(after)) < FEWEST_ROUNDS:
        return "unknown", f"not confirmed: it takes {FEWEST_ROUNDS} measurements of each side"
    if gap(before, after, _outside_median) > abs(new - old) / 3:
        return "changed", f"across {len(before)} and {len(after)} measurements"
    return "unknown", "too noisy to tell"


def _between_runs(old: BenchmarkRow, new: BenchmarkRow) -> Opinion:
    if not differ(old.value, new.value):
        return UNMOVED
    if excuse := harness_excuse(old, new):
        return excuse
    if old.spread is None or new.spread is None:
        if differ(old.value, new.value, LARGE_CHANGE):
            return "changed", "one run of each, spread unknown"
    elif abs(new.value - old.value) <= old.spread + new.spread:
        return "same", "within its spread"
    elif differ(old.value, new.value, CLEAR_CHANGE):
        return "changed", "one run of each, beyond their spread"
    return "unknown", "one run of each cannot tell this from noise"


def gap(one: Sequence[float], other: Sequence[float], trim: Callable[[int], int]) -> float:
    """The room between two samples, each less `trim(size)` at both ends; negative on overlap."""
    low, high = sorted((sorted(one), sorted(other)), key=median)
    return high[trim(len(high))] - low[-1 - trim(len(low))]


def _outside_median(size: int) -> int:
    """Trimming this many leaves a 99% confidence interval of the median, for any distribution."""
    return max(0, int(size / 2 - 1.3 * math.sqrt(size)))


def harness_excuse(old: BenchmarkRow, new: BenchmarkRow) -> Opinion | None:
    altered = altered_parameter(old, new)
    return ("unknown", f"{HARNESS}: {altered}") if altered else None


def other_unit(old: BenchmarkRow) -> Opinion:
    return "unknown", f"the unit changed from {old.unit}"


def removed(name: str, row: BenchmarkRow) -> Comparison:
    return conclude(timing_of(name, [row], []), REMOVED)


def conclude(timing: Timing, opinion: Opinion, level: float | None = None) -> Comparison:
    """`level` is the old value, where that is not the median of the whole baseline."""
    outcome, reason = opinion
    ratio, worse = None, False
    if timing.baseline and timing.candidate:
        old, new = median(timing.baseline) if level is None else level, median(timing.candidate)
        ratio = new / old if old else None
        worse = (new < old) == timing.bigger_is_better
    return Comparison(
        name=timing.name,
        unit=timing.unit,
        verdict=outcome if outcome != "changed" else "slower" if worse else "faster",
        ratio=ratio,
        reason=reason,
        before=timing.baseline,
        after=timing.candidate,
    )
