"""What one run of the watcher works with: its jobs, its rollouts, and what it has found."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lockstep.errors import LockstepError
from lockstep.journal.culprit import Culprit
from lockstep.journal.journal import Entry
from lockstep.journal.rollouts import Ended, Started, digest
from lockstep.journal.watch import Chosen, Tried, staleness
from lockstep.judge.finding import Standing, standing, unproven
from lockstep.judge.verdict import Verdict
from lockstep.plan.plan import make_plan
from lockstep.reverse_ci.outcome import Outcome
from lockstep.reverse_ci.run import ReverseCI, RunOptions
from lockstep.rollout.observe.observe import SyncOptions
from lockstep.rollout.sync import Sync, propose_rollout, unused_name
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.scheduler import Scheduler
from lockstep.scheduler.tasks import Pending, replay
from lockstep.session.session import Session
from lockstep.watch.summary import WatchSummary


class WatchRun:
    def __init__(self, session: Session, options: SyncOptions, *, dry_run: bool) -> None:
        self.options, self._dry_run, self.policy = options, dry_run, session.manifest.watch
        self._sync = Sync(session, options, dry_run)
        self.summary = WatchSummary(staleness(session.journal, session.manifest, session.clock()))
        # What another watcher begins after this moment takes the number that this one would use.
        self.chosen = session.journal.all(Chosen)
        self._is_outrun = False

    @property
    def session(self) -> Session:
        return self._sync.session

    # Rollouts

    def propose(self, stem: str, specs: Sequence[str], only: Sequence[str] | None) -> Started:
        return propose_rollout(self.session, specs, unused_name(self.session, stem), only)

    def begin(
        self, started: Started, supersedes: tuple[str, ...] = (), repairs: Culprit | None = None
    ) -> None:
        about = {"time": started.time, "number": len(self.chosen), "started": started}
        chosen = Chosen.model_validate(about | {"supersedes": supersedes, "repairs": repairs})
        self._is_outrun = self._is_outrun or not self.note(chosen)
        if not self._is_outrun:
            self.note(started)
            self.chosen.append(chosen)

    def advance(self, needless: Sequence[str]) -> None:
        """Each open rollout that this run has not advanced yet, after the ones that it replaces."""
        journal, statuses = self.session.journal, self.summary.rollouts
        chosen = [*journal.all(Chosen), *self.chosen]
        unwritten = [each.started for each in self.chosen if self._dry_run]
        rollouts = {
            s.rollout: s
            for s in [*journal.all(Started), *unwritten]
            if not journal.has(Ended, s.rollout)
        }
        over = rollouts.keys() & {*needless, *(name for each in chosen for name in each.supersedes)}
        for name in sorted(over):
            with self.guarding(name):
                statuses[name] = self._sync.cancel(rollouts[name])
        left = {n for n in over if not (self._dry_run or self.session.journal.has(Ended, n))}
        behind = {each.started.rollout for each in chosen if left & {*each.supersedes}}
        for name, started in rollouts.items():
            if name not in {*over, *behind, *statuses}:
                statuses[name] = self._sync.advance(started)

    # Jobs

    def try_out(self, specs: Sequence[str], repos: Sequence[str]) -> dict[str, Tried]:
        """Reverse CI, once. A repository whose jobs are still out is missing from the answer."""
        session, key = self.session, digest(" ".join(specs))
        earlier = {name: session.journal.all(Tried, name, key) for name in repos}
        found = {
            name: each[-1]
            for name, each in earlier.items()
            if each and (each[-1].standing is Standing.PASSED or not self.options.retry)
        }
        if not (untried := [name for name in repos if name not in found]):
            return found
        plan = make_plan(session.ecosystem, session.registries, session.bumps(specs))
        result_store = ResultStore(session, journaled=True)
        options = RunOptions(only=untried, commands=not self._dry_run)
        if self.options.retry:
            result_store.retry(ReverseCI(session, plan, result_store, options).run())
        ci = ReverseCI(session, plan, result_store, options)
        self.drive(session, result_store, ci.run())
        for name, outcome in ci.report().outcomes.items():
            if outcome.error:
                self.summary.errors.append((name, outcome.error))
            elif outcome.done:
                found[name] = _tried(session, specs, len(earlier[name]), outcome)
                self.note(found[name])
        return found

    def drive(self, session: Session, result_store: ResultStore, work: Pending[object]) -> None:
        if self._dry_run:
            replay(work)
            return
        scheduler = Scheduler(session, result_store)
        scheduler.drive(work, wait=self.options.wait)
        self.summary.errors += scheduler.remote.errors.items()

    def note(self, entry: Entry) -> bool:
        return self._dry_run or self.session.journal.add(entry)

    @contextmanager
    def guarding(self, name: str) -> Iterator[None]:
        """What goes wrong with one does not stop the others."""
        try:
            yield
        except LockstepError as error:
            self.summary.errors.append((name, error))


def _tried(session: Session, specs: Sequence[str], edition: int, outcome: Outcome) -> Tried:
    findings = outcome.findings
    first = next(iter([each for each in findings if each.breaks] or unproven(findings)), None)
    return Tried(
        time=session.clock(),
        repo=outcome.change.main.name,
        specs=tuple(specs),
        edition=edition,
        standing=standing(findings),
        reason=f"{first.label} is {first.verdict}." if first else "",
        is_adapted=not outcome.breaks and any(each.verdict is Verdict.ADAPTED for each in findings),
    )
