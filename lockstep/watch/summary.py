"""What one run of the watcher found."""

from dataclasses import dataclass, field
from typing import NamedTuple

from lockstep.errors import LockstepError
from lockstep.forge.objects import Commit
from lockstep.journal.watch import Traced, Tried
from lockstep.rollout.status import RolloutStatus
from lockstep.watch.health import Health
from lockstep.watch.release_policy import Exclusion, ReleaseGroup


class Cap(NamedTuple):
    group: ReleaseGroup
    exclusion: Exclusion
    set_by: Commit | None
    tried: Tried | None
    untried: str = ""  # why, unless its jobs are merely out


@dataclass
class WatchSummary:
    stale: str | None = None
    healths: list[Health] = field(default_factory=list)
    traced: list[Traced] = field(default_factory=list)
    waiting: list[tuple[ReleaseGroup, str]] = field(default_factory=list)
    caps: list[Cap] = field(default_factory=list)
    rollouts: dict[str, RolloutStatus] = field(default_factory=dict)
    errors: list[tuple[str, LockstepError]] = field(default_factory=list)


class News(NamedTuple):
    """It is told when `state` is not what was last told of `subject`."""

    subject: str
    state: str
    text: str
    patch: str = ""
    needs_a_person: bool = False
