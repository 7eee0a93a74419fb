"""With a stand-in for Julia: verdicts that neither pass nor break, and what a person is told."""

import pytest

from lockstep.job.document import Failure, Ran, Result
from lockstep.judge.finding import Finding
from lockstep.judge.verdict import Verdict
from tests.support.pretend import pretend_result
from tests.support.scenes import NEW, OLD, propose, release
from tests.support.scripted import FAILS, FAILS_TWICE, lone, run_test, scripted, verdicts
from tests.support.world import package

HARMLESS = f"{OLD}\n{NEW}"


def ran(*names):
    sets = [Ran(testset=(name,), lines={"test/runtests.jl": (1,)}, passed=1) for name in names]
    return {"ran": tuple(sets)}


def uninstallable(name):
    error = f"Unsatisfiable requirements detected for package {name}:\nlog"
    return Result(job="", status="unresolvable", error=error).model_dump(exclude={"job"})


@pytest.mark.parametrize(
    ("baseline", "verdict", "code"),
    [(uninstallable("A"), "already-red", 3), (uninstallable("B"), "blocked", 1)],
)
def test_only_the_same_failure_to_install_is_not_the_bumps(world, pretend, baseline, verdict, code):
    lone(world)
    scripted(pretend, baseline=[baseline], candidate=[uninstallable("A")])
    found, results = run_test(pretend, world, release(world, "1.1.0", HARMLESS))
    assert (verdicts(results), found) == ([verdict], code)


def test_a_dependent_that_cannot_be_installed_without_the_bump_either_is_unproven(world, pretend):
    world.add("Base1", code=OLD)
    world.add("Helper", member=False)
    world.add("App", deps={"Base1": "1", "Helper": "7"})
    done = pretend.run(world, "test", propose(world, "1.1.0", HARMLESS))
    assert done.code == 3
    assert "It cannot be installed without the bump either." in done.out
    assert "No break found, but 1 of 1 dependent unproven" in done.out


def test_a_repository_with_no_project_file_is_named_as_skipped(world, pretend):
    lone(world)
    world.commit("Notes", {"README.md": "No package here."})
    bump = propose(world, "1.1.0", HARMLESS)
    assert "Notes is skipped: it has no project file." in pretend.run(world, "test", bump).out
    assert pretend.run(world, "test", bump, "--json").json["skipped"] == ["Notes"]


@pytest.mark.parametrize("where", ["option", "manifest", "repository", "suite"])
def test_an_accepted_verdict_gives_exit_0_and_hides_no_new_failure(world, pretend, where):
    lone(world, test={})
    repo = world.manifest["repos"]["Mid.jl"]
    places = {"manifest": world.manifest, "repository": repo, "suite": repo["suites"]["test"]}
    places.get(where, {})["accept"] = ["already-red"]
    option = ["--accept", "already-red"] * (where == "option")

    scripted(pretend, baseline=[FAILS], candidate=[FAILS])
    code, (result,) = run_test(pretend, world, propose(world, "1.1.0", HARMLESS), *option)
    assert (code, result["verdict"], result["accepted"]) == (0, "already-red", True)

    scripted(pretend, baseline=[FAILS], candidate=[FAILS_TWICE])
    code, (result,) = run_test(pretend, world, propose(world, "1.1.1", HARMLESS), *option)
    assert (code, result["verdict"], result["accepted"]) == (1, "regressed", False)


@pytest.mark.parametrize(
    ("name", "said"),
    [("regressed", "cannot be accepted"), ("blocked", "is a break"), ("flakey", "mean flaky?")],
)
def test_a_break_or_a_typo_cannot_be_accepted(world, pretend, name, said):
    lone(world)
    by_option = pretend.run(world, "test", "Base1@1.0.0", "--accept", name)
    world.manifest["accept"] = [name]
    for done in (by_option, pretend.run(world, "test", "Base1@1.0.0")):
        assert (done.code, pretend.jobs) == (2, [])
        assert said in " ".join(done.err.split())


@pytest.mark.parametrize(
    ("candidate", "verdict"),
    [([ran("a")], "not-exercised"), ([ran("a"), ran("a", "b")], "green")],
)
def test_tests_must_be_missing_twice(world, pretend, candidate, verdict):
    lone(world)
    scripted(pretend, baseline=[ran("a", "b")], candidate=candidate)
    _, (result,) = run_test(pretend, world, propose(world, "1.1.0", HARMLESS))
    assert (result["verdict"], result["missing"]) == (verdict, ["b"] * (verdict != "green"))


