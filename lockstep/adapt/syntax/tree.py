"""Julia's syntax trees, from Julia's own parser.

Julia only parses. A tree arrives as flat rows, and becomes nodes only where somebody looks, so a
file costs little more than the few places that mention a name.
"""

import gc
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Self

from lockstep import limits
from lockstep.errors import BadInput, Unavailable
from lockstep.host import files, paths
from lockstep.julia.toolchain import DEFAULT, default_julia, find_julia

SOURCE_BYTES = 16 * limits.MIB
# The parser is not a public part of Julia. These are the series whose trees `Node` evens out.
SERIES = ("1.10", "1.11", "1.12")
CALLS = ("call", "dotcall", "macrocall", "curly")

_SCRIPT = Path(__file__).with_name("parse.jl")


class DoesNotParse(BadInput):
    def __init__(self, path: str, line: int, reason: str) -> None:
        super().__init__(f"{path}:{line}: this does not parse as Julia ({reason})")
        self.line, self.reason = line, reason


class Source:
    def __init__(self, path: str, data: bytes, answer: bytes) -> None:
        self.path, self.data = path, data
        self.maker: Node | None = None  # the loop, for code that is written out from one
        header, _, rows = answer.partition(b"\n")
        if header.startswith(b"!"):
            offset, _, reason = header[1:].decode(errors="replace").partition(" ")
            raise DoesNotParse(path, self.line(int(offset)), reason)
        self.kinds = [kind.partition("\t") for kind in header.decode().split(" ")]
        self.rows = array("I", rows)
        self.root = Node(self, 0, None)

    def line(self, offset: int) -> int:
        if self.maker:
            return self.maker.source.line(self.maker.start)
        return self.data.count(b"\n", 0, offset) + 1


class Node:
    """Blanks, comments, keywords and punctuation are not nodes. An identifier, an operator and a
    macro's name have the kind "name"; the other kinds are the parser's."""

    __slots__ = (
        *("_children", "_row", "_size", "bound", "end", "kind", "locals", "name"),
        *("parent", "scope", "source", "start"),
    )

    def __init__(self, source: Source, row: int, parent: "Node | None") -> None:
        self.source, self.parent, self._row = source, parent, row
        kind, self.start, self.end, self._size = source.rows[4 * row : 4 * row + 4]
        self.kind, _, operator = source.kinds[kind]
        self.name = ""
        self._children: list[Node] | None = None
        # What `scopes` has worked out. A node is its own scope until the real one is known.
        self.bound: dict[str, list[Node]] | None = None
        self.locals: frozenset[str] | None = None
        self.scope: Node | None = self
        if self._size == 1 and (operator or self.kind in ("Identifier", "MacroName")):
            self.name = source.data[self.start : self.end].decode(errors="replace")
            if self.kind == "MacroName":
                self.name = f"@{self.name}"
                self.start -= source.data[self.start - 1 : self.start] == b"@"
            self.kind = "name"

    @property
    def text(self) -> bytes:
        return self.source.data[self.start : self.end]

    @property
    def place(self) -> str:
        return f"{self.source.path}:{self.source.line(self.start)}"

    @property
    def children(self) -> list["Node"]:
        if self._children is None:
            children: list[Node] = []
            self._children = children
            source, is_dot = self.source, self.kind == "."
            row, end, rows = self._row + 1, self._row + self._size, source.rows
            while row < end:
                if source.kinds[rows[4 * row]][0] != "Comment":
                    child = Node(source, row, self)
                    if (is_dot and children) or child.kind == "do":
                        child = child._evened(after_dot=is_dot and bool(children))
                    children.append(child)
                row += rows[4 * row + 3]
        return self._children

    def _evened(self, *, after_dot: bool) -> "Node":
        """Gives older Julias' trees the shape of 1.12's, and `A.:+` the shape of `A.b`."""
        node = self
        if after_dot:
            while node.kind in ("quote", "inert", "parens") and len(node.children) == 1:
                node = node.children[0]
        elif self.kind == "do" and len(self.children) == 3:
            node = self.children.pop(0)
            node.children.append(self)
            node.parent, self.parent = self.parent, node
            self.start, node.end = node.end, self.end
            return node
        node.parent = self.parent
        return node

    def __contains__(self, other: "Node") -> bool:
        return self.start <= other.start and other.end <= self.end

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)

    def at(self, offset: int) -> "Node":
        """The innermost node that holds a byte."""
        node = self
        while index := bisect_right(node.children, offset, key=lambda child: child.start):
            if offset >= node.children[index - 1].end:
                break
            node = node.children[index - 1]
        return node

    def named(self, name: str) -> Iterator["Node"]:
        for found in _whole_word(name).finditer(self.source.data, self.start, self.end):
            if name and (node := self.at(found.start())).name == name:
                yield node

    def mentions(self, name: str) -> bool:
        return self.source.data.find(word_of(name), self.start, self.end) >= 0

    def comments(self) -> list[bytes]:
        rows, kinds = self.source.rows, self.source.kinds
        return [
            self.source.data[rows[at + 1] : rows[at + 2]].rstrip()
            for at in range(4 * self._row, 4 * (self._row + self._size), 4)
            if kinds[rows[at]][0] == "Comment" and self.start <= rows[at + 1] < self.end
        ]

    @property
    def dotted(self) -> tuple[str, ...]:
        """The parts of `a` or `A.B.c`, and () for any other expression."""
        if self.kind == "." and len(self.children) == 2:
            left, right = self.children[0].dotted, self.children[1].name
            return (*left, right) if left and right else ()
        return (self.name,) if self.name else ()


