"""Releases outside the bounds: rollouts for those who lag, tests for those who cap."""

import re
from collections.abc import Collection, Mapping

from lockstep.journal.rollouts import Adopted, Ended, Paired, Started, State
from lockstep.journal.watch import Blamed, Chosen
from lockstep.judge.finding import Standing
from lockstep.julia.registry.package import Package
from lockstep.julia.release import exactly
from lockstep.julia.version import Version
from lockstep.resolver.resolver import Resolver, Solution
from lockstep.rollout.observe.pulls import leftovers
from lockstep.rollout.status import RolloutStatus
from lockstep.session.session import Session
from lockstep.watch import release_policy
from lockstep.watch.release_policy import Exclusion, KnownRollout, ReleaseGroup, Sightings, Wait
from lockstep.watch.run import WatchRun
from lockstep.watch.summary import Cap


def follow(watch_run: WatchRun, packages: dict[str, Package], seen: Sightings) -> None:
    rollouts = known_rollouts(
        watch_run.session, watch_run.chosen, watch_run.summary.rollouts, packages.values()
    )
    now = watch_run.session.clock()
    kept_together = [
        each.versions for each in rollouts if each.is_open and not each.has_peoples_work
    ]
    for group in release_policy.release_groups(
        watch_run.session.ecosystem, packages, kept_together
    ):
        with watch_run.guarding(group.releases[0].name):
            wait = _unusable(watch_run, group) or release_policy.reason_to_wait(
                group, seen, watch_run.policy, now
            )
            _test_past_caps(watch_run, group, wait, seen)
            if group.behind and not release_policy.has_rollout(group, rollouts):
                _take(watch_run, group, wait or release_policy.decide(group, rollouts))


def _take(watch_run: WatchRun, group: ReleaseGroup, decision: release_policy.Begin | Wait) -> None:
    if isinstance(decision, Wait):
        watch_run.summary.waiting.append((group, decision.why))
        return
    tried = watch_run.try_out(group.specs, decision.if_it_repairs).values()
    if decision.if_it_repairs and not any(each.standing is Standing.PASSED for each in tried):
        why = f"The rollout {decision.supersedes[0]} lets it in too."
        watch_run.summary.waiting.append((group, why))
        return
    capped = {each.repo for each in group.caps}
    only = [name for name in watch_run.session.manifest.repos if name not in capped]
    stem = "-".join(f"{each.name}-{each.version.short}" for each in group.releases[:3])
    watch_run.begin(
        watch_run.propose(stem, group.specs, only if capped else None), decision.supersedes
    )


def _unusable(watch_run: WatchRun, group: ReleaseGroup) -> Wait | None:
    """Such as a release for a newer Julia, or of a library that comes with Julia."""
    julias = {julia for each in watch_run.summary.healths for julia in each.julias}
    wanted = [exactly(each) for each in group.releases]
    answers = (Resolver(watch_run.session.registries, julia).solve(wanted) for julia in julias)
    if not julias or any(isinstance(each, Solution) for each in answers):
        return None
    return Wait("It cannot be installed on any Julia that the suites run on.")


def _test_past_caps(
    watch_run: WatchRun, group: ReleaseGroup, wait: Wait | None, seen: Sightings
) -> None:
    caps = [each for each in group.caps if not _is_known_to_break(watch_run, each)]
    tried = {} if wait else watch_run.try_out(group.specs, [each.repo for each in caps])
    is_new = any(seen.is_new(each.uuid, each.version) for each in group.releases)
    untried = (wait.why if is_new else "It was out before the watch began.") if wait else ""
    for each in caps:
        main = watch_run.session.ecosystem.repos[each.repo]
        line = f'-G^[[:space:]]*"?{each.release.name}"?[[:space:]]*='
        set_by = watch_run.session.store.log("-1", line, main.commit, paths=[each.path])
        commit = set_by[0] if set_by and main.remote else None
        watch_run.summary.caps.append(Cap(group, each, commit, tried.get(each.repo), untried))


def _is_known_to_break(watch_run: WatchRun, cap: Exclusion) -> bool:
    culprits = (each.culprit for each in watch_run.session.journal.all(Blamed, cap.repo, "main"))
    release = cap.release.uuid, str(cap.release.version)
    return any(each and (each.uuid, each.worst) == release for each in culprits)


def known_rollouts(
    session: Session,
    chosen: Collection[Chosen],
    statuses: Mapping[str, RolloutStatus],
    packages: Collection[Package],
) -> list[KnownRollout]:
    """Without those that only repair a main, and those that were replaced."""
    journal, found = session.journal, []
    own = {each.started.rollout for each in chosen}
    apart = {each.started.rollout for each in chosen if each.repairs}
    apart |= {name for each in chosen for name in each.supersedes}
    yanked = {(r.name, r.version) for package in packages for r in package.releases if r.yanked}
    for started in (each for each in journal.all(Started) if each.rollout not in apart):
        name, status = started.rollout, statuses.get(started.rollout)
        versions = _versions(started, status)
        if journal.has(Ended, name):
            found.append(KnownRollout(name, versions, is_open=False))
        elif name not in own or not status or status.errors or _is_touched(session, started):
            # One that could not be read is unknown, which is not to say untouched.
            found.append(KnownRollout(name, versions, is_open=True, has_peoples_work=True))
        else:
            broken = tuple(row.repo for row in status.rows if row.state is State.NEEDS_ADAPTATION)
            is_withdrawn = not yanked.isdisjoint(versions.items())
            found.append(
                KnownRollout(name, versions, True, is_withdrawn=is_withdrawn, broken=broken)
            )
    return found


def _versions(started: Started, status: RolloutStatus | None) -> dict[str, Version]:
    """That of a branch or a pull request is known only from a look at it."""
    named = (re.fullmatch(r"(\w+)@([^=]+)", each.spec) for each in started.upstreams)
    texts = {match[1]: match[2] for match in named if match}
    texts |= {each.name: each.version for each in (status.upstreams if status else ())}
    return {name: Version.parse(text) for name, text in texts.items()}


def _is_touched(session: Session, started: Started) -> bool:
    if any(session.journal.all(kind, started.rollout) for kind in (Paired, Adopted)):
        return True
    return any(
        p.branch and not p.branch.is_ours
        for p in (found for _, _, found in leftovers(session, started))
    )
