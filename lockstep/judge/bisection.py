"""Which candidate to test next, and what a run says of it.

Candidates are numbered from 0, oldest first. The last is bad, and what comes before them is good.
"""

from collections.abc import Collection, Mapping
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from lockstep.job.document import Failure, Job, Result
from lockstep.judge.verdict import Verdict, has_failed, judge

MOST_SKIPS = 8  # jobs that may be spent on candidates that turn out to say nothing


class Mark(Enum):
    GOOD = auto()
    BAD = auto()
    SKIP = auto()


class Reading(NamedTuple):
    """One run, with no baseline. Where it neither passes nor has symptoms, it proves nothing."""

    passes: bool = False
    symptoms: frozenset[str] = frozenset()
    reason: str = ""
    failures: tuple[Failure, ...] = ()
    jobs: int = 1  # that it took

    def against(self, bad: "Reading") -> Mark:
        """A failure of another kind hides the one that is being looked for."""
        return Mark.GOOD if self.passes else Mark.BAD if self.symptoms & bad.symptoms else Mark.SKIP


def read(job: Job, result: Result) -> Reading:
    assert job.environment
    if has_failed(result):
        symptoms = {" / ".join([*each.testset, each.expression]) for each in result.failures}
        if result.unloadable:
            symptoms = {f"{result.unloadable} does not load"}
        symptoms = symptoms or {f"exit code {result.exit_code}"}
        reason = min(symptoms).partition("\n")[0][:200]
        return Reading(symptoms=frozenset(symptoms), reason=reason, failures=result.failures)
    # Everything is pinned, and no suite loads everything. What it did load must be the right copy.
    loaded = {each.uuid for each in result.loaded}
    watched = tuple(uuid for uuid in job.environment.watched if uuid in loaded)
    environment = job.environment.model_copy(update={"watched": watched})
    alone = job.model_copy(update={"environment": environment})
    verdict, reason, *_ = judge(alone, None, result.model_copy(update={"logged": ()}))
    ran_alone = (
        verdict is Verdict.NOT_EXERCISED and not watched and (result.tests or job.task.script)
    )
    if verdict.passes or ran_alone:
        return Reading(passes=True)
    return Reading(reason=f"{verdict}. {reason}".strip())


def suspects(count: int, marks: Mapping[int, Mark]) -> range:
    """Those that may still be the first bad one."""
    bad = min((at for at, mark in marks.items() if mark is Mark.BAD), default=count - 1)
    good = max((at for at, mark in marks.items() if mark is Mark.GOOD), default=-1)
    return range(good + 1, bad + 1)


def next_to_test(
    count: int, marks: Mapping[int, Mark], preferred: Collection[int] = ()
) -> int | None:
    """It takes at most ceil(log2 count) answers. `preferred` go first where that allows it."""
    left = suspects(count, marks)
    skips = sum(mark is Mark.SKIP for mark in marks.values())
    stretches = [list(run) for marked, run in groupby(left[:-1], marks.__contains__) if not marked]
    if not stretches or skips >= MOST_SKIPS:
        return None
    # Broken commits come in runs, so the next try keeps its distance from them.
    stretch = max(stretches, key=len)
    middle = stretch[len(stretch) // 2]
    room = 2 ** ((count - 1).bit_length() - len(marks) - 1)
    fitting = [
        at for at in stretch if at in preferred and max(at - left[0] + 1, left[-1] - at) <= room
    ]
    return min(fitting, key=lambda at: abs(at - middle), default=middle)
