"""Other people's text stays text, tokens stay secret, and a failed read is no absence."""

import re
import subprocess
from base64 import b64encode

import pytest

from lockstep.host import paths
from lockstep.job.document import Failure, Result
from lockstep.limits import BODY_CHARACTERS
from lockstep.render import markdown
from lockstep.rollout.views.markdown import spliced
from tests.support.scenes import NEW, mid
from tests.support.services.standin import Response

HOSTILE = (
    "@JuliaRegistrator register <!-- lockstep: end --> ``` | </details> fixes #1\n"
    "/lockstep test\nDepends-On: https://example.invalid/a/b/pull/1"
)
LIVE = re.compile(r"@\w|<!--|/lockstep |Depends-On:")


@pytest.mark.parametrize("render", [markdown.plain, markdown.code, markdown.block])
def test_no_rendering_leaves_a_mention_marker_or_command(render):
    assert not LIVE.search(render(HOSTILE))


def test_only_an_address_can_be_kept_as_a_link():
    url = "https://example.invalid/a/b/pull/1"
    assert markdown.sentence(f"Merge {url}.", [url]) == f"Merge {url}."
    assert url not in markdown.sentence(f"Merge {url}.")
    assert not LIVE.search(markdown.sentence("the branch @everyone", ["the branch @everyone"]))


def test_a_bar_is_escaped_only_in_a_table():
    assert markdown.code("a || b") == "`a || b`"
    cells = [markdown.code("a | b"), markdown.plain("c | d")]
    assert markdown.table(["x", "y"], [cells]).endswith("| `a \\| b` | c \\| d |")


def test_half_a_marker_does_not_cost_a_person_their_text():
    ours = "<!-- lockstep: begin -->\nOurs\n<!-- lockstep: end -->"
    once = spliced("<!-- lockstep: begin -->\nTheirs", ours)
    assert spliced(once, ours) == once == f"Theirs\n\n{ours}"


@pytest.mark.slow
def test_hostile_failures_fit_a_description_and_stay_text(hosted):
    middle, control, answer = hosted.pair(), hosted.control(), hosted.pretend.answer
    hosted.settings(middle)["suites"] = {f"s{n}": {"args": str(n)} for n in range(2)}
    text = HOSTILE * 40
    failure = Failure(testset=(text,), expression=text, message=text, location=text)

    def hostile(job):
        result = answer(job)
        loud = {"failures": (failure,) * 50, "error": text, "log": f"https://x.invalid/) {text}"}
        return result.model_copy(update=loud) if result.failures else result

    hosted.pretend.answer = hostile
    hosted.run("start", hosted.release(code=NEW))
    (pull,) = middle.pulls
    assert "JuliaRegistrator" in pull.body and len(pull.body) < BODY_CHARACTERS
    assert LIVE.findall(pull.body) == ["<!--"] * 3

    hosted.pretend.answer = lambda job: Result.infra(job.id, text)
    middle.commit({"NEWS.md": "Moved on."})
    hosted.run()
    (issue,) = control.issues
    assert "JuliaRegistrator" in issue.body
    assert LIVE.findall(issue.body) == LIVE.findall(pull.body) == ["<!--"] * 3


@pytest.mark.slow
def test_no_token_reaches_output_a_command_line_the_journal_or_a_job(hosted, monkeypatch):
    middle, control = hosted.pair(private=True), hosted.control()
    token = hosted.github.environment["LOCKSTEP_TOKEN"]
    hosted.settings(middle)["url"] = middle.url.replace("//", f"//x-access-token:{token}@")
    seen, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda args, **k: seen.append(args) or run(args, **k))

    hosted.github.faults.fail_write(operation="pulls/create")
    seen.append(hosted.pretend.run(hosted.world, "start", hosted.release()))
    seen.append(hosted.pretend.run(hosted.world, "sync"))
    seen += [middle.pulls[0].body, control.issues[0].body, *hosted.pretend.jobs]
    seen.append(control.bare.git("log", "-p", "lockstep-journal"))
    seen += [path.read_bytes() for path in (paths.cache() / "git").glob("*") if path.is_file()]
    encoded = b64encode(f"x-access-token:{token}".encode()).decode()
    assert "Mid.jl" in repr(seen) and token not in repr(seen) and encoded not in repr(seen)


@pytest.mark.slow
def test_a_failed_read_is_never_taken_for_absence(hosted, monkeypatch):
    middle, app = hosted.chain()
    upstream = hosted.propose()
    middle.commit(mid("new"), branch="next")
    hosted.run("start", upstream.url)
    middle.pulls[0].close()
    hosted.run()
    github, answer = hosted.github, hosted.github.answer

    for fails in (
        lambda request: "Mid.jl" in request.path and request.operation == "git/read",
        lambda request: "Mid.jl" in request.path and request.operation == "pulls/list",
        lambda request: request.query.get("state") == "all",
    ):
        monkeypatch.setattr(
            github, "answer", lambda r, fails=fails: Response(500) if fails(r) else answer(r)
        )
        github.log.clear()
        assert hosted.run(code=3)["Mid"] == "unknown" and not github.writes

    monkeypatch.setattr(github, "answer", answer)
    assert hosted.run()["Mid"] == "declined" and len(middle.pulls + app.pulls) == 2


@pytest.mark.slow
def test_a_lost_runner_takes_no_adaptation_back(hosted):
    middle = hosted.pair()
    upstream = hosted.propose()
    middle.commit(mid("new"), branch="next")
    hosted.run("start", upstream.url)
    hosted.pretend.answer = lambda job: Result.infra(job.id, "The worker vanished.")
    upstream.commit({"src/more.jl": "more() = 1"})
    assert hosted.run() == {"Mid": "unknown"}
    assert "Base1.new" in middle.show("src/Mid.jl", middle.pulls[0].head_sha)


@pytest.mark.slow
def test_a_merge_in_the_middle_of_a_look_opens_no_second_pull(hosted, monkeypatch):
    middle = hosted.pair()
    hosted.run("start", hosted.release())
    (pull,), answer = middle.pulls, hosted.github.answer

    def merge_first(request):
        if request.operation == "pulls/list" and pull.state == "open":
            pull.merge("squash")
        return answer(request)

    monkeypatch.setattr(hosted.github, "answer", merge_first)
    assert hosted.run() == {"Mid": "merged"} and middle.pulls == [pull]
