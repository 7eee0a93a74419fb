import json
import shutil
import subprocess
from pathlib import Path

import pytest

from lockstep.job.kernels import compile as compiling
from lockstep.julia.toolchain import Julia, find_julia
from lockstep.julia.version import Version

NO_JULIA = Julia(Path("/absent/bin/julia"), Version.parse("1.12.5"))
PTX = """
.version 6.3
.target sm_75
.address_size 64
// .entry commented(); add.s32 %r1, %r1, 1;
.visible .entry fill(.param .u64 out)
{
    .reg .b64 %rd<2>;
    .reg .pred %p<2>;
    ld.param.u64 %rd1, [out];
    setp.eq.u64 %p1, %rd1, 0;
    @%p1 bra done;
    st.global.v2.u32 [%rd1], {1, 2};
done:
    ret;
}
"""
needs_ptxas = pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not on PATH")


@pytest.fixture
def collect(tmp_path):
    def collect(*changes, targets=("sm_75",)):
        for number, change in enumerate(changes):
            record = {"name": "k", "target": "sm_75", "code": PTX} | change
            record["code"] = record["code"].encode().hex()
            (tmp_path / f"{number}.json").write_text(json.dumps(record))
        return compiling.collect(tmp_path, targets, NO_JULIA)

    return collect


@needs_ptxas
def test_ptxas_checks_and_measures(collect):
    (kernel,), failures = collect({})
    assert (kernel.checked_by, kernel.spills, failures) == ("ptxas", 0, ())
    assert kernel.registers > 0


@needs_ptxas
def test_code_that_ptxas_rejects_is_a_failure(collect):
    kernels, (failure,) = collect({"code": PTX.replace("setp", "frob")})
    assert (kernels, failure.testset, failure.expression) == ((), ("sm_75", "k"), "is valid code")
    assert "frob" in failure.message


@needs_ptxas
def test_code_too_new_for_ptxas_is_unchecked(collect):
    (kernel,), failures = collect({"code": PTX.replace("6.3", "99.0")})
    assert (kernel.checked_by, failures) == (None, ())


def test_without_an_assembler_code_is_unchecked_and_it_says_so(collect, monkeypatch, caplog):
    monkeypatch.setenv("PATH", "")
    caplog.set_level("INFO")
    (kernel,), _ = collect({})
    assert (kernel.entry, kernel.instructions) == ("fill", 5)
    assert (kernel.checked_by, kernel.registers) == (None, None)
    assert "sm_75; its code is unchecked" in caplog.text


def test_a_target_with_no_kernel_is_a_failure(collect):
    _, (failure,) = collect({}, targets=("sm_75", "gfx90a"))
    assert (failure.testset, failure.expression) == (("gfx90a",), "has a kernel")


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ([{}, {}], "Two kernels"),
        ([{"code": ""}], "empty"),
        ([{"entry": "other"}], "no entry other. It has: fill."),
        ([{"arguments": [{"data": "00"}] * 2}], "takes 1 parameters; the script gives 2"),
        ([{"arguments": [{"data": "00", "element": "Char"}]}], "Char is not one of"),
        ([{"arguments": [{"data": "00", "element": "Int8", "expected": "0000"}]}], "one length"),
        ([{"grid": [0, 1, 1]}], "grid"),
        ([{}, {"arguments": [{"data": "xyz"}]}], "unreadable"),
        ([{}, {"target": "gfx90a"}], "not an AMD code object"),
        ([{"code": " " * compiling.KERNEL_BYTES}], "limit of 4 MiB"),
    ],
)
def test_a_bad_kernel_is_a_failure_that_names_the_cause(collect, changes, said):
    _, (failure,) = collect(*changes)
    assert said in failure.message


@pytest.mark.julia
@pytest.mark.parametrize("version", ["1.10", "1.12"])
def test_a_script_hands_over_kernels(tmp_path, version):
    julia, folder = find_julia(version), tmp_path / 'a "földer" $HOME\\'
    targets = ["sm_75", "gfx90a", "spirv"]
    script = f"""seeded = Lockstep.seeded(Float32, 2; seed=1)
    arguments = (Lockstep.output(zero(seeded), seeded),)
    Lockstep.kernel("fill \\"é\\""; grid=(2, 3), block=32, arguments) do target
        target == "gfx90a" && error("line $(@__LINE__)\\nno such intrinsic")
        target == "sm_75" ? raw\"\"\"{PTX}\"\"\" : nothing
    end"""
    subprocess.run([julia.executable, "-e", compiling.script(script, targets, folder)], check=True)

    (kernel,), (raised, skipped) = compiling.collect(folder, targets, julia)
    assert (kernel.name, kernel.grid, kernel.block) == ('fill "é"', (2, 3, 1), (32, 1, 1))
    assert kernel.rtol == pytest.approx(2**-11.5)
    assert kernel.arguments[0].expected.hex() == "deaed83e8668023f"
    assert (raised.expression, raised.message) == ("compiles", "line 4\nno such intrinsic")
    assert skipped.testset == ("spirv",)
