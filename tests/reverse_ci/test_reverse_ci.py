"""`lockstep test` with a stand-in for Julia: which jobs are spent, and what is made of them."""

import pytest

from lockstep.job.document import Device, Result
from tests.support.pretend import pretend_result
from tests.support.scenes import NEW, OLD, chain, mid, propose, release
from tests.support.scripted import FAILS, FAILS_TWICE, lone, run_test, scripted, verdicts
from tests.support.world import git, package, project, write

CRASHES = {"exit_code": 139, "itemised": False}
LOST = Result.infra("", "The worker vanished.").model_dump(exclude={"job"}, by_alias=False)


@pytest.mark.parametrize(
    ("baseline", "candidate", "verdict", "code", "jobs"),
    [
        ([{}], [{}], "green", 0, 2),
        ([{}], [FAILS, {}], "flaky", 3, 3),
        ([FAILS, {}], [{}], "flaky", 3, 3),
        ([FAILS], [FAILS], "already-red", 3, 2),
        ([FAILS], [FAILS_TWICE], "regressed", 1, 3),
        ([CRASHES], [CRASHES], "already-red", 3, 2),
        ([{}], [FAILS | {"exit_code": 0}], "regressed", 1, 3),
        ([{}], [CRASHES | {"exit_code": 0}], "regressed", 1, 3),
        ([{}], [LOST, {}], "green", 0, 3),
        ([{}], [LOST], "infra", 3, 4),
        ([LOST], [FAILS], "infra", 3, 4),
        ([{}], [{"loaded": ()}], "not-exercised", 3, 2),
        ([{}], [{"status": "unresolvable"}], "blocked", 1, 2),
    ],
)
def test_verdicts_and_the_jobs_they_take(world, pretend, baseline, candidate, verdict, code, jobs):
    lone(world)
    scripted(pretend, baseline=baseline, candidate=candidate)
    found, results = run_test(pretend, world, release(world, "1.1.0", f"{OLD}\n{NEW}"))
    assert (verdicts(results), found, len(pretend.jobs)) == ([verdict], code, jobs)


def test_another_copy_of_the_upstream_is_no_proof(world, pretend):
    lone(world)

    def answer(job):
        result = pretend_result(job)
        other = result.loaded[0].model_copy(update={"expected": False})
        return result.model_copy(update={"loaded": (*result.loaded, other)})

    pretend.answer = answer
    assert verdicts(run_test(pretend, world, release(world, code=OLD))[1]) == ["not-exercised"]


def test_a_test_dependency_that_caps_the_upstream_blocks_without_a_job(world, pretend):
    world.add("Base1")
    for name in ("Lint", "Plot"):
        world.add(name, deps={"Base1": "1"}, member=False)
    world.add("App", deps={"Base1": "1"}, extras={"Lint": "1", "Plot": "1"})
    code, (result,) = run_test(pretend, world, release(world))
    assert (code, result["verdict"], pretend.jobs) == (1, "blocked", [])
    assert sorted(each.split()[0] for each in result["blockers"]) == ["Lint", "Plot"]


@pytest.mark.parametrize(("julia", "code"), [(["1.10", "1.12"], 0), (["1.10"], 3)])
def test_a_julia_that_the_candidate_drops_needs_another_to_cover_it(world, pretend, julia, code):
    lone(world)
    world.manifest["julia"] = julia
    world.commit("Base1.jl", package("Base1", "1.1.0", code=OLD, julia="1.12"), branch="next")
    found, results = run_test(pretend, world, "Base1=repos/Base1.jl#next")
    assert (found, results[0]["verdict"]) == (code, "not-applicable")


def test_a_gpu_is_spent_only_after_the_cheap_checks(world, pretend):
    lone(world, load={"script": "using Mid"}, gpu={"device": "nvidia"})
    code, results = run_test(pretend, world, release(world))
    assert (code, [each["skipped"] for each in results]) == (1, [False, True])
    assert not any(job.task.device for job in pretend.jobs)


def test_an_optional_suite_is_shown_and_does_not_count(world, pretend):
    lone(world, test={}, nightly={"script": "@test false; Base1.gone()", "optional": True})
    code, results = run_test(pretend, world, release(world, code=OLD))
    assert (code, verdicts(results)) == (0, ["needs-bump", "already-red"])


def test_a_candidate_on_the_default_branch_is_not_its_own_baseline(world, pretend):
    lone(world)
    world.commit("Base1.jl", package("Base1", code=NEW))
    assert verdicts(run_test(pretend, world, "Base1=repos/Base1.jl")[1]) == ["regressed"]


def test_results_are_reused_until_an_input_changes(world, pretend):
    lone(world)
    world.add("Helper", member=False)
    world.commit("Mid.jl", {"test/Project.toml": project(deps={"Helper": "1", "Test": None})})
    bump = release(world, code=OLD)

    def jobs_run(*args):
        return pretend.run(world, "test", bump, *args, "--json").json["spending"]["jobs_run"]

    assert (jobs_run(), jobs_run(), jobs_run("--retry")) == (2, 0, 0)
    world.commit("Helper.jl", package("Helper", "1.0.1"))
    world.register("Helper.jl")
    assert jobs_run() == 2
    world.manifest["repos"]["Mid.jl"]["suites"] = {"test": {"env": {"A": "1"}}}
    assert jobs_run() == 2


