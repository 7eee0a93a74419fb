"""The standard libraries that Pkg holds at Julia's own copy, known without running Julia."""

import functools
import logging
from collections.abc import Mapping
from pathlib import Path

import rtoml

from lockstep.errors import BadInput
from lockstep.julia.release import Release, Requirement
from lockstep.julia.version import Version

_TABLES = Path(__file__).with_name("stdlib_tables")
log = logging.getLogger(__name__)


def described() -> list[Version]:
    """The Julias that have a table, ascending."""
    return sorted(Version.parse(table.stem) for table in _TABLES.glob("*.toml"))


def assumed_version(wanted: str) -> Version:
    """`1.12` means the patch release that its table describes; `1.12.1` means itself."""
    try:
        version = Version.parse(wanted)
    except ValueError:
        raise BadInput(f"{wanted!r} is not a Julia version.", "Give one such as 1.12.") from None
    given = wanted.partition("-")[0].count(".") + 1
    matching = [each for each in described() if each[:given] == version[:given]]
    return matching[-1] if matching and given < 3 else version


@functools.cache
def stdlibs(julia: Version) -> Mapping[str, Release]:
    """By UUID. Those that can be upgraded come from a registry, and are not here."""
    nearest = min(
        reversed(described()),
        key=lambda each: (abs(each.major - julia.major), abs(each.minor - julia.minor)),
    )
    borrowed = nearest[:2] != julia[:2]
    if borrowed:
        log.warning(
            "Julia %s is taken to have the standard libraries of %s, the nearest on record.",
            julia.short,
            nearest,
        )

    def version(text: str | None) -> Version:
        own = Version.parse(text) if text else julia
        # A library that is numbered after one Julia is likely numbered after the other too.
        return Version(*julia[:2]) if borrowed and own[:2] == nearest[:2] else own

    table = rtoml.load(_TABLES / f"{nearest}.toml")
    return {
        entry["uuid"]: Release(
            name,
            entry["uuid"],
            version(entry.get("version")),
            tuple(Requirement(each, table[each]["uuid"]) for each in entry["deps"]),
        )
        for name, entry in table.items()
    }
