"""Rules as syntax trees, and matching them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from pathspec import GitIgnoreSpec

from lockstep.adapt.adaptation import Example
from lockstep.adapt.api.types import Types
from lockstep.adapt.migrations import RuleEntry
from lockstep.adapt.syntax.code import FullName
from lockstep.adapt.syntax.scopes import arguments, keyword_name, reference
from lockstep.adapt.syntax.tree import CALLS, DoesNotParse, Node, Parser
from lockstep.english import count
from lockstep.errors import BadInput

DEPTH = 32  # of a rule's expressions, which are matched and written by recursion
# Julia would read `Any$(T)Like` as a product, so it becomes one variable: `$_‿Any‿T‿Like`.
JOINT = "\N{UNDERTIE}"
_BUILT_NAME = re.compile(r'"(?:[^"\\]|\\.)*"|(\w*)\$\((\w+)\)([\w!]*)')


@dataclass(frozen=True, eq=False)
class Rule:
    kind: Literal["rename", "rewrite", "drop"]
    old: Node
    new: Node | None
    home: FullName  # the module from which its names are seen
    paths: GitIgnoreSpec | None = None
    examples: tuple[Example, ...] = ()  # of a mined rule
    # `old` has only the old version's names and `new` the new one's, so no rename applies to them.
    is_exact: bool = False
    is_written: bool = True  # by a person, who wants to hear why it does not match
    # Whether a call is one of the method that the rule is for.
    takes: Callable[[Node, Types], bool] | None = None

    def __str__(self) -> str:
        return f"{_shown(self.old)} → {_shown(self.new) if self.new else 'nothing'}"

    def covers(self, path: str) -> bool:
        return self.paths is None or self.paths.match_file(path)

    def full(self, name: Node) -> FullName:
        return name.dotted if name.dotted[0] == self.home[0] else (*self.home, *name.dotted)

    @cached_property
    def names(self) -> list[Node]:
        return names_in(self.old)

    @cached_property
    def typed_value(self) -> Node | None:
        """The `$a::Job` of a rule for reads of a field, `($a::Job).target`."""
        value = (
            self.old.children[0] if self.old.kind == "." and self.old.children[-1].name else None
        )
        typed = value.children[0] if value and value.kind == "parens" else None
        is_read = typed and typed.kind == "::" and variable(typed.children[0])
        return typed if typed and is_read and typed.children[-1].dotted else None

    @cached_property
    def keywords(self) -> tuple[set[str], set[str]]:
        """Those that it takes out of a call and puts into it, where it does nothing else."""
        sides = [each for each in (self.old, self.new) if each and each.kind == "call"]
        rests = [
            [n.text for n in (each.children[0], *arguments(each).positional)] for each in sides
        ]
        if len(sides) != 2 or rests[0] != rests[1]:
            return set(), set()
        had, has = ({*map(keyword_name, arguments(each).keywords)} for each in sides)
        return had - has, has - had


def compile_rule(parser: Parser, entry: RuleEntry, home: FullName, origin: str) -> Rule:
    change = entry.rename or entry.rewrite
    patterns = entry.paths + (change.paths if change else ())
    try:
        paths = GitIgnoreSpec.from_lines(patterns) if patterns else None
    except ValueError as error:
        raise BadInput(f"{origin}: {error}.", "Write `paths` as in .gitignore.") from error
    old = _expression(parser, entry.pattern, origin)
    new = _expression(parser, change.new, origin) if change else None
    if not names_in(old):
        raise BadInput(f"{origin}: `{_shown(old)}` names nothing.", "Name what changed.")
    if new is None:
        return Rule("drop", _as_name(old), None, home, paths)
    old, new = _as_name(old), _as_name(new)
    if old.dotted and new.dotted:
        if old.dotted[-1].startswith("@") != new.dotted[-1].startswith("@"):
            raise BadInput(f"{origin}: only a macro can take a macro's name.", "Use `rewrite`.")
        return Rule("rename", old, new, home, paths)
    if entry.rename:
        raise BadInput(f"{origin}: `rename` takes two names.", "Use `rewrite` for expressions.")
    _check_variables(old, new, origin)
    return Rule("rewrite", old, new, home, paths)


def _expression(parser: Parser, text: str, origin: str) -> Node:
    try:
        expressions = parser.parse(origin, _joined(text.strip()).encode()).root.children
    except DoesNotParse as error:
        problem = f"{origin}: `{text}` does not parse as Julia ({error.reason})."
        raise BadInput(problem, "Fix the rule.") from error
    if len(expressions) != 1 or expressions[0].kind == "toplevel":
        raise BadInput(f"{origin}: `{text}` is not one expression.", "Fix the rule.")
    level = expressions
    for _ in range(DEPTH):
        level = [child for node in level for child in node.children]
    if level:
        raise BadInput(f"{origin} is nested deeper than the limit of {DEPTH}.", "Fix the rule.")
    return expressions[0]


def _joined(text: str) -> str:
    def as_variable(found: re.Match[str]) -> str:
        if not found[2]:
            return found[0]  # a string
        return "$" + (JOINT.join(["_", *found.groups()]) if found[1] or found[3] else found[2])

    return _BUILT_NAME.sub(as_variable, text)


def _as_name(node: Node) -> Node:
    """A bare `@m` parses as a call."""
    is_bare = node.kind == "macrocall" and node.end == node.children[0].end
    return node.children[0] if is_bare else node


def _check_variables(old: Node, new: Node, origin: str) -> None:
    bound = {variable(node): is_rest(node.parent) for node in old.walk() if variable(node)}
    if any(JOINT in name for name in bound):
        raise BadInput(f"{origin}: only `to` can build a name from a match.", "Fix the rule.")
    for node in filter(variable, new.walk()):
        name = built_name(node)[1]
        if name not in bound:
            raise BadInput(f"{origin}: `to` uses ${name}, which `from` lacks.", "Fix the rule.")
        if bound[name] and not is_rest(node.parent):
            raise BadInput(f"{origin}: ${name} stands for several.", f"Write `${name}...`.")
    for node in old.walk():
        for group in arguments(node) if node.kind in CALLS else [node.children]:
            if sum(map(is_rest, group)) > 1:
                raise BadInput(
                    f"{origin}: `{_shown(node)}` has two `...` in one list.", "Keep one."
                )


def _shown(node: Node) -> str:
    text = node.text.decode(errors="replace")
    return re.sub(rf"\$_{JOINT}(\w*){JOINT}(\w+){JOINT}", r"\1$(\2)", text)


def _quoted(node: Node) -> str:
    text = " ".join(_shown(node).split())
    return f"`{text[:60]}{'...' * (len(text) > 60)}`"


def variable(node: Node) -> str:
    """The x of `$x`, or ""."""
    return node.children[0].name if node.kind == "$" and node.children else ""


def built_name(node: Node) -> tuple[str, str, str]:
    """The "Any", "T" and "Like" of `Any$(T)Like`. A plain variable has only the middle one."""
    parts = variable(node).split(JOINT)
    return (parts[1], parts[2], parts[3]) if len(parts) == 4 else ("", variable(node), "")


def is_rest(node: Node | None) -> bool:
    """`$xs...`"""
    return bool(node and node.kind == "..." and node.children and variable(node.children[0]))


def names_in(pattern: Node) -> list[Node]:
    """Each `f` and `A.f` that stands for a value, in order. Operators do not count."""
    if variable(pattern):
        return []
    if pattern.dotted:
        leaf = pattern.children[-1] if pattern.children else pattern
        is_operator = pattern.parent and pattern.parent.kind in ("infix", "unary", "comparison")
        is_word = leaf.name[0].isidentifier() and leaf.name not in ("isa", "in")
        return [pattern] if reference(leaf) and (is_word or not is_operator) else []
    return [name for child in pattern.children for name in names_in(child)]


def same(one: Node, other: Node) -> bool:
    """Equal but for layout."""
    return (
        one.kind == other.kind
        and len(one.children) == len(other.children)
        and (
            all(map(same, one.children, other.children)) if one.children else one.text == other.text
        )
    )


@dataclass
class Match:
    rule: Rule
    node: Node
    means: Callable[[Rule, Node, Node], bool]  # whether a pattern's name is this expression
    one: dict[str, Node] = field(default_factory=dict)
    many: dict[str, list[Node]] = field(default_factory=dict)
    names: dict[Node, Node] = field(default_factory=dict)  # from the pattern to the source
    obstacle: str = ""  # the first reason found why it does not fit

    @property
    def drops_a_block(self) -> bool:
        """Then it took a `do` block for an argument that the rule was not about."""
        kept = set(map(variable, self.rule.new.walk() if self.rule.new else ()))
        return any(node.kind == "do" and name not in kept for name, node in self.one.items())

    def fits(self, pattern: Node, node: Node) -> bool:
        if name := variable(pattern):
            if node.kind == "...":
                # A splat is any number of arguments, so nothing is known of the places after it.
                return self._fails(f"{_quoted(node)} may be any number of arguments")
            first = self.one.setdefault(name, node)
            return same(first, node) or self._fails(
                f"${name} would be both {_quoted(first)} and {_quoted(node)}"
            )
        if pattern in self.rule.names:
            self.names[pattern] = node
            if node.dotted and self.means(self.rule, pattern, node):
                return True
            if node.dotted[-1:] == pattern.dotted[-1:]:
                return self._fails(f"{_quoted(node)} means something else here")
            return self._differs(pattern, node)
        if node.kind == "parens" and pattern.kind != "parens" and node is not self.node:
            return self.fits(pattern, node.children[0])
        if pattern.kind == "parens":
            return self.fits(pattern.children[0], node)
        is_broadcast = node is self.node and (pattern.kind, node.kind) == ("call", "dotcall")
        if pattern.kind != node.kind and not is_broadcast:
            return self._differs(pattern, node)
        if pattern.kind in CALLS:
            wanted, given = arguments(pattern), arguments(node)
            return (
                self.fits(pattern.children[0], node.children[0])
                and self._fits_all(wanted.positional, given.positional)
                and self._fits_keywords(wanted.keywords, given.keywords)
            )
        if not pattern.children or (pattern.kind == "quote" and pattern.children[0].name):
            return same(pattern, node) or self._differs(pattern, node)
        return self._fits_all(pattern.children, node.children)

    def _fits_all(self, patterns: Sequence[Node], nodes: Sequence[Node]) -> bool:
        rest = next((at for at, each in enumerate(patterns) if is_rest(each)), None)
        if rest is not None and len(nodes) >= len(patterns) - 1:
            end = len(nodes) - (len(patterns) - rest - 1)
            self.many[variable(patterns[rest].children[0])] = list(nodes[rest:end])
            patterns = [*patterns[:rest], *patterns[rest + 1 :]]
            nodes = [*nodes[:rest], *nodes[end:]]
        if len(patterns) == len(nodes):
            return all(map(self.fits, patterns, nodes))
        if splat := next((each for each in nodes if each.kind == "..."), None):
            return self._fails(f"{_quoted(splat)} may be any number of arguments")
        return self._fails(f"it takes {count(len(patterns), 'argument')} there, not {len(nodes)}")

    def _fits_keywords(self, patterns: Sequence[Node], nodes: Sequence[Node]) -> bool:
        others = list(nodes)
        for pattern in (each for each in patterns if not is_rest(each)):
            node = next((n for n in others if keyword_name(n) == keyword_name(pattern)), None)
            if node is None:
                return self._fails(f"the keyword {keyword_name(pattern)} is not given")
            if not self.fits(keyword_value(pattern), keyword_value(node)):
                return False
            others.remove(node)
        for rest in filter(is_rest, patterns):
            self.many[variable(rest.children[0])], others = others, []
        return not others or self._fails(f"it has no `; $rest...` to take {_quoted(others[0])}")

    def _differs(self, pattern: Node, node: Node) -> bool:
        return self._fails(f"{_quoted(node)} stands where it has {_quoted(pattern)}")

    def _fails(self, obstacle: str) -> bool:
        self.obstacle = self.obstacle or obstacle
        return False


def keyword_value(keyword: Node) -> Node:
    return keyword.children[1] if keyword.kind == "=" else keyword
