"""Testing again what a release inside the bounds has changed under, and finding what broke it.

However many packages have moved, each cell costs one job: the one that Pkg would give a user now.
"""

from collections.abc import Callable
from dataclasses import dataclass

from lockstep.bisect.history import Lineage
from lockstep.bisect.pinned_run import PinnedRun
from lockstep.bisect.registry_patch import registry_patches
from lockstep.bisect.search import NoCulprit, Search, blame
from lockstep.ecosystem.repository import Repository
from lockstep.errors import BadInput, LockstepError
from lockstep.journal.journal import Entry
from lockstep.journal.watch import Blamed, Line, Retest, Retested, Traced, last_green
from lockstep.judge.bisection import Reading
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.tasks import Pending, gather
from lockstep.session.session import Session
from lockstep.watch.health import Health, conclusion, is_due, onset


@dataclass(frozen=True)
class Retester:
    session: Session
    result_store: ResultStore
    note: Callable[[Entry], bool]  # adds to the journal, unless this is a dry run

    def observe(self, main: Repository) -> list[Health]:
        """Its default branch and, in its cheap suites, the release that its users have."""
        found = [self._health(main, "main")]
        try:
            if released := self._released(main):
                found.append(self._health(released, "release"))
        except BadInput:
            pass  # the manifest's suites are written for the default branch, and need not fit
        return [each for each in found if each.installed]

    def check(
        self, health: Health, matters: Callable[[str, str], bool], *, retry: bool
    ) -> Pending[None]:
        """What an earlier run began is finished first."""
        journal, where = self.session.journal, (health.repo.name, health.line)
        try:
            last = max(journal.all(Retest, *where), key=lambda each: each.edition, default=None)
            if last and self.session.store.has(last.commit):
                yield from self._settle(health, last)
            if is_due(health, last, matters, retry=retry):
                retest = Retest(
                    time=self.session.clock(),
                    repo=health.repo.name,
                    line=health.line,
                    edition=last.edition + 1 if last else 0,
                    commit=health.repo.commit,
                    cells=dict(health.installed),
                )
                self.note(retest)
                yield from self._settle(health, journal.get(Retest, *retest.key) or retest)
            health.is_settled = True
        except LockstepError as error:
            health.error = error

    def trace(self, health: Health) -> Pending[Traced]:
        """From the release to the commit."""
        blamed, culprit = health.blamed, health.culprit
        assert blamed and culprit
        if known := self.session.journal.get(Traced, *culprit.key):
            return known
        pinned = self._pinned_run(health.repo.at_commit(self.session.store, blamed.commit))
        lineage = Lineage(self.session, culprit.package, culprit.uuid)
        search = Search(pinned, pinned.cells[blamed.cell], blamed.around, lineage)
        good, bad = lineage.point(str(culprit.good)), lineage.point(str(culprit.bad))
        try:
            culprit = yield from search.between(good, bad, commits=True)
        except NoCulprit as error:
            culprit = culprit.model_copy(update={"note": error.problem})
        culprit = culprit.model_copy(update={"good": str(good.suspect), "bad": str(bad.suspect)})
        patches = registry_patches(self.session, health.repo, culprit)
        self.note(traced := Traced(time=self.session.clock(), culprit=culprit, patches=patches))
        return traced

    def _settle(self, health: Health, retest: Retest) -> Pending[None]:
        journal = self.session.journal
        if not (retested := journal.get(Retested, *retest.key)):
            pinned = self._pinned_run(health.repo.at_commit(self.session.store, retest.commit))
            labels = [label for label in retest.cells if label in pinned.cells]
            readings = yield from gather(self._read(pinned, retest, each) for each in labels)
            if not readings:
                return  # its suites have left the manifest
            retested = conclusion(
                retest, dict(zip(labels, readings, strict=True)), self.session.clock()
            )
            self.note(retested)
        health.retested, health.blamed = retested, None
        earlier = [e for e in journal.all(Retested, *retest.key[:2]) if e.edition < retest.edition]
        health.was_red = any(each.failed for each in earlier)
        if found := onset([*sorted(earlier, key=lambda each: each.edition), retested]):
            label, first = found
            origin = journal.get(Retest, *first.key) or retest
            health.blamed = yield from self._blame(health, origin, label)

    def _read(self, pinned: PinnedRun, retest: Retest, label: str) -> Pending[Reading]:
        cell = pinned.cells[label]
        setup = pinned.held(cell, retest.cells[label])
        reading = yield from pinned.run(cell, setup, retest.line)
        again = pinned.run(cell, setup, retest.line, run=1, sought=reading)
        if reading.symptoms and (yield from again).passes:
            return Reading(reason="flaky. It failed, then passed when run again.")
        return reading

    def _blame(self, health: Health, retest: Retest, label: str) -> Pending[Blamed | None]:
        journal, store = self.session.journal, self.session.store
        about = retest.model_dump(include={"repo", "line", "edition", "commit"})
        blamed = Blamed(time=self.session.clock(), cell=label, **about)
        if known := journal.get(Blamed, *blamed.key):
            return known
        green = last_green(journal, retest.repo, retest.line, label, retest.edition)
        if green is None or not store.has(retest.commit):
            return None
        pinned = self._pinned_run(health.repo.at_commit(store, retest.commit))
        if not (cell := pinned.cells.get(label)):
            return None
        try:
            found = yield from blame(pinned, cell, green, retest.cells[label], commits=False)
            blamed = blamed.model_copy(update=found._asdict())
        except NoCulprit as error:
            blamed = blamed.model_copy(update={"reason": error.problem})
        self.note(blamed)
        return blamed

    def _health(self, repo: Repository, line: Line) -> Health:
        pinned = self._pinned_run(repo)
        cells = {
            k: cell for k, cell in pinned.cells.items() if line == "main" or not cell.is_costly
        }
        installed = {label: pinned.installed(cell) for label, cell in cells.items()}
        return Health(repo, line, installed, frozenset(map(pinned.julia, cells.values())))

    def _released(self, main: Repository) -> Repository | None:
        for project in main.packages[:1] if main.remote else ():
            package = self.session.registries.package(str(project.uuid))
            lineage = Lineage(self.session, str(project.name), str(project.uuid))
            if package and (commit := lineage.commit_of(package.latest)):
                return main.at_commit(self.session.store, commit.sha)
        return None

    def _pinned_run(self, repo: Repository) -> PinnedRun:
        return PinnedRun(self.session, self.result_store, repo)
