"""All that was observed of a rollout. Deciding needs nothing else."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lockstep.errors import LockstepError
from lockstep.forge.git import Commit
from lockstep.forge.pulls import Checks, Pull
from lockstep.julia.pins import Pin
from lockstep.plan.manifest import Repo
from lockstep.plan.plan import NextRelease
from lockstep.rollout.entries import Confirmed, Opened, Registered, Started
from lockstep.rollout.outcome import Outcome

Stage = Literal["proposed", "merged", "released", "abandoned"]


class Upstream(NamedTuple):
    """A bump, or a package between, that dependents may have to wait for."""

    name: str
    version: str
    stage: Stage
    where: str = ""  # its pull request or branch, while it is proposed

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()


class Branch(NamedTuple):
    url: str
    tip: str
    commits: tuple[Commit, ...]  # those that the default branch lacks, newest first
    is_current: bool  # it has all of the default branch

    @property
    def is_ours(self) -> bool:
        return all(commit.is_ours for commit in self.commits)


@dataclass(frozen=True)
class Proposals:
    """What stands in a repository towards the rollout: lockstep's branch, and pull requests."""

    opened: Opened | None = None
    branch: Branch | None = None
    pull: Pull | None = None  # lockstep's own, the latest
    adopted: Pull | None = None  # someone else's, which makes the bump
    is_adoption_noted: bool = False
    is_trusted: bool = True  # whether the adopted code may be run
    conflict: str = ""  # why a person's commits do not go onto the default branch
    was_deleted: bool = False  # the branch, unmerged
    is_push_noted: bool = True
    was_readied: bool = False

    @property
    def open_pull(self) -> Pull | None:
        return next((p for p in (self.adopted, self.pull) if p and p.state == "open"), None)


class Owed(NamedTuple):
    """A release that this repository still has to make."""

    release: NextRelease
    is_awaited: bool  # by another repository of the rollout
    is_announced: bool  # the default branch has that version, and its siblings are released
    asked: Registered | None = None
    refusal: str = ""  # Registrator's


@dataclass(frozen=True)
class RepoSnapshot:
    name: str
    wave: int
    settings: Repo
    is_hosted: bool = False
    confirmed: Confirmed | None = None
    error: LockstepError | None = None
    outcome: Outcome | None = None  # None where there is nothing to test yet
    proposals: Proposals = field(default_factory=Proposals)
    checks: Checks | None = None  # on the open pull request, or else on the default branch
    desired: str | None = None  # the commit that lockstep's branch should be at
    changed: dict[str, str] = field(default_factory=dict)  # see Opened.changed
    pins: tuple[Pin, ...] = ()
    waits: tuple[Upstream, ...] = ()  # before it can be merged
    peers: tuple[Upstream, ...] = ()  # in its own cycle; only before it can be confirmed
    behind: tuple[str, ...] = ()  # repositories of earlier waves whose changes are not merged
    is_past: bool = False  # its bounds ask for a later version than the bump
    leaks: tuple[str, ...] = ()  # pins on the default branch
    owed: tuple[Owed, ...] = ()
    version_commit: str | None = None  # announces `to_release` on the default branch
    to_release: tuple[NextRelease, ...] = ()
    has_released: bool = False


@dataclass(frozen=True)
class Snapshot:
    started: Started
    time: float
    upstreams: tuple[Upstream, ...]
    repos: tuple[RepoSnapshot, ...]
