"""Jobs on this machine, each in a `lockstep job run` of its own."""

import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from lockstep import limits
from lockstep.host import files, process
from lockstep.job.document import Job, Result
from lockstep.job.worker import job_folder

# A worker that is told to stop has this long to remove its scratch folder.
GRACE_SECONDS = 5


class _Worker(NamedTuple):
    tree: process.Tree
    result: Path
    said: IO[bytes]


class LocalRunner:
    """A handle is the job's id. No run outlives its runner, so none can be adopted by another."""

    def __init__(self) -> None:
        self._running: dict[str, _Worker] = {}
        self._ended: dict[str, Result] = {}

    def submit(self, job: Job) -> str:
        if job.id in self._running:
            return job.id
        folder = job_folder(job.id)
        files.write(folder / "job.json", job.model_dump_json(indent=2))
        # Another lockstep may be running the same job.
        result = folder / f"result-{uuid.uuid4().hex}.json"
        said = tempfile.TemporaryFile()  # noqa: SIM115
        # -P keeps the working directory, which may be anyone's checkout, off the import path.
        command = [sys.executable, "-P", "-m", "lockstep", "job", "run", str(folder / "job.json")]
        command += ["--result", str(result), "--log", str(folder / "log.txt"), "--attached"]
        streams = {"stdin": subprocess.PIPE, "stdout": said, "stderr": said}
        tree = process.Tree(command, process.tokenless_environment(), **streams)
        self._running[job.id] = _Worker(tree, result, said)
        return job.id

    def find(self, job_id: str) -> str | None:
        return job_id if job_id in self._running or job_id in self._ended else None

    def result(self, handle: str, job_id: str) -> Result | None:
        if handle in self._running:
            if self._running[handle].tree.root.poll() is None:
                return None
            self._collect(handle)
        return self._ended.get(handle) or Result.infra(
            job_id, "The lockstep that ran this job ended before it did."
        )

    def cancel(self, handle: str) -> None:
        self._stop([handle] if handle in self._running else [])

    def close(self) -> None:
        self._stop(list(self._running))

    def _stop(self, handles: list[str]) -> None:
        workers = [self._running[handle].tree.root for handle in handles]
        deadline = time.monotonic() + GRACE_SECONDS
        try:
            for worker in workers:
                worker.terminate()
            for worker in workers:
                with suppress(subprocess.TimeoutExpired):
                    worker.wait(deadline - time.monotonic())
        finally:
            for handle in handles:
                self._collect(handle)

    def _collect(self, job_id: str) -> None:
        tree, path, said = self._running.pop(job_id)
        tree.kill()
        assert tree.root.stdin
        with tree.root.stdin, said:
            if path.exists():
                with path.open("rb") as file:
                    self._ended[job_id] = Result.read(file.read(limits.RESULT_BYTES + 1), job_id)
                path.unlink()
                return
            said.seek(0)
            last = said.read().decode(errors="replace").strip().rpartition("\n")[2][:500]
        why = f"The worker ended with status {tree.root.returncode} and no result. {last}".strip()
        log = str(job_folder(job_id) / "log.txt")
        self._ended[job_id] = Result.infra(job_id, why).model_copy(update={"log": log})
