"""The worker's judgement of a probe. These probes only claim a GPU."""

import pytest

from tests.support.jobs import environment, failed, run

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
