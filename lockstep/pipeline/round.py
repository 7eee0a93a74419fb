"""Reverse CI inside someone else's pipeline, with no token and no journal.

Which jobs are needed depends on earlier results, so it goes in rounds. Each replays reverse CI from
the result files gathered so far, and ends with the jobs that are still wanted, or with none.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from lockstep import limits
from lockstep.document import Document
from lockstep.ecosystem.manifest import Manifest
from lockstep.ecosystem.runners import RunnerSettings
from lockstep.errors import BadInput, Unavailable
from lockstep.forge.address import is_url
from lockstep.host import files
from lockstep.job.document import Job, Result
from lockstep.judge.finding import Finding
from lockstep.julia.toolchain import default_julia
from lockstep.pipeline.baselines import Kept, KeptBaselines, read_kept
from lockstep.pipeline.recording import Answers, RecordedSession, copy_registries, open_registries
from lockstep.pipeline.results import FileResultStore
from lockstep.pipeline.steps import STATE, CIService
from lockstep.plan.plan import make_plan
from lockstep.reverse_ci.adaptations import read_pairs
from lockstep.reverse_ci.outcome import Report
from lockstep.reverse_ci.run import ReverseCI, RunOptions
from lockstep.runners import shipping
from lockstep.runners.buildkite import RESULTS
from lockstep.scheduler.tasks import JobRequest, Pending


class PipelineRequest(Document):
    bumps: tuple[str, ...]
    only: tuple[str, ...]
    pairs: tuple[str, ...]

    @property
    def outside_code(self) -> tuple[str, ...]:
        """What may be a fork's."""
        remote = (each for each in self.bumps if is_url(each) or is_url(each.partition("=")[2]))
        return (*remote, *self.pairs)


class Handover(Document):
    """All that a round leaves for the next."""

    asked: PipelineRequest
    specs: tuple[str, ...] = ()  # the bumps, as any machine can fetch them
    julia: tuple[str, ...]
    registries: dict[str, str]
    answers: Answers = Answers()
    sent: dict[str, int] = {}  # each job's round
    reused: dict[str, int] = {}  # the key of each kept baseline, and the round that took it


class Ending(NamedTuple):
    steps: Sequence[dict[str, Any]]  # one for each job; none once there is a verdict
    report: Report


