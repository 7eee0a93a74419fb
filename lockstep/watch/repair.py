"""A main that a release has turned red gets an adaptation where one passes, and else a cap."""

from collections.abc import Iterable, Sequence

from lockstep.journal.culprit import Culprit
from lockstep.julia.version import Version
from lockstep.rollout.sync import open_rollouts
from lockstep.watch.health import Health, can_cap
from lockstep.watch.run import WatchRun


def repair(watch_run: WatchRun, mains: Iterable[Health]) -> None:
    broken: dict[tuple[str, str | None, str | None], list[Culprit]] = {}
    for health in mains:
        if (
            (each := health.culprit)
            and _is_current(watch_run, health)
            and _needs_repair(watch_run, each)
        ):
            broken.setdefault((each.uuid, each.good, each.bad), []).append(each)
    for culprits in broken.values():
        with watch_run.guarding(culprits[0].package):
            _repair_together(watch_run, culprits)


def _repair_together(watch_run: WatchRun, culprits: Sequence[Culprit]) -> None:
    first, repos = culprits[0], watch_run.session.ecosystem.repos
    good, bad = ([f"{first.package}@{version}"] for version in (first.good, first.bad))
    tried = watch_run.try_out(bad, [each.repo for each in culprits])
    if len(tried) < len(culprits):
        return
    stem = f"{first.package}-{Version.parse(str(first.bad)).short}"
    adapted = [name for name, each in tried.items() if each.is_adapted]
    capped = [c.repo for c in culprits if c.repo not in adapted and can_cap(repos[c.repo], c)]
    if adapted:
        watch_run.begin(watch_run.propose(stem, bad, adapted), repairs=first)
    if capped:
        started = watch_run.propose(f"cap-{stem}", good, capped)
        watch_run.begin(
            started.model_copy(update={"cap_below": str(first.cap_below)}), repairs=first
        )


def _is_current(watch_run: WatchRun, health: Health) -> bool:
    """This very run may have merged the fix."""
    now = watch_run.session.ecosystem.repos.get(health.repo.name)
    return health.is_settled and now is not None and now.commit == health.repo.commit


def _needs_repair(watch_run: WatchRun, culprit: Culprit) -> bool:
    """Not twice, and not beside a person who has begun to."""
    if culprit.package in (*watch_run.policy.ignore, *watch_run.policy.hold):
        return False
    spec, release = f"{culprit.package}@{culprit.bad}", (culprit.uuid, culprit.bad)
    own = [
        c.started
        for c in watch_run.chosen
        if c.repairs and (c.repairs.uuid, c.repairs.bad) == release
    ]
    others = [
        s for s in open_rollouts(watch_run.session) if any(u.spec == spec for u in s.upstreams)
    ]
    return not any(each.moves(culprit.repo) for each in own + others)
