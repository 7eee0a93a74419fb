"""What a sync with nothing to do asks of GitHub, on 100 repositories.

The GitHub stand-in counts the requests, and the tests' stand-in for Julia answers the jobs.
"""

from collections import Counter
from contextlib import contextmanager

import pytest

from benchmarks.harness import Figure, scratch
from lockstep.cli.options import Scope
from lockstep.journal.rollouts import State
from lockstep.rollout.sync import Sync, propose_rollout
from tests.support.github.server import GitHubStandIn
from tests.support.hosted import Hosted
from tests.support.pretend import pretending
from tests.support.world import World, package

REPOSITORIES = 100


@contextmanager
def settled_rollout(repositories):
    """Yields the hosted world, its dependents, and a function that syncs."""
    with (
        scratch() as folder,
        GitHubStandIn(folder / "github") as github,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in github.environment.items():
            patch.setenv(name, value)
        world = World(folder / "world")
        hosted = Hosted(world, github, pretending(patch))
        hosted.base = hosted.add("Base1", {})
        hosted.control()
        # Half need a pull request. The other half admit the release, and so finish at once.
        repos = [
            github.create(f"P{n}.jl", package(f"P{n}", deps={"Base1": ("1", "1, 2")[n % 2]}))
            for n in range(repositories)
        ]
        world.manifest["repos"] |= {repo.name: repo.url for repo in repos}
        world.manifest["max_pulls"] = repositories
        hosted.green(*repos)
        bump, scope = hosted.release(), Scope(str(world.save()), None, ())
        session = scope.session()
        started = propose_rollout(session, [bump])
        session.journal.add(started)
        Sync(session).advance(started)
        yield hosted, repos, lambda: Sync(scope.session()).advance(started)


def measure():
    with settled_rollout(REPOSITORIES) as (hosted, repos, sync):
        github = hosted.github
        github.log.clear()
        status = sync()
        finished = [row.repo for row in status.rows if row.state is State.CONFIRMED]
        proposed = [repo.name for repo in repos if repo.open_pulls]
        assert len(finished) == len(proposed) == REPOSITORIES // 2 and not status.errors
        asked = Counter(request.path.split("/")[5] for request in github.requests)
        total = f"{asked.total()} requests in all"
        yield Figure("writes in a quiet sync", len(github.writes), 0, "pushes included")
        yield Figure(
            "most API requests for a repository with an open PR",
            max(asked[name] for name in proposed),
            3,
            f"{len(proposed)} such repositories, {total}",
        )
        yield Figure(
            "API requests for finished repositories",
            sum(asked[name] for name in finished),
            0,
            f"{len(finished)} such repositories",
        )
