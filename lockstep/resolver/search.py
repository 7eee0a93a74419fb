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
from lockstep.resolver.catalogue import Catalogue, Choices, OwnedBound, Picks, VersionEdge
from lockstep.resolver.clauses import Formula

# Given a package, a requirement of it and the edge that this states: the edge to obey instead.
Reading = Callable[[Choices, Requirement, VersionEdge], VersionEdge]
_LOOKAHEAD_DEPTH = 40
_GLANCE_PROPAGATIONS = 6_000


class VersionSearch:
    def __init__(self, catalogue: Catalogue, reading: Reading | None = None) -> None:
        self.catalogue = catalogue
        self._reading = reading or (lambda owner, requirement, edge: edge)
        self._edges: dict[tuple[Choices, int], list[tuple[Choices, int, bool, Requirement]]] = {}
        self._bounds: dict[Choices, list[tuple[OwnedBound, VersionEdge]]] = {}
        self._caps: dict[tuple[Choices, int], list[VersionEdge]] = {}
        self._guards: dict[VersionEdge, int] = {}
        self._encoded: set[Choices] = set()
        self.involved: dict[Choices, None] = {}  # enough to prove each "no" given so far

    def newest(self, wanted: Sequence[VersionEdge]) -> Picks | None:
        """In the order of deciding, no package could be newer without an earlier one older."""
        kept: Picks = {}
        ceiling = -1
        while True:
            descent = _Descent(self, wanted)
            if descent.run(kept, ceiling):
                return descent.picks
            met = [*descent.picks, *descent.pruned]
            self.involved |= dict.fromkeys(met)
            if not descent.had_a_choice:
                return None
            self._encode(met)
            asked = [self._guard(edge) for edge in wanted]
            # "At least" is enough for a decision: those before it already rule out what is newer.
            decisions = [self._formula.at_least(*pick) for pick in descent.picks.items()]
            if self._solver.solve(asked + decisions):
                raise AssertionError("the solver sees a way out of a dead end")
            core = set(self._solver.get_core() or ())
            blamed = [at for at, literal in enumerate(decisions) if literal in core]
            if not blamed:
                return None
            *earlier, (culprit, position) = list(descent.picks.items())[: blamed[-1] + 1]
            causes = asked + [decisions[at] for at in blamed[:-1]]
            kept = dict(earlier)
            ceiling = (1 << self._oldest_refuted(causes, culprit, position)) - 1

    def edges(self, package: Choices, at: int) -> list[tuple[Choices, int, bool, Requirement]]:
        if (edges := self._edges.get((package, at))) is None:
            stated = self.catalogue.edges(package, at)
            edges = [(*self._reading(package, each, edge), each) for each, edge in stated]
            self._edges[package, at] = edges
        return edges

    def common_caps(self, package: Choices, versions: int) -> list[VersionEdge]:
        """The caps that hold whichever of `versions` is chosen."""
        if (caps := self._caps.get((package, versions))) is None:
            loosest: dict[Choices, tuple[int, int, bool]] = {}
            for bound, edge in self._bounds_of(package):
                if bound.versions & versions:
                    holders, admitted, weak = loosest.get(edge.package, (0, 0, False))
                    joined = holders | bound.versions, admitted | edge.versions, weak or edge.weak
                    loosest[edge.package] = joined
            caps = self._caps[package, versions] = [
                VersionEdge(other, admitted, weak)
                for other, (holders, admitted, weak) in loosest.items()
                if not versions & ~holders and not admitted & other.newest
            ]
        return caps

    def _oldest_refuted(self, assumed: list[int], package: Choices, refuted: int) -> int:
        """Neighbouring versions mostly fail alike, and a glance costs less than a descent."""
        step = 1
        while refuted:
            older = max(refuted - step, 0)
            self._solver.prop_budget(_GLANCE_PROPAGATIONS)
            glance = [*assumed, self._formula.at_least(package, older)]
            if self._solver.solve_limited(glance) is False:
                refuted, step = older, step * 2
            elif step > 1:
                step = 1
            else:
                break
        return refuted

    def _guard(self, edge: VersionEdge) -> int:
        """A literal that turns the edge on."""
        if edge not in self._guards:
            self._guards[edge] = self._formula.variable()
            self._formula.require(edge, [-self._guards[edge]])
        return self._guards[edge]

    def _encode(self, packages: Iterable[Choices]) -> None:
        for package in packages:
            if package not in self._encoded:
                self._encoded.add(package)
                for bound, edge in self._bounds_of(package):
                    self._formula.impose(bound, edge)

    def _bounds_of(self, package: Choices) -> list[tuple[OwnedBound, VersionEdge]]:
        if package not in self._bounds:
            stated = self.catalogue.edge
            self._bounds[package] = [
                (bound, self._reading(package, bound.requirement, stated(bound.requirement)))
                for bound in self.catalogue.bounds(package)
            ]
        return self._bounds[package]

    @cached_property
    def _solver(self) -> Any:
        from pysat.solvers import Minisat22

        return Minisat22()

    @cached_property
    def _formula(self) -> Formula:
        return Formula(self._solver.add_clause)


