"""The journal's entries about jobs."""

from lockstep.job.document import Result
from lockstep.journal.journal import Entry


class _AboutJob(Entry):
    job: str  # Job.id

    @property
    def key(self) -> tuple[str, ...]:
        return (self.job,)


class Claim(_AboutJob):
    """Made before a job is sent to a remote runner, by the one sync that may send it."""

    folder = "claims"
    turn: int = 0  # a claim that led to no run is taken over by the next turn
    by: str  # tells apart two syncs that claim in the same instant
    runner: str
    owner: str | None = None  # the rollout or pull request whose next push makes it useless

    @property
    def key(self) -> tuple[str, ...]:
        return self.job, str(self.turn)


class Dispatch(_AboutJob):
    folder = "dispatches"
    handle: str


class Overdue(_AboutJob):
    """Made before a late run is cancelled, so that its end is not taken for a lost runner."""

    folder = "overdue"


class Recorded(_AboutJob):
    folder = "results"
    result: Result


class Withdrawal(_AboutJob):
    """The job was cancelled, or its result set aside for a retry."""

    folder = "withdrawals"
