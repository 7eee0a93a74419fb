"""What a source of adapted code is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lockstep.julia.version import Version


@dataclass(frozen=True)
class Crossing:
    """One upstream package, on a dependent's way from one of its versions to another."""

    name: str
    uuid: str
    old_version: Version | None  # the newest that the dependent could use before
    new_version: Version
    # The package's folder, before and after. None where its source cannot be had.
    old_tree: str | None = None
    new_tree: str | None = None
    new_root: str | None = None  # the root of its repository
    # Those that the manifest holds: a file, or inline content.
    migrations: tuple[Path | dict[str, Any], ...] = ()


@dataclass(frozen=True)
class Adaptation:
    origin: str  # one plain phrase, such as "the migration rules of Compiler 2.0"
    tree: str
    authors: tuple[str, ...] = ()  # Name <email>
    left: tuple[str, ...] = ()  # what a person still has to look at
