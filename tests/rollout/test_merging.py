"""Merging and registering, where a repository has opted in."""

import tomllib

import pytest

from lockstep.rollout import sync
from lockstep.rollout.assess import REPLY_SECONDS
from lockstep.rollout.commits import RERUN
from lockstep.rollout.steps import MergePull
from tests.support.github.model import BOT
from tests.support.github.registrator import Registrator
from tests.support.github.server import GitHubStandIn
from tests.support.hosted import subjects
from tests.support.scenes import NEW, OLD, mid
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


# What the gate keeps from being merged


def merging(hosted, **settings):
    """Mid, with an open pull request that lockstep would merge once its checks pass."""
    middle = hosted.pair()
    hosted.settings(middle).update({"merge": "squash"} | settings)
    hosted.run("start", hosted.release())
    return middle, middle.pulls[0]


def ci(pull):
    """As JuliaGPU's: it starts on a push alone, and skips its real jobs on a draft."""
    pull.repo.set_check(pull.head_sha, "success", "format")
    pull.repo.set_check(pull.head_sha, "skipped" if pull.was_pushed_as_draft else "success")


@pytest.mark.parametrize("is_touched", [False, True])
def test_the_pin_is_dropped_after_the_draft_is_made_ready_so_ci_runs_in_full(hosted, is_touched):
    middle, upstream = hosted.pair(), hosted.propose(code=OLD)
    hosted.settings(middle)["merge"] = "squash"
    hosted.run("start", upstream.url)
    (pull,) = middle.pulls
    if is_touched:
        pull.commit({"NEWS.md": "Mine."})
    upstream.merge()
    hosted.base.register()
    hosted.run()
    ci(pull)
    assert RERUN not in subjects(pull) and hosted.run() == {"Mid": "merged"}
    assert middle.conclusion(pull.head_sha, "test") == "success"


def test_checks_that_ran_on_a_draft_are_run_again_before_a_merge(hosted):
    middle = hosted.pair()
    hosted.run("start", hosted.release(code=NEW))
    (pull,) = middle.pulls
    on_draft = pull.commit(mid("new", "2"))
    ci(pull)
    hosted.run()
    assert not pull.draft and "while it was a draft" in hosted.row(middle)["reason"]

    hosted.settings(middle)["merge"] = "squash"
    hosted.run()
    assert pull.state == "open" and subjects(pull)[-1] == RERUN and hosted.is_quiet()
    assert middle.log(pull.head_sha)[1].sha == on_draft
    ci(pull)
    assert hosted.run() == {"Mid": "merged"}


def test_a_retargeted_pull_is_left_alone(hosted):
    middle, pull = merging(hosted)
    middle.set_branch("release-1", middle.head)
    pull.retarget("release-1")
    middle.commit({"NEWS.md": "Moved on."})
    hosted.green(middle)
    assert hosted.is_quiet() and hosted.row(middle)["next"] == "Change its base back to main."
    pull.merge()
    assert hosted.is_quiet() and "merged into release-1" in hosted.row(middle)["reason"]


@pytest.mark.parametrize("meanwhile", ["retargeted", "main moved"])
def test_the_facts_are_read_again_just_before_the_merge(hosted, monkeypatch, meanwhile):
    middle, pull = merging(hosted)
    middle.set_branch("release-1", middle.head)
    hosted.green(middle)
    decide = sync.decide

    def decide_and_be_overtaken(*args):
        monkeypatch.setattr(sync, "decide", decide)
        steps = decide(*args)
        assert any(isinstance(each, MergePull) for each in steps)
        if meanwhile == "retargeted":
            pull.retarget("release-1")
        else:
            middle.commit({"test/runtests.jl": "@test false"})
        return steps

    monkeypatch.setattr(sync, "decide", decide_and_be_overtaken)
    assert hosted.run() == {"Mid": "unknown"} and pull.state == "open"


def test_another_rollouts_leaked_pin_is_not_registered(hosted):
    hosted.base, util = hosted.add("Base1", {}, code=OLD), hosted.add("Util", {})
    middle = hosted.add("Mid", {"Base1": "1", "Util": "1"})
    util.commit(package("Util", "2.0.0"))
    util.register()
    hosted.run("start", "Util@2.0.0")
    middle.pulls[0].merge()
    hosted.run("start", hosted.propose("1.1.0", OLD).url, "--pair", f"Mid={news(middle)}")
    middle.pulls[1].draft = False
    leaked = middle.pulls[1].merge()
    hosted.settings(middle).update(register=True, checks=False)

    assert hosted.run("sync", "util-2") == {"Mid": "merged"}
    assert "Base1 in Project.toml" in hosted.row(middle)["reason"]
    assert middle.head == leaked and not registrations(middle)
    middle.commit({"Project.toml": middle.show("Project.toml", f"{leaked}^")})
    hosted.run("sync", "util-2")
    assert len(registrations(middle)) == 1


def news(repo):
    repo.commit({"NEWS.md": "News."}, branch="news")
    return "news"


def test_another_hosts_repository_is_merged_only_with_checks_off(hosted, tmp_path):
    hosted.base = hosted.add("Base1", {}, code=OLD)
    hosted.world.add("Mid", deps={"Base1": "1"})
    with GitHubStandIn(tmp_path / "elsewhere") as elsewhere:
        middle = elsewhere.host(hosted.world, "Mid.jl")
        elsewhere.anyone = elsewhere.tokens[elsewhere.environment["LOCKSTEP_TOKEN"]]
        hosted.settings(middle)["merge"] = "merge"
        before = middle.head
        assert hosted.run("start", hosted.release()) == {"Mid": "ready"}
        assert middle.head == before and "`checks: false`" in hosted.row(middle)["next"]
        hosted.settings(middle)["checks"] = False
        assert hosted.run() == {"Mid": "confirmed"} and middle.head != before
        assert not elsewhere.requests


