"""Why nothing installs: a set of bounds that cannot all hold, and of which none can be spared."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lockstep.julia.compat import ANY
from lockstep.julia.release import Requirement
from lockstep.resolver.catalogue import JULIA_UUID, Catalogue, Choices, OwnedBound, runs
from lockstep.resolver.clauses import Formula


@dataclass(frozen=True)
class Conflict:
    sentences: list[str]
    bounds: list[OwnedBound]  # what the sentences say


def explain(
    catalogue: Catalogue, wanted: Sequence[Requirement], involved: Iterable[Choices]
) -> Conflict:
    """`wanted` must be impossible by the bounds of `involved` alone."""
    from pysat.solvers import Minisat22

    with Minisat22() as solver:
        formula = Formula(solver.add_clause)
        switches: dict[OwnedBound, int] = {}

        def impossible(bounds: Iterable[OwnedBound]) -> bool:
            for bound in (bounds := list(bounds)):
                if bound not in switches:
                    switches[bound] = formula.variable()
                    formula.impose(bound, catalogue.edge(bound.requirement), [-switches[bound]])
            return not solver.solve([switches[bound] for bound in bounds])

        def minimal(groups: list[list[OwnedBound]]) -> list[list[OwnedBound]]:
            """Tries the last first, so what is nearest to the request stays."""
            needed: list[list[OwnedBound]] = []
            while groups:
                group = groups.pop()
                if impossible(_flat(groups + needed)):
                    core = set(solver.get_core())
                    groups = [g for g in groups if any(switches[each] in core for each in g)]
                else:
                    needed.insert(0, group)
            return needed

        bounds = [OwnedBound(None, 0, each) for each in dict.fromkeys(wanted)]
        bounds += _nearest_first(catalogue, wanted, set(involved))
        bounds = _flat(minimal(_by_pair(bounds)))
        bounds = _flat(minimal([[bound] for bound in bounds]))
        # A bound for each version is hard to read. Join them wherever the conflict survives it.
        at = 1
        while at < len(bounds):
            joined = _joined(bounds[at - 1], bounds[at])
            if joined and impossible(shorter := [*bounds[: at - 1], joined, *bounds[at + 1 :]]):
                bounds = shorter
            else:
                at += 1
    return Conflict([_sentence(catalogue, group) for group in _by_pair(bounds)], bounds)


def needs(requirement: Requirement) -> str:
    """The verb and the object of a sentence about a bound."""
    name, _, compat, weak = requirement
    if compat == ANY:
        return f"needs {name}"
    return f'allows {name} only at "{compat}"' if weak else f'needs {name} "{compat}"'


def why_unmet(catalogue: Catalogue, requirement: Requirement) -> str:
    """The rest of that sentence, where no version meets the bound. Otherwise nothing."""
    package, versions, _ = catalogue.edge(requirement)
    if versions:
        return ""
    if package.origin == "nowhere":
        return ", which no registry lists"
    if package.uuid == JULIA_UUID:
        return f", but this is Julia {catalogue.julia}"
    if package.origin == "julia":
        return f", but Julia {catalogue.julia} comes with {package.releases[0].version}"
    if package.origin == "fixed":
        return f", but {package.name} is at {package.releases[0].version}"
    registered = catalogue.registries.package(package.uuid)
    if registered and any(each.version in requirement.compat for each in registered.releases):
        return ", but every such version is yanked"
    newest = f" (the newest is {package.releases[-1].version})" if package.releases else ""
    return f", but no such version is registered{newest}"


def _nearest_first(
    catalogue: Catalogue, wanted: Sequence[Requirement], involved: set[Choices]
) -> list[OwnedBound]:
    packages = list(dict.fromkeys(map(catalogue.choices, wanted)))
    seen, bounds = set(packages), []
    for package in packages:
        for bound in catalogue.bounds(package) if package in involved else ():
            bounds.append(bound)
            dependency = catalogue.choices(bound.requirement)
            if dependency not in seen and not bound.requirement.weak:
                seen.add(dependency)
                packages.append(dependency)
    return bounds


def _flat(groups: Iterable[list[OwnedBound]]) -> list[OwnedBound]:
    return [bound for group in groups for bound in group]


def _by_pair(bounds: Iterable[OwnedBound]) -> list[list[OwnedBound]]:
    groups: dict[object, list[OwnedBound]] = defaultdict(list)
    for bound in bounds:
        groups[(bound.owner, bound.requirement.uuid) if bound.owner else bound].append(bound)
    return list(groups.values())


def _joined(one: OwnedBound, other: OwnedBound) -> OwnedBound | None:
    """A looser bound that is true of both."""
    first, second = one.requirement, other.requirement
    if not one.owner or (one.owner, first.uuid) != (other.owner, second.uuid):
        return None
    either = first._replace(compat=first.compat | second.compat, weak=first.weak or second.weak)
    return OwnedBound(one.owner, one.versions | other.versions, either)


def _sentence(catalogue: Catalogue, group: list[OwnedBound]) -> str:
    owner, _, requirement = group[0]
    if owner is None:
        return f"The request {needs(requirement)}{why_unmet(catalogue, requirement)}."
    clauses = (
        f"{_subject(owner, versions)} {needs(each)}{why_unmet(catalogue, each)}"
        for _, versions, each in group
    )
    return "; ".join(clauses) + "."


def _subject(package: Choices, versions: int) -> str:
    if versions == package.everything and len(package.releases) > 1:
        return f"{package.name}, in every version,"
    spans = (
        " to ".join(str(package.releases[at].version) for at in sorted({start, stop - 1}))
        for start, stop in runs(versions)
    )
    return f"{package.name} {' or '.join(spans)}"
