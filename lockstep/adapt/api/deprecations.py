"""An upstream's deprecations, the new ones and those that it has deleted, and their rules."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from lockstep.adapt.adaptation import Crossing
from lockstep.adapt.api import retired
from lockstep.adapt.api.forwarding import bound_names, canonical, only_passes_on, rewrites
from lockstep.adapt.api.methods import ANY, Method
from lockstep.adapt.api.surface import Surface, heads, methods_of
from lockstep.adapt.api.types import Types
from lockstep.adapt.migrations import RuleEntry
from lockstep.adapt.syntax.code import FullName, Module
from lockstep.adapt.syntax.names import is_alias
from lockstep.adapt.syntax.scopes import callee, definition_of, reference, signature
from lockstep.adapt.syntax.tree import Node
from lockstep.forge.git import Store

_ANY_METHOD = Method((ANY,), ("",), 0, True, frozenset(), frozenset(), True)


class Deprecation(NamedTuple):
    name: FullName
    method: Method | None  # None where the whole name goes
    replacement: str
    place: str
    rules: tuple[RuleEntry, ...]
    rivals: frozenset[Method] = frozenset()  # the other methods that could take its calls
    is_foreign: bool = False  # a method of another package's function, which has unseen rivals
    is_expired: bool = False  # deprecated before, and gone now
    heir: FullName = ()  # where the whole name goes for another

    def may_take(self, call: Node, types: Types) -> bool:
        """Of a call of its function."""
        assert self.method
        if self.is_foreign and callee(call).dotted[0] != self.name[0]:
            return types.points_to(call, self.method)
        return types.may_call(call, self.method)

    def rivals_for(self, call: Node, types: Types) -> list[Method]:
        """Less those that dispatch is seen to pass over, as less specific."""
        assert self.method
        own, given = self.method.types, types.given(call)
        is_sure = len(given) == len(own) and all(map(types.is_subtype, given, own))
        return [
            each
            for each in self.rivals
            if types.may_call(call, each)
            and not (is_sure and own != each.types and all(map(types.is_subtype, own, each.types)))
        ]

    def takes(self, call: Node, types: Types) -> bool:
        if self.is_foreign and definition_of(call):
            return False
        return self.may_take(call, types) and not self.rivals_for(call, types)


def changes_deprecations(store: Store, crossing: Crossing) -> bool:
    """Errs towards yes, and needs no Julia."""
    if not crossing.old_tree or not crossing.new_tree:
        return False
    diff = store.diff(crossing.old_tree, crossing.new_tree)
    return any(word in diff for word in (b"deprecat", b"depwarn", b"@warn"))


def new_deprecations(old: Surface, new: Surface) -> list[Deprecation]:
    """With the old ones that have expired, since a breaking release mostly just deletes them."""
    was, now = _lines(old), _lines(new)
    found = list(_beyond(now, was, new))
    for each in _beyond(was, now, old):
        methods = new.methods(each.name)
        is_restated = any(
            other.name == each.name and other.method in (None, each.method) for other in found
        )
        if not each.method:
            is_gone = not new.has(each.name)
        elif each.is_foreign:
            is_gone = each.method.types not in {m.types for m in new.extensions(each.name[-1])}
        else:
            is_gone = each.method.types not in {m.types for m in methods}
            is_gone &= bool(methods) or each.name not in new.definitions
        if is_gone and not is_restated:
            methods |= {_ANY_METHOD} if new.has_unseen_methods(each.name) else set()
            found.append(each._replace(is_expired=True, rivals=each.rivals | methods))
    return found


def _beyond(
    lines: dict[Node, Module], others: dict[Node, Module], surface: Surface
) -> Iterator[Deprecation]:
    known = {(module.name, b"".join(line.text.split())) for line, module in others.items()}
    for line, module in lines.items():
        is_known = (module.name, b"".join(line.text.split())) in known
        if not is_known and (found := _deprecation(surface, module, line)):
            yield found


def _lines(surface: Surface) -> dict[Node, Module]:
    code = surface.code
    macros = (leaf for macro in retired.MACROS for leaf in surface.named(macro))
    found = [(reference(leaf) or leaf).parent for leaf in macros]
    for leaf in (leaf for word in retired.WARNINGS for leaf in surface.named(word)):
        found.append(next(filter(signature, leaf.ancestors()), None))
    for module in surface.modules:
        if any(map(retired.is_for_deprecations, module.files)):
            found += [line for _, line in module.definitions()]
    lines = (line for line in found if line and _sides(line))
    return {line: home for line in lines if (home := code.module_of(line)) in surface.modules}


def _sides(line: Node) -> tuple[Node, Node] | None:
    """What is deprecated, and for what."""
    if retired.is_deprecation(line):
        old = line.children[1]
        while old.kind in ("where", "parens"):
            old = old.children[0]
        return old, line.children[2]
    if is_alias(line) and retired.is_retired(line):
        return line.children[0], line.children[1]
    head, call = signature(line), retired.forwarded(line)
    return (head, call) if head and call and head.kind == "call" and line.kind != "macro" else None


def _deprecation(surface: Surface, module: Module, line: Node) -> Deprecation | None:
    sides = _sides(line)
    assert sides
    old, new = sides
    parts = (callee(old) if old.kind == "call" else old).dotted
    if not parts:
        return None  # made by `@eval`
    meaning = surface.names.in_module(module, parts)
    is_foreign = not meaning or meaning.name[0] != surface.package
    name = meaning.name if meaning and not is_foreign else (*module.name, parts[-1])
    replacement = " ".join(new.text.decode(errors="replace").split())
    found = Deprecation(name, None, replacement, line.place, (), is_foreign=is_foreign)
    if old.kind != "call":
        return None if is_foreign else _renamed(found, surface, module, new)
    if not is_foreign and (heir := _only_heir(surface, name)):
        return _renamed(found, surface, module, heir)
    method = Method.of(old)
    rules = rewrites(old, new) if _is_in_scope(surface, new, bound_names(old)) else ()
    rivals = {each for each in _rivals(surface, name, line, rules) if each.overlaps(method)}
    if is_foreign:
        rivals |= {each for each in surface.extensions(name[-1]) if not each.is_deprecated}
    return found._replace(method=method, rules=rules, rivals=frozenset(rivals))


def _is_in_scope(surface: Surface, replacement: Node, own: Collection[str] = ()) -> bool:
    """Whether a dependent can write each name in it, as its own or from Base."""
    for leaf in replacement.walk():
        if leaf.name[:1].isalpha() and reference(leaf) is leaf and leaf.name not in own:
            meaning = surface.names.resolve(leaf, surface.code)
            is_upstreams = meaning and meaning.name[0] == surface.package
            if not (is_upstreams or leaf.name in surface.code.parser.base_names):
                return False
    return True


def _renamed(found: Deprecation, surface: Surface, module: Module, new: Node) -> Deprecation:
    if new.kind == "where" and (fixed := _fixed_parameters(new)):
        head = new.children[0].children[0]
        if not all(_is_in_scope(surface, each) for each in (head, *fixed)):
            return found
        text = b"%s{%s}" % (head.text, b", ".join(each.text for each in fixed))
    elif new.dotted or (new.kind in ("curly", "call") and _is_in_scope(surface, new)):
        text = new.text
    else:
        return found
    old, written = found.name[-1], text.decode(errors="replace")
    forms = [(old, written)]
    if new.kind in ("where", "curly"):
        forms.insert(0, (f"{old}{{$rest...}}", f"{written[:-1]}, $rest...}}"))
    kind = "rename" if new.dotted else "rewrite"
    rules = tuple(RuleEntry.model_validate({kind: {"from": a, "to": b}}) for a, b in forms)
    heir = surface.names.in_module(module, new.dotted) if new.dotted else None
    return found._replace(rules=rules, heir=heir.name if heir else (), replacement=written)


def _fixed_parameters(where: Node) -> list[Node]:
    """The `Int` of `A{Int, N} where N`, which is the same type as `A{Int}`."""
    curly, *listed = where.children
    free = [v.name for each in listed for v in (each.children if each.kind == "braces" else [each])]
    given = curly.children[1:] if curly.kind == "curly" else []
    is_trailing = all(free) and [each.name for each in given[-len(free) :]] == free
    return given[: -len(free)] if is_trailing else []


def _only_heir(surface: Surface, name: FullName) -> Node | None:
    """The function to which each of its methods passes its arguments as they are."""
    found = {}
    for line in surface.definitions.get(name, ()):
        if not (sides := _sides(line)) or not only_passes_on(*sides):
            return None
        heir = surface.names.resolve(sides[1].children[0], surface.code)
        if not heir or heir.name == name or heir.name not in surface.definitions:
            return None
        written = b"".join(b"".join(h.text.split()) for h in heads(surface.definitions[heir.name]))
        defaults = (each.children[1] for each in sides[0].walk() if each.kind == "=")
        if not all(b"=" + b"".join(each.text.split()) in written for each in defaults):
            return None
        found[heir.name] = sides[1].children[0]
    return next(iter(found.values())) if len(found) == 1 else None


def _rivals(
    surface: Surface, name: FullName, line: Node, rules: tuple[RuleEntry, ...]
) -> Iterator[Method]:
    """A method that is deprecated for the same code is none."""
    for other in surface.definitions.get(name, ()):
        sides = _sides(other)
        if other is line:
            continue
        if sides and sides[0].kind == "call":
            if not rules or canonical(rules) != canonical(rewrites(*sides)):
                yield Method.of(sides[0])._replace(is_deprecated=True)
        elif other.kind == "=" and not signature(other):
            yield _ANY_METHOD  # an alias has the constructors of its type
        else:
            yield from methods_of([other])
    if surface.has_unseen_methods(name):
        yield _ANY_METHOD
