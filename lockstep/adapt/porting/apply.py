"""Porting a fix by its structure: each change is made whole, or not at all."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from lockstep.adapt.adaptation import Adaptation, Citation, Example
from lockstep.adapt.mining.alignment import TOKEN, squeezed, statements
from lockstep.adapt.mining.diff import quoted
from lockstep.adapt.porting.changes import Fix, Step, defined_name
from lockstep.adapt.porting.transplant import DoesNotFit, Transplant, insertion, relaid
from lockstep.adapt.porting.words import Words, any_of, translated
from lockstep.adapt.rules.apply import Tell, log
from lockstep.adapt.syntax.code import Code, julia_files
from lockstep.adapt.syntax.includes import included_file
from lockstep.adapt.syntax.layout import Edit, removal, splice
from lockstep.adapt.syntax.tree import DoesNotParse, Node, Parser, word_of
from lockstep.errors import BadInput
from lockstep.forge.git import Store

_ALIKE = 0.7  # of their tokens, for two statements to be versions of one


def by_porting(
    store: Store,
    tree: str,
    sibling: str,
    before: str,
    after: str,
    sibling_words: Words,
    own_words: Words,
    tell: Tell = log.info,
) -> Adaptation | None:
    """Makes in `tree` the changes that the sibling made between `before` and `after`."""
    theirs = translated(store, sibling, before, after, sibling_words, own_words)
    foreign = [
        word.encode() for idea, word in sibling_words.items() if word and idea not in own_words
    ]
    others = {path for path, _ in store.listing(before).items() ^ store.listing(after).items()}
    left = [
        f"{sibling}'s {path} is not Julia: not ported"
        for path in sorted(others)
        if not path.endswith((".jl", "Project.toml")) and "Manifest" not in path
    ]
    with Parser() as parser:
        fix = Fix(Code(parser, theirs.before), Code(parser, theirs.after))
        port = _Port(fix, Code(parser, julia_files(store, tree)), sibling, foreign)
        left += [f"{sibling}'s {path} does not parse: not ported" for path in fix.unparsed]
        for change in fix.changes():
            try:
                port.make(change)
            except DoesNotFit as reason:
                places = ", ".join(dict.fromkeys(step.node.place for step in change))
                left.append(f"{sibling}'s change at {places} was not ported: {reason}")
        files = port.files()
        try:
            for path, data in files.items():
                parser.parse(path, data or b"")
        except DoesNotParse as error:
            raise BadInput(f"The port of {sibling}'s fix was dropped: {error}.") from error
    if (result := store.with_files(tree, files)) == store.tree(tree):
        for note in left:
            tell(note)
        return None
    origin = f"the adaptation of {sibling}, ported"
    return Adaptation(origin, result, left=tuple(left), citations=tuple(port.citations()))


@dataclass
class _Patch:
    edits: list[tuple[str, Edit, Step]] = field(default_factory=list)
    deleted: list[Node] = field(default_factory=list)
    new_files: dict[str, bytes] = field(default_factory=dict)
    emptied_files: list[str] = field(default_factory=list)


class _Port:
    def __init__(self, fix: Fix, own: Code, sibling: str, foreign: Sequence[bytes]) -> None:
        self._fix, self._own, self._sibling, self._foreign = fix, own, sibling, foreign
        self._made: list[_Patch] = []

    def make(self, change: Sequence[Step]) -> None:
        patch = _Patch()
        for step in change:
            self._check_words(step)
        # Whether an `include` can go depends on what is left in its file.
        for step in sorted(change, key=lambda each: bool(included_file(each.node))):
            patch.edits += [(path, edit, step) for path, edit in self._edits(step, patch)]
        self._check_unused(patch)
        taken = [(path, edit) for each in self._made for path, edit, _ in each.edits]
        for path, edit, _ in patch.edits:
            if any(p == path and e.start < edit.end and edit.start < e.end for p, e in taken):
                raise DoesNotFit("another change took its place")
        self._made.append(patch)

    def files(self) -> dict[str, bytes | None]:
        files: dict[str, bytes | None] = {
            path: splice(self._own.files[path], edits) for path, edits in self._by_file().items()
        }
        for patch in self._made:
            files |= patch.new_files | dict.fromkeys(patch.emptied_files)
        return files

    def citations(self) -> Iterator[Citation]:
        by_file, emptied = self._by_file(), [p for each in self._made for p in each.emptied_files]
        for path, edit, step in (each for patch in self._made for each in patch.edits):
            above = [each for each in by_file[path] if each.end <= edit.start and each is not edit]
            head = splice(self._own.files[path], above, 0, edit.start)
            line = (head + edit.text[: -len(edit.text.lstrip()) or None]).count(b"\n") + 1
            before, after = (quoted(each) if each else "" for each in step)
            example = Example(self._sibling, step.node.place, before, after)
            verb = "changed" if step.old and step.new else "added" if step.new else "deleted"
            yield Citation(path, 1 if path in emptied else line, verb, (example,))

    def _by_file(self) -> dict[str, list[Edit]]:
        edits = defaultdict(list)
        for path, edit, _ in (each for patch in self._made for each in patch.edits):
            edits[path].append(edit)
        return edits

    def _edits(self, step: Step, patch: _Patch) -> Iterator[tuple[str, Edit]]:
        old, new = step
        if new and self._has(new):
            return
        if not old:
            yield from self._addition(step.node, patch)
        elif new:
            if not (own := self._twin(old)):
                raise DoesNotFit("nothing here is like it")
            edits = Transplant(self._fix.alignment, old, own).edits()
            yield from ((own.source.path, edit) for edit in edits)
        elif own := self._twin(old):
            yield from self._deletion(old, own, patch)

    def _addition(self, new: Node, patch: _Patch) -> Iterator[tuple[str, Edit]]:
        fix, path, included = self._fix, new.source.path, included_file(new)
        if path in fix.added_files:
            if path in self._own.files:
                raise DoesNotFit(f"there is a {path} here already")
            # What the sibling only moved there stays where the dependent has it.
            moved = [each for each in fix.after[path] if each in fix.origins or self._has(each)]
            patch.new_files[path] = splice(
                new.source.data, (removal(_documented(n)) for n in moved)
            )
            return
        if included in fix.added_files and included not in patch.new_files:
            return
        others = [each for each in fix.after[path] if each in fix.origins]
        above, below = (
            [n for n in others if n.end <= new.start],
            [n for n in others if n.start > new.start],
        )
        for neighbour in (*above[:-4:-1], *below[:3]):
            twin = self._twin(fix.origins[neighbour], is_optional=True) or self._twin(
                neighbour, is_optional=True
            )
            if twin and twin not in patch.deleted:
                text = relaid(_documented(new), twin, {})
                edit = insertion(
                    text,
                    _documented(twin),
                    follows=neighbour in above,
                    is_spaced=b"\n" in text + twin.text,
                )
                yield twin.source.path, edit
                return
        if not patch.deleted:
            raise DoesNotFit("nothing here is like the code around it")
        place = _documented(patch.deleted[0])
        yield (
            place.source.path,
            insertion(relaid(_documented(new), place, {}), place, follows=False),
        )

    def _deletion(self, old: Node, own: Node, patch: _Patch) -> Iterator[tuple[str, Edit]]:
        if included_file(old) in self._fix.deleted_files:
            source = (
                self._own.source(path) if (path := included_file(own)) in self._own.files else None
            )
            if not source or not set(statements(source.root)) <= set(patch.deleted):
                return  # the dependent's file holds more than the sibling deleted, so it stays
            patch.emptied_files.append(path)
        elif not Transplant(self._fix.alignment, old, own).is_same():
            raise DoesNotFit(f"{own.place} is not the same as what it deleted")
        patch.deleted.append(own)
        yield own.source.path, removal(_documented(own))

    def _check_words(self, step: Step) -> None:
        for word in self._foreign if step.new else ():
            had, has = (len(any_of([word]).findall(each.text)) if each else 0 for each in step)
            if has > had:
                raise DoesNotFit(f"`words` has no {word.decode()} here")
        for name in self._fix.needs(step):
            if not any(self._own.named(name)):
                raise DoesNotFit(f"it needs {name}, which only {self._sibling} has")

    def _check_unused(self, patch: _Patch) -> None:
        """The dependent may have callers that the sibling did not."""
        written = {token for _, edit, _ in patch.edits for token in TOKEN.findall(edit.text)}
        for name in {each[0] for each in map(defined_name, patch.deleted) if len(each) == 1}:
            remaining = [
                node
                for node in self._own.named(name)
                if not any(
                    p == node.source.path and e.start <= node.start < e.end
                    for p, e, _ in patch.edits
                )
            ]
            is_defined = word_of(name) in written or name in self._own.parser.base_names
            is_defined |= any(name in module.imports for module in self._own.modules)
            is_defined |= any(
                n not in patch.deleted and defined_name(n) == (name,)
                for n in self._statements(word_of(name))
            )
            if remaining and not is_defined:
                raise DoesNotFit(f"{remaining[0].place} still uses {name}")

    def _has(self, statement: Node) -> bool:
        return any(squeezed(each) == squeezed(statement) for each in self._rivals(statement))

    def _twin(self, statement: Node, *, is_optional: bool = False) -> Node | None:
        """The dependent's version of a statement: the most alike, and then the nearest by path."""
        path, likeness = statement.source.path, self._fix.alignment.likeness

        def rank(own: Node) -> tuple[bool, float, bool, bool]:
            is_same = Transplant(self._fix.alignment, statement, own).is_same()
            is_namesake = posixpath.basename(own.source.path) == posixpath.basename(path)
            return is_same, likeness(statement, own), own.source.path == path, is_namesake

        least = 0.5 if defined_name(statement) else _ALIKE
        alike = [each for each in self._rivals(statement) if likeness(statement, each) >= least]
        ranked = sorted(
            ((rank(each), each) for each in alike), key=lambda each: each[0], reverse=True
        )
        # One that the sibling has too, word for word, is the twin of that other statement.
        others = {squeezed(each) for each in self._fix.before.get(path, ())} - {squeezed(statement)}
        ranked = [each for each in ranked if each[0][0] or squeezed(each[1]) not in others]
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            if is_optional:
                return None
            raise DoesNotFit("it could go in several places")
        return ranked[0][1] if ranked else None

    def _rivals(self, statement: Node) -> list[Node]:
        """Those that define the same name. Code is not ported into tests, nor tests into code."""
        name, included = defined_name(statement)[-1:], posixpath.basename(included_file(statement))
        word = (
            word_of(name[0]) if name else max(TOKEN.findall(statement.text), key=len, default=b"")
        )
        return [
            each
            for each in self._statements(word if name or included else b"")
            if _is_test(each) == _is_test(statement) and defined_name(each)[-1:] == name
            if (name or each.kind == statement.kind)
            and posixpath.basename(included_file(each)) == included
        ]

    def _statements(self, word: bytes) -> Iterator[Node]:
        for path, data in self._own.files.items():
            if word in data and (source := self._own.source(path)):
                yield from statements(source.root)


def _is_test(node: Node) -> bool:
    return "test" in node.source.path.split("/")


def _documented(statement: Node) -> Node:
    return statement.parent if statement.parent and statement.parent.kind == "doc" else statement
