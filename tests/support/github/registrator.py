"""Registrator and AutoMerge. What lockstep matches on is worded as their sources word it."""

import re
import tomllib

from tests.support.github.model import WORKFLOW_LOGIN

LOGIN = "JuliaRegistrator"


class Registrator:
    def __init__(self, github):
        self.registry = github.create("General", owner="JuliaRegistries", writable=False)
        self.handled = set()  # the ids of requests
        self.proposed = {}  # by the registry's pull request: repository, subdirectory and commit

    def requests(self, repo):
        """Those not handled yet, oldest first, each with its commit."""
        found = [
            (sha, each)
            for sha, comments in repo.commit_comments.items()
            for each in comments
            if each.body.startswith(f"@{LOGIN} register") and each.id not in self.handled
        ]
        return sorted(found, key=lambda each: each[1].id)

    def ignore(self, repo):
        """Takes the oldest request, and says nothing."""
        sha, request = self.requests(repo)[0]
        self.handled.add(request.id)
        return sha, request

    def say(self, repo, text):
        repo.comment_on_commit(self.ignore(repo)[0], text, LOGIN)

    def refuse(self, repo, why):
        self.say(repo, f"Error while trying to register: {why}")

    def accept(self, repo):
        """Gives the registry's pull request, unless the request's author may not register."""
        sha, request = self.requests(repo)[0]
        if request.author != WORKFLOW_LOGIN and request.author not in repo.rights:
            return self.refuse(repo, f"**Register Failed**\n@{request.author} is no member.")
        subdir = "".join(re.findall(r"^.* subdir=(\S+)", request.body))
        project = tomllib.loads(repo.show(f"{subdir}/Project.toml".lstrip("/"), sha))
        name, version = project["name"], f"v{project['version']}"
        branch = f"registrator-{name}-{version}"
        self.registry.commit({name: f"{version} {sha}"}, branch=branch, by=LOGIN)
        known = [each for each in self.registry.open_pulls if each.branch == branch]
        title = f"New version: {name} {version}"
        (pull,) = known or [self.registry.open_pull(branch, title, by=LOGIN)]
        self.proposed[pull] = repo, subdir, sha
        tag = f"{subdir.rpartition('/')[2]}-{version}".lstrip("-")
        self.say(
            repo,
            f"Registration pull request {'updated' if known else 'created'}: "
            f"[JuliaRegistries/General/{pull.number}]({pull.url})\n\n### Tagging\n\n"
            f'```\ngit tag -a {tag} -m "…" {sha}\ngit push origin {tag}\n```\n',
        )
        return pull

    def hold(self, pull, *unmet):
        """AutoMerge finds guidelines unmet."""
        self.registry.set_status(pull.head_sha, "failure", "automerge/decision")
        reasons = "".join(f"- {each}\n" for each in unmet)
        heading = "## 1. [AutoMerge Guidelines](…) which are not met ❌"
        pull.comment(
            f"Hello.\n\n{heading}\n\n{reasons}\n## 2. What next\n\n…", "github-actions[bot]"
        )
