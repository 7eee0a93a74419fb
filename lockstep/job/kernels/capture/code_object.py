"""An AMD code object in canonical form. AMDGPU.jl compiles to these, and never to a listing."""

import struct
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from lockstep.job.kernels.capture.addresses import without_halves
from lockstep.job.kernels.capture.canonical import Canonical, Definition, canonical

_SYMBOL_TABLE, _RELOCATIONS, _NO_BITS = 2, 4, 8  # kinds of section
_ALLOCATED = 2
_OBJECT, _FUNCTION = 1, 2  # kinds of symbol
# The two halves of an address are added to the program counter of this many bytes before.
_BEHIND = {10: 4, 11: 12}

# By its offset in the object, each instruction's size and text.
Disassembly = Mapping[int, tuple[int, str]]


class _Section(NamedTuple):
    kind: int
    flags: int
    start: int
    size: int
    link: int
    info: int


class _Symbol(NamedTuple):
    name: str
    kind: int
    section: int
    at: int
    size: int


class CodeObject:
    """An ELF object that is not yet linked. One that is damaged raises ValueError."""

    def __init__(self, code: bytes, halves: frozenset[int] = frozenset()) -> None:
        """`halves` are those of the host addresses in the code."""
        self._code, self._halves = code, halves
        try:
            table, size, count = struct.unpack_from("<40xQ10xHH", code)
            headers = (table + i * size for i in range(count))
            self._sections = [
                _Section(*struct.unpack_from("<4xIQ8xQQII", code, at)) for at in headers
            ]
            symbols = list(self._read_symbols())
            self._references = dict(self._read_references(symbols))
        except (struct.error, IndexError, OverflowError) as error:
            raise ValueError(f"a code object is damaged: {error}") from error
        self._parts = [
            each
            for each in symbols
            if each.kind in (_OBJECT, _FUNCTION) and 0 < each.section < len(self._sections)
        ]
        self._parts += self._nameless_data()

    @property
    def functions(self) -> list[tuple[int, int]]:
        """Where each starts in the object, and its size."""
        functions = (each for each in self._parts if each.kind == _FUNCTION)
        return [(self._sections[each.section].start + each.at, each.size) for each in functions]

    def canonical(self, disassembly: Disassembly, portable: Callable[[str], str]) -> Canonical:
        """What `disassembly` lacks is written in hexadecimal."""
        names = {each.name for each in self._parts}
        definitions = [
            Definition(
                part.name,
                "\n    ".join([f"{part.name}:", *self._lines(part, disassembly, portable)]),
                is_kernel=f"{part.name}.kd" in names,  # its descriptor
            )
            for part in self._parts
        ]
        return canonical("", definitions)

    def _lines(
        self, part: _Symbol, disassembly: Disassembly, portable: Callable[[str], str]
    ) -> Iterator[str]:
        section = self._sections[part.section]
        data = self._bytes(section)[part.at : part.at + part.size]
        text = data.rstrip(b"\0").decode("latin-1")
        if part.kind == _OBJECT and len(text) > 3 and text.isascii() and text.isprintable():
            yield f'"{portable(text)}"'
            return
        at = 0
        while at < len(data):
            word = (4, f".long 0x{int.from_bytes(data[at : at + 4], 'little'):08x}")
            size, line = disassembly.get(section.start + part.at + at, word)
            places = ((part.section, part.at + at + i) for i in range(0, size, 4))
            targets = filter(None, map(self._references.get, places))
            yield "  -> ".join([without_halves(line, self._halves), *map(self._name_of, targets)])
            at += size

    def _name_of(self, target: _Symbol) -> str:
        part = self._part_at(target)
        return f"{part.name}+{target.at - part.at}" if part else target.name

    def _part_at(self, target: _Symbol) -> _Symbol | None:
        here = (each for each in self._parts if each.section == target.section)
        return next((each for each in here if 0 <= target.at - each.at < each.size), None)

    def _nameless_data(self) -> list[_Symbol]:
        """Private constants have no symbol. Each runs from where it is referred to, to the next."""
        found = []
        for index, section in enumerate(self._sections[1:], 1):
            targets = (each for each in self._references.values() if each.section == index)
            starts = {each.at for each in targets if not self._part_at(each)}
            bounds = starts | {each.at for each in self._parts if each.section == index}
            for start, end in pairwise(sorted({*bounds, section.size})):
                if start in starts:
                    size = len(self._bytes(section)[start:end].rstrip(b"\0"))  # less its padding
                    found.append(
                        _Symbol(f"constant{index}_{start}", _OBJECT, index, start, size or 1)
                    )
        return found

    def _bytes(self, section: _Section) -> bytes:
        stored = 0 if section.kind == _NO_BITS else section.size
        return self._code[section.start : section.start + stored]

    def _read_symbols(self) -> Iterator[_Symbol]:
        for table in (each for each in self._sections if each.kind == _SYMBOL_TABLE):
            names = self._bytes(self._sections[table.link])
            for name, info, section, at, size in struct.iter_unpack("<IBxHQQ", self._bytes(table)):
                spelt = names[name : names.index(0, name)].decode(errors="replace")
                yield _Symbol(spelt, info & 15, section, at, size)

    def _read_references(self, symbols: list[_Symbol]) -> Iterator[tuple[tuple[int, int], _Symbol]]:
        """For each place in code or data that the linker fills in, what it then points to."""
        for table in self._sections:
            if table.kind == _RELOCATIONS and self._sections[table.info].flags & _ALLOCATED:
                for at, kind, index, addend in struct.iter_unpack("<QIIq", self._bytes(table)):
                    symbol = symbols[index]
                    target = symbol._replace(at=symbol.at + addend - _BEHIND.get(kind, 0))
                    yield (table.info, at), target
