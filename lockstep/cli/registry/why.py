import click

from lockstep.cli.options import Scope, echo_json, json_option, scope_options
from lockstep.cli.registry.resolve import julia_option
from lockstep.errors import BadInput


@click.command()
@click.argument("name", metavar="NAME[@VERSION]")
@click.option(
    "--for",
    "dependent_name",
    metavar="DEPENDENT[@VERSION]",
    required=True,
    help="The package that is held back. [default version: its latest]",
)
@julia_option
@scope_options
@json_option
def why(name: str, dependent_name: str, julia_name: str, scope: Scope, as_json: bool) -> int:
    """Show the fewest bounds to lift so that a dependent installs with a version.

    VERSION is the latest by default, and need not exist yet.

    \b
    Example:
      lockstep why GPUCompiler@2 --for Oceananigans
    """
    from lockstep.julia.stdlibs import assumed_version
    from lockstep.resolver.dependents import Impact
    from lockstep.resolver.query import asked_release
    from lockstep.resolver.views import why_json, why_lines

    julia, registries = assumed_version(julia_name), scope.registries()
    asked = asked_release(registries, julia, name)
    dependent, modelled_on = asked_release(registries, julia, dependent_name)
    if modelled_on or dependent.yanked:
        raise BadInput(
            f"{dependent.name} {dependent.version} is not registered, or is yanked.",
            f"Write `--for {dependent.name}` for its latest version.",
        )
    if dependent.uuid == asked.release.uuid:
        raise BadInput(f"--for names {dependent.name} itself.", "Name one of its dependents.")
    outcome = Impact(registries, julia, asked.release).closely(dependent)
    if as_json:
        echo_json(why_json(asked, julia, dependent, outcome))
    else:
        click.echo("\n".join(why_lines(asked, julia, dependent, outcome)))
    return 0
