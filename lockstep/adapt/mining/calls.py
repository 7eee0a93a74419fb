"""Rewrites of calls. One is kept only if the diff bears it out wherever it matches."""

from collections.abc import Iterator, Mapping
from itertools import chain
from math import ceil

from lockstep.adapt.adaptation import Example
from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.api.methods import braces_of, optional_parameters, passed
from lockstep.adapt.mining import shorthands
from lockstep.adapt.mining.alignment import TOKEN, Pair
from lockstep.adapt.mining.diff import Diff
from lockstep.adapt.mining.generalise import (
    Generalisation,
    candidates,
    is_same_argument,
    renamed_keyword,
    separate_edits,
)
from lockstep.adapt.mining.labels import Labels, enclosing_head
from lockstep.adapt.mining.renames import (
    EDITS_FOR_A_STRAY,
    USES_FOR_AN_EDIT,
    is_defined_here,
    is_same_statement,
    statement_of,
)
from lockstep.adapt.mining.terms import Term, bindings
from lockstep.adapt.syntax.scopes import (
    call_of,
    callee,
    definition_of,
    reference,
    signature,
)
from lockstep.adapt.syntax.tree import CALLS, Node

_SAME_CALL = 0.5  # below this, a call was replaced for other reasons and says nothing
_HABIT = 4  # edits for each place that goes against them, to be worth a hint


