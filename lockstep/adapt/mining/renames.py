"""Renames and moves: every use of the old name that the diff kept has the same new one."""

import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from lockstep.adapt.adaptation import Example
from lockstep.adapt.api.changes import ApiDiff, documented
from lockstep.adapt.api.surface import Surface
from lockstep.adapt.mining.alignment import BLOCKS, TOKEN, Pair, dice, squeezed
from lockstep.adapt.mining.diff import Diff
from lockstep.adapt.mining.heirs import Heirs, announced, by_analogy
from lockstep.adapt.mining.terms import Term
from lockstep.adapt.syntax.code import FullName
from lockstep.adapt.syntax.scopes import arguments, call_of, callee
from lockstep.adapt.syntax.tree import CALLS, Node, word_of

_WRITABLE = re.compile(r"[^.]+|(\w+\.)+@?\w[^.]*")  # in a rule, unlike `Module.±`
_SAME_STATEMENT = 0.75  # of the words around a name, for its replacement to count as a rename
_SAME_SPELLING = 0.75  # of two names, where no use ties the one to the other
_LIKE_CODE, _SAME_CODE = 0.4, 0.75  # of the words of two definitions
_KEYWORDS = {b"function", b"end", b"return", b"const", b"struct", b"where"}
_EDITS_IN_PLACE = 4  # that agree, to outweigh lines that were paired by chance
_TELLING_WORD = 5  # letters, for a name to be recognised inside another
USES_FOR_AN_EDIT = 3  # at most, of a name that is gone, for each edit that shows what it became
EDITS_FOR_A_STRAY = 20  # that agree, for each place that was overlooked or mispaired


class Rename(NamedTuple):
    heir: str
    examples: tuple[Example, ...]


Votes = dict[Term, list[Pair]]  # the edits of one name, by what they wrote in its place


