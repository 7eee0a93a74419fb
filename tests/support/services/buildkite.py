"""A Buildkite with one pipeline, workflows/buildkite.yml, and an agent that runs its commands."""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path

import yaml
from jsonschema.validators import validator_for

from lockstep.host import paths
from tests.support.services.standin import Refusal, Response, Run, StandIn, without_tokens

ORGANIZATION, TOKEN, AGENT_TOKEN = "toys", "bkua_stand_in", "agent-secret"
_BUILDS = f"/v2/organizations/{ORGANIZATION}/pipelines/lockstep/builds"
_ROUTES = {
    "create": ("POST", ""),
    "list": ("GET", ""),
    "get": ("GET", r"/(\d+)"),
    "cancel": ("PUT", r"/(\d+)/cancel"),
    "artifacts": ("GET", r"/(\d+)/artifacts"),
    "download": ("GET", r"/(\d+)/jobs/job/artifacts/([\w.]+)/download"),
}
_FIELDS = {"commit", "branch", "message", "env", "meta_data", "ignore_pipeline_branch_filters"}
_STATES = {None: "scheduled", "success": "passed", "failure": "failed", "cancelled": "canceled"}
_AGENT = '#!/bin/sh\n[ "$*" = "pipeline upload --no-interpolation" ] && cat > uploaded.json\n'


@cache
def _validator():
    file = resources.files("check_jsonschema") / "builtin_schemas/vendor/buildkite.json"
    schema = json.loads(file.read_bytes())
    return validator_for(schema)(schema)


def validated(pipeline):
    """A pipeline's steps, once it has passed Buildkite's own schema."""
    _validator().validate(pipeline)
    return pipeline["steps"]


def run_step(step, folder, env):
    """As an agent does. Gives whether it passed, and its artifacts by path."""
    env = (
        without_tokens()
        | {"BUILDKITE": "true", "BUILDKITE_AGENT_ACCESS_TOKEN": AGENT_TOKEN}
        | env
        | step.get("env", {})
    )
    done = subprocess.run(["bash", "-e", "-c", step["command"]], cwd=folder, env=env)
    found = (path for pattern in step.get("artifact_paths", []) for path in folder.glob(pattern))
    return not done.returncode, {str(path.relative_to(folder)): path.read_bytes() for path in found}


@dataclass(kw_only=True, eq=False)
class Build(Run):
    branch: str
    env: dict
    step: dict
    source: str = "api"
    blocked: bool = False

    def artifact_path(self, name):
        """Where the step leaves `name`: result.json or job.log."""
        return next(p for p in self.step["artifact_paths"] if Path(p).suffix == Path(name).suffix)

    def run_pipeline(self, env):
        """Executes the shipped pipeline's command, then the step that it uploads."""
        (first,) = validated(
            yaml.safe_load((paths.shipped("workflows") / "buildkite.yml").read_text())
        )
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "buildkite-agent").write_text(_AGENT)
            (folder / "buildkite-agent").chmod(0o755)
            env = self.env | env | {"PATH": f"{folder}:{env.get('PATH', os.environ['PATH'])}"}
            assert run_step(first, folder, env)[0]
            (step,) = validated(json.loads((folder / "uploaded.json").read_text()))
            passed, uploaded = run_step(step, folder, env)
        names = {self.artifact_path(name): name for name in ("result.json", "job.log")}
        self.end(
            "success" if passed else "failure", {names[p]: data for p, data in uploaded.items()}
        )


class BuildkiteStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.environment = {"BUILDKITE_API_URL": self.url, "BUILDKITE_API_TOKEN": TOKEN}

    def classify(self, request):
        request.operation, request.is_write = self._route(request)[0], request.method != "GET"

    def _route(self, request):
        for name, (method, path) in _ROUTES.items():
            if method == request.method and (match := re.fullmatch(_BUILDS + path, request.path)):
                return name, match.groups()
        return "", ()

    def answer(self, request):
        if request.path.startswith("/storage/"):
            assert "authorization" not in request.headers, "a token was sent to the artifact store"
            number, name = request.path.split("/")[2:]
            return Response(200, self.runs[int(number) - 1].files[name])
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            raise Refusal(401, "Authentication required.")
        name, parts = self._route(request)
        if not name or (parts and int(parts[0]) > len(self.runs)):
            raise Refusal(404, "Not Found")
        with self.lock:
            build = [self.runs[int(parts[0]) - 1]] if parts else []
            return getattr(self, f"_{name}")(request, *build, *parts[1:])

    def limited(self, seconds, **_):
        return Response.of(
            429, {"message": "Rate limit exceeded"}, {"RateLimit-User-Reset": seconds}
        )

    def _create(self, request):
        body = request.json
        assert body.keys() <= _FIELDS
        if not {"commit", "branch"} <= body.keys():
            raise Refusal(422, "Validation Failed", "commit and branch are required")
        # As JuliaGPU's pipelines do, it filters branches and cancels a branch's older builds.
        if body["branch"] != "main" and not body.get("ignore_pipeline_branch_filters"):
            raise Refusal(422, "Branches have been disabled for this pipeline")
        for older in self.runs:
            if older.branch == body["branch"]:
                older.end("cancelled")
        (step,) = validated(json.loads(body["env"]["LOCKSTEP_PIPELINE"]))
        number = len(self.runs) + 1
        url = f"{self.url}/{ORGANIZATION}/lockstep/builds/{number}"
        packed = step["env"]["LOCKSTEP_JOB"]
        self.start(
            Build(
                number=number,
                url=url,
                packed=packed,
                branch=body["branch"],
                env=body["env"],
                step=step,
            )
        )
        return Response.of(201, _shape(self.runs[-1]))

    def _list(self, request):
        builds = [b for b in self.runs[::-1] if request.query.get("branch", b.branch) == b.branch]
        return Response.of(200, *self.page(request, [_shape(each) for each in builds]))

    def _get(self, request, build):
        return Response.of(200, _shape(build))

    def _cancel(self, request, build):
        if build.outcome:
            raise Refusal(422, "Build can't be canceled because it's already finished.")
        build.end("cancelled")
        return Response.of(200, _shape(build))

    def _artifacts(self, request, build):
        artifacts = [
            {"id": name, "job_id": "job", "path": build.artifact_path(name), "state": "finished"}
            for name in build.files
        ]
        return Response.of(200, *self.page(request, artifacts))

    def _download(self, request, build, name):
        return Response(302, headers={"Location": f"{self.url}/storage/{build.number}/{name}"})


def _shape(build):
    about = {"number": build.number, "web_url": build.url, "branch": build.branch}
    return about | {
        "state": _STATES[build.outcome],
        "blocked": build.blocked,
        "source": build.source,
    }
