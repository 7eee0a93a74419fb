"""The sync that the command line, the schedule and the bot all make: observe, decide, apply."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from lockstep import limits
from lockstep.errors import BadInput, LockstepError, did_you_mean
from lockstep.forge.address import pull_address
from lockstep.forge.git import PushRejected
from lockstep.host import files
from lockstep.journal.journal import Entry
from lockstep.journal.rollouts import Approval, Ended, Paired, Row, Started, Tracking
from lockstep.plan.plan import make_plan, title_of
from lockstep.reverse_ci.adaptations import AdaptationSources
from lockstep.rollout import tracking_issue
from lockstep.rollout.apply import apply
from lockstep.rollout.assess import assess
from lockstep.rollout.decide import cancellation, decide
from lockstep.rollout.observe.members import dependents_of
from lockstep.rollout.observe.observe import Observation, SyncOptions, observe
from lockstep.rollout.observe.pulls import leftovers
from lockstep.rollout.observe.upstreams import track
from lockstep.rollout.status import RolloutStatus
from lockstep.rollout.steps import EditPull, Note, OpenPull, Reserve, Step
from lockstep.rollout.views import markdown
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.scheduler import Scheduler
from lockstep.session.session import Session

log = logging.getLogger(__name__)
_NAME = re.compile(r"[A-Za-z0-9]+([._+-][A-Za-z0-9]+)*(?<!\.lock)")
_ROUNDS = 12  # a merge lets the next wave go on, so one sync may observe several times
_RACES = 6  # the rounds in which a branch that moved is only a reason to look again


def propose_rollout(
    session: Session,
    specs: Sequence[str],
    name: str | None = None,
    only: Sequence[str] | None = None,
) -> Started:
    """The open rollout of these bumps, or a new one that is not in the journal yet.

    A new one leaves out the repositories that an open one of the same bumps moves already.
    """
    journal, bumps = session.journal, session.bumps(specs)
    upstreams = track(session, bumps)
    if name and not _NAME.fullmatch(name):
        raise BadInput(f"{name!r} cannot name a branch.", "Use letters, digits, dots and hyphens.")
    alike = [
        each
        for each in open_rollouts(session)
        if set(each.upstreams) == set(upstreams) and name in (None, each.rollout)
    ]
    repos = tuple(repo for repo in only or () if not any(each.moves(repo) for each in alike))
    if alike and not repos:
        return next(each for each in alike if not only or each.moves(only[0]))
    if name and journal.has(Started, name):
        raise BadInput(f"There is a rollout {name} already.", "Choose another --name.")
    if not name:
        name = unused_name(session, "-".join(f"{b.name}-{b.version.short}" for b in bumps[:3]))
    dependents = dependents_of(make_plan(session.ecosystem, session.registries, bumps))
    return Started(
        time=session.clock(),
        rollout=name,
        title=title_of(bumps),
        upstreams=upstreams,
        only=repos or None,
        dependents=tuple(each for each in dependents if not repos or each in repos),
    )


def unused_name(session: Session, stem: str) -> str:
    stem = re.sub(r"[^a-z0-9._-]", "x", stem.lower())
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(each for each in names if not session.journal.has(Started, each))


def pairings(session: Session, started: Started, pairs: Mapping[str, str]) -> list[Entry]:
    """Checked now, while the person who named them is there. A patch goes into the journal."""
    entries: list[Entry] = []
    for repo, code in pairs.items():
        if not started.moves(repo):
            raise BadInput(
                f"The rollout {started.rollout} leaves {repo} alone.", f"Add --only {repo}."
            )
        if repo in session.ecosystem.repos:
            AdaptationSources(session, (), session.ecosystem.repos[repo], code).named()
        patch = files.read_bytes(Path(code), limits.PATCH_BYTES) if Path(code).is_file() else None
        code = code if patch is None else Path(code).name
        entries.append(
            Paired(time=session.clock(), rollout=started.rollout, repo=repo, code=code, patch=patch)
        )
    return entries


def approvals(session: Session, named: Iterable[str], by: str) -> list[Entry]:
    """Naming a fork's pull request approves the head that it has now, and no later one."""
    pulls = (session.pull(address) for address in map(pull_address, named) if address)
    return [
        Approval(time=session.clock(), commit=pull.head_sha, by=by)
        for pull in pulls
        if not session.trusts(pull)
    ]


def open_rollouts(session: Session) -> list[Started]:
    return [
        each
        for each in session.journal.all(Started)
        if not session.journal.has(Ended, each.rollout)
    ]


def rollouts_named(session: Session, names: Iterable[str]) -> list[Started]:
    known = {each.rollout: each for each in session.journal.all(Started)}
    for name in names:
        if name not in known:
            raise BadInput(
                f"There is no rollout {name}.",
                did_you_mean(name, known) or "See `lockstep status`.",
            )
    return [known[name] for name in names]


