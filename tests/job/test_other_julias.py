"""A Julia that lockstep has never seen: 1.12, with edits to the source of its Test library."""

import os
import re
import shutil

import pytest

from lockstep.julia.toolchain import find_julia
from tests.conftest import KEPT
from tests.support.jobs import environment, failed, run
from tests.support.scenes import propose
from tests.support.verdicts import results_of, user, verdicts
from tests.support.world import write

pytestmark = pytest.mark.julia

INTERNALS = "push_testset|pop_testset|__BASETESTNEXT__|n_passed|orig_expr|test_type|ContextTestSet"
RENAMED = {rf"\b({INTERNALS}|FallbackTestSet|do_test|Returned|Threw)\b": r"\1_renamed"}
# What an observer meets in 1.13: no stack of testsets to read, an Error with a context and a typed
# stack, and an exception that is recorded once its testset has been left.
AS_IN_1_13 = {
    r"\b(push_testset|pop_testset|__BASETESTNEXT__)\b": r"\1_hidden",
    r"(?s)(struct Error .*?source::LineNumberNode)": r"\1\ncontext::Union{Nothing,String}",
    r"bt, (source::LineNumberNode)\)": r"bt::Union{Nothing,Base.ExceptionStack}, \1, "
    r"context::Union{Nothing,String}=nothing)",
    r"(bt_str,\s+source)\)": r"\1, context)",
    r"backtrace::Union\{Nothing,Vector\{Any\}\}|(?<=result\.)backtrace::Vector\{Any\}": "backtrace",
    r"record\(ts, Error\(:nontest_error.*": r"pop_testset_hidden(); \g<0>; push_testset_hidden(ts)",
}


@pytest.fixture
def julia_with(request):
    """Gives the path of a Julia whose files are links, but for Test's."""
    copy = KEPT / f"julia-copy-{os.getpid()}"  # links cannot leave a file system
    request.addfinalizer(lambda: shutil.rmtree(copy))

    def edited(edits):
        prefix = find_julia("1.12").executable.parents[1]
        shutil.copytree(prefix, copy, symlinks=True, copy_function=os.link)
        sources = {path: path.read_text() for path in copy.glob("share/julia/stdlib/*/Test/src/*")}
        for pattern, replacement in edits.items():
            assert any(re.search(pattern, text) for text in sources.values()), pattern
            sources = {path: re.sub(pattern, replacement, text) for path, text in sources.items()}
        for path, text in sources.items():
            path.unlink()
            path.write_text(text)
        return str(copy / "bin/julia")

    return edited


def test_a_test_library_with_other_internals_still_gives_verdicts(world, julia_with):
    world.manifest["julia"] = [julia_with(RENAMED)]
    world.add("Base1", code="value() = 1")
    user(world, "Fine", "@test B.value() > 0\n@test_throws ErrorException error()")
    user(world, "Broken", "@test true\n@test B.value() == 1")
    code, results = results_of(world, propose(world, "1.1.0", "value() = 2"))
    assert (code, verdicts(results)) == (1, {"Fine": "green", "Broken": "regressed"})
    assert [each["expression"] for each in results["Broken"]["failures"]] == ["B.value() == 1"]
    fine = results["Fine"]["candidate"]
    assert fine["tests"] == 2
    assert "details are missing" in fine["notes"][0]


def test_a_test_library_shaped_like_that_of_1_13_is_observed_in_full(world, julia_with):
    tests = """
        @testset "inner $i" for i in 1:2
            @test i == 1
        end
        @testset "cut short" begin
            @test sqrt(-1) > 0
            error("boom")
        end
    """
    world.add("App", tests=tests)
    result = run(environment(world, "App", julia=julia_with(AS_IN_1_13)))
    assert failed(result) == [
        ("App", "inner 2", "i == 1"),
        ("App", "cut short", "sqrt(-1) > 0"),
        ("App", "cut short", "threw ErrorException: boom"),
    ]
    assert (result.tests, result.itemised, result.notes) == (4, True, ())


def test_a_julia_that_cannot_start_pkg_is_infra_and_says_why(world, tmp_path, monkeypatch):
    write(tmp_path, {"pkg.jl": 'error("no libcurl")'})
    monkeypatch.setattr("lockstep.job.workspace.SCRIPTS", tmp_path)
    world.add("App")
    result = run(environment(world, "App"))
    assert result.status == "infra"
    assert result.error == "Pkg exited with code 1. LoadError: no libcurl"
