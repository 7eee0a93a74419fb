"""All that the bot has to say on one pull request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lockstep.adapt.uses import Use
from lockstep.errors import LockstepError
from lockstep.forge.pulls import Pull
from lockstep.journal.bot import BotRequests, Handled
from lockstep.julia.version import Version
from lockstep.plan.plan import Plan
from lockstep.reverse_ci.outcome import Report
from lockstep.rollout.status import RolloutStatus


@dataclass(frozen=True)
class Answer:
    pull: Pull
    commit: str  # the head or, of a fork, the last one that was approved
    requests: BotRequests
    commands: Sequence[Handled] = ()
    plan: Plan | None = None
    report: Report | None = None  # None where nothing may run
    uses: Mapping[str, Sequence[Use]] = field(default_factory=dict)
    last_versions: Mapping[str, Version] = field(default_factory=dict)  # of each bump
    released: Report | None = None  # of the registry's dependents, where that was asked for
    rollout: RolloutStatus | None = None
    is_bisecting: bool = False
    bisection: str = ""  # what it found
    error: LockstepError | None = None

    @property
    def is_outdated(self) -> bool:
        return self.commit != self.pull.head_sha

    @property
    def dependents(self) -> list[str]:
        return [repo.name for repo in self.plan.repos if repo.subjects] if self.plan else []

    @property
    def left_out(self) -> list[str]:
        """The dependents that are not being tested."""
        return [n for n in self.dependents if not (self.report and n in self.report.outcomes)]

    @property
    def reports(self) -> list[Report]:
        """Those that the status rests on."""
        counts = self.dependents or self.errors or not self.released
        own = [self.report] if self.report and counts else []
        return [*own, self.released] if self.released else own

    @property
    def is_unfinished(self) -> bool:
        return not all(each.done for report in self.reports for each in report.outcomes.values())

    @property
    def errors(self) -> dict[str, LockstepError]:
        """By repository or runner."""
        errors = {each.repo: each.error for each in self.plan.problems} if self.plan else {}
        errors |= self.rollout.errors if self.rollout else ()
        errors |= self.report.errors if self.report else ()
        return errors
