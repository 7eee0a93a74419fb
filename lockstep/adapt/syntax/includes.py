"""The files that an `include` names, in so many words or by a path that it computes."""

import fnmatch
import posixpath
from collections.abc import Iterable

from lockstep.adapt.syntax.scopes import macro_name
from lockstep.adapt.syntax.tree import Node

_ANY = "*"


def included_file(node: Node) -> str:
    """The file that `include("a.jl")` or `include(joinpath(@__DIR__, "a.jl"))` names, or ""."""
    pattern = _pattern(node)
    return "" if _ANY in pattern else pattern


def perhaps_included(node: Node, paths: Iterable[str]) -> list[str]:
    """Those that `include("api/$name.jl")` or `foreach(include, names)` could name."""
    pattern = _pattern(node)
    return fnmatch.filter(paths, pattern) if _ANY in pattern else []


def _pattern(node: Node) -> str:
    """A path, with a wildcard for each part that is computed. Empty if it is no `include`."""
    if node.kind not in ("call", "dotcall") or all(c.name != "include" for c in node.children):
        return ""
    parts, argument = [_ANY], node.children[-1]
    if node.kind == "call" and node.children[0].name == "include":
        is_joined = argument.kind == "call" and argument.children[0].name == "joinpath"
        parts = [_text(each) for each in (argument.children[1:] if is_joined else [argument])]
    return posixpath.normpath(posixpath.join(posixpath.dirname(node.source.path), *parts))


def _text(part: Node) -> str:
    if part.kind != "string":
        return "" if macro_name(part) == "@__DIR__" else _ANY
    pieces = (each.text if each.kind == "String" else _ANY.encode() for each in part.children)
    return b"".join(pieces).decode(errors="replace")
