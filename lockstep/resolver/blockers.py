"""The fewest bounds to lift so that a request installs, at new versions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lockstep.julia.compat import Compat, Range
from lockstep.julia.release import Requirement
from lockstep.julia.version import Version
from lockstep.resolver.catalogue import Catalogue, Choices, Picks, VersionEdge
from lockstep.resolver.clauses import Formula
from lockstep.resolver.conflict import needs, why_unmet
from lockstep.resolver.search import VersionSearch

REQUEST = "The request"
# Raising a cap is routine, and more so in a package's newest version. A bound that nothing meets
# waits for a release. Lowering a floor that could be met is the last resort.
_RAISE_NEWEST, _RAISE_OLDER, _DROP_UNMET, _DROP_FLOOR = 1_000, 1_001, 10**6, 10**9


@dataclass(frozen=True)
class Blocker:
    package: str  # whose bound it is; REQUEST where what was asked for cannot be had
    version: Version | None  # None for the request alone
    dependency: str
    compat: Compat
    chain: tuple[str, ...]  # from what was asked for, down to `package`
    sentence: str = field(compare=False)

    def __str__(self) -> str:
        return self.sentence


def find_blockers(catalogue: Catalogue, wanted: Sequence[Requirement]) -> list[Blocker]:
    """For a request that does not install as it is."""
    if impossible := _impossible_requests(catalogue, wanted):
        return impossible
    edges = [catalogue.edge(each) for each in wanted]
    # The smallest set is often had by sliding back to versions from before a bound was written.
    # So first see what would be installed if the bump were let in, and allow nothing older.
    reference = _reference(catalogue, edges)
    contested = {catalogue.choices(each) for _, each in _broken(catalogue, reference)}
    edges += [
        VersionEdge(package, package.everything >> at << at, weak=True)
        for package, at in reference.items()
        if package not in contested
    ]
    lifted = _cheapest_lifts(catalogue, edges)[0]
    search = VersionSearch(catalogue, lambda owner, each, edge: lifted.get((owner, each), edge))
    picks = search.newest(edges)
    assert picks is not None
    return blockers_in(catalogue, wanted, picks)


def blockers_in(catalogue: Catalogue, wanted: Sequence[Requirement], picks: Picks) -> list[Blocker]:
    """The bounds that `picks` break, those nearest to the request first."""
    broken = _broken(catalogue, picks)
    chains = _chains(catalogue, wanted, picks) if broken else {}
    found = []
    for owner, requirement in broken:
        version, dependency = owner.releases[picks[owner]].version, catalogue.choices(requirement)
        cause = why_unmet(catalogue, requirement)
        cause = cause or f", which excludes {dependency.releases[picks[dependency]].version}"
        sentence = f"{owner.name} {version} {needs(requirement)}{cause}."
        found.append(
            Blocker(
                owner.name, version, requirement.name, requirement.compat, chains[owner], sentence
            )
        )
    return sorted(found, key=lambda each: (len(each.chain), each.package, each.dependency))


def dropped(edge: VersionEdge) -> VersionEdge:
    """Any version will do, and none where there is none."""
    return VersionEdge(
        edge.package, edge.package.everything, edge.weak or not edge.package.releases
    )


def _raised(edge: VersionEdge, compat: Compat) -> VersionEdge:
    """With its floor and no cap. A cap on what comes with Julia is not one to raise in passing."""
    if edge.package.origin == "julia" or not compat:
        return edge
    uncapped = Compat([Range.between(compat.floor.triple, ())])
    return edge._replace(versions=edge.package.within(uncapped))


def _impossible_requests(catalogue: Catalogue, wanted: Sequence[Requirement]) -> list[Blocker]:
    found = []
    for package in dict.fromkeys(catalogue.choices(each) for each in wanted if not each.weak):
        asked = [each._replace(weak=False) for each in wanted if each.uuid == package.uuid]
        joint = asked[0]
        for each in asked:
            joint = joint._replace(compat=joint.compat & each.compat)
        if cause := why_unmet(catalogue, joint):
            said = " and ".join(dict.fromkeys(map(needs, asked)))
            sentence = f"{REQUEST} {said}{cause if joint.compat else ', which nothing meets'}."
            found.append(Blocker(REQUEST, None, package.name, joint.compat, (), sentence))
    return found


def _reference(catalogue: Catalogue, wanted: list[VersionEdge]) -> Picks:
    """The newest versions, with no caps on the packages that the request holds in place, and
    none that shut out what those take along."""
    pinned = {edge.package for edge in wanted if edge.versions != edge.package.everything}
    held = set(pinned)
    lifted: Mapping[tuple[Choices, Requirement], VersionEdge] = {}
    floors: Picks = {}

    def reading(owner: Choices, requirement: Requirement, edge: VersionEdge) -> VersionEdge:
        is_too_old = edge.package in floors and not edge.versions >> floors[edge.package]
        if is_too_old or edge.package in held or edge.package.origin == "fixed":
            edge = _raised(edge, requirement.compat)
        return lifted.get((owner, requirement), edge)

    if (picks := VersionSearch(catalogue, reading).newest(wanted)) is None:
        # The fight is over something else too, such as a JLL that the bump takes along.
        lifted, some = _cheapest_lifts(catalogue, wanted)
        further = {edge.package for edge in lifted.values() if edge.package in some} - held
        held |= further
        wanted = wanted + [
            VersionEdge(each, (2 << some[each]) - 1, weak=True) for each in some if each in further
        ]
        picks = VersionSearch(catalogue, reading).newest(wanted)
    assert picks is not None
    # A package that caps such a JLL has so far been free to slide back to before it had one.
    floors = _floors(catalogue, picks, pinned)
    return VersionSearch(catalogue, reading).newest(wanted) or picks


def _floors(catalogue: Catalogue, picks: Picks, pinned: set[Choices]) -> Picks:
    """The oldest version of each package that the bumps can live with. The bumps are those held
    in place that something needs: what the dependent itself holds back is not their doing."""
    floors = {
        package: picks[package]
        for owner, at in picks.items()
        for _, (package, _, weak) in catalogue.edges(owner, at)
        if package in picks and (package in pinned or package.origin == "fixed")
        if not weak or owner in pinned
    }
    owners = list(floors)
    for owner in owners:
        for _, (package, versions, _) in catalogue.edges(owner, floors[owner]):
            if (oldest := (versions & -versions).bit_length() - 1) > floors.get(package, -1):
                floors[package] = oldest
                owners += [package] if package in picks else []
    return floors


def _cheapest_lifts(
    catalogue: Catalogue, wanted: list[VersionEdge]
) -> tuple[dict[tuple[Choices, Requirement], VersionEdge], Picks]:
    """By MaxSAT: the bounds to lift, what each becomes, and versions that then install."""
    from pysat.examples.rc2 import RC2Stratified
    from pysat.formula import WCNF

    problem = WCNF()
    formula = Formula(problem.hard.append)
    lifts: dict[int, tuple[Choices, Requirement, VersionEdge]] = {}
    allowed: dict[Choices, int] = {}
    for edge in wanted:
        formula.require(edge, ())
        allowed[edge.package] = allowed.get(edge.package, -1) & edge.versions
    packages = list(dict.fromkeys(edge.package for edge in wanted if not edge.weak))
    seen = set(packages)
    for owner in packages:
        newest = owner.newest
        for bound in catalogue.bounds(owner):
            if not (versions := bound.versions & allowed.get(owner, -1)):
                continue
            edge = catalogue.edge(bound.requirement)
            raised, free = _raised(edge, bound.requirement.compat), dropped(edge)
            for part, cost in (
                (versions & newest, _RAISE_NEWEST),
                (versions & ~newest, _RAISE_OLDER),
            ):
                drop = cost + (_DROP_FLOOR if edge.versions else _DROP_UNMET)
                for tight, loose, weight in (edge, raised, cost), (raised, free, drop):
                    if part and tight != loose:
                        lifts[lift := formula.variable()] = owner, bound.requirement, loose
                        problem.append([-lift], weight)
                        formula.impose(bound._replace(versions=part), tight, [lift])
            formula.impose(bound._replace(versions=versions), free)
            if not edge.weak and edge.package not in seen:
                seen.add(edge.package)
                packages.append(edge.package)
    problem.nv = formula.variable()
    with RC2Stratified(problem, solver="m22", blo="cluster") as solver:
        model = solver.compute()
    # A drop is numbered after the raise of the same bound, and so replaces it.
    chosen = (lifts[literal] for literal in sorted(model) if literal in lifts)
    return {(owner, each): loose for owner, each, loose in chosen}, formula.picks(model)


def _broken(catalogue: Catalogue, picks: Picks) -> list[tuple[Choices, Requirement]]:
    found = []
    for owner, at in picks.items():
        for requirement, (package, versions, weak) in catalogue.edges(owner, at):
            if not (versions >> picks[package] & 1 if package in picks else weak):
                found.append((owner, requirement))
    return found


def _chains(
    catalogue: Catalogue, wanted: Sequence[Requirement], picks: Picks
) -> dict[Choices, tuple[str, ...]]:
    """A shortest way from the request to each installed package."""
    packages = [catalogue.choices(each) for each in wanted if not each.weak]
    chains: dict[Choices, tuple[str, ...]] = {each: (each.name,) for each in packages}
    for owner in packages:
        for _, (package, _, weak) in catalogue.edges(owner, picks[owner]):
            if not weak and package in picks and package not in chains:
                chains[package] = (*chains[owner], package.name)
                packages.append(package)
    return chains
