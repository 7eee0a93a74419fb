"""Which Julia a job is for, and for how long its result holds."""

import pytest

from lockstep.job.document import Failure
from tests.support import jobs
from tests.support.pretend import pretend_result
from tests.support.scenes import NEW, OLD, mid, propose
from tests.support.world import package

pytestmark = pytest.mark.slow
DAY = 86400


@pytest.fixture
def far(world, pretend, monkeypatch):
    """Mid's suite is on a remote runner, whose jobs the pretended Julia answers."""
    world.add("Base1", code=OLD)
    world.commit("Mid.jl", mid())
    world.manifest["runners"] = {"far": {"kind": "buildkite"}}
    world.manifest["repos"]["Mid.jl"]["suites"] = {"test": {"runner": "far"}}
    monkeypatch.setattr("lockstep.scheduler.scheduler.remote_runner", lambda *_: pretend)
    monkeypatch.setattr("lockstep.scheduler.scheduler._LONGEST_POLL", 0)
    return world


def verdicts(done):
    return {each["julia"]: each["verdict"] for each in done.json["results"]}


def test_each_name_is_a_job_and_only_the_moving_ones_run_again(far, pretend):
    far.manifest["julia"] = names = ["1.12", "1.12.5", "lts", "1", "nightly"]
    bump = propose(far, "1.1.0", OLD)
    assert verdicts(pretend.run(far, "test", bump, "--json")) == dict.fromkeys(names, "green")
    assert sorted(job.environment.julia for job in pretend.jobs) == sorted(names * 2)

    def breaking(job):
        result, is_hit = pretend_result(job), job.environment.julia == "nightly"
        failure = Failure(testset=(), expression="false")
        is_hit &= "candidate" in job.label
        return result.model_copy(update={"failures": (failure,)}) if is_hit else result

    pretend.jobs, pretend.answer = [], breaking
    assert verdicts(pretend.run(far, "test", bump, "--json"))["nightly"] == "regressed"
    assert {job.environment.julia for job in pretend.jobs} == {"lts", "1", "nightly"}


def test_a_rollout_on_nightly_ends_however_slowly_it_is_synced(far, pretend):
    far.manifest["julia"], ready = ["nightly"], set()
    pretend.run(far, "test", propose(far, "1.1.0", OLD, branch="earlier"))
    pretend.jobs, pretend.answer = [], lambda job: pretend_result(job) if job.id in ready else None
    states = [pretend.states(far, "start", propose(far, "1.1.0", NEW))["Mid.jl"]]
    for _ in range(3):
        ready |= {job.id for job in pretend.jobs}
        pretend.later += 10 * DAY
        states.append(pretend.states(far)["Mid.jl"])
    assert states == ["testing", "testing", "needs-adaptation", "needs-adaptation"]
    sides = [job.label.rpartition(", ")[2] for job in pretend.jobs]
    assert sides == ["baseline", "candidate", "candidate"]


def test_a_break_that_came_with_a_newer_julia_is_not_the_bumps(far, pretend):
    def answer(job):
        is_first = job is pretend.jobs[0]
        failures = () if is_first else (Failure(testset=(), expression="false"),)
        facts = {"julia": "1.12.5" if is_first else "1.12.6", "failures": failures}
        return pretend_result(job).model_copy(update=facts)

    pretend.answer = answer
    done = pretend.run(far, "test", propose(far, "1.1.0", OLD), "--json")
    assert verdicts(done) == {"1.12": "already-red"}


@pytest.mark.parametrize(
    ("asked", "bound", "verdict"),
    [
        ("1.10", "1.10.10", "green"),
        ("lts", "1.10.10", "green"),
        ("nightly", "1.31", "green"),
        ("1.10.4", "1.10.10", "not-applicable"),
        ("lts", "1.11", "not-applicable"),
    ],
)
def test_a_remote_runner_is_told_the_oldest_julia_that_will_do(far, pretend, asked, bound, verdict):
    far.commit("Mid.jl", package("Mid", deps={"Base1": "1"}, julia=bound))
    done = pretend.run(far, "test", propose(far, "1.1.0", OLD), "--julia", asked, "--json")
    assert verdicts(done) == {asked: verdict}
    floors = {job.environment.oldest_julia.removesuffix(".0") for job in pretend.jobs}
    assert floors == ({bound} if verdict == "green" else set())


def test_the_server_says_whether_julia_1_is_new_enough(far, pretend, julia_server):
    far.commit("Mid.jl", package("Mid", deps={"Base1": "1"}, julia="1.31"))
    args = "test", propose(far, "1.1.0", OLD), "--julia", "1", "--json"
    assert verdicts(pretend.run(far, *args)) == {"1": "infra"}
    julia_server.release("1.30.2")
    assert verdicts(pretend.run(far, *args)) == {"1": "not-applicable"}
    julia_server.release("1.31.0")
    assert verdicts(pretend.run(far, *args)) == {"1": "green"}


def test_a_julia_that_cannot_be_had_is_not_held_against_a_package(world, julia_server):
    julia_server.release("1.11.7")
    world.add("Base1", code=OLD)
    world.commit("Mid.jl", package("Mid", deps={"Base1": "1"}, julia="1.11.9"))
    done = world.run("test", propose(world), "--julia", "1.11", "--julia", "1.31", "--json")
    assert (done.code, verdicts(done)) == (3, {"1.11": "infra", "1.31": "infra"})
    late, unknown = (each["reason"] for each in done.json["results"])
    assert "need 1.11.9 or later" in late and "There is no Julia 1.31" in unknown

    environment = jobs.environment(world, "Mid", julia="1.11")
    result = jobs.run(environment.model_copy(update={"oldest_julia": "1.11.9"}))
    assert (result.status, result.error) == ("infra", late)
