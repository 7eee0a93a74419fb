"""Keywords, fields and option values that the upstream gave up. No one signature shows these."""

from collections.abc import Iterator

from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.api.fields import field_uses, is_telling
from lockstep.adapt.api.methods import Method
from lockstep.adapt.api.options import lost_options
from lockstep.adapt.listing.dependent import Dependent, Use
from lockstep.adapt.syntax.code import FullName
from lockstep.adapt.syntax.scopes import (
    arguments,
    callee,
    definition_of,
    keyword_holder,
    keyword_name,
    signature,
)
from lockstep.adapt.syntax.tree import Node

_HANDOVERS = 3  # of `kwargs...`, through the dependent's own functions


def of_keywords(dependent: Dependent) -> Iterator[Use]:
    for key in sorted(dependent.api.lost_keywords):
        for leaf in dependent.code.named(key):
            holder = keyword_holder(leaf)
            if holder and not definition_of(holder):
                for name, call in list(_receivers(dependent, holder, key))[:1]:
                    example = dependent.upstream.example_for(name, callee(call), key)
                    yield Use.at(leaf, name, f"lost the keyword {key}", example)


def _receivers(
    dependent: Dependent, call: Node, key: str, steps: int = _HANDOVERS
) -> Iterator[tuple[FullName, Node]]:
    """The upstream's functions with `kwargs...` that a keyword of this call reaches."""
    if not (meaning := dependent.after.resolve(callee(call), dependent.code)):
        return
    methods = dependent.api.new.methods(meaning.name)
    if any(m.takes_any_keyword for m in methods) and not _hands_out(dependent.api, meaning.name):
        yield meaning.name, call
    modules = dependent.after.modules.get(meaning.name[:-1], ()) if steps else ()
    own = (m.definitions(meaning.name[-1]) for m in modules if m.code is dependent.code)
    for method in (line for each in own for _, line in each):
        if (head := signature(method)) and key not in Method.of(head).keywords:
            for inner in _handovers(method):
                yield from _receivers(dependent, inner, key, steps - 1)


def _handovers(method: Node) -> Iterator[Node]:
    """The calls to which it passes its `kwargs...`."""
    head = signature(method)
    for rest in (e for e in (arguments(head).keywords if head else ()) if e.kind == "..."):
        yield from filter(
            None, map(keyword_holder, method.children[-1].named(rest.children[0].name))
        )


def _hands_out(api: ApiDiff, function: FullName) -> bool:
    """Whether it has gained `kwargs...` for another package, which may take what it once did."""
    if any(each.takes_any_keyword for each in api.old.methods(function)):
        return False
    calls = (call for each in api.new.definitions.get(function, ()) for call in _handovers(each))
    meanings = (api.new.names.resolve(callee(call), api.new.code) for call in calls)
    return any(not each or each.name[0] != api.package for each in meanings)


def of_fields(dependent: Dependent) -> Iterator[Use]:
    api, code, told = dependent.api, dependent.code, set()
    for name, heir, field in api.lost_fields(dependent.upstream.miner.renames):
        owners = name[-1], heir[-1]
        own_reads = field_uses(api.new.code, field, owners, api.types, by_name=False)
        is_read = (each.source.path.startswith("src/") for each in own_reads)
        if api.types.has_foreign_supertype(heir[-1]) and any(is_read):
            continue  # as a property, which that supertype supplies
        is_likely = is_telling(field) or any(any(code.named(each)) for each in owners)
        by_name = is_likely and not api.new.has_label(field)
        for leaf in field_uses(code, field, owners, dependent.types, by_name=by_name):
            if leaf not in told:
                told.add(leaf)
                yield Use.at(leaf, name, f"lost the field {field}")
    for field, macro in api.lost_shared_fields.items():
        for leaf in set(field_uses(code, field, (), dependent.types, by_name=True)) - told:
            yield Use.at(leaf, macro, f"no longer gives a type the field {field}")


def of_options(dependent: Dependent) -> Iterator[Use]:
    """A symbol that is passed to the upstream, or given to a keyword that the upstream has."""
    api, code = dependent.api, dependent.code
    for option, name in lost_options(api).items():
        for symbol in (leaf.parent for leaf in code.named(option)):
            if not symbol or symbol.kind != "quote" or not (holder := symbol.parent):
                continue
            key = keyword_name(holder) if holder.kind == "=" else ""
            call = next((up for up in symbol.ancestors() if up.kind == "call"), None)
            meaning = dependent.before.resolve(callee(call), code) if call else None
            if meaning and meaning.name in api.old.definitions:
                yield Use.at(symbol, meaning.name, f"no longer takes :{option}")
            elif call and key and definition_of(call) and api.old.declarations_of(key):
                yield Use.at(symbol, name, f"no longer takes :{option}")
