"""The results that are known, by job: from the cache and, where it is in use, the journal."""

import shlex
from dataclasses import dataclass

from lockstep.host import files
from lockstep.job.document import Job, Result
from lockstep.job.worker import job_folder
from lockstep.journal.jobs import Recorded, Withdrawal
from lockstep.judge.verdict import passed_at_once
from lockstep.scheduler import durations
from lockstep.scheduler.freshness import is_outdated
from lockstep.scheduler.tasks import JobRequest, Pending, replay
from lockstep.session.session import Session

INFRA_ATTEMPTS = 3


@dataclass(frozen=True)
class Spending:
    jobs_run: int = 0
    jobs_reused: int = 0
    gpu_jobs: int = 0
    gpu_minutes: float = 0
    gpu_jobs_avoided: int = 0


class ResultStore:
    def __init__(self, session: Session, *, journaled: bool, began: float = 0) -> None:
        """Unless `journaled`, only remote runs use the journal. Only `finished` runs are cached.
        On a moving Julia no remote result counts from before the work `began`, which for
        work that is not journaled is now."""
        self._began = began if journaled else session.clock()
        self._session, self._journaled, self._is_retrying = session, journaled, False
        self._results: dict[str, Result] = {}
        self._retried: set[str] = set()
        self.used: dict[str, tuple[JobRequest, Result]] = {}
        self.fresh: set[str] = set()  # ids of the results that arrived in this pass

    def result(self, wanted: JobRequest, run: int = 0) -> Pending[Result]:
        """That of the first run, or of a rerun. Runs that the runner lost do not count."""
        shared = self._is_shared(wanted)
        if self._is_retrying:
            self._set_aside(wanted)
        attempt = lost = 0
        while True:
            job = wanted.job.model_copy(update={"attempt": attempt})
            if shared and (
                self._session.journal.has(Withdrawal, job.id)
                or self._is_outdated(wanted._replace(job=job))
            ):
                attempt += 1
            elif (result := self.find(job.id, shared)) is None:
                yield [wanted._replace(job=job)]
            else:
                if job.id not in self.used and job.id in self.fresh:
                    durations.note(wanted, self._session.manifest.runner(wanted.runner), result)
                self.used[job.id] = (wanted, result)
                lost += result.status == "infra"
                if lost == INFRA_ATTEMPTS or (result.status != "infra" and not run):
                    return result
                run -= result.status != "infra"
                attempt += 1

    def retry(self, known_work: Pending[object] | None = None) -> None:
        """From now on, a job's earlier results count only if they were a pass.

        Work stops at the first job that it lacks. So a caller that leaves jobs to a later sync
        gives a copy of its work, which is replayed first to find the failures behind that one.
        """
        if known_work:
            replay(known_work)
        for wanted, _ in self.used.values():
            self._set_aside(wanted)
        self.used.clear()
        self._is_retrying = True

    def has(self, wanted: JobRequest, run: int = 0) -> bool:
        """Whether `result` would answer with no job."""
        return next(self.result(wanted, run), None) is None

    def find(self, job_id: str, shared: bool = False) -> Result | None:
        if shared and (recorded := self._session.journal.get(Recorded, job_id)):
            return recorded.result
        path = job_folder(job_id) / "result.json"
        if job_id not in self._results and path.exists():
            result = Result.read(path.read_bytes(), job_id)
            if result.status == "finished":
                self._results[job_id] = result
        return self._results.get(job_id)

    def record(self, result: Result, *, remote: bool) -> None:
        # With only the cache written, its claim would stay open and be taken for a superseded one.
        if remote:
            self._write_down(result)
        self.fresh.add(result.job)
        self._results[result.job] = result
        if result.status == "finished":
            files.write(job_folder(result.job) / "result.json", result.model_dump_json())
        if self._journaled:
            self._write_down(result)

    def write_down_used(self) -> None:
        """Evidence that a rollout rests on must outlive the cache."""
        for _, result in self.used.values():
            self._write_down(result)

    def spending(self, gpu_cells_skipped: int) -> Spending:
        used, fresh = self.used, self.fresh
        on_gpu = {job: result for job, (wanted, result) in used.items() if wanted.job.task.device}
        ran = [result for job, result in on_gpu.items() if job in fresh]
        return Spending(
            jobs_run=len(used.keys() & fresh),
            jobs_reused=len(used.keys() - fresh),
            gpu_jobs=len(ran),
            gpu_minutes=sum(result.seconds for result in ran) / 60,
            gpu_jobs_avoided=len(on_gpu) - len(ran) + gpu_cells_skipped,
        )

    def _write_down(self, result: Result) -> None:
        journal = self._session.journal
        if not journal.has(Recorded, result.job):
            journal.add(Recorded(time=self._session.clock(), job=result.job, result=result))

    def _is_outdated(self, wanted: JobRequest) -> bool:
        return wanted.job.id not in self.fresh and is_outdated(self._session, wanted, self._began)

    def _is_shared(self, wanted: JobRequest) -> bool:
        return self._journaled or not self._session.manifest.runner(wanted.runner).is_local

    def _set_aside(self, wanted: JobRequest) -> None:
        """Once for each job: all of its results, unless it passed at once."""
        key, shared = wanted.job.key, self._is_shared(wanted)
        if key in self._retried:
            return
        self._retried.add(key)
        journal, attempt, earlier = self._session.journal if shared else None, 0, []
        while True:
            job_id = f"{key}-{attempt}"
            if not (journal and journal.has(Withdrawal, job_id)):
                if (result := self.find(job_id, shared)) is None:
                    break
                earlier.append(result)
            attempt += 1
        for result in [] if passed_at_once(earlier) else earlier:
            if journal:
                journal.add(Withdrawal(time=self._session.clock(), job=result.job))
            (job_folder(result.job) / "result.json").unlink(missing_ok=True)
            self._results.pop(result.job, None)


def reproduce_command(job: Job, result: Result) -> str:
    path = job_folder(result.job) / "job.json"
    if not path.exists():
        files.write(path, job.model_dump_json())
    return shlex.join(["lockstep", "job", "run", str(path)])
