"""From what a person calls a registry to a folder or a tarball on this machine."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import rtoml

from lockstep.errors import BadInput, did_you_mean
from lockstep.host import files, paths

GENERAL = "General"


class Located(NamedTuple):
    location: str  # finds the same registry from another folder, and if it can, another machine
    path: Path


def default_locations() -> list[str]:
    found = _in_depots()
    return [name if name == GENERAL else str(path) for name, path in found.items()] or [GENERAL]


def locate(location: str, *, refresh: bool) -> Located:
    if re.match(r"\w[\w+.-]*://|[\w.-]+@[\w.-]+:", location):
        from lockstep.julia.registry.download import cloned

        return Located(location, cloned(location, refresh=refresh))
    path = Path(os.path.expanduser(location)).absolute()  # noqa: PTH111 (that raises on ~nobody)
    if path.name == "Registry.toml":
        path = path.parent
    if not _is_registry(path):
        known = _in_depots()
        if location == GENERAL:
            from lockstep.julia.registry.download import general

            path = known.get(GENERAL) or general(refresh=refresh)
            return Located(GENERAL, _behind_stub(path))
        if location not in known:
            problem = "holds no Registry.toml" if path.is_dir() else "is not there"
            raise BadInput(
                f"The registry {location} {problem}.",
                did_you_mean(location, [*known, GENERAL])
                or "Give a folder, a tarball, Pkg's stub, a git URL or a name in the Julia depot.",
            )
        path = known[location]
    return Located(str(path.resolve()), _behind_stub(path))


def _is_registry(path: Path) -> bool:
    return path.is_file() or (path / "Registry.toml").is_file()


def _behind_stub(path: Path) -> Path:
    """Pkg keeps a packed registry as a tarball and a small TOML file that names it."""
    if path.is_dir() or path.suffix != ".toml":
        return path.resolve()
    try:
        tarball: Path = path.parent / rtoml.loads(files.read_text(path))["path"]
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(
            f"{path} is not a registry's stub, which names a tarball as its `path`.",
            "Name the registry's folder or tarball.",
        ) from error
    if not tarball.is_file():
        raise BadInput(f"{path} names {tarball}, which is not there.", "Keep the two together.")
    return tarball.resolve()


def _in_depots() -> dict[str, Path]:
    """By name. As in Pkg, an earlier depot wins, and a stub wins over a folder."""
    found: dict[str, Path] = {}
    for folder in (depot / "registries" for depot in paths.julia_depots()):
        for stub in sorted(folder.glob("*.toml")):
            found.setdefault(stub.stem, stub)
        for index in sorted(folder.glob("*/Registry.toml")):
            found.setdefault(index.parent.name, index.parent)
    return found
