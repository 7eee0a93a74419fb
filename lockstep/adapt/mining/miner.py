"""The rules that a diff teaches, as a migration file would have them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from lockstep.adapt.adaptation import Example
from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.migrations import RuleEntry
from lockstep.adapt.mining.alignment import Pair, squeezed
from lockstep.adapt.mining.calls import CallMiner, subject
from lockstep.adapt.mining.diff import Diff
from lockstep.adapt.mining.generalise import Generalisation
from lockstep.adapt.mining.labels import Labels
from lockstep.adapt.mining.reads import VALUE, new_reads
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
        finder = RenameFinder(diff, api)
        renames = finder.renames()
        self.renames = {old: each.heir for old, each in renames.items()}
        labels = Labels(diff, api, self.renames)
        calls = CallMiner(diff, api, self.renames, labels)
        # The narrowest first, since the first that matches is used.
        narrowest = sorted(calls.rewrites, key=lambda each: -len(list(each.old.walk())))
        self.rules = [
            self._rewrite(form, calls.rewrites[each])
            for each in narrowest
            for form in (each, *self._with_block(each, calls.rewrites))
        ]
        self.rules += [
            MinedRule(_entry("rename", old, each.heir), old, each.examples)
            for old, each in renames.items()
        ]
        self.rules += [
            MinedRule(
                _entry("rename", f"{owner}.{old}", f"{owner}.{new}"), f"{owner}.{old}", (example,)
            )
            for owner, old, new, example in labels.fields
        ]
        self.rules += [
            MinedRule(
                _entry("rewrite", f"({VALUE}::{owner}).{field}", str(form)),
                f"{owner}.{field}",
                diff.examples(edits),
            )
            for owner, field, form, edits in new_reads(diff, api, self.renames)
            if not any((owner, field) == each[:2] for each in labels.fields)
        ]
        # Enough to point at a call, but not to edit it.
        kept = {each.old for each in calls.rewrites}
        self.hints = [
            self._rewrite(*each) for each in calls.habits.items() if each[0].old not in kept
        ]
        self.hints += [
            MinedRule(_entry("rename", old, each.heir), old, each.examples)
            for old, each in finder.successors().items()
            if old not in renames
        ]

    def edits_of(self, name: str) -> list[Pair]:
        """Where the diff changed a use or a signature of that name in its commonest way."""
        by_callee = defaultdict(list)
        for old, new in self._edits_of(name):
            by_callee[self._diff.new.term(new).callee].append((old, new))
        return max(by_callee.values(), key=len, default=[])

    def _edits_of(self, name: str) -> Iterator[Pair]:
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
        entry = _entry("rewrite", *map(str, self._tidied(rule)))
        return MinedRule(entry, subject(rule.old), examples)

    def _with_block(
        self, rule: Generalisation, known: Collection[Generalisation]
    ) -> Iterator[Generalisation]:
        """The same rule for `f(x) do ... end`, where `f(block, args...)` passes `args` on."""
        old, new = rule
        if not (old.kind == new.kind == "call" and old.parts[0] == new.parts[0]):
            return
        name, count = self._api.full(old.parts[0].label), len(old.parts)
        takers = [each for each in self._api.old.methods(name) if each.takes(count)]
        is_known = any(e.old.callee == old.callee and len(e.old.parts) == count + 1 for e in known)
        is_open = any(each.kind == "$..." for each in old.parts)
        if takers and all(each.passes_on for each in takers) and not (is_known or is_open):
            block = Term("$", "block")
            yield Generalisation(
                *(each._replace(parts=(each.parts[0], block, *each.parts[1:])) for each in rule)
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
