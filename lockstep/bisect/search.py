"""From a suite that fails to the dependency, the release and the commit that broke it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

from lockstep.bisect.history import Lineage, Point
from lockstep.bisect.pinned_run import PinnedRun
from lockstep.errors import BadInput, LockstepError, did_you_mean
from lockstep.journal.culprit import Culprit
from lockstep.journal.watch import Versions, last_green
from lockstep.judge.bisection import Mark, Reading, next_to_test, suspects
from lockstep.julia.compat import ANY
from lockstep.julia.version import Version
from lockstep.reverse_ci.job_builder import Blocked, Setup
from lockstep.reverse_ci.matrix import Cell
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.scheduler import Scheduler
from lockstep.scheduler.tasks import Pending
from lockstep.session.session import Session


class NoCulprit(LockstepError):
    """The runs do not bear out that one end is good and the other bad."""


@dataclass(frozen=True)
class Question:
    """As a person puts it. `good` and `bad` are releases, branches, tags or commits."""

    repo: str
    package: str | None = None
    good: str | None = None
    bad: str | None = None
    suite: str | None = None
    julia: str | None = None


def bisect(session: Session, question: Question) -> Culprit:
    result_store, found = ResultStore(session, journaled=False), []

    def work() -> Pending[None]:
        found.append((yield from answer(session, result_store, question)))

    scheduler = Scheduler(session, result_store)
    scheduler.drive(work(), wait=True)
    if not found:  # only a runner that cannot be reached ends the waiting
        raise next(iter(scheduler.remote.errors.values()))
    return found[0]


def answer(session: Session, result_store: ResultStore, question: Question) -> Pending[Culprit]:
    name = session.ecosystem.repo_named(question.repo)
    for problem in session.ecosystem.problems:
        if problem.repo == name and problem.content is None:
            raise problem.error
    if (question.good or question.bad) and not question.package:
        raise BadInput("--good and --bad need a package.", f"Name it after {question.repo}.")
    pinned, reasons = PinnedRun(session, result_store, session.ecosystem.repos[name]), []
    cells = _cells(pinned, question)
    lineage = _lineage(pinned, cells, question.package) if question.package else None
    for label, cell in cells.items():
        green, versions = last_green(session.journal, name, "main", label), pinned.installed(cell)
        if not lineage:
            if not (
                reading := (yield from pinned.run(cell, pinned.held(cell, versions), "main"))
            ).symptoms:
                reasons.append(f"{label} {_fared(reading)}")
                continue
            if green is None:
                raise BadInput(
                    f"{label} fails, and `lockstep watch` never saw it pass.",
                    "Name the package that you suspect.",
                )
            return (yield from blame(pinned, cell, green, versions, commits=True)).culprit
        if lineage.uuid in cell.install_set.releases:
            good, bad = _ends(lineage, cell, question, green or {}, versions)
            search = Search(pinned, cell, versions, lineage)
            if (reading := (yield from search.run(bad))).symptoms:
                return (yield from search.between(good, bad, commits=True))
            reasons.append(f"With {lineage.name} {bad.suspect}, {label} {_fared(reading)}")
    raise NoCulprit(f"There is no failure to bisect. {' '.join(reasons)}")


class Blame(NamedTuple):
    culprit: Culprit
    around: Versions  # the other packages, as they were held


def blame(
    pinned: PinnedRun, cell: Cell, old: Versions, new: Versions, *, commits: bool
) -> Pending[Blame]:
    """The packages that moved since it passed are moved again in order, until it fails."""
    moved = _dependencies_first(pinned, new, [u for u in new if old.get(u, new[u]) != new[u]])
    if not moved:
        raise NoCulprit("No dependency has moved since it passed, so the cause is its own.")

    def versions(count: int) -> Versions:
        return {**new, **old, **{uuid: new[uuid] for uuid in moved[:count]}}

    def run(count: int, sought: Reading | None = None) -> Pending[Reading]:
        what = f"{count} of {len(moved)} dependencies moved"
        return pinned.run(cell, pinned.held(cell, versions(count)), what, sought=sought)

    before, after = (yield from run(0)), (yield from run(len(moved)))
    if not before.passes:
        raise NoCulprit(
            "It fails with the versions that it last passed with too, so the cause is its own."
            if before.symptoms
            else f"With the versions that it last passed with, it {_fared(before)}"
        )
    left, _ = yield from _narrow(len(moved), lambda at: run(at + 1, after), after)
    # Of those that can only move together, the one that its own bounds can keep out.
    direct = {need.uuid for need in cell.install_set.needed}
    uuid = moved[max(left, key=lambda at: (moved[at] in direct, at))]
    package = pinned.session.registries.package(uuid)
    assert package
    lineage, around = Lineage(pinned.session, package.name, uuid), versions(left[0])
    good, bad = lineage.point(old[uuid]), lineage.point(new[uuid])
    if Version.parse(new[uuid]) < Version.parse(old[uuid]):
        raise NoCulprit(f"It fails since {package.name} went back from {old[uuid]} to {new[uuid]}.")
    search = Search(pinned, cell, around, lineage)
    return Blame((yield from search.between(good, bad, commits=commits)), around)


@dataclass(frozen=True)
class Search:
    """Over one package, in one cell, with everything else held still."""

    pinned: PinnedRun
    cell: Cell
    around: Versions
    lineage: Lineage

    def run(self, point: Point, sought: Reading | None = None) -> Pending[Reading]:
        what = f"{self.lineage.name} {point.suspect}"
        return self.pinned.run(self.cell, self._setup(point), what, sought=sought)

    def between(self, good: Point, bad: Point, *, commits: bool) -> Pending[Culprit]:
        """One run for the bad end, one for each halving, and one for the good end if no other
        candidate passed. That also shows up a file that fails only because it runs alone."""
        name, failure = self.lineage.name, (yield from self.run(bad))
        if not failure.symptoms:
            raise NoCulprit(f"With {name} {bad.suspect}, it {_fared(failure)}")
        points, note = self._points(good, bad, commits)
        testable = self._testable(points)
        releases = {at for at, index in enumerate(testable) if points[index].release}
        left, jobs = yield from _narrow(
            len(testable), lambda at: self.run(points[testable[at]], failure), failure, releases
        )
        start = self.lineage.origin(good, points[0])
        if left[0] == 0:
            if not (reading := (yield from self.run(start, failure))).passes:
                problem = f"With {name} {start.suspect} too, it {_fared(reading)}"
                raise NoCulprit(problem, "Name another --good, or another package.")
            jobs += reading.jobs
        first, last = testable[left[0] - 1] + 1 if left[0] else 0, testable[left[-1]]
        earlier = [str(p.release.version) for p in [good, *points[:first]] if p.release]
        later = [str(p.release.version) for p in points[last:] if p.release]
        return Culprit(
            repo=self.cell.repo,
            cell=self.cell.label,
            symptom=failure.reason,
            package=name,
            uuid=self.lineage.uuid,
            url=self.lineage.url,
            good=earlier[-1] if earlier else None,
            bad=later[0] if later else None,
            worst=str(bad.suspect),
            suspects=tuple(each.suspect for each in points[first : last + 1]),
            candidates=len(testable),
            jobs=failure.jobs + jobs,
            note=note,
        )

    def _points(self, good: Point, bad: Point, commits: bool) -> tuple[list[Point], str]:
        if not (good.release and bad.release):
            return self.lineage.commits_between(good, bad), ""
        releases = self.lineage.releases_between(good, bad)
        try:
            return self.lineage.commits_between(good, bad) if commits else releases, ""
        except LockstepError as error:
            return releases, error.problem

    def _testable(self, points: Sequence[Point]) -> list[int]:
        """Known beforehand, so that what cannot be installed costs no job and skews no halving."""
        kinds = self.lineage.kinds(points)
        samples = dict(zip(kinds, points, strict=True))
        fits = {kind for kind, point in samples.items() if isinstance(self._setup(point), Setup)}
        return [at for at, kind in enumerate(kinds) if kind in fits or at == len(points) - 1]

    def _setup(self, point: Point) -> Setup | Blocked:
        if bump := self.lineage.bump(point):
            return self.pinned.with_candidate(self.cell, self.around, bump)
        return Blocked((f"{point.suspect} does not hold {self.lineage.name}.",))


def _narrow(
    count: int,
    run: Callable[[int], Pending[Reading]],
    bad: Reading,
    preferred: Collection[int] = (),
) -> Pending[tuple[range, int]]:
    """The suspects that are left, and how many jobs that took."""
    marks, jobs = dict[int, Mark](), 0
    while (at := next_to_test(count, marks, preferred)) is not None:
        reading = yield from run(at)
        marks[at], jobs = reading.against(bad), jobs + reading.jobs
    return suspects(count, marks), jobs


def _dependencies_first(pinned: PinnedRun, versions: Versions, uuids: Sequence[str]) -> list[str]:
    """A new release often needs its own dependencies' new ones, and seldom the other way round."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(versions)
    for uuid, version in versions.items():
        release = pinned.release(uuid, version)
        graph.add_edges_from((uuid, need.uuid) for need in (release.requires if release else ()))
    return sorted(uuids, key=lambda uuid: (len(nx.descendants(graph, uuid)), uuid))


