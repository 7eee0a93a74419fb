"""From what was observed of a repository to its state, the reason, and the next move.

States come from the facts as they are, never from the state before: maintainers merge early.
"""

from collections.abc import Iterable
from typing import NamedTuple

from lockstep.forge.checks import Checks
from lockstep.journal.rollouts import Row, State
from lockstep.judge.finding import unproven
from lockstep.reverse_ci.outcome import Outcome
from lockstep.rollout import gate
from lockstep.rollout.snapshot import Owed, RepoSnapshot, Snapshot, Upstream

# Registrator answers within seconds, and AutoMerge merges within about a quarter of an hour.
REPLY_SECONDS, REGISTRY_SECONDS = 1800.0, 3 * 3600.0


class _Said(NamedTuple):
    state: State
    reason: str
    next: str = ""


def assess(snapshot: Snapshot) -> list[Row]:
    return [_row(snapshot, repo) for repo in snapshot.repos]


def _row(snapshot: Snapshot, repo: RepoSnapshot) -> Row:
    if repo.confirmed:
        return repo.confirmed.row
    state, reason, next_move = _state(snapshot, repo)
    if repo.name in snapshot.deferred:
        reason += " Its pull request is not open yet: this sync has reached `max_pulls`."
        next_move = "Run `lockstep sync` again."
    pull = repo.proposals.adopted or repo.proposals.pull
    url = pull.url if pull else None
    links = [each.registration.url for each in repo.owed if each.registration]
    links += [repo.version_pull.pull.url] if repo.version_pull and repo.version_pull.pull else []
    return Row(
        repo=repo.name,
        wave=repo.wave,
        state=state,
        reason=reason,
        next=next_move,
        pull=url,
        links=tuple(filter(None, links)),
    )


def _state(snapshot: Snapshot, repo: RepoSnapshot) -> _Said:
    command = f"`lockstep cancel {snapshot.started.rollout}`"
    outcome, proposals = repo.outcome, repo.proposals
    if gone := [each for each in snapshot.upstreams if each.stage == "abandoned"]:
        where = gone[0].where
        reason = f"{where} was closed or deleted, unmerged." if where else f"{gone[0]} was yanked."
        return _Said(State.UNKNOWN, reason, f"End the rollout with {command}.")
    if error := repo.error or (outcome and outcome.error):
        return _Said(State.UNKNOWN, error.problem, error.remedy)
    if repo.is_past:
        return _Said(State.SUPERSEDED, "It needs a later version already.")
    if repo.unapproved:
        reason = f"Nobody has approved the head of {repo.unapproved}, which is from a fork."
        move = "Review it, then comment `/lockstep test` there, or name it to `lockstep start`."
        return _Said(State.UNKNOWN, reason, move)
    if proposals.retargeted:
        return _refused(proposals.retargeted)
    if proposals.conflict:
        return _conflicting(proposals.conflict)
    if outcome and outcome.change.is_empty and not (outcome.breaks and proposals.open_pull):
        return _on_main(snapshot, repo, outcome)
    if proposals.declined:
        move = "Make the change by hand, or end the rollout with"
        return _Said(State.DECLINED, proposals.declined, f"{move} {command}.")
    if not outcome:
        return _waiting(repo.waits) or _Said(State.UNKNOWN, "It was not tested.")
    said = _proposed(snapshot, repo, outcome)
    return said._replace(reason=f"{said.reason} {_leaked(repo)}") if repo.leaks else said


