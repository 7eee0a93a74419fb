"""Where a dependent reads or sets a field of one of the upstream's types."""

from collections.abc import Collection, Iterator

from lockstep.adapt.api.methods import ANY
from lockstep.adapt.api.types import Types
from lockstep.adapt.syntax.code import Code
from lockstep.adapt.syntax.scopes import reference
from lockstep.adapt.syntax.tree import Node


def field_uses(
    code: Code, field: str, owners: Collection[str], types: Types, *, by_name: bool
) -> Iterator[Node]:
    """The `field` of each `x.field`. With `by_name`, also where the type of `x` is not known.

    That takes a name which the dependent has for no field, keyword or entry of its own. With no
    `owners`, any type may have it.
    """
    leaves = list(code.named(field))
    by_name = by_name and not any(map(is_label, leaves))
    for leaf in leaves:
        access = leaf.parent
        if not access or access.kind != "." or (value := access.children[0]) is leaf:
            continue
        given = types.of(value)
        is_module = "".join(value.dotted[-1:])[:1].isupper() and given == ANY
        is_possible = not owners or given == ANY or any(types.is_subtype(e, given) for e in owners)
        is_certain = any(types.is_subtype(given, each) for each in owners)
        if is_certain or (by_name and is_possible and not is_module):
            yield leaf


def is_set(access: Node) -> bool:
    """As in `x.field = 1`, `x.field += 1` and `(x.field, y) = pair`."""
    target = access
    while (up := target.parent) and up.kind in ("tuple", "parens", "...", "::"):
        target = up
    return bool(up and (up.kind.endswith("=") or up.kind == "in") and up.children[0] is target)


def is_telling(field: str) -> bool:
    """Unlike `data` or `value`, which any package's types may have."""
    return "_" in field.strip("_")


def is_label(name: Node) -> bool:
    """Of a field, of a named tuple's entry or of a keyword."""
    return bool(name.parent and name.parent.kind not in (".", "quote") and not reference(name))
