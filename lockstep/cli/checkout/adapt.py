from pathlib import Path

import click

from lockstep.cli.options import (
    Scope,
    bumps_argument,
    checkout_option,
    dry_run_option,
    echo_json,
    json_option,
    scope_options,
)

_UNTESTED = (
    "No code was changed, and no test ran. `lockstep test` shows whether the new bound holds."
)


@click.command()
@bumps_argument
@checkout_option
@click.option(
    "--pair", metavar="CODE", help="A branch, URL#REV, pull request or patch to start from."
)
@click.option(
    "--port", metavar="PATH#BRANCH", help="A sibling's adaptation, to port by the word map."
)
@dry_run_option
@scope_options
@json_option
def adapt(
    scope: Scope,
    bumps: tuple[str, ...],
    folder: Path,
    pair: str | None,
    port: str | None,
    dry_run: bool,
    as_json: bool,
) -> int:
    """Edit the bounds and adapt the code in one checkout, and show the diff. Runs no tests.

    \b
    Example:
      lockstep adapt GPUCompiler=../GPUCompiler.jl --in CUDA.jl --dry-run
    """
    from lockstep.plan.views.json_view import use_json
    from lockstep.reverse_ci.local_edit import adapt_checkout, write_tree
    from lockstep.reverse_ci.views import adapted
    from lockstep.reverse_ci.views.terminal import change_notes

    session = scope.session_or_bare(folder, bumps)
    outcome = adapt_checkout(session, folder, bumps, pair, port)
    old, new = outcome.change.main.tree, outcome.change.final.tree
    if not dry_run:
        write_tree(session.store, folder, old, new)
    diff = session.store.diff(old, new).decode(errors="replace")
    if as_json:
        origins = [each.origin for each in outcome.change.adaptations]
        uses = list(map(use_json, outcome.uses))
        echo_json({"diff": diff, "adapted_from": origins, "uses": uses, **adapted.as_json(outcome)})
    else:
        notes = change_notes(outcome) or ["Nothing to change."]
        is_silent = diff and not (outcome.change.adaptations or outcome.uses)
        click.echo(diff + "\n".join(notes + [_UNTESTED] * bool(is_silent)))
    return 0
