"""lockstep as a guest: other people's pull requests, commits, edits and answers."""

import pytest

from lockstep.forge.objects import EMAIL, NAME
from lockstep.rollout.commits import PIN, UNPIN
from tests.support.github.model import BOT
from tests.support.hosted import BRANCH, project_of, subjects
from tests.support.scenes import NEW, OLD, mid
from tests.support.world import package

pytestmark = pytest.mark.slow


def bump_by(repo, author, branch, fork=False):
    source = repo.fork(author) if fork else repo
    source.commit(mid(bound="1, 2"), branch=branch, by=author)
    return repo.open_pull(branch, by=author, head_repo=source)


def test_a_pull_that_makes_the_bump_is_adopted_and_left_alone(hosted):
    middle = hosted.pair()
    middle.commit({"NEWS.md": "Unrelated."}, branch="news")
    middle.open_pull("news")
    theirs = bump_by(middle, "dependabot[bot]", "dependabot/julia/Base1-2")
    hosted.green(middle)
    assert hosted.run("start", hosted.release()) == {"Mid": "ready"}
    assert hosted.row(middle)["pull"] == theirs.url
    theirs.close()
    assert hosted.run() == {"Mid": "declined"}
    theirs.reopen()
    theirs.merge("squash")
    hosted.green(middle)
    assert hosted.run() == {"Mid": "confirmed"} and not hosted.github.writes


def test_a_strangers_fork_is_adopted_but_not_run_and_cannot_veto(hosted):
    middle = hosted.pair()
    theirs = bump_by(middle, "stranger", "bump", fork=True)
    assert hosted.run("start", hosted.release()) == {"Mid": "unknown"}
    assert theirs.url in hosted.row(middle)["reason"]
    assert not (hosted.pretend.jobs or hosted.github.writes)
    theirs.close()
    hosted.run()
    theirs.reopen()
    hosted.run()
    assert [(each.author, each.state) for each in middle.pulls] == [
        ("stranger", "open"),
        (BOT, "open"),
    ]


def test_a_forks_later_push_is_not_run_until_someone_names_it_again(hosted):
    middle, fork = hosted.pair(), hosted.base.fork("stranger")
    fork.commit(package("Base1", "2.0.0", code=OLD), branch="next")
    upstream = hosted.base.open_pull("next", head_repo=fork, by="stranger")
    assert hosted.run("start", upstream.url) == {"Mid": "awaiting-upstream-merge"}
    head = upstream.commit({"src/more.jl": "more() = 1"})
    assert hosted.is_quiet() and upstream.url in hosted.row(middle)["reason"]
    hosted.run("start", upstream.url)
    assert f'url = "{fork.url}", rev = "{head}"' in project_of(middle.pulls[0])


@pytest.mark.parametrize("side", ["upstream", "dependent"])
def test_depends_on_pairs_two_pulls(hosted, side):
    middle = hosted.pair()
    upstream = hosted.propose("1.1.0")
    middle.commit(mid("new", "1.1"), branch="follow")
    theirs = middle.open_pull("follow")
    namer, named = (upstream, theirs) if side == "upstream" else (theirs, upstream)
    namer.edit(namer.title, f"Renames old.\r\n\r\nDepends-On: {named.url}\r\n")
    assert hosted.run("start", upstream.url) == {"Mid": "awaiting-upstream-merge"}
    assert (hosted.row(middle)["pull"], middle.pulls) == (theirs.url, [theirs])


def test_a_paired_branch_that_has_a_pull_is_adopted_and_told_its_floor(hosted):
    middle = hosted.pair()
    middle.commit(mid("new"), branch="fix")
    theirs = middle.open_pull("fix")
    hosted.run("start", hosted.release("1.1.0", NEW), "--pair", "Mid=fix")
    assert middle.pulls == [theirs]
    assert hosted.row(middle)["next"] == 'Set `Base1 = "1.1"` in Project.toml.'


def test_an_absorbed_pull_is_closed_with_a_link_but_only_once(hosted):
    middle = hosted.pair()
    upstream = hosted.propose(code=OLD)
    hosted.run("start", upstream.url)
    (ours,) = middle.pulls
    middle.set_branch("port", ours.head_sha)
    middle.commit({"NEWS.md": "Ported."}, branch="port")
    theirs = middle.open_pull("port")

    hosted.run()
    (comment,) = ours.comments
    assert ours.state == "closed" and theirs.url in comment.body
    ours.reopen()
    assert hosted.is_quiet()

    upstream.merge()
    hosted.base.register()
    hosted.green(middle)
    assert hosted.run() == {"Mid": "needs-adaptation"}
    assert "still pins Base1" in hosted.row(middle)["reason"]


