"""The job's packages are the ones that get tested, or the result says why not."""

from pathlib import Path

import pytest

from lockstep.job.document import Developed
from tests.support.jobs import environment, failed, pin, run
from tests.support.world import package, project, uuid_of, write

pytestmark = pytest.mark.julia
both_julias = pytest.mark.parametrize("julia", ["1.10", "1.12"])


@pytest.fixture
def world(world):
    """Up 1.0.0 is released and right. Its main is 1.1.0, and gives another answer."""
    world.add("Up", code="answer() = 42")
    world.commit("Up.jl", package("Up", "1.1.0", code="answer() = 43"))
    return world


@both_julias
def test_a_test_dependency_that_caps_the_upstream_is_never_a_pass(world, julia):
    world.add("Helper", deps={"Up": "~1.0"})
    world.add("App", deps={"Up": "1"}, extras={"Helper": "1"}, tests="@test App.Up.answer() == 42")
    # Helper is not among the needed packages, so only Pkg.test's own resolve meets its cap.
    result = run(environment(world, "App", developed=["Up"], julia=julia))
    assert result.status == "unresolvable"
    assert "Unsatisfiable requirements" in result.error
    assert "Helper" in result.error


@both_julias
def test_sources_and_manifests_do_not_beat_the_candidate(world, julia, tmp_path):
    write(tmp_path / "old", package("Up", code="answer() = 42"))
    sources = {"Up": {"path": str(tmp_path / "old")}}
    manifest = f"""
        manifest_format = "2.0"
        [[deps.Up]]
        path = "{tmp_path / "old"}"
        uuid = "{uuid_of("Up")}"
        version = "1.0.0"
    """
    tests = """
        @test App.Up.answer() == 42
        @test Base.get_preferences(Base.PkgId(App.Up).uuid)["level"] == 2
        @test isfile("fixture/Manifest.toml")
        @test !occursin("Test =", read("../Project.toml", String))
        code = "import App; print(App.Up.answer())"
        at_root = `$(Base.julia_cmd()) --project=.. -e $code`
        @test readchomp(addenv(at_root, "JULIA_LOAD_PATH" => "@")) == "43"
    """
    files = package("App", deps={"Up": "1"}, tests=tests) | {
        "Project.toml": project("App", deps={"Up": "1"}, workspace={"projects": ["test"]}),
        "test/Project.toml": project(deps={"Test": None, "Up": "1"}, sources=sources),
        "test/Manifest.toml": manifest,
        "test/fixture/Manifest.toml": manifest,
        "Manifest-v1.12.toml": manifest,
        "LocalPreferences.toml": "[Up]\nlevel = 2\n",
    }
    world.commit("App.jl", files)
    result = run(environment(world, "App", developed=["Up"], needed={"Up": "1"}, julia=julia))
    assert failed(result) == [("App", "App.Up.answer() == 42")]
    assert [(each.version, each.expected) for each in result.loaded] == [("1.1.0", True)]


def test_a_weak_dependency_is_installed_and_not_loaded(world):
    world.add("App", weak={"Up": "1"})
    result = run(environment(world, "App", developed=["Up"]))
    assert (result.is_clean, result.loaded, result.versions["Up"]) == (True, (), "1.1.0")


@both_julias
def test_an_extension_that_fails_to_load_is_a_failure(world, julia):
    files = package("App", weak={"Up": "1"}, extensions={"UpExt": "Up"})
    extension = "module UpExt\nusing Up\n@assert Up.answer() == 42\nend"
    files |= package("Inner", weak={"Up": "1"}, extensions={"InnerExt": "Up"}, at="lib")
    files["lib/ext/InnerExt.jl"] = extension.replace("UpExt", "InnerExt")
    world.commit("App.jl", files | {"ext/UpExt.jl": extension})
    job = environment(world, "App", developed=["Up"], julia=julia)
    inner = Developed(name="Inner", uuid=uuid_of("Inner"), checkout="App", subdir="lib")
    job = job.model_copy(update={"developed": (*job.developed, inner)})
    result = run(job, script="using App, Inner, Up")
    assert failed(result) == [("extensions", "InnerExt loads"), ("extensions", "UpExt loads")]


