"""What the commands that make a sync share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from lockstep.cli.options import echo_json, exit_code

if TYPE_CHECKING:
    from lockstep.rollout.status import RolloutStatus

rollouts_argument = click.argument("names", metavar="[ROLLOUT]...", nargs=-1)
wait_option = click.option("--wait", is_flag=True, help="Wait for jobs on remote runners.")


def show(statuses: Sequence["RolloutStatus"], *, as_json: bool, dry_run: bool = False) -> int:
    """The exit code says whether the sync could do its work, not how the rollouts stand."""
    from lockstep.rollout.views import terminal

    if as_json:
        echo_json(terminal.as_json(statuses))
    else:
        click.echo(terminal.terminal(statuses, dry_run=dry_run))
    return exit_code(error for status in statuses for _, error in status.errors)
