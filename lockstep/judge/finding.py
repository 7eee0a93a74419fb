"""The answer for one package, suite and Julia version, and what a set of answers adds up to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from lockstep.job.document import Failure, Result, Thrown
from lockstep.judge.benchmarks import Comparison
from lockstep.judge.coverage import CoverageChange
from lockstep.judge.kernels import KernelChange
from lockstep.judge.verdict import Verdict

_NEXT_MOVES = {
    Verdict.REGRESSED: "Fix the upstream, or give adapted code with `--pair` or `/lockstep pair`.",
    Verdict.BLOCKED: "Lift the bounds in the way, or add their packages to the manifest.",
    Verdict.ALREADY_RED: "Fix the dependent, or accept already-red meanwhile.",
    Verdict.FLAKY: "Run it again, with `--retry` or `/lockstep retry`.",
    Verdict.NOT_APPLICABLE: "Add a Julia that it supports to the suite's `julia`.",
    Verdict.NOT_EXERCISED: "Give the package a test that uses the bump.",
    Verdict.NO_DEVICE: "Check the runner's GPU and the probe, and that the suite launches kernels.",
    Verdict.TIMEOUT: "See in the log where it stood, or raise the suite's `timeout`.",
    Verdict.INFRA: "Fix what is named here, then use `--retry` or `/lockstep retry`.",
}
_WHERE_TESTS_ARE_MISSING = "See which check in the suite the bump has turned off."
_WHERE_NO_SUITE_RUNS = "Add a `test/runtests.jl`, or a suite in the manifest that installs it."
_HELD_BACK = {
    "cheap check": "Get that suite to pass, and this one runs.",
    "unasked": "Ask for GPU time with `/lockstep test`.",
    "skip": "Run again without it.",
    "budget": "Run again, and it goes on from here.",
}


@dataclass(frozen=True)
class Finding:
    repo: str
    package: str
    suite: str
    julia: str  # empty for a package that no suite covers
    optional: bool = False
    on_gpu: bool = False
    accept: frozenset[str] = frozenset()  # verdicts that are shown, and do not block
    verdict: Verdict | None = None  # None until it is known
    reason: str = ""
    failures: tuple[Failure, ...] = ()
    missing: tuple[str, ...] = ()  # the tests that no longer ran
    unconfirmed: bool = False  # it failed once, and has no verdict until more has run
    uncompared: bool = False  # it passed, and its baseline was spared
    blockers: tuple[str, ...] = ()
    awaits: tuple[str, ...] = ()  # UUIDs of the packages between that it ran with unreleased
    skipped: bool = False  # no job was spent on it
    # Why its jobs were not run. The verdict is then not its own.
    held_back: Literal["cheap check", "unasked", "skip", "budget"] | None = None
    baseline: Result | None = None
    candidate: Result | None = None
    job: str = ""  # the id of the run that the verdict is about, unless it is a pass
    log: str = ""  # of that run
    reproduce: str = ""
    timings: tuple[Comparison, ...] = ()
    kernels: tuple[KernelChange, ...] = ()
    coverage: CoverageChange | None = None

    @property
    def label(self) -> str:
        return f"{self.package} {self.suite} (Julia {self.julia})" if self.julia else self.package

    @property
    def breaks(self) -> bool:
        return bool(self.verdict and self.verdict.breaks and not self.optional)

    @property
    def passes(self) -> bool:
        return bool(self.verdict and self.verdict.passes)

    @property
    def errors(self) -> list[Thrown]:
        found = [Thrown(each.message, each.thrown_at) for each in self.failures]
        if self.candidate and not self.candidate.itemised:
            found.append(Thrown(self.candidate.error, self.candidate.thrown_at))
        return [each for each in found if each.message]

    @property
    def next_move(self) -> str:
        if not self.verdict or self.passes:
            return ""
        if self.held_back:
            return _HELD_BACK[self.held_back]
        if not self.julia:
            return _WHERE_NO_SUITE_RUNS
        return _WHERE_TESTS_ARE_MISSING if self.missing else _NEXT_MOVES[self.verdict]

    @property
    def is_accepted(self) -> bool:
        return self.verdict in self.accept and self.held_back not in ("unasked", "budget")


class Standing(IntEnum):
    """The values are the exit codes."""

    PASSED = 0
    BROKEN = 1
    UNPROVEN = 3


def standing(findings: Sequence[Finding], *, accepting: bool = False) -> Standing:
    """Accepted verdicts count only towards an exit code or a status, never towards a merge."""
    if any(each.breaks for each in findings):
        return Standing.BROKEN
    tested = any(_is_settled(each, accepting) and not each.optional for each in findings)
    is_proven = tested and not unproven(findings, accepting=accepting)
    return Standing.PASSED if is_proven else Standing.UNPROVEN


def unproven(findings: Sequence[Finding], *, accepting: bool = False) -> list[Finding]:
    """Those that count, and neither pass nor break."""
    counted = [each for each in findings if not each.optional]
    covered = {(f.repo, f.package, f.suite) for f in counted if _is_settled(f, accepting)}
    return [
        each
        for each in counted
        if not (_is_settled(each, accepting) or each.breaks)
        and not (
            each.verdict is Verdict.NOT_APPLICABLE
            and (each.repo, each.package, each.suite) in covered
        )
    ]


def _is_settled(finding: Finding, accepting: bool) -> bool:
    return finding.passes or (accepting and finding.is_accepted)


def shared_causes(findings: Sequence[Finding]) -> Mapping[str, list[Finding]]:
    """Failures by the package that did not load, where that took other packages with it."""
    causes: dict[str, list[Finding]] = {}
    for each in findings:
        if each.verdict is Verdict.REGRESSED and each.candidate and each.candidate.unloadable:
            causes.setdefault(each.candidate.unloadable, []).append(each)
    return {name: hit for name, hit in causes.items() if any(f.package != name for f in hit)}
