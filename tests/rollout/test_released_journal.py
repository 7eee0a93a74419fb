"""Rollouts that the released lockstep left in mid-flight go on to their end.

The sample is all that the GitHub stand-in held after lockstep 0.1.0 (commit 290481a) had run
against it: the repositories, the journal among them, pull requests, issues and comments. The
rollout of Util 2 has merged Mid and asked Registrator. That of Base1 2 has two pinned drafts.
"""

import json
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.github.registrator import Registrator
from tests.support.github.server import GitHubStandIn
from tests.support.hosted import Hosted
from tests.support.world import git, write

SAMPLE = json.loads((Path(__file__).parent / "mid-flight-0.1.0.json").read_text())


def restore(github, world, name, held):
    repo = github.create(name, {})
    repo.bare.git("fast-import", "--quiet", stdin=held["fast-export"].encode())
    for item in held["numbered"]:
        if "branch" not in item:
            repo.open_issue(item["title"], item["body"], item["by"])
            continue
        pull = repo.open_pull(
            item["branch"], item["title"], item["body"], by=item["by"], draft=item["draft"]
        )
        pull.state, pull.merge_sha = item["state"], item["merge_sha"]
    for sha, body, author in held["commit_comments"]:
        repo.comment_on_commit(sha, body, author)
    repo.world = world
    git(world.root, "clone", repo.bare.path, world.path(name))
    return repo


@pytest.mark.slow
def test_it_goes_on_to_confirmed(world, pretend, tmp_path, monkeypatch):
    # Pins and the journal's keys hold the server's address, so it has to be the same.
    with GitHubStandIn(tmp_path / "github", urlsplit(SAMPLE["url"]).port) as github:
        for name, value in github.environment.items():
            monkeypatch.setenv(name, value)
        write(world.registry, SAMPLE["registry"])
        base, util, mid, app, control = (
            restore(github, world, *e) for e in SAMPLE["repos"].items()
        )
        world.manifest["control"] = control.url
        world.manifest["repos"] = {each.name: each.url for each in (base, util)} | {
            each.name: {"url": each.url, "merge": "squash", "register": True} for each in (mid, app)
        }
        hosted, registrator = Hosted(world, github, pretend), Registrator(github)
        assert [each.draft for each in mid.open_pulls + app.open_pulls] == [True, True]
        base.pulls[0].merge()
        base.register()

        for _ in range(12):
            for repo in (mid, app):
                for sha, _ in registrator.requests(repo):
                    registrator.accept(repo)
                    repo.register(rev=sha)
            hosted.green(mid, app)
            hosted.run()
            if all(each.state == "closed" for each in control.issues):
                break

        rollouts = pretend.run(world, "status", "--json").json["rollouts"]
        assert [(each["name"], each["ended"]) for each in rollouts] == [
            ("util-2", "confirmed"),
            ("base1-2", "confirmed"),
        ]
        assert [each.state for each in mid.pulls + app.pulls] == ["merged"] * 3
        assert len(control.issues) == 2
        assert [each.title.partition(": ")[2] for each in registrator.proposed] == [
            *("Mid v1.0.1", "Mid v1.0.2", "App v1.0.1")
        ]
