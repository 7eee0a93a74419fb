"""What a package defines at one version. Internals count, since back-ends use them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

from lockstep.adapt.api.methods import ANY, Method, declared_type, type_name
from lockstep.adapt.api.retired import (
    is_deprecation,
    is_for_deprecations,
    is_retired,
    may_warn,
    retired_keywords,
)
from lockstep.adapt.syntax.code import Code, FullName
from lockstep.adapt.syntax.names import Names, is_alias
from lockstep.adapt.syntax.scopes import (
    TYPES,
    call_of,
    definition_of,
    keyword_holder,
    keyword_name,
    macro_name,
    reference,
    signature,
    type_head,
)
from lockstep.adapt.syntax.tree import Node

# `macro name()`, or `@def name begin` by a macro that writes such a one.
_FIELD_LIST = re.compile(rb"(?:macro|@\w+) (\w+)(?:\(\)| begin\b)")


class Surface:
    def __init__(self, package: str, code: Code) -> None:
        self.package, self.code, self.names = package, code, Names(None, code.unrolled())
        self.modules = [module for module in code.modules if module.name[0] == package]

    @cached_property
    def definitions(self) -> dict[FullName, list[Node]]:
        """Without the methods that it adds to functions of other packages, or of a module that
        a macro writes. Such a function stays, whatever becomes of those methods."""
        found = defaultdict(list)
        for module in self.modules:
            for name, statement in module.definitions():
                full = (*module.name, name)
                if name in module.imports:
                    full = self.names.canonical(full)
                if full[0] == self.package and self.is_module(full[:-1]):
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
        leaves = (*self.code.named(name[-1]), *self.code.generated(name[-1]))
        sources = (node for node in leaves if node.source.path.startswith("src/"))
        is_listed_only = {node.parent and node.parent.kind for node in sources} == {"export"}
        meaning = self.names.find(name[:-1], name[-1])
        return is_listed_only and meaning is not None and meaning.name == name

    def declarations_of(self, keyword: str) -> list[Method]:
        """The methods that declare a keyword, with those of other packages' functions."""
        calls = map(keyword_holder, self.named(keyword))
        methods = methods_of([found for call in calls if call and (found := definition_of(call))])
        return [each for each in methods if keyword in each.keywords and not each.is_deprecated]

    def closure_takes(self, keyword: str) -> bool:
        """Whether an anonymous function declares it."""
        for leaf in self.named(keyword):
            entry = leaf
            while entry.parent and entry.parent.kind in ("=", "::"):
                entry = entry.parent
            above = [up.kind for up in islice(entry.ancestors(), 3)]
            is_declared = above[:2] == ["parameters", "tuple"] and entry.start == leaf.start
            if is_declared and above[2] in ("function", "->"):
                return True
        return False

    def extensions(self, word: str) -> set[Method]:
        """The methods that it adds to another package's function."""
        calls = (call_of(node) for node in map(reference, self.named(word)) if node)
        return methods_of([found for call in calls if call and (found := definition_of(call))])

    def named(self, word: str) -> Iterator[Node]:
        """Outside its tests."""
        leaves = chain(self.code.named(word), self.code.generated(word))
        return (leaf for leaf in leaves if self.code.module_of(leaf).name[0] == self.package)

    def is_optional(self, keyword: str) -> bool:
        methods = self.declarations_of(keyword)
        return bool(methods) and not any(keyword in each.required_keywords for each in methods)

    def used(self, module: FullName) -> set[str]:
        """The other packages whose exports a module takes with `using`."""
        usings = (found for each in self.names.modules.get(module, ()) for found in each.usings)
        return {found.parts[0] for found in usings} - {".", self.package}

    @cached_property
    def borrowed(self) -> dict[str, set[str]]:
        """For each other package that it loads, the names that it imports or writes in full."""
        groups = (group for module in self.modules for group in module.imports.values())
        paths = {each.parts for group in groups for each in group}
        packages = {each[0] for each in paths} - {".", "Base", "Core", self.package}
        paths |= {leaf.parent.dotted for p in packages for leaf in self.named(p) if leaf.parent}
        return {p: {each[-1] for each in paths if each[1:] and each[0] == p} for p in packages}

    def reexported(self, module: FullName) -> set[str]:
        lines = (found for each in self.names.modules.get(module, ()) for found in each.reexports)
        return {found.parts[0] for found in lines} - {".", self.package}

    def has_property(self, owner: FullName, word: str) -> bool:
        """Whether a `getproperty` of the type answers to that name, without a warning."""
        methods = (next(filter(signature, n.ancestors()), None) for n in self.named("getproperty"))
        return any(
            each.mentions(owner[-1]) and any(each.named(word)) and not may_warn(each)
            for each in methods
            if each
        )

    def has_label(self, word: str) -> bool:
        """Whether it still has such a field, or reads one, outside its deprecations."""
        return any(
            leaf.parent
            and not is_for_deprecations(leaf.source.path)
            and reference(leaf) is not leaf
            for leaf in self.named(word)
        )

    @cached_property
    def shared_fields(self) -> dict[str, FullName]:
        """The fields that its macros paste into types, each with the macro's name."""
        found: dict[str, FullName] = {}
        for path, data in self.code.files.items():
            for line in _FIELD_LIST.finditer(data) if path.startswith("src/") else ():
                source = self.code.source(path)
                holder = source.root.at(line.start(1)).parent if source else None
                around = (holder, *holder.ancestors()) if holder else ()
                if maker := next((n for n in around if n.kind in ("macro", "macrocall")), None):
                    name = *self.code.module_of(maker).name, f"@{line[1].decode()}"
                    found |= dict.fromkeys(_declarations_in(maker), name)
        return found

    def has_unseen_methods(self, name: FullName) -> bool:
        """As by the package's own `@register Polynomial`, or by `for f in (:name,) @eval`."""
        holders = filter(None, (leaf.parent for leaf in self.named(name[-1])))
        return any(macro_name(e) in self._by_word or self._gets_methods(e) for e in holders)

    def _gets_methods(self, symbol: Node) -> bool:
        """Whether a loop runs over it, and defines methods that could not be written out."""
        loops = [up for up in symbol.ancestors() if up.kind == "for"]
        if symbol.kind != "quote" or not any(symbol in each.children[0] for each in loops):
            return False
        return _defines_by_hole(self.code.module_of(symbol).loops.get(loops[-1]) or loops[-1])

    def unread_loops(self, module: FullName) -> list[Node]:
        """Those that define names which only running them would tell."""
        loops = (each for m in self.names.modules.get(module, ()) for each in m.loops.items())
        return [loop for loop, made in loops if not made or _defines_by_hole(made)]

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

    def methods(self, name: FullName) -> set[Method]:
        """A second name for one of its types has that type's constructors."""
        own = methods_of(self.definitions.get(name, []))
        if not (target := self.type_behind(name)):
            return own
        line = self.definitions[name][0]
        has, gives = (len(each.children[1:]) * (each.kind == "curly") for each in line.children)
        shared = methods_of(self.definitions[target])
        if not gives:
            return own | shared
        return own | {each._replace(braces=has) for each in shared if each.braces == gives}

    def type_behind(self, name: FullName) -> FullName:
        """The `B` of `const A = B{2}`, if that is one of its own types."""
        line = next(iter(self.definitions.get(name, ())), None)
        if not line or not (aliased_type(line) or is_alias(line)):
            return ()
        written = line.children[1]
        meaning = self.names.resolve(
            (aliased_type(line) and written.children[0]) or written, self.code
        )
        is_own = meaning and meaning.name in self.definitions and self.names.is_type(meaning.name)
        return meaning.name if meaning and is_own else ()


