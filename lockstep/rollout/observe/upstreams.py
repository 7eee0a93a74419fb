"""How far a rollout's own bumps have come: proposed, merged or released."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from lockstep.ecosystem.bump import Bump
from lockstep.ecosystem.repository import Repository, read_repository
from lockstep.ecosystem.unreleased import Proposal
from lockstep.errors import BadInput
from lockstep.forge.address import pull_address
from lockstep.journal.journal import Entry
from lockstep.journal.rollouts import Landed, Seen, Started, Tracked, digest
from lockstep.julia.pins import Pin
from lockstep.julia.release import Release
from lockstep.julia.version import Version
from lockstep.rollout.observe.target_release import release_to_test
from lockstep.rollout.snapshot import Stage, Upstream
from lockstep.session.session import Session


@dataclass(frozen=True)
class Upstreams:
    bumps: tuple[Bump, ...]  # as they are to be tested now
    stages: tuple[Upstream, ...]  # one for each bump
    pins: tuple[Pin, ...]
    notes: tuple[Entry, ...]  # what the journal should keep of this observation
    unapproved: str  # a pull request whose head may not be run


@dataclass(frozen=True)
class _Progress:
    tracked: Tracked
    spec: str  # names the code as it is now
    proposal: Proposal | None = None
    main: Repository | None = None
    landed: str | None = None
    is_abandoned: bool = False


def track(session: Session, bumps: Sequence[Bump]) -> tuple[Tracked, ...]:
    """Names each bump so that a later sync, on any machine, can follow it."""
    packages: dict[str, list[str]] = {}
    for bump in bumps:
        if bump.is_external:
            raise BadInput(
                f"{bump.name} is not a Julia package, so it has no rollout.", "Use `plan`."
            )
        own = [
            _lasting_spec(session, bump, each)
            for each in bump.proposals
            if each.package in (None, bump.name)
        ]
        for spec in own or [f"{bump.name}@{bump.version}"]:
            packages.setdefault(spec, []).append(bump.name)
    return tuple(Tracked(spec=spec, packages=tuple(names)) for spec, names in packages.items())


def _lasting_spec(session: Session, bump: Bump, proposal: Proposal) -> str:
    code, home = proposal.code, session.ecosystem.homes.get(bump.uuid)
    if proposal.pull:
        return proposal.pull.url
    if not code.remote or code.tree != session.store.tree(code.commit):
        raise BadInput(
            f"{proposal.spec} holds code that is not committed, which a rollout cannot follow.",
            "Commit it, or try it with `lockstep test`.",
        )
    url = code.url
    if (
        home
        and home.repo.remote
        and (
            home.repo.remote.branches.get(proposal.branch or "") == code.commit
            or session.store.is_ancestor(code.commit, home.repo.commit)
        )
    ):
        url = home.repo.url
    return f"{bump.name}={url}#{proposal.branch or code.commit}"


def observe_upstreams(session: Session, started: Started) -> Upstreams:
    notes: list[Entry] = []
    progress = [_follow(session, started, tracked, notes) for tracked in started.upstreams]
    released: dict[str, Bump] = {}
    specs: list[str] = []
    for name in dict.fromkeys(name for each in progress for name in each.tracked.packages):
        own = [each for each in progress if name in each.tracked.packages]
        if release := _release_with(session, name, own) or _yanked(session, name, own):
            released[name] = session.reader.released(release)
        else:
            merged = [f"{name}={p.main.url}#{p.main.commit}" for p in own if p.landed and p.main]
            specs += merged[:1] + [each.spec for each in own if not each.landed]
    unreleased = {bump.name: bump for bump in session.bumps(specs)}

    bumps, stages, pins = [], [], []
    for name, bump in (unreleased | released).items():
        own = [each for each in progress if name in each.tracked.packages]
        if not bump.source and bump.release:
            bump = release_to_test(session, started, bump)
        # Branches stay paired by name after the upstream's own is merged.
        proposals = tuple(each.proposal for each in own if each.proposal) or bump.proposals
        bumps.append(replace(bump, proposals=proposals))
        stages.append(_stage(session, bump, own))
        if bump.source and stages[-1].stage != "released":
            pins.append(_pin(session, bump, own))
    order = sorted(range(len(bumps)), key=lambda index: bumps[index].name)
    pulls = (each.proposal.pull for each in progress if each.proposal and each.proposal.pull)
    unapproved = (pull.url for pull in pulls if pull.state == "open" and not session.trusts(pull))
    return Upstreams(
        tuple(bumps[i] for i in order),
        tuple(stages[i] for i in order),
        tuple(pins),
        tuple(notes),
        next(unapproved, ""),
    )


def _follow(session: Session, started: Started, tracked: Tracked, notes: list[Entry]) -> _Progress:
    journal, spec, now = session.journal, tracked.spec, session.clock()
    if not pull_address(spec) and "=" not in spec:
        return _Progress(tracked, spec)
    known = journal.get(Landed, started.rollout, digest(spec))
    seen = [each.commit for each in journal.all(Seen, started.rollout, digest(spec))]
    place, _, rev = spec.rpartition("#")
    is_gone = bool(seen) and rev not in session.store.remote(place.partition("=")[2]).branches
    current = f"{place}#{known.commit if known else seen[-1]}" if is_gone else spec

    proposal = session.reader.proposal(current)
    pull, commit, main = proposal.pull, proposal.code.commit, _main(session, proposal)
    if proposal.branch and not pull and commit not in seen:
        notes.append(Seen(time=now, rollout=started.rollout, spec=spec, commit=commit))
    landed = known.commit if known else None
    # Merged is not enough: it may be into another pull request, or after `main` was read.
    may_have_landed = not landed and (not pull or pull.state == "merged")
    if may_have_landed and (landed := _landing(session, proposal, main)):
        notes.append(Landed(time=now, rollout=started.rollout, spec=spec, commit=landed))
    is_abandoned = pull.state == "closed" if pull else is_gone and not landed
    proposal = replace(proposal, branch=rev) if is_gone else proposal
    return _Progress(tracked, current, proposal, main, landed, is_abandoned)


def _main(session: Session, proposal: Proposal) -> Repository:
    homes = (session.ecosystem.homes.get(str(each.uuid)) for each in proposal.code.packages)
    home = next((each.repo for each in homes if each and each.repo.remote), None)
    return home or read_repository(session.store, proposal.code.name, proposal.code.url)


def _landing(session: Session, proposal: Proposal, main: Repository) -> str | None:
    """The first commit that has the change, whether it was merged, rebased or squashed."""
    store, commit = session.store, proposal.code.commit
    base = store.merge_base(main.commit, commit)
    if base in (commit, None):
        return base
    later = [each.sha for each in store.log("--first-parent", f"{base}..{main.commit}")]
    # Setting the version is often the one thing that is done differently at the merge.
    projects = store.read(str(base), [each.path for each in proposal.code.projects])
    code = store.with_files(commit, projects)
    change = code if code != store.tree(str(base)) else commit
    holding = list(takewhile(lambda each: store.contains(each, str(base), change), later))
    return holding[-1] if holding else None


def _release_with(session: Session, name: str, progress: Sequence[_Progress]) -> Release | None:
    """The first release whose tree is one that the default branch had after the change landed."""
    store, trees = session.store, None
    for each in progress:
        project = each.proposal and next(
            (p for p in each.proposal.code.packages if p.name == name), None
        )
        package = project and session.registries.package(str(project.uuid))
        if not (each.proposal and project and package and each.main):
            return None
        commits = [each.proposal.code.commit]
        if each.landed:
            since = store.log("--ancestry-path", f"{each.landed}..{each.main.commit}")
            commits += [each.landed, *(commit.sha for commit in since)]
        own = set(store.objects(commits, project.folder))
        trees = own if trees is None else trees & own
    releases = package.releases if package and trees else ()
    return next((r for r in releases if trees and r.tree in trees and not r.yanked), None)


def _yanked(session: Session, name: str, progress: Sequence[_Progress]) -> Release | None:
    """The release that was named, if it has been withdrawn. It cannot be registered again."""
    if any(each.proposal for each in progress):
        return None
    version = Version.parse(progress[0].spec.partition("@")[2])
    packages, homes = session.registries.named(name), session.ecosystem.homes
    for package in [each for each in packages if each.uuid in homes] or packages:
        named = [each for each in package.releases if each.version[:4] == version[:4]]
        if named and not package.release(version):
            return named[-1]
    return None


def _stage(session: Session, bump: Bump, progress: Sequence[_Progress]) -> Upstream:
    stage: Stage = "merged"
    package, version = session.registries.package(bump.uuid), bump.version
    unmerged = [each for each in progress if each.proposal and not each.landed]
    if bump.release and not bump.source:
        stage = "abandoned" if bump.release.yanked else "released"
    elif unmerged:
        stage = "abandoned" if any(each.is_abandoned for each in unmerged) else "proposed"
    elif bump.source and not package:
        stage = "released"  # no registry lists it, so its default branch is all that there is
    if bump.source and package and any(e.version[:4] == version[:4] for e in package.releases):
        version = package.free_version(version)
    where = ", ".join(_place(each) for each in unmerged)
    return Upstream(bump.name, str(version), stage, where)


def _place(progress: _Progress) -> str:
    assert progress.proposal
    if progress.proposal.pull or not progress.main:
        return progress.tracked.spec
    return f"{progress.tracked.spec.rpartition('#')[2]} of {progress.main.name}"


def _pin(session: Session, bump: Bump, progress: Sequence[_Progress]) -> Pin:
    """Pkg can be pointed at only one of several changes: the top of the stack, or the last."""
    assert bump.source
    top: Proposal | None = None
    for each in (each.proposal for each in progress if each.proposal and not each.landed):
        if not (top and session.store.is_ancestor(each.code.commit, top.code.commit)):
            top = each
    code = top.code if top else bump.source
    url = (top and top.pull and top.pull.head_repo) or code.url
    return Pin(bump.name, bump.uuid, url, code.commit, bump.project.folder)
