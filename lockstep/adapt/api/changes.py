"""How an upstream's definitions differ between two versions."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import NamedTuple

from lockstep.adapt.api import affected
from lockstep.adapt.api.deprecations import Deprecation, new_deprecations
from lockstep.adapt.api.methods import Method
from lockstep.adapt.api.surface import Surface, fields, heads, is_for_deprecations, is_retired
from lockstep.adapt.syntax.code import Code, FullName
from lockstep.adapt.syntax.names import Meaning, is_alias
from lockstep.adapt.syntax.scopes import (
    is_local,
    reference,
    signature,
    type_head,
)
from lockstep.adapt.syntax.tree import Node, word_of

Renames = Mapping[str, str]  # names as a rule writes them: `Runtime.link`

# A shorter definition, such as `f() = 1`, is like another by chance.
_TELLING_BYTES = 20
_SIGNATURES_SHOWN = 3


class ApiChange(NamedTuple):
    name: FullName
    description: str
    affects: Callable[[Node, Meaning], bool] = lambda node, meaning: True
    is_removal: bool = False  # code that uses it cannot run any more
    heir: FullName = ()  # its new name
    lost_fields: tuple[str, ...] = ()  # then the places to change are where these are read


class ApiDiff:
    def __init__(self, package: str, old: Code, new: Code) -> None:
        self.package, self.old, self.new = package, Surface(package, old), Surface(package, new)

    def full(self, name: str) -> FullName:
        """Of a name as a rule writes it: `Runtime.link`."""
        return (self.package, *name.split("."))

    @cached_property
    def deprecations(self) -> list[Deprecation]:
        return new_deprecations(self.package, self.old.code, self.new.code)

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
        return self.removed | dict.fromkeys(retired)

    @cached_property
    def unexported(self) -> list[FullName]:
        before, after = self.old.names, self.new.names
        return [
            name
            for name in self.old.definitions
            if before.exports(name[:-1], name[-1]) and not after.exports(name[:-1], name[-1])
            if name not in self.gone
        ]

    @cached_property
    def lost_keywords(self) -> frozenset[str]:
        """That no method declares any more. Calls reach them through any `kwargs...`."""
        old, new = self.old, self.new
        names = [
            name
            for name in self.edited
            if fields(was := old.definitions[name])
            or _text(heads(was)) != _text(heads(new.definitions.get(name, [])))
        ]
        suspects = old.keywords(names) - new.keywords([*names, *self._arrived])
        return frozenset(each for each in suspects if not new.declarations_of(each))

    @cached_property
    def lost_fields(self) -> dict[str, FullName]:
        """Whose name the new source has nowhere, as a field or after a dot. Each with its type."""
        types = sorted(self.edited, key=len, reverse=True)  # so that the least internal is named
        had = {field: name for name in types for field in fields(self.old.definitions[name])}
        kept = {field for each in self.new.definitions.values() for field in fields(each)}
        files = self.new.code.files
        source = b"\n".join(
            files[p] for p in files if p.startswith("src/") and not is_for_deprecations(p)
        )
        return {
            field: name
            for field, name in had.items()
            if field not in kept
            and not re.search(rb"[.:]%s(?![\w!])" % re.escape(word_of(field)), source)
        }

    @cached_property
    def lost_imports(self) -> dict[FullName, str]:
        """Names that it took from another package and no longer does. Each with that package."""
        found: dict[FullName, str] = {}
        for module in (each for each in self.old.code.modules if each.name[0] == self.package):
            for word in module.imports if self.new.is_module(module.name) else ():
                name, origin = (*module.name, word), self.old.names.canonical((*module.name, word))
                is_foreign = origin[1:] and origin[0] not in (self.package, "Base", "Core")
                if is_foreign and origin[0] not in self.new.used(module.name):
                    found |= {} if self.new.has(name) else {name: origin[0]}
        return found

    @cached_property
    def moving_words(self) -> frozenset[bytes]:
        """The names that went or came."""
        return frozenset(word_of(name[-1]) for name in (*self.gone, *self._arrived))

    def is_touched(self, name: FullName, function: str) -> bool:
        """Whether there is a reason for calls of `function` that involve `name` to change."""
        is_unseen = name not in self.old.definitions  # made by a macro
        is_extended = word_of(function.rpartition(".")[2]) in self._extended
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
    def _extended(self) -> frozenset[bytes]:
        """The functions of Base that lost one of the package's methods."""
        pattern = re.compile(rb"(?m)^\s*(?:@\w+ |function )*Base\.([\w!]+)(\(.*)")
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
    def _arrived(self) -> list[FullName]:
        return [name for name in self.new.definitions if name not in self.old.definitions]

    @cached_property
    def _arrivals(self) -> dict[object, list[FullName]]:
        """By their last word however it is spelt, and by their definitions less that word."""
        found: dict[object, list[FullName]] = defaultdict(list)
        for name in self._arrived:
            found[_plain_spelling(name)].append(name)
            found[_shape(name, self.new.definitions[name])].append(name)
        return found

    def _may_be_generated(self, name: FullName) -> bool:
        """As by `for f in (:name, ...) @eval`, which cannot be followed."""
        symbol = re.compile(rb"(?<![:\w]):" + re.escape(word_of(name[-1])) + rb"(?![\w!])")
        modules = self.new.names.modules.get(name[:-1], ())
        texts = (module.code.files[path] for module in modules for path in module.files)
        return any(b"@eval" in text and symbol.search(text) for text in texts)

    def _may_be_passed_on(self, name: FullName) -> bool:
        """From a package that was split off: the module has a new `using`, and still names it."""
        if not self.new.used(name[:-1]) - self.old.used(name[:-1]):
            return False
        modules = self.new.names.modules[name[:-1]]
        uses = filter(reference, self.new.code.named(name[-1]))
        return any(
            self.new.code.module_of(n) in modules and not is_local(name[-1], n) for n in uses
        )

    def evident_heir(self, name: FullName) -> tuple[FullName, Node, Node] | None:
        """What a name that is gone became, where the definitions alone say so. With both."""
        if name not in self.gone:
            return None
        was = self.old.definitions[name]
        shape = _shape(name, was)
        found = self._arrivals.get(_plain_spelling(name), [])
        if not found and len(shape) >= _TELLING_BYTES:
            found = self._arrivals.get(shape, [])
        if not found and is_alias(was[0]):
            meaning = self.old.names.resolve(was[0].children[1], self.old.code)
            found = [meaning.name] if meaning and meaning.name in self.new.definitions else []
        if len(found) != 1:
            return None
        return found[0], _head(was[0]), _head(self.new.definitions[found[0]][0])

    def no_longer_fits(self, call: Node, name: FullName, heir: FullName, renames: Renames) -> bool:
        """Whether every method that could take this call is gone."""
        was, now = self._methods(name, heir, renames)
        return call.kind != "curly" and {*affected.fates_of(was, now, call, self.new).values()} == {
            True
        }

    def is_only_taker(self, name: FullName, head: Node) -> bool:
        """Whether no other method, old or new, could take the calls of this deleted one."""
        method, was = Method.of(head), self.old.definitions[name]
        rivals = [Method.of(each) for each in heads(was) if each is not head]
        rivals += [*self.old.methods(name) - {method}, *self.new.methods(name)]
        is_seen = name in self.removed or self.new.methods(name)
        return bool(is_seen) and not any(method.overlaps(each) for each in rivals)

    def _methods(
        self, name: FullName, heir: FullName, renames: Renames
    ) -> tuple[set[Method], set[Method]]:
        """Renames come first, or one renamed type would change every signature that has it."""
        words = {old.rpartition(".")[2]: new.rpartition(".")[2] for old, new in renames.items()}
        return {each.renamed(words) for each in self.old.methods(name)}, self.new.methods(heir)

    def changes(self, renames: Renames) -> list[ApiChange]:
        found = list(_deprecated(self.deprecations))
        for name, was in self.old.definitions.items():
            if label := renames.get(".".join(name[1:])):
                heir = self.full(label)
                is_move = heir[-1] == name[-1]
                fate = f"moved to {'.'.join(heir[:-1])}" if is_move else f"was renamed to {label}"
                renamed = ApiChange(name, fate, is_removal=name in self.removed, heir=heir)
                found += [
                    renamed._replace(
                        description=f"{fate} and {each.description}", affects=each.affects
                    )
                    for each in self.signature_changes(name, heir, renames)
                    if not each.lost_fields
                ]
                found.append(renamed)
                continue
            if name in self.removed:
                found.append(ApiChange(name, "was removed", is_removal=True))
                continue
            if name in self.unexported:
                found.append(ApiChange(name, "is no longer exported", affected.is_by_export, True))
            meaning = self.new.names.find(name[:-1], name[-1]) if name in self.edited else None
            if meaning and (now := self.new.definitions.get(meaning.name)):
                found += self.signature_changes(name, meaning.name, renames)
                if all(map(is_retired, now)) and not any(map(is_retired, was)):
                    found.append(ApiChange(name, f"is deprecated, in {now[0].source.path}"))
        return found

    def signature_changes(
        self, name: FullName, heir: FullName, renames: Renames
    ) -> Iterator[ApiChange]:
        old, new = self.old.definitions.get(name, []), self.new.definitions.get(heir, [])
        was, now = self._methods(name, heir, renames)
        if was and now and was != now and not self.new.has_unseen_methods(heir):
            fresh = [head for head in heads(new) if Method.of(head) not in was] or heads(new)
            shown = " or ".join(f"`{_one_line(head)}`" for head in fresh[:_SIGNATURES_SHOWN])
            shown += f", among {len(now)} methods" * (len(now) > len(fresh[:_SIGNATURES_SHOWN]))
            description = f"changed its signature, and is now {shown}" if fresh else ""
            breaks = partial(affected.breaks, was, now, self.new)
            yield ApiChange(name, description or "changed its fields", breaks)
            live = {each for each in now if not each.is_deprecated or each in was}
            if live and live != now:
                description = f"is deprecated in this form, and is now {shown}"
                yield ApiChange(name, description, partial(affected.breaks, was, live, self.new))
        if fields(new) and (lost := [field for field in fields(old) if field not in fields(new)]):
            yield ApiChange(name, f"lost the field {', '.join(lost)}", lost_fields=tuple(lost))
        if (before := _type_parameters(old)) and (after := _type_parameters(new)):
            pairs = enumerate(zip(before, after, strict=False))
            moved = (at for at, (a, b) in pairs if a != b and (a in after or b in before))
            kept = next(moved, len(after))
            description = (
                f"changed its type parameters, and is now `{_one_line(_head(_type(new)))}`"
            )
            yield ApiChange(
                name, description, partial(affected.gives_parameters, kept, len(before), len(after))
            )


