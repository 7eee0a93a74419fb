"""A local Julia registry, written as Registrator would write it."""

import tomllib
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from lockstep.host import files
from lockstep.julia.compat import Compat
from lockstep.julia.version import dotted


def create(registry: Path) -> None:
    _update(registry / "Registry.toml", {"name": "Demo", "uuid": str(uuid.uuid4()), "packages": {}})


def register(
    registry: Path, project: Mapping[str, Any], tree: str, repo: Path, subdir: str
) -> None:
    name, version, deps = project["name"], project["version"], project.get("deps", {})
    folder, release = registry / name, version.partition("+")[0]
    about = {"name": name, "uuid": project["uuid"], "repo": str(repo)}
    bounds = {each: _ranges(bound) for each, bound in project["compat"].items()}
    _update(folder / "Package.toml", about | ({"subdir": subdir} if subdir else {}))
    _update(folder / "Versions.toml", {version: {"git-tree-sha1": tree}})
    _update(folder / "Deps.toml", {release: deps})
    _update(folder / "Compat.toml", {release: bounds})
    listed = _read(registry / "Registry.toml")["packages"]
    entry = {project["uuid"]: {"name": name, "path": name}}
    _update(registry / "Registry.toml", {"packages": listed | entry})


def _ranges(bound: str) -> list[str]:
    return [
        f"{dotted(each.low)}-{dotted(each.ceiling) or '*'}" for each in Compat.parse(bound).ranges
    ]


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(files.read_text(path)) if path.exists() else {}


def _update(path: Path, entries: Mapping[str, Any]) -> None:
    files.write(path, tomlkit.dumps(_read(path) | dict(entries)))
