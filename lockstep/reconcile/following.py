"""Releases outside the bounds: rollouts for those who lag, tests for those who cap."""

from lockstep.judge.finding import Standing
from lockstep.julia.package import Package
from lockstep.julia.release import exactly
from lockstep.plan.resolver import Resolver, Solution
from lockstep.reconcile.begun import observe_begun
from lockstep.reconcile.shift import Shift
from lockstep.rollout import arrivals
from lockstep.rollout.arrivals import Move, Refusal, Sightings, Wait
from lockstep.rollout.news import Cap
from lockstep.rollout.watching import Blamed


def follow(shift: Shift, packages: dict[str, Package], seen: Sightings) -> None:
    rollouts = observe_begun(shift.context, shift.chosen, shift.round.rollouts, packages.values())
    now = shift.context.clock()
    kept_together = [each.versions for each in rollouts if each.is_open and not each.is_peoples]
    for move in arrivals.moves(shift.context.ecosystem, packages, kept_together):
        with shift.guarding(move.releases[0].name):
            wait = _unusable(shift, move) or arrivals.hindrance(move, seen, shift.policy, now)
            _test_past_caps(shift, move, wait, seen)
            if move.behind and not arrivals.is_begun(move, rollouts):
                _take(shift, move, wait or arrivals.decide(move, rollouts))


def _take(shift: Shift, move: Move, decision: arrivals.Begin | Wait) -> None:
    if isinstance(decision, Wait):
        shift.round.waiting.append((move, decision.why))
        return
    tried = shift.try_out(move.specs, decision.if_it_mends).values()
    if decision.if_it_mends and not any(each.standing is Standing.PASSED for each in tried):
        why = f"The rollout {decision.supersedes[0]} lets it in too."
        shift.round.waiting.append((move, why))
        return
    capped = {each.repo for each in move.caps}
    only = [name for name in shift.context.manifest.repos if name not in capped]
    stem = "-".join(f"{each.name}-{each.version.short}" for each in move.releases[:3])
    shift.begin(shift.propose(stem, move.specs, only if capped else None), decision.supersedes)


def _unusable(shift: Shift, move: Move) -> Wait | None:
    """Such as a release for a newer Julia, or of a library that comes with Julia."""
    julias = {julia for each in shift.round.healths for julia in each.julias}
    wanted = [exactly(each) for each in move.releases]
    answers = (Resolver(shift.context.registries, julia).solve(wanted) for julia in julias)
    if not julias or any(isinstance(each, Solution) for each in answers):
        return None
    return Wait("It cannot be installed on any Julia that the suites run on.")


def _test_past_caps(shift: Shift, move: Move, wait: Wait | None, seen: Sightings) -> None:
    caps = [each for each in move.caps if not _is_known_to_break(shift, each)]
    tried = {} if wait else shift.try_out(move.specs, [each.repo for each in caps])
    is_new = any(seen.is_new(each.uuid, each.version) for each in move.releases)
    untried = (wait.why if is_new else "It was out before the watch began.") if wait else ""
    for each in caps:
        main = shift.context.ecosystem.repos[each.repo]
        line = f'-G^[[:space:]]*"?{each.release.name}"?[[:space:]]*='
        set_by = shift.context.store.log("-1", line, main.commit, paths=[each.path])
        commit = set_by[0] if set_by and main.remote else None
        shift.round.caps.append(Cap(move, each, commit, tried.get(each.repo), untried))


def _is_known_to_break(shift: Shift, cap: Refusal) -> bool:
    culprits = (each.culprit for each in shift.context.journal.all(Blamed, cap.repo, "main"))
    release = cap.release.uuid, str(cap.release.version)
    return any(each and (each.uuid, each.worst) == release for each in culprits)
