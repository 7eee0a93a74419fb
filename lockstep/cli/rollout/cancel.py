import click

from lockstep.cli.options import Scope, dry_run_option, json_option, scope_options
from lockstep.cli.rollout.shared import show


@click.command()
@click.argument("names", metavar="ROLLOUT...", nargs=-1, required=True)
@dry_run_option
@scope_options
@json_option
def cancel(scope: Scope, names: tuple[str, ...], dry_run: bool, as_json: bool) -> int:
    """End a rollout: stop its jobs, and remove the PRs and branches that nobody has touched.

    \b
    Example:
      lockstep cancel gpucompiler-3
    """
    from lockstep.rollout.sync import Sync, rollouts_named

    session = scope.session()
    syncer = Sync(session, dry_run=dry_run)
    statuses = [syncer.cancel(each) for each in rollouts_named(session, names)]
    return show(statuses, as_json=as_json, dry_run=dry_run)
