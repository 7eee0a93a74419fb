"""The results that a round knows: those of its own build's jobs, and baselines of earlier ones."""

from collections.abc import Callable, Mapping

from lockstep.job.document import Result
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.tasks import JobRequest, Pending
from lockstep.session.session import Session


class FileResultStore(ResultStore):
    """It takes nothing from the agent's own cache of results."""

    def __init__(
        self,
        session: Session,
        results: Mapping[str, Result],
        earlier: Callable[[str], Result | None],
    ) -> None:
        """`earlier` gives a kept baseline, by its key."""
        super().__init__(session, journaled=False)
        self.known, self.fresh, self._earlier = dict(results), set(results), earlier
        self.baselines: set[str] = set()  # the keys that were asked for as one

    def result(self, wanted: JobRequest, run: int = 0) -> Pending[Result]:
        """A kept result is a baseline's first run, and never a candidate's."""
        if wanted.is_baseline:
            self.baselines.add(key := wanted.job.key)
            if kept := self._earlier(key):
                if not run:
                    self.used[f"{key}-kept"] = wanted, kept
                    return kept
                run -= 1
        return (yield from super().result(wanted, run))

    def find(self, job_id: str, shared: bool = False) -> Result | None:
        return self.known.get(job_id)
