"""Reading the facts that the gate decides on. Nothing here comes from an earlier observation."""

import posixpath
from dataclasses import replace

from lockstep.ecosystem.manifest import Repo
from lockstep.ecosystem.repository import Repository
from lockstep.forge.address import is_url
from lockstep.forge.checks import CheckPolicy, Checks, summarize
from lockstep.forge.protection import branch_rules, mergeability
from lockstep.forge.trees import PatchDoesNotApply
from lockstep.rollout.gate import Facts, Intent
from lockstep.session.session import Session


def read_facts(session: Session, name: str, intent: Intent, *, is_pushed: bool = True) -> Facts:
    """GitHub refuses a question about the checks of a head that is still to be pushed."""
    github, store, settings = session.github, session.store, session.manifest.repos[name]
    url, is_hosted = settings.url, session.forge(settings.url).has_pulls
    # A repository on this machine has no CI. One on another host may have.
    facts = Facts(intent, "", None, None, needs_checks=settings.checks and is_url(url))
    if is_hosted:
        token = github.api.token(url) if intent.action == "merge" else github.registrant(url)
        facts = replace(facts, has_token=bool(token))
    if is_hosted and settings.checks and is_pushed:
        facts = replace(
            facts,
            checks=read_checks(
                session, settings, intent.head, intent.branch, is_head=intent.action == "release"
            ),
        )
    # The branches come last, which leaves them the least time to move before the write.
    if intent.pull:
        pull = github.pull(url, intent.pull)
        facts = replace(facts, pull=pull, head=pull.head_sha)
        if facts.has_token:
            facts = replace(facts, mergeability=mergeability(github.api, pull))
    branches = store.remote(url, intent.branch).branches
    tree = _merged_tree(session, intent, is_hosted=is_hosted)
    result = Repository(name, url, intent.base, "").at(store, tree) if tree else None
    return replace(
        facts,
        base=branches[intent.branch],
        head=facts.head or branches.get(intent.source),
        tree=tree,
        pins=temporary_pins(session, result) if result else (),
    )


def _merged_tree(session: Session, intent: Intent, *, is_hosted: bool) -> str | None:
    """Without a pull request, lockstep can only move the default branch forward."""
    store = session.store
    fork = store.merge_base(intent.base, intent.head)
    if fork == intent.base:
        return store.tree(intent.head)
    if not (fork and is_hosted):
        return None
    try:
        return store.with_patch(intent.base, store.diff(fork, intent.head), intent.source)
    except PatchDoesNotApply:
        return None


def read_checks(
    session: Session, settings: Repo, sha: str, branch: str, *, is_head: bool
) -> Checks:
    """Of the head of the default branch `branch`, or of a pull request into it."""
    github, url = session.github, settings.url
    runs = github.check_runs(url, sha)
    policy = CheckPolicy(settings.required_checks, settings.ignored_checks)
    # Where a person merges, GitHub holds them to its rules, and three requests can be spared.
    is_opted_in = settings.merge or settings.registers
    workflows = github.workflow_runs(url, sha) if is_opted_in or is_head else []
    if is_opted_in:
        required = branch_rules(github.api, url, branch).checks
        policy = replace(policy, protected=required, is_default_branch=is_head)
    return summarize(runs, workflows, policy, session.clock())


def temporary_pins(session: Session, repo: Repository) -> tuple[str, ...]:
    """The `[sources]` entries that take a package from outside the repository, in place of its
    release. For a package that no registry lists, such an entry is the only way to get it."""
    own = {each.uuid for each in repo.packages}
    return tuple(
        f"{name} in {project.path}"
        for project in repo.projects
        for name, source in project.sources.items()
        if (uuid := project.listed.get(name)) and uuid not in own
        if source.url or source.rev or _leads_out(project.folder, source.path or ".")
        if session.registries.package(uuid)
    )


def _leads_out(folder: str, path: str) -> bool:
    return posixpath.normpath(posixpath.join(folder, path)).split("/")[0] in ("..", "", "~")
