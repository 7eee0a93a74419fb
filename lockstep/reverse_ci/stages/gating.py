"""Testing one change: cheap suites first, and a GPU or a benchmark runner only if none breaks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from lockstep.judge.finding import Finding
from lockstep.judge.verdict import Verdict
from lockstep.plan.plan import RepoPlan
from lockstep.reverse_ci.change import Change
from lockstep.reverse_ci.compare import Arrangement
from lockstep.reverse_ci.matrix import Cell, untested
from lockstep.reverse_ci.outcome import Outcome
from lockstep.reverse_ci.stages.progress import Progress
from lockstep.reverse_ci.stages.waiting import ahead_of_release
from lockstep.scheduler.tasks import Pending, gather


@dataclass(frozen=True)
class Tester:
    """Runs one repository's suites."""

    progress: Progress
    repo: RepoPlan
    cells: Sequence[Cell]
    intermediates: Mapping[str, Change] = field(default_factory=dict)  # in place of their releases

    def test(self, change: Change) -> Pending[Outcome]:
        progress, arrangement = self.progress, self.arrangement(change)
        findings = {cell: cell.pending() for cell in self.cells}

        def settle(cell: Cell) -> Pending[None]:
            def show(finding: Finding) -> None:
                findings[cell] = finding
                progress.show(self.repo.name, list(findings.values()))

            show((yield from progress.comparer.finding(cell, arrangement, on_failure=show)))

        manifest = progress.session.manifest
        costly = [cell for cell in self.cells if cell.is_costly and not cell.lacks_probe(manifest)]
        yield from gather(settle(cell) for cell in self.cells if cell not in costly)
        gate = next((each for each in findings.values() if _stops_the_rest(each)), None)
        if gate or not progress.options.gpu:
            findings |= {cell: _held_back(findings[cell], gate) for cell in costly}
        else:
            yield from gather(map(settle, costly))
        return Outcome(change, (*findings.values(), *untested(self.repo, self.cells, manifest)))

    def arrangement(self, change: Change) -> Arrangement:
        progress, repo, store = self.progress, self.repo, self.progress.session.store
        changes = {**progress.lifted, **self.intermediates, repo.name: change}
        settings = progress.session.manifest.repos[repo.name]
        is_merged = progress.only_confirms(change) and repo.name in progress.options.proposed
        return Arrangement(
            progress.plan.ecosystem.with_repos(each.final for each in changes.values()),
            {
                name: store.diff(each.main.tree, each.final.tree, "-U0")
                for name, each in changes.items()
                if each.adaptations and (name == repo.name or name in repo.after)
            },
            {
                u
                for each in self.intermediates.values()
                for u in ahead_of_release(store, repo, each)
            },
            # A merged pull request has shown that the same tests run.
            spares_baseline=is_merged or progress.options.spares_baselines,
            is_merged=is_merged,
            may_merge=progress.options.may_merge and bool(settings.merge),
        )


def _stops_the_rest(finding: Finding) -> bool:
    inconclusive = finding.verdict in (Verdict.TIMEOUT, Verdict.INFRA)
    return finding.breaks or (inconclusive and not finding.optional)


def _held_back(finding: Finding, gate: Finding | None) -> Finding:
    why = f"{gate.label} is {gate.verdict}" if gate else "nobody asked for GPU time"
    return replace(
        finding,
        verdict=gate.verdict if gate else Verdict.NOT_EXERCISED,
        reason=f"Not run: {why}.",
        skipped=True,
        held_back="cheap check" if gate else "unasked",
    )
