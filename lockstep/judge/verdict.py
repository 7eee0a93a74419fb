"""What a pair of runs says about a bump."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from lockstep.english import listed, some
from lockstep.errors import did_you_mean
from lockstep.job.document import Failure, Job, Result
from lockstep.judge.benchmarks import compare_timings
from lockstep.judge.missing import missing_tests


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
    missing: tuple[str, ...] = ()  # the tests that no longer ran


NOT_INSTALLABLE = "It cannot be installed with the bump."
NOT_INSTALLABLE_EITHER = "It cannot be installed without the bump either."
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
    if candidate.status == "unresolvable":
        return _uninstallable(baseline, candidate)
    if candidate.status != "finished":
        return Judgement(_UNFINISHED[candidate.status], candidate.error, candidate.failures)
    logged = _newly_logged(baseline, candidate)
    if candidate.is_clean and logged:
        reason = "The tests pass, but Julia logs trouble that the baseline does not have."
        return Judgement(Verdict.REGRESSED, reason, logged)
    if candidate.is_clean:
        lacks = _missing_evidence(job, candidate) or _unproven_extension(baseline, candidate)
        return lacks or _passed(baseline)
    if baseline is None or baseline.status == "unresolvable":
        reason = "It fails, and there is no baseline to compare with."
        return Judgement(Verdict.REGRESSED, reason, candidate.failures)
    if baseline.status != "finished":
        reason = f"It fails, but the baseline did not finish: {baseline.error}"
        return Judgement(_UNFINISHED[baseline.status], reason, candidate.failures)
    if baseline.is_clean:
        return Judgement(Verdict.REGRESSED, "It passes without the bump.", candidate.failures)
    if added := _added(baseline.failures, candidate.failures) + logged:
        return Judgement(Verdict.REGRESSED, "The baseline fails too, but not these.", added)
    if candidate.itemised and candidate.failures:
        reason = "The baseline fails the same tests."
    elif _ends_alike(baseline, candidate):
        reason = "The baseline fails in the same way."
    else:
        reason = f"The baseline fails too, but in another way. {_first_line(baseline)}"
        return Judgement(Verdict.REGRESSED, reason.strip(), candidate.failures)
    return _other_code(candidate) or Judgement(Verdict.ALREADY_RED, reason, candidate.failures)


def with_missing(judgement: Judgement, missing: Sequence[str]) -> Judgement:
    """Neither a pass nor a known failure speaks for tests that no longer ran."""
    if not (missing and is_no_worse(judgement)):
        return judgement
    reason = "Some tests that ran without the bump no longer do."
    return Judgement(Verdict.NOT_EXERCISED, reason, judgement.failures, tuple(missing))


def is_no_worse(judgement: Judgement) -> bool:
    return judgement.verdict.passes or judgement.verdict is Verdict.ALREADY_RED


def rejudge(first: Judgement, again: Judgement) -> Judgement:
    """A regression stands unless its rerun finished and did not show it."""
    if is_no_worse(again):
        return Judgement(Verdict.FLAKY, "It failed, then passed when run again.", first.failures)
    return first


def repeats(first: Judgement, part: Judgement) -> bool:
    """Whether a rerun of some files confirms a regression. A file may fail in other ways just
    because it runs alone, so it has to be one of the same tests."""
    seen = {(each.testset, each.expression) for each in first.failures}
    is_same = any((each.testset, each.expression) in seen for each in part.failures)
    return is_same and part.verdict is Verdict.REGRESSED


def needs_baseline(job: Job, candidate: Result) -> bool:
    """Whether it has trouble that a baseline could lay on the bump, or take off it."""
    if candidate.status not in ("finished", "unresolvable"):
        return False
    return bool(candidate.logged or candidate.extensions) or not (
        judge(job, None, candidate).verdict.passes
    )


def passed_at_once(runs: Sequence[Result]) -> bool:
    """Of all the runs of one job. There is a second only where the first was in doubt."""
    return len(runs) == 1 and all(
        run.is_clean
        and not (run.device and run.device.launches == 0)
        and all(each.verdict != "slower" for each in compare_timings(run.timings))
        for run in runs
    )


def _uninstallable(baseline: Result | None, candidate: Result) -> Judgement:
    before = baseline and (baseline.status, _first_line(baseline))
    if before == (candidate.status, _first_line(candidate)):
        return Judgement(Verdict.ALREADY_RED, f"{NOT_INSTALLABLE_EITHER} {candidate.error}")
    return Judgement(Verdict.BLOCKED, candidate.error or NOT_INSTALLABLE)


def _ends_alike(baseline: Result, candidate: Result) -> bool:
    """Of runs that ended in a crash or an exception, and did so no sooner for the candidate."""

    def ending(result: Result) -> tuple[object, ...]:
        # A harmless change moves the upstream's lines, and adds to the methods that Julia suggests.
        gist = re.sub(r"(?s)\s*Closest candidates are:.*|(?<=\.jl):\d+", "", result.error)
        return result.itemised, result.exit_code, result.unloadable, gist

    return ending(baseline) == ending(candidate) and not missing_tests(baseline, candidate)


def _newly_logged(baseline: Result | None, candidate: Result) -> tuple[Failure, ...]:
    if baseline and baseline.status == "finished" and baseline.itemised:
        return _added(baseline.logged, candidate.logged)
    # With no whole run to compare, only the extensions of the job's own packages count.
    own = {each.name for each in (*candidate.loaded, *candidate.also_loaded)}
    suspects = [each for each in candidate.logged if own.intersection(each.testset[1:])]
    return _added(baseline.logged if baseline else (), suspects)


def _unproven_extension(baseline: Result | None, candidate: Result) -> Judgement | None:
    before = {each.name: each for each in (baseline.extensions if baseline else ())}
    for extension in candidate.extensions:
        old = before.get(extension.name)
        # A bare name may be a local function, which only the baseline can show.
        names = [
            name
            for name in extension.undefined
            if (name not in old.undefined if old and not old.error else "." in name)
        ]
        if extension.error or names:
            why = extension.error or f"It uses {some(names)}, which nothing defines."
            reason = f"A weak bound was lifted, and no test loads {extension.name}. {why}"
            return Judgement(Verdict.NOT_EXERCISED, reason)
    return None


def _first_line(result: Result) -> str:
    return result.error.partition("\n")[0]


def _passed(baseline: Result | None) -> Judgement:
    if baseline is None or not has_failed(baseline):
        return Judgement(Verdict.GREEN)
    return Judgement(Verdict.FIXED, f"The baseline fails. {_first_line(baseline)}".strip())


def _missing_evidence(job: Job, result: Result) -> Judgement | None:
    if (job.task.device or job.environment is None) and not (result.device and result.tests):
        reason = "The suite recorded no test." if result.device else "No kernel ran on a GPU."
        return Judgement(Verdict.NO_DEVICE, reason)
    if (gpu := result.device) and gpu.launches == 0:
        reason = f"The probe ran on {gpu.name}, but the suite itself launched no kernel."
        return Judgement(Verdict.NO_DEVICE, f"{reason} {gpu.count_problem}".strip())
    if job.environment is None:
        return None
    if not result.tests and job.task.script is None:
        return Judgement(Verdict.NOT_EXERCISED, "The suite ran no test.")
    names = {each.uuid: each.name for each in job.environment.developed}
    names |= {each.uuid: each.name for each in job.environment.pinned}
    subject = job.environment.subject
    names[subject.uuid] = subject.name
    if other := _other_code(result):
        return other
    copies = (*result.loaded, *result.also_loaded)
    # A script may be about any package of its repository.
    for uuid in (*job.environment.watched, *[subject.uuid] * (job.task.script is None)):
        if not any(each.uuid == uuid for each in copies):
            return Judgement(Verdict.NOT_EXERCISED, f"The suite never loaded {names[uuid]}.")
    if not job.environment.watched:
        return Judgement(Verdict.NOT_EXERCISED, "The suite does not depend on the candidate.")
    return None


def _other_code(result: Result) -> Judgement | None:
    """A run of other code says nothing of the bump, whether it passed or failed as before."""
    copies = (*result.loaded, *result.also_loaded)
    if other := next((each for each in copies if not each.expected), None):
        reason = f"The suite loaded another {other.name}: {other.version}, from {other.path}."
        return Judgement(Verdict.NOT_EXERCISED, reason)
    diverted = next((each.diverted for each in copies if each.diverted), None)
    return Judgement(Verdict.NOT_EXERCISED, diverted) if diverted else None


def _added(before: Sequence[Failure], after: Sequence[Failure]) -> tuple[Failure, ...]:
    """Counts matter: one expression in a loop may fail for more inputs than before."""
    known = Counter((each.testset, each.expression) for each in before)
    added = []
    for failure in after:
        known[failure.testset, failure.expression] -= 1
        if known[failure.testset, failure.expression] < 0:
            added.append(failure)
    return tuple(added)
