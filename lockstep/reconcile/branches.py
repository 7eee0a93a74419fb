"""lockstep's branch in a dependent: where it is, whose code is on it, and where it should be."""

from dataclasses import replace

from lockstep.adapt import sources
from lockstep.errors import BadInput, LockstepError
from lockstep.judge.verdict import Verdict
from lockstep.plan.repository import Repository
from lockstep.reconcile.context import Context
from lockstep.reconcile.offers import Chain
from lockstep.reconcile.releases import last_releases
from lockstep.rollout import commits
from lockstep.rollout.entries import Started
from lockstep.rollout.outcome import Outcome
from lockstep.rollout.snapshot import Branch, Proposals, RepoSnapshot


def read_branch(context: Context, main: Repository, url: str, name: str) -> Branch | None:
    """`url` is the repository's own, or a fork's."""
    assert main.remote
    store = context.store
    if url == main.url:
        tip = main.remote.branches.get(name)
    else:
        tip = store.refs(url)[0].get(f"refs/heads/{name}")
    if not tip:
        return None
    store.fetch(url, tip)
    ahead = tuple(store.log(f"{main.commit}..{tip}"))
    return Branch(url, tip, ahead, store.is_ancestor(main.commit, tip))


def is_merged(context: Context, main: Repository, commit: str) -> bool:
    """Whether the default branch has its changes, however they got there."""
    base = context.store.has(commit) and context.store.merge_base(main.commit, commit)
    return bool(base) and (base == commit or context.store.contains(main.commit, str(base), commit))


def code_of_people(
    context: Context, main: Repository, proposals: Proposals
) -> tuple[Proposals, Chain]:
    """The commits that are someone else's to change, on top of the default branch."""
    adopted, branch = proposals.adopted, proposals.branch
    if proposals.declined or not proposals.is_trusted:
        return proposals, ()
    if adopted and adopted.state == "open":
        commit, origin = adopted.head_sha, adopted.url
        context.store.fetch(main.url, commit)
    elif branch and not branch.is_ours and not _is_spent(proposals):
        commit, origin = branch.tip, "the commits on this branch"
    else:
        return proposals, ()
    if is_merged(context, main, commit):
        return proposals, ()
    try:
        found = sources.by_branch(context.store, main.commit, commit, origin)
    except BadInput as error:
        return replace(proposals, conflict=error.problem), ()
    return proposals, (found,) if found else ()


def with_desired_commit(
    context: Context, started: Started, repo: RepoSnapshot, outcome: Outcome, title: str
) -> RepoSnapshot:
    store, change, branch = context.store, outcome.change, repo.proposals.branch
    if repo.proposals.adopted or repo.proposals.declined or outcome.error or not outcome.done:
        return repo
    if branch and not branch.is_ours:
        if not change.adaptations or _is_spent(repo.proposals):
            problem = "lockstep's branch holds a person's commits, which are merged already."
            raise LockstepError(problem, "Delete the branch, and lockstep proposes the rest.")
        desired = commits.extended_branch(store, change, branch, repo.pins)
    elif branch and branch.commits and _would_lose_code(context, branch, outcome):
        repo = replace(repo, keeps_code=True)
        desired = commits.repinned_branch(store, change.main, branch, repo.pins)
    else:
        desired = commits.fresh_branch(store, change, title, repo.pins, started.cap_title)
    released = last_releases(context, change.main)
    names = (str(package.name) for package in change.touched(store))
    changed = {name: str(released[name]) for name in names if name in released}
    return replace(repo, desired=desired, changed=changed)


def _is_spent(proposals: Proposals) -> bool:
    """The branch is as it was when its pull request was merged."""
    pull, branch = proposals.pull, proposals.branch
    return bool(pull and branch and pull.state == "merged" and pull.head_sha == branch.tip)


def _would_lose_code(context: Context, branch: Branch, outcome: Outcome) -> bool:
    """A broken upstream commit or a lost runner is no reason to take an adaptation back."""
    is_unsettled = outcome.breaks or any(
        each.verdict in (Verdict.INFRA, Verdict.TIMEOUT) and not each.optional
        for each in outcome.findings
    )
    if outcome.change.adaptations or not is_unsettled:
        return False
    return bool(commits.kept_adaptations(context.store, outcome.change.main, branch))
