import click

from lockstep.cli.options import Scope, echo_json, exit_code, json_option, scope_options
from lockstep.errors import BadInput


@click.command()
@click.argument("bumps", metavar="[BUMP]...", nargs=-1)
@click.option("--rollout", metavar="NAME", help="Draw this rollout.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["mermaid", "dot", "json"], case_sensitive=False),
    default="mermaid",
    show_default=True,
)
@scope_options
@json_option
def graph(
    scope: Scope, bumps: tuple[str, ...], rollout: str | None, form: str, as_json: bool
) -> int:
    """Draw the ecosystem, the plan for some bumps, or a rollout, with the bounds on the edges.

    \b
    Example:
      lockstep graph GPUCompiler@3 --manifest juliagpu --format dot | dot -Tsvg > plan.svg
    """
    from lockstep.plan.plan import make_plan
    from lockstep.rollout.sync import Sync, rollouts_named
    from lockstep.status import diagram, diagram_formats

    if bumps and rollout:
        raise BadInput("A rollout has its own bumps.", "Give either bumps or --rollout.")
    session = scope.session()
    ecosystem, registries = session.ecosystem, session.registries
    if rollout:
        status = Sync(session, dry_run=True).advance(*rollouts_named(session, [rollout]))
        plan = status.plan
        base = diagram.of_plan(plan) if plan else diagram.of_ecosystem(ecosystem, registries)
        drawn, errors = diagram.of_rollout(status.title, status.rows, base), list(status.errors)
    elif bumps:
        plan = make_plan(ecosystem, registries, session.bumps(bumps))
        drawn, errors = diagram.of_plan(plan), [each[:2] for each in plan.problems]
    else:
        drawn = diagram.of_ecosystem(ecosystem, registries)
        errors = [each[:2] for each in ecosystem.problems if each.concerns(set())]
    if as_json or form == "json":
        echo_json(diagram_formats.as_json(drawn))
    else:
        click.echo(diagram_formats.dot(drawn) if form == "dot" else diagram_formats.mermaid(drawn))
    for name, error in errors:
        click.echo(f"{name}: {error}", err=True)
    return exit_code(error for _, error in errors)
