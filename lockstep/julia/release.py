"""One version of one package and what it needs, whether a registry or a project file says so."""

from typing import NamedTuple

from lockstep.julia.compat import ANY, Compat
from lockstep.julia.version import Version


class Requirement(NamedTuple):
    name: str
    uuid: str
    compat: Compat = ANY
    weak: bool = False  # binds when the package is present, and never pulls it in


class Release(NamedTuple):
    name: str
    uuid: str
    version: Version
    requires: tuple[Requirement, ...] = ()
    julia: Compat = ANY
    tree: str | None = None  # git-tree-sha1, where it is registered
    yanked: bool = False


def exactly(release: Release) -> Requirement:
    return Requirement(release.name, release.uuid, Compat.exactly(release.version))
