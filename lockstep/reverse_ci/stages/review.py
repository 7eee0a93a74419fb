"""What a reviewer has to be told of code that passed, and that no person wrote."""

import posixpath
from dataclasses import replace

from lockstep.adapt.command import changes_to_tests
from lockstep.adapt.confirmation import unconfirmed
from lockstep.adapt.mining.apply import migration_file
from lockstep.job.document import Result
from lockstep.reverse_ci.matrix import Cell
from lockstep.reverse_ci.outcome import Outcome
from lockstep.reverse_ci.stages.gating import Tester
from lockstep.scheduler.tasks import Pending, gather


def reviewed(tester: Tester, outcome: Outcome) -> Pending[Outcome]:
    store, change = tester.progress.session.store, outcome.change
    starts = [change.main.tree, *(each.tree for each in change.adaptations)]
    steps = list(zip(starts, change.adaptations, strict=False))
    inferred = [start for start, each in steps if each.is_inferred]
    if not inferred:
        return outcome
    alerts = [
        alert
        for start, each in steps
        if each.is_from_command
        for alert in changes_to_tests(store, start, each.tree)
    ]
    teachers = {e.owner for _, each in steps for cited in each.citations for e in cited.examples}
    crossings = tester.progress.sources[tester.repo.name].crossings
    files = {each.name: migration_file(store, each) for each in crossings if each.title in teachers}
    hits, scripts = yield from _coverage(tester, outcome)
    doubts = unconfirmed(store, inferred[0], change.adapted.tree, hits, scripts)
    return replace(outcome, alerts=tuple(alerts), unconfirmed=tuple(doubts), mined_rules=files)


def _coverage(
    tester: Tester, outcome: Outcome
) -> Pending[tuple[dict[str, dict[int, int]], list[str]]]:
    """The lines that ran and the files in which the runs began. A cheap suite that records no
    coverage is run once more, on one Julia, so that it does."""
    passed = {
        (cell.uuid, cell.name): (cell, finding.candidate)
        for cell, finding in zip(tester.cells, outcome.findings, strict=False)
        if finding.passes and (cell.suite.coverage or not (cell.is_costly or cell.suite.targets))
    }
    arrangement = replace(tester.arrangement(outcome.change), spares_baseline=True)

    def covered(cell: Cell, result: Result | None) -> Pending[Result | None]:
        if cell.suite.coverage:
            return result
        recording = replace(cell, suite=cell.suite.model_copy(update={"coverage": True}))
        finding = yield from tester.progress.comparer.finding(recording, arrangement)
        return finding.candidate if finding.passes else None

    results = yield from gather(covered(*each) for each in passed.values())
    hits: dict[str, dict[int, int]] = {}
    scripts = []
    for (cell, _), result in zip(passed.values(), results, strict=True):
        project = cell.install_set.subject.project
        for path, counts in result.coverage.items() if result else ():
            known = hits.setdefault(path, {})
            known |= {line: count + known.get(line, 0) for line, count in counts.items()}
        if result:
            scripts.append(posixpath.join(project.folder, f"src/{project.name}.jl"))
            if not cell.suite.script:
                scripts.append(posixpath.join(project.folder, "test/runtests.jl"))
    return hits, scripts
