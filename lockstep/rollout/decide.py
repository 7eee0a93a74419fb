"""A snapshot in, steps out. Nothing here reads or writes anything."""

from collections.abc import Iterator, Mapping, Sequence

from lockstep.forge.pulls import Pull
from lockstep.journal.rollouts import (
    Adopted,
    Confirmed,
    Pushed,
    Readied,
    Releasing,
    Row,
    Stamp,
    Started,
    State,
)
from lockstep.reverse_ci.outcome import Outcome
from lockstep.rollout.assess import is_green
from lockstep.rollout.commits import pin_commit
from lockstep.rollout.snapshot import Proposals, RepoSnapshot, Snapshot
from lockstep.rollout.steps import (
    Advance,
    ClosePull,
    EditPull,
    MergePull,
    Note,
    OpenPull,
    Push,
    Register,
    Reserve,
    SetDraft,
    Step,
    Text,
)


def decide(snapshot: Snapshot, rows: Sequence[Row], texts: Mapping[str, Text]) -> list[Step]:
    """`texts` is what each pull request should say."""
    deferred = snapshot.deferred
    return [
        step
        for repo, row in zip(snapshot.repos, rows, strict=True)
        if not (repo.confirmed or repo.error or repo.name in deferred)
        for step in _steps(snapshot, repo, row, texts.get(repo.name))
    ]


def cancellation(started: Started, found: Mapping[str, Proposals]) -> Iterator[Step]:
    """Takes away only what lockstep made, and nobody has touched."""
    for repo, proposals in found.items():
        branch, pull = proposals.branch, proposals.pull
        if branch and branch.is_ours:
            if pull:
                yield ClosePull(repo, pull, "The rollout was cancelled.")
            yield Push(repo, started.branch, None, branch.tip, "the rollout is cancelled")


def _steps(snapshot: Snapshot, repo: RepoSnapshot, row: Row, text: Text | None) -> Iterator[Step]:
    proposals, outcome = repo.proposals, repo.outcome
    stamp, branch = snapshot.started.stamp(repo.name, snapshot.time), snapshot.started.branch
    if outcome and outcome.error:
        return
    if proposals.adopted and not proposals.is_adoption_noted:
        yield Note(repo.name, Adopted(**stamp, number=proposals.adopted.number))
    if proposals.branch and not proposals.is_push_noted:
        yield Note(repo.name, Pushed(**stamp, commit=proposals.branch.tip))
    yield from _withdraw(repo, branch)
    if not (outcome and outcome.done) or row.state is State.DECLINED:
        return
    if row.state is State.CONFIRMED:
        yield Note(repo.name, Confirmed(**stamp, commit=outcome.change.main.commit, row=row))
    elif outcome.change.is_empty:
        yield from _release(repo, outcome, stamp)
    elif text:
        yield from _propose(repo, outcome, row, text, branch, stamp)


def _withdraw(repo: RepoSnapshot, name: str) -> Iterator[Step]:
    """Closes lockstep's own pull request, where nobody has touched it and it is of no more use."""
    proposals, outcome = repo.proposals, repo.outcome
    pull, branch = proposals.own_open_pull, proposals.branch
    if not (repo.is_hosted and branch and branch.is_ours) or proposals.was_reopened:
        return
    if proposals.adopted and proposals.adopted.state != "closed":
        why = f"Closing in favour of {proposals.adopted.url}, which includes this change."
    elif repo.is_past:
        why = "Closing: the default branch needs a later version already."
    elif outcome and outcome.passes and outcome.change.is_empty:
        commit = f"{repo.settings.url}/commit/{outcome.change.main.commit}"
        why = f"Closing: as of {commit}, the default branch passes without this."
    else:
        return
    if pull:
        yield ClosePull(repo.name, pull, why)
    if repo.is_past:
        yield Push(repo.name, name, None, branch.tip, "it is superseded")


def _propose(
    repo: RepoSnapshot, outcome: Outcome, row: Row, text: Text, name: str, stamp: Stamp
) -> Iterator[Step]:
    proposals, main = repo.proposals, outcome.change.main
    assert main.remote and repo.desired
    pull, branch, base = proposals.own_open_pull, proposals.branch, main.remote.default_branch
    tip = branch.tip if branch else None
    is_proved = outcome.passes or not outcome.findings
    is_ready = is_proved and not (repo.waits or repo.stray_pins)
    was_readied = bool(proposals.readied and proposals.readied.is_ready)

    if not proposals.opened:
        yield Reserve(repo.name, repo.changed)
    # Before the push, so that a pin never arrives on a pull request that looks ready.
    gains_pins = repo.pins and branch and repo.desired != tip and not pin_commit(branch)
    if pull and not pull.draft and not is_ready and (was_readied or gains_pins):
        yield SetDraft(repo.name, pull, True)
        yield _readied(repo, pull, stamp, is_ready=False)
    if repo.desired != tip:
        why = "the change or its base has moved" if tip else "the change is new"
        yield Push(repo.name, name, repo.desired, tip, why, after=repo.pinned_branches)
    if repo.lacks_pull:
        yield OpenPull(repo.name, base, text, draft=not is_ready)
    if repo.desired != tip or (pull and pull.head_sha != tip):
        return

    if pull and (text.title, text.body) != (pull.title, pull.body):
        yield EditPull(repo.name, pull, text)
    if pull and is_ready and not was_readied:
        if pull.draft:
            yield SetDraft(repo.name, pull, False)
        yield _readied(repo, pull, stamp, is_ready=True)
    if row.state is State.READY and repo.settings.merge and is_green(repo) and not repo.behind:
        if pull and not pull.draft:
            yield MergePull(repo.name, pull, repo.settings.merge)
        elif not repo.is_hosted and branch and branch.is_current:
            yield Advance(repo.name, base, repo.desired, main.commit, "it is ready")


def _readied(repo: RepoSnapshot, pull: Pull, stamp: Stamp, *, is_ready: bool) -> Note:
    edition = repo.proposals.readied.edition + 1 if repo.proposals.readied else 0
    return Note(repo.name, Readied(**stamp, number=pull.number, edition=edition, is_ready=is_ready))


def _release(repo: RepoSnapshot, outcome: Outcome, stamp: Stamp) -> Iterator[Step]:
    main = outcome.change.main
    may_register = repo.settings.registers and repo.is_hosted and not (repo.waits or repo.leaks)
    if not (may_register and main.remote and is_green(repo)):
        return
    for each in repo.to_release:
        yield Note(repo.name, Releasing(**stamp, package=each.name, version=str(each.version)))
    if commit := repo.version_commit:
        base = main.remote.default_branch
        yield Advance(repo.name, base, commit, main.commit, "to set the version")
        return
    for owed in repo.owed:
        if owed.is_announced and not owed.asked:
            yield Register(repo.name, owed.release, main.commit)
