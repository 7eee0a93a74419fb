"""Pkg's `Manifest.toml`, which fixes the version and the source of each package of a project."""

import posixpath
import re
import tomllib
from collections.abc import Mapping
from typing import Any, NamedTuple

from lockstep.julia.project import SourcesEntry

_NAME = re.compile(r"(Julia)?Manifest(-v[\d.]+)?\.toml")


class Locked(NamedTuple):
    name: str
    uuid: str
    version: str | None
    source: SourcesEntry | None  # None for a registered release. A path is from the file's folder.
    tree: str | None


def is_lockfile(path: str) -> bool:
    return bool(_NAME.fullmatch(posixpath.basename(path)))


def parse_lockfile(data: bytes) -> list[Locked]:
    """Nothing, from a file that Pkg could not read either."""
    try:
        toml = tomllib.loads(data.decode("utf-8-sig"))
        packages = toml.get("deps", {}) if "manifest_format" in toml else toml
        return [_locked(name, entry) for name, entries in packages.items() for entry in entries]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return []


def _locked(name: str, entry: Mapping[str, Any]) -> Locked:
    def text(key: str) -> str | None:
        return str(entry[key]) if key in entry else None

    source = SourcesEntry(*map(text, ("path", "repo-url", "repo-rev", "repo-subdir")))
    located = source if source.path or source.url else None
    return Locked(name, str(entry["uuid"]).lower(), text("version"), located, text("git-tree-sha1"))
