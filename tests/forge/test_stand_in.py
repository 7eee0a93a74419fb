"""The stand-in is only worth testing against if it refuses, and notices, what it should."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from lockstep.errors import Unavailable
from lockstep.forge.github import GitHub
from tests.conftest import KEPT
from tests.support import workflows
from tests.support.github import rest, shapes
from tests.support.world import package


@pytest.mark.parametrize("body", [{"title": "Misspelt", "bdoy": ""}, {"title": []}, {"body": ""}])
def test_a_request_outside_the_description_is_a_violation(github, body):
    repo = github.create("Mid.jl")
    with pytest.raises(Unavailable):
        GitHub.from_environment().api.write("POST", repo.url, "/issues", **body)
    assert github.violations.pop() and not repo.issues


@pytest.mark.parametrize("reply", [{"default_branch": 1}, {"defualt_branch": "main"}])
def test_a_reply_outside_the_description_is_a_violation(github, monkeypatch, reply):
    monkeypatch.setitem(rest.HANDLERS, "repos/get", (lambda call: reply, 200))
    with pytest.raises(Unavailable):
        GitHub.from_environment().api.get(github.create("Mid.jl").url)
    assert "_branch" in github.violations.pop()


def test_graphql_outside_the_schema_is_a_violation(github):
    with pytest.raises(Unavailable):
        GitHub.from_environment().api.graphql(
            github.create("Mid.jl").url, "query { viewer { lgoin } }"
        )
    assert "lgoin" in github.violations.pop()


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ({"checks": ["gpu"]}, "is expected"),
        ({"reviews": True}, "review"),
        ({"queue": True}, "queue"),
    ],
)
def test_it_refuses_a_merge_that_breaks_a_rule(github, rules, said):
    repo, forge = github.create("Mid.jl"), GitHub.from_environment()
    repo.commit({"a": "1"}, branch="one")
    repo.protect(**rules)
    with pytest.raises(Unavailable, match=f"405: .*{said}"):
        forge.merge(forge.pull(repo.url, repo.open_pull("one").number), "merge")


def test_it_sets_the_traps_that_github_sets(github):
    repo, api = github.create("Mid.jl"), GitHub.from_environment().api
    repo.commit({"a": "1"}, branch="one")
    repo.open_pull("one")
    (listed,) = api.get(repo.url, "/pulls", head="another")
    assert listed["merge_commit_sha"] and not listed["merged_at"]
    assert api.get(repo.url, "/commits/main/status")["state"] == "pending"


def test_a_world_repository_is_hosted_and_stays_in_step(github, world):
    world.add("Mid")
    mid = github.host(world, "Mid.jl", owner="Toys")
    assert world.manifest["repos"]["Mid.jl"]["url"] == f"{github.url}/Toys/Mid.jl"
    world.commit("Mid.jl", package("Mid", "1.1.0"), branch="release")
    mid.push("release")
    mid.open_pull("release").merge("squash")
    mid.register()
    assert "1.1.0" in (world.registry / "Mid/Versions.toml").read_text()


@pytest.mark.slow
def test_it_starts_by_hand(world, monkeypatch):
    monkeypatch.setenv("LOCKSTEP_TEST_CACHE", str(KEPT))
    world.add("Mid")
    command = [sys.executable, "-m", "tests.support.github", world.path("Mid.jl")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = [process.stdout.readline().strip() for _ in range(5)]
            api = lines[3].removeprefix("export GITHUB_API_URL=")
            assert requests.get(f"{api}/repos/JuliaToy/Mid.jl").json()["default_branch"] == "main"
        finally:
            process.terminate()  # SIGINT is ignored where the tests run in the background


ANSWERING = """\
on: issue_comment
jobs:
  answer:
    runs-on: ubuntu-latest
    steps:
      - env:
          GITHUB_TOKEN: ${{ github.token }}
          REPO: ${{ github.server_url }}/${{ github.event.repository.full_name }}
          SAID: ${{ github.event.comment.body }}
        shell: python3 {0}
        run: |
          import os
          from lockstep.forge.github import GitHub
          GitHub.from_environment().comment(os.environ["REPO"], 1, os.environ["SAID"].upper())
"""


@pytest.mark.slow
def test_a_workflow_under_act_reaches_it(github, tmp_path):
    repo = github.create("Mid.jl")
    issue = repo.open_issue("Hello")
    (tmp_path / "answer.yml").write_text(ANSWERING)
    acted = workflows.act(
        tmp_path / "answer.yml",
        "issue_comment",
        shapes.event("created", issue, issue.comment("hello")),
        tmp_path,
        env={"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        secrets={"GITHUB_TOKEN": github.actions_token(repo)},
    )
    answer = issue.comments[-1]
    assert (answer.author, answer.body) == ("github-actions[bot]", "HELLO"), acted.output