def test_each_copy_that_was_loaded_is_listed(world, tmp_path):
    write(tmp_path / "old", package("Up"))
    world.add("App", deps={"Up": "1"})
    write(tmp_path / "older", package("Up", "0.9.0"))
    write(tmp_path / "oldest", package("Up", "0.8.0"))
    script = f"""
        using Up
        run(`$(Base.julia_cmd()) --project={tmp_path / "old"} -e "using Up"`)
        run(`julia --startup-file=no --project={tmp_path / "older"} -e "using Up"`)
        run(`$(Sys.BINDIR)/julia --project={tmp_path / "oldest"} -e "using Up"`)
    """
    result = run(environment(world, "App", developed=["Up"]), script=script)
    assert [(each.version, each.expected) for each in result.loaded] == [
        ("1.1.0", True),
        ("1.0.0", False),
        ("0.9.0", False),
        ("0.8.0", False),
    ]


@both_julias
def test_a_jll_is_pinned_to_its_build_and_its_artifacts_are_recorded(world, julia):
    for build in (0, 1):
        code = f'build = {build}\n__init__() = global artifact_dir, lld_path = "/a", "/opt/ld.lld"'
        world.add("Tool_jll", f"2.0.0+{build}", code=code)
    world.add("App", deps={"Tool_jll": "2"}, tests="@test App.Tool_jll.build == 0")
    pinned = pin(world, "Tool_jll", "2.0.0+0")
    result = run(environment(world, "App", pinned=[pinned], julia=julia))
    assert result.is_clean
    [tool] = result.loaded
    assert (tool.version, tool.tree, tool.expected) == ("2.0.0+0", pinned.tree, True)
    assert tool.artifacts == ("/a", "/opt/ld.lld")


@both_julias
@pytest.mark.parametrize("script", [None, "using App"])
def test_a_load_failure_names_the_package_at_its_root(world, julia, script):
    world.add("Mid", deps={"Up": "1"}, code='Up.answer() == 42 || error("wrong answer")')
    world.add("Top", deps={"Mid": "1"})
    world.add("App", deps={"Top": "1"})
    result = run(environment(world, "App", developed=["Up"], julia=julia), script=script)
    assert (result.status, result.itemised, result.unloadable) == ("finished", False, "Mid")
    assert result.error == "Mid failed to load: wrong answer"
    assert result.thrown_at == ""  # no line of App's is to blame


@both_julias
@pytest.mark.parametrize("script", [None, "using App"])
def test_a_load_failure_names_the_line_that_threw(world, julia, script):
    world.add("App", deps={"Up": "1"}, code="ask() = Up.answer(1)\nask()")
    result = run(environment(world, "App", developed=["Up"], julia=julia), script=script)
    assert (result.unloadable, result.thrown_at) == ("App", "src/App.jl:3")


@both_julias
def test_a_script_includes_files_from_the_packages_folder(world, julia):
    world.add("App", tests="@test 1 == 1\n@test 2 == 2")
    result = run(environment(world, "App", julia=julia), script='include("test/runtests.jl")')
    assert (result.is_clean, result.tests) == (True, 2)


def test_a_failing_init_names_its_package(world):
    world.add("Mid", code='__init__() = error("no library")')
    world.add("App", deps={"Mid": "1"})
    result = run(environment(world, "App"))
    assert (result.unloadable, result.exit_code) == ("Mid", 1)
    assert "no library" in result.error


def test_a_candidate_that_needs_a_newer_julia_is_unresolvable(world):
    world.commit("Up.jl", package("Up", "1.1.0", julia="1.12"))
    world.add("App", deps={"Up": "1"})
    result = run(environment(world, "App", developed=["Up"], julia="1.10"))
    assert result.status == "unresolvable"
    assert 'Up needs julia = "1.12"' in result.error


def test_a_registry_that_lacks_the_pinned_version_is_infra(world):
    world.add("App", deps={"Up": "1"})
    missing = pin(world, "Up", "1.0.0").model_copy(update={"version": "1.0.7"})
    result = run(environment(world, "App", pinned=[missing]))
    assert (result.status, result.error) == ("infra", "No registry of this job has Up 1.0.7.")


