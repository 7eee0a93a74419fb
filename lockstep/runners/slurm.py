"""Jobs on a Slurm cluster whose nodes see this machine's files: lockstep, Julia and the cache."""

import getpass
import shlex
import subprocess
import sys
import time
from pathlib import Path

from lockstep import limits
from lockstep.ecosystem.runners import SlurmSettings
from lockstep.errors import BadInput, Unavailable
from lockstep.host import files, process
from lockstep.job.document import Job, Result
from lockstep.job.worker import job_folder
from lockstep.runners import shipping

_FORGOTTEN = "forgotten"  # Slurm lists a job for some minutes after its end
_CUT_SHORT = ("BOOT_FAIL", "CANCELLED", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED")
_OUT_OF_TIME = ("DEADLINE", "TIMEOUT")
_QUEUE_FRESH_SECONDS = 0.4  # one `squeue` serves all the jobs of a round
_ANSWER_SECONDS = 120


class SlurmRunner:
    """A handle is Slurm's number for the job."""

    def __init__(self, settings: SlurmSettings) -> None:
        self._settings = settings
        self._listed: dict[str, tuple[str, str]] = {}  # the handle and the state, by name
        self._listed_at = float("-inf")

    def submit(self, job: Job, *, is_baseline: bool = False) -> str:
        folder, settings = job_folder(job.id), self._settings
        files.write(folder / "job.json", job.model_dump_json(indent=2))
        _result_file(job.id).unlink(missing_ok=True)
        worker = [sys.executable, "-P", "-m", "lockstep", "job", "run", "job.json"]
        worker += ["--result", _result_file(job.id).name, "--log", "log.txt"]
        options = {
            "job-name": _name(job.id),
            "chdir": folder,
            "output": "slurm.txt",
            "time": shipping.minutes(settings),
            "partition": settings.partition,
            "gres": settings.gres,
        }
        flags = [f"--{name}={value}" for name, value in options.items() if value]
        wrapped = f"--wrap=exec {shlex.join(worker)}"
        try:
            answer = _slurm("sbatch", "--parsable", *flags, *settings.options, wrapped)
        except Unavailable as error:
            if "invalid" in error.problem.lower() or "unrecognized" in error.problem:
                raise BadInput(error.problem, "Check the runner in the manifest.") from error
            raise
        self._listed_at = float("-inf")
        return answer.strip().partition(";")[0]

    def find(self, job_id: str) -> str | None:
        if listed := self._queue().get(_name(job_id)):
            return listed[0]
        return _FORGOTTEN if _result_file(job_id).exists() else None

    def result(self, handle: str, job_id: str) -> Result | None:
        _, state = self._queue().get(_name(job_id), (handle, _FORGOTTEN))
        path, log = _result_file(job_id), str(job_folder(job_id) / "log.txt")
        # What a job wrote while Slurm was killing its tests would blame the package.
        if state in ("COMPLETED", _FORGOTTEN) and path.exists():
            return Result.read(files.read_bytes(path, limits.RESULT_BYTES), job_id)
        if state in _OUT_OF_TIME:
            return Result(
                job=job_id, status="timeout", error="Slurm's time limit ended it.", log=log
            )
        if state in (*_CUT_SHORT, _FORGOTTEN):
            why = f"Slurm's job {handle} left no result, and is {state.lower()}."
            return Result.infra(job_id, why).model_copy(update={"log": log})
        return None  # it waits or runs, or a shared file system has yet to show its result

    def cancel(self, handle: str) -> None:
        if handle != _FORGOTTEN:
            _slurm("scancel", "--quiet", handle)

    def _queue(self) -> dict[str, tuple[str, str]]:
        if time.monotonic() - self._listed_at > _QUEUE_FRESH_SECONDS:
            flags = ["--noheader", "--all", "--states=all", "--sort=i", "--format=%i %T %j"]
            rows = _slurm("squeue", f"--user={getpass.getuser()}", *flags).split("\n")
            fields = (row.split(" ", 2) for row in rows if row.count(" ") > 1)
            self._listed = {name: (handle, state) for handle, state, name in fields}
            self._listed_at = time.monotonic()
        return self._listed


def _name(job_id: str) -> str:
    return f"lockstep-{job_id}"


def _result_file(job_id: str) -> Path:
    return job_folder(job_id) / "slurm-result.json"


def _slurm(*command: str) -> str:
    try:
        # A job gets the variables of its `sbatch`.
        done = subprocess.run(
            command,
            env=process.tokenless_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
        )
    except FileNotFoundError:
        remedy = "Run lockstep on a login node of the cluster."
        raise BadInput(f"A `slurm` runner needs {command[0]} on PATH.", remedy) from None
    except subprocess.TimeoutExpired:
        raise Unavailable(f"{command[0]} gave no answer in {_ANSWER_SECONDS} s.") from None
    if done.returncode:
        raise Unavailable(" ".join(done.stderr.split()) or f"{command[0]} failed.")
    return done.stdout