class CallMiner:
    def __init__(
        self, diff: Diff, api: ApiDiff, renames: Mapping[str, str], labels: Labels
    ) -> None:
        self._diff, self._api, self._renames, self._labels = diff, api, renames, labels
        self.habits: dict[Generalisation, tuple[Example, ...]] = {}  # mostly true, not always
        self.rewrites = self._mine()

    def _mine(self) -> dict[Generalisation, tuple[Example, ...]]:
        found: dict[Generalisation, tuple[Example, ...]] = {}
        refuted: set[Generalisation] = set()
        explained: set[Node] = set()
        for old, new in self._diff.alignment.changed:
            for before, after in () if old in explained else self._edits(old, new):
                for candidate in candidates(before, after, self._renames):
                    if candidate not in found and candidate not in refuted:
                        if edits := self._support(candidate):
                            found[candidate] = self._diff.examples(edits)
                            if not candidate.is_about_keywords:
                                explained.update(node for node, _ in edits)
                        else:
                            refuted.add(candidate)
                    if candidate in found:
                        break
        if self._diff.is_upstreams:
            self._add_from_definitions(found)
        patterns = [each.old for each in found]
        return {each: found[each] for each in found if patterns.count(each.old) == 1}

    def _add_from_definitions(self, found: dict[Generalisation, tuple[Example, ...]]) -> None:
        given = self._diff, self._api, self._renames
        for rule, example in chain(shorthands.methods(*given), self._keywords()):
            if rule.old not in {each.old for each in found} and not self._evidence(rule)[1]:
                found[rule] = (example,)
        # What an alias meant is certain, unlike what a few of its uses became.
        for rule, example in shorthands.aliases(*given):
            for rival in [each for each in found if each.old.callee == rule.old]:
                if rule.new not in rival.new.walk() or rival.old == rule.old:
                    del found[rival]
            found[rule] = (example,)

    def _edits(self, old: Node, new: Node) -> Iterator[tuple[Term, Term]]:
        """What there may be to learn from one changed expression."""
        if old.dotted:
            leaf = old.children[-1] if old.children else old
            is_constant = (
                reference(leaf) and not new.dotted and (not call_of(old) or new.kind == "curly")
            )
            if not is_constant or old.dotted[-1].encode() not in self._api.moving_words:
                return
            if not self._api.is_constant(self._api.full(self._diff.old.term(old).label)):
                return
        elif (
            old.kind not in CALLS
            or not self._may_teach(old, new)
            or not self._diff.counterpart(old)
        ):
            return
        before, after = self._terms(old, new)
        is_renamed = before.renamed(self._renames) == after
        is_known = before.callee.kind in ("upstream", "base")
        is_known &= before.is_call or before.label not in self._renames
        if is_known and not is_renamed and bool(definition_of(old)) == bool(definition_of(new)):
            yield from separate_edits(before, after)

    def _may_teach(self, call: Node, new: Node) -> bool:
        """A quick look, since most changed calls only hold a change that is deeper down."""
        old_side, alignment = self._diff.old, self._diff.alignment
        if not (head := callee(call)).dotted:
            return False
        function = old_side.term(head)
        if call.kind == new.kind and len(call.children) == len(new.children):
            pairs = zip(call.children[1:], new.children[1:], strict=True)
            if all(alignment.has_kept_form(*pair) for pair in pairs):
                is_plain = call.children[0] is head and new.children[0].dotted
                if is_plain and function.renamed(self._renames) == self._diff.new.term(
                    new.children[0]
                ):
                    return False
        if function.kind == "upstream" and (
            self._api.is_touched(self._api.full(function.label), "")
            or not self._api.lost_keywords.isdisjoint(passed(call)[1])
        ):
            return True
        names = (callee(each) if each.kind in CALLS else each for each in call.children[1:])
        terms = (old_side.term(each) for each in names if each.dotted)
        return function.kind in ("upstream", "base") and any(
            term.kind == "upstream"
            and self._api.is_touched(self._api.full(term.label), function.label)
            for term in terms
        )

    def _keywords(self) -> Iterator[tuple[Generalisation, Example]]:
        for owner, old, new, example in self._labels.keywords():
            heir = self._renames.get(owner, owner)
            if self._api.full(heir) not in self._api.gone:
                yield renamed_keyword(owner, heir, old, new), example

    def _terms(self, old: Node, new: Node) -> tuple[Term, Term]:
        before, after = self._diff.old.term(old), self._diff.new.term(new)
        if (head := enclosing_head(old)) and (names := self._labels.parameters(head)):
            after = after.with_variables({now: was for was, now in names.items()})
        if not (definition_of(old) and definition_of(new) and after.kind == "call"):
            return before, self._inlined(after, new, before)
        # A new parameter with a default is no concern of the callers, unless another went as it
        # came: then it may be the same one under a new name.
        had, has = ({each.label for each in term.walk()} for term in (before, after))
        if had & {*optional_parameters(old), *dict(before.keywords)} <= has:
            added = {Term("other", name) for name in optional_parameters(new) if name not in had}
            parts = tuple(each for each in after.parts if each not in added)
            keywords = tuple(each for each in after.keywords if each[1] not in added)
            after = after._replace(parts=parts, keywords=keywords)
        return before, after

    def _inlined(self, after: Term, new: Node, before: Term) -> Term:
        """With the value of each variable that the edit brought in, on a line above it."""
        fresh = {each for each in after.walk() if each.kind == "other"} - set(before.walk())
        statement = statement_of(new)
        above = statement.parent.children if fresh and statement.parent else ()
        values = {
            self._diff.new.term(line.children[0]): self._diff.new.term(line.children[1])
            for line in above
            if line.end <= statement.start
            and line.kind == "="
            and self._diff.alignment.is_new(line)
        }

        def substituted(term: Term) -> Term:
            return values[term] if term in fresh and term in values else term.mapped(substituted)

        return substituted(after) if values else after

    def _evidence(self, rule: Generalisation) -> tuple[list[Pair], int]:
        """The edits that bear a rule out, and the number of places that go against it."""
        pairs, against = [], 0
        for old, given in self._matches(rule.old):
            if new := self._diff.counterpart(old):
                agrees = self._agrees(rule, given, old, new)
                pairs += [(old, new)] * bool(agrees)
                against += agrees is False and not self._is_fieldwise(old, rule.old.callee)
        return pairs, against

    def _matches(self, pattern: Term) -> Iterator[tuple[Node, dict[str, Term]]]:
        for mention in self._diff.old.mentions(subject(pattern)):
            for old in _around(mention, pattern):
                if (given := bindings(pattern, self._diff.old.term(old))) is not None:
                    yield old, given

    def _is_fieldwise(self, call: Node, function: Term) -> bool:
        """Whether it is a type's constructor calling the one that Julia writes, as is usual."""
        name = self._api.full(function.label)
        is_inside = any(
            call.source is each.source and call in each and call is not signature(each)
            for each in self._api.old.definitions.get(name, ())
        )
        implicit = (each for each in self._api.old.methods(name) if each.is_implicit)
        return is_inside and any(each.takes(passed(call)[0] or 0) for each in implicit)

    def _support(self, rule: Generalisation) -> list[Pair]:
        """Nothing where the evidence is too thin for what the rule claims."""
        name, function = subject(rule.old), rule.old.callee
        is_keyword_lost = not self._api.lost_keywords.isdisjoint(dict(rule.old.keywords))
        if not (is_keyword_lost or self._api.is_touched(self._api.full(name), function.label)):
            return []
        if self._is_deprecated(rule.old) or rule.depends_on_its_place:
            return []
        pairs, against = self._evidence(rule)
        calls = [pair for pair in pairs if not definition_of(pair[0])]
        is_gone = self._api.full(name) in self._api.gone and name not in self._renames
        has_methods = bool(self._api.new.methods(self._api.full(name)))
        is_optional = has_methods and rule.is_longer
        stays = function.renamed(self._renames) in rule.new.walk()
        if function.kind == "upstream" and is_gone:
            # Any deleted line looks a little like some added one.
            calls = [pair for pair in calls if is_same_statement(self._api, *pair)]
            is_rename = rule.old.is_call and rule.old.parts[1:] == rule.new.parts[1:]
            if rule.is_only_a_rename:
                return []  # and was not found to be one
            uses = self._diff.old.mentions(name) if is_rename else list(self._matches(rule.old))
            others = [each for each in self._diff.old.mentions(name) if not is_defined_here(each)]
            needed = max(ceil(len(uses) / USES_FOR_AN_EDIT), min(2, len(others)))
        elif stays and function.kind == "upstream" and self._is_broken(name, pairs):
            # That a parameter is gone does not say that its argument can just be left out.
            needed = int(bool(rule.drops))
        elif stays and is_keyword_lost and rule.changed_values <= {"true", "false"}:
            needed = 1 + bool(rule.changed_values)
        elif rule.reads_a_field or rule.changed_values or is_optional:
            return []
        elif (stays or subject(rule.new) == name) and not self._replaces_a_live_name(rule):
            needed = 2  # the old form may still work, so it has to be a habit
        else:
            return []
        if rule.adds_a_constant and rule.is_longer and self._diff.is_upstreams:
            # What a test or an example passes may be a placeholder, such as `:foo`.
            calls = [pair for pair in calls if pair[1].source.path.startswith(("src/", "ext/"))]
        needed = max(needed, 2) if rule.adds_a_constant or rule.repeats_an_argument else needed
        is_refuted = against > len(calls) // EDITS_FOR_A_STRAY
        if not (is_refuted or self._drops_an_option(rule)):
            return pairs if len(calls) >= needed else []
        if len(calls) >= _HABIT * max(against, 1):
            self.habits[rule] = self._diff.examples(pairs)
        return []

    def _replaces_a_live_name(self, rule: Generalisation) -> bool:
        """As `x isa A` to `x isa B`, where `A` is still there: a dependent may still mean that."""
        lost = set(rule.old.renamed(self._renames).walk()) - set(rule.new.walk())
        names = (self._api.full(each.label) for each in lost if each.kind == "upstream")
        return any(each not in self._api.gone for each in names)

    def _is_deprecated(self, call: Term) -> bool:
        """Then the upstream has said what to write, which its own callers may not have needed."""
        return not any(key for key, _ in call.keywords) and any(
            each.rules and each.method and each.method.takes(len(call.parts) - 1)
            for each in self._api.deprecations
            if each.name == self._api.full(call.callee.label)
        )

    def _drops_an_option(self, rule: Generalisation) -> bool:
        """Whoever passes what they need not wants its effect, and a person has to supply that."""
        dropped = rule.drops
        if any(each.kind == "$..." and each in rule.old.parts for each in dropped):
            return True
        if any(
            key and value in dropped and self._api.old.is_optional(key)
            for key, value in rule.old.keywords
        ):
            return True
        given = rule.old.parts[1:]
        methods = self._api.old.methods(self._api.full(rule.old.callee.label))
        takers = [each for each in methods if each.takes(len(given))]
        return bool(takers) and any(
            part in dropped and all(at >= each.required for each in takers)
            for at, part in enumerate(given)
        )

    def _is_broken(self, name: str, pairs: list[Pair]) -> bool:
        names = self._api.full(name), self._api.full(self._renames.get(name, name))
        # That a type gained a parameter does not say which value a dependent's call needs.
        calls = (old for old, new in pairs if (braces_of(old) or 0) >= (braces_of(new) or 0))
        return any(self._api.no_longer_fits(each, *names, self._renames) for each in calls)

    def _agrees(
        self, rule: Generalisation, given: dict[str, Term], old: Node, new: Node
    ) -> bool | None:
        """None where the place was changed for other reasons too, and so shows neither."""
        before, after = self._terms(old, new)
        before = before.renamed(self._renames)
        if self._api.lost_keywords & dict(rule.old.keywords).keys() & dict(after.keywords).keys():
            return None  # overlooked, or a test of the deprecation
        if (became := bindings(rule.new, after)) is None:
            if not before.is_call:
                is_alone = _context(old) == _context(new)
                return False if is_alone and after.kind != "other" else None
            is_related = before.callee in after.walk() or before.likeness(after) >= _SAME_CALL
            # A signature has no place for the wrappers and constants that a call gains.
            is_comparable = not definition_of(old) or _only_moves(rule)
            return False if is_related and is_comparable else None
        was = {name: value.renamed(self._renames) for name, value in given.items()}
        consumed = {name for name, _ in rule.old.keywords if name}
        if consumed & dict(became.get("rest", Term("")).keywords).keys():
            return False
        if any(_is_passed_elsewhere(given[each.label], old, new) for each in rule.drops):
            return False
        unlike = [name for name in became if not _is_kept(was[name], became[name])]
        if any(became[name] in was.values() for name in unlike) or before == after:
            return None if before == after and len(set(was.values())) < len(was) else False
        return None if unlike else True


