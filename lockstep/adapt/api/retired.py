"""The ways in which a package marks a definition as one to stop using."""

import re

from lockstep.adapt.syntax.scopes import callee, macro_name, signature
from lockstep.adapt.syntax.tree import Node

MACROS = ("@deprecate", "@deprecate_binding")
WARNINGS = ("depwarn", "@warn")
_BRANCHES = ("if", "&&", "||")
_COMPLAINTS = ("@warn", "error", "throw")
_FAREWELL = re.compile(rb"[Dd]eprecated|DEPRECATED|[Rr]enamed|(been|was|is) removed|no longer")


def is_deprecation(statement: Node) -> bool:
    return macro_name(statement) in MACROS and len(statement.children) > 2


def is_for_deprecations(path: str) -> bool:
    return "/deprecat" in f"/{path}"


def is_retired(definition: Node) -> bool:
    """Without `@deprecate`: it warns at every call, or is in a file kept for the purpose."""
    is_filed = is_for_deprecations(definition.source.path)
    if not (is_filed or may_warn(definition)):
        return False
    return not is_deprecation(definition) and (is_filed or _always_warns(_body(definition)))


def _always_warns(statements: list[Node]) -> bool:
    """Before it can return, whichever branch it takes."""
    for each in statements:
        if each.kind in ("if", "elseif") and len(each.children) == 3:
            branches = (b.children if b.kind == "block" else [b] for b in each.children[1:])
            if all(map(_always_warns, branches)):
                return True
        if each.mentions("return"):
            return False
        if _warns(each):
            return True
    return False


def may_warn(definition: Node) -> bool:
    return definition.mentions("depwarn") or bool(_FAREWELL.search(definition.text))


def retired_keywords(definition: Node, keywords: frozenset[str]) -> dict[str, str]:
    """Those that a method warns about, as in `old === nothing || depwarn(...)`. Each with the
    keyword that takes its value, if that is all that happens beside the warning."""
    if not keywords or not may_warn(definition):
        return {}
    found: dict[str, str] = {}
    for branch in (each for each in _body(definition) if each.kind in _BRANCHES):
        condition, then = branch.children[:2]
        lines = then.children if then.kind == "block" else [then]
        tested = [key for key in keywords if any(condition.named(key))]
        # `mode == :old` retires a value, and not its keyword.
        is_by_value = any(each.kind in ("quote", "string") for each in condition.walk())
        rest = [each for each in lines if not _warns(each)]
        for key in () if is_by_value else tested:
            if any(each.mentions(key) for each in lines if _warns(each)):
                is_alone = len(rest) == 1 and len(branch.children) == 2 and rest[0].kind == "="
                heir, value = (each.name for each in rest[0].children) if is_alone else ("", "")
                found[key] = heir if value == key and heir in keywords else ""
    return found


def forwarded(definition: Node) -> Node | None:
    """The `g(x)` of a retired method that only calls it: what `@deprecate` would write."""
    rest = [each for each in _body(definition) if not _warns(each)]
    if len(rest) != 1 or not is_retired(definition):
        return None
    call = rest[0].children[0] if rest[0].kind == "return" and rest[0].children else rest[0]
    return call if call.kind == "call" and _called(call) not in _COMPLAINTS else None


def _body(definition: Node) -> list[Node]:
    if not signature(definition):
        return []
    body = definition.children[-1]
    while body.kind == "parens" and len(body.children) == 1:
        body = body.children[0]
    return body.children if body.kind == "block" else [body]


def _warns(statement: Node) -> bool:
    name = _called(statement)
    return name == "depwarn" or (name in _COMPLAINTS and bool(_FAREWELL.search(statement.text)))


def _called(node: Node) -> str:
    return "".join(callee(node).dotted[-1:]) if node.kind in ("call", "macrocall") else ""
