"""A snapshot in, steps out. Nothing here reads or writes anything."""

from collections.abc import Iterator, Mapping, Sequence

from lockstep.forge.pulls import Pull
from lockstep.rollout.assess import is_green
from lockstep.rollout.entries import Adopted, Confirmed, Pushed, Readied, Releasing, Started
from lockstep.rollout.outcome import Outcome
from lockstep.rollout.snapshot import Proposals, RepoSnapshot, Snapshot
from lockstep.rollout.state import Row, State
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


def decide(
    snapshot: Snapshot, rows: Sequence[Row], texts: Mapping[str, Text], may_open: int
) -> list[Step]:
    """`texts` is what each pull request should say. At most `may_open` are opened."""
    steps: list[Step] = []
    for repo, row in zip(snapshot.repos, rows, strict=True):
        own = list(_steps(snapshot, repo, row, texts.get(repo.name)))
        opens = any(isinstance(step, OpenPull) for step in own)
        if may_open > 0 or not opens:
            may_open -= opens
            steps += own
    return steps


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
    about = {"time": snapshot.time, "rollout": snapshot.started.rollout, "repo": repo.name}
    if repo.confirmed or repo.error or (outcome and outcome.error):
        return
    if proposals.adopted and not proposals.is_adoption_noted:
        yield Note(repo.name, Adopted.model_validate(about | {"number": proposals.adopted.number}))
    if proposals.branch and not proposals.is_push_noted:
        yield Note(repo.name, Pushed.model_validate(about | {"commit": proposals.branch.tip}))
    own = proposals.pull if proposals.pull and proposals.pull.state == "open" else None
    if own and proposals.branch and proposals.branch.is_ours and (why := _absorbed(repo)):
        yield ClosePull(repo.name, own, why)
    if not (outcome and outcome.done) or row.state in (State.DECLINED, State.SUPERSEDED):
        return
    if row.state is State.CONFIRMED:
        commit = outcome.change.main.commit
        yield Note(repo.name, Confirmed.model_validate(about | {"commit": commit, "row": row}))
    elif outcome.change.is_empty:
        yield from _release(snapshot, repo, outcome)
    elif repo.desired and text and not proposals.adopted:
        yield from _propose(snapshot, repo, row, text, own)


def _absorbed(repo: RepoSnapshot) -> str | None:
    if repo.proposals.adopted:
        return f"{repo.proposals.adopted.url} has absorbed this."
    outcome = repo.outcome
    if repo.is_past or (outcome and outcome.passes and outcome.change.is_empty):
        where = f": {repo.settings.url}/commit/{outcome.change.main.commit}" if outcome else "."
        return f"The default branch no longer needs this{where}"
    return None


def _propose(
    snapshot: Snapshot, repo: RepoSnapshot, row: Row, text: Text, pull: Pull | None
) -> Iterator[Step]:
    assert repo.outcome and repo.desired
    proposals, main = repo.proposals, repo.outcome.change.main
    assert main.remote
    tip = proposals.branch.tip if proposals.branch else None
    is_draft = bool(repo.waits) or not (repo.outcome.passes or not repo.outcome.findings)
    moves = repo.desired != tip

    if not proposals.opened:
        yield Reserve(repo.name, repo.changed)
    # First, so that a pin is never on a pull request that looks ready.
    if moves and pull and is_draft and not pull.draft:
        yield SetDraft(repo.name, pull, True)
    if moves:
        why = "the change is new" if tip is None else "the change or its base has moved"
        yield Push(repo.name, snapshot.started.branch, repo.desired, tip, why)
    if repo.is_hosted and not pull:
        yield OpenPull(repo.name, main.remote.default_branch, text, is_draft)
    if moves or (pull and pull.head_sha != tip):
        return

    if pull and (text.title, text.body) != (pull.title, pull.body):
        yield EditPull(repo.name, pull, text)
    if pull and not is_draft and not proposals.was_readied:
        if pull.draft:
            yield SetDraft(repo.name, pull, False)
        about = {"time": snapshot.time, "rollout": snapshot.started.rollout, "repo": repo.name}
        yield Note(repo.name, Readied.model_validate(about | {"commit": tip}), is_quiet=False)
    elif row.state is State.READY and repo.settings.merge and is_green(repo) and not repo.behind:
        if pull and not pull.draft:
            yield MergePull(repo.name, pull, repo.settings.merge)
        elif not repo.is_hosted and proposals.branch and proposals.branch.is_current:
            yield Advance(
                repo.name, main.remote.default_branch, repo.desired, main.commit, "it is ready"
            )


def _release(snapshot: Snapshot, repo: RepoSnapshot, outcome: Outcome) -> Iterator[Step]:
    main = outcome.change.main
    may_register = repo.settings.registers and repo.is_hosted and not (repo.waits or repo.leaks)
    if not (may_register and main.remote and is_green(repo)):
        return
    for release in repo.to_release:
        entry = Releasing(
            time=snapshot.time,
            rollout=snapshot.started.rollout,
            repo=repo.name,
            package=release.name,
            version=str(release.version),
        )
        yield Note(repo.name, entry)
    if repo.version_commit:
        yield Advance(
            repo.name,
            main.remote.default_branch,
            repo.version_commit,
            main.commit,
            "to set the version",
        )
        return
    for owed in repo.owed:
        if owed.is_announced and not owed.asked:
            yield Register(repo.name, owed.release, main.commit)
