"""How an upstream's definitions differ between two versions. Internals count, since back-ends use
them."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from lockstep.adapt.api.deprecations import is_deprecation, new_deprecations
from lockstep.adapt.api.methods import ANY, Method, passed
from lockstep.adapt.syntax.code import Code, FullName
from lockstep.adapt.syntax.names import Meaning, Names
from lockstep.adapt.syntax.scopes import callee, definition_of, keyword_name, macro_name, signature
from lockstep.adapt.syntax.tree import Node

Definitions = dict[FullName, list[Node]]

# A shorter definition, such as `f() = 1`, is like another by chance.
_TELLING_BYTES = 20


class ApiChange(NamedTuple):
    name: FullName
    description: str
    affects: Callable[[Node, Meaning], bool] = lambda node, meaning: True


def changes(package: str, old: Code, new: Code) -> list[ApiChange]:
    was, now = _definitions(package, old), _definitions(package, new)
    before, after = Names(old), Names(new)
    found = [
        ApiChange(
            each.name, f"is deprecated for `{each.replacement}`", partial(_calls, each.method)
        )
        for each in new_deprecations(package, old, new)
    ]
    arrivals = {_shape(name, now[name]): name for name in now if name not in was}
    for name, definitions in was.items():
        module, word = name[:-1], name[-1]
        if before.canonical(name) != name:
            continue  # another name for something, or methods of another package's function
        if not (meaning := after.find(module, word)):
            found.append(
                ApiChange(name, _fate(name, definitions, arrivals, now.keys() - was.keys()))
            )
            continue
        if before.exports(module, word) and not after.exports(module, word):
            found.append(ApiChange(name, "is no longer exported", lambda _, used: used.is_exported))
        if current := now.get(meaning.name):
            found += _signature_changes(name, definitions, current)
            if all(map(_is_retired, current)) and not any(map(_is_retired, definitions)):
                found.append(ApiChange(name, f"is deprecated, in {current[0].source.path}"))
    return found


def _definitions(package: str, code: Code) -> Definitions:
    found = defaultdict(list)
    for module in code.modules:
        for name, statement in module.definitions() if module.name[0] == package else ():
            found[*module.name, name].append(statement)
    return found


def _is_retired(definition: Node) -> bool:
    """The ways to deprecate without `@deprecate`: a warning, or a file kept for the purpose."""
    is_filed = posixpath.basename(definition.source.path).startswith("deprecat")
    return not is_deprecation(definition) and (is_filed or any(definition.named("depwarn")))


def _shape(name: FullName, definitions: list[Node]) -> bytes:
    text = b"".join(b"".join(each.text.split()) for each in definitions)
    return text.replace(name[-1].removeprefix("@").encode(), b"")


def _fate(
    name: FullName, definitions: list[Node], arrivals: dict[bytes, FullName], added: set[FullName]
) -> str:
    if moved := sorted(each for each in added if each[-1] == name[-1]):
        return f"moved to {'.'.join(moved[0][:-1])}"
    shape = _shape(name, definitions)
    if shape in arrivals and len(shape) >= _TELLING_BYTES:
        return f"was renamed to {'.'.join(arrivals[shape][1:])}"
    return "was removed"


def _signature_changes(name: FullName, old: list[Node], new: list[Node]) -> Iterator[ApiChange]:
    was, now = _methods(old), _methods(new)
    if was and now and was != now:
        written = [" ".join(head.text.decode(errors="replace").split()) for head in _heads(new)]
        shown = f"`{written[0]}`" if len(written) == 1 else f"one of {len(now)} methods"
        description = (
            f"changed its signature, and is now {shown}" if written else "changed its fields"
        )
        yield ApiChange(name, description, partial(_breaks, was, now))
    if lost := [field for field in _fields(old) if field not in _fields(new)]:
        yield ApiChange(name, f"lost the field {', '.join(lost)}", partial(_reads, lost))


def _heads(definitions: list[Node]) -> list[Node]:
    inner = [node for each in definitions if each.kind == "struct" for node in _members(each)]
    return [head for each in definitions + inner if (head := signature(each))]


def _members(struct: Node) -> Iterator[Node]:
    for member in struct.children[-1].children:
        while member.kind in ("const", "doc", "macrocall"):
            member = member.children[-1]
        yield member


def _fields(definitions: list[Node]) -> dict[str, Node]:
    members = (m for each in definitions if each.kind == "struct" for m in _members(each))
    return {keyword_name(m): m for m in members if keyword_name(m) and not signature(m)}


def _methods(definitions: list[Node]) -> set[Method]:
    """With the constructors that Julia and `@kwdef` write."""
    methods = {Method.of(head) for head in _heads(definitions)}
    none: frozenset[str] = frozenset()
    for struct in (each for each in definitions if each.kind == "struct"):
        fields = _fields([struct])
        if not _heads([struct]):
            types = (ANY,) * len(fields)
            methods.add(Method(types, tuple(fields), len(fields), False, none, none, False))
        if struct.parent and macro_name(struct.parent) == "@kwdef":
            required = frozenset(name for name, field in fields.items() if field.kind != "=")
            methods.add(Method((), (), 0, False, frozenset(fields), required, False))
    return set() if all(map(is_deprecation, definitions)) else methods


def _call_of(node: Node) -> Node | None:
    call = node.parent.parent if node.parent and node.parent.kind == "curly" else node.parent
    is_call = call and call.kind in ("call", "dotcall", "macrocall") and callee(call) is node
    return call if is_call else None


def _calls(method: Method | None, node: Node, _: Meaning) -> bool:
    if method is None:
        return True
    call = _call_of(node)
    return call is not None and ((count := passed(call)[0]) is None or method.takes(count))


def _breaks(was: set[Method], now: set[Method], node: Node, _: Meaning) -> bool:
    """Whether a call, or a method that the dependent adds, fitted a signature that is gone."""
    if not (call := _call_of(node)):
        return False
    count, keywords = passed(call)
    if definition_of(call):
        own = Method.of(call)
        count, keywords = len(own.types), frozenset()
    for old in was - now:
        for size in range(old.required, len(old.types) + 1) if count is None else [count]:
            if (
                old.takes(size)
                and old.accepts(keywords)
                and not any(
                    new.covers(old, size)
                    and new.accepts(keywords)
                    and new.required_keywords <= keywords | old.required_keywords
                    for new in now
                )
            ):
                return True
    return False


def _reads(fields: list[str], node: Node, _: Meaning) -> bool:
    """Whether a function that declares a parameter of this type reads one of `fields` from it."""
    declaration = node.parent.parent if node.parent and node.parent.kind == "curly" else node.parent
    if not declaration or declaration.kind != "::" or not declaration.children[0].name:
        return False
    function = next((up for up in declaration.ancestors() if signature(up)), None)
    variable = declaration.children[0].name
    return function is not None and any(
        leaf.parent and leaf.parent.dotted == (variable, field)
        for field in fields
        for leaf in function.named(field)
    )