def _proposed(snapshot: Snapshot, repo: RepoSnapshot, outcome: Outcome) -> _Said:
    pull, branch = repo.proposals.open_pull, repo.proposals.branch
    place = pull.url if pull else snapshot.started.branch
    if not outcome.done:
        return _Said(State.TESTING, _progress(outcome))
    if outcome.breaks:
        return _to_fix(snapshot, repo, outcome, f"Push the adaptation to {place}.")
    if not outcome.passes and outcome.findings:
        return _unproven(outcome)
    if (
        repo.proposals.adopted
        and outcome.change.adaptations
        and not repo.proposals.has_peoples_code
    ):
        reason = f"It was tested with {outcome.change.adaptations[-1].origin}, which it lacks."
        return _Said(State.NEEDS_ADAPTATION, reason, f"Push the adaptation to {place}.")
    # What lockstep is about to push, nobody else has to write.
    is_pushed = repo.desired in (None, branch and branch.tip)
    is_theirs = repo.proposals.adopted or (branch and not branch.is_ours)
    if is_theirs and is_pushed and (lacks := outcome.change.lacking):
        edits = ", ".join(f'`{name} = "{new}"` in {path}' for path, name, _, new in lacks)
        # The branch may show those very bounds, where the default branch has changed them since.
        is_behind = branch and not branch.is_current and not repo.proposals.adopted
        action = "Merge the default branch into it, and set" if is_behind else "Set"
        reason = "It passes only with other bounds."
        return _Said(State.NEEDS_ADAPTATION, reason, f"{action} {edits}.")
    if waiting := _waiting(repo.waits):
        return waiting
    if repo.stray_pins and is_pushed:
        reason = f"It still pins {', '.join(repo.stray_pins)}."
        return _Said(State.NEEDS_ADAPTATION, reason, f"Remove that from `[sources]` in {place}.")
    if repo.clashes:
        return _conflicting(f"The default branch conflicts with it in {', '.join(repo.clashes)}.")
    if repo.merge and repo.merge.mergeability.is_queued:
        return _Said(State.READY, "It is in the merge queue.")
    if not repo.proposes_what_was_tested:
        return _Said(State.TESTING, f"{place} does not hold all of the change yet.")
    if not outcome.findings:
        reason = "It changes only projects that no suite runs."
        return _Said(State.READY, reason, f"Review and merge {place}.")
    if repo.merge and (refusal := gate.refusal(repo.merge)):
        return _refused(refusal)
    if problem := _not_green(repo, outcome):
        return problem
    after = f" after {', '.join(repo.behind)}" if repo.behind else ""
    reason, readied = "It passes with the released upstream.", repo.proposals.readied
    action = "Take out of draft and merge" if pull and pull.draft else "Merge"
    if repo.checks and pull and not pull.draft and readied and readied.draft_head == pull.head_sha:
        reason += " Its own checks ran while it was a draft."
        action = "See that they ran in full, then merge"
    return _Said(State.READY, reason, f"{action} {place}{after}.")


def _on_main(snapshot: Snapshot, repo: RepoSnapshot, outcome: Outcome) -> _Said:
    """There is nothing to change, or nothing left."""
    was_proposed = repo.proposals.opened or repo.proposals.adopted
    progress = State.RELEASED if repo.has_released else State.MERGED if was_proposed else None
    if repo.leaks:
        return _Said(progress or State.UNKNOWN, _leaked(repo), "Remove it from `[sources]`.")
    if not outcome.done:
        return _Said(progress or State.TESTING, _progress(outcome))
    if outcome.breaks:
        fix = f"Fix {outcome.change.main.name}, or give `lockstep start` a branch with `--pair`."
        return _to_fix(snapshot, repo, outcome, fix)
    is_proved = outcome.passes or not outcome.findings
    if is_proved and (waiting := _waiting(repo.waits)):
        return waiting._replace(state=progress or waiting.state)
    if problem := _not_green(repo, outcome):
        return problem._replace(state=progress or problem.state)
    owed = [each for each in repo.owed if each.is_awaited or repo.settings.registers]
    releases = ", ".join(
        f"{each.release.name} {each.release.version}" for each in owed or repo.owed
    )
    stated = {(each.name, each.version) for each in outcome.change.main.packages}
    is_numbered = all((e.release.name, e.release.version) in stated for e in owed or repo.owed)
    register = f"{'Register' if is_numbered else 'Set the version, and register'} {releases}"
    if owed:
        return _releasing(snapshot, repo, owed, register)._replace(state=State.MERGED)
    if repo.main_pins:
        register = f"Remove {', '.join(repo.main_pins)} from `[sources]`. {register}"
    if waiting := _waiting(repo.peers):
        return waiting._replace(state=progress or waiting.state)
    reason = f"{outcome.change.main.commit[:7]} is green with {_names(snapshot.upstreams)}."
    if not outcome.findings:
        reason = "Its bounds admit the bump; it has no package that depends on it."
    return _Said(State.CONFIRMED, reason, f"{register} for its users." if releases else "")


def _releasing(snapshot: Snapshot, repo: RepoSnapshot, owed: list[Owed], register: str) -> _Said:
    """The default branch is green. What needs a person is said before what is under way."""
    asked = [_registered(each, snapshot.time) for each in owed if each.registration]
    if stuck := [each for each in asked if each.next]:
        reasons, moves = " ".join(e.reason for e in stuck), " ".join(e.next for e in stuck)
        return _Said(State.MERGED, reasons, moves)
    refusal = gate.refusal(repo.release) if repo.release else gate.pinned(repo.main_pins)
    if refusal and len(asked) < len(owed):
        return _refused(refusal)
    if repo.version_commit and repo.version_pull and (pull := repo.version_pull.pull):
        if not (facts := repo.version_pull.merge):
            ending = "closed" if pull.state == "closed" else f"merged into {pull.base_branch}"
            reason = f"{pull.url}, which sets the version, was {ending}."
            return _Said(State.MERGED, reason, f"{register}.")
        waits = f"{pull.url} sets the version."
        if facts.mergeability.is_queued:
            return _Said(State.MERGED, f"{waits} It is in the merge queue.")
        refusal = gate.refusal(facts) or gate.Refusal("", f"Merge {pull.url}.")
        return _Said(State.MERGED, f"{waits} {refusal.reason}".strip(), refusal.next)
    if asked:
        return _Said(State.MERGED, " ".join(each.reason for each in asked))
    return _Said(State.MERGED, "The default branch is green.", f"{register}.")


