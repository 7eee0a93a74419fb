"""What the text alone shows of an expression's type. A type is known by its last word."""

from collections.abc import Iterator

from lockstep.adapt.api.methods import (
    ANY,
    Method,
    count_of,
    parameters,
    passed,
    type_name,
    type_variables,
)
from lockstep.adapt.api.retired import is_deprecation
from lockstep.adapt.api.surface import fields
from lockstep.adapt.syntax.code import Code
from lockstep.adapt.syntax.scopes import (
    TYPES,
    arguments,
    binders,
    callee,
    definition_of,
    is_local,
    signature,
)
from lockstep.adapt.syntax.tree import Node

# The types of Base that signatures name most, under their supertypes.
_SUBTYPES = {
    ANY: "Number AbstractArray AbstractString AbstractDict AbstractSet Tuple NamedTuple Symbol "
    "Nothing Function Type Val Pair IO Char Expr",
    "Number": "Real Complex",
    "Real": "Integer AbstractFloat",
    "Integer": "Int Int32 UInt UInt8 UInt32 Bool",
    "Int": "Int64",
    "AbstractFloat": "Float64 Float32",
    "AbstractArray": "Array AbstractVector AbstractMatrix",
    "AbstractVector": "Vector AbstractRange",
    "AbstractRange": "UnitRange",
    "AbstractMatrix": "Matrix",
    "AbstractString": "String",
    "AbstractDict": "Dict",
    "AbstractSet": "Set",
    "Tuple": "NTuple",
}
_IN_BASE = {name: parent for parent, names in _SUBTYPES.items() for name in names.split()}
_OF_LITERAL = {
    **dict.fromkeys(("Bool", "true", "false"), "Bool"),
    **dict.fromkeys(("->", "do"), "Function"),
    **dict.fromkeys(("vect", "comprehension"), "AbstractArray"),
    "Integer": "Int",
    "Float": "Float64",
    "string": "String",
}
_STEPS = 6  # from a variable to its value, and from there on


