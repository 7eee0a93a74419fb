"""Jobs as runs of a dispatched GitHub Actions workflow. A handle is the run's URL."""

import io
import json
import time
import zipfile
from functools import cached_property
from itertools import islice

from lockstep import limits
from lockstep.ecosystem.runners import ActionsSettings
from lockstep.errors import Unavailable
from lockstep.forge.api import PAGE
from lockstep.forge.github import GitHub
from lockstep.forge.web import Refused
from lockstep.host.download import download
from lockstep.job.document import Job, Result
from lockstep.runners import shipping

INPUT_CHARACTERS = 65_535
SEARCHED_RUNS = 1_000  # GitHub lists no more
LISTING_SECONDS = 20


class ActionsRunner:
    def __init__(
        self, settings: ActionsSettings, install: str | None, repo: str, github: GitHub
    ) -> None:
        self._settings, self._source = settings, shipping.source(install)
        self._repo, self._api = repo, github.api
        self._workflow = f"/actions/workflows/{settings.workflow}"
        self._titles: dict[str, str] = {}  # of the runs listed so far, by URL
        self._takes_cache = True

    def submit(self, job: Job, *, is_baseline: bool = False) -> str:
        inputs = {
            "id": job.id,
            "job": job.packed(),
            "labels": json.dumps(self._settings.labels),
            "minutes": str(shipping.minutes(self._settings)),
            "install": shipping.requirement(self._source, job),
        }
        if job.task.sandbox:  # only then, since GitHub refuses an input that an older copy lacks
            inputs["sandbox"] = "true"
        if self._takes_cache:
            inputs["cache"] = shipping.cache_name(job, self._settings)
            # What needs the sandbox is a stranger's code, merged or not.
            inputs["trusted"] = "true" * (is_baseline and not job.task.sandbox)
        shipping.check_size(job, len(json.dumps(inputs)), INPUT_CHARACTERS, "GitHub Actions")
        body = {"ref": self._default_branch, "inputs": inputs, "return_run_details": True}
        try:
            reply = self._api.request("POST", self._repo, f"{self._workflow}/dispatches", body=body)
        except Refused as error:
            if error.status == 422 and self._takes_cache:  # an older copy, and it started no run
                self._takes_cache = False
                return self.submit(job, is_baseline=is_baseline)
            raise self._explained(error) from error
        return str(reply.json["html_url"]) if reply.text else self._once_listed(job)

    def find(self, job_id: str) -> str | None:
        try:
            self._list_new_runs()
        except Refused as error:
            raise self._explained(error) from error
        found = [url for url, title in self._titles.items() if title == f"lockstep {job_id}"]
        return max(found, key=_number, default=None)

    def result(self, handle: str, job_id: str) -> Result | None:
        path = f"/actions/runs/{_number(handle)}"
        run = self._api.get(self._repo, path)
        if run["status"] != "completed":
            return None
        artifacts = self._api.get(self._repo, f"{path}/artifacts", name="result")["artifacts"]
        if not artifacts:
            result = Result.infra(job_id, f"The run ended ({run['conclusion']}) without a result.")
        elif artifacts[0]["expired"]:
            result = Result.infra(job_id, "The run's result has expired.")
        else:
            result = self._read(artifacts[0]["id"], job_id)
        return shipping.from_run(result, handle)

    def cancel(self, handle: str) -> None:
        try:
            self._api.request("POST", self._repo, f"/actions/runs/{_number(handle)}/cancel")
        except Refused as error:
            if error.status != 409:  # it had ended
                raise

    @cached_property
    def _default_branch(self) -> str:
        return str(self._api.get(self._repo)["default_branch"])

    def _list_new_runs(self) -> None:
        """Reads until a page ends in a known run, so that only the first search is long."""
        # Anyone's pull request can start a run with any title. Only writers can dispatch.
        query = {"event": "workflow_dispatch"}
        runs = self._api.pages(self._repo, f"{self._workflow}/runs", "workflow_runs", **query)
        titles = {}
        for count, run in enumerate(islice(runs, SEARCHED_RUNS), 1):
            titles[run["html_url"]] = run["display_title"]
            if count % PAGE == 0 and run["html_url"] in self._titles:
                break
        self._titles = self._titles | titles

    def _once_listed(self, job: Job) -> str:
        """For a server that does not say which run it started."""
        for _ in range(LISTING_SECONDS // 2):
            time.sleep(self._api.service.pause(2))
            if handle := self.find(job.id):
                return handle
        raise Unavailable(f"GitHub does not list the run of {job.label} yet.", "Run again.")

    def _read(self, artifact: int, job_id: str) -> Result:
        link = self._api.request("GET", self._repo, f"/actions/artifacts/{artifact}/zip")
        zipped = download(link.headers["location"], limits.RESULT_BYTES)
        if zipped is None:
            return Result.infra(job_id, shipping.OVERSIZED)
        try:
            with (
                zipfile.ZipFile(io.BytesIO(zipped)) as archive,
                archive.open("result.json") as file,
            ):
                data = file.read(limits.RESULT_BYTES + 1)
        except Exception:  # each compression method has errors of its own
            return Result.infra(job_id, "The run's artifact holds no readable result.json.")
        return Result.read(data, job_id)

    def _explained(self, error: Refused) -> Refused:
        if error.status not in (404, 422):
            return error
        remedy = (
            f"Check that .github/workflows/{self._settings.workflow} in {self._repo} is "
            "this version's lockstep-job.yml, and is enabled."
        )
        return Refused(error.status, error.problem, remedy)


def _number(handle: str) -> int:
    return int(handle.rpartition("/")[2])
