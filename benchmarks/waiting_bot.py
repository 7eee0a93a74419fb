"""What `bot --wait` asks of GitHub in an hour, while 20 pull requests wait for their jobs.

The hour is simulated: the bot's sleeps move the clock, and each job ends ten minutes after it was
sent. The GitHub stand-in counts every request that it does not answer with "not modified".
"""

from functools import partial

import pytest

from benchmarks.harness import Figure, scratch
from lockstep.bot import bot
from lockstep.cli.options import Scope
from lockstep.forge.event import Event
from tests.support.github.server import GitHubStandIn
from tests.support.hosted import Hosted
from tests.support.pretend import pretend_result, pretending
from tests.support.scenes import OLD
from tests.support.world import World

PULLS, HOUR, JOB_SECONDS = 20, 3600, 600


def measure():
    with (
        scratch() as folder,
        GitHubStandIn(folder / "github") as github,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in github.environment.items():
            patch.setenv(name, value)
        world, pretend = World(folder / "world"), pretending(patch)
        hosted = Hosted(world, github, pretend)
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
