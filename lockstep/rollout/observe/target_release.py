"""Which release a rollout tests, once later ones than its own are out."""

from dataclasses import replace

from lockstep.ecosystem.bump import Bump
from lockstep.journal.rollouts import Started
from lockstep.journal.watch import Chosen
from lockstep.julia.bounds import is_below_floor, widen
from lockstep.julia.compat import Compat
from lockstep.session.session import Session


def release_to_test(session: Session, started: Started, bump: Bump) -> Bump:
    bump = _within_floors(session, bump)
    return _latest_patch(session, bump) if _follows_patches(session, started) else bump


def _follows_patches(session: Session, started: Started) -> bool:
    """A cap names the last good release, and the watcher replaces its own rollouts."""
    chosen = {each.started.rollout for each in session.journal.all(Chosen)}
    return not started.cap_below and started.rollout not in chosen


def _latest_patch(session: Session, bump: Bump) -> Bump:
    """What Pkg installs once the bounds are lifted is what has to pass."""
    package = session.registries.package(bump.uuid)
    lifted = [
        Compat.parse(widen(project.compat[bump.name], bump.version))
        for repo in session.ecosystem.repos.values()
        for project in repo.packages
        if project.listed.get(bump.name) == bump.uuid and bump.name in project.compat
    ]
    patches = [
        each
        for each in (package.releases if package else ())
        if each.version.triple > bump.version.triple
        and each.version.triple[:2] == bump.version.triple[:2]
        and each.version.series == bump.version.series
        and not each.yanked
        and all(each.version in bound for bound in lifted if bump.version in bound)
    ]
    return replace(Bump.of_release(patches[-1]), previous=bump.previous) if patches else bump


def _within_floors(session: Session, bump: Bump) -> Bump:
    """Where a dependent has gone on to a later patch or minor, that release is the one to test."""
    package = session.registries.package(bump.uuid)
    bounds = [
        project.bound(bump.name)
        for repo in session.ecosystem.repos.values()
        for project in repo.packages
        if project.listed.get(bump.name) == bump.uuid
    ]
    later = [
        each
        for each in (package.releases if package else ())
        if each.version > bump.version
        and each.version.series == bump.version.series
        and not each.yanked
    ]
    for release in later:
        if any(is_below_floor(bump.version, each) and release.version in each for each in bounds):
            bump = replace(Bump.of_release(release), previous=bump.previous)
    return bump
