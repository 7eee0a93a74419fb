"""A manifest's `runners`: the settings of each kind of place that runs jobs."""

import logging
import platform
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue

from lockstep.english import listed
from lockstep.errors import did_you_mean
from lockstep.faults import described
from lockstep.yamlfile import OneOrMore, Seconds, Section, Text, Texts

log = logging.getLogger(__name__)


class _Settings(Section):
    model_config = ConfigDict(json_schema_extra={"required": ["kind"]})
    is_local: ClassVar[bool] = False
    shares_files: ClassVar[bool] = False  # its jobs see this machine's cache
    _IN_KEY: ClassVar[set[str]] = set()

    max_jobs: int | None = Field(None, gt=0)
    deadline: Seconds = 6 * 3600.0

    def hardware(self) -> dict[str, JsonValue]:
        """What of these settings can decide a job's outcome, and so belongs in its key."""
        return self.model_dump(mode="json", include={"kind", *self._IN_KEY})


class LocalSettings(_Settings):
    is_local = shares_files = True

    kind: Literal["local"] = "local"

    def hardware(self) -> dict[str, JsonValue]:
        return super().hardware() | {"platform": [platform.system(), platform.machine()]}


class ActionsSettings(_Settings):
    _IN_KEY = {"repo", "labels"}

    kind: Literal["actions"] = "actions"
    repo: str | None = None
    workflow: str = "lockstep-job.yml"
    labels: Texts = ("ubuntu-latest",)


class BuildkiteSettings(_Settings):
    _IN_KEY = {"organization", "queue", "tags", "plugins"}

    kind: Literal["buildkite"] = "buildkite"
    organization: str | None = None
    pipeline: str = "lockstep"
    queue: Text | None = None
    tags: dict[str, Text] = Field(default={})
    plugins: Annotated[tuple[str | dict[str, JsonValue], ...], OneOrMore] = ()

    @property
    def agents(self) -> dict[str, str]:
        return ({"queue": self.queue} if self.queue else {}) | self.tags


class SlurmSettings(_Settings):
    shares_files = True
    _IN_KEY = {"partition", "gres", "options"}

    kind: Literal["slurm"] = "slurm"
    partition: Text | None = None
    gres: Text | None = None
    options: Texts = ()  # further arguments of `sbatch`


_AnyKind = LocalSettings | ActionsSettings | BuildkiteSettings | SlurmSettings
_KINDS: dict[str, type[_AnyKind]] = {each().kind: each for each in get_args(_AnyKind)}


def _of_its_kind(data: Any) -> _AnyKind:
    """Pydantic's own tagged union would put the kind into the path of each error."""
    if isinstance(data, _AnyKind):
        return data
    kind = data.get("kind") if isinstance(data, dict) else None
    if not isinstance(kind, str) or kind not in _KINDS:
        hint = did_you_mean(str(kind), _KINDS) or f"The kinds are {listed(_KINDS)}."
        problem = f"{described(kind)} is not a" if kind else "a runner needs a"
        raise ValueError(f"{problem} `kind`. {hint}")
    # Format 1 lets a runner have the keys of another kind.
    foreign = {key for each in _KINDS.values() for key in each.model_fields if key in data}
    if foreign := foreign - _KINDS[kind].model_fields.keys():
        log.warning("A runner of the kind %s ignores %s.", kind, listed(sorted(foreign)))
    return _KINDS[kind].model_validate({k: v for k, v in data.items() if k not in foreign})


RunnerSettings = Annotated[_AnyKind, BeforeValidator(_of_its_kind)]

LOCAL = LocalSettings()
CONTROL_WORKFLOW = ActionsSettings()
