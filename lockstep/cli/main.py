"""The entry point, and the one place where errors become text and exit codes."""

import atexit
import gc
import logging
import os
import signal
import sys
import traceback
from importlib import import_module

import click

from lockstep import __version__
from lockstep.cli.options import BAD_INPUT, INTERRUPTED, UNPROVEN
from lockstep.errors import BadInput, LockstepError, did_you_mean

# A heading of the help and its commands, by folder. Each command is in the module of its name, and
# imports what is heavy in its body, so help stays quick.
GROUPS = {
    "starting": ("Get started", "demo", "init", "doctor"),
    "impact": ("See what a bump breaks", "plan", "test", "rules", "graph", "bisect"),
    "checkout": ("Change one checkout", "edit", "adapt"),
    "rollout": ("Take a bump through every dependent", "start", "sync", "status", "cancel"),
    "registry": ("Ask the registry", "dependents", "resolve", "why"),
    "ci": ("Run in CI", "pipeline", "bot", "watch"),
    "tools": ("Tools", "job", "bench", "cache"),
}
COMMANDS = {name: folder for folder, (_, *names) in GROUPS.items() for name in names}


def _command(name: str) -> click.Command:
    command: click.Command = getattr(import_module(f"lockstep.cli.{COMMANDS[name]}.{name}"), name)
    return command


def _summary(name: str) -> str:
    """The first sentence of its help, wrapped where click would cut it off."""
    return _command(name).get_short_help_str(limit=200)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for purpose, *names in GROUPS.values():
            with formatter.section(purpose):
                formatter.write_dl([(name.ljust(width), _summary(name)) for name in names])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not (ctx.resilient_parsing or args[0].startswith("-")):
            ctx.fail(f"No such command {args[0]!r}. {did_you_mean(args[0], COMMANDS)}".strip())
        return super().resolve_command(ctx, args)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="lockstep")
@click.pass_context
def lockstep(context: click.Context) -> None:
    """Move a Julia ecosystem through a compat bump: plan it, test it, open the PRs, confirm main.

    \b
    A BUMP is one of:
      Name@1.2.3      a release, or a version that does not exist yet
      Name=PATH       a working tree
      Name=URL#REV    a branch, tag or commit
      Foo_jll=PATH    a JLL's new binaries: a tarball, its URL or a folder
      the URL of a pull request

    \b
    Example:
      lockstep plan GPUCompiler@3 --manifest juliagpu
    """
    if os.environ.get("NO_COLOR"):
        context.color = False


def prepare_process() -> None:
    gc.set_threshold(50_000)  # at Python's 700, collecting takes a quarter of a short command
    atexit.register(gc.freeze)  # the last collection would take a tenth of a second
    progress = logging.getLogger("lockstep")
    progress.addHandler(logging.StreamHandler())
    progress.setLevel(logging.INFO)
    # A CI service cancels with SIGTERM; jobs must be killed then, as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def main() -> None:
    prepare_process()
    try:
        sys.exit(lockstep.main(prog_name="lockstep", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(BAD_INPUT)
    except click.Abort:
        click.echo("Interrupted.", err=True)
        sys.exit(INTERRUPTED)
    except (LockstepError, OSError) as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(BAD_INPUT if isinstance(error, BadInput) else UNPROVEN)
    except Exception:
        # Python would exit 1, which says that the bump breaks something.
        click.echo(f"{traceback.format_exc()}This is a bug in lockstep {__version__}.", err=True)
        sys.exit(UNPROVEN)
