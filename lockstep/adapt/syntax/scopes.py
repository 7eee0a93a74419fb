"""Where Julia binds a name, and where a name is only a label. In doubt, a name is local."""

from collections.abc import Iterator
from typing import NamedTuple

from lockstep.adapt.syntax.tree import CALLS, Node

_FUNCTIONS = ("function", "macro", "->", "do")
_LOOPS = ("let", "for", "generator")
TYPES = ("struct", "abstract", "primitive")
_OTHER_SCOPES = ("while", "try", "catch", "where", "module")
_EXPRESSIONS = ("call", "dotcall", "infix", "curly", "ref", "string", ".")
_KEYWORD_HOLDERS = ("call", "dotcall", "parameters", "tuple", "ref", "curly")


class Arguments(NamedTuple):
    positional: list[Node]  # a `do` block is the first
    keywords: list[Node]


def arguments(call: Node) -> Arguments:
    found = Arguments([], [])
    for child in call.children[1:]:
        if child.kind == "parameters":
            found.keywords.extend(child.children)
        elif child.kind == "do":
            found.positional.insert(0, child)
        elif child.kind == "=" and call.kind != "macrocall":
            found.keywords.append(child)
        else:
            found.positional.append(child)
    return found


def keyword_name(keyword: Node) -> str:
    """Of `k = 1`, `k::Int = 1`, `k` and `x.k`. Empty for a splat."""
    while keyword.kind in ("=", "::"):
        keyword = keyword.children[0]
    return keyword.children[-1].name if keyword.kind == "." else keyword.name


def keyword_holder(name: Node) -> Node | None:
    """The call that passes this name as a keyword, or the signature that declares it."""
    call = next((up for up in name.ancestors() if up.kind == "call"), None)
    is_keyword = call and any(each.start == name.start for each in arguments(call).keywords)
    return call if is_keyword else None


def macro_name(node: Node) -> str:
    return "".join(node.children[0].dotted[-1:]) if node.kind == "macrocall" else ""


def signature(node: Node) -> Node | None:
    """The `f(x)` of a method's or a macro's definition."""
    if node.kind not in ("function", "macro", "="):
        return None
    head = _undecorated(node.children[0])
    is_call = head.kind in ("call", "infix", "unary")
    return head if is_call and (node.kind != "=" or not _is_keyword(node)) else None


def only_expression(definition: Node) -> Node | None:
    """The body of a method, where that is one expression."""
    body = definition.children[-1]
    while body.kind in ("block", "return") and len(body.children) == 1:
        body = body.children[0]
    return None if body.kind == "block" else body


def callee(call: Node) -> Node:
    node = call.children[call.kind == "infix"]
    while node.kind in ("curly", "parens"):
        node = node.children[0]
    return node


def call_of(name: Node) -> Node | None:
    """The `f(x)` or `f{T}(x)` that calls `name`, or else the `f{T}` that gives it parameters."""
    found = None
    while (up := (found or name).parent) and up.kind in CALLS and callee(up) is name:
        if up.children[0] is not (found or name):
            break
        found = up
    return found


def definition_of(call: Node) -> Node | None:
    """The definition that has `call` as its signature."""
    holder = next((up for up in call.ancestors() if up.kind not in ("where", "::", "parens")), None)
    return holder if holder and signature(holder) is call else None


def _undecorated(head: Node) -> Node:
    while head.kind in ("where", "parens") or (head.kind == "::" and len(head.children) == 2):
        head = head.children[0]
    return head


def _is_keyword(assignment: Node) -> bool:
    holder = assignment.parent
    assert holder
    if holder.kind == "macrocall":  # `@launch threads=2 f()`, unlike `@inbounds x = a[1]`
        return assignment is not holder.children[-1]
    return holder.kind in _KEYWORD_HOLDERS


def reference(name: Node) -> Node | None:
    """The expression, `f` or `A.f`, in which a name stands for a value."""
    holder = name.parent
    assert holder
    is_first = holder.children[0] is name
    if holder.kind == "." and not is_first:
        return holder if holder.dotted else None
    if holder.kind in ("quote", "importpath", "as", "var", "module"):
        return None
    if holder.kind == "=" and is_first and _is_keyword(holder):
        return None
    if macro_name(holder) in ("@label", "@goto") or _is_field(name):
        return None
    return name


