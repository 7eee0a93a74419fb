"""What a repository needs from the others, and has to wait for."""

from itertools import product

from lockstep.ecosystem.repository import shipped_files
from lockstep.forge.git import Store
from lockstep.plan.plan import RepoPlan
from lockstep.reverse_ci.change import Change
from lockstep.reverse_ci.stages.progress import Progress
from lockstep.scheduler.tasks import Pending


def changed_intermediates(progress: Progress, repo: RepoPlan) -> Pending[dict[str, Change]]:
    """Its intermediate dependencies that have adapted code, or a fix that is not released."""
    outcomes, waves = progress.outcomes, progress.plan.waves
    names = [n for n in repo.after if n in progress.lifted and not progress.is_upstream(n)]
    earlier = [name for name in names if name in outcomes and waves[name] < repo.wave]
    while not all(outcomes[name].done for name in earlier):
        yield []
    changes = {}
    for name in names:
        if name in earlier:
            change = outcomes[name].change
        elif progress.may_adapt(name):
            # Members of a cycle cannot wait for each other's verdicts.
            change = progress.change(name, next(progress.sources[name].written(), ()))
        else:
            change = progress.lifted[name]
        # One that is not being tested may have been confirmed, with its fix still unreleased.
        is_sound = outcomes[name].passes if name in earlier else name not in outcomes
        if change.adaptations or (
            is_sound and ahead_of_release(progress.session.store, repo, change)
        ):
            changes[name] = change
    return changes


def ahead_of_release(store: Store, repo: RepoPlan, intermediate: Change) -> set[str]:
    """The packages there that `repo` would take from the registry, and that have changed."""
    found = set()
    for install_set, package in product(repo.subjects, intermediate.final.packages):
        if (uuid := str(package.uuid)) in install_set.carriers - install_set.checkouts.keys():
            released = str(install_set.releases[uuid].tree)
            now = shipped_files(store, store.tree(intermediate.final.tree, package.folder))
            if not store.has(released) or shipped_files(store, released) != now:
                found.add(uuid)
    return found


def sibling_fixes(progress: Progress, repo: RepoPlan) -> Pending[list[Change]]:
    """What repaired its siblings, which are the repositories that have a word map.

    It has no fix of its own to give, and says so first, since siblings wait for each other.
    """
    progress.fixes[repo.name] = None
    settings, waves = progress.session.manifest.repos, progress.plan.waves
    siblings = [n for n in progress.outcomes if settings[n].words and waves[n] <= repo.wave]
    if repo.name not in siblings:
        return []
    while not all(name in progress.fixes for name in siblings):
        yield []
    return [fix for name in siblings if (fix := progress.fixes[name])]
