"""Observing what stands in a dependent: lockstep's branch, its pull request, or someone else's."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lockstep.ecosystem.bump import Bump
from lockstep.ecosystem.repository import Repository
from lockstep.errors import BadInput
from lockstep.forge.address import same_repository
from lockstep.forge.git import PushRejected
from lockstep.forge.pulls import Pull
from lockstep.journal.rollouts import (
    Adopted,
    Closed,
    Opened,
    Paired,
    Pushed,
    Readied,
    Releasing,
    Started,
)
from lockstep.plan.plan import RepoPlan
from lockstep.rollout import gate
from lockstep.rollout.observe.adoption import Adoption
from lockstep.rollout.observe.branch import base_if_once_merged, is_merged, read_branch
from lockstep.rollout.snapshot import Proposals
from lockstep.session.session import Session

log = logging.getLogger(__name__)


def observe_proposals(
    session: Session,
    started: Started,
    main: Repository,
    plan: RepoPlan,
    bumps: Sequence[Bump],
    *,
    is_past: bool,
) -> Proposals:
    if not main.remote:
        problem = f"{main.url} is not a git repository, so it can have no branch."
        raise BadInput(problem, "Run `git init` there.")
    opened = session.journal.get(Opened, started.rollout, main.name)
    branch = read_branch(session, main, opened.head_repo if opened else main.url, started.branch)
    found = Proposals(opened, branch)
    pairs = session.journal.all(Paired, started.rollout, main.name)
    adoption = Adoption(session, main, plan, bumps, pairs[-1].code if pairs else None)
    if not session.forge(main.url).has_pulls:
        return _without_pulls(session, started, adoption, found)
    if is_past and not (branch and branch.is_ours):
        return found  # nothing is left to do there, so GitHub is not asked
    return _with_pulls(session, started, adoption, found)


def leftovers(session: Session, started: Started) -> Iterator[tuple[str, str, Proposals]]:
    """What a rollout has made, each with its repository and the name of its branch."""
    journal, unreadable = session.journal, {e.repo: e.error for e in session.ecosystem.unreadable}
    entries = [*journal.all(Opened, started.rollout), *journal.all(Releasing, started.rollout)]
    for repo in dict.fromkeys(each.repo for each in entries):
        if repo in unreadable:
            raise unreadable[repo]
        if not ((main := session.ecosystem.repos.get(repo)) and main.remote):
            log.info("%s is not in the manifest, so %s stays there.", repo, started.branch)
            continue
        opened = journal.get(Opened, started.rollout, repo)
        head_repo = opened.head_repo if opened else main.url
        for name in (started.branch, started.version_branch):
            own = _own(session.pulls(main.url), head_repo, name)
            retargeted = gate.retargeted(own, main.remote.default_branch) if own else None
            branch = read_branch(session, main, head_repo, name)
            yield repo, name, Proposals(opened, branch, own, retargeted=retargeted)


def _without_pulls(
    session: Session, started: Started, adoption: Adoption, found: Proposals
) -> Proposals:
    """Where there are no pull requests to close, deleting the branch is the answer."""
    main = adoption.main
    pushed = [each.commit for each in session.journal.all(Pushed, started.rollout, main.name)]
    if found.branch:
        found = replace(found, is_push_noted=not found.opened or found.branch.tip in pushed)
    tip = found.branch.tip if found.branch else next(reversed(pushed), None)
    if tip and pushed and (base := base_if_once_merged(session, main, tip)):
        if adoption.is_reverted(base, tip):
            return replace(found, declined=f"{started.branch} was merged, and then reverted.")
    elif tip and not found.branch and not is_merged(session, main, tip):
        return replace(found, declined=f"{started.branch} was deleted, unmerged.")
    return found


def _with_pulls(
    session: Session, started: Started, adoption: Adoption, found: Proposals
) -> Proposals:
    journal, main, key = session.journal, adoption.main, (started.rollout, adoption.main.name)
    head_repo = found.opened.head_repo if found.opened else main.url
    own = _own(session.pulls(main.url), head_repo, started.branch)
    noted = [each.number for each in journal.all(Adopted, *key)]
    adopted = _adopted(session, started, adoption, replace(found, pull=own), noted)
    if found.opened and not own and (not adopted or adopted.state == "merged"):
        own = next(iter(session.github.pulls_from(main.url, head_repo, started.branch)), None)
        if own and adopted and own.number > adopted.number:
            adopted = None  # lockstep went on to propose the rest
        elif adopted:
            own = None
    latest = adopted or own
    if latest and latest.merge_sha:
        _require_current(session, main, latest.merge_sha)
    if adopted and adopted.state == "merged" and (own or adoption.plan.edits):
        adopted = None  # it left some of the work undone

    was_closed = bool(own and journal.has(Closed, *key, str(own.number)))
    readied = journal.all(Readied, *key, str(own.number)) if own else []
    is_ours_to_reopen = was_closed and not adopted
    assert main.remote
    is_open = own and own.state == "open"
    return replace(
        found,
        retargeted=gate.retargeted(own, main.remote.default_branch) if own and is_open else None,
        pull=own,
        adopted=adopted,
        is_adoption_noted=bool(adopted and adopted.number in noted),
        is_trusted=not (adopted and adopted.state == "open") or session.trusts(adopted),
        declined=_answer(adoption, latest) if latest and not is_ours_to_reopen else "",
        readied=max(readied, key=lambda each: each.edition, default=None),
        was_reopened=was_closed and bool(is_open),
    )


def _own(pulls: Sequence[Pull], head_repo: str, branch: str) -> Pull | None:
    named = (each for each in pulls if each.head_branch == branch and each.head_repo)
    return next((each for each in named if same_repository(each.head_repo, head_repo)), None)


def _adopted(
    session: Session, started: Started, adoption: Adoption, found: Proposals, noted: Sequence[int]
) -> Pull | None:
    main, branch = adoption.main, found.branch
    assert main.remote
    # One from this rollout's branch is another sync's, from a fork that this one has not heard of.
    others = [
        each
        for each in session.pulls(main.url)
        if each.head_branch != started.branch and each.base_branch == main.remote.default_branch
        if not adoption.is_locksteps(each)
    ]
    if known := next((each for each in others if each.number in noted), None):
        if not (adoption.plan.edits or found.opened or adoption.is_paired(known)):
            return None  # the default branch has got there without it
        if session.trusts(known):
            return known
        if not found.pull:
            return adoption.making_the_bump(others) or known
    if not found.pull:
        new = adoption.making_the_bump(others)
    else:
        new = adoption.absorbing(others, branch) if branch and branch.is_ours else None
    if new or known or not noted:
        return new
    ended = session.github.pull(main.url, noted[-1])
    # Closing a stranger's pull request, or another rollout's, says nothing about the bump.
    is_dismissed = ended.state == "closed" and (
        found.pull or not session.trusts(ended) or adoption.is_locksteps(ended)
    )
    return None if is_dismissed or ended.state == "open" else ended


def _require_current(session: Session, main: Repository, merge: str) -> None:
    """A default branch that was read just before a merge would seem to need the change again."""
    assert main.remote
    store = session.store
    is_known = store.is_ancestor(merge, main.commit)
    if not is_known and store.remote(main.url, main.remote.default_branch).head != main.commit:
        raise PushRejected(f"{main.remote.default_branch} moved in {main.url}.", "Run again.")


def _answer(adoption: Adoption, pull: Pull) -> str:
    if pull.state == "closed":
        return f"{pull.url} was closed."
    store, merge = adoption.session.store, pull.merge_sha
    assert adoption.main.remote
    is_elsewhere = pull.base_branch != adoption.main.remote.default_branch
    if merge and is_elsewhere and not store.is_ancestor(merge, adoption.main.commit):
        return f"{pull.url} was merged into {pull.base_branch}."
    if not (merge and store.has(merge)):
        return ""
    store.fetch(pull.repo, pull.head_sha)
    # A rebase makes several commits, so the change is read from the pull request's own.
    base = store.merge_base(f"{merge}^", pull.head_sha)
    is_reverted = adoption.admitted_at(merge) or (
        base and adoption.is_reverted(base, pull.head_sha)
    )
    return f"{pull.url} was merged, and then reverted." if is_reverted else ""
