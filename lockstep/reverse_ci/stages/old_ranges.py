"""Whether a bound keeps its old range: only if the final code passes with the old upstream too."""

from collections.abc import Sequence
from dataclasses import replace

from lockstep.judge.verdict import has_failed
from lockstep.plan.plan import RepoPlan
from lockstep.reverse_ci.matrix import Cell
from lockstep.reverse_ci.narrowing import shut_out
from lockstep.reverse_ci.outcome import Outcome
from lockstep.reverse_ci.stages.progress import Progress
from lockstep.scheduler.tasks import Pending, gather


def with_earned_bounds(
    progress: Progress, repo: RepoPlan, cells: Sequence[Cell], outcome: Outcome
) -> Pending[Outcome]:
    if outcome.breaks:
        return outcome
    if outcome.change.adaptations:
        progress.outcomes[repo.name] = outcome
        holds = yield from _passes_with_old(progress, cells, outcome)
    else:
        holds = not _baseline_fails(repo, outcome)
    if holds:
        return outcome
    store = progress.session.store
    change = outcome.change.with_floors(store, repo.bounds + repo.forced)
    notes = (*outcome.notes, *shut_out(store, change.main, change.final))
    return replace(outcome, change=change, notes=notes)


def _passes_with_old(progress: Progress, cells: Sequence[Cell], outcome: Outcome) -> Pending[bool]:
    passed = [cell for cell, found in zip(cells, outcome.findings, strict=False) if found.passes]
    checks = [cell for cell in passed if not cell.suite.benchmarks]
    for is_costly in (False, True):
        tasks = (
            progress.comparer.still_works_with_old(cell, outcome.change.final)
            for cell in checks
            if cell.is_costly == is_costly
        )
        if not all((yield from gather(tasks))):
            return False
    return bool(checks)


def _baseline_fails(repo: RepoPlan, outcome: Outcome) -> bool:
    """As when a monorepo adapts its code before its bound moves."""
    baselines = (each.baseline for each in outcome.findings if each.passes and not each.optional)
    is_widened = any(not edit.admits for edit in repo.edits)
    return is_widened and any(map(has_failed, filter(None, baselines)))
