"""One run of the schedule: retest, repair, advance the rollouts, and begin those that are due."""

from lockstep.journal.watch import Sighting
from lockstep.julia.registry.package import Package
from lockstep.julia.version import Version
from lockstep.rollout.observe.observe import SyncOptions
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.tasks import Pending, gather
from lockstep.session.session import Session
from lockstep.watch.health import Health, is_needless
from lockstep.watch.new_releases import follow
from lockstep.watch.release_policy import Sightings
from lockstep.watch.repair import repair
from lockstep.watch.retest import Retester
from lockstep.watch.run import WatchRun
from lockstep.watch.summary import WatchSummary


def watch(session: Session, options: SyncOptions, *, dry_run: bool) -> WatchSummary:
    watch_run = WatchRun(session, options, dry_run=dry_run)
    retester = Retester(session, ResultStore(session, journaled=True), watch_run.note)
    if options.retry:
        retester.result_store.retry()
    found = watch_run.summary
    for chosen in watch_run.chosen:
        watch_run.note(chosen.started)  # a run may have died between the two
    found.errors += [(e.repo, e.error) for e in session.ecosystem.problems if e.content is None]
    for repo in session.ecosystem.repos.values():
        with watch_run.guarding(repo.name):
            found.healths += retester.observe(repo)
    packages = _packages(watch_run)
    seen = _sight(watch_run, packages)

    def matters(uuid: str, version: str) -> bool:
        is_cooling = seen.is_cooling(
            uuid, Version.parse(version), watch_run.policy, session.clock()
        )
        return not is_cooling and packages[uuid].name not in watch_run.policy.ignore

    checks = (retester.check(each, matters, retry=options.retry) for each in found.healths)
    watch_run.drive(session, retester.result_store, gather(checks))
    found.errors += [(each.repo.name, each.error) for each in found.healths if each.error]

    mains = {each.repo.name: each for each in found.healths if each.line == "main"}
    watch_run.advance(
        [each.started.rollout for each in watch_run.chosen if is_needless(each, mains)]
    )
    repair(watch_run, mains.values())
    with watch_run.guarding("the open rollouts"):
        follow(watch_run, packages, seen)
    watch_run.advance([])
    # Last, since a cap does not need the commit and should not wait for it.
    watch_run.drive(session, retester.result_store, _trace(watch_run, retester))
    return found


def _trace(watch_run: WatchRun, retester: Retester) -> Pending[object]:
    def one(health: Health) -> Pending[None]:
        with watch_run.guarding(health.repo.name):
            watch_run.summary.traced.append((yield from retester.trace(health)))

    broken: dict[tuple[str, ...], Health] = {}
    for health in watch_run.summary.healths:
        if health.culprit and health.culprit.cell in health.installed:
            broken.setdefault(health.culprit.key, health)
    return gather(map(one, broken.values()))


def _packages(watch_run: WatchRun) -> dict[str, Package]:
    """All that a project file names or a suite installs."""
    uuids = {uuid for each in watch_run.session.ecosystem.uuids.values() for uuid in each}
    uuids |= {u for each in watch_run.summary.healths for v in each.installed.values() for u in v}
    return {u: found for u in sorted(uuids) if (found := watch_run.session.registries.package(u))}


def _sight(watch_run: WatchRun, packages: dict[str, Package]) -> Sightings:
    entries = watch_run.session.journal.all(Sighting)
    releases = {(uuid, str(p.latest.version)) for uuid, p in packages.items() if p.latest}
    releases |= {
        r for h in watch_run.summary.healths for v in h.installed.values() for r in v.items()
    }
    known = Sightings(entries)
    if new := tuple(sorted(each for each in releases if each not in known)):
        entries.append(Sighting(time=watch_run.session.clock(), number=len(entries), releases=new))
        watch_run.note(entries[-1])
    return Sightings(entries)
