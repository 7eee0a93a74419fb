"""Times a benchmark suite on the baseline and on the candidate, in turns, on one machine."""

import logging
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Annotated, Literal

from pydantic import Field

from lockstep.document import Document
from lockstep.errors import BadInput
from lockstep.job.benchmarks import formats
from lockstep.job.benchmarks.formats import BenchmarkRow, Parameters

VARIABLE = "LOCKSTEP_BENCHMARKS"
SMALLEST_CHANGE = 1.1  # as a ratio; anything less is "same"
MOST_ROUNDS = 5

Side = Literal["baseline", "candidate"]
Value = Annotated[float, Field(ge=0, allow_inf_nan=False)]

log = logging.getLogger(__name__)


class Timing(Document):
    """One benchmark's value in each round. A side that lacks the benchmark has none."""

    name: str
    unit: str
    bigger_is_better: bool = False
    baseline: tuple[Value, ...] = ()
    candidate: tuple[Value, ...] = ()
    baseline_parameters: Parameters | None = None
    candidate_parameters: Parameters | None = None

    @property
    def suspected(self) -> bool:
        if not (self.baseline and self.candidate):
            return False
        return differ(median(self.baseline), median(self.candidate))


def differ(one: float, other: float, by: float = SMALLEST_CHANGE) -> bool:
    return one != other and max(one, other) >= min(one, other) * by


def run_both(run: Callable[[Side, Path], bool], folder: Path) -> tuple[Timing, ...]:
    """Runs both sides, and again for as long as a change is suspected.

    `run(side, path)` runs the script with LOCKSTEP_BENCHMARKS set to `path`, and says whether it
    succeeded. A round in which a side fails is the last; what was measured is still returned.
    Raises BadInput where a script succeeds and leaves no readable results.
    """
    folder.mkdir(parents=True, exist_ok=True)
    rounds: dict[Side, list[dict[str, BenchmarkRow]]] = {"baseline": [], "candidate": []}
    for number in range(1, MOST_ROUNDS + 1):
        # The sides take turns to go first, so that a machine that warms up favours neither.
        for side in sorted(rounds, reverse=number % 2 == 0):
            log.info("Benchmarking the %s, round %d", side, number)
            path = folder / f"{side}-{number}.json"  # BenchmarkTools.save insists on .json
            path.unlink(missing_ok=True)
            if run(side, path):
                rounds[side].append(_results(side, path))
        timings = _timings(rounds["baseline"], rounds["candidate"])
        failed = any(len(done) < number for done in rounds.values())
        if failed or not any(timing.suspected for timing in timings):
            break
    return timings


def _results(side: Side, path: Path) -> dict[str, BenchmarkRow]:
    if not path.is_file():
        raise BadInput(
            f"The benchmark script wrote no results for the {side}.",
            f'Have it write them to the file ENV["{VARIABLE}"].',
        )
    return formats.latest(formats.read(path))


def _timings(
    baseline: list[dict[str, BenchmarkRow]], candidate: list[dict[str, BenchmarkRow]]
) -> tuple[Timing, ...]:
    newest = {name: row for rows in baseline + candidate for name, row in rows.items()}
    timings = []
    for name, row in sorted(newest.items()):
        before, after = (
            [each for rows in side if name in rows and (each := rows[name].to(row.unit))]
            for side in (baseline, candidate)
        )
        timings.append(timing_of(name, before, after))
    return tuple(timings)


def timing_of(name: str, before: list[BenchmarkRow], after: list[BenchmarkRow]) -> Timing:
    """From rows that are all in one unit, oldest first."""
    newest_first = (before + after)[::-1]
    return Timing(
        name=name,
        unit=newest_first[0].unit,
        bigger_is_better=formats.bigger_is_better(*newest_first),
        baseline=tuple(row.value for row in before),
        candidate=tuple(row.value for row in after),
        baseline_parameters=before[-1].parameters if before else None,
        candidate_parameters=after[-1].parameters if after else None,
    )
