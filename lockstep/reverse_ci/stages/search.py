"""The search for adapted code: each source in turn, the most trusted first, until one passes."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from lockstep.judge.verdict import Verdict
from lockstep.reverse_ci.adaptations import Chain
from lockstep.reverse_ci.outcome import Outcome
from lockstep.reverse_ci.stages.adapter import by_command
from lockstep.reverse_ci.stages.gating import Tester
from lockstep.reverse_ci.stages.review import reviewed
from lockstep.reverse_ci.stages.waiting import changed_intermediates, sibling_fixes
from lockstep.scheduler.tasks import Pending

_ERRORS_SHOWN, _ERROR_CHARACTERS = 5, 200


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
        self._outcomes = {broken.change.final.tree: broken}
        self._tried: list[str] = []

    def run(self) -> Pending[Outcome]:
        if found := (yield from self._find()):
            return (yield from reviewed(self._tester, found))
        tried = tuple(dict.fromkeys(self._tried + self._sources.rejected))
        errors = tuple(error for each in self._outcomes.values() for error in each.errors)
        return replace(self._broken, tried=tried, later_errors=errors)

    def _find(self) -> Pending[Outcome | None]:
        progress, sources = self._progress, self._sources
        # Only a person can lift a block; rewriting source cannot.
        if not any(each.verdict is Verdict.REGRESSED for each in self._broken.findings):
            return (yield from self._first_to_pass(sources.by_people()))
        if found := (yield from self._first_to_pass(chain(sources.written(), sources.mined()))):
            return found
        fixes = yield from sibling_fixes(progress, self._tester.repo)
        # What an earlier sync pushed outlives the sibling's branch, and spares the command.
        ports = (each for fix in fixes for each in sources.ported(fix))
        kept = progress.options.kept.get(self._name, ())
        if found := (yield from self._first_to_pass(chain(ports, [kept]))):
            return found
        return (yield from by_command(progress, self._broken, fixes, self._test))

    def _first_to_pass(self, chains: Iterable[Chain]) -> Pending[Outcome | None]:
        for each in filter(None, chains):
            if (outcome := (yield from self._test(each))).is_repaired:
                return outcome
        return None

    def _test(self, adaptations: Chain) -> Pending[Outcome]:
        change = self._progress.change(self._name, adaptations)
        if (tree := change.final.tree) not in self._outcomes:
            outcome = self._outcomes[tree] = yield from self._tester.test(change)
            last = adaptations[-1]
            self._tried += [f"It does not pass with {last.origin}.", *self._next_errors(outcome)]
            self._tried += last.left
        return self._outcomes[tree]

    def _next_errors(self, outcome: Outcome) -> list[str]:
        """What a person will meet who takes that code, and has not seen. One for each line."""
        known, found = {each.message for each in self._broken.errors}, {}
        for said, place, _ in (each for each in outcome.errors if each.message not in known):
            gist = said.partition("\n")[0][:_ERROR_CHARACTERS]
            found[place or gist] = f"With that, it fails{place and f' at {place}'}: {gist}"
        return list(found.values())[:_ERRORS_SHOWN]
