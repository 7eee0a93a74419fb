"""Many findings, sorted for a person: breaks by root cause, and the rest by verdict."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lockstep.adapt.uses import Use
from lockstep.ecosystem.bump import Bump
from lockstep.judge.finding import Finding
from lockstep.judge.verdict import Verdict
from lockstep.released.dependents import ReleasedDependents
from lockstep.reverse_ci.outcome import Outcome, Report
from lockstep.reverse_ci.views.failures import first_error, test_name
from lockstep.reverse_ci.views.registry_patch import capping_patches
from lockstep.session.session import Session


class Break(NamedTuple):
    finding: Finding
    uses: tuple[Use, ...]  # its own, of what the bump changes


class Cause(NamedTuple):
    title: str
    breaks: list[Break]  # those that ran a job come first


def causes(report: Report) -> list[Cause]:
    """The one with the most breaks comes first."""
    found: defaultdict[str, list[Break]] = defaultdict(list)
    for outcome in report.outcomes.values():
        for finding in filter(_has_to_change, outcome.findings):
            found[_cause(finding, report.outcomes)].append(Break(finding, outcome.uses))
    ordered = sorted(found.items(), key=lambda item: (-len(item[1]), item[0]))
    return [Cause(title, sorted(each, key=lambda b: b.finding.skipped)) for title, each in ordered]


def others(report: Report) -> dict[str, list[Finding]]:
    """What did not break, by its verdict; what has none yet, or was left out, as `untested`."""
    found: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in sorted(report.findings, key=lambda each: each.passes):
        if not _has_to_change(finding):
            is_tested = finding.verdict and not finding.held_back
            found[str(finding.verdict) if is_tested else "untested"].append(finding)
    return found


def caps(session: Session, report: Report, dependents: ReleasedDependents) -> dict[str, str]:
    """By registry, a patch that keeps the bump from the releases that admit it and break."""
    bumps: Sequence[Bump] = report.plan.bumps
    broken = {each.package for each in report.findings if _has_to_change(each) and not each.skipped}
    exposed = [
        uuid
        for uuid, release in dependents.latest.items()
        if release.name in broken and not dependents.is_excluding(uuid)
    ]
    if len(bumps) > 1 or not exposed:
        return {}  # of several bumps, nothing says which one to cap
    (bump,), package = bumps, session.registries.package(bumps[0].uuid)
    # A branch often still has the version of the last release, which is not the one to keep out.
    first_bad = package.free_version(bump.version) if bump.source and package else bump.version
    return capping_patches(session, exposed, bump.name, first_bad)


def _has_to_change(finding: Finding) -> bool:
    return finding.breaks or finding.verdict is Verdict.ADAPTED


def _cause(finding: Finding, outcomes: Mapping[str, Outcome]) -> str:
    if finding.verdict is Verdict.ADAPTED:
        return "Adapted code repairs it"
    if finding.verdict is Verdict.BLOCKED:
        return next(iter(finding.blockers), finding.reason.partition("\n")[0])
    unloadable = finding.candidate.unloadable if finding.candidate else None
    origin = outcomes.get(unloadable or finding.package)
    error = f"{finding.candidate.error if finding.candidate else ''} {first_error(finding)}"
    # Of several changed names in use, the error tells which one broke it.
    uses = [each for each in (origin.uses if origin else ()) if each.name]
    named = [each for each in uses if each.name.rpartition(".")[2] in error]
    if use := next(iter(named or uses), None):
        return f"{use.package}.{use.name} {use.change}"
    if unloadable:
        return f"{unloadable} does not load"
    if finding.failures and finding.failures[0].message.startswith("Test Failed"):
        return f"{finding.package}: {test_name(finding.failures[0])}"
    return first_error(finding).partition("\n")[0] or finding.reason
