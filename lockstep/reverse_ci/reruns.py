"""Judging a pair of jobs, with a second run of whichever one the verdict would hang on."""

from dataclasses import replace

from lockstep.judge.edits import NO_EDITS, Edits
from lockstep.judge.finding import Finding
from lockstep.judge.missing import missing_tests
from lockstep.judge.verdict import (
    Judgement,
    Verdict,
    has_failed,
    is_no_worse,
    judge,
    rejudge,
    with_missing,
)
from lockstep.scheduler.results import ResultStore, reproduce_command
from lockstep.scheduler.tasks import JobRequest, Pending, gather


def settle(
    finding: Finding,
    results: ResultStore,
    before: JobRequest | None,
    after: JobRequest,
    edits: Edits = NO_EDITS,
) -> Pending[Finding]:
    *baselines, candidate = yield from gather(map(results.result, filter(None, (before, after))))
    baseline = baselines[0] if baselines else None
    if before and baseline and baseline.julia != candidate.julia and has_failed(candidate):
        # The runner's Julia has moved since, and the bump is not to be blamed for that.
        baseline = yield from results.result(before, run=1)
    judgement, shown = judge(after.job, baseline, candidate), (after.job, candidate)

    if judgement.verdict is Verdict.REGRESSED:
        again = yield from results.result(after, run=1)
        judgement = rejudge(judgement, judge(after.job, baseline, again))
    elif before and baseline and is_no_worse(judgement):
        if judgement.verdict is Verdict.FIXED and (yield from results.result(before, 1)).is_clean:
            reason = "The baseline failed, then passed when run again."
            judgement = Judgement(Verdict.FLAKY, reason, baseline.failures)
            shown = before.job, baseline
        elif missing := missing_tests(baseline, candidate, edits):
            old, new = yield from gather(results.result(each, run=1) for each in (before, after))
            # A suite may choose its tests at random, so they must be missing twice.
            if not (old.is_clean and new.is_clean) or missing_tests(old, new, edits):
                judgement = with_missing(judgement, missing)
        if baseline.status in ("no-device", "infra"):
            reason = f"What ran was not compared, since the baseline did not run: {baseline.error}"
            judgement = judgement._replace(reason=reason)

    is_news = not judgement.verdict.passes
    return replace(
        finding,
        verdict=judgement.verdict,
        reason=judgement.reason,
        failures=judgement.failures,
        missing=judgement.missing,
        baseline=baseline,
        candidate=candidate,
        log=shown[1].log if is_news else "",
        reproduce=reproduce_command(*shown) if is_news else "",
    )
