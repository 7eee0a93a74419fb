from dataclasses import replace

import click

from lockstep.cli.options import Scope, json_option, scope_options
from lockstep.cli.passes import rollouts_argument, show


@click.command()
@rollouts_argument
@scope_options
@json_option
def status(scope: Scope, names: tuple[str, ...], as_json: bool) -> int:
    """Show the rollouts: each repository's state, why, and the next move. Changes nothing.

    \b
    Example:
      lockstep status
    """
    from lockstep.reconcile.rollouts import Pass, rollouts_named
    from lockstep.rollout.entries import Started

    context = scope.context()
    look = Pass(context, dry_run=True)
    rollouts = rollouts_named(context, names) or context.journal.all(Started)
    return show([replace(look.advance(each), steps=()) for each in rollouts], as_json=as_json)
