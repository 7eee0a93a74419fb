"""`lockstep test` with real Julia: the ways to a false green or a false red."""

import shlex

import pytest

from tests.support.scenes import NEW, OLD, chain, mid, propose, release
from tests.support.world import git, lockstep, package, project, write

pytestmark = pytest.mark.julia


def run_test(world, *args):
    done = world.run("test", *args, "--json")
    return done.code, {each["package"]: each for each in done.json["results"]}, done.json


def verdicts(results):
    return {name: each["verdict"] for name, each in results.items()}


def user(world, name, tests, bound="1", **options):
    world.add(name, deps={"Base1": bound}, tests=f"B = {name}.Base1\n{tests}", **options)


@pytest.mark.parametrize("julia", ["1.10", "1.12"])
def test_bounds_are_lifted_all_the_way_and_nothing_beats_the_candidate(world, julia):
    world.manifest["julia"] = [julia]
    chain(world)
    write(world.root / "old", package("Base1", code=OLD))
    sources = {"Base1": {"path": str(world.root / "old")}}
    tests = project(deps={"Base1": "1", "Test": None}, sources=sources)
    world.commit("App.jl", {"test/Project.toml": tests})
    before = {repo: git(world.path(repo), "status", "--porcelain") for repo in ("Mid.jl", "App.jl")}
    write(world.path("Base1.jl"), package("Base1", "2.0.0", code=f"{OLD}\n{NEW}"))

    code, results, _ = run_test(world, "Base1=repos/Base1.jl")
    assert (code, verdicts(results)) == (0, {"Mid": "needs-bump", "App": "needs-bump"})
    for each in results.values():
        loaded = [each[side]["loaded"][0]["version"] for side in ("baseline", "candidate")]
        assert loaded == ["1.0.0", "2.0.0"]
    assert before == {repo: git(world.path(repo), "status", "--porcelain") for repo in before}

    write(world.path("Base1.jl"), {"docs/index.md": "Words.", "NEWS.md": "More."})
    code, _, again = run_test(world, "Base1=repos/Base1.jl")
    assert (code, again["spending"]["jobs_run"]) == (0, 0)


@pytest.mark.julia(precompiles=False)
def test_a_red_main_is_told_from_a_regression(world):
    world.add("Base1", code="value() = 1")
    user(world, "Red", "@test false\n@test B.value() > 0")
    user(world, "Redder", "@test false\n@test B.value() == 1")
    user(world, "Repaired", "@test B.value() == 2")
    code, results, _ = run_test(world, release(world, "1.1.0", "value() = 2"))
    assert code == 1
    assert verdicts(results) == {"Red": "already-red", "Redder": "regressed", "Repaired": "fixed"}
    assert [each["expression"] for each in results["Redder"]["failures"]] == ["B.value() == 1"]
    repeated = lockstep(*shlex.split(results["Redder"]["reproduce"])[1:])
    assert repeated.code == 1 and "B.value() == 1" in repeated.out + repeated.err


@pytest.mark.julia(precompiles=False)
def test_a_suite_that_swallows_a_failure_is_never_green(world):
    world.add("Base1", code="value() = 1")
    for name, check in {"Meant": "true", "Swallowed": "B.value() == 1"}.items():
        tests = f"""
            using Test, {name}
            B = {name}.Base1
            @test_throws Test.TestSetException @testset "meant" begin
                @test false
                @test {check}
            end
        """
        world.commit(f"{name}.jl", package(name, deps={"Base1": "1"}) | {"test/runtests.jl": tests})
    _, results, _ = run_test(world, release(world, "1.1.0", "value() = 2"))
    assert verdicts(results) == {"Meant": "already-red", "Swallowed": "regressed"}
    assert [each["expression"] for each in results["Swallowed"]["failures"]] == ["B.value() == 1"]


def test_one_package_that_does_not_load_is_one_cause_and_its_branch_mends_all(world):
    world.add("Base1", code=OLD)
    world.add("Mid", deps={"Base1": "1"}, code="const TWO = Base1.old(1)")
    world.add("App", deps={"Mid": "1"})
    bump = propose(world)
    code, results, document = run_test(world, bump)
    assert (code, set(verdicts(results).values())) == (1, {"regressed"})
    assert document["root_causes"] == {"Mid": ["App", "Mid"]}
    assert [each["line"] for each in document["repos"][0]["uses"]] == [3]

    world.commit("Mid.jl", mid("new"), branch="next")
    code, results, document = run_test(world, bump)
    assert (code, set(verdicts(results).values())) == (0, {"adapted"})
    assert document["repos"][0]["bounds"][0]["new"] == "2"


@pytest.mark.julia(precompiles=False)
def test_what_proves_nothing_is_no_pass(world):
    world.add("Base1")
    world.add("Weak", weak={"Base1": "1"})
    user(world, "Empty", "")
    user(world, "Gpu", "@test true")
    user(world, "Slow", "isdefined(B, :new) && sleep(600)\n@test true")
    world.manifest["repos"]["Gpu.jl"]["suites"] = {"gpu": {"device": "nvidia"}}
    world.manifest["probes"] = {"nvidia": "device() = nothing\nkernel(x) = 2x .+ 1"}
    world.manifest["repos"]["Slow.jl"]["suites"] = {"test": {"timeout": "30s"}}
    code, results, _ = run_test(world, release(world))
    expected = {
        "Weak": "not-exercised",
        "Empty": "not-exercised",
        "Gpu": "no-device",
        "Slow": "timeout",
    }
    assert (code, verdicts(results)) == (3, expected)


@pytest.mark.julia(precompiles=False)
def test_a_cycle_and_a_monorepo_of_unregistered_packages(world):
    world.add("Base1", code=OLD, registered=False)
    world.add(
        "A", deps={"Base1": "1"}, extras={"B": "1"}, tests="import B\n@test true", registered=False
    )
    inner = package("Inner", deps={"Base1": "1"}, at="lib/Inner")
    del inner["lib/Inner/test/runtests.jl"]
    world.commit("B.jl", package("B", deps={"A": "1", "Inner": "=1.0.0"}) | inner)
    world.commit("Base1.jl", package("Base1", "2.0.0", code=OLD))
    code, results, _ = run_test(world, "Base1=repos/Base1.jl")
    assert (code, verdicts(results)) == (0, {"A": "needs-bump", "B": "needs-bump"})
    assert results["A"]["baseline"]["loaded"][0]["version"] == "1.0.0"


@pytest.mark.julia(precompiles=False)
def test_the_upstreams_rule_adapts_a_dependent_in_scratch_and_in_a_checkout(world):
    chain(world)
    rule = "version: 2.0\nrules:\n  - rename: {from: old, to: new}\n"
    bump = propose(world)
    world.commit("Base1.jl", {".lockstep/migrations/2.yaml": rule}, branch="next")
    code, results, _ = run_test(world, bump, "--only", "Mid")
    assert (code, verdicts(results)) == (0, {"Mid": "adapted"})

    assert "src/Mid.jl:3: Base1.old" in world.run("plan", bump).out
    shown = world.run("adapt", bump, "--in", "repos/Mid.jl", "--dry-run")
    assert "+f(x) = Base1.new(x)" in shown.out and not git(world.path("Mid.jl"), "diff")
    assert world.run("adapt", bump, "--in", "repos/Mid.jl").code == 0
    assert git(world.path("Mid.jl"), "diff", "--name-only").split() == [
        "Project.toml",
        "src/Mid.jl",
    ]
