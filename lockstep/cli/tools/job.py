"""`lockstep job run`: the worker that every runner starts."""

import os
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lockstep import limits
from lockstep.english import count
from lockstep.errors import BadInput
from lockstep.host import files

if TYPE_CHECKING:
    from lockstep.job.document import Job, Result

FAILURES_SHOWN = 10
_FILE = click.Path(path_type=Path, dir_okay=False)


@click.group()
def job() -> None:
    """Run one job of a reverse CI run.

    \b
    Example:
      lockstep job run job.json
    """


@job.command()
@click.argument("source", metavar="[JOB]", required=False)
@click.option("--from-env", metavar="NAME", help="Take the packed job from this variable.")
@click.option("--result", "result_path", type=_FILE, help="Write the result here, and exit 0.")
@click.option("--log", "log_path", type=_FILE, help="Write the log here. [default: in the cache]")
@click.option("--attached", is_flag=True, hidden=True, help="Be quiet; stop when stdin closes.")
def run(
    source: str | None,
    from_env: str | None,
    result_path: Path | None,
    log_path: Path | None,
    attached: bool,
) -> int:
    """Run the job in the file JOB (- for standard input) and print its result as JSON.

    The log and a summary go to standard error. Exits 1 where anything went wrong.

    \b
    Example:
      lockstep job run ~/.cache/lockstep/jobs/3f9a61c2-0/job.json
    """
    from lockstep.job import worker
    from lockstep.job.document import ForeignJob, Result

    try:
        document = _read(source, from_env)
    except ForeignJob as error:
        if not result_path:
            raise
        # The dispatcher reads the result, and not this run's output.
        files.write(result_path, Result.infra(error.job_id, str(error)).model_dump_json())
        click.echo(f"error: {error}", err=True)
        return 0
    if attached:
        threading.Thread(target=_stop_with_dispatcher, daemon=True).start()
    # The log of the run that is being reproduced stays as it is.
    log_path = log_path or worker.job_folder(document.id) / "rerun.txt"
    result = worker.run(document, log_path, None if attached else _show)
    if result_path:
        files.write(result_path, result.model_dump_json())
    else:
        click.echo(result.model_dump_json())
    click.echo("\n".join(_summary(document, result)), err=True)
    return 0 if result_path or result.is_clean else 1


def _read(source: str | None, variable: str | None) -> "Job":
    from lockstep.job.document import Job

    if variable and not source:
        if not (packed := os.environ.pop(variable, "")):
            raise BadInput(f"${variable} is empty or not set.", "Set it to a packed job.")
        return Job.unpack(packed, f"${variable}")
    if variable or not source:
        raise BadInput("One job is needed.", "Give a file, -, or --from-env NAME.")
    if source == "-":
        return Job.read(sys.stdin.buffer.read(limits.JOB_BYTES + 1), "Standard input")
    return Job.read(files.read_bytes(Path(source), limits.JOB_BYTES), source)


def _stop_with_dispatcher() -> None:
    # The pipe closes however the dispatcher ends, even by SIGKILL.
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _show(data: bytes) -> None:
    click.echo(data, nl=False, err=True)


def _summary(document: "Job", result: "Result") -> list[str]:
    outcome: str = result.status
    if result.status == "finished":
        outcome = "nothing failed" if result.is_clean else "failed"
    tests = f"{count(result.tests, 'test')}, {count(len(result.failures), 'failure')}"
    lines = ["", f"{document.label}: {outcome} ({tests}, {result.seconds:.0f} s)"]
    for failure in result.failures[:FAILURES_SHOWN]:
        where = f" ({failure.location})" if failure.location else ""
        lines.append(f"  failed  {' > '.join([*failure.testset, failure.expression])}{where}")
    if (more := len(result.failures) - FAILURES_SHOWN) > 0:
        lines.append(f"          and {more:,} more")
    if result.error:
        lines.append("  error   " + result.error.replace("\n", "\n          "))
    for each in result.loaded:
        which = f"tree {each.tree}" if each.expected else f"not the job's copy: {each.path}"
        lines.append(f"  loaded  {each.name} {each.version}, {which}")
    if device := result.device:
        used = (
            "" if device.launches is None else f", {count(device.launches, 'launch', 'launches')}"
        )
        lines.append(f"  device  {device.name}, driver {device.driver}{used}")
    return [*lines, f"  log     {result.log}"]