@dataclass
class Sync:
    session: Session
    options: SyncOptions = field(default_factory=SyncOptions)
    dry_run: bool = False
    _opened: int = 0

    def advance(self, started: Started) -> RolloutStatus:
        """What goes wrong with one rollout is in its status, and does not stop the next."""
        status = RolloutStatus(started)
        try:
            if ended := self.session.journal.get(Ended, started.rollout):
                status = replace(status, rows=ended.rows, ended=ended.how)
            else:
                status = self._settle(started)
                status = self._publish(status)
        except LockstepError as error:
            status = replace(status, ended=None, errors=(*status.errors, (started.rollout, error)))
        issue = self.session.journal.get(Tracking, started.rollout)
        return replace(status, issue=issue.url if issue else None)

    def cancel(self, started: Started) -> RolloutStatus:
        session = self.session
        if ended := session.journal.get(Ended, started.rollout):
            return RolloutStatus(started, ended.rows, ended.how)
        made = list(leftovers(session, started))
        for repo, name, each in made:
            if each.branch and not each.branch.is_ours:
                log.info("%s: %s holds a person's commits, and stays.", repo, name)
        steps = list(cancellation(made))
        if self.dry_run:
            return RolloutStatus(started, steps=tuple(steps))
        result_store = ResultStore(session, journaled=True)
        Scheduler(session, result_store, started.rollout).remote.cancel_all_but([])
        taken, errors = self._take(started, steps)
        status = RolloutStatus(started, steps=tuple(taken), errors=tuple(errors.items()))
        return self._publish(replace(status, ended="cancelled")) if taken == steps else status

    def _settle(self, started: Started) -> RolloutStatus:
        """Observes and acts until nothing more follows."""
        options = replace(self.options, run_jobs=False) if self.dry_run else self.options
        taken: list[Step] = []
        errors: dict[str, LockstepError] = {}
        for round in range(1, _ROUNDS + 1):
            observation = observe(self.session, started, options, self._may_open)
            rows = assess(observation.snapshot)
            steps = decide(
                observation.snapshot,
                rows,
                markdown.pull_texts(observation.snapshot, rows, observation.plan),
            )
            if self.dry_run:
                taken = done = steps
                break
            if ended := self._ended_meanwhile(started):
                return RolloutStatus(started, ended.rows, ended.how)
            for note in observation.upstreams.notes:
                self.session.journal.add(note)
            done, failed = self._take(started, [step for step in steps if step.repo not in errors])
            taken += done
            # A branch that moved is no fault, unless it keeps moving: look who did it.
            failed = {
                r: e for r, e in _errors(observation).items() if isinstance(e, PushRejected)
            } | failed
            is_patient = round < _RACES
            errors |= {
                repo: error
                for repo, error in failed.items()
                if not (is_patient and isinstance(error, PushRejected))
            }
            is_quiet = all(isinstance(step, Note | EditPull) for step in done)
            if is_quiet and failed.keys() <= errors.keys():
                break
            self.session, options = self.session.again(), replace(options, retry=False)
        rows = [_with_failure(row, errors.get(row.repo)) for row in rows]
        errors = _errors(observation) | errors
        is_over = done == steps and not errors and all(row.state.is_final for row in rows)
        return RolloutStatus(
            started,
            tuple(rows),
            ended="confirmed" if is_over else None,
            upstreams=observation.snapshot.upstreams,
            steps=tuple(step for step in taken if not isinstance(step, Note | Reserve)),
            errors=tuple(errors.items()),
            plan=observation.plan,
            report=observation.report,
        )

    @property
    def _may_open(self) -> int:
        return self.session.manifest.max_pulls - self._opened

    def _ended_meanwhile(self, started: Started) -> Ended | None:
        """Jobs can take hours, in which someone may have cancelled it."""
        self.session.journal.refresh()
        return self.session.journal.get(Ended, started.rollout)

    def _take(
        self, started: Started, steps: Sequence[Step]
    ) -> tuple[list[Step], dict[str, LockstepError]]:
        """A repository's steps build on each other, so they stop at the first that is not done."""
        done, failed, stopped = [], {}, set()
        for step in steps:
            if step.repo in stopped:
                continue
            try:
                if apply(self.session, started, step):
                    done.append(step)
                    self._opened += isinstance(step, OpenPull)
                    continue
            except LockstepError as error:
                failed[step.repo] = error
            stopped.add(step.repo)
        return done, failed

    def _publish(self, status: RolloutStatus) -> RolloutStatus:
        """The issue first: nothing looks at a rollout again once its end is in the journal."""
        if self.session.journal.has(Ended, status.name):
            return status
        if self.dry_run or not tracking_issue.show(self.session, status):
            return replace(status, ended=None)
        if status.ended:
            now = self.session.clock()
            self.session.journal.add(
                Ended(time=now, rollout=status.name, how=status.ended, rows=status.rows)
            )
        return status


def _with_failure(row: Row, error: LockstepError | None) -> Row:
    """A step that failed is why the repository is stuck, whatever the facts alone suggest."""
    return row.model_copy(update={"reason": error.problem, "next": error.remedy}) if error else row


def _errors(observation: Observation) -> dict[str, LockstepError]:
    of_repos = {repo.name: repo.error for repo in observation.snapshot.repos if repo.error}
    return dict(observation.report.errors if observation.report else ()) | of_repos
