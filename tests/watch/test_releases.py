"""Releases outside the bounds."""

import shutil

import pytest

from lockstep.forge.git import Store
from lockstep.host import paths
from lockstep.watch.run import WatchRun
from tests.support.scenes import OLD, mid, release
from tests.support.world import git, package

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def pair(world):
    world.add("Base1", code=OLD, member=False)
    world.commit("Mid.jl", mid())


def proposed(world, repo="Mid.jl"):
    return [each.removeprefix("lockstep/") for each in world.branches(repo) if each != "main"]


def journal_head():
    (journal,) = paths.state().glob("journal-*.git")
    return git(journal, "rev-parse", "lockstep-journal")


def test_a_first_run_lists_what_is_behind_and_opens_nothing(world, watch):
    release(world, code=OLD)
    assert "`lockstep start Base1@2.0.0`" in watch().out
    head = journal_head()
    shutil.rmtree(paths.cache() / "jobs")
    quiet = watch()
    assert (quiet.out, quiet.jobs, journal_head(), proposed(world)) == ("", [], head, [])


def test_a_release_starts_one_rollout_and_the_next_major_replaces_it(world, watch):
    watch()
    release(world, code=OLD)
    head = journal_head()
    assert "base1-2" in watch("--dry-run").out
    assert (journal_head(), proposed(world)) == (head, [])
    assert "base1-2: Mid.jl: ready" in watch().out

    release(world, "2.0.1", OLD)
    assert "let it in too" in watch().out
    assert proposed(world) == ["base1-2"]
    release(world, "3.0.0", OLD)
    assert "base1-2: Base1 2, cancelled" in watch().out
    assert proposed(world) == ["base1-3"]
    assert watch().out == ""


def test_a_patch_replaces_a_stuck_rollout_only_if_it_repairs_it(world, watch):
    watch()
    release(world)
    watch()
    release(world, "2.0.1")
    watch()
    assert proposed(world) == ["base1-2"]
    release(world, "2.0.2", OLD)
    watch()
    assert proposed(world) == ["base1-2.0.2"]


def test_a_persons_work_is_not_superseded_and_a_cancelled_rollout_stays_so(world, watch, pretend):
    watch()
    release(world)
    watch()
    world.commit("Mid.jl", mid("new", "2"), branch="lockstep/base1-2")
    release(world, "3.0.0")
    assert "People are at work on the rollout base1-2" in watch().out
    pretend.run(world, "cancel", "base1-2")
    watch()
    assert proposed(world) == ["base1-2", "base1-3"]
    pretend.run(world, "cancel", "base1-3")
    watch()
    assert proposed(world) == ["base1-2"]


def test_a_deliberate_cap_is_tested_and_reported_but_left_out(world, watch):
    world.commit("App.jl", package("App", deps={"Base1": "1"}))
    cap = world.commit("App.jl", package("App", deps={"Base1": "=1.0.0"}), message="Avoid a hang")
    world.commit("App.jl", package("App", "1.0.1", deps={"Base1": "=1.0.0"}))
    watch()
    release(world, code=OLD)
    done = watch()
    assert f"since {cap[:7]} (Avoid a hang). It passes." in done.out
    assert "App test (Julia 1.12), candidate" in done.jobs
    assert (proposed(world), proposed(world, "App.jl")) == (["base1-2"], [])
    assert watch().jobs == []


def test_a_release_for_a_newer_julia_opens_nothing(world, watch):
    watch()
    world.commit("Base1.jl", package("Base1", "2.0.0", code=OLD, julia="1.13"))
    world.register("Base1.jl")
    assert "cannot be installed on any Julia" in watch().out
    assert proposed(world) == []


def test_the_policies(world, watch, pretend):
    watch()
    release(world, code=OLD)
    world.manifest["watch"] = {"ignore": "Base1.jl"}
    assert watch().out == ""
    world.manifest["watch"] = {"hold": {"Base1": "It drops Julia 1.10."}}
    assert "Base1 is held: It drops Julia 1.10." in watch().out
    world.manifest["watch"] = {"cool_down": "24h"}
    assert "cooling down" in watch().out
    assert proposed(world) == []
    pretend.later = 25 * 3600
    watch()
    assert proposed(world) == ["base1-2"]


def test_of_two_watchers_that_see_different_releases_one_starts(world, watch, monkeypatch):
    watch()
    release(world, code=OLD)
    begin = WatchRun.begin

    def overtaken(self, *args):
        monkeypatch.setattr(WatchRun, "begin", begin)
        release(world, "3.0.0", OLD)
        watch()
        begin(self, *args)

    monkeypatch.setattr(WatchRun, "begin", overtaken)
    watch()
    watch()
    assert proposed(world) == ["base1-3"]


def test_a_watcher_that_dies_after_every_write_still_gets_there_once(
    world, watch, pretend, monkeypatch
):
    watch()
    release(world, code=OLD)
    watch()
    release(world, "3.0.0", OLD)
    push, deaths = Store.push, 0

    def dying(*args, **options):
        push(*args, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(Store, "push", dying)
    while pretend.run(world, "watch").code == 130:
        deaths += 1
        assert len(proposed(world)) <= 1 and deaths < 30
    assert deaths > 5 and proposed(world) == ["base1-3"]
    rollouts = pretend.run(world, "status", "--json").json["rollouts"]
    assert [each["name"] for each in rollouts if not each["ended"]] == ["base1-3"]


def test_a_broken_repository_stops_no_other(world, watch, pretend):
    watch()
    world.commit("App.jl", {"Project.toml": "name = "})
    release(world, code=OLD)
    done = pretend.run(world, "watch")
    assert (done.code, proposed(world)) == (2, ["base1-2"]) and "App.jl/Project.toml" in done.err
