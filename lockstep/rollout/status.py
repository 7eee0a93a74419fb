"""A rollout as it is shown."""

from dataclasses import dataclass
from typing import Literal

from lockstep.errors import LockstepError
from lockstep.journal.rollouts import Row, Started
from lockstep.plan.plan import Plan
from lockstep.reverse_ci.outcome import Report
from lockstep.rollout.snapshot import Upstream
from lockstep.rollout.steps import Step


@dataclass(frozen=True)
class RolloutStatus:
    started: Started
    rows: tuple[Row, ...] = ()
    ended: Literal["confirmed", "cancelled"] | None = None
    upstreams: tuple[Upstream, ...] = ()
    steps: tuple[Step, ...] = ()  # taken in this sync or, in a dry run, to be taken
    errors: tuple[tuple[str, LockstepError], ...] = ()  # each with the repository or runner
    issue: str | None = None  # a URL
    plan: Plan | None = None  # these two only while it is open
    report: Report | None = None

    @property
    def name(self) -> str:
        return self.started.rollout

    @property
    def title(self) -> str:
        return self.started.title

    @property
    def links(self) -> list[str]:
        """The addresses that came from the forge, and not from someone's text."""
        places = [url for row in self.rows for url in (row.pull, *row.links)]
        places += [url for each in self.upstreams for url in each.where.split(", ")]
        return [url for url in places if url and url.startswith(("https://", "http://"))]
