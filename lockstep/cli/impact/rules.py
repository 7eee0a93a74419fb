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

    names_release = "=" not in bump and "@" in bump
    if scope.has_ecosystem:
        session = scope.session()
    else:
        session = scope.bare_session(Path.cwd(), default_registries=names_release)
    click.echo(mined_migration(session, bump), nl=False)
    return 0
