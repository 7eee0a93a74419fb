"""With real Julia: a pass means that the same tests ran, and that Julia logged no new trouble."""

import pytest

from tests.support.scenes import propose, release
from tests.support.verdicts import results_of, user, verdicts
from tests.support.world import package

pytestmark = pytest.mark.julia


@pytest.mark.julia(precompiles=False)
def test_tests_that_no_longer_run_are_named(world):
    world.add("Base1", code="works() = true\ncases() = 5\nbackends() = [:CPU, :CUDA]")
    fewer = """
        @testset "feature" begin
            B.works() && foreach(i -> @test(i > 0), 1:50)
        end
        @testset "skips" begin
            for i in 1:3
                @test i > 0 skip = !B.works() && i > 1
            end
        end
        @testset "$backend" for backend in B.backends()
            @test true
        end
        B.works() || exit(0)
        @test true
    """
    other = """
        @testset "case $i" for i in 1:B.cases()
            foreach(j -> @test(j > 0), 1:B.cases())
        end
        @testset "$(tempname()) $(join(rand('a':'z', 9)))" begin
            @test true
        end
        if B.works()
            @test 1 == 1
        else
            @test 2 == 2
        end
    """
    user(world, "Fewer", fewer)
    user(world, "Other", other)
    bump = release(world, "1.1.0", "works() = false\ncases() = 1\nbackends() = [:CPU]")
    code, results = results_of(world, bump)
    assert (code, verdicts(results)) == (3, {"Fewer": "not-exercised", "Other": "green"})
    assert sorted(results["Fewer"]["missing"]) == [
        "Fewer > CUDA",
        "Fewer > feature",
        "Fewer > skips: 2 skipped or broken",
        "Fewer: test/runtests.jl:17",
    ]


def extended(name, code, **weak):
    files = package(name, weak=weak, extensions={f"{name}Ext": list(weak)})
    return files | {f"ext/{name}Ext.jl": f"module {name}Ext\nusing {', '.join(weak)}\n{code}\nend"}


def test_a_lifted_weak_bound_needs_its_extensions_loaded(world):
    world.add("Base1", code="export old\nold() = 1\nkept() = 1")
    world.add("Side", member=False)
    uses = {
        "Loads": "const X = Base1.old()",
        "Calls": "f() = Base1.old() + old()",
        "Fine": "f(g) = g(Base1.kept())",
    }
    for name, code in uses.items():
        files = extended(name, code, Base1="1", Side="1")
        project = files["Project.toml"].replace('test = ["Test"]', 'test = ["Test", "Base1"]')
        tests = f"using Test, {name}, Base1\n@test true"
        world.commit(f"{name}.jl", files | {"Project.toml": project, "test/runtests.jl": tests})
    _, results = results_of(world, release(world, code="kept() = 1"))
    expected = {"Loads": "regressed", "Calls": "not-exercised", "Fine": "needs-bump"}
    assert verdicts(results) == expected
    assert "uses Base1.old and old, which nothing defines" in results["Calls"]["reason"]
    assert [each["expression"] for each in results["Loads"]["failures"]] == ["LoadsExt loads"]


@pytest.mark.parametrize("julia", ["1.10", "1.12"])
def test_what_julia_only_logs_is_a_regression_if_it_is_new(world, julia):
    world.manifest["julia"] = [julia]
    world.add("Side", member=False)
    world.add("Odd", code="__precompile__(false)", member=False)
    world.commit("Base1.jl", extended("Base1", "", Side="1"))
    world.register("Base1.jl")
    user(world, "Triggers", "import Side\n@test true", extras={"Side": "1"})
    user(world, "Plain", "import Odd\n@test true", extras={"Odd": "1"})
    broken = extended("Base1", '__init__() = error("no")', Side="1")
    world.commit("Base1.jl", broken, branch="broken")
    _, results = results_of(world, "Base1=repos/Base1.jl#broken")
    assert verdicts(results) == {"Triggers": "regressed", "Plain": "green"}
    assert results["Triggers"]["failures"][0]["expression"] == "Base1Ext loads"

    overwrites = propose(world, "1.0.0", "f() = 1\nf() = 2")
    _, results = results_of(world, overwrites, "--only", "Plain")
    assert verdicts(results) == {"Plain": "regressed"}
    failures = [each["expression"] for each in results["Plain"]["failures"]]
    assert failures == ["Base1 precompiles", "Plain precompiles"]


@pytest.mark.julia(precompiles=False)
def test_the_same_crash_is_not_the_bumps_and_another_is(world):
    world.add("Base1", code="value() = 1")
    for name, ending in {"Same": 'B.value("text")', "Differs": 'error("got $(B.value())")'}.items():
        tests = f"using Test, {name}\nB = {name}.Base1\n@test true\n{ending}"
        world.commit(f"{name}.jl", package(name, deps={"Base1": "1"}) | {"test/runtests.jl": tests})
    _, results = results_of(world, propose(world, "1.1.0", "\n\nvalue() = 2\nvalue(x::Int) = x"))
    assert verdicts(results) == {"Same": "already-red", "Differs": "regressed"}