class RenameFinder:
    def __init__(self, diff: Diff, api: ApiDiff) -> None:
        self._diff, self._api = diff, api
        self._votes = {name: votes for name in self._suspects() if (votes := self._votes_on(name))}
        self._favourites = {name: _favourite(votes) for name, votes in self._votes.items()}

    def renames(self) -> dict[str, Rename]:
        found = {name: rename for name in self._votes if (rename := self._rename(name))}
        # A name that is still there has moved on only if another has taken its place.
        taken = {new for new, _ in found.values()}
        found = {n: found[n] for n in found if self._api.full(n) in self._api.gone or n in taken}
        if self._diff.is_upstreams:
            found |= self._unopposed(announced(self._diff, self._api), found)
            found |= self._unopposed(by_analogy(self._api, found), found)
        found = {n: found[n] for n in found if not self._is_deprecated_by_method(n)}
        found = {n: found[n] for n in found if not self._could_break(n, found)}
        return {n: found[n] for n in found if all(map(_WRITABLE.fullmatch, (n, found[n].heir)))}

    def _unopposed(self, heirs: Heirs, known: dict[str, Rename]) -> dict[str, Rename]:
        """Each that is the only one proposed, unless the edited uses speak for another."""
        proposed: dict[str, dict[str, Example]] = defaultdict(dict)
        for name, heir, example in heirs:
            old, new = self._api.full(name), self._api.full(heir)
            is_own = self._api.old.names.canonical(old) == old
            if name not in known and is_own and self._api.are_interchangeable(old, new):
                proposed[name].setdefault(heir, example)
        claimed = {Term("upstream", each.heir) for each in known.values()}
        found = {}
        for name, ((heir, example), *others) in ((n, each.items()) for n, each in proposed.items()):
            votes = {term: len(pairs) for term, pairs in self._votes.get(name, {}).items()}
            own = votes.pop(Term("upstream", heir), 0)
            rivals = votes.keys() - claimed
            is_split = any(self._api.full(term.label) in self._api.arrived for term in rivals)
            if not (others or is_split) and sum(votes[term] for term in rivals) <= own:
                found[name] = Rename(heir, (example,))
        return found

    def successors(self) -> dict[str, Rename]:
        """Names that are still there, but that most of their uses have left for a new one."""
        found = {}
        for name, heir in self._favourites.items():
            pairs, total = self._votes[name][heir], sum(map(len, self._votes[name].values()))
            is_new = heir.kind == "upstream" and not self._api.old.has(self._api.full(heir.label))
            is_usual = len(pairs) >= _EDITS_IN_PLACE and 2 * len(pairs) > total
            is_new &= self._api.new.names.canonical(self._api.full(name)) != self._api.full(
                heir.label
            )
            if is_new and is_usual and self._gives_way(name, heir.label):
                found[name] = Rename(heir.label, self._diff.examples(pairs))
        return found

    def _gives_way(self, name: str, heir: str) -> bool:
        """To a new supertype, or by falling out of use. Otherwise the heir is just another name."""
        old, new = (each.rpartition(".")[2] for each in (name, heir))
        before, after = (len([*side.code.named(old)]) for side in (self._diff.old, self._diff.new))
        is_wider = old != new and self._api.types.is_subtype(old, new)
        return (name[0] == "@") == (heir[0] == "@") and (is_wider or 4 * after <= before)

    def _suspects(self) -> list[str]:
        suspects = {".".join(name[1:]): None for name in self._api.gone}
        for old, new in self._diff.alignment.changed:
            if not (old.dotted and new.dotted):
                continue
            is_redefined = is_defined_here(old) and is_defined_here(new)
            if is_redefined or word_of(new.dotted[-1]) in self._api.moving_words:
                suspects |= {
                    t.label: None for t in [self._diff.old.term(old)] if t.kind == "upstream"
                }
        # A second name for a module stands for that module, which has not moved with it.
        canonical = self._api.old.names.canonical
        return [name for name in suspects if canonical(full := self._api.full(name)) == full]

    def _votes_on(self, name: str) -> Votes:
        full = self._api.full(name)
        votes: Votes = defaultdict(list)
        for old in self._diff.old.mentions(name):
            new = self._diff.counterpart(old)
            if new and new.dotted and is_same_statement(self._api, old, new):
                votes[self._diff.new.term(new)].append((old, new))
        if full in self._api.gone:
            # A use that still has the old name is dead code, or the deprecation itself.
            votes.pop(Term("upstream", name), None)
            votes.pop(Term("other", full[-1]), None)
        if evident := self._api.evident_heir(full):
            target, old, new = evident
            votes[Term("upstream", ".".join(target[1:]))].append((old, new))
        return votes

    def _rename(self, name: str) -> Rename | None:
        full, heir = self._api.full(name), self._favourites[name]
        pairs = self._votes[name][heir]
        if heir.kind != "upstream" or heir.label == name:
            return None
        if self._diff.is_upstreams and not self._api.new.has(self._api.full(heir.label)):
            return None  # a test that nobody runs can name anything
        if (name[0] == "@") != (heir.label[0] == "@") or self._is_refuted(name, heir):
            return None
        evident = self._api.evident_heir(full)
        is_evident = evident and evident[0] == self._api.full(heir.label)
        if not (is_evident or self._is_borne_out(name, heir.label, pairs)):
            return None
        shown = [(call_of(old) or old, call_of(new) or new) for old, new in pairs]
        return Rename(heir.label, self._diff.examples(shown))

    def _is_deprecated_by_method(self, name: str) -> bool:
        """Then its replacement may take or return something else."""
        full = self._api.full(name)
        found = (each for each in self._api.deprecations if each.name == full)
        is_by_method = any(each.method and not each.is_expired for each in found)
        return is_by_method and not self._api.old.names.is_type(full)

    def _could_break(self, name: str, renames: dict[str, Rename]) -> bool:
        """Whether the old name only warns, and takes some call that the new one does not."""
        api, old, new = self._api, self._api.full(name), self._api.full(renames[name].heir)
        if not any(each.mentions("warn") for each in api.new.definitions.get(old, ())):
            return False
        was, now = api.methods(old, new, {n: each.heir for n, each in renames.items()})
        is_seen = old in api.gone and now and not api.new.has_unseen_methods(new)
        return bool(is_seen) and not all(
            any(each.takes_all_of(method, api.types.is_subtype) for each in now) for method in was
        )

    def _is_borne_out(self, name: str, heir: str, pairs: list[Pair]) -> bool:
        """Where code was written anew, a few lines are paired by chance. So the fewer the edits,
        the more alike the two definitions have to be."""
        api, old, new = self._api, self._api.full(name), self._api.full(heir)
        is_new, is_alike = new not in api.old.definitions, _is_alike(name, heir)
        fits, is_repeated = api.are_interchangeable(old, new), len(pairs) > 1
        if is_alike and (is_new or old not in api.gone):
            return fits or is_repeated
        if not any(not is_defined_here(a) and _count(a) == _count(b) for a, b in pairs):
            return False
        likeness = dice(_words_of(api.old, old), _words_of(api.new, new))
        is_usual = len(pairs) * USES_FOR_AN_EDIT >= len(self._diff.old.mentions(name))
        if not (is_usual or (is_repeated and (is_alike or (is_new and likeness >= _SAME_CODE)))):
            return False
        if len(pairs) >= _EDITS_IN_PLACE:
            return fits or is_new or is_alike
        return fits and (likeness >= _LIKE_CODE or (is_new and is_repeated))

    def _is_refuted(self, name: str, heir: Term) -> bool:
        """By an edit that wrote another name, unless its two lines were paired by mistake."""
        votes = self._votes[name]
        pairs, others = votes[heir], votes.keys() - {heir}
        if sum(len(votes[term]) for term in others) >= len(pairs):
            return True
        is_gone = self._api.full(name) in self._api.gone
        if is_gone:
            # The methods of a family of types that were all renamed differ in little but the name.
            others -= {term for other, term in self._favourites.items() if term.label != other}
        dissent = [pair for term in others for pair in votes[term]]
        if sum(map(_is_in_place, pairs)) >= _EDITS_IN_PLACE:
            # A new file may only resemble a deleted one, as the tests of two like types do.
            dissent = list(filter(_is_in_place, dissent))
        if is_gone and _is_alike(name, heir.label):
            # A short method is paired by its body, with that of any other function.
            dissent = [
                (old, new)
                for old, new in dissent
                if not is_defined_here(old) or _is_alike(_word(old), _word(new))
            ]
        against = sum(not _was_mispaired(*each, heir) for each in dissent)
        return against > (len(pairs) // EDITS_FOR_A_STRAY if is_gone else 0)


def _favourite(votes: Votes) -> Term:
    return max(votes, key=lambda term: len(votes[term]))


def _is_alike(name: str, other: str) -> bool:
    """As `Grammar` and `AbstractGrammar`, or `parentlinks` and `ParentLinks`."""
    is_inside = len(name) >= _TELLING_WORD and name in other and "." not in other
    return is_inside or SequenceMatcher(None, name, other).ratio() >= _SAME_SPELLING


def _words_of(surface: Surface, name: FullName) -> frozenset[object]:
    """Of its definitions and their docstrings, less the name itself."""
    nodes = (documented(each) for each in surface.definitions.get(name, ()))
    words = {word for each in nodes for word in TOKEN.findall(each.text) if _is_word(word)}
    return frozenset(words - _KEYWORDS - {word_of(name[-1])} or [name])


def _word(name: Node) -> str:
    """Of a name, or of the head of a definition."""
    return "".join((callee(name) if name.kind in CALLS else name).dotted[-1:])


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


def is_same_statement(api: ApiDiff, old: Node, new: Node, renamed: Iterable[str] = ()) -> bool:
    """Whether the code around a replaced name or call is as it was, but for other renames."""
    if is_defined_here(old) != is_defined_here(new):
        return False
    moving = api.moving_words | {*TOKEN.findall(old.text), *TOKEN.findall(new.text)}
    moving |= set(map(word_of, renamed))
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
