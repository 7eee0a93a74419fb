"""The journal's entries about the schedule, and what they say of each default branch."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from pydantic import Field

from lockstep.ecosystem.manifest import Manifest
from lockstep.journal.culprit import Culprit
from lockstep.journal.journal import Entry, Journal
from lockstep.journal.rollouts import Confirmed, Started, digest
from lockstep.judge.finding import Standing

_BEATS_BEFORE_STALE = 6
_HOUR, _DAY = 3600, 86400


Line = Literal["main", "release"]  # a repository's default branch, or its latest release
Versions = Mapping[str, str]  # by UUID


class _Numbered(Entry):
    """Of two watchers that decide on the same journal, one gets the number."""

    number: int

    @property
    def key(self) -> tuple[str, ...]:
        return (str(self.number),)


class Heartbeat(_Numbered):
    """The schedule ran. Most runs write none, so that a quiet one leaves the journal alone."""

    folder = "heartbeats"


class Sighting(_Numbered):
    """Releases that no earlier run saw. A registry does not say when one was made."""

    folder = "sightings"
    releases: tuple[tuple[str, str], ...]  # UUID and version


class Chosen(_Numbered):
    """A rollout that the watcher begins. Any later run finishes beginning it."""

    folder = "chosen"
    started: Started
    supersedes: tuple[str, ...] = ()
    repairs: Culprit | None = Field(None, alias="mends")


class Notified(_Numbered):
    folder = "told"
    states: dict[str, str]  # a digest for each subject


class _OfRetest(Entry):
    repo: str
    line: Line = "main"
    edition: int

    @property
    def key(self) -> tuple[str, ...]:
        return self.repo, self.line, str(self.edition)


class Retest(_OfRetest):
    """What Pkg would have installed. Its jobs stay the same while the registry moves on."""

    folder = "retests"
    commit: str
    cells: dict[str, Versions]  # by label


class Retested(_OfRetest):
    folder = "retested"
    commit: str
    green: bool
    reason: str
    passed: tuple[str, ...] = ()  # labels
    failed: dict[str, str] = {}  # for each label, a digest of the symptoms


class Blamed(_OfRetest):
    """Why a cell of that retest began to fail, down to the release."""

    folder = "blamed"
    cell: str
    commit: str
    culprit: Culprit | None = None
    reason: str = ""  # why there is no culprit
    around: Versions = {}  # the other packages, as they were held

    @property
    def key(self) -> tuple[str, ...]:
        return *super().key, digest(self.cell)


class Traced(Entry):
    """The same, down to the commit."""

    folder = "traced"
    culprit: Culprit
    patches: dict[str, str]  # by registry

    @property
    def key(self) -> tuple[str, ...]:
        return self.culprit.key


class Tried(Entry):
    """What reverse CI said of releases before, or without, a rollout of them."""

    folder = "tried"
    repo: str
    specs: tuple[str, ...]
    edition: int
    standing: Standing
    reason: str
    is_adapted: bool

    @property
    def key(self) -> tuple[str, ...]:
        return self.repo, digest(" ".join(self.specs)), str(self.edition)


class MainTested(NamedTuple):
    commit: str
    time: float
    green: bool
    reason: str
    last_green: float | None  # None if it was never seen green
    is_unproven: bool = False  # not green, and yet no suite failed


def mains(journal: Journal) -> dict[str, MainTested]:
    """By repository, the latest that is known of its default branch."""
    runs = [(e.time, e.repo, e.commit, True, e.row.reason, False) for e in journal.all(Confirmed)]
    retests = (each for each in journal.all(Retested) if each.line == "main")
    runs += [(e.time, e.repo, e.commit, e.green, e.reason, bool(e.failed)) for e in retests]
    latest: dict[str, MainTested] = {}
    for time, repo, commit, green, reason, failed in sorted(runs, key=lambda run: run[0]):
        before = latest[repo].last_green if repo in latest else None
        since = time if green else before
        latest[repo] = MainTested(commit, time, green, reason, since, not (green or failed))
    return latest


def heartbeat(journal: Journal, manifest: Manifest, now: float) -> Heartbeat | None:
    """The one that is due, if any."""
    beats = journal.all(Heartbeat)
    if beats and now - beats[-1].time < manifest.watch.stale_after / _BEATS_BEFORE_STALE:
        return None
    return Heartbeat(time=now, number=len(beats))


def staleness(journal: Journal, manifest: Manifest, now: float) -> str | None:
    """None too where no schedule ever ran."""
    beats = journal.all(Heartbeat)
    if not beats or (silence := now - beats[-1].time) <= manifest.watch.stale_after:
        return None
    long = f"{silence / _DAY:.0f} days" if silence >= 2 * _DAY else f"{silence / _HOUR:.1f} hours"
    return f"The schedule has not run for {long}, so newer releases have gone unseen."


def last_green(
    journal: Journal, repo: str, line: Line, cell: str, before: float = float("inf")
) -> Versions | None:
    """What the cell last passed with, in an edition before that one."""
    runs = (each for each in journal.all(Retested, repo, line) if each.edition < before)
    edition = max((each.edition for each in runs if cell in each.passed), default=None)
    retest = None if edition is None else journal.get(Retest, repo, line, str(edition))
    return retest.cells[cell] if retest else None
