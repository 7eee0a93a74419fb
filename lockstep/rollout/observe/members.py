"""Which repositories a rollout moves, whatever the manifest of one sync may leave out."""

from collections.abc import Iterable

from lockstep.errors import BadInput, LockstepError, Unavailable
from lockstep.forge.address import same_repository, slug
from lockstep.journal.rollouts import Adopted, Confirmed, Opened, Paired, Started
from lockstep.plan.plan import Plan, RepoPlan
from lockstep.session.session import Session


def dependents_of(plan: Plan) -> list[str]:
    """The repositories that it moves, and those of which that cannot be told."""
    sources = {bump.source.name for bump in plan.bumps if bump.source}
    moved = [e.name for e in plan.repos if (e.subjects or e.edits) and e.name not in sources]
    names = dict.fromkeys([*moved, *(each.repo for each in plan.problems)])
    return [name for name in names if name in plan.ecosystem.manifest.repos]


def unlisted(session: Session, started: Started) -> dict[str, LockstepError]:
    """The rollout's repositories that this manifest lacks."""
    journal, names = session.journal, list(started.dependents)
    for kind in (Opened, Adopted, Paired, Confirmed):
        names += (each.repo for each in journal.all(kind, started.rollout))
    remedy = f"Put it back there, or end the rollout with `lockstep cancel {started.rollout}`."
    return {
        name: BadInput(f"{name} is not in the manifest.", remedy)
        for name in names
        if name not in session.manifest.repos
    }


def require_whole_plan(session: Session, plan: Plan, own: RepoPlan, missing: Iterable[str]) -> None:
    """Without a repository that it needs, its edits, pins and wave would all come out wrong."""
    released = {bump.uuid for bump in plan.bumps if not bump.source}
    needed = {
        (name, uuid)
        for each in own.subjects
        for name, uuid in [
            *each.subject.project.deps.items(),
            *((release.name, uuid) for uuid, release in each.releases.items()),
        ]
        if uuid not in released
    }
    for unread in (e.repo for e in plan.ecosystem.unreadable if isinstance(e.error, Unavailable)):
        if any(_holds(session, unread, *each) for each in needed):
            raise Unavailable(f"It needs {unread}, which could not be read.", "Run again.")
    for repo in missing:
        if any(_holds(session, repo, *each) for each in needed):
            raise BadInput(f"It needs {repo}, which is not in the manifest.", "Put it back there.")


def _holds(session: Session, repo: str, name: str, uuid: str) -> bool:
    """Whether a package is developed there, as far as names and the registry tell."""
    package, settings = session.registries.package(uuid), session.manifest.repos.get(repo)
    if name == repo.removesuffix(".jl"):
        return True
    if not (package and package.repo):
        return False
    if settings:
        return same_repository(package.repo, settings.url)
    return slug(package.repo).endswith(f"/{repo}")
