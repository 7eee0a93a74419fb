"""The bot, with tokens that may not do everything."""

import pytest

from tests.bot.conftest import ACTIONS
from tests.support.github.model import BOT

pytestmark = pytest.mark.slow


@pytest.fixture
def pull(scene):
    """Of a fork, in an upstream to which LOCKSTEP_TOKEN may not push."""
    del scene.base.rights[BOT]
    pull = scene.propose(fork=True)
    pull.comment("/lockstep test", by="stranger")
    return pull


def test_a_token_that_cannot_push_obeys_nobody_and_still_answers(scene, pull, caplog):
    scene.world.manifest["control"] = scene.github.create("control").url
    pull.comment("/lockstep test")
    scene.event(pull)
    assert "Awaiting approval" in scene.headline(pull) and not scene.pretend.jobs
    assert "stranger is not obeyed" in caplog.text and "has no status" in caplog.text

    scene.base.rights[BOT] = "write"
    scene.bot()
    assert scene.state(pull) == "success"


def test_the_workflows_token_does_what_the_users_may_not(scene, pull, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", scene.github.token(ACTIONS, repo=scene.base))
    scene.event(pull)
    assert scene.state(pull) == "pending" and not scene.pretend.jobs
    scene.say(pull, "/lockstep test")
    assert scene.state(pull) == "success" and "lockstep-journal" in scene.base.branches
