"""What reverse CI has found so far."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lockstep.adapt.uses import Use
from lockstep.errors import LockstepError
from lockstep.job.document import Thrown
from lockstep.judge.finding import Finding, Standing, standing
from lockstep.judge.verdict import Verdict
from lockstep.plan.plan import Plan
from lockstep.reverse_ci.change import Change
from lockstep.scheduler.results import Spending


@dataclass(frozen=True)
class Outcome:
    """Of one repository."""

    change: Change
    findings: tuple[Finding, ...]
    done: bool = False
    tried: tuple[str, ...] = ()  # adapted code that did not help, or could not be used
    uses: tuple[Use, ...] = ()  # of what the upstream changed, where it is still red
    error: LockstepError | None = None
    notes: tuple[str, ...] = ()  # what else a reviewer of the change has to know
    alerts: tuple[str, ...] = ()  # what a reviewer has to read first, such as weakened tests
    unconfirmed: tuple[str, ...] = ()  # file:line of each edit that no test was seen to run
    # The rules that were mined from each upstream and repaired it, as a migration file.
    mined_rules: Mapping[str, str] = field(default_factory=dict)
    later_errors: tuple[Thrown, ...] = ()  # met by adapted code that was tried, and got further

    def has(self, verdict: Verdict) -> bool:
        """In a suite that counts."""
        return any(each.verdict is verdict and not each.optional for each in self.findings)

    @property
    def breaks(self) -> bool:
        return any(each.breaks for each in self.findings)

    @property
    def errors(self) -> list[Thrown]:
        """Of the suites that break."""
        own = (error for each in self.findings if each.breaks for error in each.errors)
        placed = (each._replace(tree=self.change.final.tree) for each in own)
        return list(dict.fromkeys([*placed, *self.later_errors]))

    @property
    def is_repaired(self) -> bool:
        """Of adapted code: some suite passes with it, and none breaks."""
        return not self.breaks and any(each.passes for each in self.findings)

    @property
    def passes(self) -> bool:
        return self.done and not self.error and standing(self.findings) is Standing.PASSED


@dataclass(frozen=True)
class Report:
    plan: Plan
    outcomes: dict[str, Outcome]
    spending: Spending
    errors: tuple[tuple[str, LockstepError], ...]  # each with the repository or runner

    @property
    def findings(self) -> list[Finding]:
        return [finding for outcome in self.outcomes.values() for finding in outcome.findings]

    @property
    def standing(self) -> Standing:
        found = standing(self.findings, accepting=True)
        is_whole = not self.errors and all(each.done for each in self.outcomes.values())
        return Standing.UNPROVEN if found is Standing.PASSED and not is_whole else found
