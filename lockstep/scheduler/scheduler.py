"""Runs local jobs, sends remote ones exactly once, and collects their results."""

import logging
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing

from filelock import BaseFileLock, FileLock, Timeout

from lockstep.ecosystem.runners import RunnerSettings
from lockstep.errors import BadInput, LockstepError, Unavailable
from lockstep.forge.address import same_repository
from lockstep.forge.web import Refused
from lockstep.host import paths
from lockstep.job.document import Job, Result
from lockstep.job.worker import download, job_folder
from lockstep.journal.jobs import Claim, Dispatch, Overdue, Recorded, Withdrawal
from lockstep.runners.local import LocalRunner
from lockstep.runners.remote import remote_runner
from lockstep.runners.runner import Runner
from lockstep.scheduler.durations import long_first
from lockstep.scheduler.results import INFRA_ATTEMPTS, ResultStore
from lockstep.scheduler.tasks import JobRequest, Pending
from lockstep.session.session import Session

log = logging.getLogger(__name__)

REMOTE_JOBS = 4  # at once on each runner, unless the manifest says otherwise
# A run can be missing from a service's lists for a while after it was made.
CLAIM_PATIENCE = 300.0
_LOCAL_POLL, _LONGEST_POLL, _FAILED_POLLS = 0.05, 30.0, 8
_POLLS_A_REPLAY = 20  # a replay also finds what another lockstep on this machine has run


def slots(runner: RunnerSettings) -> int:
    """How many jobs it runs at once."""
    return runner.max_jobs or (min(paths.cores(), 8) if runner.is_local else REMOTE_JOBS)


class Scheduler:
    def __init__(
        self, session: Session, result_store: ResultStore, owner: str | None = None
    ) -> None:
        self._result_store = result_store
        self._session = session
        self._local = LocalJobs(session, result_store)
        self.remote = RemoteJobs(session, result_store, owner)

    def drive(
        self, work: Pending[object], *, wait: bool, on_progress: Callable[[], None] = lambda: None
    ) -> list[JobRequest]:
        """Returns what is still wanted. Without `wait`, remote jobs are left to a later sync."""
        next_poll, interval, seen = 0.0, 0.5, -1
        with closing(self._local):
            for wanted in work:
                if seen != (seen := len(self._result_store.fresh)):
                    on_progress()
                local = [each for each in wanted if self._is_local(each)]
                away = [each for each in wanted if not self._is_local(each)]
                moved = self._local.advance(local)
                if away and (time.monotonic() >= next_poll or not (wait or local)):
                    if next_poll and (wait or local):
                        self._session.polled.clear()
                    arrived = self.remote.advance(away)
                    interval = 0.5 if arrived else min(interval * 1.5, _LONGEST_POLL)
                    next_poll, moved = time.monotonic() + interval, moved or arrived
                if moved:
                    continue
                if not local and not (wait and away and self.remote.is_reachable):
                    return wanted
                # Asking the work again costs far more than asking the workers.
                for _ in range(1 if away else _POLLS_A_REPLAY):
                    time.sleep(_LOCAL_POLL)
                    if self._local.collect():
                        break
        return []

    def _is_local(self, wanted: JobRequest) -> bool:
        return self._session.manifest.runner(wanted.runner).is_local


