"""Making the edit of one of a sibling's statements in the dependent's own version of it."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from operator import itemgetter

from lockstep.adapt.mining.alignment import TOKEN, Alignment, squeezed
from lockstep.adapt.mining.diff import quoted
from lockstep.adapt.syntax.layout import Edit, joined, refill, removal, splice
from lockstep.adapt.syntax.scopes import is_local, reference
from lockstep.adapt.syntax.tree import Node

_NAME_LISTS = (":", "export", "public")
_SAME_STATEMENT = 0.5  # of their tokens


class DoesNotFit(Exception):
    pass


class Transplant:
    """`old` is the sibling's statement before its `fix`, and `own` the dependent's."""

    def __init__(self, fix: Alignment, old: Node, own: Node) -> None:
        self._fix, self._old, self._own = fix, old, own
        self._twin = Alignment([([old], [own])])
        new = fix.partners.get(old)
        self._steps = list(self._smallest(old, new)) if new else []
        self._variables = self._variable_names()

    def is_same(self) -> bool:
        return self._equal(self._old, self._own)

    def edits(self) -> Iterator[Edit]:
        for old, new in self._steps:
            own = self._twin.counterpart(old)
            if own is None:
                raise DoesNotFit(f"`{quoted(old)}` is not in {self._own.place}")
            if old.kind == new.kind == own.kind == "block":
                yield from self._block_edits(old, new, own)
            elif old.kind == new.kind == own.kind in _NAME_LISTS:
                yield _list_edit(old, new, own)
            elif not self._equal(new, own):  # else it has been made already, as by a rule
                self._expect(old, own)
                yield Edit(own.start, own.end, self._written(new, own))

    def _smallest(self, old: Node, new: Node) -> Iterator[tuple[Node, Node]]:
        """The nodes to replace, and the blocks that gain or lose statements."""
        if squeezed(old) == squeezed(new):
            return
        kept = self._kept(old, new)
        is_parallel = len(kept) == len(old.children) == len(new.children) > 0
        if old.kind != new.kind or old.kind in _NAME_LISTS or old.dotted:
            yield old, new
        elif old.kind == "block" or (is_parallel and _frame(old) == _frame(new)):
            yield from [(old, new)] * (not is_parallel)
            for pair in kept.items():
                yield from self._smallest(*pair)
        else:
            yield old, new

    def _kept(self, old: Node, new: Node) -> dict[Node, Node]:
        """The children that stay in their order. One that moves is deleted, and added again."""
        places = {each: at for at, each in enumerate(new.children)}
        # Pairs are weighed, or a statement that merely took another's place could displace a
        # real one. Each run is the heaviest that ends in its last pair.
        runs: list[tuple[float, int, dict[Node, Node]]] = [(0, -1, {})]
        for child in old.children:
            if (partner := self._fix.partners.get(child)) and partner in places:
                likeness = self._fix.likeness(child, partner)
                if likeness >= _SAME_STATEMENT or old.kind != "block":
                    earlier = (run for run in runs if run[1] < places[partner])
                    weight, _, pairs = max(earlier, key=itemgetter(0, 1))
                    runs.append((weight + likeness, places[partner], pairs | {child: partner}))
        return max(runs, key=itemgetter(0, 1))[2]

    def _block_edits(self, old: Node, new: Node, own: Node) -> Iterator[Edit]:
        origins = {after: before for before, after in self._kept(old, new).items()}
        staying = set(own.children)
        for gone in (each for each in old.children if each not in origins.values()):
            if twin := self._twin.counterpart(gone):
                self._expect(gone, twin)
                staying.discard(twin)
                yield removal(twin)
        for at, added in enumerate(new.children):
            if added in origins or any(self._equal(added, each) for each in staying):
                continue
            above = [origins[each] for each in new.children[:at] if each in origins]
            below = [origins[each] for each in new.children[at:] if each in origins]
            neighbours = [(each, True) for each in above[-1:]] + [
                (each, False) for each in below[:1]
            ]
            twins = ((self._twin.counterpart(each), follows) for each, follows in neighbours)
            twin, follows = next((each for each in twins if each[0]), (None, False))
            if not (twin or (own.children and not neighbours)):
                raise DoesNotFit(f"`{quoted(added)}` has no place in {self._own.place}")
            twin = twin or own.children[0]
            yield insertion(self._written(added, twin), twin, follows=follows)

    def _expect(self, old: Node, own: Node) -> None:
        if not self._equal(old, own):
            raise DoesNotFit(f"{own.place} has `{quoted(own)}` where it had `{quoted(old)}`")

    def _variable_names(self) -> dict[str, str]:
        """The dependent's name for each local variable, from where the fix changed nothing."""
        edited = [old for old, _ in self._steps if old.kind != "block"]
        return {
            theirs.name: ours.name
            for theirs, ours in reversed(self._twin.changed)
            if _is_variable(theirs) and _is_variable(ours)
            if not any(theirs in each for each in edited)
        }

    def _equal(self, theirs: Node, own: Node) -> bool:
        """But for layout and the names of local variables."""
        if _is_variable(theirs) and own.name:
            return self._variables.get(theirs.name, theirs.name) == own.name
        if theirs.kind != own.kind or len(theirs.children) != len(own.children):
            return False
        if not theirs.children:
            return squeezed(theirs) == squeezed(own)
        return all(map(self._equal, theirs.children, own.children))

    def _written(self, new: Node, place: Node) -> bytes:
        for name in {each.name for each in new.walk() if _is_variable(each)} - {*self._variables}:
            theirs, ours = (any(unit.named(name)) for unit in (self._old, self._own))
            if theirs != ours or name in self._variables.values():
                raise DoesNotFit(f"the variable {name} is not the same in {self._own.place}")
        return relaid(new, place, self._variables)


