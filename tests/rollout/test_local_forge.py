"""Rollouts among repositories that are named by path."""

import re
import shutil

import pytest

from lockstep.host import paths
from tests.support.scenes import NEW, OLD, chain, merge, mid, propose, release, set_version
from tests.support.world import git, lockstep, write

pytestmark = pytest.mark.slow
BRANCH = "lockstep/base1-2"


def subjects(world, repo, branch=BRANCH):
    return git(world.path(repo), "log", "--reverse", "--format=%s", f"main..{branch}").splitlines()


def both(mid_state, app_state):
    return {"Mid.jl": mid_state, "App.jl": app_state}


@pytest.mark.parametrize("squash", [False, True])
def test_from_an_unmerged_branch_to_green_mains(world, pretend, squash):
    chain(world)
    bump = propose(world)
    world.commit("Mid.jl", mid("new"), branch="next")

    assert pretend.states(world, "start", bump) == both(*["awaiting-upstream-merge"] * 2)
    assert subjects(world, "Mid.jl") == ["Bump compat for Base1", "Adapt to Base1 2"]
    assert 'Base1 = "2"' in world.show("Mid.jl", "Project.toml", BRANCH)
    assert 'Base1 = "1, 2"' in world.show("App.jl", "Project.toml", BRANCH)

    merge(world, "Base1.jl", "next", squash=squash)
    git(world.path("Base1.jl"), "branch", "-D", "next")
    assert pretend.states(world) == both("awaiting-release", "awaiting-upstream-merge")
    world.register("Base1.jl")
    assert pretend.states(world) == both("ready", "awaiting-upstream-merge")
    merge(world, "Mid.jl", BRANCH, squash=squash)
    assert pretend.states(world) == both("merged", "awaiting-release")
    set_version(world, "Mid.jl", "1.0.0", "1.0.1")
    assert pretend.states(world) == both("confirmed", "ready")
    merge(world, "App.jl", BRANCH, squash=squash)
    assert pretend.states(world) == both("confirmed", "confirmed")

    last = pretend.jobs[-1].environment
    assert last.checkouts["App.jl"].commit == git(world.path("App.jl"), "rev-parse", "main")
    assert pretend.run(world, "status", "--json").json["rollouts"][0]["done"]
    assert "No rollout is open" in pretend.run(world, "sync").out


def test_a_quiet_sync_does_nothing_even_without_the_cache(world, pretend):
    chain(world)
    pretend.states(world, "start", release(world, code=OLD))
    jobs, tip = len(pretend.jobs), git(world.path("Mid.jl"), "rev-parse", BRANCH)
    for name in ("git", "jobs"):
        shutil.rmtree(paths.cache() / name)
    assert pretend.run(world, "sync", "--json").json["rollouts"][0]["steps"] == []
    assert (len(pretend.jobs), git(world.path("Mid.jl"), "rev-parse", BRANCH)) == (jobs, tip)


def test_a_merge_that_leaves_main_red_is_not_confirmed(world, pretend):
    chain(world)
    assert pretend.states(world, "start", release(world))["Mid.jl"] == "needs-adaptation"
    merge(world, "Mid.jl", BRANCH)
    assert pretend.states(world)["Mid.jl"] == "needs-adaptation"
    assert not pretend.run(world, "status", "--json").json["rollouts"][0]["done"]


def test_a_persons_commit_is_tested_and_only_added_to(world, pretend):
    chain(world)
    pretend.states(world, "start", release(world))
    theirs = world.commit("Mid.jl", mid("new", "1, 2"), branch=BRANCH, message="Call new")
    world.commit("Mid.jl", {"NEWS.md": "Moved on."})
    assert pretend.states(world)["Mid.jl"] == "ready"
    assert git(world.path("Mid.jl"), "rev-parse", f"{BRANCH}~") == theirs
    assert 'Base1 = "2"' in world.show("Mid.jl", "Project.toml", BRANCH)


def test_an_untouched_branch_follows_main(world, pretend):
    chain(world)
    pretend.states(world, "start", release(world, code=OLD))
    moved = world.commit("Mid.jl", {"NEWS.md": "Moved on."})
    pretend.states(world)
    assert git(world.path("Mid.jl"), "rev-parse", f"{BRANCH}~") == moved


def test_a_deleted_branch_is_an_answer(world, pretend):
    chain(world)
    pretend.states(world, "start", release(world, code=OLD))
    git(world.path("Mid.jl"), "branch", "-D", BRANCH)
    assert pretend.states(world)["Mid.jl"] == "declined"
    assert BRANCH not in world.branches("Mid.jl")


def test_a_break_inside_the_bounds_is_mended_by_a_patch_and_raises_the_floor(world, pretend):
    chain(world)
    bump = release(world, "1.1.0")
    world.commit("Mid.jl", mid("new"), branch="fix")
    patch = world.root / "the fix.patch"
    patch.write_text(git(world.path("Mid.jl"), "diff", "main", "fix") + "\n")
    assert pretend.states(world, "start", bump) == both(*["needs-adaptation"] * 2)

    assert pretend.states(world, "start", bump, "--pair", f"Mid={patch}")["Mid.jl"] == "ready"
    patch.unlink()
    assert 'Base1 = "1.1"' in world.show("Mid.jl", "Project.toml", "lockstep/base1-1.1")
    merge(world, "Mid.jl", "lockstep/base1-1.1")
    assert pretend.states(world) == both("merged", "awaiting-release")
    set_version(world, "Mid.jl", "1.0.0", "1.0.1")
    assert pretend.states(world) == both("confirmed", "confirmed")