def _declarations_in(macro: Node) -> list[str]:
    """Each `name::Type` that is a statement of its own."""
    typed = (each for each in macro.walk() if each.kind == "::" and each.children[0].name)
    return [keyword_name(each) for each in typed if each.parent and each.parent.kind == "block"]


def _defines_by_hole(code: Node) -> bool:
    """As `$f(x) = ...`, `const $T = ...` and `struct $T end` do."""
    for hole in (each for each in code.walk() if each.kind == "$"):
        named = call_of(hole) or hole
        holder = named.parent
        is_first = holder and holder.children[0] is named
        if definition_of(named) or (is_first and holder and holder.kind in ("=", "<:", *TYPES)):
            return True
    return False


def methods_of(definitions: list[Node]) -> set[Method]:
    """With the constructors that Julia and `@kwdef` write."""
    methods = set()
    for head in heads(definitions):
        method, definition = Method.of(head), definition_of(head)
        assert definition
        # A method with a deprecated keyword counts as two, of which one is deprecated.
        if unwanted := retired_keywords(definition, method.keywords):
            methods.add(method._replace(keywords=method.keywords - {*unwanted}))
        methods.add(method._replace(is_deprecated=bool(unwanted) or is_retired(definition)))
    structs = (each for each in definitions if each.kind == "struct")
    return methods | {method for each in structs for method in _constructors(each)}


def _constructors(struct: Node) -> Iterator[Method]:
    own, none = fields([struct]), frozenset[str]()
    variables = {
        (each.children or [each])[0].name: type_name(each.children[1]) if each.kind == "<:" else ANY
        for each in type_head(struct).children[1:]
    }
    if not heads([struct]):
        plain = Method((ANY,) * len(own), tuple(own), len(own), False, none, none, False)
        yield plain._replace(is_implicit=True, braces=len(variables))
        if variables:
            # Where the parameters are inferred, the arguments are not converted.
            types = tuple(variables.get(name, name) for name in map(declared_type, own.values()))
            yield plain._replace(is_implicit=True, types=types)
    if struct.parent and macro_name(struct.parent) == "@kwdef":
        required = frozenset(name for name, field in own.items() if field.kind != "=")
        for braces in {0, len(variables)}:
            yield Method((), (), 0, False, frozenset(own), required, False, braces=braces)


def aliased_type(definition: Node) -> Node | None:
    """The `B{T, 2}` of `const A{T} = B{T, 2}`."""
    is_constant = definition.kind == "=" and definition.parent and definition.parent.kind == "const"
    is_curly = is_constant and definition.children[1].kind == "curly"
    return definition.children[1] if is_curly else None


def heads(definitions: list[Node]) -> list[Node]:
    inner = [node for each in definitions if each.kind == "struct" for node in _members(each)]
    return [head for each in definitions + inner if (head := signature(each))]


def fields(definitions: list[Node]) -> dict[str, Node]:
    members = (m for each in definitions if each.kind == "struct" for m in _members(each))
    # A macro may let a field be declared by a bound, as `x <: Real`.
    names = ((keyword_name(m.children[0] if m.kind == "<:" else m), m) for m in members)
    return {name: member for name, member in names if name and not signature(member)}


def _members(struct: Node) -> Iterator[Node]:
    for member in struct.children[-1].children:
        while member.kind in ("const", "doc", "macrocall"):
            member = member.children[-1]
        yield member
