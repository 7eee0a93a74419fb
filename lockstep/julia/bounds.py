"""New `[compat]` entries from old ones, written as their maintainers would.

Each function returns the entry unchanged when there is nothing to do. None lowers a floor.
"""

import re

from lockstep.julia.compat import Compat, Range
from lockstep.julia.version import LARGEST_PART, Version, dotted


def widen(entry: str, version: Version) -> str:
    """`"4"` and 5.2.1 give `"4, 5"`."""
    compat = Compat.parse(entry)
    if not caps(compat, version):
        return entry
    # A cap inside the series leaves versions out on purpose; they stay out.
    capped = bool(compat & _series(version))
    term = _in_style(entry, version) or (version.short if capped else dotted(version.series))
    separator = match[0] if (match := re.search(r"(?<!\s)\s*,\s*", entry)) else ", "
    for later in re.finditer(r"[^,\s][^,]*", entry):
        if Compat.parse(later[0]).is_above(version):
            return f"{entry[: later.start()]}{term}{separator}{entry[later.start() :]}"
    return f"{entry.rstrip()}{separator}{term}"


def replace(entry: str, version: Version) -> str:
    """`"4"` and 5.2.1 give `"5.2.1"`."""
    compat = Compat.parse(entry)
    if not caps(compat, version):
        return entry
    return raise_floor(entry, version)


def raise_floor(entry: str, version: Version) -> str:
    """`"1, 2"` and 2.13.0 give `"2.13"`."""
    compat = Compat.parse(entry)
    if caps(compat, version):
        entry = f"{_in_style(entry, version) or version.short}, {entry}"
    return _within(entry, Compat([Range.between(version.triple, ())]))


def cap(entry: str, first_bad: Version) -> str:
    """`"2.2"` and 2.13.0 give `"2.2 - 2.12"`."""
    return _within(entry, Compat.parse(f"<{first_bad.plain}"))


def is_below_floor(version: Version, compat: Compat) -> bool:
    """Whether `compat` asks for something newer: altogether, or within the version's series."""
    return compat.is_above(version) or (compat & _series(version)).is_above(version)


def caps(compat: Compat, version: Version) -> bool:
    """Whether it shuts the version out, other than by asking for a later one."""
    return version not in compat and not is_below_floor(version, compat)


def is_deliberate_cap(entry: str, version: Version) -> bool:
    """Whether `entry` stops short of `version` although SemVer would have let it in."""
    compat = Compat.parse(entry)
    if not caps(compat, version):
        return False
    top = compat.ranges[-1].high if compat else (0, 0, 0)
    stops_inside_a_series = sum(part != LARGEST_PART for part in top) > len(Version(*top).series)
    return stops_inside_a_series or bool(compat & _series(version))


def _series(version: Version) -> Compat:
    return Compat([Range.between(version.series, version.series)])


def _terms(entry: str) -> list[str]:
    return [term.strip() for term in entry.split(",")]


def _in_style(entry: str, version: Version) -> str | None:
    """The term for `version` in an entry that holds only `=` terms, or only `~` terms."""
    if all(term.startswith("=") for term in _terms(entry)):
        return f"={version.plain}"
    if all(term.startswith("~") and "." in term for term in _terms(entry)):
        return f"~{dotted(version.triple if version.patch else version.triple[:2])}"
    return None


def _within(entry: str, limit: Compat) -> str:
    kept = []
    for term in _terms(entry):
        if rest := Compat.parse(term) & limit:
            kept.append(term if rest == Compat.parse(term) else str(rest))
    return entry if not kept or kept == _terms(entry) else ", ".join(kept)
