"""The rules that an upstream's deprecations imply: the new ones, and those that it has deleted."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lockstep.adapt.adaptation import Crossing
from lockstep.adapt.api.methods import Method, parameters
from lockstep.adapt.migrations import RuleEntry
from lockstep.adapt.syntax.code import Code, FullName, Module
from lockstep.adapt.syntax.layout import Edit, splice
from lockstep.adapt.syntax.names import Names
from lockstep.adapt.syntax.scopes import callee, keyword_name, macro_name, reference, signature
from lockstep.adapt.syntax.tree import Node
from lockstep.forge.git import Store

_MACROS = ("@deprecate", "@deprecate_binding")
_VARIABLE = re.compile(r"\$\w+")

_Rule = dict[str, dict[str, str]]  # as in a migration file


class Deprecation(NamedTuple):
    name: FullName
    method: Method | None  # None where the whole name goes
    replacement: str
    place: str
    rule: RuleEntry | None  # None where telling its calls from others would take their types
    is_expired: bool = False  # deprecated before, and gone now
    heir: FullName = ()  # where the whole name goes for another


def changes_deprecations(store: Store, crossing: Crossing) -> bool:
    """Errs towards yes, and needs no Julia."""
    if not crossing.old_tree or not crossing.new_tree:
        return False
    diff = store.diff(crossing.old_tree, crossing.new_tree)
    return b"@deprecate" in diff or b"depwarn" in diff


def new_deprecations(package: str, old: Code, new: Code) -> list[Deprecation]:
    """With the old ones that have expired, since a breaking release mostly just deletes them."""
    was, now = list(_lines(package, old)), list(_lines(package, new))
    found = _beyond(now, was)
    after = Names(None, new)
    for each in _beyond(was, now):
        modules = after.modules.get(each.name[:-1], ())
        heirs = [node for module in modules for _, node in module.definitions(each.name[-1])]
        if heirs and each.method:
            is_gone = not any(_could_take_its_calls(heir, each.method) for heir in heirs)
        else:
            is_gone = not after.find(each.name[:-1], each.name[-1])
        found += [each._replace(is_expired=True)] * is_gone
    return found


def _beyond(
    lines: list[tuple[Module, Node]], others: list[tuple[Module, Node]]
) -> list[Deprecation]:
    known = {(module.name, _squeezed(node)) for module, node in others}
    fresh = (each for each in lines if (each[0].name, _squeezed(each[1])) not in known)
    return [found for module, node in fresh if (found := _deprecation(module, node))]


def is_deprecation(statement: Node) -> bool:
    return macro_name(statement) in _MACROS and len(statement.children) > 2


def _lines(package: str, code: Code) -> Iterator[tuple[Module, Node]]:
    for leaf in (leaf for macro in _MACROS for leaf in code.named(macro)):
        line = (reference(leaf) or leaf).parent
        if line and is_deprecation(line) and code.module_of(line).name[0] == package:
            yield code.module_of(line), line
    for leaf in code.named("depwarn"):
        function = next((up for up in leaf.ancestors() if up.kind == "function"), None)
        if function and _forwarded(function) and code.module_of(function).name[0] == package:
            yield code.module_of(function), function


def _forwarded(function: Node) -> Node | None:
    """The `g(x)` of a function that only warns and calls it: what `@deprecate` would write."""
    body = function.children[-1].children
    if len(body) != 2 or not signature(function) or not body[0].mentions("depwarn"):
        return None
    call = body[1].children[0] if body[1].kind == "return" and body[1].children else body[1]
    return call if body[0].kind == call.kind == "call" else None


def _squeezed(node: Node) -> bytes:
    return b"".join(node.text.split())


def _old_side(statement: Node) -> Node:
    old = statement.children[1]
    while old.kind in ("where", "parens"):
        old = old.children[0]
    return old


def _sides(line: Node) -> tuple[Node, Node]:
    if head := signature(line):
        return head, _forwarded(line) or line
    return _old_side(line), line.children[2]


def _says_the_same(definition: Node, rule: _Rule | None) -> bool:
    """Whether it is a deprecation with that rule, whatever it calls its parameters."""
    if not (is_deprecation(definition) or (signature(definition) and _forwarded(definition))):
        return False
    old, new = _sides(definition)
    other = _rewrite(definition, old, new) if old.kind == "call" else None
    return bool(rule and other and _numbered(rule) == _numbered(other))


def _numbered(rule: _Rule) -> str:
    text = "".join(" → ".join(rule["rewrite"].values()).split())
    names = _VARIABLE.findall(text)
    return _VARIABLE.sub(lambda found: f"${names.index(found[0])}", text)


def _deprecation(module: Module, line: Node) -> Deprecation | None:
    old, new = _sides(line)
    name = callee(old).name if old.kind == "call" else old.name
    if not name or name in module.imports:
        return None  # made by `@eval`, or a method of another package's function
    replacement = " ".join(new.text.decode(errors="replace").split())
    method, rule = None, None
    if old.name:
        rule = {"rename": {"from": name, "to": replacement}} if new.dotted else None
    else:
        method = Method.of(old)
        rule = _rewrite(line, old, new)
        for _, other in module.definitions(name):
            if _could_take_its_calls(other, method) and not _says_the_same(other, rule):
                rule = None
    entry = RuleEntry.model_validate(rule) if rule else None
    heir = Names(None, module.code).in_module(module, new.dotted) if old.name and rule else None
    found = Deprecation((*module.name, name), method, replacement, line.place, entry)
    return found._replace(heir=heir.name) if heir else found


def _could_take_its_calls(definition: Node, method: Method) -> bool:
    head = _old_side(definition) if is_deprecation(definition) else signature(definition)
    if head and head.kind == "call":
        return Method.of(head).overlaps(method)
    return definition.kind != "function"  # a type has constructors that are not written out


def _rewrite(line: Node, old: Node, new: Node) -> _Rule | None:
    positional, keywords = parameters(old)
    if not old.children[0].name or any(each.kind == "=" for each in positional + keywords):
        return None  # a default makes several methods
    names, written = {}, []
    for number, parameter in enumerate(positional + keywords):
        is_rest = parameter.kind == "..."
        declared = parameter.children[0] if is_rest else parameter
        is_unnamed = declared.kind == "::" and len(declared.children) == 1
        name = f"unnamed{number}" if is_unnamed else keyword_name(declared)
        if not name:
            return None
        names[name] = is_rest
        label = f"{name}=" if parameter in keywords and not is_rest else ""
        written.append(f"{label}${name}{'...' * is_rest}")
    type_variables = {
        leaf.name
        for node in line.children[line.kind == "macrocall"].walk()
        if node.kind == "where"
        for each in node.children[1].children or [node.children[1]]
        for leaf in each.children[:1] or [each]
    }
    edits = []
    for leaf in new.walk():
        if leaf.name in type_variables or leaf.kind in ("$", "block", "->", "generator"):
            return None
        if leaf.name in names and reference(leaf) is leaf and leaf.parent:
            if leaf.parent.kind == "string" or (names[leaf.name] and leaf.parent.kind != "..."):
                return None
            label = f"{leaf.name}=" if leaf.parent.kind == "parameters" else ""
            edits.append(Edit(leaf.start, leaf.start, f"{label}$".encode()))
    inside = ", ".join(written[: len(positional)])
    inside += "; " + ", ".join(written[len(positional) :]) if keywords else ""
    text = splice(new.source.data, edits, new.start, new.end).decode(errors="replace")
    return {"rewrite": {"from": f"{old.children[0].name}({inside})", "to": text}}
