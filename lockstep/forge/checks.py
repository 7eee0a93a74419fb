"""What a repository's own CI says of a commit, by GitHub's rules."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

# How long after a commit's first check the required ones may still start.
START_SECONDS = 3600.0

# GitHub shows a job of a called workflow as "caller / job".
_OURS = re.compile(r"(.* / )?lockstep", re.IGNORECASE)
# Schedules, comments and Dependabot attach their runs to the default branch's head too.
_TESTING_EVENTS = {
    *("push", "pull_request", "pull_request_target"),
    *("merge_group", "workflow_dispatch"),
}
_SKIPPED, _UNFINISHED, _UNAPPROVED = {"skipped", "neutral"}, {None, "pending"}, "action_required"


class CheckRun(NamedTuple):
    """A check run or a commit status."""

    id: int  # a later one has a greater id
    name: str
    conclusion: str | None
    started: float | None = None
    app: int | None = None  # a status has neither of these two
    suite: int | None = None


class WorkflowRun(NamedTuple):
    suite: int  # a later one has a greater id
    workflow: int
    name: str
    event: str
    conclusion: str | None


class RequiredCheck(NamedTuple):
    """By branch protection or a ruleset."""

    name: str
    app: int | None = None  # None where any may report it

    def is_met_by(self, run: CheckRun) -> bool:
        is_from_app = None in (self.app, run.app) or self.app == run.app
        return is_from_app and self.name.casefold() == run.name.casefold()


@dataclass(frozen=True)
class CheckPolicy:
    required: Sequence[str] = ()  # these two are the manifest's patterns
    ignored: Sequence[str] = ()
    protected: Sequence[RequiredCheck] = ()
    # A check that GitHub requires of pull requests may never run on the default branch.
    is_default_branch: bool = False


@dataclass(frozen=True)
class Checks:
    state: Literal["none", "pending", "unapproved", "missing", "failed", "passed"]
    names: tuple[str, ...] = ()  # those that fail, await approval, or have not started


def summarize(
    runs: Iterable[CheckRun], workflows: Sequence[WorkflowRun], policy: CheckPolicy, now: float
) -> Checks:
    newest = list(_newest(runs, workflows))

    def counts(run: CheckRun) -> bool:
        is_required = any(each.is_met_by(run) for each in policy.protected)
        is_left_out = _OURS.match(run.name) or _matches(run.name, policy.ignored)
        return is_required or _matches(run.name, policy.required) or not is_left_out

    ran = [each for each in newest if each.conclusion not in _SKIPPED and counts(each)]
    failed = [e for e in ran if e.conclusion not in {"success", _UNAPPROVED, *_UNFINISHED}]
    if failed:
        return Checks("failed", _sorted(each.name for each in failed))
    if unapproved := [each.name for each in ran if each.conclusion == _UNAPPROVED]:
        return Checks("unapproved", _sorted(unapproved))
    if any(each.conclusion in _UNFINISHED for each in ran):
        return Checks("pending")
    if all(_OURS.match(each.name) for each in ran):
        return Checks("none")

    is_late = now - min((e.started for e in ran if e.started), default=now) > START_SECONDS
    missing = [p for p in policy.required if not any(_matches(e.name, [p]) for e in ran)]
    if not (is_late and policy.is_default_branch):
        missing += [e.name for e in policy.protected if not any(map(e.is_met_by, newest))]
    if missing:
        return Checks("missing" if is_late else "pending", _sorted(missing))
    return Checks("passed")


def _newest(runs: Iterable[CheckRun], workflows: Sequence[WorkflowRun]) -> Iterator[CheckRun]:
    """One for each app, workflow and name. A run that was skipped hides no earlier result."""
    by_suite = {each.suite: each for each in workflows}
    newest: dict[object, CheckRun] = {}
    for run in sorted(runs, key=lambda each: (each.conclusion not in _SKIPPED, each.id)):
        workflow = by_suite.get(run.suite or 0)
        if not workflow or workflow.event in _TESTING_EVENTS:
            newest[run.app, workflow and workflow.workflow, run.name] = run
    yield from newest.values()

    # A workflow has no check run to speak for it while it awaits approval, between two of its
    # stages, or when it fails to start.
    testing = (each for _, each in sorted(by_suite.items()) if each.event in _TESTING_EVENTS)
    busy = {each.suite for each in newest.values() if each.conclusion is None}
    for each in {each.workflow: each for each in testing}.values():
        if each.conclusion in (None, _UNAPPROVED, "startup_failure") and each.suite not in busy:
            yield CheckRun(0, each.name, each.conclusion)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    """Only `*` is special, since the names of matrix jobs hold brackets."""
    expressions = (".*".join(map(re.escape, each.split("*"))) for each in patterns)
    return any(re.fullmatch(each, name, re.IGNORECASE) for each in expressions)


def _sorted(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(names)))
