"""The Julia files of a tree: the modules that they make up, and what each imports and exports."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from lockstep.adapt.syntax.includes import included_file, perhaps_included
from lockstep.adapt.syntax.loops import eval_loops, has_eval, written_out
from lockstep.adapt.syntax.scopes import (
    definitions,
    deprecated_name,
    macro_name,
    reference,
    signature,
)
from lockstep.adapt.syntax.tree import DoesNotParse, Node, Parser, Source, word_of
from lockstep.forge.git import Store

# From a package down: ("Compiler", "Runtime", "link"). A script's module is named by its file.
FullName = tuple[str, ...]

_STRUCTURE = re.compile(
    rb"include(?=[(,]|\.\()|module(?=\s)|using(?=\s)|import(?=\s)|export(?=\s)|@deprecate"
)
# Test runners load the other files of their folder in ways that cannot be followed.
_TEST_PRELUDES = ("runtests.jl", "setup.jl")


def julia_files(store: Store, tree: str) -> dict[str, bytes]:
    regular = (path for path, entry in store.listing(tree).items() if entry.startswith("100"))
    return store.read(tree, (path for path in regular if path.endswith(".jl")))


class Import(NamedTuple):
    module: "Module"
    entry: Node  # `A.b` or `b as c`, as it stands in its list
    parts: tuple[str, ...]  # with a "." for each leading dot

    @property
    def is_aliased(self) -> bool:
        return self.entry.kind == "as"

    @property
    def path(self) -> Node:
        return self.entry.children[0] if self.is_aliased else self.entry


@dataclass(eq=False)
class Module:
    name: FullName
    code: "Code"
    parent: "Module | None" = None
    block: Node | None = None
    files: list[str] = field(default_factory=list)
    imports: dict[str, list[Import]] = field(default_factory=dict)
    usings: list[Import] = field(default_factory=list)
    exports: set[str] = field(default_factory=set)
    reexports: list[Import] = field(default_factory=list)
    # Each of its `@eval` loops, with the code that it makes. None where that cannot be told.
    loops: dict[Node, Node | None] = field(default_factory=dict)
    # For a file that nothing is seen to include: the modules that it probably runs in.
    hosts: list["Module"] = field(default_factory=list)

    def definitions(self, only: str = "") -> Iterator[tuple[str, Node]]:
        if self.block:
            yield from definitions(self.block, only)
        for path in self.files:
            if word_of(only) in self.code.files[path] and (source := self.code.source(path)):
                yield from definitions(source.root, only)
        for root in filter(None, self.loops.values()):
            yield from definitions(root, only)

    def constant(self, name: str) -> Node | None:
        """The expression that the module gives a name, if it gives it only one."""
        lines = [line for _, line in self.definitions(name)]
        is_plain = len(lines) == 1 and lines[0].kind == "=" and lines[0].children[0].name
        return lines[0].children[1] if is_plain else None


class Code:
    def __init__(self, parser: Parser, files: Mapping[str, bytes]) -> None:
        self.files = files
        self.modules: list[Module] = []
        self.unparsed: dict[str, DoesNotParse] = {}
        self.parser = parser
        self._sources: dict[str, Source] = {}
        self._homes: dict[str | Node, Module] = {}
        self._statements = {path: self._structure(path) for path in files}
        included = {included_file(node) for nodes in self._statements.values() for node in nodes}
        self._unincluded = [path for path in files if path not in included]
        packages = {p for p, nodes in self._statements.items() if any(map(_is_package, nodes))}
        scripts = {}
        for path in sorted(files, key=lambda path: (path in included, path not in packages)):
            if path not in self._homes:
                scripts[path] = self._add(Module((path,), self))
                self._include(path, scripts[path])
        for path, script in scripts.items():
            script.hosts = [host for host in self._hosts(path) if host is not script]

    def unrolled(self) -> Self:
        """With what the `@eval` loops of its packages define, export and deprecate. Not for code
        that is to be edited, since those nodes are in no file."""
        for path, data in self.files.items():
            if self._homes[path].name[0].endswith(".jl") and not path.startswith("src/"):
                continue
            source = self.source(path) if has_eval(data) else None
            for loop in eval_loops(source.root) if source else ():
                if loop in (module := self.module_of(loop)).loops:
                    continue
                module.loops[loop] = None
                with suppress(DoesNotParse):
                    made = self.parser.parse(path, written_out(loop, module.constant))
                    made.maker, self._homes[made.root] = loop, module
                    module.loops[loop] = made.root if made.data else None
                    for node in _structure(made, _keyword_offsets(made.data)):
                        _record(node, module)
        return self

    def source(self, path: str) -> Source | None:
        if path not in self._sources and path not in self.unparsed:
            try:
                self._sources[path] = self.parser.parse(path, self.files[path])
            except DoesNotParse as error:
                self.unparsed[path] = error
        return self._sources.get(path)

    def parsed(self, path: str) -> Source | None:
        """As `source`, but only if somebody has asked for that."""
        return self._sources.get(path)

    def named(self, name: str) -> Iterator[Node]:
        for path, data in self.files.items():
            if name and word_of(name) in data and (source := self.source(path)):
                yield from source.root.named(name)

    def generated(self, name: str) -> Iterator[Node]:
        """As `named`, in the code that loops make."""
        for root in (each for module in self.modules for each in module.loops.values()):
            yield from root.named(name) if root else ()

    def module_of(self, node: Node) -> Module:
        inner = node.parent
        while inner and inner not in self._homes:
            inner = inner.parent
        return self._homes[inner or node.source.path]

    def _structure(self, path: str) -> list[Node]:
        offsets = _keyword_offsets(self.files[path])
        return _structure(source, offsets) if offsets and (source := self.source(path)) else []

    def _add(self, module: Module) -> Module:
        self.modules.append(module)
        return module

    def _include(self, path: str, into: Module) -> None:
        self._homes[path] = into
        into.files.append(path)
        for node in self._statements[path]:
            module = self.module_of(node)
            if node.kind == "module":
                name = node.children[0].text.decode(errors="replace")
                full = (name,) if not module.parent and _is_package(node) else (*module.name, name)
                self._homes[node] = self._add(Module(full, self, module, node.children[-1]))
            elif not _record(node, module):
                # A script's computed includes are left to `hosts`.
                guessed = perhaps_included(node, self._unincluded) if module.block else []
                for target in guessed or [included_file(node)]:
                    if target in self.files and target not in self._homes:
                        self._include(target, module)

    def _hosts(self, path: str) -> Iterator[Module]:
        while path:
            path = posixpath.dirname(path)
            for prelude in _TEST_PRELUDES:
                if host := self._homes.get(posixpath.join(path, prelude)):
                    yield host
            for module in self.modules if posixpath.basename(path) == "src" else ():
                if module.block and module.block.source.path == f"{path}/{module.name[0]}.jl":
                    yield module
                    break


def _keyword_offsets(data: bytes) -> list[int]:
    words = (word.start() for word in _STRUCTURE.finditer(data))
    return [at for at in words if not _is_commented_out(data, at)]


def _structure(source: Source, offsets: list[int]) -> list[Node]:
    nodes = (source.root.at(offset) for offset in offsets)
    return [node for node in dict.fromkeys(map(_statement, nodes)) if node]


def _record(statement: Node, module: Module) -> bool:
    """Returns whether it is one that exports or imports."""
    if statement.kind == "export":
        module.exports.update(child.name for child in statement.children)
        module.exports.update(filter(None, _exported_by_loop(statement, module)))
    elif name := deprecated_name(statement):
        module.exports.update([name] * _exports_it(statement))
    elif statement.kind in ("using", "import"):
        _record_imports(statement, module)
    else:
        return False
    return True


def _is_package(node: Node) -> bool:
    """Whether it is a `module Name` in src/Name.jl."""
    if node.kind != "module":
        return False
    name = node.children[0].text.decode(errors="replace")
    return f"/{node.source.path}".endswith(f"/src/{name}.jl")


def _statement(keyword: Node) -> Node | None:
    """The keyword of `using A: b` is inside the colon's node."""
    if keyword.name.startswith("@"):
        return (reference(keyword) or keyword).parent
    return keyword.parent if keyword.kind == ":" or keyword.name == "include" else keyword