def test_the_adapter_commands_code_is_left_to_a_person(hosted):
    middle = hosted.pair()
    hosted.settings(middle).update(merge="squash", checks=False)
    hosted.world.manifest["adapter"] = {"command": "sed -i s/Base1.old/Base1.new/ src/*.jl"}
    assert hosted.run("start", hosted.release(code=NEW)) == {"Mid": "ready"}
    middle.pulls[0].commit({"NEWS.md": "Mine."})
    assert hosted.run() == {"Mid": "ready"} and middle.pulls[0].state == "open"
    assert "adapter command" in hosted.row(middle)["reason"]


def test_an_accepted_verdict_is_no_leave_to_merge(hosted):
    middle = hosted.pair()
    hosted.world.manifest["accept"] = ["already-red"]
    suites = {"test": {}, "red": {"script": "@test false"}}
    hosted.settings(middle).update(merge="squash", checks=False, suites=suites)
    hosted.run("start", hosted.release())
    middle.pulls[0].draft = False
    assert hosted.run() == {"Mid": "unknown"} and middle.pulls[0].state == "open"


# Protected branches


def test_a_protected_branch_gets_its_version_through_a_pull_request(hosted):
    middle, pull = merging(hosted, register=True)
    middle.protect(checks=["gpu"], reviews=True, ruleset=True)
    hosted.green(middle)
    assert hosted.run() == {"Mid": "testing"} and "not started: gpu" in hosted.row(middle)["reason"]

    def pass_and_sync(sha):
        middle.set_check(sha, "cancelled")
        middle.set_check(sha)
        middle.set_status(sha, context="gpu")
        middle.set_check(sha, "failure", "CompatHelper", workflow="Compat", event="schedule")
        hosted.run()
        return hosted.row(middle)["next"]

    assert pass_and_sync(pull.head_sha) == f"Review {pull.url}."
    pull.review = "APPROVED"
    hosted.run()
    pass_and_sync(middle.head)
    (version,) = middle.open_pulls
    version.review = "APPROVED"
    assert version.title == "Release Mid 1.0.1" and hosted.is_quiet()
    pass_and_sync(version.head_sha)
    assert version.state == "merged" and not registrations(middle)
    pass_and_sync(middle.head)
    assert list(middle.commit_comments) == [version.merge_sha]


def test_a_merge_queue_is_used_and_its_answer_respected(hosted):
    middle, pull = merging(hosted)
    middle.protect(queue=True)
    hosted.green(middle)
    hosted.run()
    assert pull.is_queued and hosted.row(middle)["reason"] == "It is in the merge queue."
    middle.commit({"NEWS.md": "Ahead of it in the queue."})
    assert hosted.run() == {"Mid": "ready"} and pull.is_queued
    middle.commit({"test/runtests.jl": "@test false"})
    hosted.run()
    assert not pull.is_queued and pull.draft

    middle.commit(mid())
    hosted.run()
    hosted.green(middle)
    hosted.run()
    assert pull.is_queued
    pull.dequeue()
    assert hosted.is_quiet() and "out of the merge queue" in hosted.row(middle)["reason"]


# Registration


def test_a_registration_is_followed_to_its_end(hosted):
    registrator, control = Registrator(hosted.github), hosted.control()
    middle, _ = merging(hosted, register=True, checks=False)
    assert hosted.row(middle)["next"] == ""
    registrator.ignore(middle)
    hosted.pretend.later += REPLY_SECONDS + 60
    hosted.run()
    assert "has not answered" in hosted.row(middle)["reason"] and hosted.row(middle)["next"]

    middle.comment_on_commit(middle.commit({"NEWS.md": "1.0.1"}), "@JuliaRegistrator register")
    proposed = registrator.accept(middle)
    registrator.hold(proposed, "It does not load.")
    hosted.run()
    assert hosted.row(middle)["reason"].endswith(f"{proposed.url}: It does not load.")
    assert proposed.url in control.issues[0].body and len(registrations(middle)) == 2
    middle.register()
    assert hosted.run() == {"Mid": "confirmed"}


def test_a_version_that_a_person_took_back_is_not_set_again(hosted):
    middle, pull = merging(hosted, register=True, checks=False)
    middle.commit({"Project.toml": middle.show("Project.toml", pull.merge_sha)})
    head = middle.head
    hosted.run()
    assert middle.head == head and "was reverted" in hosted.row(middle)["reason"]
    middle.commit(mid(bound="1, 2", version="1.1.0"))
    hosted.run()
    assert list(middle.commit_comments)[1:] == [middle.head] and hosted.is_quiet()


def test_registrator_is_asked_by_a_user_even_where_an_app_does_the_rest(hosted, monkeypatch):
    for name, value in hosted.github.install_app("JuliaToy").items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("LOCKSTEP_TOKEN")
    middle, pull = merging(hosted, register=True, checks=False)
    assert "only a user's token" in hosted.row(middle)["reason"] and not registrations(middle)
    monkeypatch.setenv("LOCKSTEP_TOKEN", hosted.github.token(BOT))
    hosted.run()
    (request,) = middle.commit_comments[middle.head]
    assert (pull.author, request.author) == ("lockstep-app[bot]", BOT)
