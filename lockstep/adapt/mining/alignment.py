"""Which node of the old code became which node of the new."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from operator import ne

from lockstep.adapt.syntax.tree import CALLS, Node

Pair = tuple[Node, Node]

TOKEN = re.compile(rb"[A-Za-z_\x80-\xff][\w!\x80-\xff]*|\d[\w.]*|\S")
BLOCKS = ("block", "toplevel")
# How alike two nodes must be to count as one: in the same place, and after a move.
_IN_PLACE, _MOVED = 0.5, 0.7
_SAME_CALLEE = 0.3  # tips the scale towards a call of the same function
_DEPTH = 100  # below this nothing is paired, since pairing recurses
_RIVALS = 40  # a token that more candidates than this share does not help to choose among them


def dice(one: frozenset[object], other: frozenset[object]) -> float:
    return 2 * len(one & other) / (len(one) + len(other)) if one or other else 1


def statements(root: Node) -> list[Node]:
    """Those at the top of a file and of its modules, without their docstrings."""
    found, pending = [], root.children[::-1]
    while pending:
        node = pending.pop()
        if node.kind == "doc":
            pending.append(node.children[-1])
        elif node.kind in ("module", "toplevel"):
            pending += (node.children[-1] if node.kind == "module" else node).children[::-1]
        else:
            found.append(node)
    return found


class Alignment:
    def __init__(self, files: Iterable[tuple[Sequence[Node], Sequence[Node]]]) -> None:
        """`files` holds each changed file's statements, before and after."""
        self.changed: list[Pair] = []  # a node comes before those inside it
        self.partners: dict[Node, Node] = {}
        self._identical: set[Node] = set()
        self._taken: set[Node] = set()
        self._tokens: dict[Node, frozenset[object]] = {}
        files = list(files)
        for old, new in files:
            self._pair_lists(old, new, 0, are_statements=True)
        # What has no partner in its own file may have moved to another.
        old, new = ([node for file in files for node in file[side]] for side in (0, 1))
        self._pair_best(old, new, _MOVED, 0)
        for before, after in [(node, self.partners.get(node)) for node in old]:
            if after and before not in self._identical:
                self._pair_renested(before, after)

    def counterpart(self, node: Node) -> Node | None:
        """None for a node that was deleted, or rewritten past recognition."""
        path = []
        while node not in self.partners:
            if not node.parent:
                return None
            path.append(node.parent.children.index(node))
            node = node.parent
        if path and node not in self._identical:
            return None
        found = self.partners[node]
        for index in reversed(path):
            if index >= len(found.children):
                return None
            found = found.children[index]
        return found

    def has_kept_form(self, old: Node, new: Node) -> bool:
        """Whether the one became the other, and any change is inside its arguments or its body."""
        if self.partners.get(old) is not new or old in self._identical:
            return self.partners.get(old) is new
        return _calls_the_same(old, new) or old.kind == new.kind in ("do", "->", "block")

    def is_new(self, node: Node) -> bool:
        """Of a statement of the new code."""
        return node not in self._taken

    def likeness(self, old: Node, new: Node) -> float:
        return dice(self._tokens_of(old), self._tokens_of(new))

    def _tokens_of(self, node: Node) -> frozenset[object]:
        if node not in self._tokens:
            self._tokens[node] = frozenset(TOKEN.findall(node.text))
        return self._tokens[node]

    def _pair(self, old: Node, new: Node, depth: int) -> None:
        self.partners[old] = new
        self._taken.add(new)
        if old.kind == new.kind and squeezed(old) == squeezed(new):
            self._identical.add(old)
            return
        self.changed.append((old, new))
        if depth > _DEPTH or old.dotted:
            return
        if inner := self._wrapped(old, new):
            self._pair(inner, new, depth + 1)
            return
        new = self._wrapped(new, old) or new
        head = old.kind in CALLS and new.kind in CALLS
        if head:
            self._pair(old.children[0], new.children[0], depth + 1)
        if head or old.kind == new.kind or {old.kind, new.kind} == {"=", "function"}:
            are_statements = old.kind in BLOCKS
            self._pair_lists(old.children[head:], new.children[head:], depth + 1, are_statements)

    def _wrapped(self, outer: Node, other: Node) -> Node | None:
        """The part of `outer` that `other` corresponds to: the `f(x)` of `g(f(x))`."""
        if not other.children or other.dotted or other.kind in BLOCKS:
            return None
        is_call = other.kind in CALLS
        if outer.kind == other.kind and not (is_call and _head(outer) != _head(other)):
            return None
        parts = [
            each
            for each in outer.children
            if each.kind == other.kind and not (is_call and _head(each) != _head(other))
        ]
        best = max(parts, key=lambda each: self.likeness(each, other), default=None)
        return best if best and self.likeness(best, other) >= _IN_PLACE else None

    def _pair_lists(
        self, old: Sequence[Node], new: Sequence[Node], depth: int, are_statements: bool
    ) -> None:
        texts = list(map(squeezed, old)), list(map(squeezed, new))
        if len(old) == len(new) and sum(map(ne, *texts)) == 1:  # by far the commonest case
            at = list(map(ne, *texts)).index(True)
            if not are_statements or self.likeness(old[at], new[at]) >= _IN_PLACE:
                for pair in zip(old, new, strict=True):
                    self._pair(*pair, depth)
                return
        matcher = SequenceMatcher(None, *texts, False)
        gaps = []
        for tag, start, end, new_start, new_end in matcher.get_opcodes():
            before, after = old[start:end], new[new_start:new_end]
            if tag == "equal" or (are_statements and self._are_alike(before, after)):
                for pair in zip(before, after, strict=True):
                    self._pair(*pair, depth)
            else:
                gaps.append((before, after))
        if not gaps:
            return
        self._pair_best(old, new, 1, depth)
        for before, after in gaps:
            self._pair_best(before, after, _IN_PLACE, depth)
        self._pair_best(old, new, _MOVED, depth)
        for before, after in gaps:
            before, after = self._free(before, after)
            if len(before) == len(after) and (not are_statements or (depth and len(after) == 1)):
                for pair in zip(before, after, strict=True):
                    self._pair(*pair, depth)

    def _are_alike(self, old: Sequence[Node], new: Sequence[Node]) -> bool:
        """One by one, as where a rename has touched each of them."""
        return len(old) == len(new) and all(
            self.likeness(*pair) >= _MOVED for pair in zip(old, new, strict=True)
        )

    def _free(self, old: Sequence[Node], new: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        return [n for n in old if n not in self.partners], [n for n in new if n not in self._taken]

    def _pair_best(
        self, old: Sequence[Node], new: Sequence[Node], least: float, depth: int
    ) -> None:
        """The most alike first and, among equals, the nearest."""
        old, new = self._free(old, new)
        holders = defaultdict(list)
        for at, node in enumerate(new if old else ()):
            for token in self._tokens_of(node):
                holders[token].append(at)
        scored = []
        for place, node in enumerate(old if new else ()):
            groups = sorted(filter(None, map(holders.get, self._tokens_of(node))), key=len)
            rivals = {at for group in groups if len(group) <= _RIVALS for at in group}
            for at in rivals or (groups[0][:_RIVALS] if groups else ()):
                if (score := self.likeness(node, new[at])) >= least:
                    score += _SAME_CALLEE * _calls_the_same(node, new[at])
                    scored.append((-score, abs(place - at), place, at))
        for _, _, place, at in sorted(scored):
            if old[place] not in self.partners and new[at] not in self._taken:
                self._pair(old[place], new[at], depth)

    def _pair_renested(self, old: Node, new: Node) -> None:
        """Statements that stayed in their function, but moved into or out of a block."""
        before = list(self._simple_statements(old, is_old=True))
        if before:
            self._pair_best(before, list(self._simple_statements(new, is_old=False)), _MOVED, 1)

    def _simple_statements(self, root: Node, *, is_old: bool) -> Iterator[Node]:
        pending = [root]
        while pending:
            node = pending.pop()
            if node in self._identical or not node.children:
                continue
            is_paired = node in (self.partners if is_old else self._taken)
            is_statement = node.parent and node.parent.kind in BLOCKS
            if is_statement and not node.text.endswith(b"end"):
                yield from [node] * (not is_paired)
            else:
                pending += reversed(node.children)


def squeezed(node: Node) -> bytes:
    return b"".join(node.text.split())


def _head(call: Node) -> bytes:
    return call.children[0].text


def _calls_the_same(old: Node, new: Node) -> bool:
    return old.kind == new.kind == "call" and _head(old) == _head(new)
