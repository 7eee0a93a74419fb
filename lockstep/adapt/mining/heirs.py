"""Renames that no edited use shows: those that the author tells of, and those of a pattern."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from lockstep.adapt.adaptation import Example
from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.mining.diff import Diff

NOTES = re.compile(r"(?i)(change|news|release|history|migrat|upgrad|breaking|readme)[^/]*\.md$")
_NAME = r"[\[`]*(?:\w+\.)*(@?[^\W\d][\w!]*)(?:\([^()`]*\))?[\]`]*(?:\(@ref\))?"
_VERB = r"->|→|=>|renamed(?: to| as)?|now(?: called| named)?|replaced (?:by|with)|in favou?r of|use"
_ANNOUNCEMENTS = (
    re.compile(rf"(?<![\w.])(?={_NAME}[,;:.]? (?:[a-z]+[,;:.]? ){{0,5}}?(?i:{_VERB}) {_NAME})"),
    re.compile(rf"(?i:renamed?|replaced?) (?:[a-z]+ ){{0,2}}?{_NAME} (?:to|with|by) {_NAME}"),
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|.")

Heirs = Iterator[tuple[str, str, Example]]  # the old name, the new one, and the evidence


def announced(diff: Diff, api: ApiDiff) -> Heirs:
    """In release notes, and in what a retired definition says to its caller."""
    gone = {name[-1]: name for name in api.gone}
    arrived = {name[-1]: name for name in api.arrived}
    texts = dict(diff.notes)
    for name in api.gone:
        texts |= {node.place: node.text for node in api.new.definitions.get(name, ())}
    for place, text in texts.items() if arrived else ():
        for paragraph in paragraphs(text):
            if gone.keys().isdisjoint(re.findall(r"@?[\w!]+", paragraph)):
                continue
            line = " ".join(paragraph.split())
            for old, new in (m.groups() for each in _ANNOUNCEMENTS for m in each.finditer(line)):
                if old in gone and new in arrived:
                    labels = ".".join(gone[old][1:]), ".".join(arrived[new][1:])
                    yield *labels, Example(diff.owner, place, old, new)


def paragraphs(page: bytes) -> list[str]:
    return re.split(r"\n\s*(?:\n|[-*+] )", page.decode(errors="replace"))


def by_analogy(api: ApiDiff, renames: Mapping[str, tuple[str, tuple[Example, ...]]]) -> Heirs:
    """`HessianExtras` became `HessianPrep`, if `GradientExtras` became `GradientPrep`."""
    swaps = {old: _swap(old, new) for old, (new, _) in renames.items()}
    times = Counter(swaps.values())
    # Many names gain a `_` or a `!` by chance.
    known = {swap: old for old, swap in swaps.items() if all(swap) or times[swap] > 1}
    arrived = {".".join(name[1:]) for name in api.arrived}
    for name in (".".join(each[1:]) for each in api.gone):
        words = _WORD.findall(name) if name not in renames else []
        for (went, came), model in known.items() if words else ():
            for at in range(len(words) + 1):
                heir = "".join([*words[:at], *came, *words[at + len(went) :]])
                if tuple(words[at : at + len(went)]) == went and heir in arrived:
                    yield name, heir, renames[model][1][0]


def _swap(old: str, new: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The words that went and came, between those that stayed."""
    went, came = _WORD.findall(old), _WORD.findall(new)
    for end in (0, -1):
        while went and came and went[end] == came[end]:
            del went[end], came[end]
    return tuple(went), tuple(came)
