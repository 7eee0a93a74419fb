"""What GitHub holds, as plain values. A repository is named by its URL."""

from dataclasses import dataclass, field
from typing import Literal

TITLE_CHARACTERS = 256
DESCRIPTION_CHARACTERS = 140

MergeMethod = Literal["merge", "squash", "rebase"]
StatusState = Literal["pending", "success", "failure", "error"]


@dataclass(frozen=True)
class Pull:
    repo: str
    number: int
    url: str
    title: str
    body: str
    author: str
    state: Literal["open", "closed", "merged"]
    draft: bool
    head_sha: str
    head_branch: str
    head_repo: str  # "" once the fork is deleted
    base_branch: str
    merge_sha: str | None = None  # only once merged
    node_id: str = field(default="", compare=False, repr=False)  # its name in GraphQL


@dataclass(frozen=True)
class Mergeability:
    """What GitHub knows of an open pull request, beside its checks."""

    # Whether its head arrived while it was a draft. None where GitHub does not say.
    was_pushed_as_draft: bool | None = False
    needs_review: bool = False
    has_queue: bool = False
    is_queued: bool = False
    was_dequeued: bool = False  # since its head arrived


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str
    created: float  # seconds since the epoch
    edited: bool
    url: str


@dataclass(frozen=True)
class Issue:
    repo: str
    number: int
    url: str
    title: str
    body: str
    author: str
    open: bool


@dataclass(frozen=True)
class Status:
    state: StatusState
    description: str
    url: str = ""

    def __post_init__(self) -> None:
        # Cut here, so that a status that is wanted equals the one that GitHub kept.
        if len(self.description) > DESCRIPTION_CHARACTERS:
            cut = self.description[: DESCRIPTION_CHARACTERS - 1]
            object.__setattr__(self, "description", f"{cut}…")
