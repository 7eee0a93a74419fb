from pathlib import Path

import click

from lockstep import limits
from lockstep.cli.options import checkout_option, echo_json, json_option
from lockstep.host import files


@click.command()
@click.argument("packages", metavar="[PACKAGE]...", nargs=-1)
@click.option(
    "--role",
    type=click.Choice(["both", "control", "upstream", "pipeline"], case_sensitive=False),
    default="both",
    show_default=True,
    help="control: the manifest, the schedule and the jobs. upstream: the bot. "
    "pipeline: the manifest, and reverse CI with no token.",
)
@click.option("--control", metavar="OWNER/NAME", help="The control repository. [default: this]")
@click.option(
    "--install",
    metavar="URL",
    help="The git URL or wheel from which workflows install lockstep.  [default: this one's]",
)
@click.option(
    "--most",
    metavar="N",
    type=click.IntRange(1, limits.REPOSITORIES // 2),
    default=20,
    show_default=True,
    help="How many dependent repositories to take.",
)
@click.option("--registry", metavar="PATH", multiple=True, help="A registry. Repeatable.")
@checkout_option
@json_option
def init(
    packages: tuple[str, ...],
    role: str,
    control: str | None,
    install: str | None,
    most: int,
    registry: tuple[str, ...],
    folder: Path,
    as_json: bool,
) -> int:
    """Write a manifest of a package's dependents, and the workflows. Overwrites nothing.

    PACKAGE is by default the one in the checkout.

    \b
    Example:
      lockstep init --install https://github.com/OWNER/lockstep#v0.2.0
    """
    from lockstep.setup.init import InitRequest

    scaffold = InitRequest(folder, role, packages, registry, control, install, most).scaffold()
    for path, text in scaffold.texts.items():
        if text:
            files.write(folder / path, text)
    if as_json:
        written = [path for path, text in scaffold.texts.items() if text]
        kept = [path for path in scaffold.texts if path not in written]
        echo_json({"written": written, "kept": kept, "notes": scaffold.notes})
    else:
        done = [f"{'wrote' if text else 'kept '} {path}" for path, text in scaffold.texts.items()]
        following = "Next: commit these to the default branch, and run `lockstep doctor`."
        click.echo("\n\n".join(["\n".join(done), *scaffold.notes, following]))
    return 0
