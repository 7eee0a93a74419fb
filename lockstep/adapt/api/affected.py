"""Whether a change to an upstream's definition reaches one use of it in a dependent."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from lockstep.adapt.api.deprecations import Deprecation
from lockstep.adapt.api.methods import ANY, Method, passed
from lockstep.adapt.api.types import Types
from lockstep.adapt.syntax.code import Module
from lockstep.adapt.syntax.names import Meaning
from lockstep.adapt.syntax.scopes import TYPES, call_of, definition_of
from lockstep.adapt.syntax.tree import Node


class Site(NamedTuple):
    """Where a dependent names one of the upstream's definitions."""

    node: Node
    module: Module
    meaning: Meaning
    is_defined: bool  # whether the same words reach a definition in the new version
    types: Types
    # Whether the upstream had to change its own calls of this shape, with these keywords.
    precedent: Callable[[frozenset[str]], bool | None]
    own_methods: Callable[[], list[Method]]  # that the dependent adds to the function


def is_undefined(site: Site) -> bool:
    """`Up.f` outlives a move of `f` between modules, if `Up` has it both before and after."""
    return not site.is_defined


def gives_parameters(kept: int, had: int, has: int, site: Site) -> bool:
    """Whether it fills in a type parameter that moved or went, or now lacks one that it needs."""
    node, curly = site.node, site.node.parent
    written = curly if curly and curly.kind == "curly" and curly.children[0] is node else node
    if not (holder := written.parent):
        return False
    given = 0 if written is node else len(written.children) - 1
    if given > kept or has <= had:
        return given > kept
    outer = holder.parent
    is_supertype = holder.kind == "<:" and outer is not None and outer.kind in TYPES
    if written is node:
        # A bare name serves wherever the type is only a bound.
        return is_supertype and holder.children[0] is not node
    is_field = holder.kind == "::" and outer and outer.parent and outer.parent.kind == "struct"
    # `Vector{A{T}}` holds no `A{T, X}`, unlike a tuple, a union, or a plain `Vector` beside it.
    is_invariant = holder.kind == "curly" and holder.children[0].name not in ("Tuple", "Union")
    if is_invariant and outer and outer.kind == "curly" and outer.children[0].name == "Union":
        is_invariant = all(each.text != holder.children[0].text for each in outer.children)
    return is_supertype or (given == had and bool(is_field or is_invariant))


def is_by_export(package: str, others: set[str], site: Site) -> bool:
    """`others` are the packages that may export the name too."""
    is_imported = any(each.module.name[0] != package for each in site.meaning.imports)
    usings = (each for module in (site.module, *site.module.hosts) for each in module.usings)
    is_supplied = any(each.parts[0] in others for each in usings)
    return site.meaning.is_exported and not (is_imported or is_supplied or site.is_defined)


def has_precedent(site: Site) -> bool:
    """For a function whose methods are not to be seen: dependents or `@eval` write them."""
    return site.precedent(frozenset()) is True


def is_deprecated(deprecation: Deprecation, site: Site) -> bool:
    if deprecation.method is None:
        return True
    call = call_of(site.node)
    if not call or call.kind == "curly" or not deprecation.may_take(call, site.types):
        return False
    if (deprecation.is_foreign and definition_of(call)) or _is_own(
        call, {deprecation.method}, site
    ):
        return False
    is_alone = all(each.is_deprecated for each in deprecation.rivals_for(call, site.types))
    # The upstream's own calls had left a method that was deprecated before.
    return is_alone or (not deprecation.is_expired and has_precedent(site))


def calls_lost_method(lost: set[Method], now: set[Method], site: Site) -> bool:
    call = call_of(site.node)
    if not call or call.kind != "call" or definition_of(call):
        return False
    if not any(site.types.points_to(call, each) for each in lost):
        return False
    precedent = site.precedent(frozenset())
    is_replaced = any(site.types.may_call(call, each) for each in now)
    return not is_replaced if precedent is None else precedent


def may_call(methods: set[Method], site: Site) -> bool:
    call = call_of(site.node)
    return bool(
        call and call.kind != "curly" and any(site.types.may_call(call, m) for m in methods)
    )


def breaks(was: set[Method], now: set[Method], site: Site) -> bool:
    """Whether a call, or a method that the dependent adds, fitted a signature that is gone."""
    if not (call := call_of(site.node)) or call.kind == "curly":
        return False
    fates = fates_of(was, now, call, site.types)
    lost = [old for old, is_lost in fates.items() if is_lost]
    if not lost or _is_own(call, lost, site):
        return False
    # Few callers use the constructor that Julia writes, where there is another.
    is_only_way = all(is_lost or old.is_implicit for old, is_lost in fates.items())
    is_by_types = any(site.types.points_to(call, each) for each in lost)
    if is_only_way and is_by_types and not definition_of(call):
        return True
    if not is_by_types and any(site.types.points_to(call, each) for each in fates):
        return False
    # Its types do not say which method it calls, but the upstream's own calls may.
    precedent = site.precedent(frozenset() if definition_of(call) else passed(call)[1])
    return is_only_way if precedent is None else precedent


def _is_own(call: Node, methods: Collection[Method], site: Site) -> bool:
    """Whether one of the dependent's methods may take it, and no argument speaks for `methods`."""
    types = site.types
    if definition_of(call) or not any(types.may_call(call, each) for each in site.own_methods()):
        return False
    pairs = (pair for each in methods for pair in zip(types.given(call), each.types, strict=False))
    return not any(wanted != ANY and types.is_subtype(given, wanted) for given, wanted in pairs)


def fates_of(was: set[Method], now: set[Method], call: Node, types: Types) -> dict[Method, bool]:
    """Of each old method that could take the call, whether it is lost to it."""
    # The methods for other types show what a dependent's method has to look like.
    given = [] if definition_of(call) else types.given(call)
    count, keywords = passed(call)
    if definition_of(call):
        own = Method.of(call)
        count, keywords = len(own.types), own.keywords & {k for each in was for k in each.keywords}
    elif count and call.children[-1].kind == "do" and any(each.passes_on for each in was):
        count, given = count - 1, given[1:]
        was, now = ({each for each in side if not each.passes_on} for side in (was, now))

    def sizes(old: Method) -> list[int]:
        possible = range(old.required, len(old.types) + 1) if count is None else [count]
        return [size for size in possible if old.takes(size) and old.accepts(keywords)]

    def is_alike(old: str, new: str) -> bool:
        return ANY in (old, new) or types.is_subtype(old, new)

    def may_be_alike(old: str, new: str) -> bool:
        return not types.exclude(old, new)

    def stands_in(method: Method, old: Method, size: int) -> bool:
        # A struct's own constructor takes any type, but does not stand in for another.
        if method.is_implicit and method in was:
            return method == old
        return (
            method.covers(old, size, is_alike if method in was else may_be_alike)
            and method.accepts(keywords)
            and method.has_braces_of(call)
            and method.required_keywords <= keywords | old.required_keywords
            and all(map(may_be_alike, given, method.types))
        )

    return {
        old: not all(any(stands_in(method, old, size) for method in now) for size in sizes(old))
        for old in was
        if sizes(old) and old.has_braces_of(call) and all(map(may_be_alike, given, old.types))
    }
