"""The answers of `dependents`, `resolve` and `why`, for a terminal and as JSON."""

import shutil
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from lockstep.english import count, listed
from lockstep.julia.compat import ANY
from lockstep.julia.release import Release
from lockstep.julia.version import Version
from lockstep.render.terminal import bold, dim, table
from lockstep.resolver.dependents import Dependent, Fit, FitOutcome, Holdup, holdups
from lockstep.resolver.query import Asked
from lockstep.resolver.resolver import Blocker, Conflict, Solution

RANKED_ROWS = 20
NAMED_BLOCKERS = 4


def direct_lines(asked: Asked, dependents: Sequence[Dependent]) -> list[str]:
    version = asked.release.version
    if not dependents:
        return [f"No package's latest version depends on {asked.release.name}."]
    lines = [f"{asked.release.name} has {count(len(dependents), 'direct dependent')}."]
    for title, admits in ("Exclude", False), ("Admit", True):
        rows = [
            [each.release.name, str(each.release.version), _bound(each), "weak" * each.weak]
            for each in dependents
            if each.admits(version) == admits
        ]
        lines += _section(f"{title} {version} ({len(rows):,})", table(rows, "  "))
    return lines


def transitive_lines(
    asked: Asked, julia: Version, outcomes: Mapping[Dependent, FitOutcome]
) -> list[str]:
    def having(fit: Fit) -> list[Dependent]:
        return [each for each, outcome in outcomes.items() if outcome.fit == fit]

    def with_blockers(dependents: list[Dependent]) -> list[str]:
        rows = [[*_named(each.release), _owners(each, outcomes[each])] for each in dependents]
        return table(rows, "  ")

    ranked = holdups(outcomes.values())
    sections = {
        "Install with it": (Fit.INSTALLS, _names),
        "Install only through older versions of other packages": (Fit.DOWNGRADES, with_blockers),
        "Do not install without it either": (Fit.ALREADY_BROKEN, _names),
        "Blocked": (Fit.BLOCKED, with_blockers),
    }
    lines = _assumption(asked)
    for title, (fit, layout) in sections.items():
        lines += _section(f"{title} ({len(having(fit)):,})", layout(having(fit)))
    # The summary comes last, where it is still on the screen after a thousand rows.
    lines += _section("What holds them back", _ranking(ranked))
    installs, older, broken, blocked = (len(having(fit)) for fit, _ in sections.values())
    summary = (
        f"{_title(asked.release)} on Julia {julia}, {count(len(outcomes), 'dependent')}: "
        f"{installs + older:,} installable ({older:,} through older versions), "
        f"{blocked:,} blocked, {broken:,} already broken."
    )
    return [*lines, "", summary]


def direct_json(asked: Asked, dependents: Sequence[Dependent]) -> dict[str, Any]:
    rows = [_dependent_json(each, asked.release.version) for each in dependents]
    return _asked_json(asked) | {"dependents": rows}


def transitive_json(
    asked: Asked, julia: Version, outcomes: Mapping[Dependent, FitOutcome]
) -> dict[str, Any]:
    rows = [
        _dependent_json(each, asked.release.version) | _outcome_json(outcome)
        for each, outcome in outcomes.items()
    ]
    ranked = [each._asdict() for each in holdups(outcomes.values())]
    return _asked_json(asked) | {"julia": str(julia), "dependents": rows, "blockers": ranked}


def resolve_lines(julia: Version, answer: Solution | Conflict) -> list[str]:
    if isinstance(answer, Conflict):
        heading = f"This cannot be installed on Julia {julia}:"
        return [heading, *(f"  {sentence}" for sentence in answer.sentences)]
    libraries = count(len(answer.stdlibs), "standard library", "standard libraries")
    return [
        *table([_named(each) for each in answer.releases.values()], "  "),
        f"Installs on Julia {julia}: {count(len(answer.releases), 'package')} and {libraries}.",
    ]


def resolve_json(julia: Version, answer: Solution | Conflict) -> dict[str, Any]:
    solution = answer if isinstance(answer, Solution) else Solution({}, {})
    return {
        "satisfiable": isinstance(answer, Solution),
        "julia": str(julia),
        "versions": _versions(list(solution.releases.values())),
        "stdlibs": _versions(list(solution.stdlibs.values())),
        "conflict": answer.sentences if isinstance(answer, Conflict) else [],
    }


