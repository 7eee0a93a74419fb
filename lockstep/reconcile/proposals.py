"""Observing what stands in a dependent: lockstep's branch, its pull request, or someone else's."""

from collections.abc import Sequence
from dataclasses import replace

from lockstep.adapt import sources
from lockstep.errors import BadInput
from lockstep.forge.address import same_repository
from lockstep.forge.pulls import Pull
from lockstep.plan.bump import Bump
from lockstep.plan.plan import RepoPlan
from lockstep.plan.repository import Repository
from lockstep.reconcile.context import Context
from lockstep.reconcile.offers import Chain, depends_on
from lockstep.rollout.commits import PIN
from lockstep.rollout.entries import Adopted, Approval, Opened, Pushed, Readied, Started
from lockstep.rollout.snapshot import Branch, Proposals


def observe_proposals(
    context: Context, started: Started, main: Repository, plan: RepoPlan, bumps: Sequence[Bump]
) -> Proposals:
    journal, key = context.journal, (started.rollout, main.name)
    if not main.remote:
        raise BadInput(
            f"{main.url} is not a git repository, so it can have no branch.",
            "Run `git init` there.",
        )
    opened = journal.get(Opened, *key)
    branch = _branch(context, main, opened.head_repo if opened else main.url, started.branch)
    if not context.github.hosts(main.url):
        pushed = journal.all(Pushed, *key)
        return Proposals(
            opened,
            branch,
            was_deleted=bool(
                pushed and not branch and not _is_in(context, main, pushed[-1].commit)
            ),
            is_push_noted=not (opened and branch) or journal.has(Pushed, *key, branch.tip),
        )

    pulls, head_repo = context.pulls(main.url), opened.head_repo if opened else main.url
    own = _own(pulls, head_repo, started.branch)
    others = [p for p in pulls if p is not own and p.base_branch == main.remote.default_branch]
    noted = [each.number for each in journal.all(Adopted, *key)]
    adopted = next((each for each in others if each.number in noted), None)
    if not adopted and others and (not own or (branch and branch.is_ours)):
        context.store.fetch(main.url, *(each.head_sha for each in others))
        fitting = (
            pull
            for pull in sorted(others, key=lambda pull: pull.number)
            if (
                _absorbs(context, pull, branch)
                if own
                else _makes_the_bump(context, main, plan, bumps, pull)
            )
        )
        adopted = next(fitting, None)
    if not adopted and noted:
        adopted = context.github.pull(main.url, noted[-1])
        adopted = None if adopted.state == "merged" and (own or plan.edits) else adopted
    if opened and not (own or adopted):
        own = next(iter(context.github.pulls_from(main.url, head_repo, started.branch)), None)
    is_open = adopted is not None and adopted.state == "open"
    return Proposals(
        opened,
        branch,
        own,
        adopted,
        is_adoption_noted=adopted is not None and adopted.number in noted,
        is_trusted=not (adopted and is_open) or is_trusted(context, adopted),
        was_readied=branch is not None and journal.has(Readied, *key, branch.tip),
    )


def leftovers(context: Context, started: Started) -> dict[str, Proposals]:
    """The branches and open pull requests that a rollout has made, by repository."""
    found = {}
    for opened in context.journal.all(Opened, started.rollout):
        if error := next(
            (e.error for e in context.ecosystem.unreadable if e.repo == opened.repo), None
        ):
            raise error
        if main := context.ecosystem.repos.get(opened.repo):
            pulls = context.pulls(main.url) if context.github.hosts(main.url) else []
            branch = _branch(context, main, opened.head_repo, started.branch)
            found[opened.repo] = Proposals(
                opened, branch, _own(pulls, opened.head_repo, started.branch)
            )
    return found


def _own(pulls: Sequence[Pull], head_repo: str, branch: str) -> Pull | None:
    named = (each for each in pulls if each.head_branch == branch and each.head_repo)
    return next((each for each in named if same_repository(each.head_repo, head_repo)), None)


