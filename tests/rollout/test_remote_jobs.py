"""The scheduler's promises, on both services."""

import pytest

from lockstep.scheduler.results import INFRA_ATTEMPTS
from lockstep.scheduler.scheduler import CLAIM_PATIENCE
from tests.support.pretend import pretend_result
from tests.support.scenes import NEW, OLD, mid, propose
from tests.support.services import buildkite as stand_in
from tests.support.world import package

pytestmark = pytest.mark.slow


class Farm:
    """Mid has a cheap local suite, and a GPU suite on a remote runner."""

    def __init__(self, world, pretend, service, runner):
        self.world, self.pretend, self.service, self.runner = world, pretend, service, runner
        world.add("Base1", code=OLD)
        world.commit("Mid.jl", mid())
        world.manifest |= {
            "install": "https://git.test/toys/lockstep#v1",
            "runners": {"gpu": runner},
            "probes": {"nvidia": "probe()"},
        }
        suites = {"load": {"script": "using Mid"}, "gpu": {"runner": "gpu", "device": "nvidia"}}
        world.manifest["repos"]["Mid.jl"]["suites"] = suites
        self.bump = propose(world, "1.1.0", OLD)

    def state(self):
        return self.pretend.states(self.world, "start", self.bump)["Mid.jl"]

    def push(self, files):
        self.world.commit("Base1.jl", files, branch="next")

    def finish(self):
        for run in self.service.held:
            run.finish(pretend_result(run.job))

    @property
    def runs(self):
        return [(run.job.label.rpartition(", ")[2], run.outcome) for run in self.service.runs]


@pytest.fixture(params=["github", "buildkite"])
def farm(request, world, pretend):
    service = request.getfixturevalue(request.param)
    runner = {"kind": "buildkite", "organization": stand_in.ORGANIZATION}
    if request.param == "github":
        repo = service.create("ci")
        repo.install_workflow("lockstep-job.yml")
        runner = {"kind": "actions", "repo": repo.url}
    return Farm(world, pretend, service, runner)


def test_gpu_time_goes_only_to_the_newest_commit_that_passes_the_cheap_checks(farm):
    farm.runner["max_jobs"] = 2
    assert farm.state() == "testing"
    farm.push({"src/more.jl": "more() = 1"})
    farm.state()
    assert farm.runs == [("baseline", None), ("candidate", "cancelled"), ("candidate", None)]
    farm.finish()
    farm.push({"README.md": "Only words."})
    assert farm.state() == "awaiting-upstream-merge"
    farm.push(package("Base1", "1.1.0", code=NEW))
    assert farm.state() == "needs-adaptation" and len(farm.runs) == 3

    # Another rollout has the same baseline.
    farm.bump = propose(farm.world, "1.2.0", OLD, branch="other")
    farm.state()
    assert farm.runs[3:] == [("candidate", None)]
    assert farm.pretend.run(farm.world, "cancel", "base1-1.2").code == 0
    assert not farm.service.held


@pytest.mark.parametrize("farm", ["github"], indirect=True)
def test_the_baseline_alone_may_write_the_cache(farm):
    farm.state()
    assert [run.inputs["trusted"] for run in farm.service.runs] == ["true", ""]


@pytest.mark.parametrize("farm", ["github"], indirect=True)
def test_a_baseline_from_a_repository_outside_the_manifest_may_not(farm):
    farm.world.register("Base1.jl")
    del farm.world.manifest["repos"]["Base1.jl"]
    farm.state()
    assert [run.inputs["trusted"] for run in farm.service.runs] == ["", ""]


def test_a_runner_is_capped_and_only_a_lost_job_is_sent_again(farm):
    farm.runner["max_jobs"] = 1
    farm.state()
    assert farm.runs == [("baseline", None)]
    farm.finish()
    for _ in range(INFRA_ATTEMPTS):
        assert farm.state() == "testing"
        (run,) = farm.service.held
        run.end("failure")
    assert farm.state() == "unknown" and len(farm.runs) == 1 + INFRA_ATTEMPTS

    farm.pretend.states(farm.world, "sync", "--retry")
    farm.service.held[0].finish(status="no-device")
    assert farm.state() == "unknown" and not farm.service.held


def test_a_retry_that_does_not_wait_reaches_the_failures_behind_the_first(farm):
    farm.world.manifest["repos"]["Mid.jl"]["suites"] = {"test": {"runner": "gpu"}}
    farm.push(package("Base1", "1.1.0", code=NEW))
    farm.world.commit("Mid.jl", mid("new"), branch="next")

    def settled(**of_adapted):
        while (state := farm.state()) == "testing":
            for run in farm.service.held:
                changes = of_adapted if run.job.label.endswith("adapted") else {}
                run.finish(pretend_result(run.job).model_copy(update=changes))
        return state

    assert settled(status="timeout") == "needs-adaptation"
    farm.pretend.states(farm.world, "sync", "--retry")
    assert settled() == "awaiting-upstream-merge"


def test_a_job_past_its_deadline_is_cancelled_and_not_sent_again_even_after_a_crash(farm):
    farm.runner["deadline"] = "1h"
    farm.state()
    farm.pretend.later += 3601
    farm.service.faults.fail_write(landed=True, stay_down=True)
    assert farm.pretend.run(farm.world, "sync").code == 3
    farm.service.faults.reset()
    (rollout,) = farm.pretend.run(farm.world, "sync", "--json").json["rollouts"]
    assert "gpu (Julia 1.12) is timeout" in rollout["repos"][0]["reason"]
    assert farm.runs == [("baseline", "cancelled"), ("candidate", "cancelled")]


@pytest.mark.parametrize("landed", [False, True])
def test_a_crash_at_a_dispatch_never_buys_a_second_run(farm, landed):
    farm.service.listing_lag = 1
    farm.service.faults.fail_write(2, landed=landed, stay_down=True)
    assert farm.pretend.run(farm.world, "start", farm.bump).code == 3
    farm.service.faults.reset()
    farm.state()
    assert len(farm.runs) == 1 + landed
    farm.pretend.later += CLAIM_PATIENCE + 1
    farm.state()
    farm.finish()
    assert farm.state() == "awaiting-upstream-merge"
    assert farm.runs == [("baseline", "success"), ("candidate", "success")]


def test_the_jobs_of_a_runner_that_is_renamed_are_collected(farm):
    assert farm.state() == "testing"
    farm.world.manifest["runners"] = {"cuda": farm.runner}
    farm.world.manifest["repos"]["Mid.jl"]["suites"]["gpu"]["runner"] = "cuda"
    farm.finish()
    assert farm.state() == "awaiting-upstream-merge" and len(farm.runs) == 2