def _deprecated(deprecations: list[Deprecation]) -> Iterator[ApiChange]:
    """Where only types tell two deprecated methods apart, a call gets both replacements."""
    for each in deprecations:
        methods = [other for other in deprecations if other.name == each.name]
        verb = "was removed, after it was deprecated" if each.is_expired else "is deprecated"
        rivals = dict.fromkeys(
            f"`{other.replacement}`"
            for other in methods
            if not (other.method and each.method) or other.method.overlaps(each.method)
        )
        shown = " or ".join(list(rivals)[:_SIGNATURES_SHOWN])
        affects = partial(affected.calls, each.method)
        yield ApiChange(each.name, f"{verb} for {shown}", affects, each.is_expired, each.heir)


def _plain_spelling(name: FullName) -> str:
    """The same for `monomialtype` and `monomial_type`. A type's capital still tells it apart."""
    return name[-1][0] + name[-1][1:].replace("_", "").casefold()


def _text(definitions: list[Node]) -> list[bytes]:
    return [each.text for each in definitions]


def _shape(name: FullName, definitions: list[Node]) -> bytes:
    text = b"".join(b"".join(each.text.split()) for each in definitions)
    return text.replace(word_of(name[-1]), b"")


def _head(definition: Node) -> Node:
    is_type = definition.kind in ("struct", "abstract", "primitive")
    return type_head(definition) if is_type else signature(definition) or definition.children[0]


def _one_line(node: Node) -> str:
    return " ".join(node.text.decode(errors="replace").split()).replace("( ", "(")


def _type(definitions: list[Node]) -> Node:
    return next(
        (each for each in definitions if each.kind in ("struct", "abstract")), definitions[0]
    )


def _type_parameters(definitions: list[Node]) -> list[bytes]:
    if not definitions or (found := _type(definitions)).kind not in ("struct", "abstract"):
        return []
    return [(each.children or [each])[0].text for each in type_head(found).children[1:]]