def why_lines(asked: Asked, julia: Version, dependent: Release, outcome: FitOutcome) -> list[str]:
    pair = f"with {_title(asked.release)} on Julia {julia}"
    lift = f"Lift {count(len(outcome.blockers), 'bound')}"
    verdict = {
        Fit.INSTALLS: f"installs {pair}. Nothing holds it back.",
        Fit.DOWNGRADES: f"installs {pair}, but only through older versions of other packages. "
        f"{lift} to keep the newer ones:",
        Fit.BLOCKED: f"does not install {pair}. {lift}:",
        Fit.ALREADY_BROKEN: f"does not install {pair}, nor without it. {lift}:",
    }[outcome.fit]
    lines = [*_assumption(asked), f"{_title(dependent)} {verdict}"]
    for each in outcome.blockers:
        lines += [f"  {each}", dim(f"    {' → '.join([*each.chain, each.dependency])}")]
    return lines


def why_json(
    asked: Asked, julia: Version, dependent: Release, outcome: FitOutcome
) -> dict[str, Any]:
    about = {"name": dependent.name, "version": str(dependent.version)}
    return _asked_json(asked) | {"julia": str(julia), "for": about} | _outcome_json(outcome)


def _title(release: Release) -> str:
    return " ".join(_named(release))


def _named(release: Release) -> list[str]:
    return [release.name, str(release.version)]


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", bold(title), *lines] if lines else []


def _assumption(asked: Asked) -> list[str]:
    if not asked.modelled_on:
        return []
    title = _title(asked.release)
    return [f"{title} is not released; it is taken to need what {asked.modelled_on} needs."]


def _bound(dependent: Dependent) -> str:
    requirement = dependent.requirement
    return f'"{requirement.compat}"' if requirement and requirement.compat != ANY else "no bound"


def _names(dependents: list[Dependent]) -> list[str]:
    names = ", ".join(each.release.name for each in dependents)
    width = min(shutil.get_terminal_size().columns, 100)
    return textwrap.wrap(names, width, initial_indent="  ", subsequent_indent="  ")


def _owners(dependent: Dependent, outcome: FitOutcome) -> str:
    names = list(dict.fromkeys(each.package for each in outcome.blockers))
    names = ["its own bound" if name == dependent.release.name else name for name in names]
    if len(names) > NAMED_BLOCKERS + 1:
        names[NAMED_BLOCKERS:] = [f"{len(names) - NAMED_BLOCKERS} more"]
    return f"by {listed(names)}"


def _ranking(ranked: list[Holdup]) -> list[str]:
    rows = [[each.package, f"{each.holds_back:,}", f"{each.alone:,}"] for each in ranked]
    if not rows:
        return []
    lines = table([[dim("package"), dim("holds back"), dim("alone")], *rows[:RANKED_ROWS]], "  ")
    if rest := len(rows[RANKED_ROWS:]):
        lines.append(dim(f"  and {rest:,} more; --json lists them all"))
    return lines


def _versions(releases: list[Release]) -> dict[str, str]:
    """Two packages of one name can be installed together. Their keys are then `Name:uuid`."""
    names = [each.name for each in releases]
    return {
        name if names.count(name) == 1 else f"{name}:{uuid}": str(version)
        for name, uuid, version, *_ in releases
    }


def _asked_json(asked: Asked) -> dict[str, Any]:
    return {
        "package": asked.release.name,
        "version": str(asked.release.version),
        "released": not asked.modelled_on,
    }


def _dependent_json(dependent: Dependent, version: Version) -> dict[str, Any]:
    release, requirement = dependent
    return {
        "name": release.name,
        "uuid": release.uuid,
        "version": str(release.version),
        "direct": requirement is not None,
        "weak": dependent.weak,
        "compat": str(requirement.compat) if requirement and requirement.compat != ANY else None,
        "admits": dependent.admits(version),
    }


def _outcome_json(outcome: FitOutcome) -> dict[str, Any]:
    return {
        "status": outcome.fit,
        "installable": outcome.installable,
        "blockers": [_blocker_json(each) for each in outcome.blockers],
    }


def _blocker_json(blocker: Blocker) -> dict[str, Any]:
    return {
        "package": blocker.package,
        "version": blocker.version and str(blocker.version),
        "dependency": blocker.dependency,
        "compat": str(blocker.compat),
        "chain": blocker.chain,
    }
