"""The scenes of scenes.py on the GitHub stand-in, and what their maintainers do there."""

import re

from tests.support.scenes import NEW, OLD, mid
from tests.support.world import package

BRANCH = "lockstep/base1-2"


class Hosted:
    def __init__(self, world, github, pretend=None):
        """Without `pretend`, lockstep runs as a process, with real Julia."""
        self.world, self.github, self.pretend = world, github, pretend
        self.last = None  # the last rollout of the last command, as JSON

    def pair(self, **options):
        """Base1, and Mid that needs it. `options` are for hosting Mid."""
        self.world.add("Base1", code=OLD)
        self.world.commit("Mid.jl", mid())
        self.world.register("Mid.jl")
        self.base = self.github.host(self.world, "Base1.jl")
        self.mid = self.github.host(self.world, "Mid.jl", **options)
        return self.mid

    def add(self, name, deps, owner="JuliaToy", **options):
        self.world.add(name, deps=deps, **options)
        return self.github.host(self.world, f"{name}.jl", owner=owner)

    def chain(self, **options):
        self.pair(**options)
        self.app = self.add("App", {"Mid": "1", "Base1": "1"}, tests="@test App.Mid.f(1) == 2")
        return self.mid, self.app

    def control(self):
        repo = self.github.create("control")
        self.world.manifest["control"] = repo.url
        return repo

    def settings(self, repo):
        return self.world.manifest["repos"][repo.name]

    def propose(self, version="2.0.0", code=NEW, branch="next", **options):
        self.base.commit(package("Base1", version, code=code), branch=branch)
        return self.base.open_pull(branch, **options)

    def release(self, version="2.0.0", code=OLD):
        self.base.commit(package("Base1", version, code=code))
        self.base.register()
        return f"Base1@{version}"

    def publish(self, repo, version):
        text = re.sub(
            r'(?m)^version = ".*"', f'version = "{version}"', repo.show("Project.toml", repo.head)
        )
        repo.commit({"Project.toml": text})
        repo.register()

    def green(self, *repos):
        """Their own CI passes on every branch."""
        for repo in repos:
            for sha in [repo.head, *(pull.head_sha for pull in repo.open_pulls)]:
                repo.set_check(sha)

    def run(self, *command, code=0):
        """Each repository's state, by package."""
        args = *(command or ["sync"]), "--json"
        done = self.pretend.run(self.world, *args) if self.pretend else self.world.run(*args)
        self.last = done.json["rollouts"][-1]
        assert done.code == code, self.last["errors"]
        return {row["repo"].removesuffix(".jl"): row["state"] for row in self.last["repos"]}

    def row(self, repo):
        return next(row for row in self.last["repos"] if row["repo"] == repo.name)

    def is_quiet(self):
        """Whether another sync leaves GitHub and the runners alone."""
        self.github.log.clear()
        jobs = len(self.pretend.jobs)
        self.run()
        return not self.github.writes and len(self.pretend.jobs) == jobs


def subjects(pull):
    return [
        each.subject for each in pull.repo.log("--reverse", f"{pull.repo.head}..{pull.head_sha}")
    ]


def project_of(pull, path="Project.toml"):
    return pull.repo.show(path, pull.head_sha)
