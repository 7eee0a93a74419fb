"""lockstep's branch in a dependent: where it is, whose code is on it, and where it should be."""

from dataclasses import replace

from lockstep.adapt.manual import by_branch
from lockstep.ecosystem.repository import Repository
from lockstep.errors import BadInput, LockstepError
from lockstep.forge.git import name_clash
from lockstep.forge.trees import PatchDoesNotApply
from lockstep.journal.rollouts import Started
from lockstep.judge.verdict import Verdict
from lockstep.reverse_ci.adaptations import Chain
from lockstep.reverse_ci.outcome import Outcome
from lockstep.rollout import commits
from lockstep.rollout.observe.releases import last_releases
from lockstep.rollout.snapshot import Branch, Proposals, RepoSnapshot
from lockstep.session.session import Session


def read_branch(session: Session, main: Repository, url: str, name: str) -> Branch | None:
    """`url` is the repository's own, or a fork's."""
    assert main.remote
    store = session.store
    if url == main.url:
        tip = main.remote.branches.get(name)
    else:
        tip = store.refs(url)[0].get(f"refs/heads/{name}")
    if not tip:
        return None
    store.fetch(url, tip)
    ahead = tuple(store.log(f"{main.commit}..{tip}"))
    return Branch(url, tip, ahead, store.is_ancestor(main.commit, tip))


def is_merged(session: Session, main: Repository, commit: str) -> bool:
    """Whether the default branch has its changes, however they got there."""
    base = session.store.has(commit) and session.store.merge_base(main.commit, commit)
    return bool(base) and (base == commit or session.store.contains(main.commit, str(base), commit))


def base_if_once_merged(session: Session, main: Repository, tip: str) -> str | None:
    """Where a branch began, if the default branch has had its changes at any time."""
    store = session.store
    if not (store.has(tip) and (base := store.merge_base(main.commit, tip))):
        return None
    if base != tip:
        since = store.log("--first-parent", f"{base}..{main.commit}")
        return base if any(store.contains(each.sha, base, tip) for each in since) else None
    after = store.log("--ancestry-path", f"{tip}..{main.commit}")
    fork = store.merge_base(f"{after[-1].sha}^", tip) if after else tip
    # A fast-forward leaves no trace of where it began, so its last commit stands for it.
    return store.merge_base(f"{tip}^", tip) if fork == tip else fork


def code_of_people(
    session: Session, main: Repository, proposals: Proposals
) -> tuple[Proposals, Chain]:
    """The commits that are someone else's to change, on top of the default branch."""
    adopted, branch = proposals.adopted, proposals.branch
    if proposals.declined or not proposals.is_trusted:
        return proposals, ()
    if adopted and adopted.state == "open":
        commit, origin = adopted.head_sha, adopted.url
        session.store.fetch(main.url, commit)
    elif branch and not branch.is_ours and not _is_spent(proposals):
        commit, origin = branch.tip, "the commits on this branch"
    else:
        return proposals, ()
    if is_merged(session, main, commit):
        return proposals, ()
    try:
        found = by_branch(session.store, main.commit, commit, origin)
    except BadInput as error:
        return replace(proposals, conflict=error.problem), ()
    return replace(proposals, has_peoples_code=bool(found)), (found,) if found else ()


def clashes(session: Session, main: Repository, repo: RepoSnapshot) -> tuple[str, ...]:
    """For a test, `[compat]` is merged entry by entry. Whoever merges has only git."""
    store, adopted = session.store, repo.proposals.adopted
    tip = adopted.head_sha if adopted else repo.desired
    if not (tip and repo.proposals.has_peoples_code):
        return ()
    base, found = str(store.merge_base(main.commit, tip)), []
    paths = [project.path for project in main.projects]
    was, ours, theirs = (store.read(each, paths) for each in (base, main.commit, tip))
    for path in sorted(was.keys() & theirs.keys()):
        if len({was[path], ours[path], theirs[path]}) == 3:
            patch = store.diff(base, store.with_files(base, {path: theirs[path]}))
            try:
                store.with_patch(main.tree, patch, path)
            except PatchDoesNotApply:
                found.append(path)
    return tuple(found)


def with_desired_commit(
    session: Session, started: Started, repo: RepoSnapshot, outcome: Outcome, title: str
) -> RepoSnapshot:
    store, change, branch = session.store, outcome.change, repo.proposals.branch
    if repo.proposals.adopted or repo.proposals.declined or outcome.error or not outcome.done:
        return repo
    if branch and not branch.is_ours:
        if not repo.proposals.has_peoples_code:
            problem = "lockstep's branch holds a person's commits, which are merged already."
            raise LockstepError(problem, "Delete the branch, and lockstep proposes the rest.")
        desired = commits.extended_branch(store, change, branch, repo.pins)
    elif branch and branch.commits and _would_lose_code(session, branch, outcome):
        repo = replace(repo, keeps_code=True)
        desired = commits.repinned_branch(store, change.main, branch, repo.pins)
    else:
        desired = commits.fresh_branch(store, change, title, repo.pins, started.cap_title)
    assert change.main.remote
    clash = name_clash(change.main.url, started.branch, change.main.remote.branches)
    if clash and not branch and not session.forge(change.main.url).needs_fork():
        raise clash
    released = last_releases(session, change.main)
    names = (str(package.name) for package in change.touched(store))
    changed = {name: str(released[name]) for name in names if name in released}
    return replace(repo, desired=commits.with_reruns(branch, desired), changed=changed)


def _is_spent(proposals: Proposals) -> bool:
    """The branch is as it was when its pull request was merged."""
    pull, branch = proposals.pull, proposals.branch
    return bool(pull and branch and pull.state == "merged" and pull.head_sha == branch.tip)


def _would_lose_code(session: Session, branch: Branch, outcome: Outcome) -> bool:
    """A broken upstream commit or a lost runner is no reason to take an adaptation back."""
    is_unsettled = outcome.breaks or outcome.has(Verdict.INFRA) or outcome.has(Verdict.TIMEOUT)
    if outcome.change.adaptations or not is_unsettled:
        return False
    return bool(commits.kept_adaptations(session.store, outcome.change.main, branch))
