"""Reverse CI is written as generators that say which jobs they lack.

A trial reads top to bottom, as if each job returned at once. Whoever drives it may run those jobs,
send them away, or stop there: a later pass replays the trial from stored results and gets further.
"""

from collections.abc import Generator, Iterable
from typing import NamedTuple, TypeVar

from lockstep.job.document import Job


class Wanted(NamedTuple):
    job: Job
    runner: str
    is_baseline: bool = False  # still of use after the candidate has moved on


T = TypeVar("T")
Trial = Generator[list[Wanted], None, T]


def together(trials: Iterable[Trial[T]]) -> Trial[list[T]]:
    """Runs them side by side; none waits for another's jobs."""
    running = dict(enumerate(trials))
    values: dict[int, T] = {}
    while running:
        wanted, finished = [], len(values)
        for index, trial in list(running.items()):
            try:
                wanted += next(trial)
            except StopIteration as stop:
                values[index] = stop.value
                del running[index]
        # One that has finished may be what another was waiting for.
        if running and len(values) == finished:
            yield wanted
    return [values[index] for index in sorted(values)]
