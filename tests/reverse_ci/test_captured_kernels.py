"""Kernels taken from an unchanged suite, with real Julia and real PTX and GCN."""

import shutil

import pytest

from lockstep.host import paths
from tests.support import gpucompiler
from tests.support.jobs import environment, run
from tests.support.world import package

pytestmark = pytest.mark.julia

# Like CUDA.jl 6, it compiles in the world in which it was loaded.
BACKEND = """
const _initialization_world = Ref{UInt}()
__init__() = _initialization_world[] = Base.get_world_counter()
frozen(args...) = Base.invoke_in_world(_initialization_world[], args...)
build(format, args...) = frozen(GPUCompiler.compile, format, GPUCompiler.job(args...))
"""
# Test runners put each file in a module of a random name, after closures of any number.
KERNELS = """
for _ in 1:rand(1:9); @eval () -> 0; end
Core.eval(Main, :(module $(Symbol(:Test, rand(UInt)))
    using App, Test
    largest(x) = "max"
    total = x -> "add"
    for kernel in (largest, total), (cpu, format) in
            (("sm_80", :asm), ("gfx90a", :obj), ("gfx1030", :asm))
        @test !isempty(App.build(format, kernel, Val(1), cpu))
    end
end))
"""


@pytest.fixture
def stack(world, monkeypatch):
    gpucompiler.name_it(monkeypatch)

    def build(last_step="1.3", backend=BACKEND, tests=KERNELS):
        world.add("GPUCompiler", code=gpucompiler.source(last_step))
        world.add("App", deps={"GPUCompiler": "1"}, code=backend, tests=tests)
        return world

    return build


def test_a_bump_is_reported_by_exactly_the_kernels_that_it_touched(stack):
    world = stack()
    changed = 'operation == "max" ? atomic("min") * atomic("or") : atomic(operation)'
    files = package("GPUCompiler", code=gpucompiler.source(instructions=changed))
    world.commit("GPUCompiler.jl", files, branch="pr")

    done = world.run("test", "GPUCompiler=repos/GPUCompiler.jl#pr", "--json", "--kernel-diff", "*")
    (result,) = done.json["results"]
    kernels = result["captured_kernels"]
    assert (done.code, result["verdict"]) == (0, "green")
    assert kernels["counts"] == {"same": 3, "changed": 3, "new": 0, "gone": 0}
    by_target = {each["target"]: each for each in kernels["changed"]}
    assert by_target.keys() == {"sm_80", "gfx90a", "gfx1030"}
    for target, each in by_target.items():
        assert each["signature"] == "largest(Val{1})"
        assert each["after"]["instructions"] > each["before"]["instructions"] > 0
        if target != "sm_80" or shutil.which("ptxas"):
            assert (each["after"]["registers"] > 0, each["after"]["spills"]) == (True, 0)
    for each in done.json["kernel_diffs"]:
        lines = each["diff"].splitlines()
        assert any(line.startswith("-") and "max" in line for line in lines), each
        assert any(line.startswith("+") and "min" in line for line in lines), each
    assert len(done.json["kernel_diffs"]) == 3

    # As when the jobs ran on another machine, which kept the code.
    for archive in paths.cache().glob("jobs/*/kernels.zip"):
        archive.unlink()
    out = world.run("test", "GPUCompiler=repos/GPUCompiler.jl#pr", "--kernel-diff", "sm_80").out
    assert "Kernels: 3 same, 3 changed, 0 new, 0 gone." in out
    assert ("atom.global.min" in out, "global_atomic_smin" in out) == (True, False)
    assert "2 jobs run, 2 reused" in out


@pytest.mark.parametrize(("last_step", "julia"), [("1.0", "1.10"), ("2.2", "1.12")])
def test_each_form_of_the_compilers_last_step_is_followed(stack, last_step, julia):
    result = run(environment(stack(last_step), "App", developed=["GPUCompiler"], julia=julia))
    assert (result.is_clean, result.captured.problem) == (True, "")
    assert sorted((each.signature, each.target) for each in result.captured.kernels) == [
        (signature, target)
        for signature in ("anonymous(Val{1})", "largest(Val{1})")
        for target in ("gfx1030", "gfx90a", "sm_80")
    ]


OWN_LAST_STEP = """
struct Params end
GPUCompiler.emit_asm(::GPUCompiler.CompilerJob{<:Any,Params}, ::String, ::Symbol) = ("own", ())
"""


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        ({"last_step": "unknown"}, "emit_asm"),
        (
            {
                "backend": OWN_LAST_STEP,
                "tests": """using App: GPUCompiler
                job = GPUCompiler.job(x -> "add", 1, "sm_80"; params=App.Params())
                @test GPUCompiler.compile(:asm, job) == "own"
                """,
            },
            "another package extends emit_asm",
        ),
    ],
)
def test_a_compiler_that_is_not_recognised_is_left_alone(stack, parts, problem):
    result = run(environment(stack(**parts), "App", developed=["GPUCompiler"], julia="1.10"))
    assert (result.is_clean, result.captured.kernels) == (True, ())
    assert result.tests > 0
    assert problem in result.captured.problem
