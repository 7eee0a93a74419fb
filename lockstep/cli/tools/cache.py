import time
import uuid
from pathlib import Path

import click

from lockstep import limits
from lockstep.english import count
from lockstep.host import files, paths
from lockstep.render.terminal import table

# The folders that gain an entry with every job. The others grow only with the ecosystem.
_GROWING = ("jobs", "checkouts", "syntax", "patches", "artifacts", "durations")


@click.group(invoke_without_command=True)
@click.pass_context
def cache(context: click.Context) -> None:
    """Show the size of the cache, or prune it. Losing it costs time and nothing else.

    \b
    Example:
      lockstep cache prune --days 14
    """
    if not context.invoked_subcommand:
        rows = [[each.name, _size(each)] for each in sorted(paths.cache().glob("*"))]
        click.echo("\n".join([str(paths.cache()), *table(rows, indent="  ")]))


@cache.command()
@click.option(
    "--days", type=click.FloatRange(min=0), default=30, show_default=True, help="The age to keep."
)
@click.option(
    "--all", "everything", is_flag=True, help="Also the git store, registries, depot and Julias."
)
def prune(days: float, everything: bool) -> None:
    """Remove old results, logs and checkouts. Run it while no other lockstep is running.

    \b
    Example:
      lockstep cache prune --all
    """
    cutoff = time.time() - days * 86400
    entries = (each for name in _GROWING for each in paths.cache().glob(f"{name}/*"))
    old = [each for each in entries if each.lstat().st_mtime <= cutoff]
    half_pruned = (
        each for name in (".", *_GROWING) for each in paths.cache().glob(f"{name}/pruned-*")
    )
    doomed = set(paths.cache().glob("*")) if everything else {*old, *half_pruned}
    for path in doomed:
        if path.is_dir() and not path.is_symlink():
            # Under its own name, half of a git store or of a Julia would pass for a whole one.
            files.remove_tree(path.rename(path.with_name(f"pruned-{uuid.uuid4().hex}")))
        else:
            path.unlink()
    click.echo(f"Removed {count(len(doomed), 'entry', 'entries')} from {paths.cache()}.")


def _size(path: Path) -> str:
    return f"{sum(each.lstat().st_size for each in [path, *path.rglob('*')]) / limits.MIB:,.0f} MiB"
