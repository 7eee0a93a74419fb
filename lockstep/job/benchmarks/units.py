"""The units that benchmarks are reported in."""

import re

_SECONDS = {
    **dict.fromkeys(("ps", "picosecond"), 1e-12),
    **dict.fromkeys(("ns", "nsec", "nanosecond"), 1e-9),
    **dict.fromkeys(("us", "usec", "\N{GREEK SMALL LETTER MU}s", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hour"), 3600.0),
}
_PREFIXES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_PREFIXES |= {"Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40}
_PREFIXED = re.compile(rf"({'|'.join(_PREFIXES)})(B|(?i:bytes?|flops?|ops?))")


def factor(source: str, target: str) -> float | None:
    """What turns a value in `source` into one in `target`; None where they measure other things."""
    (kind, size), (target_kind, target_size) = _parse(source), _parse(target)
    return size / target_size if kind == target_kind else None


def is_rate(unit: str) -> bool:
    """Whether it counts something per unit of time, so that bigger is better."""
    kind, _ = _parse(unit)
    return kind.endswith("/s") or kind in ("flop", "hz", "fps")


def _parse(unit: str) -> tuple[str, float]:
    above, _, below = unit.replace(" per ", "/").partition("/")
    kind, size = _simple(above.strip())
    per, per_size = _simple(below.strip())
    if per in ("", "op", "iter"):  # ns/op is ns
        return kind, size
    return f"{kind}/{per}", size / per_size


def _simple(word: str) -> tuple[str, float]:
    folded = word.casefold()  # which also makes the micro sign a mu
    if seconds := _SECONDS.get(folded) or _SECONDS.get(folded.removesuffix("s")):
        return "s", seconds
    if match := _PREFIXED.fullmatch(word):
        return match[2].lower().removesuffix("s").replace("byte", "b"), _PREFIXES[match[1]]
    return folded, 1.0
