"""Packages as the resolver sees them. A set of versions is an int: bit i is the i-th oldest."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from lockstep.julia.compat import ANY, Compat
from lockstep.julia.registry.registries import Registries
from lockstep.julia.release import Release, Requirement
from lockstep.julia.stdlibs import stdlibs
from lockstep.julia.version import Version

JULIA_UUID = "1222c4b2-2114-5bfd-aeef-88e4692bbb3e"


class Choices:
    """The versions of one package that may be installed, ascending."""

    def __init__(self, name: str, uuid: str, releases: Sequence[Release], origin: str) -> None:
        self.name, self.uuid, self.releases = name, uuid, releases
        self.origin = origin  # registry, fixed, julia or nowhere
        self.everything = (1 << len(releases)) - 1
        self.newest = self.everything ^ self.everything >> 1
        self._triples = [release.version[:3] for release in releases]
        self._within: dict[Compat, int] = {}

    def within(self, compat: Compat) -> int:
        if (versions := self._within.get(compat)) is None:
            versions = self._within[compat] = sum(
                (1 << bisect_right(self._triples, high)) - (1 << bisect_left(self._triples, low))
                for low, high in compat.ranges
            )
        return versions


class VersionEdge(NamedTuple):
    """`package` is at one of `versions` or, if the edge is weak, absent."""

    package: Choices
    versions: int
    weak: bool


class OwnedBound(NamedTuple):
    """What some versions of `owner` require. With no owner, it is asked for."""

    owner: Choices | None
    versions: int
    requirement: Requirement


Picks = dict[Choices, int]  # the position of each installed package's version


class Catalogue:
    """Julia itself and its standard libraries are packages with one version."""

    def __init__(
        self, registries: Registries, julia: Version, fixed: Sequence[Release] = ()
    ) -> None:
        self.registries, self.julia = registries, julia
        shipped = [Release("Julia", JULIA_UUID, julia), *stdlibs(julia).values()]
        self._choices = {
            release.uuid: Choices(release.name, release.uuid, [release], origin)
            for origin, releases in {"julia": shipped, "fixed": fixed}.items()
            for release in releases
        }
        self._reach: dict[Choices, frozenset[Choices]] = {}
        self._edges: dict[tuple[Choices, int], list[tuple[Requirement, VersionEdge]]] = {}
        self._holders: dict[Choices, dict[Requirement, int]] = {}
        self._ranks: dict[Choices, tuple[int, str, Choices]] = {}

    def choices(self, of: Requirement | Release) -> Choices:
        if (found := self._choices.get(of.uuid)) is None:
            found = self._choices[of.uuid] = self._look_up(of.name, of.uuid)
        return found

    def edge(self, requirement: Requirement) -> VersionEdge:
        package = self.choices(requirement)
        return VersionEdge(package, package.within(requirement.compat), requirement.weak)

    def edges(self, package: Choices, position: int) -> list[tuple[Requirement, VersionEdge]]:
        if (found := self._edges.get((package, position))) is None:
            requirements = self._requirements(package.releases[position])
            found = self._edges[package, position] = [(r, self.edge(r)) for r in requirements]
        return found

    def _requirements(self, release: Release) -> list[Requirement]:
        """All that can stand in its way, so Julia too where its bound is not met."""
        found = [each for each in release.requires if each.uuid != release.uuid]
        if release.julia is not ANY and self.julia not in release.julia:
            found.append(Requirement("Julia", JULIA_UUID, release.julia))
        return found

    def holders(self, package: Choices) -> dict[Requirement, int]:
        """Each requirement that the package ever had, with the versions that have it."""
        if (found := self._holders.get(package)) is None:
            found = self._holders[package] = defaultdict(int)
            start = 0
            for _, run in groupby(package.releases, lambda each: (id(each.requires), each.julia)):
                alike = list(run)
                for requirement in self._requirements(alike[0]):
                    found[requirement] |= (1 << len(alike)) - 1 << start
                start += len(alike)
        return found

    def bounds(self, package: Choices) -> list[OwnedBound]:
        return [OwnedBound(package, held, each) for each, held in self.holders(package).items()]

    def rank(self, package: Choices) -> tuple[int, str, Choices]:
        """A package reaches more than any of its dependencies does, so it sorts before them."""
        if (found := self._ranks.get(package)) is None:
            found = self._ranks[package] = -len(self._reached(package)), package.uuid, package
        return found

    def _reached(self, package: Choices) -> frozenset[Choices]:
        """Itself and all that it pulls in, going by each one's newest version."""
        if package not in self._reach:
            found, waiting = {package}, [package]
            while waiting:
                if (next_one := waiting.pop()) in self._reach:
                    found |= self._reach[next_one]
                elif next_one.releases:
                    requires = next_one.releases[-1].requires
                    new = {self.choices(each) for each in requires if not each.weak} - found
                    found |= new
                    waiting += new
            self._reach[package] = frozenset(found)
        return self._reach[package]

    def _look_up(self, name: str, uuid: str) -> Choices:
        package = self.registries.package(uuid)
        releases = [each for each in package.releases if not each.yanked] if package else []
        origin = "registry" if package else "nowhere"
        return Choices(package.name if package else name, uuid, releases, origin)


def runs(versions: int) -> Iterator[tuple[int, int]]:
    """Each stretch of neighbouring versions, as its first position and the one after its last."""
    while versions:
        lowest = versions & -versions
        carried = versions + lowest
        yield lowest.bit_length() - 1, (carried & -carried).bit_length() - 1
        versions &= carried
