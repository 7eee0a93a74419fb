"""Renames and moves: every use of the old name that the diff kept has the same new one."""

import re
from collections import defaultdict
from difflib import SequenceMatcher
from typing import NamedTuple

from lockstep.adapt.adaptation import Example
from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.mining.alignment import BLOCKS, TOKEN, Pair, dice, squeezed
from lockstep.adapt.mining.diff import Diff
from lockstep.adapt.mining.terms import Term
from lockstep.adapt.syntax.scopes import arguments, call_of, callee
from lockstep.adapt.syntax.tree import CALLS, Node, word_of

_SAME_STATEMENT = 0.75  # of the words around a name, for its replacement to count as a rename
_SAME_SPELLING = 0.75  # of two names, where no use ties the one to the other
_EDITS_IN_PLACE = 4  # that agree, to outweigh lines that were paired across files


class Rename(NamedTuple):
    heir: str
    examples: tuple[Example, ...]


class RenameFinder:
    def __init__(self, diff: Diff, api: ApiDiff) -> None:
        self._diff, self._api = diff, api

    def renames(self) -> dict[str, Rename]:
        suspects = {".".join(name[1:]): None for name in self._api.gone}
        for old, new in self._diff.alignment.changed:
            if old.dotted and new.dotted and is_defined_here(old) and is_defined_here(new):
                suspects |= {
                    t.label: None for t in [self._diff.old.term(old)] if t.kind == "upstream"
                }
        found = {name: rename for name in suspects if (rename := self._rename(name))}
        # A name that is still there has moved on only if another has taken its place.
        taken = {new for new, _ in found.values()}
        return {n: found[n] for n in found if self._api.full(n) in self._api.gone or n in taken}

    def _rename(self, name: str) -> Rename | None:
        full, old_term = self._api.full(name), Term("upstream", name)
        votes: dict[Term, list[Pair]] = defaultdict(list)
        for old in self._diff.old.mentions(name):
            new = self._diff.counterpart(old)
            if new and new.dotted and is_same_statement(self._api, old, new):
                votes[self._diff.new.term(new)].append((old, new))
        if full in self._api.gone:
            # A use that still has the old name is dead code, or the deprecation itself.
            word = name.rpartition(".")[2]
            for stale in [t for t in votes if t == old_term or t == Term("other", word)]:
                del votes[stale]
        if evident := self._api.evident_heir(full):
            target, old, new = evident
            votes[Term("upstream", ".".join(target[1:]))].append((old, new))
        if not votes:
            return None
        heir, pairs = max(votes.items(), key=lambda vote: len(vote[1]))
        dissent = [pair for term in votes if term != heir for pair in votes[term]]
        if len(dissent) >= len(pairs):
            return None
        if sum(map(_is_in_place, pairs)) >= _EDITS_IN_PLACE:
            # A new file may only resemble a deleted one, as the tests of two like types do.
            dissent = list(filter(_is_in_place, dissent))
        if not all(_was_mispaired(*each, heir) for each in dissent):
            return None
        is_used = any(not is_defined_here(old) and _count(old) == _count(new) for old, new in pairs)
        is_new = self._api.full(heir.label) not in self._api.old.definitions
        is_alike = SequenceMatcher(None, name, heir.label).ratio() >= _SAME_SPELLING
        if (
            heir.kind != "upstream"
            or heir == old_term
            or (name[0] == "@") != (heir.label[0] == "@")
        ):
            return None
        if not (is_used or evident or (is_alike and (is_new or full not in self._api.gone))):
            return None
        shown = [(call_of(old) or old, call_of(new) or new) for old, new in pairs]
        return Rename(heir.label, self._diff.examples(shown))


def _is_in_place(pair: Pair) -> bool:
    return pair[0].source.path == pair[1].source.path


def _was_mispaired(old: Node, new: Node, heir: Term) -> bool:
    """Whether the new file has this use under the heir's name after all, somewhere else.

    Lines get mispaired where they differ in little but a name.
    """
    data, word = old.source.data, word_of(heir.label.rpartition(".")[2])
    around, leaf = statement_of(old), (old.children or [old])[-1]
    renamed = data[around.start : leaf.start] + word + data[leaf.end : around.end]
    if b"".join(renamed.split()) in squeezed(new.source.root):
        return True
    if not (call := call_of(old)):
        return False
    arguments = b"".join(data[old.end : call.end].split())

    def times(name: bytes, text: bytes) -> int:
        found = re.finditer(rb"(?<!\w)" + re.escape(name) + rb"(?=[({])", text)
        tails = (text[at.end() : at.end() + 4 * len(arguments)] for at in found)
        return sum(b"".join(tail.split()).startswith(arguments) for tail in tails)

    return times(word, new.source.data) >= times(word_of(leaf.name), data) > 0


def is_same_statement(api: ApiDiff, old: Node, new: Node) -> bool:
    """Whether the code around a replaced name or call is as it was, but for other renames."""
    if is_defined_here(old) != is_defined_here(new):
        return False
    moving = api.moving_words | {*TOKEN.findall(old.text), *TOKEN.findall(new.text)}
    words = [
        frozenset(word for word in TOKEN.findall(statement_of(node).text) if _is_word(word))
        for node in (old, new)
    ]
    return dice(words[0] - moving, words[1] - moving) >= _SAME_STATEMENT


def is_defined_here(name: Node) -> bool:
    """As `f` in `f(x) = ...`, `struct f{T} <: A` and `const f = ...`."""
    node = name
    while node.parent and node.parent.children[0] is node:
        node = node.parent
        if node.kind in ("struct", "abstract", "primitive", "function", "macro"):
            return True
        if node.kind == "=":
            return bool(node.parent and node.parent.kind not in ("parameters", *CALLS[:2]))
        if node.kind in CALLS and callee(node) is not name:
            return False
    return False


def _count(name: Node) -> int | None:
    """Of the arguments that it is called with."""
    return len(arguments(call).positional) if (call := call_of(name)) else None


def statement_of(node: Node) -> Node:
    """The head of a definition is judged with its body."""
    while node.parent and node.parent.kind not in BLOCKS:
        if node.parent.kind in ("if", "elseif", "for", "while", "let"):
            break
        node = node.parent
    return node


def _is_word(token: bytes) -> bool:
    return bool(re.match(rb"[\w\x80-\xff]", token))
