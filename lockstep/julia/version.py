"""Julia's `VersionNumber`."""

import re
from typing import NamedTuple, Self

Triple = tuple[int, int, int]
LARGEST_PART = 2**32 - 1

_IDENTIFIERS = r"(?:[0-9a-z-]+\.)*[0-9a-z-]+"
_VERSION = re.compile(
    rf"v?(\d{{1,20}})(?:\.(\d{{1,20}})(?:\.(\d{{1,20}}))?)?"
    rf"(-|(?:-{_IDENTIFIERS})?(?:\+|\+{_IDENTIFIERS})?)",
    re.ASCII | re.IGNORECASE,
)

# Keys that sort suffixes as Julia does: `-` < `-rc1` < no suffix < `+0` < `+10` < `+`.
_Suffix = tuple[tuple[int, int | str], ...]
_ABOVE_ALL: _Suffix = ((2, ""),)


class Version(NamedTuple):
    """Compares and hashes as Julia's does. Make one with `parse`, or from up to three numbers."""

    major: int
    minor: int = 0
    patch: int = 0
    prerelease_order: _Suffix = _ABOVE_ALL
    build_order: _Suffix = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _VERSION.fullmatch(text.strip())
        if not match:
            raise ValueError(f"{text!r} is not a version")
        major, minor, patch = (int(part or 0) for part in match.groups()[:3])
        if max(major, minor, patch) > LARGEST_PART:
            raise ValueError(f"{text!r} has a number that is too large for a version")
        prerelease, plus, build = match[4].partition("+")
        return cls(
            major,
            minor,
            patch,
            _order(prerelease[1:]) if prerelease else _ABOVE_ALL,
            _order(build) if build or not plus else _ABOVE_ALL,
        )

    @property
    def triple(self) -> Triple:
        return self[:3]

    @property
    def plain(self) -> "Version":
        """Without prerelease and build, which bounds ignore and may not hold."""
        return Version(*self.triple)

    @property
    def is_prerelease(self) -> bool:
        return self.prerelease_order != _ABOVE_ALL

    @property
    def series(self) -> tuple[int, ...]:
        """The leading numbers that a breaking release changes: (2,), (0, 10) or (0, 0, 3)."""
        return self.triple[: 1 if self.major else 2 if self.minor else 3]

    @property
    def short(self) -> str:
        """As a maintainer writes it in a bound or a title: 2, 2.7, 0.10, 0.10.1."""
        return dotted(self.triple[: 3 if self.patch else 2 if self.minor or not self.major else 1])

    def __str__(self) -> str:
        prerelease = f"-{_spell(self.prerelease_order)}" if self.is_prerelease else ""
        build = f"+{_spell(self.build_order)}" if self.build_order else ""
        return f"{dotted(self.triple)}{prerelease}{build}"

    def __repr__(self) -> str:
        return f"Version.parse({str(self)!r})"


def next_version(stated: Version, released: Version) -> Version:
    """The version that a project file already announces, or else the next patch."""
    if stated.plain > released.plain:
        return stated.plain
    return Version(released.major, released.minor, released.patch + 1)


def dotted(numbers: tuple[int, ...]) -> str:
    return ".".join(map(str, numbers))


def _order(suffix: str) -> _Suffix:
    return tuple(
        (0, int(part)) if part.isdigit() else (1, part) for part in suffix.split(".") if part
    )


def _spell(order: _Suffix) -> str:
    return ".".join(str(part) for _, part in order)
