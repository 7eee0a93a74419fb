"""Rollouts, for the terminal and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from lockstep.journal.rollouts import Row, State
from lockstep.plan.views.json_view import errors_json
from lockstep.render.terminal import bold, dim, table
from lockstep.reverse_ci.views.json_view import results_json
from lockstep.rollout.status import RolloutStatus
from lockstep.rollout.views.markdown import progress

_COLOURS = {
    State.CONFIRMED: "green",
    State.READY: "green",
    State.NEEDS_ADAPTATION: "red",
    State.DECLINED: "red",
    State.UNKNOWN: "yellow",
}
_UNDER_WAY = (State.TESTING, State.MERGED, State.RELEASED)


def terminal(statuses: Sequence[RolloutStatus], *, dry_run: bool = False) -> str:
    blocks = ["\n".join(_lines(status, dry_run)) for status in statuses]
    return "\n\n".join(blocks) or "No rollout is open. Begin one with `lockstep start`."


def _lines(status: RolloutStatus, dry_run: bool) -> Iterator[str]:
    yield f"{bold(status.name)}: {status.title}, {progress(status)}" + (
        f"  {dim(status.issue)}" if status.issue else ""
    )
    yield from (f"  {'would' if dry_run else 'did'}: {step.repo}: {step}" for step in status.steps)
    cells = [[dim(f"wave {row.wave}"), row.repo, _state(row), row.reason] for row in status.rows]
    findings = status.report.findings if status.report else []
    for row, line in zip(status.rows, table(cells, indent="  "), strict=True):
        yield line
        if row.next:
            yield f"          next: {row.next}"
        failed = (each for each in findings if each.repo == row.repo and each.reproduce)
        if first := next(failed, None):
            yield dim(f"          reproduce: {first.reproduce}")
    if any(row.state in _UNDER_WAY and not row.next for row in status.rows):
        yield dim("  `lockstep sync` goes on from here.")
    shown = {row.reason for row in status.rows}
    for name, error in status.errors:
        if error.problem not in shown:
            yield f"  {name}: {click.style(str(error), fg='red')}"


def _state(row: Row) -> str:
    return click.style(row.state.words, fg=_COLOURS.get(row.state))


def as_json(statuses: Sequence[RolloutStatus]) -> dict[str, Any]:
    return {
        "rollouts": [
            {
                "name": status.name,
                "title": status.title,
                "branch": status.started.branch,
                "bumps": [each.spec for each in status.started.upstreams],
                "done": status.ended == "confirmed",
                "ended": status.ended,
                "issue": status.issue,
                "upstreams": [each._asdict() for each in status.upstreams],
                "repos": [row.model_dump() for row in status.rows],
                "results": results_json(status.report.findings if status.report else ()),
                "steps": [{"repo": step.repo, "step": str(step)} for step in status.steps],
                "errors": errors_json(status.errors),
            }
            for status in statuses
        ]
    }
