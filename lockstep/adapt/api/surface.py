"""What a package defines at one version. Internals count, since back-ends use them."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from lockstep.adapt.api.deprecations import is_deprecation
from lockstep.adapt.api.methods import ANY, Method, type_name
from lockstep.adapt.syntax.code import Code, FullName
from lockstep.adapt.syntax.names import Names
from lockstep.adapt.syntax.scopes import TYPES, definition_of, keyword_name, macro_name, signature
from lockstep.adapt.syntax.tree import Node

# The supertypes in Base that signatures are most often widened to.
_IN_BASE = {
    **dict.fromkeys(("Vector", "Matrix", "AbstractVector", "AbstractMatrix"), ("AbstractArray",)),
    **dict.fromkeys(("Int", "Int64", "UInt", "Integer"), ("Integer", "Real", "Number")),
    **dict.fromkeys(("Float64", "AbstractFloat", "Real"), ("AbstractFloat", "Real", "Number")),
    "NTuple": ("Tuple",),
}


class Surface:
    def __init__(self, package: str, code: Code) -> None:
        self.package, self.code, self.names = package, code, Names(None, code)

    @cached_property
    def definitions(self) -> dict[FullName, list[Node]]:
        """Without the methods that it adds to other packages' functions."""
        found = defaultdict(list)
        for module in self.code.modules:
            for name, statement in module.definitions() if module.name[0] == self.package else ():
                full = (*module.name, name)
                if name in module.imports:
                    full = self.names.canonical(full)
                if full[0] == self.package:
                    found[full].append(statement)
        return dict(found)

    def keywords(self, names: Iterable[FullName]) -> set[str]:
        """That the methods of these functions declare, unless those are deprecated."""
        methods = (each for name in names for each in self.methods(name))
        return {key for each in methods if not each.is_deprecated for key in each.keywords}

    def has(self, name: FullName) -> bool:
        return name in self.definitions or self.names.find(name[:-1], name[-1]) is not None

    def has_only_exported(self, name: FullName) -> bool:
        """An `export` can outlive its definition, since Julia does not check it."""
        sources = (
            node for node in self.code.named(name[-1]) if node.source.path.startswith("src/")
        )
        is_listed_only = {node.parent and node.parent.kind for node in sources} == {"export"}
        meaning = self.names.find(name[:-1], name[-1])
        return is_listed_only and meaning is not None and meaning.name == name

    def declarations_of(self, keyword: str) -> list[Method]:
        """The methods that declare a keyword, with those of other packages' functions."""
        holders = (
            next((up for up in leaf.ancestors() if up.kind == "call"), None)
            for leaf in self.code.named(keyword)
            if self.code.module_of(leaf).name[0] == self.package
        )
        definitions = {call: definition_of(call) for call in holders if call}
        live = (call for call, each in definitions.items() if each and not is_retired(each))
        return [method for method in map(Method.of, live) if keyword in method.keywords]

    def is_optional(self, keyword: str) -> bool:
        methods = self.declarations_of(keyword)
        return bool(methods) and not any(keyword in each.required_keywords for each in methods)

    def used(self, module: FullName) -> set[str]:
        """The other packages whose exports a module takes with `using`."""
        usings = (found for each in self.names.modules.get(module, ()) for found in each.usings)
        return {found.parts[0] for found in usings} - {".", self.package}

    def has_unseen_methods(self, name: FullName) -> bool:
        """Whether it is handed to one of the package's macros, as in `@register Polynomial`."""
        calls = (
            leaf.parent
            for leaf in self.code.named(name[-1])
            if self.code.module_of(leaf).name[0] == self.package
        )
        return any(call and macro_name(call) in self._by_word for call in calls)

    def is_module(self, name: FullName) -> bool:
        return name in self.names.modules

    def is_retired(self, name: FullName) -> bool:
        """Whether all that is left of it is deprecated."""
        found = self.definitions.get(name, ())
        return bool(found) and all(is_deprecation(each) or is_retired(each) for each in found)

    def guess(self, parts: tuple[str, ...]) -> FullName | None:
        """What a name means where no import can be seen, as in a doc example."""
        if parts[0] == self.package:
            return self.names.canonical(parts)
        found = [name for name in self._by_word.get(parts[-1], ()) if name[-len(parts) :] == parts]
        return min(found, key=len, default=None)

    @cached_property
    def _by_word(self) -> dict[str, list[FullName]]:
        found = defaultdict(list)
        for name in self.definitions:
            found[name[-1]].append(name)
        return found

    def is_subtype(self, narrow: str, wide: str) -> bool:
        """By the names of the types, as far as the package declares them."""
        accepted = {member for name in wide.split("|") for member in self._members(name)}
        return all(
            accepted
            & {
                word
                for each in self._supertypes(member)
                for word in (each, f"Abstract{each}", *_IN_BASE.get(each, ()))
            }
            for name in narrow.split("|")
            for member in ([name] if name in accepted else self._members(name)[1:] or [name])
        )

    def _members(self, name: str) -> list[str]:
        """The name and, for an alias or a union, what it stands for."""
        found = (
            each for each in self._declarations(name) if each.kind == "=" and not signature(each)
        )
        return [name, *(word for each in found for word in type_name(each.children[1]).split("|"))]

    def _supertypes(self, name: str) -> list[str]:
        found = [name]
        for each in found:
            headers = (node.children[0] for node in self._declarations(each) if node.kind in TYPES)
            found += {type_name(head.children[1]) for head in headers if head.kind == "<:"} - {
                *found
            }
        return found

    def _declarations(self, word: str) -> list[Node]:
        return [node for name in self._by_word.get(word, ()) for node in self.definitions[name]]

    def methods(self, name: FullName) -> set[Method]:
        """With the constructors that Julia and `@kwdef` write."""
        definitions = self.definitions.get(name, [])
        methods = {
            Method.of(head)._replace(is_deprecated=is_retired(each))
            for each in definitions
            for head in heads([each])
        }
        none: frozenset[str] = frozenset()
        for struct in (each for each in definitions if each.kind == "struct"):
            own = fields([struct])
            if not heads([struct]):
                plain = Method((ANY,) * len(own), tuple(own), len(own), False, none, none, False)
                methods.add(plain._replace(is_implicit=True))
            if struct.parent and macro_name(struct.parent) == "@kwdef":
                required = frozenset(name for name, field in own.items() if field.kind != "=")
                methods.add(Method((), (), 0, False, frozenset(own), required, False))
        return set() if all(map(is_deprecation, definitions)) else methods


def is_retired(definition: Node) -> bool:
    """The ways to deprecate without `@deprecate`: a warning, or a file kept for the purpose."""
    is_filed = is_for_deprecations(definition.source.path)
    return not is_deprecation(definition) and (is_filed or any(definition.named("depwarn")))


def is_for_deprecations(path: str) -> bool:
    return posixpath.basename(path).startswith("deprecat")


def heads(definitions: list[Node]) -> list[Node]:
    inner = [node for each in definitions if each.kind == "struct" for node in _members(each)]
    return [head for each in definitions + inner if (head := signature(each))]


def fields(definitions: list[Node]) -> dict[str, Node]:
    members = (m for each in definitions if each.kind == "struct" for m in _members(each))
    return {keyword_name(m): m for m in members if keyword_name(m) and not signature(m)}


def _members(struct: Node) -> Iterator[Node]:
    for member in struct.children[-1].children:
        while member.kind in ("const", "doc", "macrocall"):
            member = member.children[-1]
        yield member
