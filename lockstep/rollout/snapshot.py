"""All that was observed of a rollout. Deciding needs nothing else."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lockstep.ecosystem.manifest import Repo
from lockstep.errors import LockstepError
from lockstep.forge.checks import Checks
from lockstep.forge.objects import Commit
from lockstep.forge.pulls import Pull
from lockstep.forge.registrator import Registration
from lockstep.journal.rollouts import Confirmed, Opened, Readied, Started
from lockstep.julia.pins import Pin
from lockstep.plan.plan import NextRelease
from lockstep.reverse_ci.outcome import Outcome
from lockstep.rollout.gate import Facts, Refusal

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
    has_peoples_code: bool = False  # that the default branch lacks; then only that is tested
    conflict: str = ""  # why a person's commits do not go onto the default branch
    declined: str = ""  # how a person said no
    retargeted: Refusal | None = None  # its own pull request goes into another branch now
    is_push_noted: bool = True
    readied: Readied | None = None  # the latest, of its own open pull request
    was_reopened: bool = False  # its own pull request, after lockstep had closed it

    @property
    def own_open_pull(self) -> Pull | None:
        return self.pull if self.pull and self.pull.state == "open" else None

    @property
    def open_pull(self) -> Pull | None:
        return next((p for p in (self.adopted, self.pull) if p and p.state == "open"), None)


class Owed(NamedTuple):
    """A release that this repository still has to make."""

    release: NextRelease
    is_awaited: bool  # by another repository of the rollout
    is_announced: bool  # the default branch has that version, and its siblings are released
    withdrawn: str = ""  # how a person took that version back
    registration: Registration | None = None  # None until Registrator is asked


class VersionPull(NamedTuple):
    """The pull request that sets the version, where the default branch is protected."""

    branch: Branch | None
    pull: Pull | None  # open, or ended by a person in a way that says no
    merge: Facts | None = None


@dataclass(frozen=True)
class RepoSnapshot:
    name: str
    wave: int
    settings: Repo
    is_hosted: bool = False
    confirmed: Confirmed | None = None
    error: LockstepError | None = None
    unapproved: str = ""  # a fork's pull request that its jobs would run
    outcome: Outcome | None = None  # None where there is nothing to test yet
    proposals: Proposals = field(default_factory=Proposals)
    checks: Checks | None = None  # on the open pull request, or else on the default branch
    desired: str | None = None  # the commit that lockstep's branch should be at
    changed: dict[str, str] = field(default_factory=dict)  # see Opened.changed
    keeps_code: bool = False  # `desired` holds the branch's code, which is not what was tested
    reruns_ci: bool = False  # `desired` only adds a commit for that
    pins: tuple[Pin, ...] = ()
    pinned_branches: tuple[Pin, ...] = ()  # those of them that point at lockstep's branches
    waits: tuple[Upstream, ...] = ()  # before it can be merged
    peers: tuple[Upstream, ...] = ()  # in its own cycle; only before it can be confirmed
    behind: tuple[str, ...] = ()  # repositories of earlier waves whose changes are not merged
    is_past: bool = False  # its bounds ask for a later version than the bump
    leaks: tuple[str, ...] = ()  # pins on the default branch
    stray_pins: tuple[str, ...] = ()  # there after a merge, and not lockstep's to drop
    clashes: tuple[str, ...] = ()  # project files that lockstep merged to test, and git cannot
    owed: tuple[Owed, ...] = ()
    version_commit: str | None = None  # announces `to_release` on the default branch
    to_release: tuple[NextRelease, ...] = ()
    has_released: bool = False
    main_pins: tuple[str, ...] = ()  # all that would go into a release, whoever made them
    version_pull: VersionPull | None = None
    # For the gate. Each is None where the repository has not opted in, or it is too early to ask.
    merge: Facts | None = None
    release: Facts | None = None

    @property
    def has_unmerged_change(self) -> bool:
        """Of one that could not be tested, assume so."""
        if self.confirmed or self.is_past:
            return False
        return not (self.outcome and self.outcome.change.is_empty)

    @property
    def proposes_what_was_tested(self) -> bool:
        """Whether a person who merged now would get the code and the bounds that passed."""
        pull, branch = self.proposals.open_pull, self.proposals.branch
        if self.proposals.adopted:
            return pull is not None
        head = (pull and pull.head_sha) if self.is_hosted else (branch and branch.tip)
        return head is not None and head == self.desired

    @property
    def lacks_pull(self) -> bool:
        return bool(self.is_hosted and self.desired and not self.proposals.open_pull)


@dataclass(frozen=True)
class Snapshot:
    started: Started
    time: float
    upstreams: tuple[Upstream, ...]
    repos: tuple[RepoSnapshot, ...]
    may_open: int  # how many more pull requests this sync may open

    @property
    def deferred(self) -> list[str]:
        """The repositories whose pull requests are left to a later sync."""
        return [repo.name for repo in self.repos if repo.lacks_pull][self.may_open :]