def _exported_by_loop(export: Node, module: Module) -> list[str]:
    """As `for f in NAMES @eval export $f`, over a list of symbols or all of a module's names."""
    loop = next((up for up in export.ancestors() if up.kind == "for"), None)
    if not loop or not export.mentions("$") or export.mentions("Symbol("):
        return []
    nodes = list(loop.children[0].walk())
    if any(each.kind == "call" and each.children[0].name == "names" for each in nodes):
        own = (name for name, _ in module.definitions() if name not in module.imports)
        return [name for name in own if not name.startswith(("_", "@_"))]
    lists = [line for each in nodes if each.name for _, line in module.definitions(each.name)]
    nodes += [each for line in lists if not signature(line) for each in line.walk()]
    return [each.children[0].name for each in nodes if each.kind == "quote" and each.children]


def _exports_it(deprecation: Node) -> bool:
    """As `@deprecate old new` does, unless `false` or `export_old=false` follows."""
    return not any(each.text.endswith(b"false") for each in deprecation.children[3:4])


def _is_commented_out(data: bytes, offset: int) -> bool:
    """Spares the parsing of many files whose comments say "using"."""
    before = data[data.rfind(b"\n", 0, offset) + 1 : offset]
    return before.lstrip().startswith(b"#") and b"=#" not in before


def _record_imports(statement: Node, module: Module) -> None:
    entries = statement.children
    prefix: tuple[str, ...] = ()
    is_list = entries[0].kind == ":"
    if is_list:
        origin, *entries = entries[0].children
        prefix = _parts(origin)
    is_reexport = bool(statement.parent and macro_name(statement.parent) == "@reexport")
    for entry in entries:
        path = entry.children[0] if entry.kind == "as" else entry
        found = Import(module, entry, (*prefix, *_parts(path)))
        name = entry.children[-1].name if entry.kind == "as" else found.parts[-1]
        module.imports.setdefault(name, []).append(found)
        if is_reexport:
            module.exports.add(name)
        if statement.kind == "using" and not is_list:
            module.usings.append(found)
            module.reexports += [found] * is_reexport


def _parts(path: Node) -> tuple[str, ...]:
    words = (part.name or part.text.decode(errors="replace") for part in path.children)
    return tuple(word.strip("()") for word in words)  # an operator may be in parentheses
