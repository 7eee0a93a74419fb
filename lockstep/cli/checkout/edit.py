from pathlib import Path

import click

from lockstep.cli.options import (
    Scope,
    bumps_argument,
    checkout_option,
    echo_json,
    json_option,
    scope_options,
)
from lockstep.errors import did_you_mean


@click.command()
@bumps_argument
@checkout_option
@click.option(
    "--strategy",
    type=click.Choice(["widen", "replace"]),
    default="widen",
    show_default=True,
    help='For 5.2.1, "4" becomes "4, 5" or "5.2.1".',
)
@scope_options
@json_option
def edit(scope: Scope, bumps: tuple[str, ...], folder: Path, strategy: str, as_json: bool) -> int:
    """Edit the bounds in one checkout, and change no other byte. Needs no registry.

    \b
    Example:
      lockstep edit GPUCompiler@3.0.0 --in CUDA.jl
    """
    from lockstep.ecosystem.bump import released_name
    from lockstep.plan.plan import STRATEGIES
    from lockstep.plan.views import terminal as views
    from lockstep.plan.views.json_view import bound_json
    from lockstep.reverse_ci.local_edit import bounds_in, edit_warnings, read_checkout, write_bounds

    session = scope.bare_session(folder)
    repo, moves = read_checkout(session, folder, bumps)
    bounds = bounds_in(repo, moves, STRATEGIES[strategy])
    warnings = edit_warnings(session.store, repo, bounds)
    write_bounds(folder, bounds)
    # One set of bumps serves every checkout, but a misspelt one must not pass in silence.
    known = {name for project in repo.projects for name in project.listed}
    read = {move.name.casefold() for move in moves}
    for name in filter(None, map(released_name, bumps)):
        if name.casefold() not in read:
            click.echo(
                f"No project file names {name}. {did_you_mean(name, known)}".strip(), err=True
            )
    if as_json:
        echo_json({"bounds": list(map(bound_json, bounds)), "warnings": warnings})
    else:
        click.echo("\n".join([views.edited(bounds), *warnings]))
    return 0