def _is_field(node: Node) -> bool:
    while node.parent and node.parent.kind in ("::", "=", "const", "doc", "macrocall"):
        if node.parent.children[0 if node.parent.kind in ("::", "=") else -1] is not node:
            return False
        node = node.parent
    block = node.parent
    return bool(block and block.kind == "block" and block.parent and block.parent.kind == "struct")


def _targets(node: Node) -> Iterator[Node]:
    """The names that a parameter, or the left side of an assignment, binds."""
    if node.name:
        yield node
    elif node.kind in ("tuple", "parameters", "parens", "braces", "block", "outer"):
        for child in node.children:
            yield from _targets(child)
    elif node.kind == "macrocall":
        for child in node.children[1:]:
            yield from _targets(child)
    elif node.kind == "comparison":
        yield from _targets(node.children[2])
    elif node.kind in ("=", "in", "...", "<:", ">:", "where") or (
        node.kind == "::" and len(node.children) == 2
    ):
        yield from _targets(node.children[0])


def type_head(definition: Node) -> Node:
    """The `A{T}` of `struct A{T} <: B`."""
    head = definition.children[0]
    return head.children[0] if head.kind == "<:" else head


def definitions(scope: Node, only: str = "") -> Iterator[tuple[str, Node]]:
    """What the statements of a scope bind in it: each name, or `only` that, with its statement."""
    if scope.bound is None:
        scope.bound = {}
        pending = scope.children[::-1]
        while pending:
            # Calls are most of the code, and hardly any has an assignment inside it.
            node = pending.pop()
            if (node.kind in _EXPRESSIONS and not node.mentions("=")) or not node.children:
                continue
            for name in filter(None, _defined_by(node)):
                scope.bound.setdefault(name, []).append(node)
            if not _is_scope(node):
                pending += node.children[::-1]
    for name in [only] if only else scope.bound:
        for node in scope.bound.get(name, ()):
            yield name, node


def _defined_by(node: Node) -> list[str]:
    first = node.children[0]
    if head := signature(node):
        name = callee(head).name
        return [f"@{name}" if node.kind == "macro" else name]
    if node.kind in ("function", "module"):
        return [first.name]
    if node.kind in TYPES:
        head = type_head(node)
        return [(head.children[0] if head.kind == "curly" else head).name]
    if node.kind == "=" and not _is_keyword(node):
        return [
            each.name for each in _targets(first.children[0] if first.kind == "curly" else first)
        ]
    if node.kind in ("local", "global") or macro_name(node) in ("@enum", "@cenum"):
        listed = [child for child in node.children[node.kind == "macrocall" :] if child.kind != "="]
        return [each.name for child in listed for each in _targets(child)]
    return [deprecated_name(node)]


def deprecated_name(node: Node) -> str:
    """The `f` of `@deprecate f(x) g(x)`."""
    if not macro_name(node).startswith("@deprecate") or len(node.children) < 3:
        return ""
    old = _undecorated(node.children[1])
    return (callee(old) if old.kind in CALLS else old).name


def _is_scope(node: Node) -> bool:
    if node.kind == "quote":
        return not any(macro_name(up) == "@eval" for up in node.ancestors())
    return (
        node.kind in _FUNCTIONS + _LOOPS + TYPES + _OTHER_SCOPES
        or signature(node) is not None
        or macro_name(node) == "@testset"
    )


def is_local(name: str, site: Node) -> bool:
    scope: Node | None = site
    call = site.parent if site.name == name else None
    is_called = (
        call and call.kind == "call" and call.children[0] is site and not definition_of(call)
    )
    while scope and (scope := _scope_around(scope)) and scope.kind != "module":
        if is_called and scope.source.data.count(site.text, scope.start, scope.end) == 1:
            continue  # a call binds nothing, and the name is nowhere else
        if name in _possible_locals(scope) and _binds(scope, name, site):
            return True
    return False


