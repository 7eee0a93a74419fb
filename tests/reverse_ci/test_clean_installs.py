"""With real Julia: each job finds what a fresh clone and a clean install would give it."""

import pytest

from tests.support.scenes import propose
from tests.support.verdicts import results_of, user, verdicts
from tests.support.world import git, package, project, uuid_of

pytestmark = pytest.mark.julia


def test_nothing_that_one_side_writes_down_reaches_the_other(world):
    world.add("Base1", code="value() = 1")
    built = package(
        "Built",
        deps={"Base1": "1"},
        code='const VALUE = read(joinpath(@__DIR__, "../deps/value"), String)',
    )
    built["src/Built.jl"] = built["src/Built.jl"].replace("import Base1", "")
    built["deps/build.jl"] = 'import Base1\nisfile("value") || write("value", "$(Base1.value())")'
    world.commit("Built.jl", built, member=False)
    world.register("Built.jl")
    tests = 'import Base1\n@test Builds.Built.VALUE == "1"'
    world.add("Builds", deps={"Built": "1", "Base1": "1"}, tests=tests)
    remembers = """
        for folder in (joinpath(DEPOT_PATH[1], "scratchspaces"), joinpath(homedir(), ".cache"))
            file = joinpath(mkpath(folder), "lockstep-test-value")
            isfile(file) || write(file, "$(B.value())")
            @test read(file, String) == "1"
        end
    """
    user(world, "Remembers", remembers)
    world.manifest["runners"] = {"local": {"kind": "local", "max_jobs": 1}}
    _, results = results_of(world, propose(world, "1.1.0", "value() = 2"))
    assert verdicts(results) == {"Builds": "regressed", "Remembers": "regressed"}
    assert len(results["Remembers"]["failures"]) == 2


@pytest.mark.julia(precompiles=False)
def test_a_candidates_sibling_and_its_pins_are_tested_with_it(world):
    world.add("Dep", code="value() = 1", member=False)
    world.commit("Dep.jl", package("Dep", "2.0.0", code="value() = 2"), branch="two")
    core = package("Core1", code="value() = 1", at="lib/Core1")
    world.commit("Base1.jl", package("Base1", deps={"Dep": "1"}) | core, member=False)
    world.register("Base1.jl")
    world.register("Base1.jl", "lib/Core1")
    world.add("App", deps={"Base1": "1", "Core1": "1"}, tests="@test App.Core1.value() == 1")
    user(world, "Pinned", "@test B.Dep.value() > 0")
    sources = {"Dep": {"url": str(world.path("Dep.jl")), "rev": "two"}}
    change = package("Base1", deps={"Dep": "2"}, sources=sources)
    world.commit(
        "Base1.jl", change | package("Core1", code="value() = 2", at="lib/Core1"), branch="x"
    )
    _, results = results_of(world, "Base1=repos/Base1.jl#x")
    assert verdicts(results) == {"App": "regressed", "Pinned": "green"}
    proved = {
        (e["name"], e["version"], e["expected"])
        for e in results["Pinned"]["candidate"]["also_loaded"]
    }
    assert proved == {("Dep", "2.0.0", True), ("Pinned", "1.0.0", True)}


@pytest.mark.julia(precompiles=False)
def test_a_suite_has_a_clone_with_its_submodules_manifest_and_other_projects(world):
    world.add("Base1", code="value() = 1")
    world.add("Plots1", member=False)
    world.add("Private", code="value() = 1", member=False, registered=False)
    locked = f"""
        manifest_format = "2.0"
        [[deps.Private]]
        git-tree-sha1 = "{git(world.path("Private.jl"), "rev-parse", "main:")}"
        repo-rev = "main"
        repo-url = "{world.path("Private.jl")}"
        uuid = "{uuid_of("Private")}"
        version = "1.0.0"
    """
    world.commit("Private.jl", package("Private", code="value() = 2"))
    data = world.commit("data", {"answer.txt": "42"}, member=False)
    tests = """
        @test App.Private.value() == 1
        @test readchomp(`git rev-parse HEAD`) == ENV["HEAD"]
        @test readchomp(`git status --porcelain`) == ""
        @test read("../data/answer.txt", String) == "42"
        for other in ("examples", "perf")
            code = "import Pkg; Pkg.instantiate(); import App, Base1, Plots1"
            julia = `$(Base.julia_cmd()) --project=../$other -e $code`
            @test success(pipeline(addenv(julia, "JULIA_LOAD_PATH" => "@:@stdlib"); stderr))
        end
    """
    deps, workspace = {"Base1": "1", "Private": "1"}, {"projects": ["examples"]}
    other = project(deps={"App": None, "Base1": "1", "Plots1": "1"})
    files = package("App", deps=deps, tests=tests, workspace=workspace) | {
        "Manifest.toml": locked,
        "examples/Project.toml": other,
        "perf/Project.toml": other,
        ".gitmodules": '[submodule "data"]\npath = data\nurl = ../data\n',
    }
    world.commit("App.jl", files)
    git(world.path("App.jl"), "update-index", "--add", "--cacheinfo", f"160000,{data},data")
    git(world.path("App.jl"), "commit", "-m", "Add a submodule")
    env = {"HEAD": git(world.path("App.jl"), "rev-parse", "HEAD")}
    world.manifest["repos"]["App.jl"]["suites"] = {"test": {"env": env}}
    code, results = results_of(world, propose(world, code="value() = 1"))
    assert (code, verdicts(results)) == (0, {"App": "needs-bump"})
    assert results["App"]["reason"] == ""


@pytest.mark.julia(precompiles=False)
def test_a_suite_that_includes_its_packages_source_has_tested_it(world):
    world.add("Base1", code="value() = 1")
    for name, start in {"App": 'include("../src/App.jl")', "Idle": ""}.items():
        files = package(name, deps={"Base1": "1"})
        tests = f"using Test, Base1\n{start}\n@test Base1.value() == 1"
        world.commit(f"{name}.jl", files | {"test/runtests.jl": tests})
    _, results = results_of(world, propose(world, "1.1.0", "value() = 1\nmore() = 2"))
    assert verdicts(results) == {"App": "green", "Idle": "not-exercised"}
