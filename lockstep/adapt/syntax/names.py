"""What a name refers to, as Julia would look it up."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from lockstep.adapt.syntax.code import Code, FullName, Import, Module
from lockstep.adapt.syntax.scopes import TYPES, is_local, reference, signature
from lockstep.adapt.syntax.tree import Node


class Meaning(NamedTuple):
    name: FullName  # where it is defined
    imports: tuple[Import, ...] = ()  # those that brought it here by name, the nearest first
    is_aliased: bool = False
    is_exported: bool = False  # found only because a `using` brought it
    is_constructor: bool = False  # has only methods here, so may be one of Base's types


class Names:
    """The modules of a dependent and of its upstream at one version, seen together."""

    def __init__(self, *codes: Code | None, exported: Collection[FullName] = ()) -> None:
        """The dependent comes first. `exported` stands in for an upstream without source."""
        self._dependent = codes[0]
        self.modules: dict[FullName, list[Module]] = defaultdict(list)
        for module in (module for code in codes if code for module in code.modules):
            self.modules[module.name].append(module)
        self._exported = exported
        self._known: dict[tuple[Module, str], Meaning | None] = {}
        self._resolved: dict[Node, Meaning | None] = {}

    def resolve(self, node: Node, code: Code) -> Meaning | None:
        """None for a local, and for what comes from Base or from a package that is not here."""
        if node not in self._resolved:
            self._resolved[node] = self._resolve(node, code)
        return self._resolved[node]

    def _resolve(self, node: Node, code: Code) -> Meaning | None:
        if not node.dotted or is_local(node.dotted[0], _leftmost(node)):
            return None
        return self.in_module(code.module_of(node), node.dotted)

    def in_module(self, module: Module, parts: tuple[str, ...]) -> Meaning | None:
        meaning = self.lookup(module, parts[0]) or self._package(parts[0])
        return self._descend(meaning, parts[1:]) if meaning else None

    def canonical(self, name: FullName) -> FullName:
        return self._descend(Meaning(name[:1]), name[1:]).name

    def find(self, module: FullName, name: str) -> Meaning | None:
        found = (self.lookup(each, name) for each in self.modules.get(module, ()))
        return next(filter(None, found), None)

    def defines(self, name: FullName) -> bool:
        """Whether the package has this name as its own."""
        meaning = self.find(self.canonical(name[:-1]), name[-1])
        return meaning is not None and meaning.name[0] == name[0]

    def _descend(self, meaning: Meaning, parts: Iterable[str]) -> Meaning:
        for part in parts:
            found = self.find(meaning.name, part) or self._package(part)
            meaning = found or Meaning((*meaning.name, part))
        return meaning

    def _package(self, word: str) -> Meaning | None:
        """Its name can arrive unseen: by another package's export, or by `@require`."""
        return Meaning((word,)) if (word,) in self.modules else None

    def lookup(self, module: Module, name: str) -> Meaning | None:
        if not name:
            return None
        if (module, name) not in self._known:
            self._known[module, name] = None  # modules may import each other
            self._known[module, name] = self._search(module, name)
        return self._known[module, name]

    def _search(self, module: Module, name: str) -> Meaning | None:
        for found in module.imports.get(name, ()):
            # `using .Inner` says nothing about where Inner comes from.
            if found.parts != (".", name):
                meaning = self.imported(found, found.parts)
                is_aliased = found.is_aliased or meaning.is_aliased
                return Meaning(meaning.name, (found, *meaning.imports), is_aliased)
        if module.block and name == module.name[-1]:
            return Meaning(module.name)
        own, has_methods = Meaning((*module.name, name)), False
        for _, statement in module.definitions(name):
            if is_alias(statement) and (to := self.resolve(statement.children[1], module.code)):
                # An upstream's second name for something can be renamed or removed by itself.
                is_followed = module.code is self._dependent or to.name in self.modules
                return Meaning(to.name, is_aliased=True) if is_followed else own
            # `UInt(x::Mine) = ...` adds a constructor to a type in scope, without an import.
            if not (name[0].isupper() and signature(statement)):
                return own
            has_methods = True
        for using in module.usings:
            if self.exports(used := self.imported(using, using.parts).name, name):
                theirs = self._descend(Meaning(used), [name])._replace(is_exported=True)
                return own if has_methods and not self.is_type(theirs.name) else theirs
        if name in module.exports and module.block:  # perhaps defined by a macro
            return own
        if has_methods:
            return own._replace(is_constructor=True)
        return next(filter(None, (self.lookup(host, name) for host in module.hosts)), None)

    def definitions(self, name: FullName) -> list[Node]:
        modules = self.modules.get(name[:-1], ())
        return [node for each in modules for _, node in each.definitions(name[-1])]

    def is_type(self, name: FullName) -> bool:
        return any(each.kind in TYPES for each in self.definitions(name))

    def imported(self, found: Import, parts: tuple[str, ...]) -> Meaning:
        """What `parts`, a leading piece of an import's path, refers to."""
        dots = parts.count(".")
        if not dots:
            return self._descend(Meaning(parts[:1]), parts[1:])
        module = found.module
        for _ in range(dots - 1):
            module = module.parent or module
        return self._descend(Meaning(module.name), parts[dots:])

    def exports(self, module: FullName, name: str, seen: tuple[FullName, ...] = ()) -> bool:
        return (*module, name) in self._exported or any(
            name in each.exports
            or any(
                self.exports(self.imported(using, using.parts).name, name, (*seen, module))
                for using in each.reexports
            )
            for each in self.modules.get(module, ())
            if module not in seen
        )

    def mentions(self, code: Code, names: Iterable[str]) -> Iterator[Node]:
        """Each expression that ends in one of `names`, or in another name given to one."""
        pending = list(dict.fromkeys(names))
        for name in pending:
            for leaf in code.named(name):
                node = reference(leaf)
                if node:
                    yield node
                holder = node.parent if node else leaf.parent and leaf.parent.parent
                if holder and (holder.kind == "as" or is_alias(holder)):
                    alias = holder.children[-1 if holder.kind == "as" else 0].name
                    pending += [alias] * (alias not in pending)

    def imports(self, code: Code, names: Collection[FullName]) -> Iterator[tuple[Import, Meaning]]:
        """The entries of import lists that name one of `names`."""
        words = {name[-1] for name in names}
        for module in code.modules:
            for found in (each for group in module.imports.values() for each in group):
                if found.parts[-1] in words:
                    meaning = self.imported(found, found.parts)
                    if meaning.name in names:
                        yield found, meaning


def is_alias(statement: Node) -> bool:
    """`const b = A.c`."""
    return (
        statement.kind == "="
        and bool(statement.parent and statement.parent.kind == "const")
        and bool(statement.children[0].name and statement.children[1].dotted)
    )


def _leftmost(node: Node) -> Node:
    while node.children:
        node = node.children[0]
    return node