class Types:
    def __init__(self, dependent: Code | None, *upstream: Code | None) -> None:
        """Of the upstream's versions, the first that declares a type counts."""
        self._own = dependent.modules if dependent else []
        self._versions = [
            [module for module in code.modules if not module.name[0].endswith(".jl")]
            for code in upstream
            if code
        ]
        self._gone: set[str] = set()  # perhaps only under that name
        self._declared: dict[str, tuple[list[Node], list[Node]]] = {}

    # Of expressions

    def of(self, node: Node) -> str:
        if written := self.written_for(node):
            name = type_name(written)
            own, theirs = self._declarations(name)
            return ANY if theirs and any(each.kind in TYPES for each in own) else name
        if self._is_a_type(node):
            return "Type"
        is_symbol = node.kind == "quote" and bool(node.children and node.children[0].name)
        return "Symbol" if is_symbol else _OF_LITERAL.get(node.kind, ANY)

    def _is_a_type(self, node: Node) -> bool:
        name = node.children[0] if node.kind == "curly" else node
        word = "".join(name.dotted[-1:])
        if not word[:1].isupper() or is_local(name.dotted[0], name):
            return False
        return word in _IN_BASE or any(each.kind in TYPES for each in self._all_declarations(word))

    def written_for(self, node: Node, steps: int = _STEPS) -> Node | None:
        """The `T` of the `x::T` or `x = T(...)` that a value goes back to."""
        if not steps:
            return None
        if node.kind == "::":
            return _bound(node.children[-1])
        if node.kind == "call":
            word = "".join(callee(node).dotted[-1:])
            is_type = word[:1].isupper() and (word in _IN_BASE or any(self._declarations(word)))
            return callee(node) if is_type else None
        if node.kind == "." and (holder := self.written_for(node.children[0], steps - 1)):
            field = fields(self._declarations(type_name(holder))[0]).get(node.children[-1].name)
            field = field.children[0] if field and field.kind == "=" else field
            return self.written_for(field, steps - 1) if field and field.kind == "::" else None
        names = (each for each in (binders(node) if node.name else ()) if not _is_unset(each))
        found = [self._given_to(name, steps - 1) for name in names]
        return found[0] if len({each and type_name(each) for each in found}) == 1 else None

    def _given_to(self, name: Node, steps: int) -> Node | None:
        holder = name.parent
        assert holder
        if holder.parent and holder.parent.kind == "...":
            return None
        if holder.kind == "::":
            return self.written_for(holder, steps)
        statement = holder.parent if holder.parent and holder.parent.kind == "const" else holder
        is_statement = statement.parent and statement.parent.kind in ("block", "toplevel")
        is_assignment = holder.kind == "=" and is_statement
        return self.written_for(holder.children[1], steps) if is_assignment else None

    def given(self, call: Node) -> list[str]:
        """Of the positional arguments, up to the first splat."""
        nodes = parameters(call)[0] if definition_of(call) else arguments(call).positional
        size = next((at for at, each in enumerate(nodes) if each.kind == "..."), len(nodes))
        if definition_of(call):
            return list(Method.of(call).types[:size])
        return [self.of(each) for each in nodes[:size]]

    # Of calls

    def may_call(self, call: Node, method: Method) -> bool:
        count, is_fit = count_of(call), definition_of(call) or method.accepts(passed(call)[1])
        is_fit = is_fit and method.has_braces_of(call) and (count is None or method.takes(count))
        return bool(is_fit) and not any(map(self.exclude, self.given(call), method.types))

    def points_to(self, call: Node, method: Method) -> bool:
        """Whether an argument is seen to have a type that the method asks for, of the upstream."""
        return self.may_call(call, method) and any(
            self.is_subtype(given, wanted) and self._declarations(member)[1]
            for given, wanted in zip(self.given(call), method.types, strict=False)
            for member in wanted.split("|")
        )

    # Of types

    def has_field(self, word: str) -> bool:
        """Whether a type of the upstream's first version has one by that name."""
        modules = (module for version in self._versions[:1] for module in version)
        return any(word in fields([node]) for each in modules for _, node in each.definitions())

    def has_foreign_supertype(self, name: str) -> bool:
        return self._supertypes(name)[-1] != ANY

    def is_subtype(self, narrow: str, wide: str) -> bool:
        accepted = {*wide.split("|"), *self._members(wide)}
        return wide == ANY or all(
            name in accepted
            or any({word, f"Abstract{word}"} & accepted for word in self._supertypes(member))
            for name in narrow.split("|")
            for member in self._members(name)
        )

    def exclude(self, one: str, other: str) -> bool:
        """Whether it is certain that no value has both types."""
        for first in map(self._supertypes, self._members(one)):
            for second in map(self._supertypes, self._members(other)):
                is_known = first[-1] == second[-1] == ANY and self._gone.isdisjoint(first + second)
                are_arrays = "AbstractArray" in first and "AbstractArray" in second
                is_by_shape = are_arrays and (first[0] in _IN_BASE or second[0] in _IN_BASE)
                if not is_known or is_by_shape or first[0] in second or second[0] in first:
                    return False
        return True

    def _members(self, name: str, steps: int = _STEPS) -> Iterator[str]:
        """What a union or an alias stands for."""
        for word in name.split("|"):
            aliases = (each for each in self._all_declarations(word) if each.kind not in TYPES)
            if steps and (alias := next(aliases, None)):
                target = alias.children[1 + is_deprecation(alias)]
                yield from self._members(type_name(target), steps - 1)
            else:
                yield word

    def _supertypes(self, name: str) -> list[str]:
        """From itself up. They end in `Any` only where all of them are known."""
        found = [name]
        while found[-1] != ANY:
            heads = (d.children[0] for d in self._all_declarations(found[-1]) if d.kind in TYPES)
            if head := next(heads, None):
                above = type_name(head.children[1]) if head.kind == "<:" else ANY
                parent = next(self._members(above))
            else:
                parent = _IN_BASE.get(found[-1], "")
            if not parent or parent in found:
                break
            found.append(parent)
        return found

    def _all_declarations(self, word: str) -> list[Node]:
        own, theirs = self._declarations(word)
        return theirs or own

    def _declarations(self, word: str) -> tuple[list[Node], list[Node]]:
        """The dependent's and the upstream's."""
        if word not in self._declared:
            own, *versions = (
                [
                    node
                    for module in (modules if word else ())
                    for _, node in module.definitions(word)
                    if _declares_a_type(node)
                ]
                for modules in (self._own, *self._versions)
            )
            if any(versions) and not versions[0]:
                self._gone.add(word)
            self._declared[word] = own, next(filter(None, versions), [])
        return self._declared[word]


def _is_unset(name: Node) -> bool:
    """By `x = nothing`, which stands until the variable gets the value that is passed on."""
    line = name.parent
    is_statement = line and line.kind == "=" and line.parent and line.parent.kind == "block"
    return bool(line and is_statement and line.children[1].name == "nothing")


def _declares_a_type(statement: Node) -> bool:
    """Or another name for one."""
    if is_deprecation(statement):
        return bool(statement.children[1].name)
    return statement.kind in TYPES or (statement.kind == "=" and not signature(statement))


def _bound(written: Node) -> Node | None:
    """The type itself or, for a type variable, its upper bound."""
    for scope in written.ancestors() if written.name else ():
        head = signature(scope)
        variables = type_variables(head) if head else {}
        if written.name in variables:
            return variables[written.name]
    return written
