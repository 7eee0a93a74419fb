import click

from lockstep.cli.options import (
    Scope,
    bumps_argument,
    echo_json,
    exit_code,
    json_option,
    scope_options,
)


@click.command()
@bumps_argument
@scope_options
@json_option
def plan(scope: Scope, bumps: tuple[str, ...], as_json: bool) -> int:
    """Show who is affected, each edit, the order and the jobs. Changes nothing.

    \b
    Example:
      lockstep plan GPUCompiler@3.0.0 AMDGPU_LLVM_Backend_jll@23.1.3 --manifest juliagpu
    """
    from lockstep.plan.installability import prove
    from lockstep.plan.plan import make_plan
    from lockstep.plan.views import json_view
    from lockstep.plan.views import terminal as views
    from lockstep.reverse_ci import forecast
    from lockstep.reverse_ci.adaptations import uses_in

    session = scope.session()
    made = make_plan(session.ecosystem, session.registries, session.bumps(bumps))
    facts = made, prove(made, session.registries), uses_in(session, made)
    loads = forecast.forecast(made)
    if as_json:
        echo_json(json_view.as_json(*facts) | {"jobs": forecast.as_json(loads)})
    else:
        click.echo(views.terminal(*facts, bumps, forecast.terminal(loads)))
    return exit_code(problem.error for problem in made.problems)
