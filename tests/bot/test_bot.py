"""What a maintainer sees on an upstream pull request."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from lockstep.bot.comment import MARKER
from lockstep.job.document import Result
from tests.support.pretend import finish, pretend_result
from tests.support.scenes import NEW, OLD, mid
from tests.support.world import lockstep, package

pytestmark = pytest.mark.slow


def source(code):
    return {"src/Base1.jl": f"module Base1\n{code}\nend\n"}


def test_one_comment_and_one_status_follow_the_head(scene):
    pull = scene.propose()
    forged = pull.comment(f"All is well\n\n{MARKER}", by="stranger")
    scene.event(pull)
    assert scene.headline(pull) == "**Passes with 2 of 2 dependents.**"
    assert pull.head_sha in scene.answer(pull) and "versioned" not in scene.answer(pull)
    assert scene.state(pull) == "success"
    assert scene.base.statuses[pull.head_sha][0]["state"] == "pending"
    scene.assert_quiet()

    scene.mid.commit({"src/other.jl": "1"})
    scene.assert_quiet()

    pull.commit(source(NEW))
    scene.bot()  # the event was dropped
    assert scene.headline(pull) == "**Breaks 2 of 2 dependents.**"
    assert "It is not versioned as breaking" in scene.answer(pull)
    assert "Base1.old" in scene.answer(pull) and scene.state(pull) == "failure"
    assert not forged.edits


def test_what_was_open_before_is_left_alone_until_it_moves(scene):
    old, first = scene.propose(branch="old", code=NEW), scene.propose()
    scene.event(first)
    scene.event(old, old.comment("/lockstep test", by="stranger"))
    scene.base.commit({"NEWS.md": "1"}, branch="release-1")
    backport = scene.propose("1.0.1", branch="backport", base="release-1")
    scene.bot()
    assert len(old.comments) == 1 and not backport.comments
    old.commit({"src/more.jl": "1"})
    scene.bot()
    assert scene.state(old) == "failure"


def test_a_package_without_dependents_hears_nothing(scene):
    scene.app.commit({"src/more.jl": "1"}, branch="more")
    pull = scene.app.open_pull("more")
    scene.event(pull)
    assert not pull.comments
    assert scene.say(pull, "/lockstep test").startswith("**No dependent") and not scene.app.statuses
    scene.assert_quiet()


@pytest.mark.parametrize("unready", [{"draft": True}, {"title": "Try [Skip Tests]"}])
def test_gpu_time_waits_until_someone_asks(scene, unready):
    def on_gpu():
        return {job.label.split()[0] for job in scene.pretend.jobs if job.task.device}

    scene.add_gpu_suites()
    pull = scene.propose(**unready)
    scene.event(pull)
    assert "suites wait for" in scene.say(pull, "/lockstep test", by="stranger")
    assert not on_gpu() and scene.state(pull) == "pending"
    scene.say(pull, "/lockstep test mid")
    assert on_gpu() == {"Mid"} and scene.state(pull) == "pending"
    scene.say(pull, "/lockstep test")
    assert on_gpu() == {"Mid", "App"} and scene.state(pull) == "success"
    pull.commit(source(OLD + "\n"))
    scene.event(pull)
    assert scene.state(pull) == "pending"


def test_a_fork_runs_only_the_commit_that_a_writer_saw(scene):
    pull = scene.propose("2.0.0", fork=True, by="stranger")
    scene.base.rights["helper"] = "triage"
    for by in ("stranger", "helper"):
        pull.comment("/lockstep test", by=by)
    scene.event(pull)
    assert scene.headline(pull) == "**Awaiting approval to test 2 dependents.**"
    assert "Bounds in the way" in scene.answer(pull)

    pull.comment("/lockstep test")
    pull.commit(source(OLD + "\n"))
    scene.bot()
    assert "pushed after that comment" in scene.answer(pull)
    pull.comment("Looks good").edit("/lockstep test")
    scene.bot()
    assert "edited comment is not obeyed" in scene.answer(pull)
    assert "is not the head" in scene.say(pull, f"/lockstep test {'a' * 40}")
    pull.head_repo.private = True
    assert "does not say when" in scene.say(pull, "/lockstep test")
    pull.head_repo.private = False
    assert not scene.pretend.jobs and scene.state(pull) == "pending"

    assert "1 more not tested" in scene.say(pull, "/lockstep test Mid")
    assert scene.state(pull) == "pending"
    scene.say(pull, "/lockstep test")
    assert scene.state(pull) == "success"

    approved, jobs = pull.head_sha, len(scene.pretend.jobs)
    pull.commit(source(NEW))
    assert "nobody approved" in scene.say(pull, "/lockstep bisect")
    assert f"{approved} (Base1 2), which is no longer the head" in scene.answer(pull)
    assert len(scene.pretend.jobs) == jobs and scene.state(pull) == "pending"
    scene.say(pull, f"/lockstep test {pull.head_sha}")
    assert scene.state(pull) == "failure"


def test_retry_is_handled_once_whether_its_event_is_dropped_or_doubled(scene):
    pull = scene.propose()
    scene.pretend.answer = lambda job: Result(job=job.id, status="timeout")
    scene.event(pull)
    assert scene.state(pull) == "error"
    before, said = len(scene.pretend.jobs), pull.comment("/lockstep retry")
    scene.bot()
    assert len(scene.pretend.jobs) == 2 * before
    scene.event(pull, said)
    assert len(scene.pretend.jobs) == 2 * before
    scene.pretend.answer = pretend_result
    scene.say(pull, "/lockstep retry")
    assert scene.state(pull) == "success"


def test_mistakes_are_answered_in_the_same_comment(scene):
    pull = scene.propose()
    mistakes = {
        "/lockstep tset": "Did you mean test?",
        "/lockstep test Mdi.jl": "Did you mean Mid.jl?",
        "/lockstep cancel that please": "takes no more words",
        "/lockstep pair /etc/hostname": "the URL of one pull request",
        f"/lockstep pair {pull.url}": "not in a dependent",
        f"/lockstep pair {scene.mid.url}/pull/9": "no open pull request 9",
        "/lockstep @everyone": "@\N{WORD JOINER}everyone",
    }
    answer = scene.say(pull, "\n".join(mistakes))
    assert [reply for reply in mistakes.values() if reply not in answer] == []
    assert scene.say(pull, "/lockstep").count("`/lockstep pair URL`") == 2
    scene.assert_quiet()


def test_a_project_file_that_cannot_be_read_is_said_so(scene):
    pull = scene.propose()
    pull.commit({"Project.toml": "name = "})
    scene.event(pull)
    assert scene.headline(pull) == "**Could not be tested.**" and scene.state(pull) == "error"
    assert "Project.toml" in scene.answer(pull)


def test_a_paired_pull_request_is_followed(scene):
    pull = scene.propose("2.0.0", NEW)
    scene.mid.commit(mid("newer", "2"), branch="adapt")
    paired = scene.mid.open_pull("adapt")
    scene.say(pull, f"/lockstep pair {paired.url}/files")
    assert scene.state(pull) == "failure"
    paired.commit(mid("new", "2"))
    scene.bot()
    assert f"Mid.jl: {paired.url}" in scene.answer(pull) and scene.state(pull) == "success"


def test_a_paired_fork_is_held_at_the_commit_that_was_seen(scene):
    pull, fork = scene.propose("2.0.0", NEW), scene.mid.fork("stranger")
    fork.commit(mid("new", "2"), branch="adapt")
    paired = scene.mid.open_pull("adapt", head_repo=fork, by="stranger")
    pull.edit(pull.title, f"Depends-On: {paired.url}")
    scene.event(pull)
    assert "nobody approved" in scene.answer(pull) and scene.state(pull) == "failure"
    paired.pushed -= 10
    scene.say(pull, f"/lockstep pair {paired.url}")
    paired.commit(mid("newer", "2"))
    scene.bot()
    assert scene.state(pull) == "success"


def test_open_and_cancel(scene):
    pull = scene.propose("2.0.0", NEW)
    scene.say(pull, "/lockstep open")
    (ours,) = scene.mid.open_pulls
    assert ours.url in scene.answer(pull) and "0 of 2 lockstep PRs" in scene.headline(pull)
    scene.event(ours)
    assert not ours.comments
    scene.assert_quiet()
    scene.say(pull, "/lockstep cancel")
    assert not scene.mid.open_pulls and not scene.app.open_pulls

    scene.say(pull, "/lockstep open")
    (ours,) = scene.mid.open_pulls
    ours.commit({"src/Mid.jl": mid("new")["src/Mid.jl"]})
    scene.bot()
    assert "2 of 2 lockstep PRs passing" in scene.headline(pull)
    assert scene.state(pull) == "success"


def test_the_rollout_of_a_fork_waits_for_each_approval(scene):
    pull = scene.propose("2.0.0", fork=True)
    scene.say(pull, "/lockstep open")
    assert len(scene.mid.open_pulls) == 1
    jobs = len(scene.pretend.jobs)
    pull.commit(source(NEW))
    scene.bot()
    scene.pretend.states(scene.world)
    assert len(scene.pretend.jobs) == jobs and scene.state(pull) == "pending"
    assert "0 of 2 lockstep PRs passing" in scene.say(pull, "/lockstep test")


def test_a_dependents_adopted_fork_is_approved_where_no_bot_is_installed(scene):
    scene.base.commit(package("Base1", "2.0.0", code=NEW))
    scene.base.register()
    fork = scene.mid.fork("stranger")
    fork.commit(mid("new", "2"), branch="adapt")
    theirs = scene.mid.open_pull("adapt", head_repo=fork, by="stranger")
    scene.mid.set_check(theirs.head_sha)
    assert scene.pretend.states(scene.world, "start", "Base1@2.0.0")["Mid.jl"] == "unknown"
    theirs.comment("/lockstep test")
    scene.bot()
    assert scene.pretend.states(scene.world)["Mid.jl"] == "ready"


def test_bisect_names_the_commit(scene):
    pull = scene.propose()
    pull.commit({"src/a.jl": "1"})
    culprit = pull.commit(source(NEW), message="Rename old")
    pull.commit({"src/b.jl": "1"})
    assert f"is {culprit} (`Rename old`)." in scene.say(pull, "/lockstep bisect")
    scene.assert_quiet()


def test_remote_jobs_fill_in_and_are_stopped_when_they_are_of_no_more_use(scene, monkeypatch):
    def candidates():
        return [run for run in scene.github.held if "baseline" not in run.job.label]

    scene.go_remote(monkeypatch)
    pull = scene.propose()
    scene.event(pull)
    assert scene.headline(pull) == "**Testing 2 dependents; 0 done.**"
    scene.assert_quiet()
    finish(run for run in scene.github.held if run.job.label.startswith("Mid"))
    scene.bot()
    assert scene.headline(pull) == "**Testing 2 dependents; 1 done.**"

    (outdated,) = candidates()
    pull.commit(source(OLD + "\n"))
    scene.bot()
    assert outdated.outcome == "cancelled" and candidates()
    assert scene.say(pull, "/lockstep cancel").startswith("**Cancelled")
    assert not candidates() and scene.state(pull) == "error"
    scene.assert_quiet()

    scene.say(pull, "/lockstep test")
    assert candidates()
    pull.close()
    scene.bot()
    assert not candidates() and scene.headline(pull).startswith("**Closed before")
    scene.assert_quiet()
    assert not scene.pretend.jobs


def test_a_failure_is_shown_while_its_rerun_is_out(scene, monkeypatch):
    scene.go_remote(monkeypatch)
    pull = scene.propose(code=NEW)
    scene.event(pull)
    finish(scene.github.held)
    scene.bot()
    assert scene.headline(pull) == "**Testing 2 dependents; 0 done; 2 failing, unconfirmed.**"
    assert "is failing, unconfirmed. It passes without the bump." in scene.answer(pull)
    assert scene.state(pull) == "pending"
    finish(scene.github.held)
    scene.bot()
    assert scene.state(pull) == "failure" and "unconfirmed" not in scene.answer(pull)


def test_waiting_brings_buildkites_results_to_the_comment(scene, buildkite, monkeypatch):
    scene.world.manifest["runners"] = {"local": {"kind": "buildkite", "organization": "toys"}}
    pull = scene.propose()
    monkeypatch.setattr("lockstep.bot.bot.sleep", lambda _: finish(buildkite.held))
    scene.event(pull, None, "--wait")
    assert scene.state(pull) == "success" and len(buildkite.runs) == 4


def test_a_runner_that_is_not_set_up_is_named_on_the_pull_request(scene, monkeypatch):
    monkeypatch.setenv("LOCKSTEP_REMOTE_ONLY", "true")
    pull = scene.propose()
    scene.event(pull, None, "--wait", code=3)
    assert "lockstep-job.yml" in scene.answer(pull) and not scene.pretend.jobs
    del scene.world.manifest["install"]
    scene.bot(code=2)
    assert "from which to install" in scene.answer(pull) and scene.state(pull) == "error"
    scene.github.log.clear()
    scene.bot(code=2)
    assert not scene.github.writes


def test_the_comment_is_kept_under_another_token_and_made_again_if_deleted(scene, monkeypatch):
    pull = scene.propose()
    with monkeypatch.context() as patch:
        patch.setenv("LOCKSTEP_TOKEN", scene.github.actions_token(scene.base))
        scene.event(pull)
    scene.say(pull, "/lockstep help")
    assert [each.author for each in pull.comments] == ["github-actions[bot]", "maintainer"]
    del pull.comments[0]
    assert scene.say(pull, "/lockstep test").startswith("**Passes")


@pytest.mark.parametrize("landed", [False, True])
@pytest.mark.parametrize(
    "write", ["issues/create-comment", "repos/create-commit-status", "issues/update-comment"]
)
def test_an_interrupted_pass_is_finished_by_the_next(scene, write, landed):
    pull = scene.propose()
    scene.github.faults.fail_write(operation=write, landed=landed, stay_down=True)
    scene.event(pull, code=3)
    scene.github.faults.reset()
    scene.pretend.later += 600
    scene.bot()
    assert scene.headline(pull).startswith("**Passes") and scene.state(pull) == "success"
    scene.assert_quiet()


@pytest.mark.julia(precompiles=False)
def test_passes_that_race_make_one_comment_and_send_each_job_once(scene, monkeypatch):
    scene.go_remote(monkeypatch)
    pull, manifest = scene.propose(), scene.world.save()
    pull.comment("/lockstep test")
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: lockstep("bot", "--manifest", manifest), range(3)))
    assert [run.code for run in runs] == [0, 0, 0], runs
    assert len(pull.comments) == 2 and len(scene.github.runs) == 4
    finish(scene.github.held)
    scene.bot()
    assert scene.state(pull) == "success"


def test_the_command_line(scene, monkeypatch):
    pull, path = scene.propose(), scene.world.root / "event.json"
    (row,) = scene.bot(pull.url, "--json").json["pulls"]
    assert (row["url"], row["state"]) == (pull.url, "success")
    assert "not a pull request's URL" in scene.bot("12", code=2).err
    for text in ("{", "[]", json.dumps({"repository": None})):
        path.write_text(text)
        assert "not the JSON of a GitHub event" in scene.bot("--event", path, code=2).err
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    del scene.world.manifest["control"]
    assert "no `control`" in scene.bot(code=2).err


def test_an_accepted_verdict_does_not_hold_back_the_status_and_hides_no_new_failure(scene):
    scene.world.manifest["accept"] = ["already-red"]
    scene.app.commit({"test/runtests.jl": "@test false"})
    pull = scene.propose()
    scene.event(pull)
    assert scene.state(pull) == "success"
    pull.commit(package("Base1", "1.1.0", code=NEW))
    scene.event(pull)
    assert scene.state(pull) == "failure"
