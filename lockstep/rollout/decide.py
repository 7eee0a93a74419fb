"""A snapshot in, steps out. Nothing here reads or writes anything."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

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
from lockstep.rollout import gate
from lockstep.rollout.commits import pin_commit
from lockstep.rollout.snapshot import Proposals, RepoSnapshot, Snapshot
from lockstep.rollout.steps import (
    Advance,
    ClosePull,
    Dequeue,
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
from lockstep.rollout.views.markdown import version_text


def decide(snapshot: Snapshot, rows: Sequence[Row], texts: Mapping[str, Text]) -> list[Step]:
    """`texts` is what each pull request should say."""
    deferred = snapshot.deferred
    return [
        step
        for repo, row in zip(snapshot.repos, rows, strict=True)
        if not (repo.confirmed or repo.error or repo.name in deferred)
        for step in _steps(snapshot, repo, row, texts.get(repo.name))
    ]


def cancellation(found: Iterable[tuple[str, str, Proposals]]) -> Iterator[Step]:
    """Takes away only what lockstep made, and nobody has touched."""
    for repo, name, proposals in found:
        branch, pull = proposals.branch, proposals.pull
        if branch and branch.is_ours and not proposals.retargeted:
            if pull:
                yield ClosePull(repo, pull, "The rollout was cancelled.")
            yield Push(repo, name, None, branch.tip, "the rollout is cancelled")


def _steps(snapshot: Snapshot, repo: RepoSnapshot, row: Row, text: Text | None) -> Iterator[Step]:
    proposals, outcome = repo.proposals, repo.outcome
    stamp, branch = snapshot.started.stamp(repo.name, snapshot.time), snapshot.started.branch
    if proposals.retargeted or (outcome and outcome.error):
        return
    if proposals.adopted and not proposals.is_adoption_noted:
        yield Note(repo.name, Adopted(**stamp, number=proposals.adopted.number))
    if proposals.branch and not proposals.is_push_noted:
        yield Note(repo.name, Pushed(**stamp, commit=proposals.branch.tip))
    yield from _withdraw(repo, branch)
    if not (outcome and outcome.done) or row.state is State.DECLINED:
        return
    yield from _withdraw_version(repo, snapshot.started.version_branch)
    if row.state is State.CONFIRMED:
        yield Note(repo.name, Confirmed(**stamp, commit=outcome.change.main.commit, row=row))
    elif outcome.change.is_empty:
        yield from _release(repo, snapshot.started, stamp)
    elif text:
        yield from _propose(repo, outcome, text, branch, stamp)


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
    repo: RepoSnapshot, outcome: Outcome, text: Text, name: str, stamp: Stamp
) -> Iterator[Step]:
    proposals, main = repo.proposals, outcome.change.main
    assert main.remote and repo.desired
    pull, branch, base = proposals.own_open_pull, proposals.branch, main.remote.default_branch
    tip = branch.tip if branch else None
    is_proved = outcome.passes or not outcome.findings
    is_ready = is_proved and not (repo.waits or repo.stray_pins)
    was_readied = bool(proposals.readied and proposals.readied.is_ready)

    if pull and repo.merge and repo.merge.mergeability.is_queued:
        # GitHub refuses a push to it, and rebuilding it whenever its base moves would starve it.
        if not (outcome.passes and is_ready):
            yield Dequeue(repo.name, pull)
        return
    if not proposals.opened:
        yield Reserve(repo.name, repo.changed)
    # Before the push, so that a pin never arrives on a pull request that looks ready.
    gains_pins = repo.pins and branch and repo.desired != tip and not pin_commit(branch)
    if pull and not pull.draft and not is_ready and (was_readied or gains_pins):
        yield SetDraft(repo.name, pull, True)
        yield _readied(repo, pull, stamp, is_ready=False)
    # Before the push too, since CI may skip its real jobs on a head that arrives on a draft.
    if pull and is_ready and not was_readied and pull.head_sha == tip:
        if pull.draft:
            yield SetDraft(repo.name, pull, False)
        yield _readied(repo, pull, stamp, is_ready=True)
    if repo.desired != tip:
        why = "the change or its base has moved" if tip else "the change is new"
        why = "to run its CI again" if repo.reruns_ci else why
        yield Push(repo.name, name, repo.desired, tip, why, after=repo.pinned_branches)
    if repo.lacks_pull:
        yield OpenPull(repo.name, name, base, text, draft=not is_ready)
    if repo.desired != tip or (pull and pull.head_sha != tip):
        return

    if pull and (text.title, text.body) != (pull.title, pull.body):
        yield EditPull(repo.name, pull, text)
    if repo.merge and not repo.clashes:
        yield from _merge(repo, repo.merge)


def _merge(repo: RepoSnapshot, facts: gate.Facts) -> Iterator[Step]:
    if not repo.settings.merge or facts.mergeability.is_queued or gate.refusal(facts):
        return
    if facts.pull:
        method = None if facts.mergeability.has_queue else repo.settings.merge
        yield MergePull(repo.name, facts.pull, method, facts.intent)
    else:
        yield Advance(repo.name, facts.intent.head, "it is ready", facts.intent)


def _readied(repo: RepoSnapshot, pull: Pull, stamp: Stamp, *, is_ready: bool) -> Note:
    edition = repo.proposals.readied.edition + 1 if repo.proposals.readied else 0
    head = pull.head_sha if pull.draft else None
    entry = Readied(
        **stamp, number=pull.number, edition=edition, is_ready=is_ready, draft_head=head
    )
    return Note(repo.name, entry)


def _release(repo: RepoSnapshot, started: Started, stamp: Stamp) -> Iterator[Step]:
    if not repo.release or gate.refusal(repo.release):
        return
    intent = repo.release.intent
    for each in repo.to_release:
        yield Note(repo.name, Releasing(**stamp, package=each.name, version=str(each.version)))
    if repo.version_commit and repo.version_pull:
        yield from _propose_version(repo, started, repo.version_commit, intent.branch)
    elif repo.version_commit:
        yield Advance(repo.name, repo.version_commit, "to set the version", intent)
    else:
        unasked = (each for each in repo.owed if each.is_announced and not each.registration)
        yield from (Register(repo.name, each.release, intent) for each in unasked)


def _propose_version(
    repo: RepoSnapshot, started: Started, commit: str, base: str
) -> Iterator[Step]:
    assert repo.version_pull
    (branch, pull, facts), name = repo.version_pull, started.version_branch
    if pull and (pull.state != "open" or pull.base_branch != base):
        return
    is_queued = facts and facts.mergeability.is_queued
    if not branch or (branch.is_ours and branch.tip != commit and not is_queued):
        yield Push(repo.name, name, commit, branch.tip if branch else None, "to set the version")
    elif facts:
        yield from _merge(repo, facts)
    if not pull and (not branch or branch.is_ours):
        text = version_text([each.release for each in repo.owed], started)
        yield OpenPull(repo.name, name, base, text, draft=False)


def _withdraw_version(repo: RepoSnapshot, name: str) -> Iterator[Step]:
    if repo.version_commit or not repo.version_pull:
        return
    branch, pull, _ = repo.version_pull
    if branch and branch.is_ours:
        if pull and pull.state == "open":
            yield ClosePull(repo.name, pull, "Closing: the version is set already.")
        yield Push(repo.name, name, None, branch.tip, "the version is set")
