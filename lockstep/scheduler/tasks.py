"""Reverse CI is written as generators that say which jobs they lack.

Each reads top to bottom, as if each job returned at once. Whoever drives it may run those jobs,
send them away, or stop there: a later run replays it from stored results and gets further.
"""

from collections.abc import Generator, Iterable
from typing import NamedTuple, TypeVar

from lockstep.job.document import Job


class JobRequest(NamedTuple):
    job: Job
    runner: str
    is_baseline: bool = False  # only merged code, and still of use once the candidate has moved on
    cell: str = ""  # the label of the cell whose suite it runs


T = TypeVar("T")
Pending = Generator[list[JobRequest], None, T]


def gather(tasks: Iterable[Pending[T]]) -> Pending[list[T]]:
    """Runs them side by side; none waits for another's jobs."""
    running = dict(enumerate(tasks))
    values: dict[int, T] = {}
    while running:
        wanted, finished = [], len(values)
        for index, task in list(running.items()):
            try:
                wanted += next(task)
            except StopIteration as stop:
                values[index] = stop.value
                del running[index]
        # One that has finished may be what another was waiting for.
        if running and len(values) == finished:
            yield wanted
    return [values[index] for index in sorted(values)]


def in_turn(tasks: Iterable[Pending[object]], width: int) -> Pending[object]:
    """Starts them in their order, with at most `width` running side by side."""
    queue = iter(tasks)

    def lane() -> Pending[None]:
        for task in queue:
            yield from task

    return gather(lane() for _ in range(width))


def replay(work: Pending[object]) -> None:
    """Takes it as far as the stored results go, and runs nothing."""
    next(work, None)
