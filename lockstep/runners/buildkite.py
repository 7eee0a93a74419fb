"""Jobs as builds of a Buildkite pipeline. A handle is the build's URL."""

import json
import os
from typing import Any

import requests

from lockstep import limits
from lockstep.ecosystem.runners import BuildkiteSettings
from lockstep.errors import Unavailable
from lockstep.forge.web import REQUEST_SECONDS, Refused, Reply, Service, token_in
from lockstep.host import paths
from lockstep.host.download import download
from lockstep.job.document import Job, Result
from lockstep.julia import channels, toolchain
from lockstep.julia.version import dotted
from lockstep.runners import shipping

# The step travels in a variable, and Linux starts no program with one of 128 KiB.
STEP_CHARACTERS = 120_000
RESULTS = "lockstep-results"

# Any other state, even one that is new to lockstep, is a build that may yet give a result.
_ENDED = {"passed", "failed", "canceled", "skipped", "not_run", "blocked", "waiting_failed"}
_REMEDIES = {
    401: "Set BUILDKITE_API_TOKEN to a token that is still valid.",
    403: "The token needs read_builds, write_builds and read_artifacts.",
    404: "Check the runner's `organization` and `pipeline`.",
}
# Without a checkout the agent does not clean its folder, so the step does. The job's code must not
# get the agent's token, with which it could add steps on any queue. Packages that see
# BUILDKITE call the agent, and without the token that error would hide their own.
_COMMAND = f"""\
set -eu
rm -rf {RESULTS}
mkdir {RESULTS}
unset BUILDKITE BUILDKITE_AGENT_ACCESS_TOKEN BUILDKITE_AGENT_JOB_API_TOKEN
{{install}}
"$tools/bin/lockstep" job run --from-env LOCKSTEP_JOB \\
  --result "{RESULTS}/$LOCKSTEP_ID.json" --log "{RESULTS}/$LOCKSTEP_ID.log"
"""


def installing() -> str:
    """Commands that install $LOCKSTEP_INSTALL as $tools/bin/lockstep, until the step ends."""
    script = (paths.shipped("workflows") / "install.sh").read_text("utf-8")
    return f"""\
tools=$(mktemp -d "${{TMPDIR:-/tmp}}/lockstep.XXXXXX")
trap 'rm -rf "$tools"' EXIT
cat > "$tools/install.sh" <<'SCRIPT'
{script}SCRIPT
sh "$tools/install.sh" "$tools" "$LOCKSTEP_INSTALL"\
"""


def step(job: Job, settings: BuildkiteSettings, source: str) -> dict[str, Any]:
    """The step that runs `job`, to be uploaded with `--no-interpolation`."""
    described = {
        "label": job.label,
        "key": f"lockstep-{job.id}",
        **({"agents": settings.agents} if settings.agents else {}),
        **({"plugins": _plugins(job, settings)} if settings.plugins else {}),
        "checkout": {"skip": True},
        "timeout_in_minutes": shipping.minutes(settings),
        "env": {
            "LOCKSTEP_ID": job.id,
            "LOCKSTEP_INSTALL": shipping.requirement(source, job),
            "LOCKSTEP_JOB": job.packed(),
        },
        "command": _COMMAND.format(install=installing()),
        "artifact_paths": [f"{RESULTS}/{job.id}.json", f"{RESULTS}/{job.id}.log"],
    }
    shipping.check_size(job, len(json.dumps(described)), STEP_CHARACTERS, "Buildkite")
    return described


def _plugins(job: Job, settings: BuildkiteSettings) -> Any:
    """With `{{julia}}` as the job's Julia, in the words of the plugin JuliaCI/julia."""
    julia = job.environment.julia if job.environment else toolchain.DEFAULT
    if channel := channels.channel(julia):
        number = str(channel.exact or dotted(channel.numbers))
        julia = f"{number}-nightly".lstrip("-") if channel.stage == "nightly" else number
    return json.loads(json.dumps(settings.plugins).replace("{{julia}}", json.dumps(julia)[1:-1]))


