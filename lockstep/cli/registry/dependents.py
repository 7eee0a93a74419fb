import logging

import click

from lockstep.cli.options import Scope, echo_json, json_option, scope_options
from lockstep.cli.registry.resolve import julia_option
from lockstep.errors import BadInput

log = logging.getLogger(__name__)


@click.command()
@click.argument("name", metavar="NAME[@VERSION]")
@click.option(
    "--transitive",
    is_flag=True,
    help="Add indirect dependents, and check that each can be installed with the version.",
)
@julia_option
@scope_options
@json_option
def dependents(name: str, transitive: bool, julia_name: str, scope: Scope, as_json: bool) -> int:
    """List the registered packages whose latest version depends on a package.

    VERSION is the latest by default, and need not exist yet.

    \b
    Example:
      lockstep dependents Adapt@5 --transitive
    """
    from lockstep.julia.release import Requirement
    from lockstep.julia.stdlibs import assumed_version
    from lockstep.resolver import views
    from lockstep.resolver.dependents import all_dependents, assess, direct_dependents
    from lockstep.resolver.query import asked_release
    from lockstep.resolver.resolver import Conflict, Resolver

    julia, registries = assumed_version(julia_name), scope.registries()
    asked = asked_release(registries, julia, name)
    bump = asked.release
    if not transitive:
        direct = direct_dependents(registries, bump.uuid)
        if as_json:
            echo_json(views.direct_json(asked, direct))
        else:
            click.echo("\n".join(views.direct_lines(asked, direct)))
        return 0

    alone = Resolver(registries, julia, [bump]).solve([Requirement(bump.name, bump.uuid)])
    if isinstance(alone, Conflict):
        raise BadInput(
            f"{bump.name} {bump.version} itself does not install: {' '.join(alone.sentences[1:])}",
            "Ask about another version, or another Julia with --julia.",
        )
    found = all_dependents(registries, bump.uuid)
    log.info("Resolving each dependent of %s (%d)", bump.name, len(found))
    outcomes = assess(registries, julia, bump, found)
    if as_json:
        echo_json(views.transitive_json(asked, julia, outcomes))
    else:
        click.echo("\n".join(views.transitive_lines(asked, julia, outcomes)).lstrip())
    return 0
