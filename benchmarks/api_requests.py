"""What lockstep asks of GitHub: in a sync with nothing to do, and in an hour of `bot --wait`.

The GitHub stand-in counts the requests, and the tests' stand-in for Julia answers the jobs.
"""

from collections import Counter
from contextlib import contextmanager
from functools import partial

import pytest

from benchmarks.harness import Figure, scratch
from lockstep.bot import bot
from lockstep.bot.event import Event
from lockstep.cli.options import Scope
from lockstep.journal.rollouts import State
from lockstep.rollout.sync import Sync, propose_rollout
from tests.support.github.server import GitHubStandIn
from tests.support.hosted import Hosted
from tests.support.pretend import pretend_result, pretending
from tests.support.scenes import OLD
from tests.support.world import World, package

REPOSITORIES = 100
PULLS, HOUR, JOB_SECONDS = 20, 3600, 600


@contextmanager
def hosted_world():
    with (
        scratch() as folder,
        GitHubStandIn(folder / "github") as github,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in github.environment.items():
            patch.setenv(name, value)
        yield Hosted(World(folder / "world"), github, pretending(patch)), patch


@contextmanager
def settled_rollout(repositories):
    """Yields the hosted world, its dependents, and a function that syncs."""
    with hosted_world() as (hosted, _):
        world, github = hosted.world, hosted.github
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


def quiet_sync():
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


def waiting_bot():
    """The hour is simulated: the bot's sleeps move the clock, and each job ends ten minutes after
    it was sent. A request that is answered with "not modified" does not count."""
    with hosted_world() as (hosted, patch):
        world, github, pretend = hosted.world, hosted.github, hosted.pretend
        hosted.pair()
        hosted.control().install_workflow("lockstep-job.yml")
        world.manifest["install"] = "https://git.test/lockstep#v1"
        # Two at a time, so that most of them are still waiting when the hour is over.
        world.manifest["runners"] = {"hosted": {"kind": "actions", "max_jobs": 2}}
        hosted.settings(hosted.mid)["suites"] = {"test": {"runner": "hosted"}}
        for number in range(PULLS):
            pull = hosted.propose("1.1.0", f"{OLD}\nf{number}() = 1", f"change-{number}")
            pull.comment("/lockstep test")

        sent, rounds = {}, []

        def sleep(seconds):
            rounds.append(seconds)
            sent.update({run: pretend.later for run in github.held if run not in sent})
            pretend.later += seconds
            for run in github.held:
                if pretend.later - sent[run] >= JOB_SECONDS:
                    run.finish(pretend_result(run.job))

        patch.setattr(bot, "sleep", sleep)
        patch.setattr(bot, "monotonic", lambda: pretend.later)
        patch.setattr(bot, "LONGEST_WAIT", HOUR)
        server = bot.Bot(Scope(str(world.save()), None, ()).session())
        results = server.repeat(partial(server.at_event, Event(hosted.base.url, None)), wait=True)
        assert len(results) == PULLS and pretend.later >= HOUR
        assert not any(each.errors for each in results)
        answered = sum(each.state == "success" for each in results)
        yield Figure(
            f"counted requests in an hour, with {PULLS} pull requests waiting",
            len(github.counted),
            499,
            f"{len(github.requests)} requests in {len(rounds) + 1} rounds; {answered} finished",
        )


def measure():
    yield from quiet_sync()
    yield from waiting_bot()
