"""The standard libraries that Pkg holds at Julia's own copy, known without running Julia."""

import functools
import logging
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import rtoml

from lockstep.errors import BadInput
from lockstep.host import files, paths
from lockstep.julia import toolchain
from lockstep.julia.release import Release, Requirement
from lockstep.julia.version import Version, dotted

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
    own_table = None if nearest[:2] == julia[:2] else _ask_installed(julia)
    borrowed = nearest[:2] != julia[:2] and not own_table
    if borrowed:
        log.warning(
            "Julia %s is not installed, and is taken to have the standard libraries of %s.",
            dotted(julia[:2]),
            nearest,
        )

    def version(text: str | None) -> Version:
        own = Version.parse(text) if text else julia
        # A library that is numbered after one Julia is likely numbered after the other too.
        return Version(*julia[:2]) if borrowed and own[:2] == nearest[:2] else own

    table = rtoml.load(own_table or _TABLES / f"{nearest}.toml")
    return {
        entry["uuid"]: Release(
            name,
            entry["uuid"],
            version(entry.get("version")),
            tuple(Requirement(each, table[each]["uuid"]) for each in entry["deps"]),
        )
        for name, entry in table.items()
    }


def _ask_installed(julia: Version) -> Path | None:
    """The table of a series that has none on record, from a Julia that is here already."""
    series = dotted(julia[:2])
    here = map(toolchain.installed_julia, (series, f"{series}-nightly", "nightly"))
    if not (found := next((each for each in here if each and each.version[:2] == julia[:2]), None)):
        return None
    table = paths.cache() / "stdlibs" / f"{found.version}.toml"
    if not table.exists():
        with tempfile.TemporaryDirectory(prefix="lockstep-") as folder:
            draft, depots = Path(folder, "table"), map(str, [folder, *found.bundled_depots])
            command = [found.executable, "--startup-file=no", _TABLES / "generate.jl", draft]
            env = os.environ | {"JULIA_DEPOT_PATH": os.pathsep.join(depots)}
            if subprocess.run(list(map(str, command)), env=env, capture_output=True).returncode:
                return None
            files.write(table, draft.read_bytes())
    return table
