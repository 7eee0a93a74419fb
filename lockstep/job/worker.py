"""Runs a job here. Whatever goes wrong, there is a Result."""

import time
import traceback
from collections.abc import Callable
from pathlib import Path

from lockstep import limits
from lockstep.errors import LockstepError
from lockstep.host import paths
from lockstep.host.process import Log
from lockstep.host.sandbox import OverLimit
from lockstep.job.document import Job, Result
from lockstep.job.evidence.testsets import merged


def job_folder(job_id: str) -> Path:
    return paths.cache() / "jobs" / job_id


def run(job: Job, log_path: Path, echo: Callable[[bytes], object] | None = None) -> Result:
    started = time.monotonic()
    with Log(log_path, echo) as log:
        try:
            result = _attempt(job, log)
        except OverLimit as error:
            why = f"The sandbox stopped the job. {error}"
            result = Result(job=job.id, status="finished", exit_code=1, itemised=False, error=why)
        except (LockstepError, OSError) as error:
            result = Result.infra(job.id, str(error))
        except Exception as error:  # the dispatcher is waiting, and a traceback would not reach it
            log.write(traceback.format_exc().encode(errors="replace"))
            result = Result.infra(job.id, f"The worker failed: {error!r}. The log says where.")
        if result.error:
            log.write(f"\nlockstep: {result.status}: {result.error}\n".encode(errors="replace"))
    facts = {"seconds": time.monotonic() - started, "log": str(log_path.absolute())}
    return _within_limit(result.model_copy(update=facts))


def download(job: Job) -> None:
    """Puts into the cache all that the job would download."""
    from lockstep.job import suite

    with Log(job_folder(job.id) / "download.txt") as log:
        suite.download(job, log)


def _attempt(job: Job, log: Log) -> Result:
    if job.adapter:
        from lockstep.job import adapter

        return adapter.run(job, log)
    # A machine that only launches kernels need not have what a Julia suite imports.
    if job.environment is None:
        from lockstep.job.kernels import launch

        return launch.run(job, log)
    from lockstep.job import suite

    return suite.run(job, log)


def _within_limit(result: Result) -> Result:
    """A result that its reader would refuse is cut down, and then claims no more than it holds."""
    cuts: list[dict[str, object]] = [
        {"captured": None},
        {"coverage": {}},
        {"ran": merged(result.ran, depth=2)},
        {"ran": ()},
        {"failures": result.failures[:50], "itemised": False, "error": "The result was too large."},
    ]
    for cut in cuts:
        if len(result.model_dump_json().encode()) >= limits.RESULT_BYTES:
            result = result.model_copy(update=cut)
    return result
