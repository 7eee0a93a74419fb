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
        if "julia_args" not in task:
            task["env"] = {"JULIA_PKG_PRECOMPILE_AUTO": "0"}  # few of these suites load a package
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
        """,
        julia_args=(),  # compiled, as real suites are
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
    thrown = [each.thrown_at for each in result.failures]
    assert thrown == ["", "test/runtests.jl:7", *[""] * 5, "test/runtests.jl:17"]
    assert result.loaded == ()


def test_a_failure_before_exit_0_is_kept(suite):
    result = suite('@testset "a" begin\n@test true\n@test 1 == 2\nexit(0)\nend')
    assert (result.exit_code, failed(result), result.is_clean) == (0, [("a", "1 == 2")], False)


def test_a_failure_outside_any_testset_is_itemised(suite):
    result = suite("@test true\n@test 1 == 2")
    assert (result.tests, failed(result), result.itemised) == (2, [("1 == 2",)], True)


def test_a_custom_testset_cannot_swallow_a_failure(suite):
    result = suite(
        """
        struct Lenient <: Test.AbstractTestSet
            description::String
        end
        Test.record(::Lenient, result) = result
        Test.finish(testset::Lenient) = testset
        @testset Lenient "mine" begin
            @test true
            @test 1 == 2
            @test_logs (:info, "hi") 3
            error("boom")
        end
        """
    )
    assert failed(result) == [
        ("mine", "1 == 2"),
        ("mine", "3"),
        ("mine", "threw ErrorException: boom"),
    ]
    assert (result.exit_code, result.tests) == (0, 4)


def test_distributed_workers_are_observed(suite):
    result = suite(
        """
        using Distributed
        addprocs(1)
        @everywhere using Test
        remotecall_wait(Core.eval, 2, Main, :(using Up))
        @everywhere function handed_back()
            testset = Test.DefaultTestSet("remote")
            Test.push_testset(testset)
            @test true
            @test 1 == 2
            return Test.pop_testset()
        end
        @everywhere swallowed() = try @test 3 == 4 catch end
        remotecall_wait(swallowed, 2)
        @testset "all" begin
            Test.record(Test.get_testset(), remotecall_fetch(handed_back, 2))
        end
        """
    )
    assert failed(result) == [("all", "remote", "1 == 2"), ("3 == 4",)]
    assert (result.tests, result.itemised) == (3, True)
    assert [(each.name, each.expected) for each in result.loaded] == [("Up", True)]


def test_failures_that_a_runner_lists_by_file_keep_their_workers_testsets(suite):
    result = suite(
        """
        using Distributed
        addprocs(1)
        @everywhere using Test
        @everywhere run_file() = try
            @testset "atomics" begin
                @testset "$operation" for operation in (:max, :min)
                    @test operation === :add
                end
            end
        catch error
            error.errors_and_fails
        end
        @testset "atomics" begin
            foreach(each -> Test.record(Test.get_testset(), each), remotecall_fetch(run_file, 2))
        end
        """
    )
    assert failed(result) == [("atomics", name, "operation === :add") for name in ("max", "min")]


def test_testsets_handed_back_by_child_processes_are_read(suite):
    result = suite(
        """
        Serialization = Test.Serialization
        code(name, test) = \"\"\"
            using Test, Up
            testset = Test.DefaultTestSet("$name")
            Test.push_testset(testset)
            @test true
            @test $test
            Test.Serialization.serialize("$name.bin", testset)
            \"\"\"
        run(`$(Base.julia_cmd()) -e $(code("observed", "1 == 2"))`)
        run(`$(Sys.BINDIR)/julia --startup-file=no -e $(code("unobserved", "3 == 4"))`)
        overall = Test.DefaultTestSet("Overall")
        for name in ("observed", "unobserved")
            Test.record(overall, Serialization.deserialize("$name.bin"))
        end
        throw(Test.FallbackTestSetException("Test run finished with errors"))
        """
    )
    assert failed(result) == [
        ("Overall", "observed", "1 == 2"),
        ("Overall", "unobserved", "3 == 4"),
    ]
    assert (result.tests, result.itemised) == (4, True)
    assert [(each.name, each.expected) for each in result.loaded] == [("Up", True)]


@pytest.mark.parametrize(
    ("ending", "code", "error"),
    [
        ('throw(DomainError(1, "too late"))', 1, "DomainError with 1:\ntoo late"),
        ("exit(3)", 3, "exited with code 3, which no recorded failure explains"),
        ("ccall(:raise, Cint, (Cint,), 9)", 1, "ended by SIGKILL"),
    ],
)
def test_an_ending_that_failures_do_not_explain_is_not_itemised(suite, ending, code, error):
    result = suite(f"try @test 1 == 2 catch end\n{ending}")
    assert (result.status, result.exit_code, result.itemised) == ("finished", code, False)
    assert error in result.error
    assert result.thrown_at == "test/runtests.jl:3" * ending.startswith("throw")
    assert (failed(result), result.unloadable) == ([("1 == 2",)], None)


def test_a_full_disk_is_not_the_packages_fault(suite):
    result = suite('@testset "a" begin\nwrite("/dev/full", "x")\nend')
    assert (result.status, result.error) == ("infra", "A disk filled up during the job.")
