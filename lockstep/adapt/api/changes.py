"""How an upstream's definitions differ between two versions."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import islice

from lockstep.adapt.api import affected
from lockstep.adapt.api.deprecations import Deprecation, new_deprecations
from lockstep.adapt.api.methods import Method
from lockstep.adapt.api.surface import Surface, aliased_type, fields, heads
from lockstep.adapt.api.types import Types
from lockstep.adapt.syntax.code import Code, FullName
from lockstep.adapt.syntax.names import is_alias
from lockstep.adapt.syntax.scopes import (
    TYPES,
    is_local,
    reference,
    signature,
    type_head,
)
from lockstep.adapt.syntax.tree import Node, word_of

Renames = Mapping[str, str]  # names as a rule writes them: `Runtime.link`

# A shorter definition, such as `f() = 1`, is like another by chance.
_TELLING_BYTES = 20


class ApiDiff:
    def __init__(self, package: str, old: Code, new: Code) -> None:
        self.package, self.old, self.new = package, Surface(package, old), Surface(package, new)
        self.types = Types(None, new, old)

    def full(self, name: str) -> FullName:
        """Of a name as a rule writes it: `Runtime.link`."""
        *modules, word = name.removesuffix("..").split(".")
        return (self.package, *modules, word or "..")

    @cached_property
    def deprecations(self) -> list[Deprecation]:
        return new_deprecations(self.old, self.new)

    @cached_property
    def removed(self) -> dict[FullName, None]:
        new = self.new
        undefined = (name for name in self.old.definitions if name not in new.definitions)
        missing = (name for name in undefined if not new.has(name) or new.has_only_exported(name))
        unseen = self._may_be_generated, self._may_be_passed_on
        return dict.fromkeys(name for name in missing if not any(may(name) for may in unseen))

    @cached_property
    def gone(self) -> dict[FullName, None]:
        """Removed, or left only as a deprecation."""
        retired = (n for n in self.edited if self.new.is_retired(n) and not self.old.is_retired(n))
        # The first method of a function that others extend may be one that only complains.
        had_code = (n for n in retired if any(map(has_code, self.old.definitions[n])))
        return self.removed | dict.fromkeys(had_code)

    @cached_property
    def unexported(self) -> list[FullName]:
        """Its own names, and those that it passed on from other packages."""
        old, new = self.old, self.new
        exported = [(*each.name, word) for each in old.modules for word in sorted(each.exports)]
        exported += [name for name in old.definitions if old.names.exports(name[:-1], name[-1])]

        def is_hidden(name: FullName) -> bool:
            if name in new.definitions:
                return True
            is_there = new.has(name) or (name not in old.definitions and new.used(name[:-1]))
            is_free = name[-1] in new.code.parser.base_names or self._gained_reexports(name[:-1])
            return bool(is_there) and not (is_free or self._may_be_generated(name))

        lost = (name for name in exported if not new.names.exports(name[:-1], name[-1]))
        return [name for name in dict.fromkeys(lost) if name not in self.gone and is_hidden(name)]

    @cached_property
    def reshaped(self) -> list[FullName]:
        """The edited types, and the functions whose signatures were edited."""
        old, new = self.old.definitions, self.new.definitions
        return [
            name
            for name in self.edited
            if fields(old[name]) or _text(heads(old[name])) != _text(heads(new.get(name, [])))
        ]

    @cached_property
    def lost_keywords(self) -> frozenset[str]:
        """That no method declares any more. Calls reach them through any `kwargs...`."""
        old, new, names = self.old, self.new, self.reshaped
        suspects = old.keywords(names) - new.keywords([*names, *self.arrived])
        undeclared = (each for each in suspects if not new.declarations_of(each))
        return frozenset(each for each in undeclared if not new.closure_takes(each))

    def lost_fields(self, renames: Renames) -> list[tuple[FullName, FullName, str]]:
        """Each after its type's old and new name. The least internal type comes first."""
        found = []
        for name in sorted(self.reshaped, key=len):
            label = ".".join(name[1:])
            heir = self.full(renames.get(label, label))
            now = self.new.definitions.get(heir, [])
            lost = [f for f in fields(self.old.definitions[name]) if f not in fields(now)]
            if any(each.kind == "struct" for each in now):
                found += [(name, heir, f) for f in lost if not self.new.has_property(heir, f)]
            elif now:  # an alias of another type, perhaps
                found += [(name, heir, f) for f in lost if not self.new.has_label(f)]
        return found

    @cached_property
    def lost_shared_fields(self) -> dict[str, FullName]:
        """Those that a macro gave to the types which call it. Each with that macro."""
        was, now = self.old.shared_fields, self.new.shared_fields
        return {f: was[f] for f in was if f not in now and not self.new.has_label(f)}

    @cached_property
    def lost_imports(self) -> dict[FullName, str]:
        """Names that it took from another package and no longer does. Each with that package."""
        found: dict[FullName, str] = {}
        for module in (each for each in self.old.code.modules if each.name[0] == self.package):
            for word in module.imports if self.new.is_module(module.name) else ():
                name, origin = (*module.name, word), self.old.names.canonical((*module.name, word))
                is_foreign = origin[1:] and origin[0] not in (self.package, "Base", "Core")
                # A `using` of that package brings only what it exports.
                is_brought = origin[0] in self.new.used(module.name) and word[0] != "_"
                if is_foreign and not (is_brought or self.new.has(name)):
                    found |= {} if self._may_be_passed_on(name) else {name: origin[0]}
        return found

    @cached_property
    def moving_words(self) -> frozenset[bytes]:
        """The names that went or came."""
        return frozenset(word_of(name[-1]) for name in (*self.gone, *self.arrived))

    def is_touched(self, name: FullName, function: str) -> bool:
        """Whether there is a reason for calls of `function` that involve `name` to change."""
        is_unseen = name not in self.old.definitions  # made by a macro
        is_extended = word_of(function.rpartition(".")[2]) in self.extended
        return is_unseen or is_extended or name in self.edited

    @cached_property
    def edited(self) -> dict[FullName, None]:
        now = self.new.definitions
        return dict.fromkeys(
            name
            for name, was in self.old.definitions.items()
            if _text(was) != _text(now.get(name, []))
        )

    @cached_property
    def extended(self) -> frozenset[bytes]:
        """The functions of Base that lost one of the package's methods."""
        pattern = re.compile(rb"(?m)^\s*(?:@\w+ |function )*Base\.([A-Za-z][\w!]*)(\(.*)")
        was, now = (
            {
                m
                for p, data in side.code.files.items()
                if p.startswith("src/")
                for m in pattern.findall(data)
            }
            for side in (self.old, self.new)
        )
        return frozenset(name for name, _ in was - now)

    @cached_property
    def arrived(self) -> list[FullName]:
        return [name for name in self.new.definitions if name not in self.old.definitions]

    @cached_property
    def _arrivals(self) -> dict[object, list[FullName]]:
        """By their last word however it is spelt, and by their code or docs less that word."""
        found: dict[object, list[FullName]] = defaultdict(list)
        for name in self.arrived:
            found[_plain_spelling(name)].append(name)
            found[_shape(name, self.new.definitions[name])].append(name)
            found[_documentation(name, self.new.definitions[name])].append(name)
        return found

    def may_be_in_a_loop(self, definition: Node) -> bool:
        """Whether a loop made it, in a module with a new loop that cannot be written out."""
        if not definition.source.maker:
            return False
        module = self.old.code.module_of(definition).name
        had, has = (_text(side.unread_loops(module)) for side in (self.old, self.new))
        return bool(set(has) - set(had))

    def _may_be_generated(self, name: FullName) -> bool:
        """As by `for f in (:name, ...) @eval`, where the loop cannot be followed."""
        was = self.old.definitions.get(name, ())
        if was and all(map(self.may_be_in_a_loop, was)):
            return True
        symbol = re.compile(rb"(?<![:\w]):" + re.escape(word_of(name[-1])) + rb"(?![\w!])")
        modules = self.new.names.modules.get(name[:-1], ())
        texts = (module.code.files[path] for module in modules for path in module.files)
        return any(b"@eval" in text and symbol.search(text) for text in texts)

    def _may_be_passed_on(self, name: FullName) -> bool:
        """From a package that was split off: the module has a new `using`, and still names it.

        Its tests may be what names it, if they take it from the module.
        """
        new, (*_, word) = self.new, name
        has_new_using = new.used(name[:-1]) - self.old.used(name[:-1])
        if not has_new_using or word in new.code.parser.base_names:
            return False
        uses = [n for n in map(reference, new.code.named(word)) if n and not is_local(word, n)]
        takers = [n for n in uses if (to := new.names.resolve(n, new.code)) and to.name == name]
        uses = [each for each in uses if not each.children or each in takers]
        if uses and self._gained_reexports(name[:-1]):
            return True
        if any(new.code.module_of(each) in new.names.modules[name[:-1]] for each in uses):
            return True
        takers += [found.entry for found, _ in new.names.imports(new.code, [name])]
        # A file that the suite no longer includes can name anything.
        return any(new.code.module_of(each).name[0] == "test/runtests.jl" for each in takers)

    def lost_reexports(self, module: FullName) -> set[str]:
        """The packages whose exports it passed on, unless another may have taken their place."""
        if not self.new.is_module(module) or self._gained_reexports(module):
            return set()
        return self.old.reexported(module) - self.new.reexported(module)

    def _gained_reexports(self, module: FullName) -> set[str]:
        return self.new.reexported(module) - self.old.reexported(module)

    def is_constant(self, name: FullName) -> bool:
        """Of an old name: no function, and no type that takes parameters."""
        was = self.old.definitions.get(name, [])
        return not was or not (_parameter_list(was) or signature(was[0]))

    def is_same_type(self, name: FullName, heir: FullName) -> bool:
        """Whether `name{...}` and `heir{...}` mean the same, going by their declarations."""
        was, now = self.old.definitions.get(name), self.new.definitions.get(heir)
        if not (was and now) or heir in self.gone:
            return False
        old, new = (_text(_parameter_list(each)) for each in (was, now))
        have_moved = old != new and sorted(old) == sorted(new)
        is_alike = len(old) == len(new) and type_among(was).kind == type_among(now).kind
        return is_alike and not have_moved

    def are_interchangeable(self, name: FullName, heir: FullName) -> bool:
        """Whether the one can be written for the other, going by their definitions."""
        was, now = self.old.definitions.get(name), self.new.definitions.get(heir)
        if not (was and now):
            return True  # a macro writes it
        if len({(_is_type(each), len(_parameter_list(each))) for each in (was, now)}) > 1:
            return False
        old, new = self.old.methods(name), self.new.methods(heir)
        is_fit = not (old and new) or any(a.overlaps(b) for a in old for b in new)
        return is_fit and (name[-1][0] == "@") == (heir[-1][0] == "@")

    def evident_heir(self, name: FullName) -> tuple[FullName, Node, Node] | None:
        """What a name that is gone became, where the definitions alone say so. With both."""
        if name not in self.gone:
            return None
        was = self.old.definitions[name]
        shape = _shape(name, was)
        found = self._arrivals.get(_plain_spelling(name), [])
        if not found and (len(shape) >= _TELLING_BYTES or aliased_type(was[0])):
            found = self._arrivals.get(shape, [])
        if not found and len(doc := _documentation(name, was)) >= 2 * _TELLING_BYTES:
            found = [
                each for each in self._arrivals.get(doc, []) if self.are_interchangeable(name, each)
            ]
        if not found and is_alias(was[0]):
            meaning = self.old.names.resolve(was[0].children[1], self.old.code)
            found = [meaning.name] if meaning and meaning.name in self.new.definitions else []
        if len(found) != 1:
            return None
        return found[0], head_of(was[0]), head_of(self.new.definitions[found[0]][0])

    def no_longer_fits(self, call: Node, name: FullName, heir: FullName, renames: Renames) -> bool:
        """Whether every method that could take this call is gone."""
        was, now = self.methods(name, heir, renames)
        fates = affected.fates_of(was, now, call, self.types) if call.kind != "curly" else {}
        return {*fates.values()} == {True}

    def is_only_taker(self, name: FullName, head: Node) -> bool:
        """Whether no other method, old or new, could take the calls of this deleted one."""
        method, was = Method.of(head), self.old.definitions[name]
        rivals = [Method.of(each) for each in heads(was) if each is not head]
        rivals += [*self.old.methods(name) - {method}, *self.new.methods(name)]
        is_seen = name in self.removed or self.new.methods(name)
        return bool(is_seen) and not any(method.overlaps(each) for each in rivals)

    def methods(
        self, name: FullName, heir: FullName, renames: Renames
    ) -> tuple[set[Method], set[Method]]:
        """Renames come first, or one renamed type would change every signature that has it."""
        words = {old.rpartition(".")[2]: new.rpartition(".")[2] for old, new in renames.items()}
        return {each.renamed(words) for each in self.old.methods(name)}, self.new.methods(heir)


