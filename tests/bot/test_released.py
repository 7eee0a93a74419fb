"""`/lockstep test --released` on an upstream pull request."""

import pytest

from lockstep.host import sandbox
from tests.support.pretend import finish, pretend_result
from tests.support.scenes import OLD
from tests.support.world import package

pytestmark = pytest.mark.slow

COMMAND = "/lockstep test --released"
REQUIRE = sandbox.require


@pytest.fixture
def scene(scene, monkeypatch):
    """Base1 1.0.1 has `rare`, which only Outsider uses. No manifest names Outsider."""
    monkeypatch.setattr(sandbox, "require", lambda *_: None)
    scene.base.commit(package("Base1", "1.0.1", code=f"{OLD}\nrare(x) = x"))
    scene.world.register("Base1.jl")
    scene.world.add("Outsider", deps={"Base1": "1"}, code="f() = Base1.rare(1)", member=False)
    return scene


@pytest.mark.parametrize("typed", [COMMAND, "/lockstep test \N{EM DASH}Released"])
def test_a_break_outside_the_manifest_fails_the_status_of_that_commit(scene, typed):
    pull = scene.propose()
    scene.event(pull)
    assert scene.state(pull) == "success"
    scene.pretend.jobs.clear()
    answer = scene.say(pull, typed)
    both = "**Passes with 2 of 2 dependents. Breaks 1 of 3 released dependents.**"
    assert (scene.headline(pull), scene.state(pull)) == (both, "failure")
    assert "| Outsider |" in answer and "not versioned as breaking" in answer
    assert scene.pretend.jobs and all(job.task.sandbox for job in scene.pretend.jobs)
    scene.assert_quiet()

    pull.commit({"src/more.jl": "1"})
    scene.bot()
    assert scene.headline(pull) == "**Passes with 2 of 2 dependents.**"


def test_it_needs_no_dependent_in_the_manifest(scene):
    scene.world.manifest["repos"] = {"Base1.jl": scene.world.manifest["repos"]["Base1.jl"]}
    pull = scene.propose(code=f"{OLD}\nrare(x) = x")
    assert scene.say(pull, COMMAND).startswith("**Passes with 3 of 3 released dependents.**")
    assert scene.state(pull) == "success"


def test_a_dependent_that_cannot_be_read_is_not_made_up_for(scene):
    upstream, gone = scene.world.manifest["repos"]["Base1.jl"], {"url": f"{scene.base.url}-gone"}
    scene.world.manifest["repos"] = {"Base1.jl": upstream, "Gone.jl": gone}
    pull = scene.propose(code=f"{OLD}\nrare(x) = x")
    scene.event(pull, pull.comment(COMMAND), code=3)
    assert "3 of 3 released" in scene.headline(pull) and scene.state(pull) == "error"


def test_remote_jobs_keep_the_status_pending_until_the_last_has_ended(scene, monkeypatch):
    scene.go_remote(monkeypatch)
    pull = scene.propose(code=f"{OLD}\nrare(x) = x")
    scene.say(pull, COMMAND)
    while scene.github.held:
        assert scene.state(pull) == "pending"
        finish(list(scene.github.held))
        scene.bot()
    assert scene.headline(pull).endswith("Passes with 3 of 3 released dependents.**")
    assert (scene.state(pull), scene.pretend.jobs) == ("success", [])


def test_cancel_stops_its_jobs(scene, monkeypatch):
    scene.go_remote(monkeypatch)
    pull = scene.propose()
    scene.say(pull, COMMAND)
    assert scene.say(pull, "/lockstep cancel").startswith("**Cancelled")
    assert all("baseline" in run.job.label for run in scene.github.held)
    assert scene.state(pull) == "error"


def test_retry_reaches_every_failure(scene):
    def failing(job):
        is_hit = job.task.sandbox and not job.task.script and "baseline" not in job.label
        return pretend_result(job).model_copy(update={"exit_code": int(is_hit)})

    scene.world.manifest["runners"] = {"local": {"kind": "local", "max_jobs": 1}}
    scene.pretend.answer, pull = failing, scene.propose(code=f"{OLD}\nrare(x) = x")
    assert "Breaks 3 of 3 released dependents" in scene.say(pull, COMMAND)
    scene.pretend.answer = pretend_result
    scene.say(pull, "/lockstep retry")
    assert scene.state(pull) == "success"


def test_it_is_refused_without_a_sandbox_or_with_more_words(scene, monkeypatch):
    pull = scene.propose()
    assert "takes no more words" in scene.say(pull, f"{COMMAND} Mid.jl")
    monkeypatch.setattr(sandbox, "require", REQUIRE)
    monkeypatch.setattr(sandbox.shutil, "which", lambda _: None)
    assert "needs bubblewrap" in scene.say(pull, COMMAND)
    assert not any(job.task.sandbox for job in scene.pretend.jobs)
