"""How long each suite took when it last passed, so that a plan can say what it will cost."""

from contextlib import suppress
from pathlib import Path

from lockstep.ecosystem.runners import RunnerSettings
from lockstep.errors import LockstepError
from lockstep.host import files, paths
from lockstep.job.document import Job, Result
from lockstep.journal.rollouts import digest


def note(job: Job, runner: RunnerSettings, result: Result) -> None:
    """A run that failed may have ended early."""
    if result.is_clean and result.seconds > 0:
        suite = "".join(job.label.partition("), ")[:2]).removesuffix(", ")
        with suppress(LockstepError, OSError):  # it only serves an estimate
            files.write(_path(suite, job.task.args, runner), str(round(result.seconds)))


def last_seconds(suite: str, args: tuple[str, ...], runner: RunnerSettings) -> int | None:
    """`suite` is a finding's label."""
    try:
        return int(_path(suite, args, runner).read_bytes())
    except (OSError, ValueError):
        return None


def _path(suite: str, args: tuple[str, ...], runner: RunnerSettings) -> Path:
    return paths.cache() / "durations" / digest(repr((suite, args, runner.hardware())))
