"""From what was observed of a repository to its state, the reason, and the next move.

States come from the facts as they are, never from the state before: maintainers merge early.
"""

from collections.abc import Iterable
from typing import NamedTuple

from lockstep.journal.rollouts import Row, State
from lockstep.judge.finding import unproven
from lockstep.reverse_ci.outcome import Outcome
from lockstep.rollout.snapshot import RepoSnapshot, Snapshot, Upstream


class _Said(NamedTuple):
    state: State
    reason: str
    next: str = ""


def assess(snapshot: Snapshot) -> list[Row]:
    return [_row(snapshot, repo) for repo in snapshot.repos]


def is_green(repo: RepoSnapshot) -> bool:
    """lockstep's jobs passed, and so did the repository's own checks."""
    return bool(repo.outcome and repo.outcome.passes and not _not_green(repo, repo.outcome))


def _row(snapshot: Snapshot, repo: RepoSnapshot) -> Row:
    if repo.confirmed:
        return repo.confirmed.row
    state, reason, next_move = _state(snapshot, repo)
    if repo.name in snapshot.deferred:
        reason += " Its pull request is not open yet: this sync has reached `max_pulls`."
        next_move = "Run `lockstep sync` again."
    pull = repo.proposals.adopted or repo.proposals.pull
    url = pull.url if pull else None
    return Row(repo=repo.name, wave=repo.wave, state=state, reason=reason, next=next_move, pull=url)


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
        return _Said(State.NEEDS_ADAPTATION, _broken(outcome), f"Push the adaptation to {place}.")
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
    if not repo.proposes_what_was_tested:
        return _Said(State.TESTING, f"{place} does not hold all of the change yet.")
    if not outcome.findings:
        reason = "It changes only projects that no suite runs."
        return _Said(State.READY, reason, f"Review and merge {place}.")
    if problem := _not_green(repo, outcome):
        return problem
    after = f" after {', '.join(repo.behind)}" if repo.behind else ""
    action = "Take out of draft and merge" if pull and pull.draft else "Merge"
    return _Said(State.READY, "It passes with the released upstream.", f"{action} {place}{after}.")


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
        return _Said(State.NEEDS_ADAPTATION, _broken(outcome), fix)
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
    if refusal := next((each.refusal for each in owed if each.refusal), None):
        return _Said(State.MERGED, f"Registrator refused: {refusal}", f"{register}.")
    if any(each.asked for each in owed):
        return _Said(State.MERGED, f"{releases} is on its way to the registry.")
    if owed:
        return _Said(State.MERGED, "The default branch is green.", f"{register}.")
    if waiting := _waiting(repo.peers):
        return waiting._replace(state=progress or waiting.state)
    reason = f"{outcome.change.main.commit[:7]} is green with {_names(snapshot.upstreams)}."
    if not outcome.findings:
        reason = "Its bounds admit the bump; it has no package that depends on it."
    return _Said(State.CONFIRMED, reason, f"{register} for its users." if releases else "")


def _not_green(repo: RepoSnapshot, outcome: Outcome) -> _Said | None:
    if not outcome.done or (outcome.findings and not outcome.passes):
        return _unproven(outcome)
    if not (repo.is_hosted and repo.settings.checks):
        return None
    match repo.checks.state if repo.checks else "pending":
        case "passed":
            return None
        case "failed":
            failing = ", ".join(repo.checks.failing if repo.checks else ())
            return _Said(
                State.NEEDS_ADAPTATION, f"Its own checks fail: {failing}.", "Fix or rerun them."
            )
        case "none":
            reason = "No check of its own has run on it, so it is unverified."
            return _Said(
                State.UNKNOWN, reason, "Start its CI, or set `checks: false` if it has none."
            )
        case _:
            return _Said(State.TESTING, "Its own checks are running.")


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
