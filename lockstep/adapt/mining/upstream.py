"""What an upstream's own diff teaches: its callers, tests and docs are adapted already."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Self

from lockstep.adapt.adaptation import Crossing, Example
from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.api.methods import count_of, passed
from lockstep.adapt.api.notices import ApiChange, notices
from lockstep.adapt.migrations import RuleEntry
from lockstep.adapt.mining.diff import Diff, Side
from lockstep.adapt.mining.heirs import NOTES, paragraphs
from lockstep.adapt.mining.miner import MinedRule, Miner
from lockstep.adapt.mining.precedents import Precedents
from lockstep.adapt.rules.patterns import Rule, compile_rule
from lockstep.adapt.syntax.code import Code, FullName, julia_files
from lockstep.adapt.syntax.scopes import call_of, definition_of
from lockstep.adapt.syntax.tree import Node, Parser
from lockstep.errors import BadInput
from lockstep.forge.git import Store

_SOURCE = ("src/", "lib/")
_TEST_BYTES = 64_000  # a longer test is a table, which costs far more time than it teaches


class UpstreamDiff:
    def __init__(
        self, store: Store, parser: Parser, crossing: Crossing, old: str, new: str
    ) -> None:
        self.title = crossing.title
        codes = [Code(parser, _worth_reading(julia_files(store, tree))) for tree in (old, new)]
        self.api = ApiDiff(crossing.name, *codes)
        sides = (Side(each.code, each) for each in (self.api.old, self.api.new))
        self._diff = Diff(self.title, *sides)
        edited = store.listing(old).items() - store.listing(new).items()
        pages = sorted(path for path, _ in edited if path.endswith((".md", ".jl")))
        self._diff.add_docs(parser, store.read(old, pages), store.read(new, pages))
        self._diff.notes = store.read(new, sorted(filter(NOTES.search, store.listing(new))))
        self._store, self._trees = store, (old, new)
        self._edits: dict[FullName, list[tuple[Node, Node]]] = {}

    @classmethod
    def of(cls, store: Store, parser: Parser, crossing: Crossing) -> Self | None:
        """None without two sources that differ."""
        old, new = crossing.old_tree, crossing.new_tree
        if not old or not new or old == new:
            return None
        found = cls(store, parser, crossing, old, new)
        for surface in (found.api.old, found.api.new):
            if not surface.definitions and not surface.code.unparsed:
                return None
            # All that such a file defines would seem to be gone.
            for error in (
                e for path, e in surface.code.unparsed.items() if path.startswith(_SOURCE)
            ):
                raise BadInput(f"{crossing.name} is not compared: {error}.")
        return found

    @cached_property
    def miner(self) -> Miner:
        return Miner(self._diff, self.api)

    @cached_property
    def precedents(self) -> Precedents:
        return Precedents(self._diff, self.api, self.miner.renames)

    @cached_property
    def rules(self) -> list[MinedRule]:
        return [*self.miner.rules, *self._qualifications()]

    @cached_property
    def changes(self) -> list[ApiChange]:
        return notices(self.api, self.miner.renames)

    @cached_property
    def new_paragraphs(self) -> list[str]:
        """Of its Markdown pages. An item of a list is one."""
        was, now = (
            dict.fromkeys(each for page in self._pages(tree) for each in paragraphs(page))
            for tree in self._trees
        )
        return [each for each in now if each not in was]

    def _pages(self, tree: str) -> Iterable[bytes]:
        paths = (path for path in self._store.listing(tree) if path.endswith(".md"))
        return self._store.read(tree, paths).values()

    def compiled(self, mined: Iterable[MinedRule]) -> list[Rule]:
        parser, home = self.api.old.code.parser, (self.api.package,)
        found = []
        for each in mined:
            # Such as one about an operator, which would need parentheses to be read back.
            with suppress(BadInput):
                rule = compile_rule(parser, each.entry, home, "a mined rule")
                found.append(replace(rule, examples=each.examples, is_exact=True, is_written=False))
        return found

    def rules_from(self, sibling: str, before: Code, after: Code) -> list[MinedRule]:
        """What a sibling's fix teaches about this upstream."""
        sides = Side(before, self.api.old), Side(after, self.api.new)
        return Miner(Diff(sibling, *sides), self.api).rules

    def _qualifications(self) -> Iterator[MinedRule]:
        """Renaming a name to itself writes it so that it resolves, as `Package.name`."""
        for name in self.api.unexported:
            label = ".".join(name[1:])
            exports = (each.parent for each in self.api.old.code.named(name[-1]) if each.parent)
            line = next((each for each in exports if each.kind == "export"), None)
            is_own = self.api.new.names.defines(name) and ".." not in label
            if line and is_own and label not in self.miner.renames:
                entry = RuleEntry.model_validate({"rename": {"from": label, "to": label}})
                example = Example(
                    self.title, line.place, f"export {name[-1]}", "no longer exported"
                )
                yield MinedRule(entry, label, (example,))

    def example_for(self, name: FullName, use: Node, keyword: str = "") -> Example | None:
        """The upstream's own edit of the call that is most like a dependent's, or of a keyword."""
        if name not in self._edits:
            self._edits[name] = self.miner.edits_of(".".join(name[1:]))
        site = call_of(use) or use

        def distance(edit: tuple[Node, Node]) -> tuple[bool, bool, int]:
            old, new = edit
            is_other_role = bool(definition_of(old)) != bool(definition_of(site))
            return _form(old) != _form(site), is_other_role, len(new.text)

        def applies(edit: tuple[Node, Node]) -> bool:
            old, new = edit
            if self._diff.alignment.likeness(old, new) < 0.5:
                return False
            if keyword:
                return old.kind == new.kind == "call" and keyword in passed(old)[1] - passed(new)[1]
            # An edit of another method's call would mislead.
            is_kept = old.kind == site.kind == "call" and name not in self.api.gone
            return not is_kept or count_of(site) in (None, count_of(old))

        best = min(filter(applies, self._edits[name]), key=distance, default=None)
        return self._diff.example(*best) if best else None


def _worth_reading(files: dict[str, bytes]) -> dict[str, bytes]:
    is_long = {path for path, data in files.items() if len(data) > _TEST_BYTES}
    tables = {path for path in is_long if path.startswith("test/") and path.count("/") > 1}
    return {path: data for path, data in files.items() if path not in tables}


def _form(node: Node) -> object:
    return (node.kind, passed(node)) if node.kind in ("call", "curly", "macrocall") else None
