"""The symbols by which a caller picks one of an upstream's ways, as in `solve(x, :fast)`."""

import re
from collections.abc import Iterator

from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.api.retired import is_retired
from lockstep.adapt.api.surface import Surface
from lockstep.adapt.syntax.code import FullName
from lockstep.adapt.syntax.scopes import signature
from lockstep.adapt.syntax.tree import Node

_TESTED = re.compile(rb"(?:Val[{(]|[=!]== ?|[=!]= ?):([^\W\d]\w*)")


def lost_options(api: ApiDiff) -> dict[str, FullName]:
    """Those that the old code tested for, and the new has at most to warn. Each with a function."""
    found: dict[str, FullName] = {}
    for name in api.edited:
        texts = (each.text for each in api.old.definitions[name])
        for word in (each.decode() for text in texts for each in _TESTED.findall(text)):
            found.setdefault(word, name)
    return {word: name for word, name in found.items() if _is_lost(api, word)}


def _is_lost(api: ApiDiff, word: str) -> bool:
    return any(_live_mentions(api.old, word)) and not any(_live_mentions(api.new, word))


def _live_mentions(surface: Surface, word: str) -> Iterator[Node]:
    """A name counts too, since a symbol can stand for a field or a function."""
    for leaf in surface.named(word):
        method = next(filter(signature, leaf.ancestors()), None)
        if not (method and is_retired(method)):
            yield leaf
