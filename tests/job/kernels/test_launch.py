import struct
from pathlib import Path

import pytest

from lockstep.job import worker
from lockstep.job.document import Job, Task
from lockstep.job.kernels import launch
from lockstep.job.kernels.document import Argument, Kernel
from lockstep.job.kernels.gpu import Card, find_card
from lockstep.job.kernels.reference import difference

TWENTY_SECONDS = """
    mov.u64 %start, %globaltimer;
    AGAIN: mov.u64 %now, %globaltimer;
    sub.u64 %now, %now, %start;
    setp.lt.u64 %early, %now, 20000000000;
    @%early bra AGAIN;"""
DETOURS = {
    "fault": "mov.u64 %address, 0;",
    "stray": "add.u64 %address, %address, 4;",
    "spin": TWENTY_SECONDS,
}


def adding(name="add", expected=5, target="sm_75"):
    """A kernel that adds 3 to an array that holds 2."""
    ptx = f"""
    .version 6.3
    .target sm_75
    .address_size 64
    .visible .entry {name}(.param .u64 array, .param .u32 amount) {{
        .reg .u64 %address, %start, %now;
        .reg .u32 %amount;
        .reg .pred %early;
        ld.param.u64 %address, [array];
        ld.param.u32 %amount, [amount];
        {DETOURS.get(name, "")}
        red.global.add.u32 [%address], %amount;
        ret;
    }}"""
    array = Argument(element="Int32", data=packed("i", 2), expected=packed("i", expected))
    arguments = (array, Argument(data=packed("i", 3)))
    return Kernel(name=name, entry=name, target=target, code=ptx.encode(), arguments=arguments)


def packed(kind, *values):
    return struct.pack(f"<{len(values)}{kind}", *values)


def run(*kernels, timeout=600):
    job = Job(key="0" * 8, label="launch", task=Task(timeout=timeout), kernels=kernels)
    return worker.run(job, worker.job_folder(job.id) / "log.txt")


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("stand_in")), prepend=":")
    monkeypatch.setattr(launch, "find_card", lambda: Card("Stand-in", "CUDA 13.0", 86))
    monkeypatch.setattr(launch, "has_bindings", lambda: True)


@pytest.fixture(params=["stand-in", "real GPU"])
def gpu(request):
    if request.param == "stand-in":
        request.getfixturevalue("stand_in")
    elif not (find_card() and launch.has_bindings()):
        pytest.skip("this needs an NVIDIA GPU and cuda-bindings")


def test_a_right_answer_passes_on_fresh_inputs_each_time_and_is_timed(gpu):
    result = run(adding())
    assert (result.status, result.exit_code, result.tests) == ("finished", 0, 1)
    assert result.device.vendor == "nvidia"
    assert len(result.launches[0].seconds) == 20
    assert min(result.launches[0].seconds) > 0
    assert Path(result.log).read_text() == "add for sm_75: passed.\n"


def test_bad_kernels_are_failures_and_spoil_no_other(gpu):
    result = run(adding("fault"), adding("wrong", expected=6), adding("stray"), adding())
    assert [each.outcome for each in result.launches] == ["faulted", "wrong", "wrong", "passed"]
    assert (result.status, result.exit_code, result.tests) == ("finished", 1, 4)
    fault, wrong, stray = result.failures
    assert (fault.testset, fault.expression) == (("sm_75", "fault"), "runs without a fault")
    assert "ILLEGAL_ADDRESS" in fault.message
    assert "[1] is 5, and the CPU gives 6" in wrong.message
    assert "outside the array" in stray.message


@pytest.mark.slow
def test_a_kernel_that_does_not_end_is_stopped(gpu):
    result = run(adding("spin"), timeout=4)
    assert (result.status, result.launches[0].outcome) == ("timeout", "timeout")


def test_a_crash_in_the_driver_is_a_failure(stand_in):
    assert "SIGSEGV" in run(adding("crash")).failures[0].message


def test_a_full_gpu_is_not_the_kernels_fault(stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_IS_FULL", "1")
    result = run(adding())
    assert (result.status, result.failures) == ("infra", ())
    assert "OUT_OF_MEMORY" in result.error


def test_each_kernel_must_run_for_one_of_its_targets(stand_in):
    assert run(adding(), adding(target="sm_90")).status == "finished"
    result = run(adding(), adding("newer", target="sm_90"))
    assert (result.status, result.tests) == ("no-device", 1)
    assert "newer was not run for sm_90" in result.error


def test_launching_nothing_is_no_pass(stand_in):
    result = run()
    assert (result.status, result.device) == ("no-device", None)


def test_no_driver_is_no_device(monkeypatch):
    monkeypatch.setattr("lockstep.job.kernels.gpu.DRIVER_LIBRARY", "libabsent.so")
    result = run(adding())
    assert (result.status, result.tests, result.device) == ("no-device", 0, None)


def test_a_gpu_without_bindings_names_the_extra(stand_in, monkeypatch):
    monkeypatch.setattr(launch, "has_bindings", lambda: False)
    result = run(adding())
    assert result.status == "infra"
    assert "`cuda` extra" in result.error


@pytest.mark.parametrize(
    ("capability", "target", "runs"),
    [
        *[(90, "sm_75", True), (86, "sm_90", False), (90, "gfx90a", False)],
        *[(90, "sm_90a", True), (100, "sm_90a", False)],
        *[(103, "sm_100f", True), (120, "sm_100f", False)],
    ],
)
def test_which_cards_run_a_target(capability, target, runs):
    assert Card("", "", capability).runs(target) is runs


def test_launchable_keeps_only_what_decides_the_outcome():
    one = adding("julia_add_12").model_copy(update={"name": "add", "registers": 8})
    other = adding("julia_add_345").model_copy(update={"name": "add", "checked_by": "ptxas"})
    unreferenced = adding().model_copy(update={"arguments": ()})
    (kept,) = launch.launchable([one, adding(target="gfx90a"), unreferenced])
    assert launch.launchable([other]) == (kept,)
    assert f".entry {kept.entry}(".encode() in kept.code


@pytest.mark.parametrize(
    ("got", "wanted", "agrees"),
    [
        *[(100.5, 100, True), (102, 100, False), (0.05, 0, True), (0.2, 0, False)],
        *[("nan", 1, False), (1, "nan", False), ("-nan", "nan", True), (1e30, "inf", False)],
    ],
)
def test_floats_agree_within_the_tolerance(got, wanted, agrees):
    array = Argument(element="Float32", data=bytes(4), expected=packed("f", float(wanted)))
    assert (difference(array, packed("f", float(got)), rtol=0.01, atol=0.1) is None) is agrees


def test_integers_have_no_tolerance():
    array = Argument(element="Int64", data=bytes(8), expected=packed("q", 2**60))
    assert difference(array, packed("q", 2**60 + 1), rtol=0.01, atol=2)
