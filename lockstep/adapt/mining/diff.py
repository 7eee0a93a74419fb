"""Code that uses an upstream, before and after somebody adapted it: its own, or a sibling's."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from lockstep.adapt.adaptation import Example
from lockstep.adapt.api.retired import is_deprecation
from lockstep.adapt.api.surface import Surface
from lockstep.adapt.mining.alignment import Alignment, Pair, statements
from lockstep.adapt.mining.doc_examples import examples_in
from lockstep.adapt.mining.terms import Term, term_of
from lockstep.adapt.syntax.code import Code, Module
from lockstep.adapt.syntax.names import Names
from lockstep.adapt.syntax.scopes import call_of, definition_of, is_local, reference
from lockstep.adapt.syntax.tree import DoesNotParse, Node, Parser

_QUOTED_CHARACTERS = 160


class Side:
    """The code at one version, with the upstream that it was written for."""

    def __init__(self, code: Code, upstream: Surface) -> None:
        self.code, self.upstream = code, upstream
        self.examples: dict[str, list[Node]] = {}  # from docs, by file
        self._names = upstream.names if code is upstream.code else Names(code, upstream.code)
        self._mentions: dict[str, list[Node]] = {}
        self._terms: dict[Node, Term] = {}
        self._globals: dict[tuple[Module | None, tuple[str, ...]], Term | None] = {}

    def term(self, node: Node) -> Term:
        if node not in self._terms:
            self._terms[node] = term_of(node, self._name)
        return self._terms[node]

    def mentions(self, name: str) -> list[Node]:
        """The expressions that are this name of the upstream, outside lists of names."""
        if name not in self._mentions:
            self._mentions[name] = list(self._find(name))
        return self._mentions[name]

    def _find(self, name: str) -> Iterator[Node]:
        word = name.rpartition(".")[2]
        in_docs = (
            leaf for roots in self.examples.values() for r in roots for leaf in r.named(word)
        )
        for leaf in (*self.code.named(word), *in_docs):
            node = reference(leaf)
            is_listed = node and node.parent and node.parent.kind in ("export", "public")
            if node and not is_listed and self.term(node) == Term("upstream", name):
                yield node

    def calls_to_base(self, word: str) -> Iterator[Node]:
        calls = (call_of(node) for node in map(reference, self.code.named(word)) if node)
        return (each for each in calls if each and self.term(each).callee.kind == "base")

    def _name(self, node: Node) -> Term | None:
        parts = node.dotted
        is_code = node.source.maker or node.source is self.code.parsed(node.source.path)
        key = self.code.module_of(node) if is_code else None, parts
        if key not in self._globals:
            self._globals[key] = self._global(*key)
        if (found := self._globals[key]) and not is_local(parts[0], node):
            return found
        return None if parts[1:] else Term("other", parts[0])

    def _global(self, module: Module | None, parts: tuple[str, ...]) -> Term | None:
        """A name of the upstream or of Base. A doc example is in no module."""
        package = self.upstream.package
        meaning = self._names.in_module(module, parts) if module else None
        full = meaning.name if meaning else self.upstream.guess(parts)
        if full and full[0] == package and full[1:] and self.upstream.has(full):
            return Term("upstream", ".".join(full[1:]))
        is_free = not meaning or meaning.is_constructor or meaning.name[0] in ("Base", "Core")
        if is_free and parts[0] in self.code.parser.base_names:
            return Term("base", ".".join(parts))
        if full and full[0] == package and self.upstream.is_module(full[:-1]) and full[1:]:
            return Term("upstream", ".".join(full[1:]))  # defined by a macro
        return None


class Diff:
    def __init__(self, owner: str, old: Side, new: Side) -> None:
        self.owner, self.old, self.new = owner, old, new
        self.notes: Mapping[str, bytes] = {}  # release notes, by file

    @property
    def is_upstreams(self) -> bool:
        return self.old.code is self.old.upstream.code

    def add_docs(self, parser: Parser, old: Mapping[str, bytes], new: Mapping[str, bytes]) -> None:
        """Only examples that changed: one that was forgotten says nothing against a rule."""
        for path in (path for path in old if old[path] != new.get(path, old[path])):
            blocks = [list(examples_in(files[path])) for files in (old, new)]
            unchanged = {code for _, code in blocks[0]} & {code for _, code in blocks[1]}
            for side, found in zip((self.old, self.new), blocks, strict=True):
                roots = side.examples.setdefault(path, [])
                for line, code in (each for each in found if each[1] not in unchanged):
                    with suppress(DoesNotParse):
                        roots.append(parser.parse(path, b"\n" * line + code).root)

    @cached_property
    def alignment(self) -> Alignment:
        old, new = self.old, self.new
        paths = [path for path in sorted({*old.code.files, *new.code.files}) if self._differs(path)]
        files = [(_statements(old.code, path), _statements(new.code, path)) for path in paths]
        for path in old.examples:
            before, after = (
                [node for root in side.examples[path] for node in statements(root)]
                for side in (old, new)
            )
            files.append((before, after))
        return Alignment(files)

    def counterpart(self, old: Node) -> Node | None:
        """None for what was deleted, or is left only as a deprecation."""
        new = self._aligned(old)
        around = (*old.ancestors(), *new.ancestors()) if new else ()
        return None if any(map(is_deprecation, around)) else new

    def _aligned(self, node: Node) -> Node | None:
        """A node in a file that did not change is found in the other copy of that file."""
        path = node.source.path
        if node.source.maker:
            return None
        if path in self.old.code.files and not self._differs(path):
            source = self.new.code.source(path)
            assert source
            inner = source.root.at(node.start)
            around = (inner, *inner.ancestors())
            return next((n for n in around if (n.kind, n.end) == (node.kind, node.end)), None)
        return self.alignment.counterpart(node)

    def example(self, old: Node, new: Node) -> Example:
        return Example(self.owner, new.place, quoted(old), quoted(new))

    def examples(self, edits: list[Pair]) -> tuple[Example, ...]:
        """Calls before signatures, and the shortest first."""
        ordered = sorted(edits, key=lambda pair: (bool(definition_of(pair[0])), len(pair[1].text)))
        return tuple(dict.fromkeys(self.example(*pair) for pair in ordered))

    def _differs(self, path: str) -> bool:
        return self.old.code.files.get(path) != self.new.code.files.get(path)


def quoted(node: Node) -> str:
    """On one line, without the body of a `do` block."""
    block = next((each for each in node.children if each.kind == "do"), None)
    data = node.source.data[node.start : block.start] + b" do ... end" if block else node.text
    text = " ".join(data.decode(errors="replace").split()).replace("( ", "(")
    return text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "..."


def _statements(code: Code, path: str) -> list[Node]:
    source = code.source(path) if path in code.files else None
    return statements(source.root) if source else []
