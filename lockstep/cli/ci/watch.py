import click

from lockstep.cli.options import (
    Scope,
    dry_run_option,
    echo_json,
    exit_code,
    json_option,
    retry_option,
    scope_options,
)
from lockstep.cli.rollout.shared import wait_option


@click.command()
@retry_option
@wait_option
@dry_run_option
@scope_options
@json_option
def watch(scope: Scope, retry: bool, wait: bool, dry_run: bool, as_json: bool) -> int:
    """Act on new releases, for a schedule. Prints only what has changed.

    A release outside the bounds starts a rollout. One inside them is tested and, if it breaks
    something, bisected and repaired. Open rollouts are advanced. Safe to run twice at once.

    \b
    Example:
      lockstep watch --manifest juliagpu --dry-run
    """
    from lockstep.rollout.observe.observe import SyncOptions
    from lockstep.watch import messages
    from lockstep.watch import watch as watcher
    from lockstep.watch.notify import note_told, untold

    session = scope.session(refresh=True)
    found = watcher.watch(
        session, SyncOptions(wait=wait, retry=retry and not dry_run), dry_run=dry_run
    )
    session.journal.refresh()
    news = untold(session, list(messages.news_of(found, session.manifest.watch)))
    if as_json:
        echo_json(messages.as_json(found, news))
    elif text := messages.terminal(found, news, dry_run=dry_run):
        click.echo(text)
    errors = [*found.errors, *(e for status in found.rollouts.values() for e in status.errors)]
    for line in dict.fromkeys(f"error: {name}: {error}" for name, error in errors):
        click.echo(line, err=True)
    if not dry_run:
        note_told(session, news)
    return exit_code(error for _, error in errors)
