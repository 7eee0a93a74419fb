"""Ordinary things, done in an unusual order."""

import pytest

from tests.support.hosted import BRANCH
from tests.support.scenes import NEW, OLD, chain, merge, mid, propose, release, set_version
from tests.support.world import git

pytestmark = pytest.mark.slow


def yank(world, version):
    path = world.registry / "Base1/Versions.toml"
    path.write_text(path.read_text().replace(f'{version}"]', f'{version}"]\nyanked = true'))


def unchecked(hosted, **settings):
    middle = hosted.pair()
    hosted.settings(middle).update(checks=False, **settings)
    return middle


@pytest.mark.parametrize("squash", [False, True])
def test_a_reverted_branch_is_not_merged_again(world, pretend, squash):
    chain(world)
    pretend.states(world, "start", release(world, code=OLD), "--only", "Mid")
    merge(world, "Mid.jl", BRANCH, squash=squash)
    reverted = world.commit("Mid.jl", mid(), message="Revert")
    world.manifest["repos"]["Mid.jl"]["merge"] = "merge"
    assert pretend.states(world) == {"Mid.jl": "declined"}
    assert git(world.path("Mid.jl"), "rev-parse", "main") == reverted


def test_a_reverted_fix_inside_the_bounds_is_not_merged_again(hosted):
    middle = unchecked(hosted)
    middle.commit(mid("new"), branch="fix")
    hosted.run("start", hosted.release("1.1.0", NEW), "--pair", "Mid=fix")
    middle.pulls[0].merge("rebase")
    reverted = middle.commit(mid(), message="Revert")
    hosted.settings(middle)["merge"] = "squash"
    assert hosted.run() == {"Mid": "declined"}
    assert (len(middle.pulls), middle.head) == (1, reverted)


def test_a_spent_branch_is_not_ready_on_the_strength_of_a_pair(world, pretend):
    chain(world)
    start = "start", release(world), "--only", "Mid"
    pretend.states(world, *start)
    world.commit("Mid.jl", {"NEWS.md": "Mine."}, branch=BRANCH)
    merge(world, "Mid.jl", BRANCH, squash=True)
    world.commit("Mid.jl", mid("new", "2"), branch="fix")
    (row,) = pretend.run(world, *start, "--pair", "Mid=fix", "--json").json["rollouts"][0]["repos"]
    assert row["state"] == "unknown" and row["next"].startswith("Delete the branch")
    git(world.path("Mid.jl"), "branch", "-D", BRANCH)
    assert pretend.states(world) == {"Mid.jl": "ready"}
    assert "Base1.new" in world.show("Mid.jl", "src/Mid.jl", BRANCH)


def test_an_adopted_pull_is_not_ready_on_the_strength_of_a_pair(hosted):
    middle, bump = unchecked(hosted), hosted.release(code=NEW)
    hosted.run("start", bump)
    middle.set_branch("port", middle.pulls[0].head_sha)
    middle.commit({"NEWS.md": "Ported."}, branch="port")
    middle.open_pull("port")
    hosted.run()
    middle.commit(mid(bound="1, 2") | {"NEWS.md": "Ported."})
    middle.commit(mid("new", "2"), branch="fix")
    assert hosted.run("start", bump, "--pair", "Mid=fix") == {"Mid": "needs-adaptation"}
    assert "which it lacks" in hosted.row(middle)["reason"]


def test_what_an_adopted_pull_left_broken_is_proposed_once(hosted):
    middle, bump = unchecked(hosted), hosted.release(code=NEW)
    middle.commit(mid(bound="2"), branch="bump")
    theirs = middle.open_pull("bump")
    hosted.run("start", bump)
    theirs.merge()
    middle.commit(mid("new", "2"), branch="fix")
    assert hosted.run("start", bump, "--pair", "Mid=fix") == {"Mid": "ready"}
    _, ours = middle.pulls
    ours.close()
    assert hosted.run() == {"Mid": "declined"} and middle.pulls == [theirs, ours]


def test_a_pull_whose_bounds_git_cannot_merge_is_not_ready(hosted):
    middle = unchecked(hosted)
    hosted.run("start", hosted.release())
    middle.pulls[0].commit({"NEWS.md": "Mine."})
    middle.commit(mid(bound="1, 2.0"))
    assert hosted.run() == {"Mid": "needs-adaptation"}
    assert hosted.row(middle)["next"] == "Merge the default branch into it."


def test_a_branch_whose_bound_main_took_back_is_told_to_catch_up(world, pretend):
    chain(world)
    world.commit("Mid.jl", mid(bound="1, 2"))
    world.commit("Mid.jl", {"NEWS.md": "Mine."}, branch=BRANCH)
    world.commit("Mid.jl", mid(), message="Revert")
    done = pretend.run(world, "start", release(world, code=OLD), "--only", "Mid")
    assert 'Merge the default branch into it, and set `Base1 = "1, 2"`' in done.out


def test_a_pull_that_leaves_a_pin_on_main_is_not_ready(hosted):
    middle = unchecked(hosted, merge="squash")
    pin = f'\n[sources]\nBase1 = {{url = "{hosted.base.url}"}}\n'
    middle.commit({"Project.toml": middle.show("Project.toml") + pin})
    assert hosted.run("start", hosted.release()) == {"Mid": "needs-adaptation"}
    middle.pulls[0].commit(mid(bound="1, 2"))
    assert hosted.run() == {"Mid": "confirmed"}


