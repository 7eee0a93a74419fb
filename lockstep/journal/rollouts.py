"""The journal's entries about rollouts."""

import hashlib
from enum import StrEnum
from typing import Literal, TypedDict

from lockstep.document import Document
from lockstep.journal.journal import Entry


class State(StrEnum):
    NEEDS_ADAPTATION = "needs-adaptation"
    TESTING = "testing"
    AWAITING_MERGE = "awaiting-upstream-merge"
    AWAITING_RELEASE = "awaiting-release"
    READY = "ready"
    MERGED = "merged"
    RELEASED = "released"
    CONFIRMED = "confirmed"
    DECLINED = "declined"
    SUPERSEDED = "superseded"
    UNKNOWN = "unknown"

    @property
    def is_final(self) -> bool:
        return self in (State.CONFIRMED, State.SUPERSEDED)

    @property
    def words(self) -> str:
        return self.replace("-", " ")


class Row(Document):
    repo: str
    wave: int
    state: State
    reason: str
    next: str = ""  # the next move, where it is a person's
    pull: str | None = None  # a URL
    links: tuple[str, ...] = ()  # other addresses in its text, such as the registry's pull request


BRANCH_PREFIX = "lockstep/"


class Tracked(Document):
    spec: str  # a bump, as the command line takes it, that means the same on any machine
    packages: tuple[str, ...]


class Stamp(TypedDict):
    """The fields that every entry about a repository has."""

    time: float
    rollout: str
    repo: str


class _OfRollout(Entry):
    rollout: str

    @property
    def key(self) -> tuple[str, ...]:
        return (self.rollout,)


class Started(_OfRollout):
    folder = "rollouts"
    title: str
    upstreams: tuple[Tracked, ...]
    only: tuple[str, ...] | None = None  # repositories
    # Makes it a retreat: the bump is the last good release, and bounds are capped below this one.
    cap_below: str | None = None
    dependents: tuple[str, ...] = ()  # the repositories that it had to move when it began

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.rollout

    @property
    def version_branch(self) -> str:
        """Sets a version where the default branch is protected. `--name` cannot give this name."""
        return f"{self.branch}--version"

    @property
    def cap_title(self) -> str | None:
        return self.cap_below and f"Cap {self.upstreams[0].packages[0]} below {self.cap_below}"

    def moves(self, repo: str) -> bool:
        return self.only is None or repo in self.only

    def stamp(self, repo: str, time: float) -> Stamp:
        return Stamp(time=time, rollout=self.rollout, repo=repo)


class Ended(_OfRollout):
    folder = "ends"
    how: Literal["confirmed", "cancelled"]
    rows: tuple[Row, ...]


class Tracking(_OfRollout):
    folder = "tracking"
    repo: str  # a URL
    number: int
    url: str


class Shown(_OfRollout):
    """What the tracking issue was last made to say, so that a quiet sync need not read it."""

    folder = "shown"
    edition: int
    digest: str

    @property
    def key(self) -> tuple[str, ...]:
        return self.rollout, str(self.edition)


class Seen(_OfRollout):
    """Where an upstream's branch was. Branches are often deleted as they are merged."""

    folder = "seen"
    spec: str
    commit: str

    @property
    def key(self) -> tuple[str, ...]:
        return self.rollout, digest(self.spec), self.commit


class Landed(_OfRollout):
    """The commit with which an upstream's change reached its default branch."""

    folder = "landed"
    spec: str
    commit: str

    @property
    def key(self) -> tuple[str, ...]:
        return self.rollout, digest(self.spec)


class _OfRepo(_OfRollout):
    repo: str  # its name in the manifest

    @property
    def key(self) -> tuple[str, ...]:
        return self.rollout, self.repo


class Paired(_OfRepo):
    folder = "pairs"
    code: str  # a branch, URL#REV or pull request; or the name of the patch
    patch: bytes | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return self.rollout, self.repo, repr(self.time)


class Opened(_OfRepo):
    """Where the branch goes. Made before the first push, so that two tokens agree on one fork."""

    folder = "opened"
    head_repo: str
    changed: dict[str, str]  # the packages that the change touches, each with its last release


class Pushed(_OfRepo):
    """On a forge with no pull requests, this is how a deleted branch is known for an answer."""

    folder = "pushed"
    commit: str

    @property
    def key(self) -> tuple[str, ...]:
        return self.rollout, self.repo, self.commit


class _OfPull(_OfRepo):
    number: int

    @property
    def key(self) -> tuple[str, ...]:
        return self.rollout, self.repo, str(self.number)


class Adopted(_OfPull):
    folder = "adopted"


class Closed(_OfPull):
    """lockstep closed it, so that was nobody's answer. If it is open again, a person wants it."""

    folder = "closed"


class Readied(_OfPull):
    """lockstep took it out of draft, or put it back. If it is otherwise now, a person did that."""

    folder = "readied"
    edition: int
    is_ready: bool
    draft_head: str | None = None  # the head that it had when lockstep took it out of draft

    @property
    def key(self) -> tuple[str, ...]:
        return *super().key, str(self.edition)


class Releasing(_OfRepo):
    folder = "releasing"
    package: str
    version: str

    @property
    def key(self) -> tuple[str, ...]:
        return self.rollout, self.repo, self.package


class Registered(Releasing):
    """Registrator was asked, on this commit."""

    folder = "registered"
    commit: str
    edition: int = 0  # a rollout may have to ask for a later version too

    @property
    def key(self) -> tuple[str, ...]:
        return *super().key, *[str(self.edition)] * bool(self.edition)


class Confirmed(_OfRepo):
    folder = "confirmed"
    commit: str
    row: Row


class Approval(Entry):
    """Someone with write access let this very commit of a fork be run."""

    folder = "approvals"
    commit: str
    by: str

    @property
    def key(self) -> tuple[str, ...]:
        return (self.commit,)


class Lease(Entry):
    """The right to make one write that GitHub would gladly repeat, such as a comment."""

    folder = "turns"
    what: str
    turn: int
    by: str

    @property
    def key(self) -> tuple[str, ...]:
        return digest(self.what), str(self.turn)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