class _Descent:
    """One pass from the request down to the leaves, which never takes a decision back."""

    def __init__(self, search: VersionSearch, wanted: Sequence[VersionEdge]) -> None:
        self._search, self._wanted = search, wanted
        self._allowed: dict[Choices, int] = {}
        for package, versions, _ in wanted:
            self._allowed[package] = self._allowed.get(package, -1) & versions
        self._needed = {edge.package for edge in wanted if not edge.weak}
        self._vetted: dict[Choices, int] = {}  # versions that looked possible when last seen
        self.picks: Picks = {}
        self.pruned: dict[Choices, None] = {}  # whose bounds have ruled out a version
        self.had_a_choice = False

    def run(self, kept: Picks, ceiling: int) -> bool:
        """Repeats the decisions in `kept`, makes the next within `ceiling`, and goes on."""
        rank, allowed, picks = self._search.catalogue.rank, self._allowed, self.picks
        asked = sorted(map(rank, self._needed), reverse=True)
        waiting: list[tuple[int, str, Choices]] = []
        while asked or waiting:
            package = (asked.pop() if asked else heappop(waiting))[2]
            if (at := kept.get(package)) is None:
                if len(picks) == len(kept):
                    allowed[package] &= ceiling
                if (at := self._newest(package, allowed[package], _LOOKAHEAD_DEPTH)) < 0:
                    return False
            self.had_a_choice |= allowed[package] != 1 << at
            picks[package] = at
            allowed[package] = self._vetted[package] = 1 << at
            for other, versions, weak, _ in self._search.edges(package, at):
                if versions & other.newest:
                    allowed[other] = allowed.get(other, -1) & versions
                elif not self._cap(VersionEdge(other, versions, weak)):
                    return False
                if not weak and other not in self._needed:
                    self._needed.add(other)
                    heappush(waiting, rank(other))
        return True

    def _cap(self, first: VersionEdge) -> bool:
        """Old versions cap what they depend on in turn, which is best known before deciding."""
        allowed, caps = self._allowed, [first]
        for package, versions, weak in caps:
            before = allowed.get(package, -1)
            left = allowed[package] = before & versions
            if package in self._vetted and not left & self._vetted[package]:
                self._vetted = {each: allowed[each] for each in self.picks}
            if not weak or package in self._needed:
                if not left:
                    return False
                if left != before:
                    self.pruned[package] = None
                    caps += self._search.common_caps(package, left)
        return True

    def _newest(self, package: Choices, among: int, depth: int) -> int:
        """The newest version whose dependencies each have a possible version left, or -1."""
        allowed, vetted = self._allowed, self._vetted
        while among:
            at = among.bit_length() - 1
            vetted[package] = vetted.get(package, 0) | 1 << at  # now, for the sake of cycles
            for other, versions, weak, requirement in self._search.edges(package, at):
                left = allowed.get(other, -1) & versions
                if weak:
                    if left or other not in self._needed:
                        continue
                elif left & vetted.get(other, 0) or (
                    left and (not depth or self._newest(other, left, depth - 1) >= 0)
                ):
                    continue
                doomed = self._search.catalogue.holders(package)[requirement]
                allowed[package] = allowed.get(package, -1) & ~doomed
                self.pruned[package] = None
                break
            else:
                return at
            among &= allowed[package]
        return -1
