"""The course of a job that has a Julia environment: install, set up, probe, run."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lockstep.errors import BadInput, LockstepError
from lockstep.host.process import Log
from lockstep.job import artifacts, device
from lockstep.job.benchmarks import timing
from lockstep.job.document import Device, Job, Result
from lockstep.job.evidence import coverage
from lockstep.job.evidence.evidence import Evidence
from lockstep.job.extensions import with_extensions
from lockstep.job.kernels import compile
from lockstep.job.kernels.capture.collect import collect
from lockstep.job.workspace import Run, Workspace, prepared


class SuiteRun:
    def __init__(self, job: Job, workspace: Workspace) -> None:
        self._job_id, self._task = job.id, job.task
        self._workspace = workspace
        self._evidence = Evidence(job.id, workspace)
        self._device: Device | None = None

    def run(self) -> Result:
        task = self._task
        if task.script is None and not task.setup and not task.device:
            result = self._too_old() or self._pkg_test("download", "build", "test")
        elif stopped := self.prepare():
            return stopped
        elif task.script is None:
            result = self._pkg_test("test")
        elif task.targets:
            result = self._compile(task.script)
        else:
            result = self.script(task.script)
        if result.status == "finished" and result.itemised and not task.targets:
            result = with_extensions(result, self._workspace, self._evidence)
        wanted = task.coverage and result.status == "finished" and not result.unloadable
        hits = coverage.collect(self._workspace) if wanted else {}
        return result.model_copy(update={"coverage": hits, "device": self._device})

    def prepare(self) -> Result | None:
        """None where the suite can run, or else the result with which the job ends."""
        workspace, evidence = self._workspace, self._evidence
        if stopped := self._too_old() or evidence.of_install(workspace.pkg("download", "build")):
            return stopped
        if self._task.setup:
            ended = evidence.of_suite(workspace.script(self._task.setup))
            if not ended.is_clean:
                why = f"The suite's setup failed: {ended.error}"
                facts = {"exit_code": ended.exit_code or 1, "unloadable": ended.unloadable}
                return evidence.stopped(ended.status, why, **facts)
        if self._task.device:
            proof = device.prove(self._task.device, workspace, evidence)
            if isinstance(proof, Result):
                return proof
            self._device = proof
        return None

    def script(self, code: str, **env: str) -> Result:
        run = self._workspace.script(code, self._task.args, covered=self._task.coverage, **env)
        return self._of_suite(run)

    def _of_suite(self, run: Run) -> Result:
        result, captured = self._evidence.of_suite(run), None
        self._device = device.with_launches(self._device, run, self._evidence)
        if result.status == "finished" and not (result.unloadable or self._task.targets):
            captured = collect(self._job_id, run, self._workspace, self._evidence.normalizer)
        return result.model_copy(update={"device": self._device, "captured": captured})

    def _too_old(self) -> Result | None:
        # Pkg on Julia 1.10 installs a developed package whatever Julia it asks for.
        version = self._workspace.julia.version
        for source in self._workspace.sources.values():
            if version not in source.project.bound("julia"):
                needs = f'{source.package.name} needs julia = "{source.project.compat["julia"]}"'
                return self._evidence.stopped("unresolvable", f"{needs}, and this is {version}.")
        return None

    def _pkg_test(self, *steps: str) -> Result:
        run = self._workspace.pkg(*steps)
        return self._evidence.of_install(run) or self._of_suite(run)

    def _compile(self, script: str) -> Result:
        folder, targets = self._workspace.new_folder(), self._task.targets
        result = self.script(compile.script(script, targets, folder))
        if result.status != "finished" or not result.itemised:
            return result
        kernels, rejected = compile.collect(folder, targets, self._workspace.julia)
        failures = [
            failure.model_copy(update={"message": self._evidence.normalizer.text(failure.message)})
            for failure in rejected
        ]
        facts = {
            "kernels": kernels,
            "failures": (*result.failures, *failures),
            "tests": result.tests + len(kernels) + len(failures),
            "error": result.error or next((failure.message for failure in failures), ""),
        }
        return result.model_copy(update=facts)


def run(job: Job, log: Log) -> Result:
    assert job.environment
    task = job.task
    if task.device and not task.probe:
        why = f"The suite needs a device ({task.device}), and the manifest has no probe for it."
        return Result(job=job.id, status="no-device", itemised=False, error=why)
    if (task.targets or task.benchmarks) and task.script is None:
        raise BadInput("A kernel or benchmark suite needs a `script`.")
    with prepared(job.environment, task, log) as workspace:
        if not task.benchmarks:
            return artifacts.checked(SuiteRun(job, workspace).run(), workspace)
        if job.baseline is None:
            raise BadInput("A benchmark job needs a baseline.")
        with prepared(job.baseline, task, log) as baseline:
            baseline = replace(baseline, deadline=workspace.deadline)
            return artifacts.checked(_benchmark(job, baseline, workspace), workspace)


def download(job: Job, log: Log) -> None:
    """For a machine that shares this cache and has no network. The job reports what fails here."""
    for environment in filter(None, (job.environment, job.baseline)):
        with suppress(LockstepError), prepared(environment, job.task, log) as workspace:
            workspace.pkg("download")


def _benchmark(job: Job, baseline: Workspace, candidate: Workspace) -> Result:
    """The candidate's result, with the timings of each side that ran."""
    suites = {"baseline": SuiteRun(job, baseline), "candidate": SuiteRun(job, candidate)}
    if stopped := suites["candidate"].prepare():
        return stopped
    results = {"baseline": suites["baseline"].prepare(), "candidate": None}

    def run_side(side: str, path: Path) -> bool:
        result = results[side]
        if result is None or result.is_clean:
            result = suites[side].script(job.task.script or "", **{timing.VARIABLE: str(path)})
            results[side] = result
        return result.is_clean

    try:
        timings = timing.run_both(run_side, candidate.new_folder())
    except BadInput as error:
        return Evidence(job.id, candidate).stopped("finished", str(error), exit_code=1)
    before, after = results["baseline"], results["candidate"]
    assert before and after
    if after.is_clean and not before.is_clean:
        after = after.model_copy(update={"error": f"The baseline was not timed: {before.error}"})
    timed = sum(bool(each.candidate) for each in timings)
    return after.model_copy(update={"timings": timings, "tests": after.tests + timed})
