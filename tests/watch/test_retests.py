"""Releases inside the bounds."""

import pytest

from lockstep.job.document import Result
from tests.support.pretend import pretend_result
from tests.support.scenes import NEW, OLD, mid, release
from tests.support.world import git, package

pytestmark = pytest.mark.slow
CAP = "lockstep/cap-base1-1.1"


@pytest.fixture
def pair(world):
    """Mid needs Base1, which is somebody else's."""
    world.add("Base1", code=OLD, member=False)
    world.commit("Mid.jl", mid())


def publish(world, name, version, *args, **options):
    commit = world.commit(f"{name}.jl", package(name, version, *args, **options), member=False)
    world.register(f"{name}.jl")
    return commit


def test_many_releases_cost_one_job_and_a_commit_costs_none(world, watch):
    for name, version in [("A", "1.0.0"), ("B", "1.0.0"), ("C_jll", "1.0.0+0")]:
        publish(world, name, version)
    world.add("App", deps={"A": "1", "B": "1", "C_jll": "=1.0.0"}, registered=False)
    assert "App.jl is green" in watch().out
    world.commit("App.jl", {"NEWS.md": "More."})
    assert watch().jobs == []

    publish(world, "A", "1.1.0")
    publish(world, "B", "1.0.1")
    done = watch()
    assert (len(done.jobs), done.out) == (1, "")


def test_a_bad_rebuild_is_found_and_no_bound_is_touched(world, watch):
    publish(world, "C_jll", "1.0.0+0", code=OLD)
    world.add("App", deps={"C_jll": "1"}, code="f() = C_jll.old(1)")
    watch()
    publish(world, "C_jll", "1.0.0+1")
    out = watch().out
    assert "C_jll 1.0.0+1 breaks App.jl" in out and "yank" in out and "diff" not in out
    assert world.branches("App.jl") == ["main"]


def test_a_cap_is_merged_tested_past_and_lifted(world, pair, watch, pretend):
    world.manifest["repos"]["Mid.jl"]["merge"] = "merge"
    git(world.path("Mid.jl"), "config", "receive.denyCurrentBranch", "updateInstead")
    watch()
    release(world, "1.1.0")
    watch()
    capped = git(world.path("Mid.jl"), "rev-parse", "--short=7", "main")
    assert 'Base1 = "1 - 1.0"' in world.show("Mid.jl", "Project.toml")
    assert watch().out.startswith("Mid.jl is green")

    release(world, "1.1.1")
    out = watch().out
    assert f"since {capped}" in out and "The cap stays" in out
    release(world, "1.1.2", OLD)
    *_, command, _ = watch().out.split("`")
    assert 'Base1 = "1 - 1.0"' in world.show("Mid.jl", "Project.toml")
    assert pretend.run(world, *command.split()[1:]).code == 0
    assert 'Base1 = "1 - 1.0, 1.1.2"' in world.show("Mid.jl", "Project.toml")


def test_no_cap_follows_a_fix_that_the_same_run_has_merged(world, pair, watch, pretend):
    watch()
    bump = release(world, "1.1.0")
    world.commit("Mid.jl", package("Mid", deps={"Base1": "1"}), branch="fix")
    pretend.states(world, "start", bump, "--pair", "Mid=fix")
    world.manifest["repos"]["Mid.jl"]["merge"] = "merge"
    git(world.path("Mid.jl"), "config", "receive.denyCurrentBranch", "updateInstead")
    assert [(r["name"], r["done"]) for r in watch("--json").json["rollouts"]] == [
        ("base1-1.1", True)
    ]


def test_an_unmerged_cap_is_withdrawn_when_the_upstream_mends_itself(world, pair, watch):
    watch()
    release(world, "1.1.0")
    assert "would: Mid.jl: test its main" in watch("--dry-run").out
    watch()
    assert CAP in world.branches("Mid.jl")
    release(world, "1.1.1", OLD)
    assert "Mid.jl is green" in watch().out
    assert world.branches("Mid.jl") == ["main"]


def test_the_one_that_broke_it_is_found_among_all_that_moved_however_deep(world, watch):
    for name in ("Deep", "A", "Z"):
        publish(world, name, "1.0.0", code=OLD)
    publish(world, "Between", "1.0.0", {"Deep": "1"}, code="f() = Deep.old(1)")
    world.add("App", deps={"A": "1", "Between": "1", "Z": "1"}, registered=False)
    watch()
    for name in ("A", "Deep", "Z"):
        publish(world, name, "1.1.0", code=OLD)
    culprit = publish(world, "Deep", "1.2.0", code=NEW)
    publish(world, "Deep", "1.3.0", code=NEW)
    world.commit("App.jl", {"NEWS.md": "An innocent commit."})

    found = watch("--json").json
    assert [(c["package"], c["good"], c["bad"], c["commit"]) for c in found["culprits"]] == [
        ("Deep", "1.1.0", "1.2.0", culprit)
    ]
    assert found["rollouts"] == [] and "no bound to cap" in found["news"][-1]["text"]


def test_a_release_is_not_blamed_for_the_repositorys_own_commit(world, pair, watch):
    watch()
    world.commit("Mid.jl", mid("typo"))
    release(world, "1.1.0", OLD)
    out = watch().out
    assert "Mid.jl is red" in out and "the cause is its own" in out
    assert world.branches("Mid.jl") == ["main"]


def test_a_broken_release_gets_a_registry_cap_although_main_is_green(world, pair, watch):
    world.register("Mid.jl")
    world.commit("Mid.jl", package("Mid", "1.0.1", {"Base1": "1"}))
    watch()
    release(world, "1.1.0")
    out = watch().out
    assert "Mid.jl, as released, is red" in out and '+Base1 = "1.0.0-1.0"' in out
    assert world.branches("Mid.jl") == ["main"]
    assert "1.0.0-1.0" not in (world.registry / "Mid/Compat.toml").read_text()


@pytest.mark.parametrize("trouble", ["flaky", "infra"])
def test_trouble_is_neither_green_nor_a_reason_to_cap(world, pair, watch, pretend, trouble):
    watch()
    release(world, "1.1.0", OLD)

    def answer(job):
        if trouble == "infra":
            return Result.infra(job.id, "The worker vanished.")
        return pretend_result(job).model_copy(update={"exit_code": int(job.attempt == 0)})

    pretend.answer = answer
    assert f"Mid.jl is unproven. Mid test (Julia 1.12) is {trouble}" in watch().out
    assert (watch().jobs, world.branches("Mid.jl")) == ([], ["main"])
    pretend.answer = pretend_result
    assert "Mid.jl is green" in watch("--retry").out


def test_a_held_package_is_blamed_but_not_capped(world, pair, watch):
    world.manifest["watch"] = {"hold": {"Base1": "We are talking to them."}}
    watch()
    release(world, "1.1.0")
    assert "Base1 1.1.0 breaks Mid.jl" in watch().out
    assert world.branches("Mid.jl") == ["main"]


def test_a_schedule_that_stopped_shows_as_stale_until_it_runs(world, pair, watch, pretend):
    watch()
    pretend.later = 2 * 86400
    assert "has not run" not in pretend.run(world, "status").out
    pretend.later = 21 * 86400
    assert "has not run for 21 days" in pretend.run(world, "status").out
    assert "has not run for 21 days" in watch().out
    assert "has not run" not in pretend.run(world, "status").out