@pytest.mark.parametrize(
    ("both_first", "baseline_again", "candidate_again", "verdict"),
    [
        (FAILS, FAILS | ran("a", "b"), FAILS | ran("a", "b"), "already-red"),
        (FAILS, FAILS | ran("a", "b"), FAILS_TWICE | ran("a", "b"), "not-exercised"),
        (FAILS, FAILS | ran("a"), FAILS | ran("a"), "not-exercised"),
        ({}, FAILS | ran("a"), ran("a"), "not-exercised"),
        ({}, {"status": "timeout"} | ran("a"), ran("a"), "not-exercised"),
    ],
)
def test_only_a_rerun_that_ends_as_before_excuses_missing_tests(
    world, pretend, both_first, baseline_again, candidate_again, verdict
):
    lone(world)
    baseline = [both_first | ran("a", "b"), baseline_again]
    scripted(pretend, baseline=baseline, candidate=[both_first | ran("a"), candidate_again])
    assert verdicts(run_test(pretend, world, propose(world, "1.1.0", HARMLESS))[1]) == [verdict]


def test_a_baseline_that_fails_sooner_in_its_rerun_excuses_no_missing_test(world, pretend):
    lone(world)
    scripted(pretend, baseline=[FAILS | ran("a", "b"), FAILS | ran("a")], candidate=[ran("a")])
    code, results = run_test(pretend, world, propose(world, "1.1.0", HARMLESS))
    assert (code, verdicts(results)) == (3, ["not-exercised"])


def test_a_main_whose_tests_vanish_with_a_release_is_not_confirmed(world, pretend):
    lone(world)
    scripted(pretend, baseline=[ran("a", "b")], candidate=[ran("a")])
    states = pretend.states(world, "start", release(world, "1.1.0", HARMLESS))
    assert states["Mid.jl"] == "unknown"


@pytest.mark.parametrize("both_sides", [{}, FAILS], ids=["pass", "fail"])
def test_another_copy_of_the_package_under_test_is_no_proof(world, pretend, both_sides):
    lone(world)

    def answer(job):
        result = pretend_result(job).model_copy(update=both_sides)
        other = result.also_loaded[0].model_copy(update={"expected": False, "path": "/elsewhere"})
        return result.model_copy(update={"also_loaded": (other,)})

    pretend.answer = answer
    _, (result,) = run_test(pretend, world, propose(world, "1.1.0", HARMLESS))
    assert result["verdict"] == "not-exercised"
    assert result["reason"] == "The suite loaded another Mid: 1.0.0, from /elsewhere."


def test_a_flaky_baseline_links_the_log_of_the_run_that_failed(world, pretend):
    lone(world)
    baseline = [FAILS | {"log": "failed.txt"}, {"log": "again.txt"}]
    scripted(pretend, baseline=baseline, candidate=[{"log": "candidate.txt"}])
    _, (result,) = run_test(pretend, world, propose(world, "1.1.0", HARMLESS))
    assert (result["verdict"], result["log"]) == ("flaky", "failed.txt")


def test_equal_failures_are_one_line_with_a_count(world, pretend):
    lone(world)
    failure = Failure(testset=("atomics", "max"), expression="a == b", location="test/a.jl:7")
    scripted(pretend, candidate=[FAILS | {"failures": (failure,) * 4}])
    lines = pretend.run(world, "test", propose(world, "1.1.0", HARMLESS)).out.splitlines()
    assert [each.strip() for each in lines if "a == b" in each] == [
        "atomics > max: a == b  test/a.jl:7 (4 times)"
    ]


def test_the_packages_that_no_suite_covers_share_one_paragraph(world, pretend):
    lone(world, test={"packages": ["Mid"]})
    for name in ("Blas", "Fft"):
        world.commit("Mid.jl", package(name, deps={"Base1": "1"}, at=f"lib/{name}"))
    out = pretend.run(world, "test", propose(world, "1.1.0", HARMLESS)).out
    assert "Blas and Fft: not-exercised (optional)\n  No suite covers them.\n" in out
    assert out.count("next: ") == 1


@pytest.mark.parametrize("verdict", Verdict)
def test_every_verdict_but_a_pass_has_a_next_move(verdict):
    finding = Finding("App.jl", "App", "test", "1.12", verdict=verdict)
    assert bool(finding.next_move) != verdict.passes
