"""Merging and registering, where a repository has opted in."""

import tomllib

import pytest

from tests.support.scenes import OLD
from tests.support.world import package

pytestmark = pytest.mark.slow


def registrations(repo):
    comments = (each for on_one in repo.commit_comments.values() for each in on_one)
    return [each.body for each in comments if each.body.startswith("@JuliaRegistrator")]


def test_nothing_is_merged_or_registered_without_opting_in(hosted):
    middle = hosted.pair()
    hosted.run("start", hosted.release())
    hosted.green(middle)
    assert hosted.is_quiet() and hosted.row(middle)["next"] == f"Merge {middle.pulls[0].url}."
    middle.pulls[0].merge()
    hosted.green(middle)
    hosted.run()
    assert not hosted.github.writes and "register Mid 1.0.1" in hosted.row(middle)["next"]


def test_waves_are_merged_and_registered_in_order_and_only_when_green(hosted):
    middle, app = hosted.chain()
    hosted.settings(middle).update(merge="squash", register=True)
    hosted.settings(app).update(merge="merge")
    hosted.run("start", hosted.release())
    (first,), (second,) = middle.pulls, app.pulls
    hosted.green(middle, app)
    middle.set_status(first.head_sha, "failure")
    assert hosted.is_quiet() and "buildkite" in hosted.row(middle)["reason"]
    middle.set_status(first.head_sha, "success")
    middle.set_check(first.head_sha, "action_required", None, workflow="Docs")
    assert hosted.is_quiet() and hosted.row(middle)["next"] == "Approve the run."

    middle.set_check(first.head_sha, "success", "docs", workflow="Docs")
    assert hosted.run() == {"Mid": "merged", "App": "awaiting-release"}
    (merge,) = (each for each in hosted.github.writes if each.operation == "pulls/merge")
    assert merge.json == {"sha": first.head_sha, "merge_method": "squash"}
    hosted.green(middle, app)
    hosted.run()
    assert 'version = "1.0.1"' in middle.show("Project.toml", middle.head) and not registrations(
        middle
    )
    hosted.green(middle, app)
    hosted.run()
    assert list(middle.commit_comments) == [middle.head] and second.state == "open"
    assert registrations(middle) == [
        "@JuliaRegistrator register\n\nRelease notes:\n\n- Works with Base1 2."
    ]

    middle.comment_on_commit(middle.head, "Error while trying to register: No.", "JuliaRegistrator")
    middle.comment_on_commit(middle.head, "Why not?")
    assert (
        hosted.is_quiet() and hosted.row(middle)["reason"] == "Registrator refused Mid 1.0.1: No."
    )
    middle.register()
    hosted.run()
    hosted.green(app)
    assert hosted.run() == {"Mid": "confirmed", "App": "merged"} and not registrations(app)


def test_a_monorepo_moves_its_exact_pins_and_registers_the_inner_package_first(hosted):
    world = hosted.world
    hosted.base = hosted.add("Base1", {}, code=OLD)
    outer = package("Outer", deps={"Inner": "=1.0.0"}, sources={"Inner": {"path": "lib/Inner"}})
    world.commit("Outer.jl", outer | package("Inner", deps={"Base1": "1"}, at="lib/Inner"))
    world.register("Outer.jl", "lib/Inner")
    world.register("Outer.jl")
    repo = hosted.github.host(world, "Outer.jl")
    hosted.settings(repo).update(merge="rebase", register=True, checks=False)

    assert hosted.run("start", hosted.release()) == {"Outer": "merged"}
    project = tomllib.loads(repo.show("Project.toml", repo.head))
    assert (project["version"], project["compat"]["Inner"]) == ("1.0.1", "=1.0.1")
    repo.register("lib/Inner")
    assert len(registrations(repo)) == 1 and hosted.run() == {"Outer": "merged"}
    assert [each.partition("\n")[0] for each in registrations(repo)] == [
        "@JuliaRegistrator register subdir=lib/Inner",
        "@JuliaRegistrator register",
    ]
    repo.register()
    assert hosted.run() == {"Outer": "confirmed"} and len(repo.pulls) == 1


def test_a_refused_merge_is_left_to_a_person(hosted):
    middle = hosted.pair()
    middle.merge_methods = {"merge"}
    hosted.settings(middle).update(merge="squash", checks=False)
    assert hosted.run("start", hosted.release(), code=3) == {"Mid": "ready"}
    assert f"Merge {middle.pulls[0].url} by hand" in hosted.last["errors"][0]["message"]