def word_of(name: str) -> bytes:
    """What a file must hold to mention a name. `@m` may be written `@A.m`."""
    return name.removeprefix("@").encode()


@cache
def _whole_word(name: str) -> re.Pattern[bytes]:
    """A short name is inside many others. It may follow a digit, as in `2x`."""
    word = re.escape(word_of(name))
    is_operator = not name.lstrip("@")[:1].isidentifier()
    return re.compile(word if is_operator else rb"%s(?<![A-Za-z_]%s)(?!\w)" % (word, word))


class Parser:
    """One Julia process, started by the first source that is not in the cache."""

    def __init__(self) -> None:
        julia = os.path.realpath(shutil.which("julia") or os.devnull)
        self._salt = _SCRIPT.read_bytes() + os.fsencode(julia)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        # Trees are many small objects that live until the end: searching them for garbage is waste.
        if gc.isenabled():
            gc.disable()
            self._stack.callback(gc.enable)
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError):
            self._stack.close()

    def parse(self, path: str, data: bytes) -> Source:
        if len(data) > SOURCE_BYTES:
            raise DoesNotParse(path, 1, f"past the limit of {SOURCE_BYTES // limits.MIB} MiB")
        return Source(path, data, self._answer(path, b"%d\n%s" % (len(data), data)))

    @cached_property
    def base_names(self) -> frozenset[str]:
        """Those that every module has without an import."""
        return frozenset(self._answer("Base", b"names\n").decode().split())

    def _answer(self, path: str, request: bytes) -> bytes:
        kept = paths.cache() / "syntax" / hashlib.sha256(self._salt + request).hexdigest()
        try:
            return kept.read_bytes()
        except FileNotFoundError:
            files.write(kept, answer := self._ask(path, request))
            return answer

    def _ask(self, path: str, request: bytes) -> bytes:
        process, complaints = self._julia
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError, ValueError):
            process.stdin.write(request)
            process.stdin.flush()
            size = int(process.stdout.readline())
            if len(answer := process.stdout.read(size)) == size:
                return bytes(answer)
        complaints.seek(0)
        said = " ".join(complaints.read(300).decode(errors="replace").split())
        raise Unavailable(f"Julia stopped while parsing {path}: {said}", "Try another Julia.")

    @cached_property
    def _julia(self) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
        series = default_julia()
        julia = find_julia(series if series in SERIES else DEFAULT)
        complaints = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        process = subprocess.Popen(
            [julia.executable, "--startup-file=no", "--optimize=1", _SCRIPT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=complaints,
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process, complaints
