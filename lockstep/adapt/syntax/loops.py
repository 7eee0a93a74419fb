"""The code that a top-level loop over literal lists hands to `@eval`, written out."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from lockstep.adapt.syntax.layout import Edit, splice
from lockstep.adapt.syntax.scopes import callee, macro_name, signature
from lockstep.adapt.syntax.tree import Node

_EVAL = re.compile(rb"@eval\b|\beval\(")
_COPIES = 1_000  # of one loop's rounds and `@eval`s. More is a table, whose names stay unseen.
_STEPS = 20  # from a constant to its value, and from there on
_UNREAD = b"$unread() = nothing"  # stands for code that defines something unknown


class Written(str):
    """A symbol or an expression, as opposed to a string."""


Value = str | int | tuple["Value", ...]
Variables = Mapping[str, Value | None]  # None where only running the code would tell
_UNKNOWN: Value = ()  # inside a list
Constants = Callable[[str], Node | None]  # the expression that a global name was given

_FUNCTIONS: Mapping[str, Any] = {
    "Symbol": lambda *parts: Written("".join(map(_shown, parts))),
    "string": lambda *parts: "".join(map(_shown, parts)),
    "String": lambda symbol: "".join(symbol),
    "lowercase": str.lower,
    "uppercase": str.upper,
    "uppercasefirst": lambda text: str.upper(text[:1]) + text[1:],
    "zip": lambda *lists: tuple(zip(*map(_items, lists), strict=False)),
    "enumerate": lambda items: tuple(enumerate(_items(items), start=1)),
    "vcat": lambda *lists: tuple(each for items in lists for each in _items(items)),
    "=>": lambda key, value: (key, value),
    ":": lambda first, last: tuple(range(first, min(last, first + _COPIES) + 1)),
}


def eval_loops(root: Node) -> list[Node]:
    """The outermost, where they run as the file is loaded."""
    found = []
    for word in _EVAL.finditer(root.source.data):
        around = list(root.at(word.start()).ancestors())
        loops = [up for up in around if up.kind == "for"]
        if loops and not any(signature(up) or up.kind == "quote" for up in around):
            found.append(loops[-1])
    return list(dict.fromkeys(found))


def has_eval(data: bytes) -> bool:
    return b"eval" in data and bool(_EVAL.search(data))


def written_out(loop: Node, constants: Constants) -> bytes:
    """A `$x` whose value is not known stays as it is."""
    copies = list(islice(_Unroller(constants).run(loop, {}), _COPIES + 1))
    if any(each.kind in ("continue", "break") for each in loop.walk()):
        copies = list(map(_perhaps, copies))
    return b"" if len(copies) > _COPIES else b"\n".join(dict.fromkeys(filter(None, copies)))


def _perhaps(code: bytes) -> bytes:
    """Code that may not run is taken to define its names, but no edit may follow from it."""
    return _UNREAD if b"deprecat" in code or b"depwarn" in code else code


class _Unroller:
    def __init__(self, constants: Constants) -> None:
        self._constants = constants

    def run(self, node: Node, variables: dict[str, Value | None]) -> Iterator[bytes]:
        if node.kind == "=" and not signature(node):
            variables |= _bound(node.children[0], self._value(node.children[1], variables))
        elif node.kind == "block":
            for statement in node.children:
                yield from self.run(statement, variables)
        elif node.kind == "for" and node.mentions("eval"):
            yield from self._loop(_headers(node.children[0]), node.children[-1], variables)
        elif macro_name(node) == "@eval":
            yield self._filled(node.children[1], variables) if len(node.children) == 2 else _UNREAD
        elif node.kind == "call" and callee(node).dotted[-1:] == ("eval",):
            code = self._value(node.children[1], variables) if len(node.children) == 2 else None
            yield code.encode() if isinstance(code, Written) else _UNREAD
        else:
            for part in node.children if node.mentions("eval") else ():
                yield from map(_perhaps, self.run(part, dict(variables)))
            for assignment in (each for each in node.walk() if each.kind == "="):
                variables |= _bound(assignment.children[0], None)

    def _loop(self, headers: list[Node], body: Node, variables: Variables) -> Iterator[bytes]:
        if not headers:
            yield b""  # so that a round counts towards the limit
            yield from self.run(body, dict(variables))
            return
        first, *others = headers
        items = self._value(first.children[-1], variables) if first.children else None
        for item in items if items and isinstance(items, tuple) else [None]:
            yield from self._loop(others, body, {**variables, **_bound(first.children[0], item)})

    def _filled(self, code: Node, variables: Variables) -> bytes:
        data, edits = code.source.data, []
        for hole in _holes(code):
            value = self._value(hole.children[0], variables)
            if isinstance(value, Written | int):
                is_qualified = data[hole.start - 1 : hole.start] == b"."
                edits.append(Edit(hole.start, hole.end, _spliced(str(value), is_qualified)))
        return splice(data, edits, code.start, code.end)

    def _value(self, node: Node, variables: Variables, steps: int = _STEPS) -> Value | None:
        if node.name in variables:
            return variables[node.name]
        if node.dotted:
            given = self._constants(node.name) if node.name and steps else None
            known = self._value(given, {}, steps - 1) if given else None
            is_code = not given or isinstance(known, Written)
            return Written(node.text.decode(errors="replace")) if is_code else known
        if node.kind == "Integer":
            return int(node.text) if node.text.isdigit() and len(node.text) < 10 else None
        if node.kind == "String":
            return node.text.decode(errors="replace")
        if node.kind == "quote":
            code = self._filled(_unwrapped(node), variables).decode(errors="replace")
            return Written(re.sub(r"^quote\b", "begin", code))
        if not steps:
            return None
        parts = [self._value(each, variables, steps - 1) for each in node.children]
        if node.kind in ("tuple", "vect", "vcat"):
            # A row may hold a function or a number beside the names that matter.
            return tuple(_UNKNOWN if each is None else each for each in parts)
        if node.kind == "string":
            return _applied("string", parts)
        if node.kind in ("call", "infix"):
            name = callee(node)
            return _applied(
                name.name, [p for p, n in zip(parts, node.children, strict=True) if n is not name]
            )
        return parts[0] if node.kind == "parens" and parts else None


def _applied(function: str, values: list[Value | None]) -> Value | None:
    if function not in _FUNCTIONS or None in values:
        return None
    try:
        found: Value = _FUNCTIONS[function](*values)
    except TypeError:
        return None
    return found


def _shown(value: Value) -> str:
    if isinstance(value, tuple):
        raise TypeError
    return str(value)


def _items(value: Value) -> tuple[Value, ...]:
    if not isinstance(value, tuple):
        raise TypeError
    return value


def _bound(target: Node, value: Value | None) -> dict[str, Value | None]:
    if target.kind not in ("tuple", "parens"):
        return {target.name: value} if target.name else {}
    if target.kind == "parens":
        value = (_UNKNOWN if value is None else value,)
    values = value if isinstance(value, tuple) else ()
    found: dict[str, Value | None] = {}
    for at, each in enumerate(target.children):
        found |= _bound(each, values[at] if at < len(values) else None)
    return found


def _headers(group: Node) -> list[Node]:
    return [group] if group.kind in ("=", "in") else group.children


def _unwrapped(quote: Node) -> Node:
    inner = quote.children[0] if quote.children else quote
    return inner.children[0] if inner.kind == "parens" and len(inner.children) == 1 else inner


def _holes(node: Node) -> Iterator[Node]:
    if node.kind == "$" and node.children:
        yield node
    elif node.kind != "quote" and node.mentions("$"):
        for child in node.children:
            yield from _holes(child)


def _spliced(code: str, is_qualified: bool) -> bytes:
    is_name = bool(re.fullmatch(r"@?[\w!.]*\w[\w!]*", code))
    return (code if is_name else f":({code})" if is_qualified else f"({code})").encode()
