"""The rollouts that there are, as far as they bear on beginning another."""

import re
from collections.abc import Collection, Mapping

from lockstep.julia.package import Package
from lockstep.julia.version import Version
from lockstep.reconcile.context import Context
from lockstep.reconcile.proposals import leftovers
from lockstep.rollout.arrivals import Begun
from lockstep.rollout.entries import Adopted, Ended, Paired, Started
from lockstep.rollout.state import State
from lockstep.rollout.status import RolloutStatus
from lockstep.rollout.watching import Chosen


def observe_begun(
    context: Context,
    chosen: Collection[Chosen],
    statuses: Mapping[str, RolloutStatus],
    packages: Collection[Package],
) -> list[Begun]:
    """Without those that only mend a main, and those that were replaced."""
    journal, found = context.journal, []
    own = {each.started.rollout for each in chosen}
    apart = {each.started.rollout for each in chosen if each.mends}
    apart |= {name for each in chosen for name in each.supersedes}
    yanked = {(r.name, r.version) for package in packages for r in package.releases if r.yanked}
    for started in (each for each in journal.all(Started) if each.rollout not in apart):
        name, status = started.rollout, statuses.get(started.rollout)
        versions = _versions(started, status)
        if journal.has(Ended, name):
            found.append(Begun(name, versions, is_open=False))
        elif name not in own or not status or status.errors or _is_touched(context, started):
            # One that could not be read is unknown, which is not to say untouched.
            found.append(Begun(name, versions, is_open=True, is_peoples=True))
        else:
            broken = tuple(row.repo for row in status.rows if row.state is State.NEEDS_ADAPTATION)
            is_withdrawn = not yanked.isdisjoint(versions.items())
            found.append(Begun(name, versions, True, is_withdrawn=is_withdrawn, broken=broken))
    return found


def _versions(started: Started, status: RolloutStatus | None) -> dict[str, Version]:
    """That of a branch or a pull request is known only from a look at it."""
    named = (re.fullmatch(r"(\w+)@([^=]+)", each.spec) for each in started.upstreams)
    texts = {match[1]: match[2] for match in named if match}
    texts |= {each.name: each.version for each in (status.upstreams if status else ())}
    return {name: Version.parse(text) for name, text in texts.items()}


def _is_touched(context: Context, started: Started) -> bool:
    if any(context.journal.all(kind, started.rollout) for kind in (Paired, Adopted)):
        return True
    return any(p.branch and not p.branch.is_ours for p in leftovers(context, started).values())
