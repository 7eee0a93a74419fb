"""Unreleased upstream code: a working tree, a revision or a pull request, alone or stacked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.ecosystem.repository import Repository, read_folder
from lockstep.errors import BadInput, did_you_mean
from lockstep.forge.address import same_repository
from lockstep.forge.git import Remote, Store
from lockstep.forge.pulls import Pull
from lockstep.forge.trees import PatchDoesNotApply
from lockstep.host.git import GitFailed
from lockstep.julia.project import Project


@dataclass(frozen=True)
class Proposal:
    spec: str
    package: str | None  # None: those that a pull request changes
    code: Repository
    branch: str | None = None  # never a default branch
    pull: Pull | None = None
    folder: str = ""  # the part of `code` that was named


class Candidate(NamedTuple):
    """All that is proposed for one repository."""

    repo: Repository
    proposals: tuple[Proposal, ...]
    base: str | None  # the merge base with the default branch
    moved: tuple[Project, ...]


def propose_rev(store: Store, spec: str, package: str, url: str, rev: str) -> Proposal:
    try:
        remote = store.remote(url)
    except GitFailed as error:
        raise BadInput(f"{spec}: {error.problem}", "Check the path or the URL.") from error
    commit = store.find(remote, remote.default_branch if rev in ("", "HEAD") else rev)
    code = Repository(package, url, commit, "", remote).at_commit(store, commit)
    return Proposal(spec, package, code, _topic_branch(remote, rev))


def propose_path(
    store: Store, spec: str, package: str, folder: Path, members: Sequence[Path]
) -> Proposal:
    """`members` are the folders of the ecosystem's repositories."""
    root = _root_of(store, folder, members)
    code, branch = working_tree(store, package, root), None
    if code.remote:
        checked_out = store.refs(str(root))[1].get("HEAD", "").removeprefix("refs/heads/")
        branch = _topic_branch(code.remote, checked_out)
    inside = "" if folder == root else folder.relative_to(root).as_posix()
    return Proposal(spec, package, code, branch, folder=inside)


def _root_of(store: Store, folder: Path, members: Sequence[Path]) -> Path:
    """A folder that merely lies inside someone's repository is not part of it."""
    for above in (folder, *folder.parents):
        if above in members:
            return above
        if (above / ".git").exists():
            holds_members = any(each.is_relative_to(above) for each in members)
            is_root = above == folder or (not holds_members and _tracks(store, above, folder))
            return above if is_root else folder
    return folder


def _tracks(store: Store, root: Path, folder: Path) -> bool:
    if not (head := store.refs(str(root))[0].get("HEAD")):
        return False
    store.fetch(str(root), head)
    prefix = f"{folder.relative_to(root).as_posix()}/"
    return any(path.startswith(prefix) for path in store.listing(head))


def working_tree(store: Store, name: str, folder: Path) -> Repository:
    """Just `folder`, as it is now, whether or not it is the root of a git repository."""
    if (folder / ".git").exists() and (head := store.refs(str(folder))[0].get("HEAD")):
        store.fetch(str(folder), head)
        code = Repository(name, str(folder), head, "", store.remote(str(folder)))
        return code.at(store, store.with_folder(head, folder))
    return read_folder(store, name, folder)


def propose_pull(store: Store, spec: str, pull: Pull) -> Proposal:
    commit, remote = pull.merge_sha or pull.head_sha, store.remote(pull.repo)
    store.fetch(pull.repo, commit)
    name = pull.repo.rpartition("/")[2]
    code = Repository(name, pull.repo, commit, "", remote).at_commit(store, commit)
    branch = pull.head_branch if _is_topic(remote, pull.head_branch) else None
    return Proposal(spec, None, code, branch, pull)


def _topic_branch(remote: Remote, name: str) -> str | None:
    return name if name in remote.branches and _is_topic(remote, name) else None


def _is_topic(remote: Remote, branch: str) -> bool:
    return branch not in (remote.default_branch, "main", "master")