class BuildkiteRunner:
    def __init__(self, settings: BuildkiteSettings, install: str | None) -> None:
        self._settings, self._source = settings, shipping.source(install)
        url = os.environ.get("BUILDKITE_API_URL", "").rstrip("/") or "https://api.buildkite.com"
        self._service = Service("Buildkite", url, _rate_limit, _REMEDIES)
        self._builds = (
            f"/v2/organizations/{settings.organization}/pipelines/{settings.pipeline}/builds"
        )

    def submit(self, job: Job, *, is_baseline: bool = False) -> str:
        build = {
            "commit": "HEAD",
            "branch": _branch(job.id),
            "message": f"lockstep {job.id}",
            "ignore_pipeline_branch_filters": True,
            "env": {
                "LOCKSTEP_PIPELINE": json.dumps(
                    {"steps": [step(job, self._settings, self._source)]}
                ),
                # The branch does not exist: this is for an agent too old to skip the checkout.
                "BUILDKITE_REFSPEC": "HEAD",
            },
        }
        return str(self._request("POST", "", body=build).json["web_url"])

    def find(self, job_id: str) -> str | None:
        # By branch, not by meta-data, which any job of the pipeline may set.
        builds = self._request("GET", "", query={"branch": _branch(job_id)}).json
        return next((str(each["web_url"]) for each in builds if each["source"] == "api"), None)

    def result(self, handle: str, job_id: str) -> Result | None:
        build = self._request("GET", _path(handle)).json
        if build["state"] not in _ENDED:
            return None
        listed = self._request("GET", f"{_path(handle)}/artifacts", query={"per_page": 100}).json
        wanted = f"{RESULTS}/{job_id}.json", "finished"
        if artifacts := [each for each in listed if (each["path"], each["state"]) == wanted]:
            result = self._read(handle, artifacts[-1], job_id)
        else:
            state = "blocked" if build["blocked"] else build["state"]
            result = Result.infra(job_id, f"The build ended ({state}) without a result.")
        return shipping.from_run(result, handle)

    def cancel(self, handle: str) -> None:
        try:
            self._request("PUT", f"{_path(handle)}/cancel")
        except Refused as error:
            if error.status != 422:  # it had ended
                raise

    def _read(self, handle: str, artifact: Any, job_id: str) -> Result:
        path = f"{_path(handle)}/jobs/{artifact['job_id']}/artifacts/{artifact['id']}/download"
        data = download(self._request("GET", path).headers["location"], limits.RESULT_BYTES)
        return (
            Result.infra(job_id, shipping.OVERSIZED) if data is None else Result.read(data, job_id)
        )

    def _request(self, verb: str, path: str, *, query: Any = None, body: Any = None) -> Reply:
        if not (token := token_in(os.environ, "BUILDKITE_API_TOKEN")):
            raise Unavailable("A Buildkite runner needs a token.", "Set BUILDKITE_API_TOKEN.")

        def send() -> Reply:
            response = requests.request(
                verb,
                self._service.url + self._builds + path,
                params=query,
                json=body,
                headers={"Authorization": f"Bearer {token}"},
                timeout=REQUEST_SECONDS,
                allow_redirects=False,
            )
            return Reply(response.status_code, response.headers, response.text)

        what = f"{verb} {self._builds}{path}"
        return self._service.ask(what, send, token=token, repeatable=verb == "GET")


def _branch(job_id: str) -> str:
    # Pipelines commonly cancel the older builds of a branch, so each job has its own.
    return f"lockstep/job-{job_id}"


def _path(handle: str) -> str:
    return f"/{handle.rpartition('/')[2]}"


def _rate_limit(reply: Reply) -> float | None:
    if reply.status != 429:
        return None
    resets = (reply.headers.get(name, "") for name in ("ratelimit-user-reset", "ratelimit-reset"))
    return max((int(each) for each in resets if each.isdigit()), default=60)