def _registered(owed: Owed, now: float) -> _Said:
    assert owed.registration
    stage, since, said, url = owed.registration
    name = f"{owed.release.name} {owed.release.version}"
    again = f"ask Registrator for {name} again"
    match stage:
        case "asked" if now - since > REPLY_SECONDS:
            reason = f"Registrator has not answered for {name}."
            move = f"Check that its App is installed there, and {again}."
        case "asked":
            reason, move = f"Registrator has been asked for {name}.", ""
        case "refused":
            reason, move = f"Registrator refused {name}: {said}", f"Once that is fixed, {again}."
        case "held":
            reason, move = f"AutoMerge holds {name} at {url}: {said}", f"Fix that, and {again}."
        case "closed":
            reason, move = f"The registry closed {url}, for {name}.", f"See why, and {again}."
        case "merged":
            reason = f"The registry has merged {url}, and lockstep's copy lacks {name}."
            move = "Update that copy of the registry." if now - since > REGISTRY_SECONDS else ""
        case "proposed":
            reason = f"{name} is on its way to the registry, as {url}."
            move = f"See what holds up {url}." if now - since > REGISTRY_SECONDS else ""
    return _Said(State.MERGED, reason, move)


def _refused(refusal: gate.Refusal) -> _Said:
    return _Said(refusal.state, refusal.reason, refusal.next)


def _not_green(repo: RepoSnapshot, outcome: Outcome) -> _Said | None:
    if not outcome.done or (outcome.findings and not outcome.passes):
        return _unproven(outcome)
    if not (repo.is_hosted and repo.settings.checks):
        return None
    refusal = gate.unpassed(repo.checks or Checks("pending"))
    return _refused(refusal) if refusal else None


def _unproven(outcome: Outcome) -> _Said:
    first = next(iter(unproven(outcome.findings)), None)
    if not first:
        return _Said(
            State.UNKNOWN, "No suite that counts has passed.", "Give it one that is not optional."
        )
    reason = f"{first.label} is {first.verdict or 'pending'}. {first.reason}".strip()
    return _Said(State.UNKNOWN, reason, "Fix that, then run `lockstep sync --retry`.")


def _conflicting(reason: str) -> _Said:
    return _Said(State.NEEDS_ADAPTATION, reason, "Merge the default branch into it.")


def _leaked(repo: RepoSnapshot) -> str:
    return f"A temporary pin leaked to the default branch: {', '.join(repo.leaks)}."


def _to_fix(snapshot: Snapshot, repo: RepoSnapshot, outcome: Outcome, move: str) -> _Said:
    """The fault may lie elsewhere: in the change of an earlier wave, or in another's bound."""
    first = next(each for each in outcome.findings if each.breaks)
    if first.blockers:
        reason = f"{_broken(outcome)} {first.blockers[0]}"
        return _Said(State.NEEDS_ADAPTATION, reason, first.next_move)
    earlier = (each for each in snapshot.repos if each.name in repo.behind)
    if broken := ", ".join(each.name for each in earlier if each.outcome and each.outcome.breaks):
        move = f"Fix {broken} first: it is tested with the change there, which fails too."
    return _Said(State.NEEDS_ADAPTATION, _broken(outcome), move)


def _broken(outcome: Outcome) -> str:
    first, *others = (each for each in outcome.findings if each.breaks)
    more = f", and {len(others)} more" if others else ""
    return f"{first.label} is {first.verdict}{more}."


def _progress(outcome: Outcome) -> str:
    known = sum(each.verdict is not None for each in outcome.findings)
    return f"Reverse CI has {known} of {len(outcome.findings)} answers."


def _waiting(upstreams: Iterable[Upstream]) -> _Said | None:
    waits = [each for each in upstreams if each.stage != "released"]
    if unmerged := [each for each in waits if each.stage == "proposed"]:
        places = ", ".join(dict.fromkeys(each.where for each in unmerged))
        return _Said(State.AWAITING_MERGE, f"It waits for {_names(unmerged)}.", f"Merge {places}.")
    if waits:
        return _Said(
            State.AWAITING_RELEASE, f"It waits for {_names(waits)}.", f"Register {_names(waits)}."
        )
    return None


def _names(upstreams: Iterable[Upstream]) -> str:
    return ", ".join(map(str, upstreams))
