"""The names by which people ask for a Julia, as juliaup and the CI actions understand them."""

import re
from typing import Literal, NamedTuple

from lockstep.julia.version import Version

LTS = (1, 10)
NEWEST_KNOWN = (1, 13)  # later ones work too; this only tells planning what to expect
EXAMPLES = "1.12, 1.12.5, 1.13.0-rc1, 1, lts, rc, nightly or 1.13-nightly"


class Channel(NamedTuple):
    numbers: tuple[int, ...]  # those that every version in it begins with
    stage: Literal["release", "prerelease", "nightly"] = "release"
    exact: Version | None = None

    def __contains__(self, version: object) -> bool:
        assert isinstance(version, Version)
        if self.exact:
            return version == self.exact
        return version[: len(self.numbers)] == self.numbers


_NAMED = {
    "lts": Channel(LTS),
    "release": Channel((1,)),
    "nightly": Channel((), "nightly"),
    **dict.fromkeys(("pre", "rc", "beta", "alpha"), Channel((1,), "prerelease")),
}


def channel(name: str) -> Channel | None:
    """None for a path, or for a channel that someone made with `juliaup link`."""
    match = re.fullmatch(
        r"v?(\d{1,9}(?:\.\d{1,9}){0,2})(-nightly|-(?:alpha|beta|rc)\d{0,9})?", name, re.ASCII
    )
    if not match:
        return _NAMED.get(name)
    numbers = tuple(map(int, match[1].split(".")))
    if match[2] == "-nightly":
        return Channel(numbers, "nightly") if len(numbers) == 2 else None
    if len(numbers) == 3:
        return Channel(numbers, exact=Version.parse(name))
    return None if match[2] else Channel(numbers)


def is_moving(name: str) -> bool:
    """Whether it may mean another Julia tomorrow, other than by a patch release."""
    found = channel(name)
    return not found or name in _NAMED or found.stage == "nightly" or len(found.numbers) < 2
