import click

from lockstep.cli.options import Scope, dry_run_option, json_option, retry_option, scope_options
from lockstep.cli.rollout.shared import rollouts_argument, show, wait_option


@click.command()
@rollouts_argument
@retry_option
@wait_option
@dry_run_option
@scope_options
@json_option
def sync(
    scope: Scope, names: tuple[str, ...], retry: bool, wait: bool, dry_run: bool, as_json: bool
) -> int:
    """Advance the open rollouts. Safe to interrupt, and to run twice at once.

    \b
    Example:
      lockstep sync --dry-run
    """
    from lockstep.rollout.observe.observe import SyncOptions
    from lockstep.rollout.sync import Sync, open_rollouts, rollouts_named

    session = scope.session(refresh=True)
    syncer = Sync(session, SyncOptions(wait=wait, retry=retry and not dry_run), dry_run)
    rollouts = rollouts_named(session, names) or open_rollouts(session)
    return show([syncer.advance(each) for each in rollouts], as_json=as_json, dry_run=dry_run)