def relaid(node: Node, place: Node, variables: Mapping[str, str]) -> bytes:
    """A sibling's code with the indentation, line endings and variables of `place`."""
    edits = []
    for each in (leaf for leaf in node.walk() if leaf.name in variables and _is_variable(leaf)):
        is_short_keyword = each.parent and each.parent.kind == "parameters"
        name = f"{each.name}=" * bool(is_short_keyword) + variables[each.name]
        edits.append(Edit(each.start, each.end, name.encode()))
    text = splice(node.source.data, edits, node.start, node.end)
    start = _line_ending(place) + _indent(place)
    lines = re.split(rb"\r?\n", text)
    rest = (
        start + line.removeprefix(_indent(node)) if line else _line_ending(place)
        for line in lines[1:]
    )
    return lines[0] + b"".join(rest)


def insertion(text: bytes, beside: Node, *, follows: bool, is_spaced: bool = False) -> Edit:
    """A statement on lines of its own, after or before another."""
    data, ending = beside.source.data, _line_ending(beside)
    gap = ending * (1 + is_spaced)
    if follows:
        # A comment stays on the line that it is about.
        at = re.compile(rb"[ \t]*(#(?!=)[^\r\n]*)?").match(data, beside.end)
        end = at.end() if at else beside.end
        return Edit(end, end, gap + _indent(beside) + text)
    start = data.rfind(b"\n", 0, beside.start) + 1
    if data[start : beside.start].strip():
        return Edit(beside.start, beside.start, text + gap + _indent(beside))
    return Edit(start, start, _indent(beside) + text + gap)


def _list_edit(old: Node, new: Node, own: Node) -> Edit:
    """A list of imports or exports is a set: it gains and loses the same names."""
    skip = own.kind == ":"
    if skip and not squeezed(old.children[0]) == squeezed(new.children[0]) == squeezed(
        own.children[0]
    ):
        raise DoesNotFit(f"{own.place} imports from another module")
    was, now = ([each.text for each in node.children[skip:]] for node in (old, new))
    entries = own.children[skip:]
    texts = [each.text for each in entries]
    wanted = [each for each in texts if each in now or each not in was]
    wanted += [each for each in now if each not in was + texts]
    if not wanted:
        raise DoesNotFit(f"the list at {own.place} would be empty")
    gaps = [own.source.data[a.end : b.start] for a, b in pairwise(entries)]
    return Edit(entries[0].start, entries[-1].end, joined(wanted, refill(texts, gaps, wanted)))


def _is_variable(node: Node) -> bool:
    return bool(node.name) and reference(node) is node and is_local(node.name, node)


def _frame(node: Node) -> list[bytes]:
    """Its keywords and punctuation."""
    edits = [Edit(child.start, child.end, b" _ ") for child in node.children]
    text = splice(node.source.data, edits, node.start, node.end)
    return TOKEN.findall(re.sub(rb"#=.*?=#|#[^\n]*", b"", text, flags=re.DOTALL))


def _indent(node: Node) -> bytes:
    line = node.source.data[node.source.data.rfind(b"\n", 0, node.start) + 1 : node.start]
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _line_ending(node: Node) -> bytes:
    return b"\r\n" if b"\r\n" in node.source.data else b"\n"
