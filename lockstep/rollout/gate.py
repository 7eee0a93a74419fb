"""The one gate before each merge and each release: facts in, a refusal or nothing out.

It is asked twice: when a rollout is observed, for the reason that users see, and again on facts
that are read just before the write, since jobs can take hours.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lockstep.english import listed
from lockstep.forge.checks import Checks
from lockstep.forge.pulls import Mergeability, Pull
from lockstep.journal.rollouts import State


@dataclass(frozen=True)
class Intent:
    """A write that lockstep has in mind, and what its tests were of."""

    action: Literal["merge", "release"]
    branch: str  # the default branch
    base: str  # the commit that it was at
    head: str  # the commit to merge; for a release, `base` again
    tree: str  # what the default branch may hold afterwards
    source: str  # the branch that `head` is on
    pull: int | None = None
    doubts: tuple[str, ...] = ()  # what keeps the tests from being a clean pass
    unreleased: tuple[str, ...] = ()  # upstreams that it was tested with
    behind: tuple[str, ...] = ()  # repositories that have to be merged first
    is_generated: bool = False  # the adapter command wrote some of it
    withdrawn: tuple[str, ...] = ()  # versions to release that were yanked, or set and reverted


@dataclass(frozen=True)
class Facts:
    """The repository as it is now."""

    intent: Intent
    base: str
    head: str | None
    tree: str | None  # that the write would leave on the default branch; None for a conflict
    pins: tuple[str, ...] = ()  # in that tree, whoever made them
    pull: Pull | None = None
    mergeability: Mergeability = field(default_factory=Mergeability)
    needs_checks: bool = True
    checks: Checks | None = None  # None where they cannot be read
    has_token: bool = True  # that can do it: for a release, one that Registrator obeys

    @property
    def place(self) -> str:
        return self.pull.url if self.pull else self.intent.source

    @property
    def by_hand(self) -> str:
        is_merge = self.intent.action == "merge"
        return f"merge {self.place} yourself" if is_merge else "release it yourself"


class Refusal(NamedTuple):
    reason: str
    next: str = ""  # the next move, where it is a person's
    state: State = State.READY  # of a repository whose change waits at the gate


def refusal(facts: Facts) -> Refusal | None:
    return next(filter(None, (condition(facts) for condition in CONDITIONS)), None)


def _tests_passed(facts: Facts) -> Refusal | None:
    if doubts := facts.intent.doubts:
        return Refusal(f"Not everything passed: {doubts[0]}.", f"Fix that, or {facts.by_hand}.")
    return None


def _upstreams_are_released(facts: Facts) -> Refusal | None:
    if names := listed(facts.intent.unreleased):
        return Refusal(f"It waits for {names}.", f"Register {names}.", State.AWAITING_RELEASE)
    return None


def _pull_is_ready(facts: Facts) -> Refusal | None:
    if facts.pull and (facts.pull.state != "open" or facts.pull.draft):
        return Refusal(f"{facts.place} is a draft, or is no longer open.", "Mark it ready.")
    return None


def _targets_what_was_tested(facts: Facts) -> Refusal | None:
    return retargeted(facts.pull, facts.intent.branch) if facts.pull else None


def _base_has_not_moved(facts: Facts) -> Refusal | None:
    if facts.base != facts.intent.base:
        return Refusal(f"{facts.intent.branch} has moved since the tests.", state=State.TESTING)
    return None


def _head_has_not_moved(facts: Facts) -> Refusal | None:
    if facts.intent.action == "merge" and facts.head != facts.intent.head:
        return Refusal(f"{facts.place} has moved since the tests.", state=State.TESTING)
    return None


def _result_is_what_was_tested(facts: Facts) -> Refusal | None:
    if facts.tree is None:
        reason = f"{facts.place} does not go onto {facts.intent.branch} as it is."
        return Refusal(reason, "Merge the default branch into it.")
    if facts.tree != facts.intent.tree:
        reason = f"Merging {facts.place} would give other files than those that were tested."
        return Refusal(reason, f"Review it, and {facts.by_hand}.")
    return None


def _leaves_no_pin(facts: Facts) -> Refusal | None:
    return pinned(facts.pins)


def _a_person_has_read_generated_code(facts: Facts) -> Refusal | None:
    if facts.intent.is_generated:
        reason = "The adapter command wrote some of it, and lockstep never merges such code."
        return Refusal(reason, f"Review it, and {facts.by_hand}.")
    return None


def _version_was_not_withdrawn(facts: Facts) -> Refusal | None:
    if withdrawn := facts.intent.withdrawn:
        return Refusal(f"{withdrawn[0]}.", "Set the version that is to be released.")
    return None


def _earlier_waves_are_merged(facts: Facts) -> Refusal | None:
    if behind := listed(facts.intent.behind):
        return Refusal(f"It passes, and waits for {behind}.", f"Merge {behind} first.")
    return None


def _token_can_do_it(facts: Facts) -> Refusal | None:
    if facts.has_token:
        return None
    is_merge = facts.intent.action == "merge"
    reason = "There is no token." if is_merge else "Registrator obeys only a user's token."
    return Refusal(reason, f"Set LOCKSTEP_TOKEN to a user's token, or {facts.by_hand}.")


def _checks_can_be_read(facts: Facts) -> Refusal | None:
    if facts.needs_checks and not facts.checks:
        reason = "Its checks cannot be read, since it is not on GitHub."
        return Refusal(reason, f"Set `checks: false`, or {facts.by_hand}.")
    return None


def ci_ran_on_a_ready_head(facts: Facts) -> Refusal | None:
    """CI often skips its real jobs on a draft, and does not start again when that is made ready."""
    was_draft = facts.mergeability.was_pushed_as_draft
    if not facts.needs_checks or was_draft is False:
        return None
    if was_draft:
        return Refusal("Its checks ran while it was a draft.", state=State.TESTING)
    reason = "GitHub does not say whether its checks ran while it was a draft."
    return Refusal(reason, f"See that they ran in full, and {facts.by_hand}.")


def _checks_passed(facts: Facts) -> Refusal | None:
    return unpassed(facts.checks) if facts.needs_checks and facts.checks else None


def _reviews_allow_it(facts: Facts) -> Refusal | None:
    if facts.mergeability.needs_review:
        return Refusal("It passes, and lacks an approving review.", f"Review {facts.place}.")
    return None


def _queue_has_not_rejected_it(facts: Facts) -> Refusal | None:
    if facts.mergeability.was_dequeued and not facts.mergeability.is_queued:
        reason = "It was taken out of the merge queue."
        return Refusal(reason, f"See why at {facts.place}, then push a fix or queue it again.")
    return None


# The first that refuses gives the reason.
CONDITIONS: list[Callable[[Facts], Refusal | None]] = [
    _tests_passed,
    _upstreams_are_released,
    _pull_is_ready,
    _targets_what_was_tested,
    _base_has_not_moved,
    _head_has_not_moved,
    _result_is_what_was_tested,
    _leaves_no_pin,
    _a_person_has_read_generated_code,
    _version_was_not_withdrawn,
    _earlier_waves_are_merged,
    _token_can_do_it,
    _checks_can_be_read,
    ci_ran_on_a_ready_head,
    _checks_passed,
    _reviews_allow_it,
    _queue_has_not_rejected_it,
]


# These three are also said of repositories that a person merges.


def retargeted(pull: Pull, default_branch: str) -> Refusal | None:
    if pull.base_branch == default_branch:
        return None
    reason = f"{pull.url} goes into {pull.base_branch}, and lockstep tests only {default_branch}."
    return Refusal(reason, f"Change its base back to {default_branch}.", State.UNKNOWN)


def pinned(pins: tuple[str, ...]) -> Refusal | None:
    if not pins:
        return None
    reason = f"A temporary pin is in the way: {', '.join(pins)}."
    return Refusal(reason, "Remove it from `[sources]`.", State.NEEDS_ADAPTATION)


def unpassed(checks: Checks) -> Refusal | None:
    names = ", ".join(checks.names)
    match checks.state:
        case "passed":
            return None
        case "failed":
            reason = f"Its own checks fail: {names}."
            return Refusal(reason, "Fix or rerun them.", State.NEEDS_ADAPTATION)
        case "none":
            reason = "No check of its own has run on it, so it is unverified."
            move = "Start its CI, or set `checks: false` if it has none."
            return Refusal(reason, move, State.UNKNOWN)
        case "unapproved":
            return Refusal(f"Its CI awaits approval: {names}.", "Approve the run.", State.TESTING)
        case "missing":
            reason = f"A required check has not run on it: {names}."
            return Refusal(reason, "Start it, or stop requiring it.", State.UNKNOWN)
        case "pending":
            unstarted = f" These have not started: {names}." if names else ""
            return Refusal(f"Its own checks are running.{unstarted}", state=State.TESTING)
