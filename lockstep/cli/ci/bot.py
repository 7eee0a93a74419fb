import os
from functools import partial
from pathlib import Path

import click

from lockstep.cli.options import Scope, echo_json, exit_code, json_option, scope_options
from lockstep.cli.rollout.shared import wait_option
from lockstep.errors import BadInput


@click.command()
@click.argument("pulls", metavar="[PULL]...", nargs=-1)
@click.option(
    "--event",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Serve the repository of this GitHub event.",
)
@wait_option
@scope_options
@json_option
def bot(scope: Scope, pulls: tuple[str, ...], event: Path | None, wait: bool, as_json: bool) -> int:
    """Answer upstream pull requests with one comment and one status, and obey their commands.

    With no PULL and no event, it catches up in every repository. The exit code says whether it
    could do its work; the verdict is in the commit status.

    \b
    Example:
      lockstep bot https://github.com/JuliaGPU/GPUCompiler.jl/pull/700 --wait
    """
    from lockstep.bot.bot import Bot
    from lockstep.bot.event import read_event
    from lockstep.forge.address import pull_address

    if pulls and event:
        raise BadInput("Both a pull request and --event say where to look.", "Give one of them.")
    for text in pulls:
        if not pull_address(text):
            raise BadInput(f"{text!r} is not a pull request's URL.", "Write it as …/pull/NUMBER.")
    happened = read_event(event) if event else None
    if os.environ.get("GITHUB_ACTIONS") and not scope.manifest().control:
        raise BadInput(
            "The manifest has no `control`, so the bot would forget which commands it has obeyed.",
            "Set it to the URL of the repository that is to hold the journal.",
        )
    server = Bot(scope.session(refresh=True))
    addresses = list(filter(None, map(pull_address, pulls)))
    serve = partial(server.at_pulls, addresses) if pulls else server.everywhere
    results = server.repeat(partial(server.at_event, happened) if happened else serve, wait=wait)

    if as_json:
        rows = [each._asdict() | {"errors": list(map(str, each.errors))} for each in results]
        echo_json({"pulls": rows})
    else:
        lines = [f"{e.url}: {said}" for e in results for said in (e.summary, *e.errors) if said]
        click.echo("\n".join(lines) or "No pull request needs an answer.")
    return exit_code(error for each in results for error in each.errors)
