"""One run of the schedule: retest, mend, advance the rollouts, and begin those that are due."""

from lockstep.journal.watch import Sighting
from lockstep.julia.package import Package
from lockstep.julia.version import Version
from lockstep.rollout.observe.observe import Effort
from lockstep.scheduler.tasks import Trial, together
from lockstep.session.session import Context
from lockstep.watch.health import Health, is_needless
from lockstep.watch.new_releases import follow
from lockstep.watch.release_policy import Sightings
from lockstep.watch.repair import mend
from lockstep.watch.retest import Retester
from lockstep.watch.run import Shift
from lockstep.watch.summary import Round


def watch(context: Context, effort: Effort, *, dry_run: bool) -> Round:
    shift = Shift(context, effort, dry_run=dry_run)
    found, retester = shift.round, Retester(context, shift.ledger(), shift.note)
    for chosen in shift.chosen:
        shift.note(chosen.started)  # a run may have died between the two
    found.errors += [(e.repo, e.error) for e in context.ecosystem.problems if e.content is None]
    for repo in context.ecosystem.repos.values():
        with shift.guarding(repo.name):
            found.healths += retester.look(repo)
    packages = _packages(shift)
    seen = _sight(shift, packages)

    def matters(uuid: str, version: str) -> bool:
        is_cooling = seen.is_cooling(uuid, Version.parse(version), shift.policy, context.clock())
        return not is_cooling and packages[uuid].name not in shift.policy.ignore

    checks = (retester.check(each, matters, retry=effort.retry) for each in found.healths)
    shift.drive(context, retester.ledger, together(checks))
    found.errors += [(each.repo.name, each.error) for each in found.healths if each.error]

    mains = {each.repo.name: each for each in found.healths if each.line == "main"}
    shift.advance([each.started.rollout for each in shift.chosen if is_needless(each, mains)])
    mend(shift, mains.values())
    with shift.guarding("the open rollouts"):
        follow(shift, packages, seen)
    shift.advance([])
    # Last, since a cap does not need the commit and should not wait for it.
    shift.drive(context, retester.ledger, _trace(shift, retester))
    return found


def _trace(shift: Shift, retester: Retester) -> Trial[object]:
    def one(health: Health) -> Trial[None]:
        with shift.guarding(health.repo.name):
            shift.round.traced.append((yield from retester.trace(health)))

    broken: dict[tuple[str, ...], Health] = {}
    for health in shift.round.healths:
        if health.culprit and health.culprit.cell in health.installed:
            broken.setdefault(health.culprit.key, health)
    return together(map(one, broken.values()))


def _packages(shift: Shift) -> dict[str, Package]:
    """All that a project file names or a suite installs."""
    uuids = {uuid for each in shift.context.ecosystem.uuids.values() for uuid in each}
    uuids |= {u for each in shift.round.healths for v in each.installed.values() for u in v}
    return {u: found for u in sorted(uuids) if (found := shift.context.registries.package(u))}


def _sight(shift: Shift, packages: dict[str, Package]) -> Sightings:
    entries = shift.context.journal.all(Sighting)
    releases = {(uuid, str(p.latest.version)) for uuid, p in packages.items() if p.latest}
    releases |= {r for h in shift.round.healths for v in h.installed.values() for r in v.items()}
    known = Sightings(entries)
    if new := tuple(sorted(each for each in releases if each not in known)):
        entries.append(Sighting(time=shift.context.clock(), number=len(entries), releases=new))
        shift.note(entries[-1])
    return Sightings(entries)
