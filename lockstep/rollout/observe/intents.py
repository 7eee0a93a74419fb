"""What lockstep would merge or release in a repository that has opted in, put to the gate."""

from dataclasses import replace

from lockstep.forge.protection import branch_rules
from lockstep.journal.rollouts import Closed, Started
from lockstep.judge.finding import unproven
from lockstep.reverse_ci.outcome import Outcome
from lockstep.rollout import commits, gate
from lockstep.rollout.gate import Intent
from lockstep.rollout.observe.branch import read_branch
from lockstep.rollout.observe.facts import read_facts
from lockstep.rollout.snapshot import RepoSnapshot, VersionPull
from lockstep.session.session import Session


def with_merge(session: Session, started: Started, repo: RepoSnapshot) -> RepoSnapshot:
    """For lockstep's own proposal, once that is no draft."""
    outcome, branch, pull = repo.outcome, repo.proposals.branch, repo.proposals.own_open_pull
    is_proposed = (pull and not pull.draft) if repo.is_hosted else branch
    if not (repo.settings.merge and is_proposed and outcome and repo.desired and branch):
        return repo
    intent = replace(
        _tested(repo, outcome),
        action="merge",
        head=repo.desired,
        tree=outcome.change.final.tree,
        source=started.branch,
        pull=pull.number if pull else None,
        behind=repo.behind,
        is_generated=outcome.change.has_command_code or commits.has_command_code(branch),
    )
    facts = read_facts(session, repo.name, intent, is_pushed=intent.head == branch.tip)
    on_draft = facts.mergeability.was_pushed_as_draft and gate.ci_ran_on_a_ready_head(facts)
    if on_draft and gate.refusal(facts) == on_draft and not facts.mergeability.is_queued:
        return replace(repo, desired=commits.rerun(session.store, repo.desired), reruns_ci=True)
    return replace(repo, merge=facts)


def with_release(session: Session, started: Started, repo: RepoSnapshot) -> RepoSnapshot:
    outcome = repo.outcome
    if not (repo.settings.registers and repo.is_hosted and outcome and outcome.done):
        return repo
    if any(not each.registration for each in repo.owed) and not repo.waits:
        withdrawn = tuple(each.withdrawn for each in repo.owed if each.withdrawn)
        intent = replace(_tested(repo, outcome), withdrawn=withdrawn)
        repo = replace(repo, release=read_facts(session, repo.name, intent))
    return replace(repo, version_pull=_version_pull(session, started, repo, outcome))


def _version_pull(
    session: Session, started: Started, repo: RepoSnapshot, outcome: Outcome
) -> VersionPull | None:
    """None where the version can be pushed, or is set, and no such pull request is left over."""
    github, main, name = session.github, outcome.change.main, started.version_branch
    assert main.remote
    head_repo = repo.proposals.opened.head_repo if repo.proposals.opened else main.url
    branch, base = read_branch(session, main, head_repo, name), main.remote.default_branch
    if not (
        branch or (repo.version_commit and branch_rules(github.api, main.url, base).needs_pull)
    ):
        return None
    pull = next(iter(github.pulls_from(main.url, head_repo, name)), None)
    key = started.rollout, repo.name, str(pull.number if pull else "")
    if pull and pull.state != "open":
        is_spent = pull.state == "merged" and pull.base_branch == base
        pull = None if is_spent or session.journal.has(Closed, *key) else pull
    if not (pull and pull.state == "open" and repo.version_commit and repo.release):
        return VersionPull(branch, pull)
    intent = replace(
        repo.release.intent,
        action="merge",
        head=repo.version_commit if not branch or branch.is_ours else branch.tip,
        tree=session.store.tree(repo.version_commit),
        source=name,
        pull=pull.number,
    )
    facts = read_facts(session, repo.name, intent, is_pushed=intent.head == pull.head_sha)
    return VersionPull(branch, pull, facts)


def _tested(repo: RepoSnapshot, outcome: Outcome) -> Intent:
    """The default branch as it was tested."""
    main = outcome.change.main
    assert main.remote
    branch, unreleased = main.remote.default_branch, tuple(map(str, repo.waits))
    doubts = _doubts(outcome)
    return Intent(
        "release", branch, main.commit, main.commit, main.tree, branch, None, doubts, unreleased
    )


def _doubts(outcome: Outcome) -> tuple[str, ...]:
    unpassed = [*(each for each in outcome.findings if each.breaks), *unproven(outcome.findings)]
    doubts = tuple(f"{each.label} is {each.verdict or 'pending'}" for each in unpassed)
    return doubts or (() if outcome.passes else ("no suite that counts has run",))
