"""From one edit of a call to the rules that could have made it."""

from collections.abc import Iterator, Mapping
from itertools import count, islice
from string import ascii_lowercase
from typing import NamedTuple

from lockstep.adapt.mining.terms import Term

ARGUMENTS, KEYWORDS = Term("$...", "args"), ("", Term("$...", "rest"))
_NEW_PARTS = 8  # more than this is new logic, and no longer a new way to write the call
_STILL_THE_SAME = 0.6  # an argument that was edited too, for a reason of its own
_WHEREABOUTS = ("@__DIR__", "@__FILE__", "@__LINE__", "@__MODULE__")


class Generalisation(NamedTuple):
    old: Term
    new: Term

    @property
    def drops(self) -> list[Term]:
        """The variables that it leaves out."""
        kept = set(self.new.walk())
        return [each for each in self.old.walk() if each.kind[0] == "$" and each not in kept]

    @property
    def is_longer(self) -> bool:
        """Whether the call gains an argument."""
        old, new = (len(each.parts) + len(each.keywords) for each in self)
        return new > old

    @property
    def reads_a_field(self) -> bool:
        """Of an argument, which only some of the values that callers pass may have."""
        return any(each.kind == "." and each.parts[0].kind == "$" for each in self.new.walk())

    @property
    def repeats_an_argument(self) -> bool:
        used = [each for each in self.new.walk() if each.kind == "$"]
        return len(used) > len(set(used))

    @property
    def depends_on_its_place(self) -> bool:
        """As `f($a) → $a`, which holds only for some uses of the value, or `Tuple{A, $b} → ...`,
        which would reach some of a dependent's methods and not their twins."""
        return self.new.kind == "$" or (self.old.kind, self.old.callee.kind) == ("curly", "base")

    @property
    def is_only_a_rename(self) -> bool:
        """To another of the upstream's names, whatever the arguments are."""
        old, new = self
        is_plain = old.is_call and all(each.kind[0] == "$" for each in old.parts[1:])
        is_same = (old.kind, old.parts[1:], old.keywords) == (new.kind, new.parts[1:], new.keywords)
        return is_plain and is_same and new.parts[0].kind == "upstream"

    @property
    def is_about_keywords(self) -> bool:
        """And so leaves the function and its other arguments alone."""
        return ARGUMENTS in self.old.parts and self.old.parts == self.new.parts

    @property
    def changed_values(self) -> set[str]:
        """Numbers, strings and Base's types, as where a test just got other data."""
        lost = set(_fixed(self.old)) - {*_fixed(self.new), self.old.callee}
        wrappers = {each.callee for each in self.old.walk() if each.is_call}
        return {t.label for t in lost - wrappers if t.kind != "upstream" and t.label[0] != ":"}

    @property
    def adds_a_constant(self) -> bool:
        """As an argument of its own, unlike a wrapper around one."""
        had = set(self.old.walk())
        added = {*self.new.parts[1:], *(value for _, value in self.new.keywords)} - had
        return self.old.is_call and any(
            all(t.kind[0] != "$" for t in each.walk()) for each in added
        )


def renamed_keyword(function: str, heir: str, old: str, new: str) -> Generalisation:
    def call(name: str, key: str) -> Term:
        parts = Term("upstream", name), ARGUMENTS
        return Term("call", "", parts, (KEYWORDS, (key, Term("$", "a"))))

    return Generalisation(call(function, old), call(heir, new))


def separate_edits(old: Term, new: Term) -> Iterator[tuple[Term, Term]]:
    """Each keyword that gave its value to another, as an edit of its own. Then all that is left."""
    if old.kind == new.kind == "call" and old.parts == new.parts:
        had, has = dict(old.keywords), dict(new.keywords)
        went, came = (
            [key for key in one if key and key not in other]
            for one, other in ((had, has), (has, had))
        )
        for key in went:
            heirs = [each for each in came if has[each] == had[key]]
            is_clear = len(heirs) == 1 and [had[each] for each in went].count(had[key]) == 1
            if is_clear and len(went) + len(came) > 2:
                renamed = ((heirs[0] if k == key else k, value) for k, value in old.keywords)
                after = old._replace(keywords=tuple(sorted(renamed)))
                yield old, after
                old = after
    if old != new:
        yield old, new


def candidates(old: Term, new: Term, renames: Mapping[str, str]) -> Iterator[Generalisation]:
    """The most general first. None where the edit brings in a local variable."""
    if not old.is_call:
        if _is_closed(new):
            yield Generalisation(old, new)
        return
    # One of the upstream's names, or a call that loses the wrapper around it.
    anchors = (
        each
        for each in old.parts[1:]
        if each.callee.kind == "upstream" and (not each.is_call or each.callee == new.callee)
    )
    # Another package's function says nothing of the upstream without such an argument.
    for kept in [*[None] * (old.callee.kind == "upstream"), *islice(anchors, 1)]:
        if found := _Generaliser(old, new, renames, kept).candidate():
            if wider := _for_any_arguments(found):
                yield wider
            yield found


def is_same_argument(old: Term, new: Term) -> bool:
    """`old` has the renames applied."""
    if old == new:
        return True
    is_compound = bool(old.parts) or old.kind == "text"
    is_wrapped = old in new.walk() or new in old.walk()
    is_alike = old.kind == new.kind and old.likeness(new) >= _STILL_THE_SAME
    is_block = old.kind == new.kind == "text" and old.label[:3] == new.label[:3] == "do "
    return is_block or (is_compound and is_alike and not is_wrapped)