def test_a_closed_or_reverted_pull_is_an_answer(hosted):
    middle = hosted.pair()
    hosted.run("start", hosted.release())
    (pull,) = middle.pulls
    pull.close()
    middle.commit({"src/more.jl": "more() = 1"})
    assert hosted.is_quiet() and hosted.row(middle)["state"] == "declined"

    pull.reopen()
    pull.merge("squash")
    middle.commit(mid(), message="Revert")
    assert hosted.is_quiet() and "reverted" in hosted.row(middle)["reason"]

    middle.commit(mid(bound="2"))
    hosted.green(middle)
    assert hosted.run() == {"Mid": "confirmed"}


def test_a_pull_is_withdrawn_when_main_has_gone_past_the_bump(hosted):
    middle, _ = hosted.pair(), hosted.add("Other", {"Base1": "1"})
    hosted.run("start", hosted.release())
    hosted.release("3.0.0")
    middle.commit(mid(bound="3"))
    assert hosted.run()["Mid"] == "superseded"
    assert not middle.open_pulls and BRANCH not in middle.branches
    assert hosted.is_quiet() and not [r for r in hosted.github.requests if "Mid.jl" in r.path]


def test_an_early_merge_leaks_its_pin_and_is_not_confirmed(hosted):
    middle = hosted.pair()
    upstream = hosted.propose(code=OLD)
    hosted.run("start", upstream.url)
    (pull,) = middle.pulls
    pull.draft = False
    upstream.commit({"src/more.jl": "more() = 1"})
    hosted.run()
    assert not pull.draft and upstream.head_sha in project_of(pull)

    pull.merge()
    upstream.merge()
    hosted.base.register()
    hosted.green(middle)
    assert hosted.run() == {"Mid": "merged"}
    assert "leaked" in hosted.row(middle)["reason"] and middle.pulls == [pull]
    middle.commit(mid(bound="1, 2"))
    hosted.green(middle)
    assert hosted.run() == {"Mid": "confirmed"}


def test_a_persons_title_text_and_draft_survive_a_rebase(hosted):
    middle = hosted.pair()
    hosted.settings(middle)["merge"] = "squash"
    hosted.run("start", hosted.release())
    (pull,) = middle.pulls
    title, essay = "Bump compat for Base1 2, at last", "Mine. " * 10_400
    pull.edit(title, f"{essay}\n{pull.body}\nAlso mine.".replace("\n", "\r\n"))
    pull.draft = True
    moved = middle.commit({"NEWS.md": "Moved on."})

    hosted.run()
    assert middle.log(pull.head_sha)[1].sha == moved
    assert pull.title == title and pull.body.startswith(essay) and pull.body.endswith("Also mine.")
    hosted.green(middle)
    assert hosted.is_quiet() and (pull.draft, pull.state) == (True, "open")


def test_pins_are_dropped_from_a_branch_that_a_person_has_rebased(hosted):
    middle = hosted.pair()
    upstream = hosted.propose(code=OLD)
    hosted.run("start", upstream.url)
    (pull,) = middle.pulls
    middle.commit({"NEWS.md": "Moved on."})
    rebased = middle.bare.merged(middle.head, pull.head_sha, "rebase", "", (NAME, EMAIL))
    middle.set_branch(BRANCH, rebased)
    upstream.merge()
    hosted.base.register()
    hosted.run()
    assert subjects(pull) == ["Bump compat for Base1", PIN, UNPIN]
    assert middle.log(pull.head_sha)[1].sha == rebased
    assert "sources" not in project_of(pull) and not pull.draft


def test_a_commit_that_arrives_during_the_jobs_is_not_pushed_over(hosted):
    middle = hosted.pair()
    hosted.run("start", hosted.release())
    (pull,), theirs, answer = middle.pulls, [], hosted.pretend.answer

    def push_meanwhile(job):
        theirs[:] = theirs or [pull.commit({"MINE.md": "Mine."})]
        return answer(job)

    hosted.pretend.answer = push_meanwhile
    middle.commit({"NEWS.md": "Moved on."})
    hosted.run()
    assert [pull.head_sha] == theirs


