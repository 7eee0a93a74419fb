"""A method's signature, reduced to what its callers can notice."""

import re
from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import NamedTuple, Self

from lockstep.adapt.syntax.scopes import arguments, callee, definition_of, keyword_name
from lockstep.adapt.syntax.tree import Node

ANY = "Any"


class Method(NamedTuple):
    types: tuple[str, ...]  # of the positional parameters, without their own parameters
    names: tuple[str, ...]
    required: int
    is_variadic: bool
    keywords: frozenset[str]
    required_keywords: frozenset[str]
    takes_any_keyword: bool
    is_deprecated: bool = False
    is_implicit: bool = False  # the constructor that Julia writes for a struct
    braces: int = 0  # the number of type parameters in `Name{A, B}(...)`

    @classmethod
    def of(cls, signature: Node) -> Self:
        positional, keywords = parameters(signature)
        slurps = [
            _plain(each).kind == "..." or "Vararg" in declared_type(each) for each in positional
        ]
        optional = sum(_plain(each).kind == "=" for each in positional) + any(slurps)
        named = [_plain(each) for each in keywords]
        bounds = type_variables(signature)
        variables = {name: type_name(bound) if bound else ANY for name, bound in bounds.items()}
        return cls(
            tuple(variables.get(name, name) for name in map(declared_type, positional)),
            tuple(map(parameter_name, positional)),
            len(positional) - optional,
            any(slurps),
            frozenset(map(keyword_name, named)) - {""},
            frozenset(keyword_name(each) for each in named if each.kind not in ("=", "...")),
            any(each.kind == "..." for each in named),
            braces=braces_of(signature) or 0,
        )

    def renamed(self, words: Mapping[str, str]) -> Self:
        types = (re.sub(r"\w+", lambda m: words.get(m[0], m[0]), each) for each in self.types)
        return self._replace(types=tuple(types))

    @property
    def passes_on(self) -> bool:
        """As `open(f::Function, args...)`, which calls `open(args...)` for a `do` block."""
        return self.is_variadic and self.types == ("Function", ANY)

    def takes(self, count: int) -> bool:
        return count >= self.required and (self.is_variadic or count <= len(self.types))

    def type_at(self, at: int) -> str:
        return self.types[min(at, len(self.types) - 1)] if self.types else ANY

    def has_braces_of(self, call: Node) -> bool:
        return braces_of(call) in (None, self.braces)

    def overlaps(self, other: "Method") -> bool:
        return any(self.takes(n) and other.takes(n) for n in (self.required, other.required))

    def accepts(self, keywords: frozenset[str]) -> bool:
        return self.takes_any_keyword or keywords <= self.keywords

    def reorders(self, old: "Method") -> bool:
        """Whether it takes the same types, and the same names in another order."""
        is_alike = self.types == old.types and sorted(self.names) == sorted(old.names)
        return is_alike and self.names != old.names and all(self.names)

    def takes_all_of(self, old: "Method", is_subtype: Callable[[str, str], bool]) -> bool:
        places = range(max(len(old.types), len(self.types)) if old.is_variadic else len(old.types))
        return (
            self.takes(old.required)
            and self.takes(len(old.types))
            and self.is_variadic >= old.is_variadic
            and self.accepts(old.keywords)
            and self.takes_any_keyword >= old.takes_any_keyword
            and all(is_subtype(old.type_at(at), self.type_at(at)) for at in places)
        )

    def covers(self, old: "Method", count: int, is_alike: Callable[[str, str], bool]) -> bool:
        """Whether this takes the `count` positional arguments that `old` took, in their order."""
        has_moved = any(
            name and name in self.names and self.names.index(name) != at
            for at, name in enumerate(old.names[:count])
        )
        return (
            self.takes(count)
            and not has_moved
            and all(map(is_alike, old.types[:count], self.types))
        )


def parameters(signature: Node) -> tuple[list[Node], list[Node]]:
    """Positional and keyword. In a signature, `x=1` before the semicolon is positional."""
    last = signature.children[-1]
    keywords = last.children if last.kind == "parameters" else []
    head = signature.children[0] if signature.kind == "call" else callee(signature)
    return [n for n in signature.children if n is not head and n.kind != "parameters"], keywords


def optional_parameters(signature: Node) -> list[str]:
    positional, keywords = parameters(signature)
    return [parameter_name(each) for each in positional + keywords if _plain(each).kind == "="]


def passed(call: Node) -> tuple[int | None, frozenset[str]]:
    """How many positional arguments a call has (None with a splat), and its keywords' names."""
    positional, keywords = arguments(call)
    count = None if any(each.kind == "..." for each in positional) else len(positional)
    return count, frozenset(map(keyword_name, keywords)) - {""}


def braces_of(call: Node) -> int | None:
    """The number of type parameters in `Name{A, B}(...)`. None where a splat or `Name{A}{B}`
    hides it."""
    head = (call.children or [call])[0]
    if head.kind != "curly":
        return 0
    is_hidden = (
        any(each.kind == "..." for each in head.children) or head.children[0].kind == "curly"
    )
    return None if is_hidden else len(head.children) - 1


def count_of(call: Node) -> int | None:
    """Of the positional arguments or, in a signature, the positional parameters."""
    return len(parameters(call)[0]) if definition_of(call) else passed(call)[0]


def _plain(parameter: Node) -> Node:
    """Without the likes of `@nospecialize`. `$(xs...)` may be any parameters, as `xs...` is."""
    if parameter.kind == "$" and parameter.text.endswith(b"...)"):
        return next(each for each in parameter.walk() if each.kind == "...")
    while parameter.kind == "macrocall" and len(parameter.children) > 1:
        parameter = parameter.children[-1]
    return parameter


def parameter_name(parameter: Node) -> str:
    parameter = _plain(parameter)
    if parameter.kind in ("=", "...", "::"):
        is_unnamed = parameter.kind == "::" and len(parameter.children) == 1
        return "" if is_unnamed else parameter_name(parameter.children[0])
    return parameter.name.strip("_")


def declared_type(parameter: Node) -> str:
    parameter = _plain(parameter)
    if parameter.kind in ("=", "..."):
        return declared_type(parameter.children[0])
    return type_name(parameter.children[-1]) if parameter.kind == "::" else ANY


def type_name(node: Node) -> str:
    """`Vector` for `Base.Vector{T} where T`. The members of a union are joined by bars."""
    while node.kind in ("where", "parens"):
        node = node.children[0]
    if node.kind == "curly":
        name = type_name(node.children[0])
        return "|".join(map(type_name, node.children[1:])) if name == "Union" else name
    return node.dotted[-1] if node.dotted else "".join(node.text.decode(errors="replace").split())


def type_variables(signature: Node) -> dict[str, Node | None]:
    """Each with its upper bound."""
    found = {}
    for where in takewhile(lambda up: up.kind in ("where", "::"), signature.ancestors()):
        for listed in where.children[1:] if where.kind == "where" else ():
            for each in listed.children if listed.kind == "braces" else [listed]:
                is_bounded = each.kind == "<:" and len(each.children) == 2
                name = (each.children or [each])[0].name
                found[name] = each.children[1] if is_bounded else None
    return found