def test_an_old_range_is_earned_against_what_the_baseline_ran_with(world, pretend):
    lone(world)
    release(world, "2.0.0")
    bump = release(world, "3.0.0")
    world.commit("Mid.jl", mid("new"), branch="fix")
    (repo,) = pretend.run(world, "test", bump, "--pair", "Mid=fix", "--json").json["repos"]
    assert [each["new"] for each in repo["bounds"]] == ["3"]
    assert pretend.jobs[-1].environment.pinned[0].version == "1.0.0"


@pytest.mark.parametrize(
    ("with_old", "bound"),
    [
        ({}, "1, 2"),
        ({"device": Device(vendor="nvidia", name="A pretend GPU", driver="1", launches=0)}, "2"),
        ({"loaded": ()}, "2"),
        ({"logged": FAILS["failures"]}, "2"),
    ],
)
def test_a_clean_exit_that_proves_nothing_earns_no_old_range(world, pretend, with_old, bound):
    lone(world, gpu={"device": "nvidia"})
    world.commit("Mid.jl", {"src/Mid.jl": "module Mid\nf(x) = x + 1\nend\n"}, branch="fix")
    scripted(pretend, **{"old upstream": [with_old]})
    (repo,) = pretend.run(world, "test", release(world), "--pair", "Mid=fix", "--json").json[
        "repos"
    ]
    assert [each["new"] for each in repo["bounds"]] == [bound]


def test_stacked_branches_are_tested_together(world, pretend):
    world.add("Base1", code=f"{OLD}\n#\n#\n#\n#\n#")
    world.add("Mid", deps={"Base1": "1"}, tests="Base1.one(); Base1.two()")
    one = propose(world, "1.0.0", f"one() = 1\n{OLD}\n#\n#\n#\n#\n#", "one")
    two = propose(world, "1.0.0", f"{OLD}\n#\n#\n#\n#\n#\ntwo() = 2", "two")
    assert verdicts(run_test(pretend, world, one)[1]) == ["already-red"]
    assert verdicts(run_test(pretend, world, one, two)[1]) == ["fixed"]


@pytest.mark.julia
def test_a_siblings_fix_is_ported_and_a_command_comes_last(world, pretend):
    world.add("Base1", code=OLD)
    for name, array in {"Cuda": "CuArray", "Rocm": "ROCArray"}.items():
        world.add(name, deps={"Base1": "1"}, code=f"size(x::{array}) = Base1.old(x)")
        world.manifest["repos"][f"{name}.jl"]["words"] = {"module": name, "array": array}
    world.add("Odd", deps={"Base1": "1"}, code="g() = Base1.old(0)")
    fix = package("Cuda", deps={"Base1": "1"}, code="size(x::CuArray) = Base1.new(x)")
    world.commit("Cuda.jl", fix, branch="next")
    world.manifest["adapter"] = {
        "command": "sed -i.bak s/Base1.old/Base1.new/ src/*.jl && rm src/*.bak"
    }
    done = pretend.run(world, "test", propose(world), "--json")
    origins = {each["repo"]: each["adapted_from"][-1] for each in done.json["repos"]}
    assert done.code == 0
    assert (
        "next" in origins["Cuda.jl"]
        and "Cuda.jl" in origins["Rocm.jl"]
        and "command" in origins["Odd.jl"]
    )


def test_nothing_tested_is_no_pass_and_a_missing_version_is_bad_input(world, pretend):
    chain(world)
    assert run_test(pretend, world, "App@1.0.0") == (3, [])
    done = pretend.run(world, "test", "Base1@9")
    assert done.code == 2 and "in no registry" in done.err


@pytest.mark.parametrize("place", ["repos/Base1.jl-next", "work/Base1"])
def test_no_other_copy_of_the_upstream_is_taken_for_the_candidate(world, pretend, place):
    write(world.root / "repos/Base1.jl", package("Base1", code=OLD))
    write(world.root / "repos/Mid.jl", mid())
    write(world.root / place, package("Base1", "2.0.0", code=NEW))
    for command in (["init"], ["add", "--all"], ["commit", "-m", "All in one repository"]):
        git(world.root, *command)
    found = run_test(pretend, world, f"Base1={place}", "--repos", "repos", "--registry", "registry")
    assert verdicts(found[1]) == ["regressed"]


@pytest.mark.parametrize("place", ["repos/Mono/Base1", "copy"])
def test_a_package_of_a_plain_monorepo_keeps_its_siblings(world, pretend, place):
    write(world.root / "repos/Mono/Base1", package("Base1", code=OLD))
    write(world.root / "repos/Mono/Mid", mid())
    write(world.root / place, package("Base1", "2.0.0", code=NEW))
    found = run_test(pretend, world, f"Base1={place}", "--repos", "repos", "--registry", "registry")
    assert [(each["package"], each["verdict"]) for each in found[1]] == [("Mid", "regressed")]