def test_a_later_patch_is_what_has_to_pass(hosted):
    unchecked(hosted)
    assert hosted.run("start", hosted.release()) == {"Mid": "ready"}
    hosted.release("2.0.1", NEW)
    assert hosted.run() == {"Mid": "needs-adaptation"}
    hosted.release("2.0.2", OLD)
    assert hosted.run() == {"Mid": "ready"}


def test_a_yanked_release_stops_the_rollout_until_the_next_patch(hosted):
    middle = unchecked(hosted)
    hosted.run("start", hosted.release())
    yank(hosted.world, "2.0.0")
    assert hosted.is_quiet() and hosted.row(middle)["reason"] == "Base1 2.0.0 was yanked."
    hosted.release("2.0.1")
    assert hosted.run() == {"Mid": "ready"} and len(middle.pulls) == 1


def test_nobody_is_asked_to_register_the_upstreams_yanked_version(hosted):
    middle = unchecked(hosted)
    pull = hosted.propose(code=OLD)
    hosted.run("start", pull.url)
    pull.merge("squash")
    hosted.base.register()
    yank(hosted.world, "2.0.0")
    assert hosted.run() == {"Mid": "awaiting-release"}
    assert hosted.row(middle)["next"] == "Register Base1 2.0.1."


@pytest.mark.parametrize("floor", ["1", "1.1"])
def test_a_fix_between_is_awaited_even_after_its_repository_was_confirmed(world, pretend, floor):
    chain(world)
    bump = release(world, "1.1.0")
    world.commit("Mid.jl", mid("new", "1.1"))
    sound = world.show("App.jl", "Project.toml").replace('Base1 = "1"', f'Base1 = "{floor}"')
    world.commit("App.jl", {"Project.toml": "name = "})
    assert pretend.run(world, "start", bump).code == 2
    world.commit("App.jl", {"Project.toml": sound})
    assert pretend.states(world) == {"Mid.jl": "confirmed", "App.jl": "awaiting-release"}
    set_version(world, "Mid.jl", "1.0.0", "1.0.1")
    assert pretend.states(world) == {"Mid.jl": "confirmed", "App.jl": "confirmed"}


def test_a_change_that_keeps_a_registered_version_waits_for_the_next(world, pretend):
    chain(world)
    pretend.states(world, "start", propose(world, "1.0.0", f"{OLD}\n{NEW}"))
    merge(world, "Base1.jl", "next")
    assert "Register Base1 1.0.1." in pretend.run(world, "sync").out


def test_a_manifest_that_lacks_a_repository_ends_nothing(hosted):
    middle, app = hosted.chain()
    other = hosted.add("Other", {"Base1": "1, 2"})  # it gets no branch, so no journal entry
    hosted.run("start", hosted.release())
    repos = hosted.world.manifest["repos"]
    kept = {each.name: repos.pop(each.name) for each in (middle, other)}
    hosted.github.log.clear()
    assert hosted.run(code=2) == {"Mid": "unknown", "App": "unknown", "Other": "unknown"}
    assert not hosted.github.writes
    kept[app.name] = repos.pop(app.name)
    assert set(hosted.run(code=2).values()) == {"unknown"} and not hosted.last["ended"]
    repos |= kept
    hosted.green(middle, other)
    assert hosted.run() == {"Mid": "ready", "App": "awaiting-upstream-merge", "Other": "confirmed"}


def test_cancelling_one_rollout_leaves_another_of_the_same_package_untouched(hosted):
    middle = unchecked(hosted)
    hosted.run("start", hosted.release())
    hosted.run("start", hosted.release("2.1.0"))
    before = hosted.row(middle)
    hosted.run("cancel", "base1-2")
    assert hosted.is_quiet() and hosted.row(middle) == before and before["state"] == "ready"


def test_a_branch_named_lockstep_is_named_as_the_obstacle(hosted):
    middle = unchecked(hosted)
    middle.set_branch("lockstep", middle.head)
    assert hosted.run("start", hosted.release(), code=3) == {"Mid": "unknown"}
    assert hosted.row(middle)["next"] == "Rename the branch lockstep."
    middle.set_branch("lockstep", None)
    assert hosted.run() == {"Mid": "ready"}


def test_a_repository_is_not_told_to_fix_what_an_earlier_wave_breaks(hosted):
    middle, app = hosted.chain()
    assert set(hosted.run("start", hosted.release(code=NEW)).values()) == {"needs-adaptation"}
    assert hosted.row(middle)["next"] == f"Push the adaptation to {middle.pulls[0].url}."
    assert hosted.row(app)["next"].startswith("Fix Mid.jl first")


def test_a_repository_is_not_told_to_adapt_to_a_bound_outside_the_manifest(hosted):
    middle, app = hosted.chain()
    del hosted.world.manifest["repos"][middle.name]
    assert hosted.run("start", hosted.release()) == {"App": "needs-adaptation"}
    assert 'Mid 1.0.0 needs Base1 "1"' in hosted.row(app)["reason"]
    assert hosted.row(app)["next"].endswith("add their packages to the manifest.")