def test_a_failed_download_is_infra(world):
    world.add("Gone", code=f"# {world.root}")  # so that no depot has this tree
    world.add("App", deps={"Gone": "1"})
    world.path("Gone.jl").rename(world.root / "moved")
    assert run(environment(world, "App")).status == "infra"


def test_a_failing_build_is_a_failure(world):
    world.commit("Up.jl", {"deps/build.jl": 'error("no compiler")'})
    world.add("App", deps={"Up": "1"})
    result = run(environment(world, "App", developed=["Up"]))
    assert (result.status, result.exit_code, result.itemised) == ("finished", 1, False)
    assert "Error building `Up`" in result.error
    assert "no compiler" in result.error


def test_a_failing_setup_is_never_hidden(world):
    world.add("App")
    result = run(environment(world, "App"), setup='error("no headers")')
    assert (result.status, result.exit_code, result.tests) == ("finished", 1, 0)
    assert result.error == "The suite's setup failed: ErrorException: no headers"


@both_julias
def test_setup_env_and_preferences_reach_the_tests_and_tokens_do_not(world, julia, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    monkeypatch.setenv("UNWANTED", "1")
    world.add("Mid", deps={"Up": "1"})
    checks = f"""
        @test (ENV["WANTED"], haskey(ENV, "UNWANTED")) == ("yes", false)
        @test !haskey(ENV, "GITHUB_TOKEN")
        @test Base.get_preferences(Base.UUID("{uuid_of("Up")}"))["level"] == 3
        @test !any(contains("user-depot"), DEPOT_PATH)
    """
    world.add("App", deps={"Mid": "1"}, tests=f'{checks}\n@test isfile("../built")')
    result = run(
        environment(world, "App", julia=julia),
        setup=f'using Test\n{checks}\ntouch("built")',
        env={"WANTED": "yes", "UNWANTED": None},
        preferences={"Up": {"level": 3}},
    )
    assert (result.is_clean, result.tests) == (True, 5)


def test_a_job_that_rewrites_the_upstream_does_not_reach_the_next(world):
    world.add("App", deps={"Up": "1"})
    job = environment(world, "App", developed=["Up"]).model_copy(update={"registries": ()})
    script = 'using Test, Up; @test Up.answer() == 43; write(pathof(Up), "module Up end")'
    first, second = run(job, script=script), run(job, script=script)
    assert first.is_clean
    assert second.is_clean
    assert first.loaded[0].path == second.loaded[0].path


@both_julias
def test_coverage_includes_functions_that_never_ran(world, julia):
    code = "function used(x)\n    x > 0 && return 1\n    return 2\nend\nunused() = 3"
    world.add("App", code=code, tests="@test App.used(1) == 1")
    result = run(environment(world, "App", julia=julia), coverage=True)
    hits = result.coverage["src/App.jl"]
    assert list(result.coverage) == ["src/App.jl"]
    assert (hits[3] > 0, hits[4], hits[6]) == (True, 0, 0)
    assert 1 not in hits


def test_a_benchmark_job_times_both_sides(world):
    world.add("App", deps={"Up": "1"})
    script = r"""
        using Up
        row = "{\"name\": \"answer\", \"unit\": \"ns\", \"value\": $(Up.answer())}"
        write(ENV["LOCKSTEP_BENCHMARKS"], "[$row]")
    """
    baseline = environment(world, "App", pinned=[pin(world, "Up", "1.0.0")])
    candidate = environment(world, "App", developed=["Up"])
    result = run(candidate, baseline, script=script, benchmarks=True)
    assert [(each.baseline, each.candidate) for each in result.timings] == [((42,), (43,))]
    assert (result.is_clean, result.loaded[0].version) == (True, "1.1.0")


def test_a_kernel_suite_that_hands_over_nothing_fails(world):
    world.add("App")
    result = run(environment(world, "App"), script="using App", targets=["sm_90"])
    assert failed(result) == [("sm_90", "has a kernel")]
    assert Path(result.log).is_file()
