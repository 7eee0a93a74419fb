import logging

import click

from lockstep.cli.options import (
    Scope,
    bumps_argument,
    dry_run_option,
    json_option,
    pair_option,
    scope_options,
)
from lockstep.cli.rollout.shared import show, wait_option
from lockstep.english import listed

log = logging.getLogger(__name__)


@click.command()
@bumps_argument
@click.option("--name", metavar="ROLLOUT", help="Its branches are lockstep/ROLLOUT.")
@click.option(
    "--only", metavar="REPO", multiple=True, help="Move just this repository. Repeatable."
)
@pair_option
@wait_option
@dry_run_option
@scope_options
@json_option
def start(
    scope: Scope,
    bumps: tuple[str, ...],
    name: str | None,
    only: tuple[str, ...],
    pairs: tuple[str, ...],
    wait: bool,
    dry_run: bool,
    as_json: bool,
) -> int:
    """Begin a rollout and make its first sync. Given again, it adds pairs to the open one.

    \b
    Example:
      lockstep start GPUCompiler@3.0.0 --pair AMDGPU.jl=gpucompiler-3
    """
    from lockstep.reverse_ci.adaptations import read_pairs
    from lockstep.rollout.observe.observe import SyncOptions
    from lockstep.rollout.sync import Sync, approvals, pairings, propose_rollout

    session = scope.session()
    started = propose_rollout(session, bumps, name, [session.ecosystem.repo_named(r) for r in only])
    if started.only and not only:
        moved = listed(started.only)
        log.info("%s moves only %s. Name the others with --only.", started.rollout, moved)
    paired = read_pairs(session, pairs)
    entries = [
        *approvals(session, [*bumps, *paired.values()], by="lockstep start"),
        started,
        *pairings(session, started, paired),
    ]
    for entry in entries:
        (session.journal.assume if dry_run else session.journal.add)(entry)
    status = Sync(session, SyncOptions(wait=wait), dry_run).advance(started)
    return show([status], as_json=as_json, dry_run=dry_run)
