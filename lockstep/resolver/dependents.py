"""Who depends on a package, and who can be installed with one of its versions."""

import gc
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from lockstep.host import paths
from lockstep.julia.registry.registries import Registries
from lockstep.julia.release import Release, Requirement, exactly
from lockstep.julia.version import Version
from lockstep.resolver.blockers import Blocker, blockers_in, dropped, find_blockers
from lockstep.resolver.catalogue import Catalogue, Choices, Picks, VersionEdge
from lockstep.resolver.search import VersionSearch

MOST_WORKERS = 4  # each takes about 300 MiB on General
_WORTH_A_WORKER = 400


class Dependent(NamedTuple):
    release: Release  # its latest
    requirement: Requirement | None  # None where it depends through others only

    @property
    def weak(self) -> bool:
        return self.requirement is not None and self.requirement.weak

    def admits(self, version: Version) -> bool:
        return self.requirement is None or version in self.requirement.compat


class Fit(StrEnum):
    INSTALLS = "installs"
    DOWNGRADES = "downgrades"  # installs, but only through older versions of packages between
    BLOCKED = "blocked"
    ALREADY_BROKEN = "already-broken"  # does not install without the bump either


class FitOutcome(NamedTuple):
    fit: Fit
    blockers: list[Blocker]

    @property
    def installable(self) -> bool:
        return self.fit in (Fit.INSTALLS, Fit.DOWNGRADES)


class Holdup(NamedTuple):
    package: str
    holds_back: int  # blocked dependents, itself included
    alone: int  # those of them that nothing else blocks


def direct_dependents(registries: Registries, uuid: str) -> list[Dependent]:
    return [
        Dependent(latest, next(each for each in latest.requires if each.uuid == uuid))
        for package in registries.dependents(uuid)
        if (latest := package.latest) and package.uuid != uuid
    ]


def all_dependents(registries: Registries, uuid: str) -> list[Dependent]:
    """The direct ones, and all that pull the package in through others."""
    found = {each.release.uuid: each for each in direct_dependents(registries, uuid)}
    carriers = [other for other, each in found.items() if not each.weak]
    seen = {uuid, *carriers}
    for carrier in carriers:
        for each in direct_dependents(registries, carrier):
            if not each.weak and each.release.uuid not in seen:
                seen.add(each.release.uuid)
                carriers.append(each.release.uuid)
                found.setdefault(each.release.uuid, Dependent(each.release, None))
    return sorted(found.values(), key=lambda each: each.release[:2])


class Impact:
    """Answers for thousands of dependents of one release, sharing what each answer learns."""

    def __init__(self, registries: Registries, julia: Version, bump: Release) -> None:
        self._bump = Requirement(bump.name, bump.uuid)
        self._registered = Catalogue(registries, julia)
        self._bumped = Catalogue(registries, julia, [bump])
        self._before, self._after = VersionSearch(self._registered), VersionSearch(self._bumped)
        self._let_in = VersionSearch(self._bumped, self._reading)
        self._edge = self._bumped.edge(self._bump)
        self._twin = next(
            (
                each
                for each in reversed(self._registered.choices(bump).releases)
                if (each.requires, each.julia) == (bump.requires, bump.julia)
            ),
            None,
        )
        self._clashes: dict[VersionEdge, bool] = {}
        self._taken_along = {
            *(self._after.newest([self._edge]) or ()),
            *map(self._bumped.choices, [self._bump, *bump.requires]),
        }

    def outcome(self, dependent: Release) -> FitOutcome:
        """Blockers are those of the versions that would be installed if the bump were let in."""
        # Left to choose, a resolver would get round the bump with an ancient dependent.
        pinned = exactly(dependent)
        wanted, edges = [pinned, self._bump], [self._bumped.edge(pinned), self._edge]
        picks = self._let_in.newest(edges)
        blockers = blockers_in(self._bumped, wanted, picks) if picks else []
        if picks and not blockers:
            return FitOutcome(Fit.INSTALLS, [])
        if picks and self._after.newest(edges):
            return FitOutcome(Fit.DOWNGRADES, blockers)
        if picks and self._twin_would_do(picks, blockers):
            return FitOutcome(Fit.BLOCKED, blockers)
        if not self._before.newest([self._registered.edge(pinned)]):
            return FitOutcome(Fit.ALREADY_BROKEN, [])
        return FitOutcome(Fit.BLOCKED, blockers or find_blockers(self._bumped, wanted))

    def closely(self, dependent: Release) -> FitOutcome:
        """The same with a smallest set of blockers, which is too slow to find for everyone."""
        outcome = self.outcome(dependent)
        if outcome.installable:
            return outcome
        return FitOutcome(
            outcome.fit, find_blockers(self._bumped, [exactly(dependent), self._bump])
        )

    def _twin_would_do(self, picks: Picks, blockers: list[Blocker]) -> bool:
        """Whether `picks` install with a registered version that needs just what the bump does."""
        if not self._twin or any(each.dependency != self._bump.name for each in blockers):
            return False
        return all(
            self._twin.version in each.compat
            for package, at in picks.items()
            for each in package.releases[at].requires
            if each.uuid == self._bump.uuid
        )

    def _reading(self, owner: Choices, requirement: Requirement, edge: VersionEdge) -> VersionEdge:
        """Lifts each bound that rules out the bump, or what the bump takes along."""
        package = edge.package
        if package not in self._taken_along or package.origin == "julia":
            return edge
        if edge not in self._clashes:
            self._clashes[edge] = not self._after.newest([self._edge, edge])
        return dropped(edge) if self._clashes[edge] else edge


def assess(
    registries: Registries, julia: Version, bump: Release, dependents: Sequence[Dependent]
) -> dict[Dependent, FitOutcome]:
    """The outcome of each, on several cores where there are many."""
    from concurrent.futures import ProcessPoolExecutor

    releases = [each.release for each in dependents]
    workers = min(paths.cores(), MOST_WORKERS, len(releases) // _WORTH_A_WORKER)
    if workers < 2:
        outcomes = _assess(registries, julia, bump, releases)
    else:
        shares = [releases[start::workers] for start in range(workers)]
        with ProcessPoolExecutor(workers) as pool:
            answers = pool.map(partial(_assess_apart, registries.locations, julia, bump), shares)
            outcomes = {uuid: outcome for each in answers for uuid, outcome in each.items()}
    return {each: outcomes[each.release.uuid] for each in dependents}


def _assess_apart(
    locations: Sequence[str], julia: Version, bump: Release, releases: list[Release]
) -> dict[str, FitOutcome]:
    gc.disable()  # nearly all that a worker makes, it keeps
    return _assess(Registries.open(locations), julia, bump, releases)


def _assess(
    registries: Registries, julia: Version, bump: Release, releases: list[Release]
) -> dict[str, FitOutcome]:
    impact = Impact(registries, julia, bump)
    return {each.uuid: impact.outcome(each) for each in releases}


def holdups(outcomes: Iterable[FitOutcome]) -> list[Holdup]:
    """The packages whose bounds block, the one that holds back most first."""
    owners = [{b.package for b in each.blockers} for each in outcomes if each.fit == Fit.BLOCKED]
    total = Counter(package for each in owners for package in each)
    alone = Counter(package for each in owners if len(each) == 1 for package in each)
    ranked = sorted(total, key=lambda package: (-total[package], -alone[package], package))
    return [Holdup(package, total[package], alone[package]) for package in ranked]
