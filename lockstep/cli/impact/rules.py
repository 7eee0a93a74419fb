from pathlib import Path

import click

from lockstep.cli.options import Scope, scope_options


@click.command()
@click.argument("bump")
@scope_options
def rules(scope: Scope, bump: str) -> int:
    """Print the rules that a bump's own diff teaches, as a migration file. Changes nothing.

    \b
    Example:
      lockstep rules GPUCompiler=../GPUCompiler.jl
    """
    from lockstep.reverse_ci.adaptations import mined_migration

    session = scope.session_or_bare(Path.cwd(), [bump])
    click.echo(mined_migration(session, bump), nl=False)
    return 0
