"""How a repository fares with the releases that its bounds let in, and what follows from that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from lockstep.ecosystem.repository import Repository
from lockstep.errors import LockstepError
from lockstep.journal.culprit import Culprit
from lockstep.journal.rollouts import digest
from lockstep.journal.watch import Blamed, Chosen, Line, Retest, Retested, Versions
from lockstep.judge.bisection import Reading
from lockstep.julia.bounds import cap
from lockstep.julia.version import Version


@dataclass
class Health:
    """Filled in as the results arrive."""

    repo: Repository  # at the head of the line
    line: Line
    installed: Mapping[str, Versions]  # now, by cell
    julias: frozenset[Version]
    retested: Retested | None = None
    blamed: Blamed | None = None
    was_red: bool = False  # in an earlier retest
    is_settled: bool = False  # nothing has moved since, and no job is out
    error: LockstepError | None = None

    @property
    def culprit(self) -> Culprit | None:
        return self.blamed.culprit if self.blamed else None

    @property
    def is_green(self) -> bool:
        return self.is_settled and bool(self.retested and self.retested.green)


def is_due(
    health: Health, last: Retest | None, matters: Callable[[str, str], bool], *, retry: bool
) -> bool:
    """A commit alone is for the repository's own CI, unless it may repair a failure."""
    if not (last and health.retested) or health.installed.keys() != last.cells.keys():
        return True
    if retry and not health.retested.green:
        return True
    if health.retested.failed and health.repo.commit != last.commit:
        return True
    return any(
        bool(now) != bool(before := last.cells[label])
        or any(before.get(uuid, v) != v and matters(uuid, v) for uuid, v in now.items())
        for label, now in health.installed.items()
    )


def conclusion(retest: Retest, readings: Mapping[str, Reading], now: float) -> Retested:
    red = [f"{label} fails: {each.reason}." for label, each in readings.items() if each.symptoms]
    unproven = [
        f"{label} is {each.reason}"
        for label, each in readings.items()
        if not (each.passes or each.symptoms)
    ]
    green = f"{retest.commit[:7]} passes with the newest releases that its bounds admit."
    return Retested(
        time=now,
        repo=retest.repo,
        line=retest.line,
        edition=retest.edition,
        commit=retest.commit,
        green=not (red or unproven),
        reason=[*red, *unproven, green][0],
        passed=tuple(label for label, each in readings.items() if each.passes),
        failed={
            label: digest("\n".join(sorted(each.symptoms)))
            for label, each in readings.items()
            if each.symptoms
        },
    )


def onset(history: Sequence[Retested]) -> tuple[str, Retested] | None:
    """A cell that fails now and once passed, and the retest since which it has failed alike."""
    for label, symptoms in history[-1].failed.items():
        if any(label in each.passed for each in history):
            return label, _first_alike(history, label, symptoms)
    return None


def _first_alike(history: Sequence[Retested], label: str, symptoms: str) -> Retested:
    conclusive = (each for each in reversed(history) if label in (*each.passed, *each.failed))
    return list(takewhile(lambda each: each.failed.get(label) == symptoms, conclusive))[-1]


def can_cap(repo: Repository, culprit: Culprit) -> bool:
    """There must be an entry to edit, and one that Pkg heeds when it installs the package."""
    first_bad = culprit.cap_below
    return first_bad is not None and any(
        (entry := project.compat.get(culprit.package)) and cap(entry, first_bad) != entry
        for package in repo.packages
        for project in filter(None, [package, repo.test_project(package)])
    )


def is_needless(chosen: Chosen, mains: Mapping[str, Health]) -> bool:
    """Whether the mains that it was to repair are green, and one of them without its help."""
    culprit, started = chosen.repairs, chosen.started
    found = [mains.get(name) for name in started.only or ()]
    if not (culprit and all(each and each.is_green for each in found)):
        return False
    # A merged cap refuses the bad release, and a merged adaptation the good one, as a rule.
    excluded = Version.parse(str(culprit.bad if started.cap_below else culprit.good))
    return any(
        all(excluded in package.bound(culprit.package) for package in each.repo.packages)
        and (
            started.cap_below
            or culprit.bad not in (v.get(culprit.uuid) for v in each.installed.values())
        )
        for each in filter(None, found)
    )
