"""A dependent's code, seen with the upstream's old version and with its new one."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from lockstep.adapt.adaptation import Citation, Example
from lockstep.adapt.api.affected import Site
from lockstep.adapt.api.methods import Method
from lockstep.adapt.api.notices import ApiChange
from lockstep.adapt.api.types import Types
from lockstep.adapt.mining.upstream import UpstreamDiff
from lockstep.adapt.syntax.code import Code, FullName, Import
from lockstep.adapt.syntax.names import Meaning, Names
from lockstep.adapt.syntax.scopes import arguments, call_of, definition_of, keyword_name
from lockstep.adapt.syntax.tree import Node


class Use(NamedTuple):
    path: str
    line: int
    package: str
    name: str  # within the package: `link`, `Runtime.link`. Empty for a file that does not parse.
    change: str  # follows the name: "was removed"
    new_form: str = ""  # how it is written now: "`f(a)` became `g(a, 1)` in Up 2, test/a.jl:3"
    is_removed: bool = False  # so this code cannot run with the new version

    @classmethod
    def at(
        cls,
        node: Node,
        name: FullName,
        change: str,
        example: Example | None = None,
        *,
        is_removed: bool = False,
    ) -> "Use":
        form = ""
        if example and example.after:
            form = (
                f"`{example.before}` became `{example.after}` in {example.owner}, {example.place}"
            )
        place = node.source.path, node.source.line(node.start)
        return cls(*place, name[0], ".".join(name[1:]), change, form, is_removed)


class Dependent:
    def __init__(self, upstream: UpstreamDiff, code: Code, edits: Sequence[Citation]) -> None:
        """`edits` are those that rules have made in `code`."""
        self.upstream, self.api, self.code = upstream, upstream.api, code
        self.before = Names(code, self.api.old.code)
        self.after = Names(code, self.api.new.code)
        self.types = Types(code, self.api.new.code, self.api.old.code)
        self.edits = {(each.path, each.line, name): each for each in edits for name in each.names}

    @cached_property
    def imports(self) -> dict[Node, Import]:
        """By their entries."""
        groups = (group for module in self.code.modules for group in module.imports.values())
        return {found.entry: found for group in groups for found in group}

    def edit_at(self, node: Node, name: str) -> Citation | None:
        return self.edits.get((node.source.path, node.source.line(node.start), name))

    def own_methods(self, name: FullName) -> list[Method]:
        """Those that it adds to a function of the upstream."""
        mentions = self.before.mentions(self.code, name[-1:])
        heads = ((node, call) for node in mentions if (call := call_of(node)))
        return [
            Method.of(head)
            for node, head in heads
            if definition_of(head)
            and (meaning := self.before.resolve(node, self.code))
            and meaning.name == name
        ]

    def uses(self, change: ApiChange, node: Node, meaning: Meaning) -> Iterator[Use]:
        """Nothing where the change does not reach this mention."""
        precedent = partial(self.upstream.precedents.on, change.name, node, self.types)
        module, own = self.code.module_of(node), partial(self.own_methods, change.name)
        site = Site(node, module, meaning, self._is_defined(node), self.types, precedent, own)
        if change.affects(site):
            example = self.upstream.example_for(change.name, node)
            for place in self._refused_keywords(node, meaning.name) or [node]:
                told = place, meaning.name, change.description, example
                yield Use.at(*told, is_removed=change.is_removal)

    def _is_defined(self, node: Node) -> bool:
        api, after, line = self.api, self.after, self.imports.get(node)
        now = after.imported(line, line.parts) if line else after.resolve(node, self.code)
        if not now or now.name in api.gone:
            return False
        is_by_macro = now.is_exported and not api.new.has_only_exported(now.name)
        return now.name in api.new.definitions or is_by_macro

    def _refused_keywords(self, function: Node, name: FullName) -> list[Node]:
        """In a call over several lines, theirs are the lines to change."""
        call, methods = call_of(function), self.api.new.methods(name)
        live = [each for each in methods if not each.is_deprecated]
        if not (live and call and call.kind == "call") or definition_of(call):
            return []
        return [
            keyword
            for keyword in arguments(call).keywords
            if not any(each.accepts(frozenset({keyword_name(keyword)} - {""})) for each in live)
        ]
