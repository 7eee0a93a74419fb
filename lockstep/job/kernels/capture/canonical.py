"""One form for a module of device code, whatever its names and the order of its definitions.

Two runs of one compiler differ in both: Julia numbers its symbols by all that it compiled before,
and the order of functions follows their addresses.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

DIGEST_CHARACTERS = 16

# A function of Julia's that is called and not defined, as in what `code_ptx` shows.
_NUMBERED = re.compile(r"\b((?:julia|j)_[\w$]+?)_\d+(?=_param_\d|\b)")


class Definition(NamedTuple):
    """A function or a global variable."""

    name: str
    text: str
    is_kernel: bool = False


class Canonical(NamedTuple):
    text: str  # for people: names lose only their numbers
    digest: str  # of the text with no names at all


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:DIGEST_CHARACTERS]


def canonical(
    header: str, definitions: Sequence[Definition], inner_names: Iterable[str] = ()
) -> Canonical:
    """The kernel first, then each definition in the order in which it is first used.

    `inner_names` are those that are declared inside a function, and made up like the others."""
    names = {each.name for each in definitions}.union(inner_names)
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    symbol = re.compile(rf"(?<![\w$.%])({choices})(?=_param_\d|(?![\w$]))")
    # Text and names alternate.
    pieces = {each.name: symbol.split(f"{each.text}\n\n") for each in definitions}
    kernels = {each.name for each in definitions if each.is_kernel}
    used = {name for user, parts in pieces.items() for name in parts[1::2] if name != user}

    numbers: dict[str, int] = {}
    roots = sorted(pieces, key=lambda name: (name not in kernels, name in used, pieces[name][::2]))
    for root in roots:
        queue = [root]
        for name in queue:
            if name not in numbers:
                numbers[name] = len(numbers)
                queue += pieces.get(name, [])[1::2]

    def written(labels: dict[str, str]) -> str:
        parts = (enumerate(pieces.get(name, ())) for name in numbers)
        body = "".join(labels[part] if i % 2 else part for each in parts for i, part in each)
        return _NUMBERED.sub(r"\1", f"{header}\n\n{body}".strip()) + "\n"

    nameless = written({name: f"<{number}>" for name, number in numbers.items()})
    return Canonical(written(_readable(numbers, kernels)), short_hash(nameless))


def _readable(names: Iterable[str], kernels: set[str]) -> dict[str, str]:
    seen, labels = Counter[str](), {}
    for name in names:
        stem = "kernel" if name in kernels else re.sub(r"[_.]*\d+", "", name)[:60]
        seen[stem] += 1
        labels[name] = stem if seen[stem] == 1 else f"{stem}_{seen[stem]}"
    return labels
