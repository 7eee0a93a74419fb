from collections import Counter

import pytest

from lockstep.bot import bot
from tests.support.scenes import OLD


@pytest.mark.slow
def test_a_round_polls_each_run_once_and_a_round_without_news_is_free(scene, monkeypatch):
    scene.go_remote(monkeypatch)
    pulls = [scene.propose(code=f"{OLD}\nf{n}() = 1", branch=f"change-{n}") for n in range(3)]
    for pull in pulls:
        pull.comment("/lockstep test")
    rounds = []

    def sleep(_):
        rounds.append(len(scene.github.log))
        if len(rounds) == 2:
            scene.github.log.clear()

    monkeypatch.setattr(bot, "sleep", sleep)
    monkeypatch.setattr(bot, "monotonic", lambda: bot.LONGEST_WAIT * (len(rounds) == 2))
    scene.event(pulls[0], None, "--wait")
    requests = scene.github.requests
    polls = Counter(e.path for e in requests if e.operation == "actions/get-workflow-run")
    assert list(polls.values()) == [1] * len(scene.github.held) and polls
    assert not scene.github.counted
