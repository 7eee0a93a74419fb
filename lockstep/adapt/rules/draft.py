"""A dependent's files, as the rules so far have left them."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

from lockstep.adapt.adaptation import Adaptation, Citation
from lockstep.adapt.api.types import Types
from lockstep.adapt.rules.patterns import Rule, names_in
from lockstep.adapt.rules.rewrite import Rewrite
from lockstep.adapt.syntax.code import Code, FullName, julia_files
from lockstep.adapt.syntax.layout import Edit, splice
from lockstep.adapt.syntax.names import Names
from lockstep.adapt.syntax.tree import DoesNotParse, Node, Parser, Source, word_of
from lockstep.forge.git import Store

_WORD = re.compile(r"(?<![$\w])[^\W\d]\w*")


@dataclass
class Draft:
    store: Store
    tree: str
    parser: Parser
    changed: dict[str, bytes] = field(default_factory=dict)
    titles: list[str] = field(default_factory=list)  # of the steps that changed something
    citations: list[Citation] = field(default_factory=list)
    covered: set[str] = field(default_factory=set)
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
            run = partial(self._run, title, (old, new if number else None), new, heads, presumed)
            # One rule edits a call, which may have several keywords to replace.
            written = {key for rule in step for key in rule.keywords[1]}
            again = [rule for rule in step if rule.keywords[0] - written]
            if run(step):
                left = dict(self.left)  # a call that has been rewritten nearly fits its rule
                for _ in again[1:]:
                    if not run(again):
                        break
                self.left = left

    def _run(
        self,
        title: str,
        sources: tuple[Code | None, Code | None],
        new: Code | None,
        heads: set[FullName],
        presumed: set[FullName],
        step: list[Rule],
    ) -> bool:
        """Returns whether anything changed."""
        code, old = Code(self.parser, self.files), sources[0]
        before = Names(code, *sources, exported=() if old else heads)
        rewrite = Rewrite(code, step, before, Names(code, new), Types(code, new, old), presumed)
        changed = self._written(code, edits := rewrite.edits())
        self._cite(code, {path: edits[path] for path in changed}, rewrite.applied)
        self.covered |= {
            n.dotted[-1] for r in step for n in r.names + (names_in(r.new) if r.new else [])
        }
        self.changed |= changed
        self.titles += [title] * bool(changed and title not in self.titles)
        self.left |= rewrite.left
        words = {word_of(w) for rule in step for w in (rule.home[0], rule.names[0].dotted[-1])}
        for path, error in code.unparsed.items():
            if any(word in code.files[path] for word in words):
                self.unparsed[f"{error}, so the file was left as it is"] = None
        return bool(changed)

    def _cite(
        self, code: Code, edits: Mapping[str, list[Edit]], applied: Mapping[Node, Rule]
    ) -> None:
        """Keeps every citation at its line in the edited files."""
        for node, rule in sorted(
            applied.items(), key=lambda each: (each[0].source.path, each[0].start)
        ):
            if node.source.path in edits:
                names = names_in(rule.new) if rule.new else []
                place = node.source.path, node.source.line(node.start)
                written = tuple(each.dotted[-1] for each in names)
                is_rename = bool(rule.old.dotted) or rule.old.kind == "curly"
                self.citations.append(
                    Citation(*place, str(rule), rule.examples, written, is_rename)
                )
        growth = defaultdict(list)
        for path, data in ((path, code.files[path]) for path in edits):
            for start, end, text in edits[path]:
                if lines := text.count(b"\n") - data.count(b"\n", start, end):
                    growth[path].append((data.count(b"\n", 0, end) + 1, lines))
        self.citations = [
            each._replace(line=each.line + sum(n for at, n in growth[each.path] if at < each.line))
            for each in self.citations
        ]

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

    def adaptation(self, origin: str, tell: Callable[[str], object]) -> Adaptation | None:
        if self.changed:
            return Adaptation(
                origin,
                self.store.with_files(self.tree, self.changed),
                left=(*self.unparsed, *self.left),
                citations=tuple(self.citations),
                covered=frozenset(self.covered),
            )
        for note in (*self.unparsed, *self.left):
            tell(note)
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