class _Generaliser:
    def __init__(self, old: Term, new: Term, renames: Mapping[str, str], kept: Term | None) -> None:
        self._old, self._new, self._renames, self._kept = old, new, renames, kept
        self._variables: dict[Term, Term] = {}  # by the part of the new code that each stands for
        self._names = (ascii_lowercase[n % 26] * (n // 26 + 1) for n in count())
        self._is_ambiguous = False

    def candidate(self) -> Generalisation | None:
        old, new = self._old, self._new
        callee = old.callee.renamed(self._renames)
        calls = (each for each in new.walk() if each.is_call and each.callee == callee)
        heir = next(calls, new)
        # Keywords that stay as they are go along, whatever they are.
        staying = set()
        if old.kind == heir.kind == "call":
            staying = dict(old.keywords).keys() & dict(heir.keywords).keys()
            staying -= {name for name in staying if name and self._is_rewritten(name, heir)}
            old = old._replace(keywords=tuple(k for k in old.keywords if k[0] not in staying))
            self._new = new = _replaced(new, heir, _with_other_keywords(heir, staying))
        if "" in dict(old.keywords):
            return None
        pattern = self._opened(old)
        if old.kind == heir.kind == "call":
            pattern = _with_other_keywords(pattern, set())
        found = Generalisation(pattern, self._template(new))
        added = [
            part for part in _fixed(found.new) if part not in _fixed(pattern.renamed(self._renames))
        ]
        # An argument that gave way to a constant did so for reasons of that place.
        is_swap = found.drops and any(part != found.new.callee for part in added)
        if self._is_ambiguous or is_swap or len(added) > _NEW_PARTS or not _is_closed(found.new):
            return None
        if found.drops and found.new.callee != callee:
            return None
        return None if pattern.renamed(self._renames) == found.new else found

    def _is_rewritten(self, keyword: str, heir: Term) -> bool:
        old = dict(self._old.keywords)[keyword].renamed(self._renames)
        new = dict(heir.keywords)[keyword]
        is_literal = old.kind == new.kind == "literal"
        return old != new and (is_literal or old in new.walk() or new in old.walk())

    def _opened(self, call: Term) -> Term:
        """With its head as it is, and a pattern for each argument."""
        head = call.parts[0]
        head = self._opened(head) if head.is_call else head
        rest = call._replace(parts=call.parts[1:]).mapped(self._pattern)
        return rest._replace(parts=(head, *rest.parts))

    def _pattern(self, argument: Term) -> Term:
        is_named = argument.callee.kind in ("upstream", "base")
        if argument is self._kept:
            return self._opened(argument) if argument.is_call else argument
        variable = Term("$..." if argument.kind == "..." else "$", next(self._names))
        if place := self._place_of(argument):
            self._is_ambiguous |= place in self._variables
            self._variables[place] = variable
            return variable
        if argument.is_call and is_named and any(map(self._place_of, argument.parts[1:])):
            return self._opened(argument)  # a wrapper that goes
        if argument.kind in ("tuple", "vect") and any(map(self._place_of, argument.parts)):
            return argument.mapped(self._pattern)
        is_constant = argument.kind == "literal" or (is_named and not argument.is_call)
        return argument if is_constant and not self._only_drops() else variable

    def _only_drops(self) -> bool:
        old = self._old.renamed(self._renames)
        return set(_fixed(self._new)) <= set(_fixed(old))

    def _place_of(self, argument: Term) -> Term | None:
        argument = argument.renamed(self._renames)
        parts = [
            each
            for each in self._new.walk()
            if each is not self._new.callee or not self._new.is_call
        ]
        alike = (each for each in parts[1:] if is_same_argument(argument, each))
        return argument if argument in parts else next(alike, None)

    def _template(self, term: Term) -> Term:
        return self._variables.get(term) or term.mapped(self._template)


def _with_other_keywords(call: Term, without: set[str]) -> Term:
    return call._replace(keywords=(KEYWORDS, *(k for k in call.keywords if k[0] not in without)))


def _replaced(term: Term, old: Term, new: Term) -> Term:
    return new if term is old else term.mapped(lambda child: _replaced(child, old, new))


def _fixed(term: Term) -> list[Term]:
    """Its names and literals."""
    return [each for each in term.walk() if not each.parts and each.kind[0] != "$"]


def _is_closed(term: Term) -> bool:
    """Whether it means the same in any dependent."""
    has_splat = any(not name and v.kind != "$..." for t in term.walk() for name, v in t.keywords)
    return not has_splat and not any(
        each.kind in ("other", "text") or each.label.rpartition(".")[2] in _WHEREABOUTS
        for each in term.walk()
    )


def _for_any_arguments(found: Generalisation) -> Generalisation | None:
    """Where only keywords change, the number of other arguments does not matter."""
    old, new = found
    arguments = old.parts[1:]
    is_plain = all(each.kind[0] == "$" for each in arguments)
    if not (old.kind == new.kind == "call" and is_plain and arguments == new.parts[1:]):
        return None
    if len(old.keywords) < 2 or {*arguments} & {t for _, v in new.keywords for t in v.walk()}:
        return None
    wider = Generalisation(*(each._replace(parts=(each.parts[0], ARGUMENTS)) for each in found))
    used = [each for each in wider.old.walk() if each.kind == "$"]
    letters = {each: Term("$", name) for each, name in zip(used, ascii_lowercase, strict=False)}

    def relettered(term: Term) -> Term:
        return letters.get(term) or term.mapped(relettered)

    return Generalisation(*map(relettered, wider))
