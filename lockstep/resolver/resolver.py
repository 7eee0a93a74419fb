"""What installs together, by Pkg's rules and without Julia."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lockstep.julia.registry.registries import Registries
from lockstep.julia.release import Release, Requirement
from lockstep.julia.version import Version
from lockstep.resolver.blockers import Blocker, find_blockers
from lockstep.resolver.catalogue import Catalogue, Picks
from lockstep.resolver.conflict import Conflict, explain
from lockstep.resolver.search import VersionSearch

__all__ = ["Blocker", "Conflict", "Resolver", "Solution"]


@dataclass(frozen=True)
class Solution:
    releases: Mapping[str, Release]  # by UUID, in the order of their names
    stdlibs: Mapping[str, Release]


class Resolver:
    def __init__(
        self, registries: Registries, julia: Version, fixed: Sequence[Release] = ()
    ) -> None:
        """Each of `fixed` is the only version of its package, as one that is developed would be,
        and is installed only where it is needed."""
        self._catalogue = Catalogue(registries, julia, fixed)

    def solve(self, wanted: Sequence[Requirement]) -> Solution | Conflict:
        search = VersionSearch(self._catalogue)
        picks = self._newest(search, wanted)
        if picks is None:
            return explain(self._catalogue, wanted, search.involved)
        releases: dict[str, Release] = {}
        stdlibs: dict[str, Release] = {}
        for package in sorted(picks, key=lambda each: (each.name, each.uuid)):
            table = stdlibs if package.origin == "julia" else releases
            table[package.uuid] = package.releases[picks[package]]
        return Solution(releases, stdlibs)

    def blockers(self, wanted: Sequence[Requirement]) -> list[Blocker]:
        """Every bound to lift for `wanted` to install. There is none exactly when it installs."""
        if self._newest(VersionSearch(self._catalogue), wanted) is not None:
            return []
        return find_blockers(self._catalogue, wanted)

    def _newest(self, search: VersionSearch, wanted: Sequence[Requirement]) -> Picks | None:
        return search.newest([self._catalogue.edge(each) for each in wanted])
