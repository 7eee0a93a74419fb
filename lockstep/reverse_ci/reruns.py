"""Judging a pair of jobs, with a second run of whichever one the verdict would hang on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from lockstep.job.document import Failure, Result
from lockstep.judge.edits import NO_EDITS, Edits
from lockstep.judge.failed_files import selecting_failed
from lockstep.judge.finding import Finding
from lockstep.judge.missing import missing_tests
from lockstep.judge.verdict import (
    Judgement,
    Verdict,
    has_failed,
    is_no_worse,
    judge,
    needs_baseline,
    rejudge,
    repeats,
    with_missing,
)
from lockstep.reverse_ci.job_builder import with_args
from lockstep.scheduler.results import ResultStore, reproduce_command
from lockstep.scheduler.tasks import JobRequest, Pending, gather

NOT_COMPARED = (
    "No baseline was run, so this would miss tests that no longer run, "
    "and changes to kernels or coverage."
)


def only_failed(wanted: JobRequest, failures: Iterable[Failure]) -> JobRequest | None:
    """The same job, for just the test files that hold `failures`. It cannot show a pass."""
    args = selecting_failed(wanted.job.task.args, failures)
    return wanted._replace(job=with_args(wanted.job, args, "failed files")) if args else None


@dataclass(frozen=True)
class Pair:
    """The jobs of one finding."""

    results: ResultStore
    before: JobRequest | None
    after: JobRequest
    edits: Edits = NO_EDITS
    selects_files: bool = False
    baseline_on_failure: bool = False
    must_compare: bool = False  # a pass is none where the baseline did not run
    on_failure: Callable[[Finding], None] = lambda _: None  # is told before it is confirmed

    def settle(self, finding: Finding) -> Pending[Finding]:
        before, after = self.before, self.after
        baseline, candidate = yield from self._first_runs(finding)
        judgement, shown = judge(after.job, baseline, candidate), (after.job, candidate)

        if judgement.verdict is Verdict.REGRESSED:
            self._tell(replace(finding, baseline=baseline), candidate, judgement)
            judgement = yield from self._confirmed(judgement, baseline)
        elif before and baseline and is_no_worse(judgement):
            if judgement.verdict is Verdict.FIXED and (yield from self._passes_again(before)):
                reason = "The baseline failed, then passed when run again."
                judgement = Judgement(Verdict.FLAKY, reason, baseline.failures)
                shown = before.job, baseline
            elif missing := missing_tests(baseline, candidate, self.edits):
                was_chance = yield from self._runs_them_again(before, baseline, judgement)
                judgement = judgement if was_chance else with_missing(judgement, missing)
            if baseline.status in ("no-device", "infra"):
                why = f"What ran was not compared, since the baseline did not run: {baseline.error}"
                judgement = judgement._replace(reason=why)
                if self.must_compare:
                    judgement, shown = Judgement(Verdict.INFRA, why), (before.job, baseline)

        is_news = not judgement.verdict.passes
        is_uncompared = bool(before and not baseline and not is_news)
        return replace(
            finding,
            verdict=judgement.verdict,
            reason=NOT_COMPARED if is_uncompared else judgement.reason,
            failures=judgement.failures,
            missing=judgement.missing,
            uncompared=is_uncompared,
            baseline=baseline,
            candidate=candidate,
            job=shown[1].job if is_news else "",
            log=shown[1].log if is_news else "",
            reproduce=reproduce_command(*shown) if is_news else "",
        )

    def _first_runs(self, finding: Finding) -> Pending[tuple[Result | None, Result]]:
        results, before, after = self.results, self.before, self.after

        def run_candidate() -> Pending[Result]:
            result = yield from results.result(after)
            if before and has_failed(result) and not results.has(before):
                reason = "Its baseline has yet to show whether the bump is the cause."
                self._tell(finding, result, Judgement(Verdict.REGRESSED, reason, result.failures))
            return result

        if before and before.job.key == after.job.key:
            result = yield from results.result(after)
            return result, result
        if before and self.baseline_on_failure and not results.has(before):
            candidate = yield from run_candidate()
            if not needs_baseline(after.job, candidate):
                return None, candidate
        if not before:
            return None, (yield from run_candidate())
        baseline, candidate = yield from gather([results.result(before), run_candidate()])
        if baseline.julia != candidate.julia and has_failed(candidate):
            # The runner's Julia has moved since, and the bump is not to be blamed for that.
            baseline = yield from results.result(before, run=1)
        return baseline, candidate

    def _confirmed(self, first: Judgement, baseline: Result | None) -> Pending[Judgement]:
        if self.selects_files and (part := only_failed(self.after, first.failures)):
            result = yield from self.results.result(part)
            if repeats(first, judge(part.job, baseline, result)):
                return first
        again = yield from self.results.result(self.after, run=1)
        return rejudge(first, judge(self.after.job, baseline, again))

    def _runs_them_again(
        self, before: JobRequest, baseline: Result, first: Judgement
    ) -> Pending[bool]:
        """A suite may choose its tests at random, so they must be missing twice."""
        old, new = yield from gather(self.results.result(e, run=1) for e in (before, self.after))
        is_alike = judge(self.after.job, old, new).verdict is first.verdict
        # A baseline that failed may have stopped before it reached them.
        missing = missing_tests(old if old.is_clean else baseline, new, self.edits)
        return is_alike and old.status == "finished" and not missing

    def _passes_again(self, before: JobRequest) -> Pending[bool]:
        if self.baseline_on_failure and not self.results.has(before, run=1):
            return False
        return (yield from self.results.result(before, run=1)).is_clean

    def _tell(self, finding: Finding, candidate: Result, judgement: Judgement) -> None:
        """It has no verdict yet, so nothing acts on it."""
        self.on_failure(
            replace(
                finding,
                unconfirmed=True,
                reason=judgement.reason,
                failures=judgement.failures,
                candidate=candidate,
                log=candidate.log,
            )
        )
