"""Finding the newest versions that install together.

Packages are decided dependents first, each at the newest version that fits. Most questions end
there. At a dead end, a SAT solver that has been told only of the packages met so far names the
decision to blame, or proves that there is no answer. What it learns serves later questions.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from heapq import heappop, heappush
from typing import Any

from lockstep.julia.release import Requirement
from lockstep.plan.catalogue import Catalogue, Choices, Edge, Picks
from lockstep.plan.formula import Formula

# Given a package, a requirement of it and the edge that this states: the edge to obey instead.
Reading = Callable[[Choices, Requirement, Edge], Edge]
_GLANCE_PROPAGATIONS = 2_000


class Search:
    def __init__(self, catalogue: Catalogue, reading: Reading | None = None) -> None:
        self._catalogue = catalogue
        self._reading = reading or (lambda owner, requirement, edge: edge)
        self._edges: dict[tuple[Choices, int], list[Edge]] = {}
        self._ranks: dict[Choices, tuple[int, str, Choices]] = {}
        self._guards: dict[Edge, int] = {}
        self.encoded: dict[Choices, None] = {}  # enough to prove each "no" given so far

    def newest(self, wanted: Sequence[Edge]) -> Picks | None:
        """In the order of deciding, no package could be newer without an earlier one older."""
        kept: list[int] = []
        ceiling, suspects = -1, set[Choices]()
        while True:
            picks, unsettled = self._descend(wanted, kept, ceiling, suspects)
            if not unsettled:
                return picks
            self._encode([*picks, *unsettled])
            assumed = self._assumptions(wanted, picks)
            if self._solver.solve(assumed):
                raise AssertionError("the solver sees a way out of a dead end")
            core = set(self._solver.get_core() or ())
            blamed = [at for at, literal in enumerate(assumed[len(wanted) :]) if literal in core]
            if not blamed:
                return None
            culprit, position = list(picks.items())[blamed[-1]]
            kept, ceiling = list(picks.values())[: blamed[-1]], (1 << position) - 1
            suspects.add(culprit)

    def _descend(
        self, wanted: Sequence[Edge], kept: list[int], ceiling: int, suspects: set[Choices]
    ) -> tuple[Picks, list[Choices]]:
        """Repeats the decisions in `kept`, makes the next within `ceiling`, and goes on from there.

        Returns the decisions and, at a dead end, the packages that are still undecided.
        """
        allowed: dict[Choices, int] = {}
        for package, versions, _ in wanted:
            allowed[package] = allowed.get(package, -1) & versions
        needed = {edge.package for edge in wanted if not edge.weak}
        asked = sorted(map(self._rank, needed), reverse=True)
        waiting: list[tuple[int, str, Choices]] = []
        picks: Picks = {}

        def fits(edges: list[Edge]) -> bool:
            for other, versions, weak in edges:
                if not allowed.get(other, -1) & versions and (not weak or other in needed):
                    return False
            return True

        while asked or waiting:
            package = (asked.pop() if asked else heappop(waiting))[2]
            if len(picks) < len(kept):
                position = kept[len(picks)]
            else:
                left = allowed[package] & (ceiling if len(picks) == len(kept) else -1)
                while (position := left.bit_length() - 1) >= 0:
                    if fits(self._edges_of(package, position)) and not (
                        package in suspects and self._refuted(wanted, picks | {package: position})
                    ):
                        break
                    left ^= 1 << position
                else:
                    return picks, [package, *(rank[2] for rank in asked + waiting)]
            picks[package], allowed[package] = position, 1 << position
            for other, versions, weak in self._edges_of(package, position):
                allowed[other] = allowed.get(other, -1) & versions
                if not weak and other not in needed:
                    needed.add(other)
                    heappush(waiting, self._ranks.get(other) or self._rank(other))
        return picks, []

    def _rank(self, package: Choices) -> tuple[int, str, Choices]:
        """A package reaches more than any of its dependencies does, so it sorts before them."""
        rank = self._ranks[package] = -len(self._catalogue.reach(package)), package.uuid, package
        return rank

    def _edges_of(self, package: Choices, position: int) -> list[Edge]:
        if (edges := self._edges.get((package, position))) is None:
            stated = self._catalogue.edges(package, position)
            edges = [self._reading(package, requirement, edge) for requirement, edge in stated]
            self._edges[package, position] = edges
        return edges

    def _refuted(self, wanted: Sequence[Edge], picks: Picks) -> bool:
        """A quick look, which spares a whole descent for each doomed version of a suspect."""
        assumed = self._assumptions(wanted, picks)
        self._solver.prop_budget(_GLANCE_PROPAGATIONS)
        return self._solver.solve_limited(assumed) is False

    def _assumptions(self, wanted: Sequence[Edge], picks: Picks) -> list[int]:
        # "At least" is enough for a decision: those before it already rule out what is newer.
        for edge in wanted:
            if edge not in self._guards:
                self._guards[edge] = self._formula.variable()
                self._formula.require(edge, [-self._guards[edge]])
        decisions = (self._formula.at_least(*pick) for pick in picks.items())
        return [*(self._guards[edge] for edge in wanted), *decisions]

    def _encode(self, packages: Iterable[Choices]) -> None:
        for package in packages:
            if package not in self.encoded:
                self.encoded[package] = None
                for bound in self._catalogue.bounds(package):
                    edge = self._catalogue.edge(bound.requirement)
                    self._formula.impose(bound, self._reading(package, bound.requirement, edge))

    @cached_property
    def _solver(self) -> Any:
        from pysat.solvers import Minisat22

        return Minisat22()

    @cached_property
    def _formula(self) -> Formula:
        return Formula(self._solver.add_clause)
