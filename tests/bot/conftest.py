import json

import pytest

from lockstep.bot import bot as bot_module
from tests.support import scenes
from tests.support.github import shapes
from tests.support.world import package


class Scene:
    """Base1 is the upstream, and the control repository too. Mid and App depend on it."""

    def __init__(self, world, github, pretend):
        self.world, self.github, self.pretend = world, github, pretend
        scenes.chain(world)
        self.base, self.mid, self.app = (
            github.host(world, name) for name in ("Base1.jl", "Mid.jl", "App.jl")
        )
        world.manifest |= {"control": self.base.url, "install": "https://git.test/lockstep#v1"}

    def propose(self, version="1.1.0", code=scenes.OLD, *, branch="next", fork=False, **options):
        repo = self.base.fork("stranger") if fork else self.base
        repo.commit(package("Base1", version, code=code), branch=branch)
        return self.base.open_pull(branch, head_repo=repo, **options)

    def add_gpu_suites(self):
        self.world.manifest["probes"] = {"nvidia": "true"}
        for name in ("Mid.jl", "App.jl"):
            self.world.manifest["repos"][name]["suites"] = {"test": {}, "gpu": {"device": "nvidia"}}

    def go_remote(self, monkeypatch):
        self.base.install_workflow("lockstep-job.yml")
        monkeypatch.setenv("LOCKSTEP_REMOTE_ONLY", "true")

    def bot(self, *args, code=0):
        done = self.pretend.run(self.world, "bot", *args)
        assert done.code == code, done.out + done.err
        return done

    def event(self, pull, said=None, *args, **expected):
        path = self.world.root / "event.json"
        path.write_text(json.dumps(shapes.event("created", pull, said)))
        return self.bot("--event", path, *args, **expected)

    def say(self, pull, text, **by):
        """Comments, lets the bot see it, and gives what its comment then says."""
        self.event(pull, pull.comment(text, **by))
        return self.answer(pull)

    def answer(self, pull):
        (own,) = (each for each in pull.comments if each.author in ("lockstep-user", ACTIONS))
        return own.body

    def headline(self, pull):
        return self.answer(pull).partition("\n")[0]

    def state(self, pull):
        return pull.repo.latest_statuses(pull.head_sha)["lockstep"]["state"]

    def assert_quiet(self):
        self.github.log.clear()
        jobs = len(self.pretend.jobs)
        self.bot()
        assert not self.github.writes and len(self.pretend.jobs) == jobs


ACTIONS = "github-actions[bot]"


@pytest.fixture
def scene(world, github, pretend, monkeypatch):
    monkeypatch.setattr(bot_module, "_FIRST_POLL", 0)
    return Scene(world, github, pretend)
