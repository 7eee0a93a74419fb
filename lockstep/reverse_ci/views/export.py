"""Findings as files that other tools read."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from lockstep.host import files
from lockstep.job.document import Result
from lockstep.job.export import junit, lcov
from lockstep.judge.finding import Finding
from lockstep.reverse_ci.outcome import Report


def write_junit(path: Path, report: Report) -> None:
    suites = [(each.label, _result(each)) for each in report.findings]
    suites += [(name, Result.infra("", str(error))) for name, error in report.errors]
    files.write(path, junit(suites))


def _result(finding: Finding) -> Result:
    """A clean run that proved nothing must not look like a pass in a dashboard."""
    result = finding.candidate
    if result and (finding.passes or result.exit_code or result.failures):
        return result
    why = " ".join([f"{finding.verdict or 'pending'}:", finding.reason, *finding.blockers])
    return Result.infra(result.job if result else "", why)


def write_lcov(folder: Path, findings: Sequence[Finding]) -> None:
    """One file for each repository, with the hits of all its suites added up."""
    hits: dict[str, dict[str, Counter[int]]] = defaultdict(lambda: defaultdict(Counter))
    for finding in findings:
        for path, lines in finding.candidate.coverage.items() if finding.candidate else ():
            hits[finding.repo][path].update(lines)
    for repo, coverage in hits.items():
        files.write(folder / f"{quote(repo, safe='')}.info", lcov(coverage))
