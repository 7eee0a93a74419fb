"""The worker's judgement of a probe. These probes only claim a GPU."""

import pytest

from lockstep.judge.verdict import judge
from lockstep.reverse_ci.views.kernels import on_device
from tests.support.jobs import environment, failed, job_of, run

RIGHT = "kernel(x::Vector{Float32}) = 2x .+ 1"


def claims(vendor="nvidia", gpu="true"):
    return f'device() = (; vendor="{vendor}", name="Card", driver=v"1.2", gpu={gpu})\n'


@pytest.fixture
def probed(world):
    world.add("App")
    task = {"script": "using Test; @test true", "device": "nvidia"}
    return lambda probe: run(environment(world, "App", julia="1.10"), probe=probe, **task)


def test_no_probe_is_no_device(probed):
    result = probed(None)
    assert result.status == "no-device"
    assert "no probe" in result.error


@pytest.mark.julia
def test_a_right_answer_records_the_device_and_runs_the_suite(probed):
    result = probed(f"using App\n{claims()}{RIGHT}")
    assert (result.is_clean, result.tests) == (True, 1)
    assert (result.device.name, result.device.driver) == ("Card", "1.2.0")


@pytest.mark.julia
@pytest.mark.parametrize(
    ("probe", "why"),
    [
        (f"device() = nothing\n{RIGHT}", "found no device"),
        (claims(gpu="false") + RIGHT, "not a GPU"),
        (claims("amd") + RIGHT, "vendor is amd, and the suite needs nvidia"),
        ("import CUDA", "Package CUDA not found"),
    ],
)
def test_a_suite_that_would_pass_without_the_gpu_is_no_device(probed, probe, why):
    result = probed(probe)
    assert (result.status, result.device, result.tests) == ("no-device", None, 0)
    assert why in result.error


@pytest.mark.julia
@pytest.mark.parametrize(
    ("kernel", "why"), [("2x", "wrong answer"), ('error("bad launch")', "bad launch")]
)
def test_a_kernel_that_goes_wrong_is_a_failure(probed, kernel, why):
    result = probed(f"{claims()}kernel(x) = {kernel}")
    assert (result.status, result.device) == ("finished", None)
    assert failed(result) == [("device probe", "device probe")]
    assert why in result.failures[0].message


# Like the shipped probes, this one has to add a method before the suite's first launch.
COUNTING = f"""
import App
{claims()}
const LAUNCHES = Ref(0)
App.launch(x::Vector) = (LAUNCHES[] += 1; invoke(App.launch, Tuple{{Any}}, x))
kernel(x) = App.launch(x)
launches() = LAUNCHES[]
"""
EVERYWHERE = """
using App, Distributed, Test
@test App.launch([1]) == [3]
worker = only(addprocs(1; exeflags="--project=$(Base.active_project())"))
remotecall_fetch(Core.eval, worker, Main, :(using App))
remotecall_fetch(Core.eval, worker, Main, :(foreach(App.launch, fill([1], 10))))
child(code) = run(`$(Base.julia_cmd()) --project=$(Base.active_project()) -e $code`)
child("using App; foreach(App.launch, fill([1], 100))")
child("exit(any(id -> id.name == \\"App\\", keys(Base.loaded_modules)))")
"""


@pytest.fixture
def judged(world):
    world.add("Up")
    world.add("App", deps={"Up": "1"}, code="launch(x) = 2x .+ 1")

    def judged(script, probe=COUNTING, julia="1.10", **task):
        needed = {"Distributed": None}
        setting = environment(world, "App", developed=["Up"], needed=needed, julia=julia)
        task |= {"script": script, "device": "nvidia", "probe": probe}
        result = run(setting, **task)
        return result, judge(job_of(setting, **task), None, result)

    return judged


@pytest.mark.julia
@pytest.mark.parametrize("julia", ["1.10", "1.12"])  # they tell of loaded packages in other orders
def test_launches_are_added_up_over_the_suite_its_workers_and_its_children(judged, julia):
    result, judgement = judged(EVERYWHERE, julia=julia)
    assert (judgement.verdict, result.device.launches) == ("green", 111)
    assert on_device(result) == "on Card (111 launches)"


@pytest.mark.julia
def test_neither_the_probe_nor_the_setup_stands_in_for_the_suite(judged):
    result, judgement = judged("using Test; @test 1 + 1 == 2", setup="using App; App.launch([1])")
    assert (judgement.verdict, result.device.launches, result.loaded) == ("no-device", 0, ())
    assert judgement.reason == "The probe ran on Card, but the suite itself launched no kernel."


@pytest.mark.julia
@pytest.mark.parametrize(
    ("launches", "why"),
    [('error("no counter")', "failed: no counter"), ("0", "did not count the probe's own")],
)
def test_a_counter_that_is_at_fault_is_named(judged, launches, why):
    probe = f"{claims()}{RIGHT}\nlaunches() = {launches}"
    _, judgement = judged("using App, Test; @test App.launch([1]) == [3]", probe)
    assert judgement.verdict == "no-device"
    assert why in judgement.reason


@pytest.mark.julia
def test_a_probe_that_does_not_count_gives_a_pass_that_says_so(judged):
    result, judgement = judged("using App, Test; @test true", claims() + RIGHT)
    assert (judgement.verdict, on_device(result)) == ("green", "on Card (probe only)")