def _cells(pinned: PinnedRun, question: Question) -> dict[str, Cell]:
    cells = {
        label: cell
        for label, cell in pinned.cells.items()
        if question.suite in (None, cell.name) and question.julia in (None, cell.julia)
    }
    if not cells:
        known = f"It has {', '.join(pinned.cells)}." if pinned.cells else ""
        raise BadInput(f"{pinned.repo.name} has no such suite to bisect with.", known)
    return cells


def _lineage(pinned: PinnedRun, cells: dict[str, Cell], typed: str) -> Lineage:
    name = typed.strip().removesuffix(".jl")
    own = {each.uuid for each in pinned.repo.packages}
    known = {
        release.name: uuid
        for cell in cells.values()
        for uuid, release in cell.install_set.releases.items()
        if uuid not in own
    }
    if name not in known:
        problem = f"No suite of {pinned.repo.name} depends on {name}."
        raise BadInput(problem, did_you_mean(name, known))
    return Lineage(pinned.session, name, known[name])


def _ends(
    lineage: Lineage, cell: Cell, question: Question, green: Versions, installed: Versions
) -> tuple[Point, Point]:
    """Unless they are named: what it last passed with or else its floor, and what it gets now."""
    bound = next((n.compat for n in cell.install_set.needed if n.uuid == lineage.uuid), ANY)
    admitted = [str(r.version) for r in lineage.releases if r.version in bound and not r.yanked]
    bad = question.bad or installed.get(lineage.uuid) or lineage.repo.commit
    good = question.good or green.get(lineage.uuid) or next(iter(admitted), None)
    if not good:
        raise BadInput(f"No release of {lineage.name} is known to be good.", "Give --good.")
    ends = lineage.point(good), lineage.point(bad)
    if ends[0].release and ends[1].release and ends[0].release.version >= ends[1].release.version:
        raise BadInput(
            f"{lineage.name} {ends[1].suspect} does not come after {ends[0].suspect}.",
            "Give --good and --bad.",
        )
    return ends


def _fared(reading: Reading) -> str:
    if reading.passes:
        return "passes."
    return f"fails: {reading.reason}." if reading.symptoms else f"is {reading.reason}"
