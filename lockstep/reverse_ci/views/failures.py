"""Why a finding is no pass, in the words that the terminal and Markdown share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lockstep.english import listed
from lockstep.job.document import Failure
from lockstep.judge.finding import Finding, shared_causes

_UNCOVERED = "No suite covers them."


class SharedCause(NamedTuple):
    package: str
    others: str  # the packages that it takes with it
    example: Finding


def test_name(failure: Failure) -> str:
    return ": ".join(filter(None, [" > ".join(failure.testset), failure.expression]))


def place(failure: Failure) -> str:
    """The test's line and, if it threw at another line of the dependent, that one."""
    return " → ".join(dict.fromkeys(filter(None, [failure.location, failure.thrown_at])))


def ended_at(finding: Finding) -> str:
    """The dependent's line that threw the exception which ended the run."""
    return finding.candidate.thrown_at if finding.candidate else ""


def counted(failures: Sequence[Failure]) -> list[tuple[str, str, str]]:
    """The name and location of each failure once, with how often where that is more."""
    times = Counter((test_name(each), place(each)) for each in failures)
    return [(*key, f"({number:,} times)" * (number > 1)) for key, number in times.items()]


def by_cause(findings: Sequence[Finding]) -> tuple[list[SharedCause], list[Finding]]:
    """The packages that do not load and take others with them, and all findings but theirs."""
    causes, shared = [], shared_causes(findings)
    for name, hit in shared.items():
        first = next((each for each in hit if each.package == name), hit[0])
        others = listed(dict.fromkeys(each.package for each in hit if each.package != name))
        causes.append(SharedCause(name, others, first))
    explained = [finding for hit in shared.values() for finding in hit]
    return causes, [each for each in _without_repeats(findings) if each not in explained]


def _without_repeats(findings: Sequence[Finding]) -> list[Finding]:
    """A monorepo's packages that no suite covers become one finding, since one remedy serves."""
    uncovered: dict[str, list[Finding]] = {}
    for finding in (each for each in findings if not each.julia):
        uncovered.setdefault(finding.repo, []).append(finding)
    merged = [
        replace(first, package=listed([each.package for each in (first, *rest)]), reason=_UNCOVERED)
        if rest
        else first
        for first, *rest in uncovered.values()
    ]
    return [each for each in findings if each.julia] + merged


def first_error(finding: Finding) -> str:
    messages = [each.message for each in finding.failures[:1]]
    error = next(filter(None, messages), finding.candidate.error if finding.candidate else "")
    return "" if error in finding.reason else error.strip()


def notes(finding: Finding) -> tuple[str, ...]:
    return finding.candidate.notes if finding.candidate else ()
