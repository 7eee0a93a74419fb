"""Where a repository stands in a rollout."""

from enum import StrEnum

from lockstep.document import Document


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
