"""Reverse CI for a whole plan: lift the bounds, test, try adapted code, earn the bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lockstep.adapt.uses import not_compared
from lockstep.ecosystem.bump import Bump
from lockstep.errors import BadInput, LockstepError
from lockstep.judge.verdict import Verdict
from lockstep.plan.plan import Plan, RepoPlan
from lockstep.reverse_ci.matrix import cells_of
from lockstep.reverse_ci.outcome import Outcome, Report
from lockstep.reverse_ci.stages.gating import Tester
from lockstep.reverse_ci.stages.old_ranges import with_earned_bounds
from lockstep.reverse_ci.stages.progress import Progress, RunOptions
from lockstep.reverse_ci.stages.search import least_change
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.tasks import Pending, gather
from lockstep.session.session import Session

__all__ = ["ReverseCI", "RunOptions", "require_code"]


def require_code(bumps: Sequence[Bump]) -> None:
    for bump in bumps:
        if not bump.release:
            raise BadInput(
                f"{bump} is in no registry, so there is nothing to test.",
                f"Name its code, as {bump.name}=PATH or {bump.name}=URL#REV. If it has just "
                "been released, run `pkg> registry update`.",
            )


class ReverseCI:
    def __init__(
        self, session: Session, plan: Plan, result_store: ResultStore, options: RunOptions
    ) -> None:
        require_code(plan.bumps)
        self._progress = Progress(session, plan, result_store, options)

    def run(self) -> Pending[object]:
        return gather(self._settle(self._progress.repos[name]) for name in self._progress.outcomes)

    def outcome(self, repo: str) -> Outcome | None:
        return self._progress.outcomes.get(repo)

    def report(self, runner_errors: Mapping[str, LockstepError] | None = None) -> Report:
        plan, outcomes = self._progress.plan, self._progress.outcomes
        errors = [(problem.repo, problem.error) for problem in plan.problems]
        errors += [(name, each.error) for name, each in outcomes.items() if each.error]
        errors += (runner_errors or {}).items()
        findings = (each for outcome in outcomes.values() for each in outcome.findings)
        gpu_jobs_skipped = sum(each.on_gpu and each.skipped for each in findings)
        spending = self._progress.result_store.spending(gpu_jobs_skipped)
        return Report(plan, dict(outcomes), spending, tuple(errors))

    def _settle(self, repo: RepoPlan) -> Pending[None]:
        """An error in one repository does not stop the others."""
        progress, name = self._progress, repo.name
        try:
            cells = list(cells_of(repo, progress.session.manifest, progress.options.cells))
            progress.show(name, [cell.pending() for cell in cells])
            outcome = yield from least_change(Tester(progress, repo, cells))
            outcome = yield from with_earned_bounds(progress, repo, cells, outcome)
            if outcome.has(Verdict.REGRESSED) and progress.may_adapt(name):
                outcome = self._with_uses(name, outcome)
        except LockstepError as error:
            outcome = replace(progress.outcomes[name], error=error)
        is_fix = outcome.change.adaptations and not (outcome.breaks or outcome.error)
        progress.fixes.setdefault(name, outcome.change if is_fix else None)
        progress.outcomes[name] = replace(outcome, done=True)

    def _with_uses(self, name: str, outcome: Outcome) -> Outcome:
        """What is left for a person."""
        sources = self._progress.sources[name]
        uses = sources.uses((), outcome.errors)
        notes = (*outcome.notes, *not_compared(sources.crossings))
        tried = tuple(dict.fromkeys([*outcome.tried, *sources.rejected]))
        return replace(outcome, uses=uses, notes=notes, tried=tried)
