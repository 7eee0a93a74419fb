"""One commit of a repository, run with every dependency held at a chosen version."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from lockstep.ecosystem.bump import Bump
from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.ecosystem.repository import Repository
from lockstep.journal.watch import Versions
from lockstep.judge.bisection import Mark, Reading, read
from lockstep.julia.bounds import widen
from lockstep.julia.release import Release
from lockstep.julia.version import Version
from lockstep.plan.install_set import InstallSetBuilder
from lockstep.plan.plan import RepoPlan
from lockstep.reverse_ci.job_builder import Blocked, JobBuilder, Setup
from lockstep.reverse_ci.matrix import Cell, cells_of
from lockstep.reverse_ci.reruns import only_failed
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.tasks import JobRequest, Pending
from lockstep.session.session import Session


class PinnedRun:
    def __init__(self, session: Session, result_store: ResultStore, repo: Repository) -> None:
        self.session, self.repo, self._result_store = session, repo, result_store
        self._ecosystem = session.ecosystem.with_repos([repo])
        self._jobs = JobBuilder(session)

    @cached_property
    def cells(self) -> dict[str, Cell]:
        """Those that say whether it is green, by label, the cheap ones first."""
        builder = InstallSetBuilder(self._ecosystem, self.session.registries, ())
        homes = [
            home
            for home in self._ecosystem.homes.values()
            if home.repo is self.repo and not home.project.is_fixture
        ]
        homes.sort(key=lambda home: (home.project.path.count("/"), home.project.path))
        plan = RepoPlan(self.repo.name, 0, (), (), tuple(map(builder.build, homes)), (), ())
        cells = [
            cell
            for cell in cells_of(plan, self.session.manifest)
            if not (cell.launches or cell.suite.benchmarks or cell.suite.optional)
            and self.julia(cell) in cell.install_set.subject.project.bound("julia")
        ]
        return {cell.label: cell for cell in sorted(cells, key=lambda c: c.is_costly)}

    def julia(self, cell: Cell) -> Version:
        return self._jobs.julia(cell)

    def installed(self, cell: Cell) -> dict[str, str]:
        """The registered releases that Pkg would pick now; none where it cannot be installed."""
        setup = self._jobs.set_up(cell, self._ecosystem, ())
        releases = setup.releases if isinstance(setup, Setup) else {}
        return {uuid: str(each.version) for uuid, each in releases.items() if each.tree}

    def release(self, uuid: str, version: str) -> Release | None:
        package, wanted = self.session.registries.package(uuid), Version.parse(version)
        return next((r for r in package.releases if r.version == wanted), None) if package else None

    def held(self, cell: Cell, versions: Versions) -> Setup | Blocked:
        """What the commit's own bounds refuse is left for Pkg to pick."""
        return self._jobs.set_up(cell, self._ecosystem, self._pins(cell, versions))

    def with_candidate(self, cell: Cell, versions: Versions, candidate: Bump) -> Setup | Blocked:
        """Bounds are lifted for the candidate and, as a last resort, the others are let go."""
        assert candidate.release
        ecosystem = self._ecosystem.with_repos(filter(None, [candidate.source]))
        pins = [
            pin
            for pin in self._pins(cell, versions)
            if pin.uuid != candidate.uuid
            and all(
                pin.version in n.compat for n in candidate.release.requires if n.uuid == pin.uuid
            )
        ]
        for bumps in ([candidate, *pins], [candidate]):
            setup = self._jobs.set_up(cell, self._lifted(cell, ecosystem, bumps), bumps)
            if isinstance(setup, Setup):
                break
        return setup

    def run(
        self,
        cell: Cell,
        setup: Setup | Blocked,
        what: str,
        run: int = 0,
        sought: Reading | None = None,
    ) -> Pending[Reading]:
        """The files that failed in `sought` run first, and the whole unless they fail alike."""
        if isinstance(setup, Blocked):
            return Reading(reason=f"blocked. {' '.join(setup.reasons)}")
        task, runner = cell.task(self.session.manifest), cell.suite.runner
        if cell.lacks_probe(self.session.manifest):
            return Reading(reason=f"no-device. The manifest has no probe for {task.device}.")
        job = self._jobs.job(f"{cell.label}, {what}", task, runner, setup)
        whole, jobs = JobRequest(job, runner, cell=cell.label), 1
        if sought and cell.selects_files and (part := only_failed(whole, sought.failures)):
            reading, jobs = read(part.job, (yield from self._result_store.result(part))), 2
            if reading.against(sought) is Mark.BAD:
                return sought._replace(jobs=1)
        return read(job, (yield from self._result_store.result(whole, run)))._replace(jobs=jobs)

    def _pins(self, cell: Cell, versions: Versions) -> list[Bump]:
        return list(map(Bump.of_release, self._admitted(cell, versions)))

    def _admitted(self, cell: Cell, versions: Versions) -> Iterator[Release]:
        bounds = {need.uuid: need.compat for need in cell.install_set.needed}
        for uuid, version in sorted(versions.items()):
            release = self.release(uuid, version)
            if not release or uuid in cell.install_set.checkouts:
                continue
            if uuid not in bounds or release.version in bounds[uuid]:
                yield release

    def _lifted(self, cell: Cell, ecosystem: Ecosystem, bumps: Sequence[Bump]) -> Ecosystem:
        builder = InstallSetBuilder(ecosystem, self.session.registries, bumps)
        entries: dict[str, dict[str, dict[str, str]]] = {}
        for lift in builder.build(ecosystem.homes[cell.uuid], cell.suite.project).lifts:
            new = widen(lift.project.compat[lift.dependency], lift.version)
            by_file = entries.setdefault(lift.repo, {})
            by_file.setdefault(lift.project.path, {})[lift.dependency] = new
        store = self.session.store
        return ecosystem.with_repos(
            ecosystem.repos[name].with_bounds(store, each) for name, each in entries.items()
        )
