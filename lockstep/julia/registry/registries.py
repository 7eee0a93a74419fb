"""Several registries, read as one. Identity is the UUID."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from lockstep.errors import BadInput, did_you_mean
from lockstep.julia.registry.index import Index
from lockstep.julia.registry.locations import default_locations, locate
from lockstep.julia.registry.package import Package, merged, parse_package

__all__ = ["Listing", "Package", "Registries"]
log = logging.getLogger(__name__)


class Listing(NamedTuple):
    """Where one registry keeps a package."""

    registry: str  # its name
    location: str
    folder: str  # within the registry

    @property
    def compat_path(self) -> str:
        return f"{self.folder}/Compat.toml"

    @property
    def weak_compat_path(self) -> str:
        return f"{self.folder}/WeakCompat.toml"


class Registries:
    """A snapshot: open them again to see a later release."""

    def __init__(self, indexes: dict[str, Index]) -> None:
        self._indexes = indexes
        self._packages: dict[str, Package | None] = {}
        self._malformed: dict[str, str] = {}

    @classmethod
    def open(cls, locations: Sequence[str] | None, *, refresh: bool = False) -> Self:
        """Each location is a folder, a tarball, Pkg's stub, a git URL or a name.

        None means the Julia depot's registries, else General. `refresh` asks for the newest state
        of those that lockstep downloads, and fails rather than use an older one.
        """
        named = default_locations() if locations is None else locations
        located = dict(locate(str(each), refresh=refresh) for each in named)
        return cls({location: Index(path) for location, path in located.items()})

    @property
    def locations(self) -> tuple[str, ...]:
        """Absolute paths, URLs or "General": what opens the same registries elsewhere."""
        return tuple(self._indexes)

    def folders(self) -> list[Path]:
        """Each registry as a folder that a Julia depot can link to."""
        return [index.folder() for index in self._indexes.values()]

    def package(self, uuid: str) -> Package | None:
        if uuid not in self._packages:
            self._packages[uuid] = self._read(uuid)
        return self._packages[uuid]

    def named(self, name: str) -> list[Package]:
        return [package for uuid in self._uuids(name) if (package := self.package(uuid))]

    def find(self, typed: str) -> Package:
        """The package that a person means by `Foo`, `Foo.jl` or `Foo:<the start of its UUID>`."""
        name, _, prefix = typed.strip().partition(":")
        name = name.removesuffix(".jl")
        uuids = [uuid for uuid in self._uuids(name) if uuid.startswith(prefix.lower())]
        if len(uuids) > 1:
            choices = (f"{name}:{each[:8]} ({self.listings(each)[0].registry})" for each in uuids)
            raise BadInput(
                f"{len(uuids)} different packages are called {name}.",
                f"Write {' or '.join(choices)}.",
            )
        if not uuids:
            searched = ", ".join(index.name for index in self._indexes.values()) or "none"
            raise BadInput(
                f"No registry lists {typed} (searched: {searched}).",
                did_you_mean(name, self.names()) or "Name its registry with --registry.",
            )
        if package := self.package(uuids[0]):
            return package
        raise BadInput(f"{self._malformed[uuids[0]]}.", "Fix the registry.")

    def names(self) -> list[str]:
        return sorted({name for index in self._indexes.values() for name in index.names()})

    def dependents(self, uuid: str) -> list[Package]:
        """The packages whose latest version depends on `uuid`, if only weakly, by name."""
        ever = {each for index in self._indexes.values() for each in index.naming(uuid)}
        found = [
            package
            for package in map(self.package, ever)
            if package and (latest := package.latest)
            if any(each.uuid == uuid for each in latest.requires)
        ]
        return sorted(found, key=lambda package: (package.name, package.uuid))

    def listings(self, uuid: str) -> list[Listing]:
        return [
            Listing(index.name, location, entry.folder)
            for location, index in self._indexes.items()
            if (entry := index.entry(uuid))
        ]

    def _uuids(self, name: str) -> list[str]:
        found = (uuid for index in self._indexes.values() for uuid in index.uuids(name))
        return list(dict.fromkeys(found))

    def _read(self, uuid: str) -> Package | None:
        copies = []
        for index in self._indexes.values():
            if entry := index.entry(uuid):
                try:
                    copies.append(parse_package(entry.name, uuid, entry.files))
                except ValueError as error:
                    self._malformed[uuid] = f"{index.source}/{entry.folder}/{error}"
                    log.warning("%s; %s is left out", self._malformed[uuid], entry.name)
        return merged(copies) if len(copies) > 1 else next(iter(copies), None)