def stack(store: Store, ecosystem: Ecosystem, proposals: Sequence[Proposal]) -> Iterator[Candidate]:
    by_repo: dict[str, list[Proposal]] = {}
    for proposal in proposals:
        by_repo.setdefault(_repo_name(ecosystem, proposal), []).append(proposal)
    for name, stacked in by_repo.items():
        code, home = replace(stacked[0].code, name=name), ecosystem.repos.get(name)
        base = _merge_base(store, code, home)
        if len(stacked) > 1:
            code = code.at(store, _combined(store, stacked))
        moved = {each.uuid: each for p in stacked for each in _moved(store, p, code, base)}
        if home and home.remote and base and code.tree != store.tree(code.commit):
            # As a patch on a published commit, any runner can have it.
            code = replace(code, url=home.url, commit=base)
        yield Candidate(code, tuple(stacked), base, tuple(moved.values()))


def _repo_name(ecosystem: Ecosystem, proposal: Proposal) -> str:
    for name, repo in ecosystem.repos.items():
        if same_repository(repo.url, proposal.code.url):
            return name
    wanted = [_named(proposal, proposal.code)] if proposal.package else proposal.code.packages
    homes = [(each, home) for each in wanted if (home := ecosystem.homes.get(str(each.uuid)))]
    for project, home in homes:
        # A copy of one package must not stand in for the whole monorepo that it came from.
        if project.folder == home.project.folder:
            return home.repo.name
    return proposal.code.name + "-candidate" * (proposal.code.name in ecosystem.repos)


def _merge_base(store: Store, code: Repository, home: Repository | None) -> str | None:
    if home and (base := store.merge_base(home.commit, code.commit)):
        return base
    if code.remote:
        store.fetch(code.url, code.remote.head)
        return store.merge_base(code.remote.head, code.commit)
    return home.commit if home else None


def _combined(store: Store, stacked: Sequence[Proposal]) -> str:
    """Each adds what it has beyond the nearest commit that it shares with those before it."""
    tree = stacked[0].code.tree
    for index, proposal in enumerate(stacked[1:], 1):
        if any(each.code.tree == proposal.code.tree for each in stacked[:index]):
            continue
        earlier = [each.code.commit for each in stacked[:index]]
        shared = store.merge_base(proposal.code.commit, *earlier)
        if not shared:
            raise BadInput(
                f"{proposal.spec} shares no history with {stacked[0].spec}.", "Give one."
            )
        if patch := store.diff(shared, proposal.code.tree):
            try:
                tree = store.with_patch(tree, patch, proposal.spec)
            except PatchDoesNotApply as error:
                raise BadInput(error.problem, f"Rebase it on {stacked[0].spec}.") from error
    return tree


def _moved(store: Store, proposal: Proposal, code: Repository, base: str | None) -> list[Project]:
    if proposal.package:
        return [_named(proposal, code)]
    if not code.packages:
        raise BadInput(f"{proposal.spec} has no Julia package.", _why_unread(code))
    if proposal.pull and proposal.pull.merge_sha:
        base = store.first_parent(proposal.code.commit)
    before, after = store.listing(base) if base else {}, store.listing(proposal.code.tree)
    changed = {path for path, _ in before.items() ^ after.items()}
    packages = [each for each in code.packages if not each.is_fixture]

    def owner(path: str) -> Project | None:
        inside = (p for p in reversed(packages) if not p.folder or path.startswith(f"{p.folder}/"))
        return next(inside, None)

    owners = {owner(path) for path in changed}
    return [each for each in packages if each in owners] or code.packages[:1]


def _named(proposal: Proposal, code: Repository) -> Project:
    for project in code.packages:
        if project.name == proposal.package and Path(project.folder).is_relative_to(
            proposal.folder
        ):
            return project
    names = [str(each.name) for each in code.packages]
    raise BadInput(
        f"{proposal.spec}: there is no package {proposal.package} there.",
        _why_unread(code)
        or did_you_mean(str(proposal.package), names)
        or f"It holds {', '.join(names) or 'no project file with a name and a UUID'}.",
    )


def _why_unread(code: Repository) -> str:
    return " ".join(str(problem.error) for problem in code.problems)
