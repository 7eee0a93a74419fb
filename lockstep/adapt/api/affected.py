"""Whether a change to an upstream's definition reaches one use of it in a dependent."""

from lockstep.adapt.api.methods import Method, passed
from lockstep.adapt.api.surface import Surface
from lockstep.adapt.syntax.names import Meaning
from lockstep.adapt.syntax.scopes import call_of, definition_of, signature
from lockstep.adapt.syntax.tree import Node


def gives_parameters(kept: int, had: int, has: int, node: Node, _: Meaning) -> bool:
    """Whether it fills in a type parameter that moved or went, or now lacks one that it needs."""
    curly = node.parent
    if not curly or curly.kind != "curly" or curly.children[0] is not node or not curly.parent:
        return False
    holder, given = curly.parent, len(curly.children) - 1
    if given > kept or has <= had:
        return given > kept
    outer = holder.parent
    is_supertype = outer is not None and outer.kind in ("struct", "abstract")
    is_field = holder.kind == "::" and outer and outer.parent and outer.parent.kind == "struct"
    # `Vector{A{T}}` holds no `A{T, X}`, unlike a tuple, a union, or a plain `Vector` beside it.
    is_invariant = holder.kind == "curly" and holder.children[0].name not in ("Tuple", "Union")
    if is_invariant and outer and outer.kind == "curly" and outer.children[0].name == "Union":
        is_invariant = all(each.text != holder.children[0].text for each in outer.children)
    return is_supertype or (given == had and bool(is_field or is_invariant))


def is_by_export(_: Node, meaning: Meaning) -> bool:
    is_imported = any(each.module.name[0] != meaning.name[0] for each in meaning.imports)
    return meaning.is_exported and not is_imported


def calls(method: Method | None, node: Node, _: Meaning) -> bool:
    if method is None:
        return True
    call = call_of(node)
    return call is not None and ((count := passed(call)[0]) is None or method.takes(count))


def breaks(was: set[Method], now: set[Method], new: Surface, node: Node, _: Meaning) -> bool:
    """Whether a call, or a method that the dependent adds, fitted a signature that is gone."""
    if not (call := call_of(node)) or call.kind == "curly":
        return False
    fates = fates_of(was, now, call, new)
    if fates and all(fates.values()):
        return True
    # Types are not known. Where some of the methods that it could be calling are still there,
    # it is listed only for one that went without a warning, and that nothing took the place of.
    replaced = {each.names for each in now - was}
    return any(
        is_lost and not old.is_deprecated and old.names not in replaced
        for old, is_lost in fates.items()
    )


def fates_of(was: set[Method], now: set[Method], call: Node, new: Surface) -> dict[Method, bool]:
    """Of each old method that could take the call, whether it is lost to it."""
    count, keywords = passed(call)
    if definition_of(call):
        own = Method.of(call)
        count, keywords = len(own.types), own.keywords & {k for each in was for k in each.keywords}
    elif count and call.children[-1].kind == "do" and any(each.passes_on for each in was):
        count -= 1
        was, now = ({each for each in side if not each.passes_on} for side in (was, now))

    def sizes(old: Method) -> list[int]:
        possible = range(old.required, len(old.types) + 1) if count is None else [count]
        return [size for size in possible if old.takes(size) and old.accepts(keywords)]

    return {
        old: not all(
            any(
                method.covers(old, size, new.is_subtype)
                and method.accepts(keywords)
                and method.required_keywords <= keywords | old.required_keywords
                for method in now
                # A struct's own constructor takes any type, but does not stand in for another.
                if method == old or not (method.is_implicit and method in was)
            )
            for size in sizes(old)
        )
        for old in was
        if sizes(old)
    }


def field_reads(lost: tuple[str, ...], node: Node) -> list[Node]:
    """Where a function that declares a parameter of this type reads a lost field from it."""
    declaration = node.parent.parent if node.parent and node.parent.kind == "curly" else node.parent
    if not declaration or declaration.kind != "::" or not declaration.children[0].name:
        return []
    function = next((up for up in declaration.ancestors() if signature(up)), None)
    variable = declaration.children[0].name
    return [
        leaf.parent
        for field in lost
        for leaf in (function.named(field) if function else ())
        if leaf.parent and leaf.parent.dotted == (variable, field)
    ]
