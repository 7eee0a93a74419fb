"""Bounds as clauses for a SAT solver.

A package with n versions has variables 0 to n, where the i-th says "installed, at version i or
newer", and the last is false. A range is then two literals, however many versions it spans.
"""

from collections.abc import Callable, Sequence

from lockstep.resolver.catalogue import Choices, OwnedBound, Picks, VersionEdge, runs


class Formula:
    def __init__(self, add_clause: Callable[[list[int]], object]) -> None:
        self._add = add_clause
        self._first: dict[Choices, int] = {}
        self._variables = 0

    def variable(self) -> int:
        self._variables += 1
        return self._variables

    def at_least(self, package: Choices, position: int) -> int:
        if (first := self._first.get(package)) is None:
            first = self._first[package] = self._variables + 1
            self._variables += len(package.releases) + 1
            for newer in range(first + 1, self._variables + 1):
                self._add([-newer, newer - 1])
            self._add([-self._variables])
        return first + position

    def require(self, edge: VersionEdge, unless: Sequence[int]) -> None:
        """`edge` holds unless one of the literals does."""
        package, versions, weak = edge
        first = self.at_least(package, 0)
        for start, stop in runs(package.everything & ~versions):
            if start or weak:
                self._add([*unless, -(first + start), first + stop])
        if not weak:
            oldest = (versions & -versions).bit_length() - 1 if versions else len(package.releases)
            self._add([*unless, first + oldest])

    def impose(self, bound: OwnedBound, edge: VersionEdge, unless: Sequence[int] = ()) -> None:
        """`edge` holds wherever the owner of `bound` is at one of its versions."""
        if bound.owner is None:
            self.require(edge, unless)
        elif not edge.weak or edge.versions != edge.package.everything:
            first = self.at_least(bound.owner, 0)
            for start, stop in runs(bound.versions):
                self.require(edge, [*unless, -(first + start), first + stop])

    def picks(self, model: Sequence[int]) -> Picks:
        true = {literal for literal in model if literal > 0}
        return {
            package: sum(first + at in true for at in range(len(package.releases))) - 1
            for package, first in self._first.items()
            if first in true
        }
