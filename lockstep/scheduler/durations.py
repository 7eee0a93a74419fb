"""How long each suite took when it last passed: for what a plan will cost, and what goes first."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lockstep.ecosystem.runners import RunnerSettings
from lockstep.errors import LockstepError
from lockstep.host import files, paths
from lockstep.job.document import Result
from lockstep.journal.rollouts import digest
from lockstep.scheduler.tasks import JobRequest


def note(wanted: JobRequest, runner: RunnerSettings, result: Result) -> None:
    """A run that failed may have ended early."""
    if wanted.cell and result.is_clean and result.seconds > 0:
        path = _path(wanted.cell, wanted.job.task.args, runner)
        with suppress(LockstepError, OSError):  # it only serves an estimate
            files.write(path, str(round(result.seconds)))


def last_seconds(cell: str, args: tuple[str, ...], runner: RunnerSettings) -> int | None:
    try:
        return int(_path(cell, args, runner).read_bytes())
    except (OSError, ValueError):
        return None


def long_first(
    wanted: Sequence[JobRequest], runner: RunnerSettings, slots: int
) -> list[JobRequest]:
    """A long job that starts late ends alone, beside idle slots. The others keep their order."""
    if slots == 1:
        return list(wanted)
    seconds = {w.job.id: last_seconds(w.cell, w.job.task.args, runner) or 0 for w in wanted}
    share = sum(seconds.values()) / slots
    return sorted(wanted, key=lambda each: seconds[each.job.id] <= share / 2)


def _path(cell: str, args: tuple[str, ...], runner: RunnerSettings) -> Path:
    return paths.cache() / "durations" / digest(repr((cell, args, runner.hardware())))
