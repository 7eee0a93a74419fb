"""What the worker sees of a suite. One Julia run covers several cases, since each takes seconds."""

import pytest

from tests.support.jobs import environment, failed, run
from tests.support.world import package

pytestmark = [pytest.mark.julia, pytest.mark.parametrize("julia", ["1.10", "1.12"])]


@pytest.fixture
def suite(world, julia):
    """Runs `code` as App's whole runtests.jl. App can load Up, and does not by itself."""

    def run_suite(code, **task):
        world.add("Up", code="answer() = 42", registered=False)
        files = package("App", extras={"Up": None, "Distributed": None})
        world.commit("App.jl", files | {"test/runtests.jl": f"using Test\n{code}"})
        needed = {"Up": None, "Distributed": None}
        return run(environment(world, "App", developed=["Up"], needed=needed, julia=julia), **task)

    return run_suite


def test_a_passing_suite_is_counted_and_what_it_loaded_is_recorded(suite, world, julia):
    result = suite(
        """
        using Up
        @test ARGS == ["core", "two words"]
        @testset "outer" begin
            @testset "inner $i" for i in 1:3
                @test Up.answer() == 42
            end
            @test_throws ErrorException error()
            @test_broken false
            @test_skip false
            failing = `$(Base.julia_cmd()) -e 'using Test; @test false'`
            @test !success(failing)
        end
        """,
        args=["core", "two words"],
    )
    assert result.is_clean
    assert result.tests == 6
    assert result.julia.startswith(julia)
    assert result.versions == {"App": "1.0.0", "Up": "1.0.0"}
    [up] = result.loaded
    assert (up.name, up.version, up.expected) == ("Up", "1.0.0", True)
    assert up.tree == environment(world, "Up").checkouts["Up"].tree


def test_each_kind_of_failure_is_listed_once(suite):
    result = suite(
        """
        @testset "outer" begin
            @test true
            @testset "inner" begin
                @test 1 == 2
                @test sqrt(-1) > 0
                @test 7
                @test_broken true
                @test_throws ErrorException 1
                @test_logs (:info, "hi") 1
            end
            @testset let x = 3
                @test x == 4
            end
            @testset "cut short" begin
                throw(ArgumentError("no $(repr(UInt(pointer([1])))) in $(@__FILE__)"))
            end
        end
        """
    )
    assert failed(result) == [
        ("outer", "inner", "1 == 2"),
        ("outer", "inner", "sqrt(-1) > 0"),
        ("outer", "inner", "7"),
        ("outer", "inner", "true"),
        ("outer", "inner", "1"),
        ("outer", "inner", "1"),
        ("outer", "x == 4"),
        ("outer", "cut short", "threw ArgumentError: no 0x… in test/runtests.jl"),
    ]
    assert (result.exit_code, result.itemised, result.tests) == (1, True, 9)
    assert result.failures[0].location == "test/runtests.jl:6"
    assert "Evaluated: 1 == 2" in result.error
    assert result.failures[1].message.startswith("DomainError")
    assert result.loaded == ()