def binders(site: Node) -> list[Node]:
    """The names, in parameters and assignments, that give a variable its values."""
    around = [up for up in site.ancestors() if _is_scope(up) and up.kind != "module"]
    scopes = [each for each in around if _binds(each, site.name, site)]
    found = []
    for scope in scopes or [site.source.root]:
        found += [name for each in _heading(scope) for name in _targets(each)]
        for _, statement in definitions(scope, site.name):
            found += list(_targets(statement)) or [*statement.named(site.name)][:1]
    return [each for each in found if each.name == site.name]


def _heading(scope: Node) -> list[Node]:
    """Its parameters, or its loop's variables."""
    if scope.kind not in _LOOPS:
        return _declared(scope)
    headers = scope.children[1:] if scope.kind == "generator" else scope.children[:1]
    return [each for group in headers for each in _headers(group)]


def _scope_around(node: Node) -> Node | None:
    passed = []
    while node.scope is node:
        passed.append(node)
        if not node.parent or _is_scope(node.parent):
            node.scope = node.parent
            break
        node = node.parent
    for each in passed:
        each.scope = node.scope
    return node.scope


def _possible_locals(scope: Node) -> frozenset[str]:
    """All that it binds anywhere. Most names are ruled out by this alone."""
    if scope.locals is None:
        names = {target.name for each in _heading(scope) for target in _targets(each)}
        scope.locals = frozenset(names | {name for name, _ in definitions(scope)})
    return scope.locals


def _binds(scope: Node, name: str, site: Node) -> bool:
    first, last = scope.children[0], scope.children[-1]
    if scope.kind in _LOOPS:
        headers = scope.children[1:] if scope.kind == "generator" else [first]
        for header in (each for group in headers for each in _headers(group)):
            # In `let f = f`, the right side is still the outer one.
            if header.kind in ("=", "in") and site in header.children[-1]:
                return False
            if any(each.name == name for each in _targets(header)):
                return True
    elif any(each.name == name for each in _parameters(scope, name, site)):
        return True
    if scope.kind in TYPES or scope.kind == "where":
        return False
    in_body = site in last or not (scope.kind in _FUNCTIONS or scope.kind == "=")
    return in_body and any(definitions(scope, name))


def _headers(group: Node) -> Iterator[Node]:
    if group.kind in ("block", "iteration", "cartesian_iterator", "filter"):
        for child in group.children[: -1 if group.kind == "filter" else None]:
            yield from _headers(child)
    else:
        yield group


def _declared(scope: Node) -> list[Node]:
    """Its parameters and type variables."""
    head = scope.children[0]
    if scope.kind == "where":
        return scope.children[1:]
    if scope.kind in TYPES:
        return type_head(scope).children[1:]
    if scope.kind == "catch":
        return scope.children[:-1]
    if scope.kind not in (*_FUNCTIONS, "="):
        return []
    if call := signature(scope):
        listed = [each for each in call.children if each is not callee(call) or not each.name]
        return _type_variables(head) + listed
    return _type_variables(head) + [head] * (len(scope.children) > 1)


def _parameters(scope: Node, name: str, site: Node) -> Iterator[Node]:
    """Those that are in force at `site`, less some that cannot be `name`."""
    if (call := signature(scope)) and site in callee(call) and callee(call).dotted:
        return
    for parameter in (each for each in _declared(scope) if each.mentions(name)):
        # A parameter's type and default are worked out before it is bound.
        yield from (
            target
            for target in _targets(parameter)
            if target is site or not (target.parent and _is_beside(site, target.parent))
        )


def _type_variables(head: Node) -> list[Node]:
    if head.kind == "where":
        return [*head.children[1:], *_type_variables(head.children[0])]
    # In `f(x::T)::R where {T}`, the parser gives the `where` to R.
    is_typed = head.kind == "::" and len(head.children) == 2
    return _type_variables(head.children[1]) if is_typed else []


def _is_beside(site: Node, declaration: Node) -> bool:
    while declaration.kind in ("::", "=") and declaration.parent:
        if site in declaration.children[-1] and not signature(declaration):
            return True
        declaration = declaration.parent
    return False