def test_one_excluded_version_does_not_hand_the_baseline_a_candidate(world, pretend):
    world.add("Base1", code=OLD)
    for version in ("1.0.0", "2.0.0", "3.0.0"):
        world.add("Other", version)
    world.add("App", deps={"Base1": "1", "Other": "1"}, tests="Base1.old(1)")
    assert verdicts(run_test(pretend, world, release(world, "1.1.0"), "Other@3")[1]) == [
        "regressed"
    ]


def test_a_stray_file_does_not_make_main_its_own_baseline(world, pretend):
    lone(world)
    world.commit("Base1.jl", package("Base1", "1.1.0", code=NEW))
    write(world.path("Base1.jl"), {"scratch.txt": "notes"})
    assert verdicts(run_test(pretend, world, "Base1=repos/Base1.jl")[1]) == ["regressed"]
    assert pretend.run(world, "test", "Base1@1.1.0").code == 2


def test_unregistered_packages_that_a_bump_needs_come_from_their_branches(world, pretend):
    world.add("Lib_jll", "2.1.0+0", registered=False)
    world.add("Base1", "2.0.0", {"Lib_jll": "2"}, registered=False)
    world.add("Pins", deps={"Base1": "1", "Lib_jll": "=1.0.0"}, registered=False)
    world.add("Weak", weak={"Base1": "1"}, registered=False)
    assert "blocked" not in verdicts(run_test(pretend, world, "Base1@2")[1])
    assert len({job.environment.subject.name for job in pretend.jobs}) == 2


def test_no_probe_is_no_device_whatever_else_happened(world, pretend):
    lone(world, cpu={}, gpu={"device": "amd"})
    assert verdicts(run_test(pretend, world, release(world))[1]) == ["regressed", "no-device"]


def test_a_bound_in_a_suites_own_project_counts_as_lifted(world, pretend):
    lone(world, perf={"script": "using Mid", "project": "perf"})
    world.commit("Mid.jl", mid(bound="1, 2") | {"perf/Project.toml": project(deps={"Base1": "1"})})
    assert verdicts(run_test(pretend, world, release(world, code=OLD))[1]) == ["needs-bump"]


def test_adapt_keeps_uncommitted_work_and_raises_the_floor(world, pretend):
    lone(world)
    world.commit("Mid.jl", mid("new"), branch="fix")
    mine = {"notes.txt": "mine", "test/runtests.jl": "# edited"}
    write(world.path("Mid.jl"), mine)
    assert (
        pretend.run(world, "adapt", release(world), "--in", "repos/Mid.jl", "--pair", "fix").code
        == 0
    )
    expected = mid("new", "2") | mine
    assert {path: (world.path("Mid.jl") / path).read_text() for path in expected} == expected


def test_a_suite_and_a_julia_can_be_picked(world, pretend):
    lone(world, test={}, load={"script": "using Mid"}, gpu={"device": "nvidia"})
    bump = propose(world, "1.1.0", OLD)
    code, results = run_test(pretend, world, bump, "--suite", "load", "--julia", "1.10")
    assert (code, [(each["suite"], each["julia"]) for each in results]) == (0, [("load", "1.10")])
    assert len(pretend.jobs) == 2
    refused = pretend.run(world, "test", bump, "--suite", "lood")
    assert refused.code == 2 and "Did you mean load?" in refused.err


def test_a_dependent_without_the_picked_suite_is_not_passed_over(world, pretend):
    chain(world)
    world.manifest["repos"]["Mid.jl"]["suites"] = {"load": {"script": "using Mid"}}
    code, results = run_test(pretend, world, propose(world, "1.1.0", OLD), "--suite", "load")
    assert (code, verdicts(results)) == (3, ["green", "not-exercised"])


def test_a_bug_in_lockstep_does_not_read_as_a_break(world, pretend):
    lone(world)
    pretend.answer = lambda job: 1 / 0
    done = pretend.run(world, "test", propose(world))
    assert done.code == 3 and "ZeroDivisionError" in done.err and "a bug in lockstep" in done.err


@pytest.mark.parametrize(("calls", "bound"), [("old", "1, 2"), ("new", "2")])
def test_an_old_range_that_fails_on_the_baseline_is_dropped(world, pretend, calls, bound):
    world.add("Base1", code=OLD)
    world.commit("Mid.jl", mid(calls))
    done = pretend.run(world, "test", release(world, code=f"{OLD}\n{NEW}"))
    assert done.code == 0 and f'Base1 "1" -> "{bound}"' in done.out
    assert ("The baseline fails" in done.out) == (calls == "new")


def test_repos_may_be_one_checkout_and_must_hold_a_project(world, pretend):
    chain(world)
    args = release(world, code=OLD), "--registry", "registry", "--repos"
    code, results = run_test(pretend, world, *args, "repos/Mid.jl")
    assert (code, [each["repo"] for each in results]) == (0, ["Mid.jl"])
    refused = pretend.run(world, "plan", *args, "repos/Mid.jl/src")
    assert refused.code == 2 and "Name the folder that holds the clones" in refused.err
