"""Sets of versions, in Pkg's two grammars: `[compat]` entries and registry ranges."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Self

from lockstep.julia.version import LARGEST_PART, Triple, Version, dotted

_NUMBERS = r"v?([0-9]{1,20}(?:\.[0-9]{1,20}){0,2})"
_PREFIXED = re.compile(rf"([~^]?){_NUMBERS}")
_INEQUALITY = re.compile(rf"(≥|>=|=|<)\s*v?{_NUMBERS}")
_HYPHEN = re.compile(rf"{_NUMBERS}\s+-\s+{_NUMBERS}")


class Range(NamedTuple):
    """From `low` to `high`, both included. An open upper end is filled with `LARGEST_PART`."""

    low: Triple
    high: Triple

    @classmethod
    def between(cls, lower: Iterable[int], upper: Iterable[int]) -> Self:
        """From significant digits: (1, 3, 4) to (1,) is 1.3.4 up to any 1.x."""
        a, b, c = [*lower, 0, 0, 0][:3]
        x, y, z = [*upper, *[LARGEST_PART] * 3][:3]
        return cls((a, b, c), (x, y, z))

    @property
    def ceiling(self) -> tuple[int, ...]:
        """The significant digits of `high`; none where there is no upper end."""
        closed = (at for at, part in enumerate(self.high, 1) if part != LARGEST_PART)
        return self.high[: max(closed, default=0)]

    def __str__(self) -> str:
        floor, ceiling = Version(*self.low), self.ceiling
        if not ceiling:
            return f">={floor.short}" if any(self.low) else ">=0"
        if ceiling == floor.series and any(self.low):
            return floor.short
        if self.low == self.high and any(self.low):
            return f"={floor}"
        return f"{floor.short} - {dotted(ceiling)}"


class Compat:
    """A set of versions. Membership ignores prerelease and build, as in Pkg."""

    __slots__ = ("_hash", "ranges")

    def __init__(self, ranges: Iterable[Range]) -> None:
        merged: list[Range] = []
        for low, high in sorted(ranges):
            if low > high:
                continue
            if merged and low <= _successor(merged[-1].high):
                merged[-1] = Range(merged[-1].low, max(merged[-1].high, high))
            else:
                merged.append(Range(low, high))
        self.ranges = tuple(merged)
        self._hash = hash(self.ranges)  # the resolver looks bounds up by the million

    @classmethod
    @lru_cache(4096)
    def parse(cls, text: str) -> Self:
        """A `[compat]` entry. A comma is a union."""
        return cls(_entry_range(part.strip()) for part in text.split(","))

    @classmethod
    def from_registry(cls, spec: str | list[str]) -> Self:
        """A registry range or a list of them, where `1.2` is 1.2.x and `1.3.4-1` is a range."""
        return cls(map(_registry_range, [spec] if isinstance(spec, str) else spec))

    @classmethod
    def exactly(cls, version: Version) -> Self:
        return cls([Range(version.triple, version.triple)])

    def __contains__(self, version: Version) -> bool:
        triple = version[:3]
        return any(low <= triple <= high for low, high in self.ranges)

    def __and__(self, other: "Compat") -> "Compat":
        return Compat(
            Range(max(a.low, b.low), min(a.high, b.high)) for a in self.ranges for b in other.ranges
        )

    def __or__(self, other: "Compat") -> "Compat":
        return Compat(self.ranges + other.ranges)

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Compat) and self.ranges == other.ranges

    def __hash__(self) -> int:
        return self._hash

    @property
    def floor(self) -> Version:
        """The lowest version of a set that is not empty."""
        return Version(*self.ranges[0].low)

    def is_above(self, version: Version) -> bool:
        return bool(self) and version.plain < self.floor

    def __str__(self) -> str:
        """A `[compat]` entry that admits the same versions."""
        return ", ".join(map(str, self.ranges)) or "1 - 0"

    def __repr__(self) -> str:
        return f"Compat.parse({str(self)!r})"


def _successor(triple: Triple) -> Triple:
    major, minor, patch = triple
    if patch < LARGEST_PART:
        return major, minor, patch + 1
    return (major, minor + 1, 0) if minor < LARGEST_PART else (major + 1, 0, 0)


def _numbers(text: str) -> tuple[int, ...]:
    # Pkg reads these with Julia's `parse`, which takes a sign, spaces and hexadecimal.
    numbers = tuple(int(part, 16 if "0x" in part else 10) for part in text.split("."))
    if len(numbers) > 3 or max(numbers) > LARGEST_PART:
        raise ValueError(f"{text!r} is not a version")
    return numbers


def _entry_range(text: str) -> Range:
    if match := _HYPHEN.fullmatch(text):
        return Range.between(_numbers(match[1]), _numbers(match[2]))
    match = _PREFIXED.fullmatch(text) or _INEQUALITY.fullmatch(text)
    if not match or (numbers := _numbers(match[2])) == (0, 0, 0):
        raise ValueError(f"{text!r} is not a version specifier")
    leading = next((i + 1 for i, number in enumerate(numbers) if number), len(numbers))
    match match[1]:
        case "" | "^":
            return Range.between(numbers, numbers[:leading])
        case "~":
            return Range.between(numbers, numbers[:2])
        case "=":
            return Range.between(numbers, (*numbers, 0, 0))
        case "<" if not any(numbers):
            raise ValueError(f"{text!r} is not a version specifier: nothing is below 0")
        case "<":
            last = max(i for i, number in enumerate(numbers) if number)
            return Range.between((), (*numbers[:last], numbers[last] - 1))
        case _:
            return Range.between(numbers, ())


def _registry_range(text: str) -> Range:
    ends = [end.strip() for end in text.split("-")]
    if len(ends) > 2:
        raise ValueError(f"{text!r} is not a version range")
    bounds = [() if end == "*" else _numbers(end.removeprefix("v")) for end in ends]
    return Range.between(bounds[0], bounds[-1])


ANY = Compat([Range.between((), ())])
