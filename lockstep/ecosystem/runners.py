"""A manifest's `runners`: the settings of each place that runs jobs."""

import platform
from typing import Literal

from pydantic import Field, JsonValue

from lockstep.yamlfile import Seconds, Section, Text, Texts


class RunnerSettings(Section):
    kind: Literal["local", "actions", "buildkite"]
    max_jobs: int | None = Field(None, gt=0)
    deadline: Seconds = 6 * 3600.0
    # GitHub Actions
    repo: str | None = None
    workflow: str = "lockstep-job.yml"
    labels: Texts = ("ubuntu-latest",)
    # Buildkite
    organization: str | None = None
    pipeline: str = "lockstep"
    queue: Text | None = None
    tags: dict[str, Text] = Field(default={})

    @property
    def is_local(self) -> bool:
        return self.kind == "local"

    def hardware(self) -> dict[str, JsonValue]:
        """What of these settings can decide a job's outcome, and so belongs in its key."""
        chosen = self.model_dump(mode="json", include={"kind", "labels", "queue", "tags"})
        if self.is_local:
            chosen["platform"] = [platform.system(), platform.machine()]
        return chosen


ActionsSettings = BuildkiteSettings = RunnerSettings
LOCAL = RunnerSettings(kind="local")
CONTROL_WORKFLOW = RunnerSettings(kind="actions")