def is_trusted(context: Context, pull: Pull) -> bool:
    """A fork's code runs only once someone with write access has approved that very commit."""
    is_local = bool(pull.head_repo) and same_repository(pull.head_repo, pull.repo)
    return is_local or context.journal.has(Approval, pull.head_sha)


def code_of_people(
    context: Context, main: Repository, proposals: Proposals
) -> tuple[Proposals, Chain | None]:
    """The commits that are someone else's to change, on top of the default branch."""
    adopted, branch = proposals.adopted, proposals.branch
    if adopted and adopted.state == "open":
        commit, origin = adopted.head_sha, adopted.url
        context.store.fetch(main.url, commit)
    elif (
        branch
        and not branch.is_ours
        and not (
            proposals.pull
            and proposals.pull.state == "merged"
            and proposals.pull.head_sha == branch.tip
        )
    ):
        commit, origin = branch.tip, "the commits on this branch"
    else:
        return proposals, None
    if _is_in(context, main, commit):
        return proposals, None
    try:
        found = sources.by_branch(context.store, main.commit, commit, origin)
    except BadInput as error:
        return replace(proposals, conflict=error.problem), None
    return proposals, (found,) if found else None


def _branch(context: Context, main: Repository, url: str, name: str) -> Branch | None:
    assert main.remote
    store = context.store
    tip = (
        main.remote.branches.get(name)
        if url == main.url
        else store.refs(url)[0].get(f"refs/heads/{name}")
    )
    if not tip:
        return None
    store.fetch(url, tip)
    return Branch(
        url, tip, tuple(store.log(f"{main.commit}..{tip}")), store.is_ancestor(main.commit, tip)
    )


def _is_in(context: Context, main: Repository, commit: str) -> bool:
    base = context.store.has(commit) and context.store.merge_base(main.commit, commit)
    return bool(base) and (base == commit or context.store.contains(main.commit, str(base), commit))


def _absorbs(context: Context, pull: Pull, branch: Branch | None) -> bool:
    """It holds all of lockstep's change, as commits or as content. A stranger's fork does not
    count, or anyone could close lockstep's pull requests."""
    store = context.store
    change = [each for each in branch.commits if each.subject != PIN] if branch else []
    if not (change and is_trusted(context, pull)) or pull.head_sha == (branch and branch.tip):
        return False
    holds = store.is_ancestor(change[0].sha, pull.head_sha)
    # Two rollouts that hold the same change must not absorb each other.
    is_persons = not store.log("-1", pull.head_sha)[0].is_ours
    return holds or (
        is_persons and store.contains(pull.head_sha, f"{change[-1].sha}^", change[0].sha)
    )


def _makes_the_bump(
    context: Context, main: Repository, plan: RepoPlan, bumps: Sequence[Bump], pull: Pull
) -> bool:
    """It lifts a bound that is in the way; or, where none is, it is paired with the upstream."""
    store, edits = context.store, [bound for bound in plan.bounds if bound.new and not bound.admits]
    if not edits:
        proposals = [each for bump in bumps for each in bump.proposals]
        named = {str(address).casefold() for address in depends_on(pull.body)}
        return any(
            p.branch == pull.head_branch or (p.pull and p.pull.url.casefold() in named)
            for p in proposals
        )
    base = store.merge_base(main.commit, pull.head_sha)
    paths = {bound.path for bound in edits}
    if not base or store.read(base, paths) == store.read(pull.head_sha, paths):
        return False

    def admitted(commit: str) -> set[tuple[str, str]]:
        projects = {each.path: each for each in main.at_commit(store, commit).projects}
        return {
            (bound.path, bound.dependency)
            for bound in edits
            if bound.path in projects
            and bound.dependency in projects[bound.path].compat
            and bound.version in projects[bound.path].bound(bound.dependency)
        }

    return bool(admitted(pull.head_sha) - admitted(base))
