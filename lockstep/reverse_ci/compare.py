"""One cell of reverse CI: the jobs of its baseline and its candidate, and what they show."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product

from lockstep.ecosystem.bump import Bump
from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.ecosystem.repository import Repository
from lockstep.errors import Unavailable
from lockstep.job.benchmarks.timing import Timing
from lockstep.job.document import Result
from lockstep.job.kernels.launch import launchable
from lockstep.judge.benchmarks import compare_timings
from lockstep.judge.coverage import compare_coverage
from lockstep.judge.edits import Edits
from lockstep.judge.finding import Finding
from lockstep.judge.kernels import compare_kernels
from lockstep.judge.missing import missing_tests
from lockstep.judge.verdict import (
    NOT_INSTALLABLE,
    NOT_INSTALLABLE_EITHER,
    Verdict,
    is_no_worse,
    judge,
    with_missing,
)
from lockstep.plan.install_set import InstallSetBuilder
from lockstep.plan.plan import Plan
from lockstep.reverse_ci.job_builder import Blocked, JobBuilder, Setup
from lockstep.reverse_ci.matrix import Cell
from lockstep.reverse_ci.reruns import Pair
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.tasks import JobRequest, Pending, gather
from lockstep.session.session import Session

_BASELINES_TRIED = 64
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Arrangement:
    """The code that a candidate run is given."""

    ecosystem: Ecosystem  # with bounds lifted, and adapted code in place
    adapted: Mapping[str, bytes]  # the repositories that hold some, each with its diff
    unreleased: Collection[str] = ()  # UUIDs of packages whose releases are not to be used
    spares_baseline: bool = False  # run it only if the candidate fails
    is_merged: bool = False  # no result from before the merge will do
    may_merge: bool = False  # on a pass, which `baseline: on-failure` must then not weaken


class Comparer:
    def __init__(self, session: Session, plan: Plan, result_store: ResultStore) -> None:
        self._session, self._plan, self._result_store = session, plan, result_store
        self._jobs = JobBuilder(session)
        self._baselines: dict[Cell, Setup | Blocked] = {}

    def finding(
        self,
        cell: Cell,
        arrangement: Arrangement,
        on_failure: Callable[[Finding], None] = lambda _: None,
    ) -> Pending[Finding]:
        """`on_failure` is told of a failure before it is confirmed."""
        finding = cell.pending()
        try:
            if unsupported := self._unsupported(cell):
                return replace(
                    finding, verdict=Verdict.NOT_APPLICABLE, reason=unsupported, skipped=True
                )
            if cell.lacks_probe(self._session.manifest):
                reason = f"The manifest has no probe for {cell.suite.device}, so no GPU is proved."
                return replace(finding, verdict=Verdict.NO_DEVICE, reason=reason, skipped=True)
            candidate, baseline = self._candidate(cell, arrangement), self._baseline(cell)
        except Unavailable as error:
            return replace(finding, verdict=Verdict.INFRA, reason=str(error), skipped=True)
        if isinstance(candidate, Blocked):
            return self._uninstallable(cell, candidate)
        task = cell.task(self._session.manifest)

        if baseline and baseline.installs_the_same_as(candidate):
            baseline = candidate  # main has crossed the bump already, so one job serves both sides
        before = self._wanted(cell, "baseline", baseline) if baseline else None
        if arrangement.is_merged:
            candidate = replace(candidate, identity=candidate.identity | {"merged": True})
        side = "adapted" if arrangement.adapted else "candidate"
        after = self._wanted(cell, side, candidate, baseline)
        may_spare = arrangement.spares_baseline and not cell.suite.targets
        if may_spare:
            result = yield from self._result_store.result(after)
            passes_alone = judge(after.job, None, result).verdict.passes
            before = None if passes_alone and not result.logged else before
        if cell.launches:
            finding = yield from self._launch(cell, before, after, side)
        else:
            edits = Edits(arrangement.adapted.get(cell.repo, b""))
            finding = yield from Pair(
                self._result_store,
                None if task.benchmarks else before,
                after,
                edits,
                selects_files=cell.selects_files,
                baseline_on_failure=cell.suite.baseline == "on-failure"
                and not arrangement.may_merge,
                must_compare=arrangement.may_merge,
                on_failure=on_failure,
            ).settle(finding)
            finding = _with_measures(finding, cell, edits)
        awaits = tuple(str(home.project.uuid) for home in candidate.install_set.awaited)
        return _qualified(
            replace(finding, awaits=awaits), self._lifts(cell), candidate, arrangement
        )

    def still_works_with_old(self, cell: Cell, final: Repository) -> Pending[bool]:
        """Whether adapted code passes against the very upstream that its baseline ran with."""
        if not (baseline := self._baseline(cell)):
            return False
        held = {bump.uuid: bump for bump in baseline.install_set.bumps}
        for bump in self._plan.bumps:
            if (release := baseline.releases.get(bump.uuid)) and release.tree:
                held.setdefault(bump.uuid, Bump.of_release(release))
        old = self._old_setup(cell, list(held.values()), baseline.install_set.checkouts, [final])
        if isinstance(old, Blocked):
            return False
        sides = self._wanted(cell, "baseline", baseline), self._wanted(cell, "old upstream", old)
        if cell.launches:
            launched = yield from self._launch(cell, *sides, "old upstream")
            return launched.passes or launched.verdict is Verdict.ALREADY_RED
        before, after = yield from gather(map(self._result_store.result, sides))
        main = self._session.ecosystem.repos[cell.repo]
        edits = Edits(self._session.store.diff(main.tree, final.tree, "-U0"))
        judgement = judge(sides[1].job, before, after)
        return is_no_worse(with_missing(judgement, missing_tests(before, after, edits)))

    def _uninstallable(self, cell: Cell, candidate: Blocked) -> Finding:
        """The bump is to blame only for an obstacle that is new, and that concerns it."""
        verdict, reason, reasons = Verdict.BLOCKED, NOT_INSTALLABLE, candidate.reasons
        if isinstance(baseline := self._baselines[cell], Blocked):
            words = {
                w for each in reasons if each not in baseline.reasons for w in _WORD.findall(each)
            }
            if words.isdisjoint(bump.name for bump in self._plan.bumps):
                verdict, reason = Verdict.ALREADY_RED, NOT_INSTALLABLE_EITHER
        return replace(
            cell.pending(), verdict=verdict, reason=reason, skipped=True, blockers=reasons
        )

    def _lifts(self, cell: Cell) -> bool:
        if not cell.suite.project:
            return bool(cell.install_set.lifts)
        builder = InstallSetBuilder(
            self._plan.ecosystem, self._session.registries, self._plan.bumps
        )
        return bool(builder.build(cell.install_set.subject, cell.suite.project).lifts)

    def _unsupported(self, cell: Cell) -> str | None:
        julia = self._jobs.julia(cell)
        releases = [bump.release for bump in cell.install_set.bumps if bump.release]
        for release in [*releases, cell.install_set.subject.project.as_release()]:
            if julia not in release.julia:
                return f"{release.name} {release.version} needs Julia {release.julia}."
        return None

    def _candidate(self, cell: Cell, arrangement: Arrangement) -> Setup | Blocked:
        from_branch = {*cell.install_set.checkouts, *arrangement.unreleased}
        return self._jobs.set_up(cell, arrangement.ecosystem, self._plan.bumps, from_branch)

    def _baseline(self, cell: Cell) -> Setup | None:
        """As like the candidate's as the bounds allow, so that a difference is the bump's doing."""
        if cell not in self._baselines:
            previous = [bump.previous for bump in cell.install_set.bumps if bump.previous]
            between = cell.install_set.checkouts.keys() - {bump.uuid for bump in self._plan.bumps}
            for from_branch, bumps in product((between, set()), _largest_first(previous)):
                self._baselines[cell] = self._old_setup(cell, bumps, from_branch)
                if isinstance(self._baselines[cell], Setup):
                    break
        return setup if isinstance(setup := self._baselines[cell], Setup) else None

    def _old_setup(
        self,
        cell: Cell,
        bumps: Sequence[Bump],
        from_branch: Collection[str],
        changed: Sequence[Repository] = (),
    ) -> Setup | Blocked:
        sources = [bump.source for bump in bumps if bump.source]
        ecosystem = self._session.ecosystem.with_repos([*sources, *changed])
        return self._jobs.set_up(cell, ecosystem, bumps, from_branch)

    def _wanted(
        self, cell: Cell, side: str, setup: Setup, baseline: Setup | None = None
    ) -> JobRequest:
        task, runner = cell.task(self._session.manifest), cell.suite.runner
        label = replace(cell, launches=False).label
        both = baseline if task.benchmarks else None
        job = self._jobs.job(f"{label}, {side}", task, runner, setup, both)
        return JobRequest(job, runner, is_baseline=side == "baseline", cell=label)

    def _launch(
        self, cell: Cell, before: JobRequest | None, after: JobRequest, side: str
    ) -> Pending[Finding]:
        finding, runner = cell.pending(), cell.suite.launch_on or cell.suite.runner

        def launch(compiling: JobRequest | None) -> Pending[JobRequest | None]:
            compiled = (yield from self._result_store.result(compiling)) if compiling else None
            if not (compiling and compiled and (kernels := launchable(compiled.kernels))):
                return None
            label = f"{finding.label}, {'baseline' if compiling.is_baseline else side}"
            job = self._jobs.launch(label, cell.suite.timeout, runner, kernels)
            return JobRequest(job, runner, compiling.is_baseline, cell.label)

        old, new = yield from gather([launch(before), launch(after)])
        compiled = judge(after.job, None, (yield from self._result_store.result(after)))
        if not (new and compiled.verdict.passes):
            reason = "The suite compiled no PTX kernel that can be launched."
            return replace(finding, verdict=Verdict.NO_DEVICE, reason=reason, skipped=True)
        finding = yield from Pair(self._result_store, old, new).settle(finding)
        timings = _kernel_timings(finding.baseline, finding.candidate)
        return replace(finding, timings=tuple(compare_timings(timings)))


def _largest_first(bumps: Sequence[Bump]) -> Iterator[Sequence[Bump]]:
    """One excluded version must not free the others, which might resolve to the candidates."""
    subsets = (each for size in range(len(bumps), 0, -1) for each in combinations(bumps, size))
    yield from islice(subsets, _BASELINES_TRIED)
    yield ()


def _with_measures(finding: Finding, cell: Cell, adaptation: Edits) -> Finding:
    before, after = finding.baseline, finding.candidate
    assert after
    finding = replace(
        finding,
        timings=tuple(compare_timings(after.timings)),
        kernels=tuple(compare_kernels(before.kernels if before else (), after.kernels)),
        coverage=compare_coverage(before.coverage if before else {}, after.coverage, adaptation),
    )
    slower = [each.name for each in finding.timings if each.verdict == "slower"]
    if slower and finding.passes and cell.suite.benchmarks == "block":
        reason = f"Slower: {', '.join(slower)}."
        return replace(finding, verdict=Verdict.REGRESSED, reason=reason, log=after.log)
    return finding


def _kernel_timings(before: Result | None, after: Result | None) -> list[Timing]:
    if not (before and after and before.device == after.device):
        return []
    old = {(each.name, each.target): each.seconds for each in before.launches}
    return [
        Timing(name=each.name, unit="s", baseline=seconds, candidate=each.seconds)
        for each in after.launches
        if each.seconds and (seconds := old.get((each.name, each.target)))
    ]


def _qualified(
    finding: Finding, is_lifted: bool, setup: Setup, arrangement: Arrangement
) -> Finding:
    """A pass says what it took."""
    if not finding.passes:
        return finding
    if arrangement.adapted.keys() & setup.environment.checkouts.keys():
        return replace(finding, verdict=Verdict.ADAPTED)
    if is_lifted:
        return replace(finding, verdict=Verdict.NEEDS_BUMP)
    if waits := setup.install_set.awaited:
        reason = f"It needs a release of {', '.join(str(each.project.name) for each in waits)}."
        reason = f"{reason} {finding.reason}".strip()
        return replace(finding, verdict=Verdict.NEEDS_BUMP, reason=reason)
    return finding
