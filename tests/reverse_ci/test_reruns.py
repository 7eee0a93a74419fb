"""With a stand-in for Julia: which jobs a verdict takes, and what is said before it is known."""

import pytest

from lockstep.job.benchmarks.timing import Timing
from lockstep.job.document import Device, Failure, Ran
from lockstep.judge.failed_files import selecting_failed
from tests.support.scenes import NEW, OLD, propose, release
from tests.support.scripted import FAILS, lone, run_test, scripted, verdicts
from tests.support.world import package

HARMLESS = f"{OLD}\n{NEW}"


def failure(*testset, expression="x"):
    return Failure(testset=testset, expression=expression)


def fails(file, expression="x"):
    return {"exit_code": 1, "failures": (failure("Overall", file, "a", expression=expression),)}


def sides(pretend):
    return sorted(job.label.rpartition(", ")[2] for job in pretend.jobs)


@pytest.mark.parametrize(
    ("args", "files", "expected"),
    [
        ("", "core/array core/array", "core/array"),
        (
            "--jobs=3 core/device/ldg core/device/array",
            "core/device/ldg",
            "--jobs=3 core/device/ldg",
        ),
        ("core --all", "core/pool core/array", "--all core/array core/pool"),
        ("", "core/array core/array_views", "core/array"),  # the prefix selects both
        ("", "a b c d e f g", "a b c d e"),
        ("--jobs=3 core/array", "core/array", None),  # that is the whole suite
        ("gpu", "core/array", None),  # so its arguments are no file names
        ("", "--list", None),
    ],
)
def test_flags_stay_and_the_failed_files_replace_the_rest(args, files, expected):
    failures = [failure("Overall", name, "inner") for name in files.split()]
    assert selecting_failed(args.split(), failures) == (expected and tuple(expected.split()))


def test_a_dead_worker_names_its_file_and_other_testsets_name_none():
    died = failure("Overall", expression="gpuarrays/indexing scalar threw ProcessExitedException")
    assert selecting_failed([], [died]) == ("gpuarrays/indexing scalar",)
    assert selecting_failed([], [failure("Mid", "a"), failure("Overall"), failure()]) is None


@pytest.mark.parametrize(
    ("part", "again", "verdict", "whole_runs"),
    [
        (fails("b"), {}, "regressed", 1),
        ({}, fails("b"), "regressed", 2),  # it fails only after another file
        ({}, {}, "flaky", 2),
        (fails("b", "needs what another file defines"), {}, "flaky", 2),
        (fails("b") | {"status": "timeout"}, {}, "flaky", 2),
    ],
)
def test_a_file_confirms_only_its_own_failure(world, pretend, part, again, verdict, whole_runs):
    lone(world, test={"selects_files": True, "args": ["--jobs=3", "a", "b"]})
    scripted(pretend, candidate=[fails("b"), again], **{"failed files": [part]})
    _, results = run_test(pretend, world, propose(world, "1.1.0", HARMLESS))
    assert verdicts(results) == [verdict]
    assert sides(pretend) == ["baseline", *["candidate"] * whole_runs, "failed files"]
    assert {job.task.args for job in pretend.jobs} == {("--jobs=3", "a", "b"), ("--jobs=3", "b")}


@pytest.mark.parametrize(("suite", "last"), [({}, ("b",)), ({"selects_files": False}, ())])
def test_parallel_test_runner_needs_no_setting(world, pretend, suite, last):
    lone(world, test=suite)
    world.add("ParallelTestRunner", member=False)
    world.commit("Mid.jl", package("Mid", deps={"Base1": "1"}, extras={"ParallelTestRunner": "1"}))
    scripted(pretend, candidate=[fails("b")], **{"failed files": [fails("b")]})
    assert run_test(pretend, world, propose(world, "1.1.0", HARMLESS))[0] == 1
    assert pretend.jobs[-1].task.args == last


