"""The rules that a diff teaches, as a migration file would have them."""

from collections.abc import Iterator
from typing import NamedTuple

from lockstep.adapt.adaptation import Example
from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.migrations import RuleEntry
from lockstep.adapt.mining.alignment import Pair, squeezed
from lockstep.adapt.mining.calls import CallMiner, subject
from lockstep.adapt.mining.diff import Diff
from lockstep.adapt.mining.generalise import Generalisation
from lockstep.adapt.mining.renames import RenameFinder, is_defined_here, is_same_statement
from lockstep.adapt.mining.terms import Term
from lockstep.adapt.syntax.scopes import call_of


class MinedRule(NamedTuple):
    entry: RuleEntry
    name: str  # the upstream's name that it is about
    examples: tuple[Example, ...]


class Miner:
    """Names are written from the package down, as in a rule: `Runtime.link`."""

    def __init__(self, diff: Diff, api: ApiDiff) -> None:
        self._diff, self._api = diff, api
        renames = RenameFinder(diff, api).renames()
        self.renames = {old: each.heir for old, each in renames.items()}
        calls = CallMiner(diff, api, self.renames)
        # The narrowest first, since the first that matches is used.
        narrowest = sorted(calls.rewrites, key=lambda each: -len(list(each.old.walk())))
        self.rules = [self._rewrite(each, calls.rewrites[each]) for each in narrowest]
        self.rules += [
            MinedRule(_entry("rename", old, each.heir), old, each.examples)
            for old, each in renames.items()
        ]
        # Enough to point at a call, but not to edit it.
        kept = {each.old for each in calls.rewrites}
        self.hints = [
            self._rewrite(*each) for each in calls.habits.items() if each[0].old not in kept
        ]

    def edits_of(self, name: str) -> Iterator[Pair]:
        """Where the diff changed a use or a signature of that name, before and after."""
        heir = Term("upstream", self.renames.get(name, name))
        has_no_heir = self._api.full(heir.label) in self._api.gone
        for mention in self._diff.old.mentions(name):
            old = call_of(mention) or mention
            if not (new := self._diff.counterpart(old)) or squeezed(old) in squeezed(new):
                continue
            # A line that only took the place of a deleted one is not its new form.
            if has_no_heir:
                is_edit = not is_defined_here(mention) and is_same_statement(self._api, old, new)
            else:
                is_edit = self._diff.new.term(new).callee == heir
            if is_edit and self._diff.old.term(old) != self._diff.new.term(new):
                yield old, new

    def _rewrite(self, rule: Generalisation, examples: tuple[Example, ...]) -> MinedRule:
        return MinedRule(
            _entry("rewrite", *map(str, self._tidied(rule))), subject(rule.old), examples
        )

    def _tidied(self, rule: Generalisation) -> Generalisation:
        """Without `$rest...`, for a function that takes no keywords."""
        methods = self._api.old.methods(self._api.full(rule.old.callee.label))
        if not methods or any(each.keywords or each.takes_any_keyword for each in methods):
            return rule

        def plain(term: Term) -> Term:
            return term._replace(keywords=tuple(k for k in term.keywords if k[0])).mapped(plain)

        return Generalisation(*map(plain, rule))


def _entry(kind: str, old: str, new: str) -> RuleEntry:
    return RuleEntry.model_validate({kind: {"from": old, "to": new}})
