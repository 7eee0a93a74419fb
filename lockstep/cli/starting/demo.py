import shlex
from itertools import count
from pathlib import Path

import click

from lockstep.errors import BadInput

FOLDER = "lockstep-demo"


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--tutorial", is_flag=True, help="Only make the three packages of the tutorial.")
def demo(folder: Path | None, tutorial: bool) -> int:
    """Take a toy GPU ecosystem through two bumps, with real git and real Julia.

    It is made in DIR, or in a new folder inside DIR if that holds anything. The default is a new
    folder here.

    \b
    Example:
      lockstep demo
    """
    from lockstep.demo.ecosystem import ToyEcosystem
    from lockstep.demo.stories import MISCOMPILE, Stories
    from lockstep.demo.terminal import Terminal

    if tutorial:
        folder = _new_folder(folder)
        ToyEcosystem.for_tutorial(folder)
        click.echo(f"{folder} holds three packages, a registry and a manifest.")
        return 0

    launch, about_kernels = _launching()
    folder = _new_folder(folder)
    toys = ToyEcosystem.build(folder, launch=launch)
    terminal = Terminal(toys.folder)
    terminal.say(f"{folder} holds a JLL, a compiler, two back-ends and an application.")
    stories = Stories(toys, terminal)
    stories.set_of_majors()
    stories.break_inside_the_bounds()
    stories.leave_a_miscompile()

    terminal.heading("Both rollouts are done")
    terminal.say(about_kernels)
    terminal.say(
        "The compiler's branch cheap-atomics miscompiles a kernel, which only a launch can show. "
        "To go on from here:"
    )
    click.echo(f"\ncd {shlex.quote(str(folder))}\nlockstep test {shlex.quote(MISCOMPILE)}")
    return 0


def _launching() -> tuple[bool, str]:
    """Whether kernels can be launched here, and what to tell the user of it afterwards."""
    from lockstep.job.kernels.gpu import find_card
    from lockstep.job.kernels.launch import INSTALL_BINDINGS, has_bindings

    card = find_card()
    if card is None:
        return False, "Kernels were compiled and not run: this machine has no NVIDIA GPU."
    if not card.runs("sm_75"):
        return False, f"Kernels were compiled and not run: {card.name} is older than sm_75."
    if not has_bindings():
        return False, f"Kernels were compiled and not run on {card.name}. {INSTALL_BINDINGS}"
    return True, f"NVIDIA kernels ran on {card.name}. AMD kernels were compiled and not run."


def _new_folder(given: Path | None) -> Path:
    if given and given.exists() and not given.is_dir():
        raise BadInput(f"{given} is not a folder.", "Name a new or an empty one.")
    if given and not (given.exists() and any(given.iterdir())):
        return given
    names = (FOLDER if number == 1 else f"{FOLDER}-{number}" for number in count(1))
    return next(path for name in names if not (path := (given or Path()) / name).exists())
