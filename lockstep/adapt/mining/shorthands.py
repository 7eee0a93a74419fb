"""A deleted method or alias that only stood for other code can be written out at each use."""

from collections.abc import Iterator, Mapping
from itertools import islice

from lockstep.adapt.adaptation import Example
from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.api.methods import optional_parameters
from lockstep.adapt.api.surface import aliased_type
from lockstep.adapt.mining.diff import Diff, Side, quoted
from lockstep.adapt.mining.generalise import Generalisation, candidates
from lockstep.adapt.mining.terms import Term, bindings
from lockstep.adapt.syntax.code import FullName
from lockstep.adapt.syntax.scopes import only_expression, signature
from lockstep.adapt.syntax.tree import Node

Rules = Iterator[tuple[Generalisation, Example]]


def methods(diff: Diff, api: ApiDiff, renames: Mapping[str, str]) -> Rules:
    """As `short(x) = long(x, 2)`."""
    for name in api.edited:
        for definition in () if ".".join(name[1:]) in renames else api.old.definitions[name]:
            head, body = signature(definition), only_expression(definition)
            if not (head and body and head.kind == body.kind == "call"):
                continue
            if not api.is_only_taker(name, head) or optional_parameters(head):
                continue
            before, after = diff.old.term(head), diff.old.term(body)
            used = [api.full(each.label) for each in after.walk() if each.kind == "upstream"]
            edited = {each for each in used if each in api.edited}
            if used and edited <= {name} and not any(each in api.gone for each in edited):
                example = Example(diff.owner, head.place, quoted(definition), "")
                yield from ((each, example) for each in islice(candidates(before, after, {}), 1))


def aliases(diff: Diff, api: ApiDiff, renames: Mapping[str, str]) -> Rules:
    """As `const Seq4 = Seq{4}`."""

    def is_as_it_was(term: Term) -> bool:
        if term.kind != "upstream":
            return term.kind in ("curly", "base", "literal")
        return api.is_same_type(api.full(term.label), api.full(renames.get(term.label, term.label)))

    for name in api.removed:
        label, line = ".".join(name[1:]), _alias(diff.old, name)
        if not line or not line.children[0].name or label in renames:
            continue
        meaning = diff.old.term(line.children[1])
        # An alias of one of Base's types may have given way to a type of the upstream's own.
        if meaning.callee.kind == "upstream" and all(map(is_as_it_was, meaning.walk())):
            rule = Generalisation(
                Term("upstream", label), _shortened(meaning.renamed(renames), diff, api)
            )
            yield rule, Example(diff.owner, line.place, quoted(line), "")


def _alias(side: Side, name: FullName) -> Node | None:
    """Its definition, if that gives a type its parameters."""
    line = side.upstream.definitions[name][0]
    return line if aliased_type(line) else None


def _shortened(meaning: Term, diff: Diff, api: ApiDiff) -> Term:
    """By a new alias with parameters, as `const DNA{N} = Seq{Bases{N}}`."""
    for name in api.arrived:
        if (line := _alias(diff.new, name)) and line.children[0].kind == "curly":
            variables = [
                (each.children or [each])[0].name for each in line.children[0].children[1:]
            ]
            pattern = _as_pattern(diff.new.term(line.children[1]))
            # A variable that stands twice would not be checked to have one value.
            used = [each.label for each in pattern.walk() if each.kind == "$"]
            if sorted(used) == sorted(variables) and (given := bindings(pattern, meaning)):
                head = Term("upstream", ".".join(name[1:]))
                return Term("curly", "", (head, *(given[each] for each in variables)))
    return meaning


def _as_pattern(term: Term) -> Term:
    return term._replace(kind="$") if term.kind == "other" else term.mapped(_as_pattern)
