"""Keywords, fields and option values that the upstream gave up. No one signature shows these."""

from collections.abc import Iterator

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
    was, now = (side.methods(meaning.name) for side in (dependent.api.old, dependent.api.new))
    # A function that gains `kwargs...` as it loses a keyword hands that on to another package.
    if any(m.takes_any_keyword for m in now) and (not was or any(m.takes_any_keyword for m in was)):
        yield meaning.name, call
    modules = dependent.after.modules.get(meaning.name[:-1], ()) if steps else ()
    own = (m.definitions(meaning.name[-1]) for m in modules if m.code is dependent.code)
    for method, head in ((line, signature(line)) for each in own for _, line in each):
        if not head or key in Method.of(head).keywords:
            continue
        for rest in (each for each in arguments(head).keywords if each.kind == "..."):
            for leaf in method.children[-1].named(rest.children[0].name):
                if inner := keyword_holder(leaf):
                    yield from _receivers(dependent, inner, key, steps - 1)


def of_fields(dependent: Dependent) -> Iterator[Use]:
    api, code, told = dependent.api, dependent.code, set()
    for name, heir, field in api.lost_fields(dependent.upstream.miner.renames):
        owners = name[-1], heir[-1]
        own_reads = field_uses(api.new.code, field, owners, api.types, by_name=False)
        if any(each.source.path.startswith("src/") for each in own_reads):
            continue  # as a property, which a supertype in another package may supply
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
