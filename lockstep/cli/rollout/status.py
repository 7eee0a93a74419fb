import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lockstep.cli.options import Scope, echo_json, exit_code, json_option, scope_options
from lockstep.cli.rollout.shared import rollouts_argument
from lockstep.host import files

if TYPE_CHECKING:
    from lockstep.session.session import Session
    from lockstep.status.overview import Overview

log = logging.getLogger(__name__)


@click.command()
@rollouts_argument
@click.option(
    "--html",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the status page to DIR/index.html and, on GitHub Actions, the job's summary.",
)
@scope_options
@json_option
def status(scope: Scope, names: tuple[str, ...], folder: Path | None, as_json: bool) -> int:
    """Show the rollouts and the default branches: each state, why, and the next move.

    Runs no job and changes no repository.

    \b
    Example:
      lockstep status --html site
    """
    from lockstep.journal.rollouts import Started
    from lockstep.journal.watch import mains, staleness
    from lockstep.rollout.sync import Sync, rollouts_named
    from lockstep.status import overview

    session = scope.session()
    journal, manifest, now = session.journal, session.manifest, session.clock()
    dry_sync = Sync(session, dry_run=True)
    rollouts = rollouts_named(session, names) or journal.all(Started)
    statuses = [replace(dry_sync.advance(each), steps=()) for each in rollouts]
    stale = staleness(journal, manifest, now)
    tested = mains(journal)
    heads = {name: repo.commit for name, repo in session.ecosystem.repos.items()} if tested else {}
    view = overview.Overview(manifest, now, statuses, tested, stale, heads)
    if folder:
        _publish(session, view, folder / "index.html")
    if as_json:
        echo_json(overview.as_json(view))
    else:
        click.echo(overview.terminal(view))
    return exit_code(error for each in statuses for _, error in each.errors)


def _publish(session: "Session", view: "Overview", path: Path) -> None:
    from lockstep.render import markdown
    from lockstep.status import diagram, overview, page

    drawn = view.coloured(diagram.of_ecosystem(session.ecosystem, session.registries))
    files.write(path, page.html(view, drawn))
    log.info("Wrote %s", path)
    markdown.append_to_job_summary(overview.summary(view, drawn))
