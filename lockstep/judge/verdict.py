"""What a pair of runs says about a bump."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from lockstep.english import listed
from lockstep.errors import did_you_mean
from lockstep.job.document import Failure, Job, Result


class Verdict(StrEnum):
    GREEN = "green"
    FIXED = "fixed"
    NEEDS_BUMP = "needs-bump"
    ADAPTED = "adapted"
    NOT_APPLICABLE = "not-applicable"
    REGRESSED = "regressed"
    BLOCKED = "blocked"
    ALREADY_RED = "already-red"
    FLAKY = "flaky"
    NOT_EXERCISED = "not-exercised"
    NO_DEVICE = "no-device"
    TIMEOUT = "timeout"
    INFRA = "infra"

    @property
    def passes(self) -> bool:
        return self in (Verdict.GREEN, Verdict.FIXED, Verdict.NEEDS_BUMP, Verdict.ADAPTED)

    @property
    def breaks(self) -> bool:
        return self in (Verdict.REGRESSED, Verdict.BLOCKED)


def acceptable(name: str) -> str:
    """The verdict that a person wants shown without blocking. Raises ValueError."""
    choices = [str(each) for each in Verdict if not (each.passes or each.breaks)]
    word = name.strip().lower().replace("_", "-")
    if word in choices:
        return word
    if word in (Verdict.REGRESSED, Verdict.BLOCKED):
        raise ValueError(f"{word} is a break, which cannot be accepted.")
    hint = did_you_mean(word, choices) or f"Those that can are {listed(choices)}."
    raise ValueError(f"{name!r} is not a verdict that can be accepted. {hint}")


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str = ""
    failures: tuple[Failure, ...] = ()  # those that the verdict is about


_UNFINISHED = {
    "unresolvable": Verdict.BLOCKED,
    "no-device": Verdict.NO_DEVICE,
    "timeout": Verdict.TIMEOUT,
    "infra": Verdict.INFRA,
}


def has_failed(result: Result) -> bool:
    return result.status == "finished" and not result.is_clean


def judge(job: Job, baseline: Result | None, candidate: Result) -> Judgement:
    """`job` is the candidate's. There is no `baseline` where none can be installed."""
    if candidate.status != "finished":
        return Judgement(_UNFINISHED[candidate.status], candidate.error, candidate.failures)
    if candidate.is_clean:
        return _missing_evidence(job, candidate) or _passed(baseline)
    if baseline is None or baseline.status == "unresolvable":
        return Judgement(
            Verdict.REGRESSED, "There is no baseline to compare with.", candidate.failures
        )
    if baseline.status != "finished":
        reason = f"It fails, but the baseline did not finish: {baseline.error}"
        return Judgement(_UNFINISHED[baseline.status], reason, candidate.failures)
    if baseline.is_clean:
        return Judgement(Verdict.REGRESSED, "", candidate.failures)
    if added := _added(baseline, candidate):
        return Judgement(Verdict.REGRESSED, "The baseline fails too, but not these.", added)
    if not (baseline.itemised and candidate.itemised and candidate.failures):
        reason = "The baseline fails too, but the failures cannot be itemised and compared."
        return Judgement(Verdict.REGRESSED, reason, candidate.failures)
    return Judgement(Verdict.ALREADY_RED, "The baseline fails the same tests.", candidate.failures)


def rejudge(first: Judgement, again: Judgement) -> Judgement:
    """A regression stands unless its rerun finished and did not show it."""
    if again.verdict.passes or again.verdict is Verdict.ALREADY_RED:
        return Judgement(Verdict.FLAKY, "It failed, then passed when run again.", first.failures)
    return first


def _passed(baseline: Result | None) -> Judgement:
    if baseline is None or not has_failed(baseline):
        return Judgement(Verdict.GREEN)
    first_line = baseline.error.partition("\n")[0]
    return Judgement(Verdict.FIXED, f"The baseline fails. {first_line}".strip())


def _missing_evidence(job: Job, result: Result) -> Judgement | None:
    if (job.task.device or job.environment is None) and not (result.device and result.tests):
        reason = "The suite recorded no test." if result.device else "No kernel ran on a GPU."
        return Judgement(Verdict.NO_DEVICE, reason)
    if job.environment is None:
        return None
    if not result.tests and job.task.script is None:
        return Judgement(Verdict.NOT_EXERCISED, "The suite ran no test.")
    names = {each.uuid: each.name for each in job.environment.developed}
    names |= {each.uuid: each.name for each in job.environment.pinned}
    for uuid in job.environment.watched:
        copies = [each for each in result.loaded if each.uuid == uuid]
        if not copies:
            return Judgement(Verdict.NOT_EXERCISED, f"The suite never loaded {names[uuid]}.")
        if other := next((each for each in copies if not each.expected), None):
            reason = f"The suite loaded another {other.name}: {other.version}, from {other.path}."
            return Judgement(Verdict.NOT_EXERCISED, reason)
    if not job.environment.watched:
        return Judgement(Verdict.NOT_EXERCISED, "The suite does not depend on the candidate.")
    return None


def _added(baseline: Result, candidate: Result) -> tuple[Failure, ...]:
    """Counts matter: one expression in a loop may fail for more inputs than before."""
    known = Counter((each.testset, each.expression) for each in baseline.failures)
    added = []
    for failure in candidate.failures:
        known[failure.testset, failure.expression] -= 1
        if known[failure.testset, failure.expression] < 0:
            added.append(failure)
    return tuple(added)
