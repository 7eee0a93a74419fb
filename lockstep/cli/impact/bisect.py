from pathlib import Path

import click

from lockstep.cli.options import UNPROVEN, Scope, echo_json, json_option, scope_options


@click.command()
@click.argument("repo")
@click.argument("package", required=False)
@click.option("--good", metavar="REV", help="A release or commit of PACKAGE with which it passes.")
@click.option("--bad", metavar="REV", help="One with which it fails.  [default: what it gets now]")
@click.option("--suite", metavar="NAME", help="[default: the first that fails]")
@click.option("--julia", metavar="VERSION", help="[default: the first that fails]")
@click.option(
    "--patch",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the cap for the registry here, for `git apply`.",
)
@scope_options
@json_option
def bisect(scope: Scope, patch: Path | None, as_json: bool, **asked: str) -> int:
    """Find the release and the commit of a dependency that broke REPO. Changes nobody's code.

    Without PACKAGE, it looks among all that moved since `lockstep watch` last saw REPO green.
    Exits 0 with one culprit, and 3 where there is none or several suspects are left.

    \b
    Example:
      lockstep bisect AMDGPU.jl GPUCompiler --good 2.12.0 --bad 2.13.0
    """
    from lockstep.bisect import search, views
    from lockstep.bisect.registry_patch import registry_patches
    from lockstep.host import files

    session = scope.session()
    culprit = search.bisect(session, search.Question(**asked))
    patches = registry_patches(session, session.ecosystem.repos[culprit.repo], culprit)
    if as_json:
        echo_json(views.as_json(culprit, patches))
    else:
        click.echo(views.terminal(culprit, patches))
    if patch and patches:
        files.write(patch, next(iter(patches.values())))
    elif patch:
        click.echo(f"{patch} is not written: no registered version needs a cap.", err=True)
    return 0 if len(culprit.suspects) == 1 else UNPROVEN
