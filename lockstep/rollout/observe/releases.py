"""Observing the releases that a dependent owes once its change is merged."""

from collections.abc import Collection
from dataclasses import replace

from lockstep.ecosystem.repository import Repository
from lockstep.forge.registrator import Registration, in_the_registry, registrations
from lockstep.journal.rollouts import Registered, Releasing, Started
from lockstep.julia.project import Project
from lockstep.julia.version import Version, next_version
from lockstep.plan.plan import NextRelease, RepoPlan
from lockstep.rollout.commits import announce, was_announced
from lockstep.rollout.observe.facts import temporary_pins
from lockstep.rollout.snapshot import Owed, RepoSnapshot
from lockstep.session.session import Session


def last_releases(session: Session, main: Repository) -> dict[str, Version]:
    """Of those of its packages that a registry lists, by name."""
    packages = ((each.name, session.registries.package(str(each.uuid))) for each in main.packages)
    return {str(name): found.latest.version for name, found in packages if found and found.latest}


def free_version(session: Session, project: Project) -> Version | None:
    """What a person could release next, if it is registered."""
    package = session.registries.package(str(project.uuid))
    return package.free_version(project.version) if package and package.latest else None


def with_releases(
    session: Session, started: Started, repo: RepoSnapshot, plan: RepoPlan, awaited: Collection[str]
) -> RepoSnapshot:
    """`awaited` holds the UUIDs of the packages that other repositories wait for."""
    assert repo.outcome
    journal, main, key = session.journal, repo.outcome.change.main, (started.rollout, repo.name)
    released, projects = last_releases(session, main), {str(p.name): p for p in main.packages}
    changed = repo.proposals.opened.changed if repo.proposals.opened else {}
    names = {each.name for each in plan.releases}
    names |= {name for name, project in projects.items() if project.uuid in awaited}
    names |= {name for name, version in changed.items() if str(released.get(name)) == version}
    versions = {
        n: next_version(projects[n].version, released[n]) for n in sorted(names & released.keys())
    }
    noted = {each.package: Version.parse(each.version) for each in journal.all(Releasing, *key)}
    for name in noted.keys() & released.keys() - versions.keys():
        if released[name] < noted[name]:
            versions[name] = next_version(projects[name].version, released[name])
    commit = None
    if versions and repo.settings.registers:
        versions, commit = announce(session.store, main, versions, released)

    def owed(name: str) -> Owed:
        project = projects[name]
        release = NextRelease(name, str(project.uuid), project.folder, versions[name])
        # The registry installs a package to check it, so what it needs goes first.
        is_announced = (
            project.version == release.version and not versions.keys() & project.deps.keys()
        )
        found = Owed(release, project.uuid in awaited, is_announced)
        if not (repo.settings.registers and repo.is_hosted):
            version = free_version(session, project) or release.version
            return found._replace(release=release._replace(version=version))
        if withdrawn := _withdrawn(session, main, release, project.version):
            return found._replace(withdrawn=withdrawn)
        return found._replace(registration=_registration(session, main, release))

    all_owed = tuple(map(owed, versions))
    return replace(
        repo,
        owed=all_owed,
        version_commit=commit,
        to_release=tuple(each.release for each in all_owed if each.release.name not in noted),
        main_pins=temporary_pins(session, main),
        has_released=bool(changed) and not versions,
    )


def _withdrawn(session: Session, main: Repository, release: NextRelease, stated: Version) -> str:
    name, version = release.name, release.version
    package = session.registries.package(release.uuid)
    if package and any(each.version.plain == version for each in package.releases):
        return f"{name} {version} was yanked"
    if stated != version and was_announced(session.store, main, name, version):
        return f"The commit that set {name} {version} was reverted"
    return ""


def _registration(session: Session, main: Repository, release: NextRelease) -> Registration | None:
    """Whichever rollout asked. A person who asks again does so on the head, as a rule."""
    wanted = main.name, release.name, str(release.version)
    asked = [e for e in session.journal.all(Registered) if (e.repo, e.package, e.version) == wanted]
    if not asked:
        return None
    latest = Registration("asked", asked[-1].time)
    for commit in dict.fromkeys([asked[-1].commit, main.commit]):
        found = registrations(session.github.commit_comments(main.url, commit)).get(release.folder)
        latest = found if found and (found.url or not latest.url) else latest
    return in_the_registry(session.github, latest)
