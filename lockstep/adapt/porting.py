"""Carrying one back-end's adaptation over to a sibling, in the sibling's own words."""

import logging
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

from lockstep.adapt.adaptation import Adaptation
from lockstep.adapt.syntax.layout import Edit, splice
from lockstep.forge.git import Store
from lockstep.julia.project import FILE_NAMES

log = logging.getLogger(__name__)

CONTEXT_LINES = 3
# Lines with fewer letters than this, such as `end`, say nothing about where they are.
TELLING_LETTERS = 12

_NOT_PORTED = re.compile("|".join(map(re.escape, FILE_NAMES)) + r"|(Julia)?Manifest.*\.toml")
Translate = Callable[[str], str]


class Hunk(NamedTuple):
    line: int
    above: list[str]
    removed: list[str]
    added: list[str]
    below: list[str]


class Target:
    """A file of the sibling. Lines are compared without blanks, and blank lines not at all."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self.lines = path, _lines(text)
        self.numbers = [number for number, line in enumerate(self.lines) if line.strip()]
        self.keys = _keys(self.lines)
        self.edits: list[Edit] = []

    def find(self, keys: list[str]) -> Iterator[int]:
        starts = (at for at, key in enumerate(self.keys) if key == keys[0])
        return (at for at in starts if self.keys[at : at + len(keys)] == keys)


def by_porting(
    store: Store,
    tree: str,
    sibling: str,
    before: str,
    after: str,
    sibling_words: Mapping[str, str],
    own_words: Mapping[str, str],
) -> Adaptation | None:
    """Applies each hunk between `before` and `after` that has exactly one place in `tree`."""
    translate = _translator(sibling_words, own_words)
    untranslatable = [word for concept, word in sibling_words.items() if concept not in own_words]
    old_files, new_files = store.listing(before), store.listing(after)
    paths = sorted({path for path, _ in old_files.items() ^ new_files.items()})
    paths = [path for path in paths if not _NOT_PORTED.fullmatch(posixpath.basename(path))]
    old, new = _texts(store, before, paths), _texts(store, after, paths)
    suffixes = {posixpath.splitext(path)[1] for path in paths}
    regular = (path for path, entry in store.listing(tree).items() if entry.startswith("100"))
    own = _texts(store, tree, [p for p in regular if posixpath.splitext(p)[1] in suffixes])
    targets = [Target(path, text) for path, text in own.items()]

    left = []
    for path in paths:
        if path not in old or path not in new:
            left.append(f"{sibling}'s {path} was added or removed, or is not text: not ported")
            continue
        wanted = translate(path)
        alike = [each for each in targets if _kind(each.path) == _kind(wanted)]
        for hunk in _hunks(translate(old[path]), translate(new[path])):
            foreign = [word for word in untranslatable if _word(word).search("".join(hunk.added))]
            problem = f"`words` has no {foreign[0]} here" if foreign else _port(hunk, alike, wanted)
            if problem:
                left.append(f"{sibling}'s change at {path}:{hunk.line} did not fit: {problem}")

    changes = {
        each.path: splice("".join(each.lines).encode(), each.edits)
        for each in targets
        if each.edits
    }
    if (result := store.with_files(tree, changes)) == store.tree(tree):
        for note in left:
            log.info("%s", note)
        return None
    return Adaptation(f"the adaptation of {sibling}, ported", result, left=tuple(left))


def _texts(store: Store, tree: str, paths: list[str]) -> dict[str, str]:
    texts = {}
    for path, data in store.read(tree, paths).items():
        try:
            texts[path] = data.decode()
        except UnicodeDecodeError:
            continue
    return texts


def _word(*words: str) -> re.Pattern[str]:
    """A word may be part of a name, as in `AnyCuArray` and `cuda_device`, but not of a word."""
    starts = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    longest_first = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.compile(f"{starts}(?:{longest_first})(?![a-z])")


def _translator(theirs: Mapping[str, str], ours: Mapping[str, str]) -> Translate:
    words = {word: ours.get(concept, word) for concept, word in theirs.items() if word}
    pattern = _word(*words)
    return lambda text: pattern.sub(lambda match: words.get(match[0], match[0]), text)


def _kind(path: str) -> tuple[bool, str]:
    """Code is not ported into tests, nor tests into code."""
    return "test" in path.split("/"), posixpath.splitext(path)[1]


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _keys(lines: list[str]) -> list[str]:
    return ["".join(line.removeprefix("\ufeff").split()) for line in lines if line.strip()]


def _is_telling(keys: list[str]) -> bool:
    return sum(letter.isalnum() for key in keys for letter in key) >= TELLING_LETTERS


def _hunks(old_text: str, new_text: str) -> Iterator[Hunk]:
    old, new = _lines(old_text), _lines(new_text)
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        removed, added = old[start:end], new[new_start:new_end]
        if tag != "equal" and _keys(removed) != _keys(added):
            above = [line for line in old[:start] if line.strip()][-CONTEXT_LINES:]
            below = [line for line in old[end:] if line.strip()][:CONTEXT_LINES]
            yield Hunk(new_start + 1, above, removed, added, below)


def _port(hunk: Hunk, targets: list[Target], path: str) -> str:
    """Records the hunk's edit, or says why it has no place."""
    removed, added = _keys(hunk.removed), _keys(hunk.added)
    above, below = _keys(hunk.above), _keys(hunk.below)
    sizes = [(up, down) for up in range(len(above) + 1) for down in range(len(below) + 1)]
    for up, down in sorted(sizes, key=sum, reverse=True):
        first, last = above[len(above) - up :], below[:down]
        places = _places(first + removed + last, targets, path)
        done = _places(first + added + last, targets, path)
        if done and (not places or len(added) > len(removed)):
            return ""  # already there
        if len(places) > 1:
            return "it could go in several places"
        if places:
            target, at = places[0]
            return _edit(hunk, target, at + up, follows=up > 0)
    return "nothing here is like it"


def _places(keys: list[str], targets: list[Target], path: str) -> list[tuple[Target, int]]:
    if not _is_telling(keys):
        return []
    found = [(target, at) for target in targets for at in target.find(keys)]
    same_path = [each for each in found if each[0].path == path]
    same_name = [e for e in found if posixpath.basename(e[0].path) == posixpath.basename(path)]
    return same_path or same_name or found


def _edit(hunk: Hunk, target: Target, at: int, *, follows: bool) -> str:
    removed = [line for line in hunk.removed if line.strip()]
    added = hunk.added
    if removed:
        model, own = removed[0], target.numbers[at]
        start, end = own, target.numbers[at + len(removed) - 1] + 1
        # The blank lines around the hunk are the sibling's own business.
        added = _lines("".join(added).strip("\r\n") + "\n") if _keys(added) else []
    else:
        model, own = (
            (hunk.above[-1], target.numbers[at - 1])
            if follows
            else (hunk.below[0], target.numbers[at])
        )
        start = end = own + follows
    theirs, ours = _indent(model), _indent(target.lines[own])
    ending = "\r\n" if target.lines[0].endswith("\r\n") else "\n"
    text = "".join(
        (
            ours + line.removeprefix(theirs) if line.strip() and line.startswith(theirs) else line
        ).rstrip("\r\n")
        + ending
        for line in added
    )
    if start and not target.lines[start - 1].endswith("\n"):
        text = ending + text
    offset, size = (
        len("".join(lines).encode()) for lines in (target.lines[:start], target.lines[start:end])
    )
    if any(edit.start < offset + size and offset < edit.end for edit in target.edits):
        return "another change took its place"
    target.edits.append(Edit(offset, offset + size, text.encode()))
    return ""


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
