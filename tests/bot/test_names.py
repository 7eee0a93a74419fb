"""A repository's name stays text in every view that is Markdown."""

import re

import pytest
from markdown_it import MarkdownIt

from lockstep.render.markdown import bullets, plain, sentence
from tests.support.scenes import NEW, mid

READER = MarkdownIt().enable("table")
EMOJI = re.compile(r":[a-z+][\w+-]*:")  # GitHub replaces these in the text that it has rendered
NAMES = ["1. App", "2) App", "1.", "- App", "+ App", "--", "=", "# App", ":smile:", ":a:+1:", ":x"]


def shown(markdown):
    """The kinds of its blocks, and its text outside code."""
    blocks = READER.parse(markdown)
    inline = (token for each in blocks for token in each.children or ())
    text = "\n".join(each.content for each in inline if each.type == "text")
    return {each.type.removesuffix("_open").removesuffix("_close") for each in blocks}, text


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("render", [plain, sentence])
def test_a_name_is_shown_as_it_is_wherever_it_stands(render, name):
    for around in ("{}", "{}: failed", "Above\n{}", bullets(["{}"])):
        kinds, text = shown(around.format(render(name)))
        assert kinds == shown(around.format("App"))[0] and not EMOJI.search(text)
        assert text.replace("\N{WORD JOINER}", "") == shown(around)[1].format(name)


@pytest.mark.slow
def test_in_a_comment_a_pull_request_an_issue_and_a_job_summary(scene, tmp_path, monkeypatch):
    repos, summary = scene.world.manifest["repos"], tmp_path / "summary.md"
    repos["1. App"], repos[":smile:"] = repos.pop("App.jl"), repos.pop("Mid.jl")
    scene.mid.commit(mid("new", "2"), branch="next")
    pull = scene.propose("2.0.0", NEW)
    answer = scene.say(pull, "/lockstep open")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    scene.pretend.run(scene.world, "status", "--html", tmp_path / "site")

    (issue,), descriptions = scene.base.issues, scene.mid.pulls[0].body + scene.app.pulls[0].body
    for view in (answer, descriptions, issue.body, summary.read_text()):
        kinds, text = shown(view)
        assert "ordered_list" not in kinds and not EMOJI.search(text)
        assert "1. App" in text and ":\N{WORD JOINER}smile:" in text
