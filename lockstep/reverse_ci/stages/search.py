"""The search for adapted code: each source in turn, the most trusted first, until one passes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from lockstep.judge.finding import Finding
from lockstep.judge.verdict import Verdict
from lockstep.reverse_ci.adaptations import Chain
from lockstep.reverse_ci.change import Change
from lockstep.reverse_ci.outcome import Outcome
from lockstep.reverse_ci.stages.gating import Tester
from lockstep.reverse_ci.stages.waiting import changed_intermediates, sibling_fixes
from lockstep.scheduler.tasks import Pending


def least_change(tester: Tester) -> Pending[Outcome]:
    """The least change that does not break; failing that, what breaks without adaptation."""
    progress, name = tester.progress, tester.repo.name
    # What a person named is wanted even where the tests would pass without it.
    named = progress.sources[name].named() if progress.may_adapt(name) else None
    start = progress.change(name, named) if named else progress.lifted[name]
    outcome = yield from tester.test(start)
    # A main that has crossed is its own baseline, so there a break reads as already red.
    is_red = outcome.breaks or (progress.only_confirms(start) and outcome.has(Verdict.ALREADY_RED))
    if is_red and (intermediates := (yield from changed_intermediates(progress, tester.repo))):
        tester = replace(tester, intermediates=intermediates)
        outcome = yield from tester.test(start)
    if outcome.breaks and progress.may_adapt(name):
        outcome = yield from _Search(tester, outcome).run()
    return outcome


class _Search:
    def __init__(self, tester: Tester, broken: Outcome) -> None:
        self._tester, self._broken = tester, broken
        self._progress, self._name = tester.progress, tester.repo.name
        self._sources = self._progress.sources[self._name]
        self._seen = {broken.change.final.tree}
        self._tried: list[str] = []

    def run(self) -> Pending[Outcome]:
        sources = self._sources
        # Only a person can lift a block; rewriting source cannot.
        if not any(each.verdict is Verdict.REGRESSED for each in self._broken.findings):
            found = yield from self._first_to_pass(sources.by_people())
        elif not (found := (yield from self._first_to_pass(sources.written()))):
            fixes = yield from sibling_fixes(self._progress, self._tester.repo)
            found = yield from self._first_to_pass(self._second_hand(fixes))
        tried = tuple(dict.fromkeys(self._tried + sources.rejected))
        return found or replace(self._broken, tried=tried)

    def _second_hand(self, fixes: Sequence[Change]) -> Iterator[Chain]:
        yield self._progress.options.kept.get(self._name, ())
        yield from map(self._sources.by_porting, fixes)
        if self._progress.options.commands:
            yield self._sources.by_command(_failure_text(self._broken.findings))

    def _first_to_pass(self, chains: Iterable[Chain]) -> Pending[Outcome | None]:
        for chain in filter(None, chains):
            if (change := self._progress.change(self._name, chain)).final.tree not in self._seen:
                self._seen.add(change.final.tree)
                outcome = yield from self._tester.test(change)
                if not outcome.breaks and any(each.passes for each in outcome.findings):
                    return outcome
                self._tried += [f"It does not pass with {chain[-1].origin}.", *chain[-1].left]
        return None


def _failure_text(findings: Sequence[Finding]) -> str:
    lines = []
    for finding in (each for each in findings if each.breaks and each.candidate):
        assert finding.candidate
        lines += [finding.label, finding.candidate.error]
        lines += [f"{f.location}: {f.expression}\n{f.message}" for f in finding.failures]
    return "\n".join(lines)