def test_a_pull_that_stops_passing_is_a_draft_again(hosted):
    middle = hosted.pair()
    hosted.run("start", hosted.release())
    (pull,) = middle.pulls
    pull.commit(mid("gone", "1, 2"))
    assert hosted.run() == {"Mid": "needs-adaptation"} and pull.draft
    pull.commit(mid(bound="1, 2") | {"NEWS.md": "Repaired."})
    hosted.run()
    assert not pull.draft


def test_one_sync_opens_no_more_than_its_cap_and_says_so(hosted):
    middle, other = hosted.pair(), hosted.add("Other", {"Base1": "1"})
    hosted.world.manifest["max_pulls"] = 1
    hosted.run("start", hosted.release())
    assert (len(middle.pulls), other.pulls, list(other.branches)) == (1, [], ["main"])
    assert "max_pulls" in hosted.row(other)["reason"]
    hosted.run()
    assert len(other.pulls) == 1 and "max_pulls" not in hosted.row(other)["reason"]


def test_a_fork_is_used_without_push_rights_and_two_tokens_make_one_pull(hosted, monkeypatch):
    middle, app = hosted.chain(writable=False)
    hosted.run("start", hosted.release())
    (pull,) = middle.pulls
    assert (pull.head_repo.owner, list(middle.branches)) == (BOT, ["main"])
    # App's branch was pushed once, with a pin that could be fetched.
    assert f'url = "{pull.head_repo.url}", rev = "{pull.head_sha}"' in project_of(app.pulls[0])
    assert sum("App.jl" in r.path for r in hosted.github.writes if r.operation == "git/push") == 1
    monkeypatch.setenv("LOCKSTEP_TOKEN", hosted.github.token("maintainer"))
    assert hosted.is_quiet()


def test_an_app_and_a_token_serve_their_own_owners(hosted, monkeypatch):
    middle, other = hosted.pair(), hosted.add("Other", {"Base1": "1"}, owner="Julia-Far")
    tokens = hosted.github.install_app("JuliaToy")
    tokens["LOCKSTEP_TOKEN_JULIA_FAR"] = hosted.github.token(BOT, owner="Julia-Far")
    monkeypatch.delenv("LOCKSTEP_TOKEN")
    for name, value in tokens.items():
        monkeypatch.setenv(name, value)
    hosted.run("start", hosted.release())
    assert [each.author for each in middle.pulls + other.pulls] == ["lockstep-app[bot]", BOT]


def test_cancel_cleans_up_only_what_lockstep_made(hosted):
    middle, other = hosted.pair(), hosted.add("Other", {"Base1": "1"})
    control = hosted.control()
    forged = control.open_issue("Mine", "<!-- lockstep: rollout base1-2 -->", by="stranger")
    hosted.run("start", hosted.release())
    _, issue = control.issues
    issue.edit(issue.title, f"Notes.\n\n{issue.body}")
    theirs = other.pulls[0].commit({"NEWS.md": "Mine."})

    hosted.run("cancel", "base1-2")
    assert (middle.pulls[0].state, list(middle.branches)) == ("closed", ["main"])
    assert (other.pulls[0].state, other.branches[BRANCH]) == ("open", theirs)
    assert issue.state == "closed" and issue.body.startswith("Notes.") and "cancelled" in issue.body
    assert (forged.state, forged.body) == ("open", "<!-- lockstep: rollout base1-2 -->")


def test_a_rollout_that_is_cancelled_during_its_jobs_opens_nothing(hosted):
    middle, answer = hosted.pair(), hosted.pretend.answer

    def cancel_meanwhile(job):
        hosted.pretend.answer = answer
        assert hosted.world.run("cancel", "base1-2").code == 0
        return answer(job)

    hosted.pretend.answer = cancel_meanwhile
    hosted.run("start", hosted.release())
    assert hosted.last["ended"] == "cancelled" and list(middle.branches) == ["main"]


def test_a_closed_upstream_pull_stops_the_rollout_without_a_write(hosted):
    hosted.pair()
    upstream = hosted.propose(code=OLD)
    hosted.run("start", upstream.url)
    upstream.commit(package("Base1", "2.0.0", code=NEW))
    upstream.close()
    assert hosted.is_quiet() and "lockstep cancel" in hosted.row(hosted.mid)["next"]
