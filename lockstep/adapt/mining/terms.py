"""Expressions as plain values, in which a name is what it refers to and layout is gone."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from lockstep.adapt.api.methods import parameter_name, parameters
from lockstep.adapt.mining.alignment import TOKEN, dice
from lockstep.adapt.syntax.scopes import arguments, definition_of, keyword_name
from lockstep.adapt.syntax.tree import CALLS, Node

_BRACKETS = {"call": "()", "macrocall": "()", "curly": "{}", "ref": "[]"}
_LITERALS = ("Integer", "Float", "Float32", "HexInt", "Bool", "true", "false", "char")
_DEPTH = 8  # anything deeper is compared as text


class Term(NamedTuple):
    """Of one of these kinds:

    - "upstream", "base" or "other": a name, by whose it is. The upstream's is written from its
      package down.
    - "literal", or "text" for what a rule cannot hold, such as a block.
    - "$" or "$...": a pattern's variable, for one expression or for several.
    - one of `_BRACKETS`, whose first part is its head; or "tuple", "vect", "infix", ".", "...".
    """

    kind: str
    label: str = ""
    parts: tuple["Term", ...] = ()
    keywords: tuple[tuple[str, "Term"], ...] = ()  # sorted; a splat has no name

    @property
    def is_call(self) -> bool:
        return self.kind in _BRACKETS

    @property
    def callee(self) -> "Term":
        """The `f` of `f(x)` and of `f{T}(x)`."""
        return self.parts[0].callee if self.is_call else self

    def walk(self) -> Iterator["Term"]:
        yield self
        for part in self.parts:
            yield from part.walk()
        for _, value in self.keywords:
            yield from value.walk()

    def mapped(self, change: Callable[["Term"], "Term"]) -> "Term":
        """With each of its children changed."""
        if not (self.parts or self.keywords):
            return self
        parts = tuple(map(change, self.parts))
        return Term(self.kind, self.label, parts, tuple((k, change(v)) for k, v in self.keywords))

    def renamed(self, names: Mapping[str, str]) -> "Term":
        if self.kind == "upstream":
            return self._replace(label=names.get(self.label, self.label))
        if self.kind == "text":
            return self._replace(label=" ".join(names.get(w, w) for w in self.label.split(" ")))
        return self.mapped(lambda child: child.renamed(names))

    def with_variables(self, names: Mapping[str, str]) -> "Term":
        if self.kind == "other":
            return self._replace(label=names.get(self.label, self.label))
        return self.mapped(lambda child: child.with_variables(names))

    def likeness(self, other: "Term") -> float:
        return dice(self._words(), other._words())

    def _words(self) -> frozenset[object]:
        return frozenset(word for each in self.walk() for word in each.label.split(" ")) - {""}

    def __str__(self) -> str:
        """As Julia, or as a rule's pattern."""
        parts = [
            f"({each})" if each.kind == "infix" and self.kind in ("infix", ".") else str(each)
            for each in self.parts
        ]
        if self.is_call:
            ordered = sorted(self.keywords, key=lambda each: not each[0])
            named = [f"{name}={value}" if name else str(value) for name, value in ordered]
            inside = ", ".join(parts[1:]) + ("; " + ", ".join(named) if named else "")
            opening, closing = tuple(_BRACKETS[self.kind])
            return f"{parts[0]}{opening}{inside}{closing}"
        match self.kind:
            case "$":
                return f"${self.label}"
            case "$...":
                return f"${self.label}..."
            case "tuple":
                return f"({', '.join(parts)}{',' * (len(parts) == 1)})"
            case "vect":
                return f"[{', '.join(parts)}]"
            case "infix":
                return f" {self.label} ".join(parts)
            case ".":
                return f"{parts[0]}.{self.label}"
            case "...":
                return f"{parts[0]}..."
        return self.label


Resolve = Callable[[Node], Term | None]  # None where a dotted name is a field of something


def term_of(node: Node, resolve: Resolve, depth: int = 0) -> Term:
    """A method's signature reads as the call that passes each parameter on."""

    def inner(child: Node) -> Term:
        return term_of(child, resolve, depth + 1)

    kind, children = node.kind, node.children
    if node.dotted and (name := resolve(node)):
        return name
    if kind in _LITERALS or _is_constant(node):
        return Term("literal", node.text.decode(errors="replace"))
    if depth > _DEPTH:
        return _text(node)
    if kind == "parens" and len(children) == 1:
        return inner(children[0])
    if kind == "call" and definition_of(node):
        positional, named = parameters(node)
        keywords = [("" if _is_rest(n) else parameter_name(n), _parameter(n)) for n in named]
        parts = (inner(children[0]), *map(_parameter, positional))
        return Term(kind, "", parts, tuple(sorted(keywords)))
    if kind in (*CALLS, "ref") and kind != "dotcall":
        positional, named = arguments(node)
        keywords = [(keyword_name(n), inner(n.children[1] if n.kind == "=" else n)) for n in named]
        return Term(
            kind, "", tuple(map(inner, [children[0], *positional])), tuple(sorted(keywords))
        )
    if kind in ("tuple", "vect", "..."):
        return Term(kind, "", tuple(map(inner, children)))
    if kind == "infix" and len(children) == 3:
        return Term(
            kind, children[1].text.decode(errors="replace"), tuple(map(inner, children[::2]))
        )
    if kind == "." and len(children) == 2 and children[1].name:
        return Term(kind, children[1].name, (inner(children[0]),))
    return _text(node)


def _is_constant(node: Node) -> bool:
    """A symbol, or a string on one line with nothing interpolated."""
    kinds = [child.kind for child in node.children]
    is_string = node.kind == "string" and kinds == ["String"] and b"\n" not in node.text
    return is_string or (node.kind == "quote" and kinds == ["name"])


def _is_rest(parameter: Node) -> bool:
    return parameter.kind == "..."


def _parameter(node: Node) -> Term:
    name = parameter_name(node)
    term = Term("other", name) if name else _text(node)
    return Term("...", "", (term,)) if _is_rest(node) else term


def _text(node: Node) -> Term:
    return Term("text", b" ".join(TOKEN.findall(node.text)).decode(errors="replace"))


def bindings(pattern: Term, term: Term) -> dict[str, Term] | None:
    """What each variable stands for, if the term fits. Several come as the parts of a "tuple"."""
    found: dict[str, Term] = {}
    return found if _fits(pattern, term, found) else None


def _fits(pattern: Term, term: Term, found: dict[str, Term]) -> bool:
    if pattern.kind == "$":
        found.setdefault(pattern.label, term)
        return term.kind != "..."
    if pattern[:2] != term[:2]:
        return False
    wanted, given = list(pattern.parts), list(term.parts)
    at = next((at for at, each in enumerate(wanted) if each.kind == "$..."), None)
    if at is not None and (size := len(given) - len(wanted) + 1) >= 0:
        found[wanted.pop(at).label] = Term("tuple", "", tuple(given[at : at + size]))
        del given[at : at + size]
    if len(wanted) != len(given) or not all(map(_fits, wanted, given, [found] * len(given))):
        return False
    named, values = {name: value for name, value in pattern.keywords if name}, dict(term.keywords)
    if not all(name in values and _fits(named[name], values[name], found) for name in named):
        return False
    others = tuple(each for each in term.keywords if each[0] not in named)
    if rest := dict(pattern.keywords).get(""):
        found[rest.label] = Term("tuple", keywords=others)
    return bool(rest) or not others
