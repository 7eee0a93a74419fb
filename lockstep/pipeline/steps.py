"""A round's jobs as Buildkite's steps or as a matrix for GitHub Actions, within their limits."""

import json
import os
import shlex
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar

from lockstep.ecosystem.runners import ActionsSettings, BuildkiteSettings, RunnerSettings
from lockstep.job.document import Job
from lockstep.runners import buildkite, shipping
from lockstep.runners.buildkite import RESULTS, STEP_CHARACTERS

STATE = "lockstep-state"
# Buildkite takes 500 an upload and 4,000 a build, some of which are not lockstep's.
UPLOAD_JOBS, BUILD_JOBS = 499, 3_500
MATRIX_JOBS = 256
MATRIX_CHARACTERS = 450_000  # a job's outputs may be 1 MB, as UTF-16
ROUND_MINUTES = 60

Step = dict[str, Any]

# With no result at all the download fails; the round then finds each one missing.
_ROUND = f"""\
set -eu
rm -rf {STATE} {RESULTS}
buildkite-agent artifact download '{STATE}/*/*' .
buildkite-agent artifact download '{RESULTS}/*.json' . || true
{{install}}
status=0
"$tools/bin/lockstep" {{arguments}} > "$tools/steps.json" || status=$?
[ -s "$tools/steps.json" ] || exit "$status"
buildkite-agent pipeline upload --no-interpolation < "$tools/steps.json"
"""


@dataclass(frozen=True)
class Buildkite:
    settings: ClassVar = BuildkiteSettings
    source: str
    ordinary: RunnerSettings  # where steps that need no special hardware run

    def step(self, job: Job, runner: RunnerSettings) -> Step:
        """A lost job is run again, so only the verdict may fail the build."""
        assert isinstance(runner, BuildkiteSettings)
        return buildkite.step(job, runner, self.source) | {"soft_fail": True}

    def room(self, steps: Sequence[Step], sent: int) -> int:
        return min(UPLOAD_JOBS, BUILD_JOBS - sent)

    def run_url(self) -> str:
        return os.environ.get("BUILDKITE_BUILD_URL", "")

    def going_on(self, steps: Sequence[Step], number: int, arguments: Sequence[str]) -> Step:
        """The jobs, and then round `number`, which `arguments` run."""
        uploader = filter(None, [os.environ.get("BUILDKITE_STEP_KEY")])
        following = {
            "label": f"lockstep round {number}",
            "key": f"lockstep-round-{number}",
            "depends_on": [*uploader, *(each["key"] for each in steps)],
            "allow_dependency_failure": True,
            "env": {"LOCKSTEP_INSTALL": shipping.requirement(self.source)},
            "command": _ROUND.format(
                install=buildkite.installing(), arguments=shlex.join(arguments)
            ),
            "artifact_paths": [f"{STATE}/{number}/*"],
        }
        return {"steps": [*steps, self._on_ordinary_agent(following)]}

    def ended(self, headline: str, report: str, code: int) -> Step:
        """A step of its own, so that the verdict cannot be lost in a pipe."""
        verdict = {
            "label": f"lockstep: {headline}",
            "key": "lockstep-verdict",
            "checkout": {"skip": True},
            "env": {"LOCKSTEP_REPORT": report[: STEP_CHARACTERS // 4]},
            "command": f"printenv LOCKSTEP_REPORT\nexit {code}\n",
        }
        return {"steps": [self._on_ordinary_agent(verdict)]}

    def _on_ordinary_agent(self, step: Step) -> Step:
        wanted = self.ordinary.agents if isinstance(self.ordinary, BuildkiteSettings) else {}
        agents = {"agents": wanted} if wanted else {}
        return step | agents | {"timeout_in_minutes": ROUND_MINUTES}


@dataclass(frozen=True)
class Actions:
    """workflows/lockstep-pipeline.yml spells out the rounds, and skips an empty matrix."""

    settings: ClassVar = ActionsSettings
    source: str

    def step(self, job: Job, runner: RunnerSettings) -> Step:
        assert isinstance(runner, ActionsSettings)
        packed = job.packed()
        shipping.check_size(job, len(packed), STEP_CHARACTERS, "GitHub Actions")
        return {
            "id": job.id,
            "label": job.label,
            "labels": runner.labels,
            "minutes": shipping.minutes(runner),
            "install": shipping.requirement(self.source, job),
            "job": packed,
            "cache": shipping.cache_name(job, runner),
        }

    def room(self, steps: Sequence[Step], sent: int) -> int:
        sizes = list(accumulate(len(json.dumps(each)) for each in steps[:MATRIX_JOBS]))
        return bisect_right(sizes, MATRIX_CHARACTERS)

    def run_url(self) -> str:
        names = ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID")
        parts = [os.environ.get(name) for name in names]
        return "{}/{}/actions/runs/{}".format(*parts) if all(parts) else ""

    def going_on(self, steps: Sequence[Step], number: int, arguments: Sequence[str]) -> Step:
        return {"include": steps}

    def ended(self, headline: str, report: str, code: int) -> Step:
        return {"include": []}


CIService = Buildkite | Actions