def test_a_failure_is_told_before_it_is_confirmed(world, pretend, caplog):
    caplog.set_level("INFO")
    lone(world)
    scripted(pretend, candidate=[FAILS, {}])
    done = pretend.run(world, "test", propose(world, "1.1.0", HARMLESS))
    told, _, after = caplog.text.partition("Mid test (Julia 1.12): failing, unconfirmed")
    assert "a: x" in after and "started" in after and "unconfirmed" not in told + after + done.out
    assert done.code == 3


@pytest.mark.parametrize(
    ("candidate", "baseline", "verdict", "jobs"),
    [
        ({}, FAILS, "green", ["candidate"]),
        (FAILS, FAILS, "already-red", ["baseline", "candidate"]),
        (FAILS, {}, "regressed", ["baseline", "candidate", "candidate"]),
        ({"logged": FAILS["failures"]}, {}, "regressed", ["baseline", "candidate", "candidate"]),
        ({"status": "timeout"}, {}, "timeout", ["candidate"]),
    ],
)
def test_a_baseline_on_failure(world, pretend, candidate, baseline, verdict, jobs):
    lone(world, test={"baseline": "on-failure"})
    scripted(pretend, baseline=[baseline], candidate=[candidate])
    _, (result,) = run_test(pretend, world, propose(world, "1.1.0", HARMLESS))
    assert (result["verdict"], sides(pretend)) == (verdict, jobs)
    assert result["uncompared"] == ("No baseline was run" in result["reason"]) == (not candidate)


def test_a_stored_baseline_is_compared_even_with_a_pass(world, pretend):
    lone(world, test={"baseline": "on-failure"})
    a, b = (Ran(testset=(name,), lines={"test/runtests.jl": (1,)}, passed=1) for name in "ab")
    scripted(pretend, baseline=[{"ran": (a, b)}], candidate=[FAILS])
    run_test(pretend, world, propose(world, "1.1.0", HARMLESS))
    scripted(pretend, baseline=[{"ran": (a, b)}], candidate=[{"ran": (a,)}])
    _, (result,) = run_test(pretend, world, propose(world, "1.1.1", HARMLESS))
    assert (result["verdict"], result["missing"]) == ("not-exercised", ["b"])


def test_a_rollout_spares_no_baseline_where_it_may_merge(world, pretend):
    lone(world, test={"baseline": "on-failure"})
    world.manifest["repos"]["Mid.jl"]["merge"] = "squash"
    pretend.run(world, "start", release(world, "2.0.0", HARMLESS))
    assert "baseline" in sides(pretend)


@pytest.mark.parametrize("status", ["infra", "no-device"])
@pytest.mark.parametrize("merge", [None, "squash"])
def test_nothing_is_merged_on_a_pass_whose_baseline_did_not_run(world, pretend, status, merge):
    lone(world, test={})
    world.manifest["repos"]["Mid.jl"]["merge"] = merge
    scripted(pretend, baseline=[{"status": status, "error": "Lost."}])
    states = pretend.states(world, "start", release(world, "2.0.0", HARMLESS))
    assert (states["Mid.jl"] == "ready") == (not merge), states


SLOWER = Timing(name="copy", unit="s", baseline=(1, 1, 1), candidate=(2, 2, 2))
NO_LAUNCH = Device(vendor="nvidia", name="A pretend GPU", driver="1", launches=0)


@pytest.mark.parametrize(
    ("suite", "candidate", "verdict"),
    [
        ({}, [{"logged": (failure("extension", "MidExt"),)}, {}], "flaky"),
        ({"script": "using Mid", "benchmarks": "block"}, [{"timings": (SLOWER,)}], "regressed"),
        ({"device": "nvidia"}, [{"device": NO_LAUNCH}], "no-device"),
    ],
)
def test_a_retry_reaches_a_run_that_is_no_pass_although_no_test_failed(
    world, pretend, suite, candidate, verdict
):
    lone(world, test=suite)
    bump = propose(world, "1.1.0", HARMLESS)
    scripted(pretend, candidate=candidate)
    assert verdicts(run_test(pretend, world, bump)[1]) == [verdict]
    scripted(pretend)
    assert verdicts(run_test(pretend, world, bump, "--retry")[1]) == ["green"]