@dataclass(frozen=True)
class Round:
    service: CIService
    number: int
    is_last: bool  # it may send no job
    baselines: Path  # where builds keep them

    def begin(
        self, manifest: Manifest, registries: Sequence[str], asked: PipelineRequest
    ) -> Handover:
        files.write(Path(STATE, ".gitignore"), "*\n")  # or it would become part of `Name=.`
        copies = copy_registries(registries, _folder(1))
        return Handover(asked=asked, julia=manifest.julia or (default_julia(),), registries=copies)

    def resume(self, asked: PipelineRequest) -> Handover:
        path = _folder(self.number - 1) / "round.json"
        remedy = f"Each round needs the {STATE} folder that those before it left."
        try:
            handover = Handover.model_validate_json(files.read_bytes(path, limits.JOB_BYTES))
        except (BadInput, ValidationError) as error:
            raise BadInput(f"{path} is missing or damaged.", remedy) from error
        if handover.asked != asked:
            raise BadInput(f"{path} is of other arguments.", "Give every round the same ones.")
        return handover

    def play(self, manifest: Manifest, handover: Handover) -> Ending:
        session, asked = self._session(manifest, handover), handover.asked
        specs = handover.specs or tuple(map(session.published, asked.bumps))
        plan = make_plan(session.ecosystem, session.registries, session.reader.existing(specs))
        only = [session.ecosystem.repo_named(name) for name in asked.only] or None
        # The adapter command need not give the same code twice, so it cannot be replayed.
        options = RunOptions(read_pairs(session, asked.pairs), only=only, commands=False)
        kept = KeptBaselines.of_this_build(self.baselines, asked.outside_code)
        reused, now = dict(handover.reused), session.clock()

        @cache
        def earlier(key: str) -> Result | None:
            """The next round may run on another agent, so what is taken travels with the state."""
            if key in reused:
                copy = read_kept(_folder(reused[key]) / f"{key}-kept.json")
                return copy.result if copy else None
            if f"{key}-0" not in handover.sent and (result := kept.find(key, now)):
                copy, reused[key] = Kept(time=now, result=result), self.number
                files.write(_folder(self.number) / f"{key}-kept.json", copy.model_dump_json())
                return result
            return None

        results = {job: self._result(job) for job in handover.sent}
        result_store = FileResultStore(session, results, earlier)
        ci = ReverseCI(session, plan, result_store, options)
        wanted = self._replay(ci.run(), result_store, session.manifest)
        kept.keep(_worth_keeping(results, None if kept.is_trusted else result_store.baselines), now)
        steps = [step for _, step in wanted]
        sending = wanted[: 0 if self.is_last else self.service.room(steps, len(handover.sent))]

        for job, _ in sending:
            files.write(_folder(self.number) / f"{job.id}.json", job.model_dump_json())
        sent = handover.sent | {job.id: self.number for job, _ in sending}
        left = handover.model_copy(update={"specs": specs, "sent": sent, "reused": reused})
        files.write(_folder(self.number) / "round.json", left.model_dump_json())
        cut_short = Unavailable(
            f"It ran out of rounds or jobs, with {len(wanted)} more to run.",
            "Test fewer repositories with --only, or allow more rounds.",
        )
        report = ci.report({"the pipeline": cut_short} if wanted and not sending else {})
        return Ending(steps[: len(sending)], _reproducible(report, sent))

    def _session(self, manifest: Manifest, handover: Handover) -> RecordedSession:
        runners = {name: manifest.runner(name) for name in ("local", *manifest.runners)}
        ordinary = {
            name: self.service.settings(deadline=runner.deadline)
            for name, runner in runners.items()
            if runner.is_local
        }
        changes = {"runners": runners | ordinary, "julia": handover.julia, "control": None}
        registries = open_registries(handover.registries, _folder(1))
        manifest = manifest.model_copy(update=changes)
        return RecordedSession(manifest, registries, STATE, answers=handover.answers)

    def _result(self, job_id: str) -> Result:
        try:
            data = files.read_bytes(Path(RESULTS, f"{job_id}.json"), limits.RESULT_BYTES)
        except BadInput as error:
            result = Result.infra(job_id, f"The job left no usable result. {error.problem}")
        else:
            result = Result.read(data, job_id)
        return shipping.from_run(result, self.service.run_url())

    def _replay(
        self, work: Pending[object], result_store: FileResultStore, manifest: Manifest
    ) -> list[tuple[Job, dict[str, Any]]]:
        """The jobs that it lacks, each with its step. One that cannot be sent is `infra`."""
        before = None
        for wanted in work:
            lacking = {}
            for each in wanted:
                try:
                    lacking[each.job.id] = each.job, self._step(each, manifest.runner(each.runner))
                except BadInput as refusal:
                    result_store.known[each.job.id] = Result.infra(each.job.id, str(refusal))
            # One repository's progress may free another that was asked earlier, so ask twice.
            if before == (before := [each.job.id for each in wanted]):
                return list(lacking.values())
        return []

    def _step(self, wanted: JobRequest, runner: RunnerSettings) -> dict[str, Any]:
        if not isinstance(runner, self.service.settings):
            raise BadInput(
                f"The runner {wanted.runner} ({runner.kind}) is out of this pipeline's reach.",
                "Give the suite another runner, or make it optional.",
            )
        return self.service.step(wanted.job, runner)


def _worth_keeping(results: Mapping[str, Result], keys: set[str] | None) -> dict[str, Result]:
    """By key. None keeps them all: the default branch's candidate is a pull request's baseline."""
    by_key = {job.rpartition("-")[0]: result for job, result in results.items()}
    return {key: result for key, result in by_key.items() if keys is None or key in keys}


def _folder(number: int) -> Path:
    return Path(STATE, str(number)).absolute()


def _reproducible(report: Report, sent: Mapping[str, int]) -> Report:
    """The commands name the pipeline's artifacts, since the agent's cache is out of reach."""

    def relocated(finding: Finding) -> Finding:
        job = finding.job
        command = f"lockstep job run {STATE}/{sent[job]}/{job}.json" if job in sent else ""
        return replace(finding, reproduce=command)

    outcomes = {
        name: replace(outcome, findings=tuple(map(relocated, outcome.findings)))
        for name, outcome in report.outcomes.items()
    }
    return replace(report, outcomes=outcomes)
