"""Translating a sibling's code by the manifest's word maps."""

import re
from collections.abc import Mapping

from lockstep.adapt.mining.apply import SiblingCode
from lockstep.adapt.syntax.code import julia_files
from lockstep.forge.git import Store

Words = Mapping[str, str]  # a concept, and a repository's word for it


def translated(
    store: Store, sibling: str, before: str, after: str, theirs: Words, ours: Words
) -> SiblingCode:
    words = {word.encode(): ours.get(idea, word).encode() for idea, word in theirs.items() if word}
    pattern = any_of(list(words))

    def translate(text: bytes) -> bytes:
        return pattern.sub(lambda match: words[match[0]], text) if words else text

    old, new = (
        {translate(path.encode()).decode(): translate(data) for path, data in files.items()}
        for files in (julia_files(store, before), julia_files(store, after))
    )
    return SiblingCode(sibling, old, new)


def any_of(words: list[bytes]) -> re.Pattern[bytes]:
    """A word may be part of a name, as in `AnyCuArray` and `cuda_device`, but not of a word."""
    starts = rb"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    longest_first = b"|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.compile(starts + b"(?:" + longest_first + b")(?![a-z])")
