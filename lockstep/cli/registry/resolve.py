import click

from lockstep.cli.options import Scope, echo_json, json_option, scope_options

julia_option = click.option(
    "--julia",
    "julia_name",
    metavar="VERSION",
    default="1.12",
    show_default=True,
    help="The Julia to answer for. It need not be installed.",
)


@click.command()
@click.argument("names", metavar="NAME[@COMPAT]...", nargs=-1, required=True)
@julia_option
@scope_options
@json_option
def resolve(names: tuple[str, ...], julia_name: str, scope: Scope, as_json: bool) -> int:
    """Show the newest versions that install together, or why none do.

    COMPAT is a [compat] entry. Exits 1 where there is a conflict.

    \b
    Example:
      lockstep resolve CUDA AMDGPU Enzyme@0.13 --julia 1.10
    """
    from lockstep.julia.stdlibs import assumed_version
    from lockstep.resolver.query import asked_requirement
    from lockstep.resolver.resolver import Conflict, Resolver
    from lockstep.resolver.views import resolve_json, resolve_lines

    julia, registries = assumed_version(julia_name), scope.registries()
    wanted = [asked_requirement(registries, julia, name) for name in names]
    answer = Resolver(registries, julia).solve(wanted)
    if as_json:
        echo_json(resolve_json(julia, answer))
    else:
        click.echo("\n".join(resolve_lines(julia, answer)))
    return int(isinstance(answer, Conflict))
