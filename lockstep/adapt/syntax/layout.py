"""Putting text together so that commas, line breaks, comments and precedence come out right."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lockstep.adapt.syntax.scopes import macro_name, signature
from lockstep.adapt.syntax.tree import Node

_COMMENT = rb"#=.*?=#|#[^\n]*"
_SEPARATOR = re.compile(_COMMENT + rb"|([,;])", re.DOTALL)
# Kinds that hold together in any place.
_CLOSED = {"name", ".", "call", "dotcall", "curly", "ref", "parens", "vect", "braces", "string"}
_CLOSED |= {"$", "char", "comprehension", "quote", "Bool", "true", "false", "vcat", "hcat"}
_STATEMENTS = ("block", "toplevel", "parens", "return", "function", "doc")
_OPERATIONS = ("infix", "comparison", "?", "&&", "||")
_LISTS = ("call", "dotcall", "curly", "ref", "parameters", "tuple", "vect", "braces")


class Edit(NamedTuple):
    start: int
    end: int
    text: bytes


def splice(data: bytes, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> bytes:
    pieces = []
    for edit in sorted(edits, key=lambda each: each[:2]):  # insertions keep their order
        pieces += [data[start : edit.start], edit.text]
        start = max(start, edit.end)
    return b"".join([*pieces, data[start:end]])


def needs_parentheses(node: Node, place: Node) -> bool:
    """Whether an expression like `node` could change its meaning where `place` stands."""
    holder = place.parent
    assert holder
    if holder.kind == "string":
        return node.kind not in ("name", "parens")
    if holder.kind == "juxtapose":
        return node.kind != "parens"
    if _is_closed(node):
        return False
    if b"\n" in node.text and node.kind in _OPERATIONS and holder.kind not in (*_LISTS, "parens"):
        return True  # outside brackets, a line break may end the expression
    is_first = holder.children[0] is place
    if holder.kind == "macrocall" and holder.children[-1] is place and not _is_closed(holder):
        return node.kind == "generator"  # the last argument takes all the rest of the line
    is_greedy = node.kind in ("macrocall", "generator", "tuple", "=")
    if holder.kind in _STATEMENTS:
        return node.kind == "generator" and holder.kind != "parens"
    if holder.kind in _LISTS and not (
        is_first and holder.kind in ("call", "dotcall", "curly", "ref")
    ):
        was_last = bool(node.parent and node.parent.children[-1] is node)
        return is_greedy and not (
            was_last and holder.children[-1] is place and node.kind != "tuple"
        )
    if holder.kind in ("=", "macrocall", "if", "elseif", "while") and not (
        is_first and holder.kind == "="
    ):
        return is_greedy
    is_number = node.kind in ("Integer", "Float") and not node.text.startswith(b"-")
    return not is_number or holder.kind not in ("infix", "comparison")


def _is_closed(node: Node) -> bool:
    if node.kind == "tuple":
        return not node.children or node.start < node.children[0].start
    if node.kind == "macrocall":
        after = node.source.data[node.children[0].end : node.children[0].end + 1]
        return after in (b"(", b'"', b"`")
    return node.kind in _CLOSED


def refill(old: Sequence[bytes], gaps: Sequence[bytes], new: Sequence[bytes]) -> list[bytes]:
    """The gaps to put between `new`, given those between `old`. What did not move keeps its own."""
    gaps = list(gaps)
    head = 0
    while head < min(len(old), len(new)) and old[head] == new[head]:
        head += 1
    while len(gaps) > max(len(new) - 1, 0):
        # The plainest gap goes, from among those after the unchanged start if there are any.
        choices = range(min(max(head - 1, 0), len(gaps) - 1), len(gaps))
        del gaps[min(choices, key=lambda at: (b"#" in gaps[at], b"\n" in gaps[at]))]
    one_a_line = bool(gaps) and all(b"\n" in gap for gap in gaps)
    added = b"," + re.findall(rb"\r?\n[ \t]*", gaps[-1])[-1] if one_a_line else b", "
    while len(gaps) < len(new) - 1:
        gaps.insert(head, added)
    return gaps


def joined(items: Sequence[bytes], gaps: Sequence[bytes]) -> bytes:
    return b"".join(item + gap for item, gap in zip(items, [*gaps, b""], strict=False))


def with_separator(gap: bytes, separator: bytes) -> bytes:
    """Changes the gap's comma or semicolon, leaving those in comments."""
    wanted = [separator]
    return _SEPARATOR.sub(lambda m: (wanted.pop() if wanted else b"") if m[1] else m[0], gap)


def separators(gap: bytes) -> bytes:
    return b"".join(_SEPARATOR.findall(gap))


def with_comments(text: bytes, of: Node) -> bytes:
    """Adds the comments whose place in `of` is gone, in the form that may stand anywhere."""
    for comment, count in Counter(of.comments()).items():
        words = comment.lstrip(b"# ").replace(b"=#", b"= #").replace(b"#=", b"# =")
        inline = comment if comment.startswith(b"#=") else b"#= %s =#" % words
        text += (b" " + inline) * (count - sum(map(text.count, {comment, inline})))
    return text


def statement_around(node: Node) -> Node | None:
    """`node` with its docstring and the likes of `@inline`, if that is a whole statement."""
    is_definition = signature(node) is not None
    while is_definition and node.parent and (node.parent.kind == "doc" or macro_name(node.parent)):
        if node.parent.children[-1] is not node:
            return None
        node = node.parent
    return node if node.parent and node.parent.kind in ("block", "toplevel") else None


def removal(statement: Node) -> Edit:
    """Takes its lines with it where it has them to itself, and leaves no doubled blank line."""
    data = statement.source.data
    line = data.rfind(b"\n", 0, statement.start) + 1
    rest = re.compile(rb"[ \t;]*(\r?\n|\Z)").match(data, statement.end)
    if data[line : statement.start].strip() or not rest:
        return Edit(statement.start, statement.end, b"")
    blank = re.compile(rb"[ \t]*\r?\n").match(data, rest.end())
    is_doubled = not line or data[:line].endswith((b"\n\n", b"\n\r\n"))
    return Edit(line, blank.end() if blank and is_doubled else rest.end(), b"")