def _plain_spelling(name: FullName) -> str:
    """The same for `monomialtype` and `monomial_type`. A type's capital still tells it apart."""
    return name[-1][0] + name[-1][1:].replace("_", "").casefold()


def _text(definitions: list[Node]) -> list[bytes]:
    return [each.text for each in definitions]


def _shape(name: FullName, definitions: list[Node]) -> bytes:
    text = b"".join(b"".join(each.text.split()) for each in definitions)
    return text.replace(word_of(name[-1]), b"")


def _documentation(name: FullName, definitions: list[Node]) -> bytes:
    docs = (each for each in map(documented, definitions) if each.kind == "doc")
    return _shape(name, [each.children[0] for each in docs])


def documented(definition: Node) -> Node:
    """With its docstring, if it has one."""
    return next((up for up in islice(definition.ancestors(), 2) if up.kind == "doc"), definition)


def has_code(definition: Node) -> bool:
    """Unlike `function f end`."""
    return definition.kind != "function" or signature(definition) is not None


def _is_type(definitions: list[Node]) -> bool:
    return any(each.kind in TYPES for each in definitions)


def _parameter_list(definitions: list[Node]) -> list[Node]:
    """Of a type or of an alias."""
    head = head_of(type_among(definitions))
    return head.children[1:] if head.kind == "curly" else []


def head_of(definition: Node) -> Node:
    is_type = definition.kind in ("struct", "abstract", "primitive")
    return type_head(definition) if is_type else signature(definition) or definition.children[0]


def type_among(definitions: list[Node]) -> Node:
    return next(
        (each for each in definitions if each.kind in ("struct", "abstract")), definitions[0]
    )
