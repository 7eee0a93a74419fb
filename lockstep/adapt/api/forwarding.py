"""A method that only calls another, as the rules that write that call in the place of its own."""

import re
from collections.abc import Iterable, Mapping
from itertools import combinations

from lockstep.adapt.api.methods import parameters, type_variables
from lockstep.adapt.migrations import RuleEntry
from lockstep.adapt.syntax.layout import Edit, splice
from lockstep.adapt.syntax.scopes import arguments, keyword_name, reference
from lockstep.adapt.syntax.tree import Node

_VARIABLE = re.compile(r"\$\w+")
_KEYWORDS_AT_ONCE = 3  # of those with a default, since each choice of them takes a rule


def rewrites(head: Node, body: Node) -> tuple[RuleEntry, ...]:
    """One for each choice of the parameters that have a default. None if no rule can say it."""
    positional, keywords = parameters(head)
    names = {each: _name(each, at) for at, each in enumerate(positional + keywords)}
    are_named = len(set(names.values()) - {""}) == len(names)
    if not (head.children[0].dotted and are_named and _is_plain(head, body, names)):
        return ()
    required = next((at for at, each in enumerate(positional) if each.kind == "="), None)
    optional = [each for each in keywords if each.kind == "="]
    found = []
    for size in range(len(positional) if required is None else required, len(positional) + 1):
        for given in (c for n in range(_KEYWORDS_AT_ONCE + 1) for c in combinations(optional, n)):
            omitted = {*positional[size:], *optional} - {*given}
            if all(_has_constant_default(each, names.values()) for each in omitted):
                found.append(_rewrite(head, body, names, omitted))
    return tuple(found)


def bound_names(head: Node) -> set[str]:
    """Those that a call gives a value."""
    return {_name(each, 0) for group in parameters(head) for each in group}


def canonical(rules: Iterable[RuleEntry]) -> str:
    """The same, whatever their variables are called."""
    changes = (each.rewrite for each in rules if each.rewrite)
    text = "".join(" ".join(f"{each.old} → {each.new}" for each in changes).split())
    names = _VARIABLE.findall(text)
    return _VARIABLE.sub(lambda found: f"${names.index(found[0])}", text)


def only_passes_on(head: Node, body: Node) -> bool:
    """As `f(a, b...; k) = g(a, b...; k=k)`."""
    if not (head.kind == body.kind == "call" and head.children[0].dotted):
        return False
    (positional, keywords), given = parameters(head), arguments(body)
    is_relabelled = any(
        each.kind == "=" and each.children[1].name != keyword_name(each) for each in given.keywords
    )
    return not is_relabelled and all(
        [(_name(each, 0), each.kind == "...") for each in declared] == list(map(_passed, nodes))
        for declared, nodes in ((positional, given.positional), (keywords, given.keywords))
    )


def _passed(argument: Node) -> tuple[str, bool]:
    is_wrapped = argument.kind in ("=", "...")
    return (argument.children[0] if is_wrapped else argument).name, argument.kind == "..."


def _name(parameter: Node, number: int) -> str:
    declared = parameter.children[0] if parameter.kind in ("...", "=") else parameter
    if declared.kind != "::" or len(declared.children) > 1:
        return keyword_name(declared)
    return _type_passed_as(declared) or f"unnamed{number}"


def _type_passed_as(parameter: Node) -> str:
    """The `T` of `::Type{T}`, which is the argument itself."""
    words = [each.name for each in parameter.children[0].children]
    head = next(up for up in parameter.ancestors() if up.kind == "call")
    is_passed = len(words) == 2 and words[0] == "Type" and words[1] in type_variables(head)
    return words[1] if is_passed else ""


def _is_plain(head: Node, body: Node, names: Mapping[Node, str]) -> bool:
    rests = {name for parameter, name in names.items() if parameter.kind == "..."}
    variables = type_variables(head).keys() - names.values()
    for node in body.walk():
        if node.name in variables or node.kind in ("$", "block", "->", "generator"):
            return False
        if node.name in names.values() and reference(node) is node and node.parent:
            around = node.parent.kind
            if around == "string" or (node.name in rests and around != "..."):
                return False
    return True


def _has_constant_default(parameter: Node, names: Iterable[str]) -> bool:
    if parameter.kind != "=":
        return False
    default = parameter.children[1]
    is_tight = default.kind in ("call", "string", "quote", "vect") or not default.children
    return is_tight and {each.name for each in default.walk()}.isdisjoint(names)


def _rewrite(head: Node, body: Node, names: Mapping[Node, str], omitted: set[Node]) -> RuleEntry:
    def written(parameter: Node, *, is_keyword: bool) -> str:
        name = names[parameter]
        return f"${name}..." if parameter.kind == "..." else f"{name}=" * is_keyword + f"${name}"

    positional, keywords = (
        ", ".join(written(each, is_keyword=bool(at)) for each in group if each not in omitted)
        for at, group in enumerate(parameters(head))
    )
    values = {name: f"${name}".encode() for name in names.values()}
    values |= {names[each]: each.children[1].text for each in omitted}
    edits = []
    for leaf in body.walk():
        if leaf.name in values and reference(leaf) is leaf and leaf.parent:
            label = leaf.text + b"=" if leaf.parent.kind == "parameters" else b""
            edits.append(Edit(leaf.start, leaf.end, label + values[leaf.name]))
    old = f"{head.children[0].dotted[-1]}({positional}{'; ' * bool(keywords)}{keywords})"
    new = splice(body.source.data, edits, body.start, body.end).decode(errors="replace")
    return RuleEntry.model_validate({"rewrite": {"from": old, "to": new}})
