"""What the scheduler needs of a place that runs jobs."""

from typing import Protocol

from lockstep.job.document import Job, Result


class Runner(Protocol):
    """A run is named by a handle, which is text so that the journal can hold it.

    Each method raises `Unavailable` when it cannot tell, and sends no write twice.
    """

    def submit(self, job: Job, *, is_baseline: bool = False) -> str:
        """A baseline holds only merged code, so it may write what later jobs will read."""

    def find(self, job_id: str) -> str | None:
        """The run already made for this job, should the reply to `submit` have been lost."""

    def result(self, handle: str, job_id: str) -> Result | None:
        """None while it runs. A run that ended without a fitting result is `infra`."""

    def cancel(self, handle: str) -> None: ...