def _is_passed_elsewhere(dropped: Term, old: Node, new: Node) -> bool:
    """Whether the block names a variable as often as before, although this call lost it."""
    if dropped.kind != "other" or old.kind != "call" or definition_of(old):
        return False
    blocks = (statement_of(each).parent or each for each in (old, new))
    before, after = (TOKEN.findall(each.text).count(dropped.label.encode()) for each in blocks)
    return after >= before


def _is_kept(old: Term, new: Term) -> bool:
    is_list = old.kind == new.kind == "tuple" and len(old.parts) == len(new.parts)
    return all(map(_is_kept, old.parts, new.parts)) if is_list else is_same_argument(old, new)


def _only_moves(rule: Generalisation) -> bool:
    values = (*rule.new.parts[1:], *(value for _, value in rule.new.keywords))
    return rule.new.is_call and all(each.kind[0] == "$" for each in values)


def subject(pattern: Term) -> str:
    """The first of the upstream's names in it."""
    return next((each.label for each in pattern.walk() if each.kind == "upstream"), "")


def _around(mention: Node, pattern: Term) -> list[Node]:
    """Where a pattern that holds this name could match."""
    if not pattern.is_call:
        return [mention]
    return [up for _, up in zip(range(3), mention.ancestors(), strict=False) if up.kind in CALLS]


def _context(node: Node) -> list[bytes]:
    """Its statement without it."""
    around, data = statement_of(node), node.source.data
    return TOKEN.findall(data[around.start : node.start] + b" " + data[node.end : around.end])
