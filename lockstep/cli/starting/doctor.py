from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lockstep.cli.options import Scope, echo_json, exit_code, json_option, scope_options
from lockstep.english import count
from lockstep.errors import LockstepError
from lockstep.render.terminal import bold

if TYPE_CHECKING:
    from lockstep.setup.check import Check

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@click.command()
@scope_options
@json_option
def doctor(scope: Scope, as_json: bool) -> int:
    """Check the manifest, Julia, the token, the runners and the workflows. Changes nothing.

    Exits 1 if it finds a problem, and 2 if the manifest cannot be read. The workflows are those
    beside the manifest, or else in the current folder.

    \b
    Example:
      lockstep doctor
    """
    from lockstep.setup import doctor as checks

    manifest = Path(scope.manifest_name or "")
    installed = checks.installed_workflows(manifest.parent if manifest.is_file() else Path())
    try:
        elsewhere = None if scope.has_ecosystem else checks.control_session(installed)
        session = elsewhere or scope.session()
    except LockstepError as error:
        workflows = list(checks.check_workflows(installed, None))
        found = {"manifest": [checks.problem(error)], "workflows": workflows}
        code = exit_code([error])
    else:
        found = checks.examine(session, installed)
        code = int(any(each.level == "problem" for held in found.values() for each in held))
    if as_json:
        rows = [{"section": name, **each._asdict()} for name in found for each in found[name]]
        echo_json({"checks": rows})
    else:
        click.echo("\n".join(_lines(found)))
    return code


def _lines(found: Mapping[str, Sequence["Check"]]) -> Iterator[str]:
    for section in filter(found.get, found):
        yield bold(section)
        for level, finding, remedy in found[section]:
            yield f"  {click.style(level.ljust(7), fg=_COLOURS[level])}  {finding}"
            if remedy:
                yield f"{'':11}{remedy}"
    problems = sum(each.level == "problem" for held in found.values() for each in held)
    yield f"\n{count(problems, 'problem')} to fix." if problems else "\nNo problem found."