def test_the_old_range_stays_where_the_adapted_code_passes_with_it(world, pretend):
    world.add("Base1", code=f"{OLD}\n{NEW}")
    world.commit("Mid.jl", mid())
    world.commit("Mid.jl", mid("new"), branch="next")
    pretend.states(world, "start", propose(world))
    assert 'Base1 = "1, 2"' in world.show("Mid.jl", "Project.toml", BRANCH)
    assert "Base1.new" in world.show("Mid.jl", "src/Mid.jl", BRANCH)


def test_a_dry_run_and_status_change_nothing(world, pretend):
    chain(world)
    bump = release(world, code=OLD)
    pretend.run(world, "test", bump)
    jobs = len(pretend.jobs)
    assert "would: Mid.jl: push" in pretend.run(world, "start", bump, "--dry-run").out
    assert pretend.run(world, "status", "--json").json["rollouts"] == []
    assert (world.branches("Mid.jl"), len(pretend.jobs)) == (["main"], jobs)


def test_a_dry_run_uses_its_pairs(world, pretend):
    chain(world)
    world.commit("Mid.jl", mid("new"), branch="fix")
    args = release(world, "1.1.0"), "--pair", "Mid=fix"
    pretend.run(world, "test", *args)
    assert "would: Mid.jl: push" in pretend.run(world, "start", *args, "--dry-run").out


def test_cancel_removes_only_untouched_branches(world, pretend, caplog):
    caplog.set_level("INFO")
    chain(world)
    pretend.states(world, "start", release(world, code=OLD))
    world.commit("App.jl", {"NEWS.md": "Mine."}, branch=BRANCH)
    assert pretend.run(world, "cancel", "base1-2").code == 0
    assert BRANCH not in world.branches("Mid.jl") and BRANCH in world.branches("App.jl")
    assert f"App.jl: {BRANCH} holds a person's commits, and stays." in caplog.messages
    assert "No rollout is open" in pretend.run(world, "sync").out


def test_one_broken_repository_stops_no_other_and_keeps_the_rollout_open(world, pretend):
    chain(world)
    world.commit("App.jl", {"Project.toml": "name = "})
    done = pretend.run(world, "start", release(world, code=OLD), "--json")
    states = {row["repo"]: row["state"] for row in done.json["rollouts"][0]["repos"]}
    assert (done.code, states) == (2, both("ready", "unknown"))


def test_uncommitted_code_cannot_be_rolled_out(world, pretend):
    chain(world)
    (world.path("Base1.jl") / "src/Base1.jl").write_text("module Base1 end")
    done = pretend.run(world, "start", "Base1=repos/Base1.jl")
    assert done.code == 2 and "not committed" in done.err


def test_a_paired_path_is_found_again_from_another_folder(world, pretend, monkeypatch):
    chain(world)
    git(world.root, "clone", "repos/Mid.jl", "fork")
    write(world.root / "fork", mid("new"))
    git(world.root / "fork", "commit", "-am", "Adapt")
    args = "start", release(world), "--only", "Mid", "--pair", "Mid=fork#main"
    assert pretend.states(world, *args) == {"Mid.jl": "ready"}
    elsewhere = lockstep("status", "--manifest", world.save(), "--json", cwd=world.registry)
    assert elsewhere.json["rollouts"][0]["errors"] == []


def test_naming_more_repositories_later_moves_each_of_them_once(world, pretend, caplog):
    chain(world)
    world.add("Side", deps={"Base1": "1"})
    bump = release(world, code=OLD)
    assert pretend.states(world, "start", bump, "--only", "Mid") == {"Mid.jl": "ready"}
    caplog.set_level("INFO")
    assert pretend.states(world, "start", bump) == {"Mid.jl": "ready"}
    assert "base1-2 moves only Mid.jl" in caplog.text
    refused = pretend.run(world, "start", bump, "--pair", "Side=main")
    assert refused.code == 2 and "Add --only Side.jl" in refused.err
    for named in (["--only", "Mid", "--only", "Side"], ["--only", "Side"]):
        assert pretend.states(world, "start", bump, *named) == {"Side.jl": "ready"}
    assert world.branches("Mid.jl") == [BRANCH, "main"]
    assert world.branches("Side.jl") == [f"{BRANCH}-2", "main"]


def test_a_branch_that_lacks_what_was_tested_is_not_ready(world, pretend):
    chain(world)
    world.commit("Mid.jl", mid("new"), branch="fix")
    start = "start", release(world), "--only", "Mid"
    assert pretend.states(world, *start) == {"Mid.jl": "needs-adaptation"}
    git(world.path("Mid.jl"), "switch", BRANCH)
    refused = pretend.run(world, *start, "--pair", "Mid=fix")
    assert refused.code == 3 and "Merge" not in refused.out
    assert pretend.states(world, "status") == {"Mid.jl": "testing"}
    assert "`lockstep sync` goes on" in pretend.run(world, "status").out
    git(world.path("Mid.jl"), "switch", "main")
    assert pretend.states(world) == {"Mid.jl": "ready"}


def test_a_main_that_moved_after_it_was_confirmed_is_not_shown_as_green(world, pretend):
    chain(world)
    pretend.states(world, "start", release(world, "1.1.0", OLD))
    world.commit("Mid.jl", {"test/runtests.jl": "@test false"})
    mains = pretend.run(world, "status", "--json").json["mains"]
    assert {each["repo"]: each["has_moved"] for each in mains} == both(True, False)
    assert re.search(r"Mid.jl +moved since", pretend.run(world, "status").out)


def test_a_release_whose_version_is_not_set_yet_says_so(world, pretend):
    chain(world)
    pretend.states(world, "start", release(world, code=OLD))
    merge(world, "Mid.jl", BRANCH)
    assert "Set the version, and register Mid 1.0.1." in pretend.run(world, "sync").out