class LocalJobs:
    def __init__(self, session: Session, result_store: ResultStore) -> None:
        self._manifest, self._result_store = session.manifest, result_store
        self._runner = LocalRunner()
        self._running: dict[str, tuple[JobRequest, str, BaseFileLock]] = {}

    def advance(self, wanted: Sequence[JobRequest]) -> bool:
        """Whether any result arrived."""
        if self.collect():
            return True
        for name in dict.fromkeys(each.runner for each in wanted):
            runner, own = self._manifest.runner(name), [w for w in wanted if w.runner == name]
            for each in long_first(own, runner, slots(runner)):
                if each.job.id not in self._running and self._has_room(each):
                    self._start(each)
        return False

    def collect(self) -> bool:
        before = len(self._running)
        for job_id, (each, handle, lock) in list(self._running.items()):
            if result := self._runner.result(handle, job_id):
                self._result_store.record(result, remote=False)
                lock.release()
                del self._running[job_id]
                _announce(each.job.label, result)
        return len(self._running) < before

    def _has_room(self, wanted: JobRequest) -> bool:
        running = [each for each, _, _ in self._running.values()]
        # Timings are worth nothing beside other work.
        if running and any(each.job.task.benchmarks for each in [wanted, *running]):
            return False
        limit = slots(self._manifest.runner(wanted.runner))
        return sum(each.runner == wanted.runner for each in running) < limit

    def _start(self, wanted: JobRequest) -> None:
        lock = FileLock(job_folder(wanted.job.id) / "running.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return  # another sync on this machine is running it
        if self._result_store.find(wanted.job.id):
            lock.release()
            return
        log.info("started   %s", wanted.job.label)
        self._running[wanted.job.id] = wanted, self._runner.submit(wanted.job), lock

    def close(self) -> None:
        self._runner.close()
        for _, _, lock in self._running.values():
            lock.release()
        self._running.clear()


class RemoteJobs:
    def __init__(self, session: Session, result_store: ResultStore, owner: str | None) -> None:
        self._session, self._result_store, self._owner = session, result_store, owner
        self._runners: dict[str, Runner] = {}
        self._failed_polls, self._began = 0, session.clock()
        self.errors: dict[str, LockstepError] = {}  # the latest of each runner

    @property
    def is_reachable(self) -> bool:
        return self._failed_polls < _FAILED_POLLS

    def advance(self, wanted: Sequence[JobRequest]) -> bool:
        """Whether any result arrived."""
        journal = self._session.journal
        journal.refresh()
        for name in dict.fromkeys(each.runner for each in wanted):
            try:
                self._serve(name, {w.job.id: w for w in wanted if w.runner == name})
                self.errors.pop(name, None)
            except Unavailable as error:
                log.warning("runner %s: %s", name, error)
                self.errors[name] = error
        self._failed_polls = self._failed_polls + 1 if self.errors else 0
        ids = [each.job.id for each in wanted]
        return any(journal.has(Recorded, each) or journal.has(Withdrawal, each) for each in ids)

    def cancel_all_but(self, wanted: Sequence[JobRequest]) -> bool:
        """Frees the runners of the owner's jobs that nobody waits for any more; True if any.

        What another sync has claimed since this one began may be for a newer commit, and stays.
        """
        keep, now, freed = {each.job.id for each in wanted}, self._session.clock(), False
        for claim in self._open_claims():
            is_ours = claim.owner and claim.owner == self._owner and claim.time <= self._began
            if not is_ours or claim.job in keep or not self._is_remote(claim.runner):
                continue
            if handle := self._handle(claim):
                self._runner(claim.runner).cancel(handle)
            if handle or now - claim.time > CLAIM_PATIENCE:
                freed |= self._session.journal.add(Withdrawal(time=now, job=claim.job))
        return freed

    def _serve(self, name: str, wanted: dict[str, JobRequest]) -> None:
        journal = self._session.journal
        # A job's key holds its runner's hardware and not its name, so it outlives a renaming.
        claims = [
            each.model_copy(update={"runner": name})
            for each in self._open_claims()
            if each.runner == name or (each.job in wanted and not self._is_remote(each.runner))
        ]
        busy = sum(self._follow(claim, wanted.get(claim.job)) for claim in claims)
        for each in wanted.values():
            has_room = busy < slots(self._session.manifest.runner(name))
            if has_room and not journal.has(Claim, each.job.id, "0"):
                self._send(each, turn=0)
                busy += 1

    def _follow(self, claim: Claim, wanted: JobRequest | None) -> bool:
        """Whether it still occupies the runner."""
        if claim.job in self._session.polled:
            return True  # the pull requests of one round all share the runner's claims
        if handle := self._handle(claim):
            if not (result := self._result(claim, handle)):
                self._session.polled.add(claim.job)
        elif self._session.clock() - claim.time <= CLAIM_PATIENCE:
            return True
        elif claim.turn >= INFRA_ATTEMPTS:
            result = Result.infra(claim.job, f"The runner {claim.runner} does not take the job.")
        else:
            if wanted:
                self._send(wanted, claim.turn + 1)
            return bool(wanted)
        if result:
            self._result_store.record(result, remote=True)
            _announce(wanted.job.label if wanted else claim.job, result)
        return not result

    def _result(self, claim: Claim, handle: str) -> Result | None:
        """The run's own or, past the deadline, a timeout."""
        journal = self._session.journal
        now = self._session.clock()
        runner = self._runner(claim.runner)
        deadline = self._session.manifest.runner(claim.runner).deadline
        is_late = now - claim.time > deadline
        try:
            if not journal.has(Overdue, claim.job):
                if (result := runner.result(handle, claim.job)) or not is_late:
                    return result
                journal.add(Overdue(time=now, job=claim.job))
            runner.cancel(handle)
        except Refused as error:
            # A run that someone deleted must not hold its runner for good.
            if not (is_late and error.status == 404):
                raise
        why = f"The runner {claim.runner} gave no result within {deadline / 3600:.3g} h."
        return Result(job=claim.job, status="timeout", error=why, log=handle)

    def _send(self, wanted: JobRequest, turn: int) -> None:
        if self._session.manifest.runner(wanted.runner).shares_files:
            download(wanted.job)  # a cluster's nodes often have no network
        journal, now, job = self._session.journal, self._session.clock(), wanted.job
        runner, owner = self._runner(wanted.runner), None if wanted.is_baseline else self._owner
        mine = uuid.uuid4().hex
        if journal.add(
            Claim(time=now, job=job.id, turn=turn, by=mine, runner=wanted.runner, owner=owner)
        ):
            try:
                handle = runner.submit(job, is_baseline=wanted.is_baseline and self._is_ours(job))
            except BadInput as refusal:
                self._result_store.record(Result.infra(job.id, str(refusal)), remote=True)
                return
            journal.add(Dispatch(time=now, job=job.id, handle=handle))
            log.info("sent      %s to %s", job.label, wanted.runner)

    def _is_ours(self, job: Job) -> bool:
        """For an upstream outside the manifest, the baseline may be a fork's default branch."""
        urls = [each.url for each in self._session.manifest.repos.values()]
        checkouts = job.environment.checkouts.values() if job.environment else ()
        return all(any(same_repository(each.url, url) for url in urls) for each in checkouts)

    def _handle(self, claim: Claim) -> str | None:
        if dispatch := self._session.journal.get(Dispatch, claim.job):
            return dispatch.handle
        if handle := self._runner(claim.runner).find(claim.job):
            self._session.journal.add(Dispatch(time=claim.time, job=claim.job, handle=handle))
        return handle

    def _open_claims(self) -> list[Claim]:
        journal = self._session.journal
        latest = {each.job: each for each in sorted(journal.recent(Claim), key=lambda c: c.turn)}
        return [
            claim
            for job, claim in latest.items()
            if not (journal.has(Recorded, job) or journal.has(Withdrawal, job))
        ]

    def _is_remote(self, name: str) -> bool:
        return not self._session.manifest.runner(name).is_local

    def _runner(self, name: str) -> Runner:
        if name not in self._runners:
            manifest = self._session.manifest
            self._runners[name] = remote_runner(
                manifest.runner(name), manifest, self._session.github
            )
        return self._runners[name]


def _announce(label: str, result: Result) -> None:
    word = result.status if result.status != "finished" else "ran" if result.is_clean else "failed"
    log.info("%-9s %s in %.0f s", word, label, result.seconds)
