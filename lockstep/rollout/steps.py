"""The things that a sync can do. Each names what it expects to find, and can be done twice."""

from dataclasses import dataclass

from lockstep.forge.pulls import MergeMethod, Pull
from lockstep.journal.journal import Entry
from lockstep.julia.pins import Pin
from lockstep.plan.plan import NextRelease
from lockstep.rollout.gate import Intent


@dataclass(frozen=True)
class Text:
    title: str
    body: str


@dataclass(frozen=True)
class Note:
    """Writes to the journal alone."""

    repo: str
    entry: Entry

    def __str__(self) -> str:
        return f"note in the journal: {self.entry.folder}"


@dataclass(frozen=True)
class Reserve:
    """Settles where the branch goes, forking if there is no right to push."""

    repo: str
    changed: dict[str, str]

    def __str__(self) -> str:
        return "choose where to push"


@dataclass(frozen=True)
class Push:
    repo: str
    branch: str
    commit: str | None  # None deletes the branch
    expected: str | None
    why: str
    after: tuple[Pin, ...] = ()  # its pins on lockstep's other branches, which go first

    def __str__(self) -> str:
        return (
            f"push {self.commit[:7]} to {self.branch}: {self.why}"
            if self.commit
            else f"delete {self.branch}: {self.why}"
        )


@dataclass(frozen=True)
class OpenPull:
    repo: str
    branch: str
    base: str
    text: Text
    draft: bool

    def __str__(self) -> str:
        return f'open a {"draft " * self.draft}pull request, "{self.text.title}"'


@dataclass(frozen=True)
class EditPull:
    repo: str
    pull: Pull
    text: Text

    def __str__(self) -> str:
        return f"update the description of {self.pull.url}"


@dataclass(frozen=True)
class SetDraft:
    repo: str
    pull: Pull
    draft: bool

    def __str__(self) -> str:
        return f"mark {self.pull.url} as {'a draft' if self.draft else 'ready'}"


@dataclass(frozen=True)
class ClosePull:
    repo: str
    pull: Pull
    why: str  # becomes a comment

    def __str__(self) -> str:
        return f"close {self.pull.url}: {self.why}"


@dataclass(frozen=True)
class MergePull:
    repo: str
    pull: Pull
    method: MergeMethod | None  # None leaves it to the merge queue
    intent: Intent

    def __str__(self) -> str:
        return f"{'merge' if self.method else 'queue'} {self.pull.url} at {self.intent.head[:7]}"


@dataclass(frozen=True)
class Dequeue:
    repo: str
    pull: Pull

    def __str__(self) -> str:
        return f"take {self.pull.url} out of the merge queue"


@dataclass(frozen=True)
class Advance:
    """Moves the default branch forward, where the repository opted in."""

    repo: str
    commit: str
    why: str
    intent: Intent

    def __str__(self) -> str:
        return f"move {self.intent.branch} to {self.commit[:7]}: {self.why}"


@dataclass(frozen=True)
class Register:
    repo: str
    release: NextRelease
    intent: Intent

    def __str__(self) -> str:
        name, version = self.release.name, self.release.version
        return f"ask Registrator for {name} {version} at {self.intent.head[:7]}"


Step = (
    Note
    | Reserve
    | Push
    | OpenPull
    | EditPull
    | SetDraft
    | ClosePull
    | MergePull
    | Dequeue
    | Advance
    | Register
)
