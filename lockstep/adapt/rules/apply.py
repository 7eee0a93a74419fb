"""Adapting by rules: those that an upstream wrote down, and those that its deprecations imply."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lockstep.adapt.adaptation import Adaptation, Crossing
from lockstep.adapt.api.deprecations import adds_deprecations, new_deprecations
from lockstep.adapt.migrations import crossed_migrations
from lockstep.adapt.rules.patterns import Rule, compile_rule, names_in
from lockstep.adapt.rules.rewrite import Rewrite
from lockstep.adapt.syntax.code import Code, julia_files
from lockstep.adapt.syntax.layout import Edit, splice
from lockstep.adapt.syntax.names import Names
from lockstep.adapt.syntax.tree import DoesNotParse, Node, Parser, Source, word_of
from lockstep.errors import BadInput
from lockstep.forge.git import Store

log = logging.getLogger(__name__)

_WORD = re.compile(r"(?<![$\w])[^\W\d]\w*")


def by_rules(store: Store, tree: str, crossings: Sequence[Crossing]) -> Adaptation | None:
    with Parser() as parser:
        draft = _Draft(store, tree, parser)
        for crossing in crossings:
            migrations = crossed_migrations(store, crossing)
            entries = [entry for migration in migrations for entry in migration.rules]
            if not any(draft.could_match(entry.pattern) for entry in entries):
                continue
            # Files of one version describe one change, so their rules apply together.
            steps: dict[str, list[Rule]] = {}
            for origin, version, rules in migrations:
                title = f"{crossing.name} {str(version).removesuffix('.0')}"
                steps.setdefault(title, []).extend(
                    compile_rule(parser, entry, (crossing.name,), f"{origin}, rule {number}")
                    for number, entry in enumerate(rules, start=1)
                )
            draft.apply(steps, *upstream_code(store, parser, crossing))
        return draft.adaptation("the migration rules of")


def by_deprecations(store: Store, tree: str, crossings: Sequence[Crossing]) -> Adaptation | None:
    with Parser() as parser:
        draft = _Draft(store, tree, parser)
        for crossing in crossings:
            if not adds_deprecations(store, crossing) or not draft.could_match(crossing.name):
                continue
            old, new = upstream_code(store, parser, crossing)
            assert old and new
            rules = [
                compile_rule(parser, each.rule, each.name[:-1], each.place)
                for each in new_deprecations(crossing.name, old, new)
                if each.rule
            ]
            draft.apply({f"{crossing.name} {crossing.new_version.short}": rules}, old, new)
        return draft.adaptation("the deprecations of")


def upstream_code(
    store: Store, parser: Parser, crossing: Crossing
) -> tuple[Code | None, Code | None]:
    """The package's own source, before and after."""

    def code(tree: str | None) -> Code | None:
        found = julia_files(store, tree) if tree else {}
        own = {path: data for path, data in found.items() if path.startswith(("src/", "lib/"))}
        return Code(parser, own) if own else None

    return code(crossing.old_tree), code(crossing.new_tree)


@dataclass
class _Draft:
    """A dependent's files, as the rules so far have left them."""

    store: Store
    tree: str
    parser: Parser
    changed: dict[str, bytes] = field(default_factory=dict)
    applied: list[str] = field(default_factory=list)
    unparsed: dict[str, None] = field(default_factory=dict)
    left: dict[str, None] = field(default_factory=dict)

    @cached_property
    def _original(self) -> dict[str, bytes]:
        return julia_files(self.store, self.tree)

    @property
    def files(self) -> dict[str, bytes]:
        return self._original | self.changed

    def could_match(self, pattern: str) -> bool:
        words = [word.encode() for word in _WORD.findall(pattern)] or [b""]
        return any(word in data for data in self.files.values() for word in words)

    def apply(self, steps: Mapping[str, list[Rule]], old: Code | None, new: Code | None) -> None:
        """Only the first and the last version have a source. Of those between, the rules tell."""
        rules = [rule for step in steps.values() for rule in step]
        heads = {rule.full(rule.names[0]) for rule in rules}
        presumed = {rule.full(rule.old) for rule in rules if rule.old.dotted}
        presumed |= {
            rule.full(rule.names[0]) for rule in rules if len(steps) > 1 and not rule.paths
        }
        if new is None:
            presumed |= {r.full(name) for r in rules if r.new for name in names_in(r.new)[:1]}
        for number, (title, step) in enumerate(steps.items()):
            code = Code(self.parser, self.files)
            before = Names(code, old, new if number else None, exported=() if old else heads)
            rewrite = Rewrite(code, step, before, Names(code, new), presumed)
            changed = self._written(code, rewrite.edits())
            self.changed |= changed
            self.applied += [title] * bool(changed)
            self.left |= rewrite.left
            words = {word_of(w) for rule in step for w in (rule.home[0], rule.names[0].dotted[-1])}
            for path, error in code.unparsed.items():
                if any(word in code.files[path] for word in words):
                    self.unparsed[f"{error}, so the file was left as it is"] = None

    def _written(self, code: Code, edits: Mapping[str, list[Edit]]) -> dict[str, bytes]:
        """The files that the edits change, less those that would no longer parse."""
        written = {path: splice(code.files[path], edits[path]) for path in edits}
        excerpts = {
            path: _excerpt(source, edits[path])
            for path, data in written.items()
            if (source := code.source(path)) and data != source.data
        }
        if self._syntax_error(b"\n".join(excerpts.values())):
            for path in list(excerpts):
                if reason := self._syntax_error(excerpts[path]):
                    problem = f"what the rules would write does not parse ({reason})"
                    self.left[f"{path}: not rewritten, since {problem}"] = None
                    del excerpts[path]
        return {path: written[path] for path in excerpts}

    def _syntax_error(self, text: bytes) -> str:
        try:
            self.parser.parse("", text)
        except DoesNotParse as error:
            return error.reason
        return ""

    def adaptation(self, source: str) -> Adaptation | None:
        if self.changed:
            tree = self.store.with_files(self.tree, self.changed)
            origin = f"{source} {' and '.join(self.applied)}"
            return Adaptation(origin, tree, left=(*self.unparsed, *self.left))
        if self.unparsed:
            raise BadInput(
                "\n".join(f"{each}." for each in self.unparsed), "Mend it and run again."
            )
        for note in self.left:
            log.warning("%s", note)
        return None


def _excerpt(source: Source, edits: list[Edit]) -> bytes:
    """Only the statements that the edits change, which are quicker to parse than the file."""
    statements: dict[Node, list[Edit]] = defaultdict(list)
    for edit in edits:
        statements[_top_statement(source.root.at(edit.start))].append(edit)
    return b"\n".join(splice(source.data, own, at.start, at.end) for at, own in statements.items())


def _top_statement(node: Node) -> Node:
    while (up := node.parent) and up.parent:
        if up.kind == "block" and up.parent.kind == "module":
            break
        node = up
    return node
