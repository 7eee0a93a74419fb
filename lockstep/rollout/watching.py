"""The journal's entries about the schedule, and what they say of each default branch."""

from typing import NamedTuple

from lockstep.plan.manifest import Manifest
from lockstep.rollout.entries import Confirmed
from lockstep.rollout.journal import Entry, Journal

_BEATS_BEFORE_STALE = 6
_HOUR, _DAY = 3600, 86400


class Heartbeat(Entry):
    """The schedule ran. Most runs write none, so that a quiet one leaves the journal alone."""

    folder = "heartbeats"
    number: int

    @property
    def key(self) -> tuple[str, ...]:
        return (str(self.number),)


class MainRun(Entry):
    """A default branch as Pkg would install it. Written when it differs from the one before."""

    folder = "mains"
    repo: str
    edition: int
    commit: str
    green: bool
    reason: str

    @property
    def key(self) -> tuple[str, ...]:
        return self.repo, str(self.edition)


class MainTested(NamedTuple):
    commit: str
    time: float
    green: bool
    reason: str
    last_green: float | None  # None if it was never seen green


def mains(journal: Journal) -> dict[str, MainTested]:
    """By repository, the latest that is known of its default branch."""
    runs = [(e.time, e.repo, e.commit, True, e.row.reason) for e in journal.all(Confirmed)]
    runs += [(e.time, e.repo, e.commit, e.green, e.reason) for e in journal.all(MainRun)]
    latest: dict[str, MainTested] = {}
    for time, repo, commit, green, reason in sorted(runs, key=lambda run: run[0]):
        before = latest[repo].last_green if repo in latest else None
        latest[repo] = MainTested(commit, time, green, reason, time if green else before)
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
