"""A small ecosystem on the GitHub stand-in, with lockstep's real syncs, all in this process.

App needs Mid, and both need Base1. Mid needs Util too. Requests reach the stand-in by a call, not
over HTTP, and are not checked against GitHub's description: the other tests do that.
"""

import json
import shutil
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from types import SimpleNamespace
from urllib.parse import unquote

from lockstep.ecosystem import ecosystem, repository
from lockstep.ecosystem.manifest import Manifest
from lockstep.forge import address
from lockstep.forge.api import Api
from lockstep.forge.git import PushRejected, Store
from lockstep.forge.github import GitHub
from lockstep.host import paths
from lockstep.host.git import GitFailed
from lockstep.julia.compat import Compat
from lockstep.julia.project import Project, parse_project
from lockstep.julia.registry.package import Package
from lockstep.julia.registry.registries import Registries
from lockstep.resolver.resolver import Resolver
from lockstep.rollout import commits
from lockstep.rollout.sync import Sync, open_rollouts, propose_rollout
from lockstep.session.session import Session
from tests.rollout.model import memory_git
from tests.support import pretend
from tests.support.github import description, model
from tests.support.github.registrator import Registrator
from tests.support.github.server import API, GRAPHQL, GitHubStandIn
from tests.support.scenes import NEW, OLD
from tests.support.services.standin import Request
from tests.support.world import package

JOURNAL = "lockstep-journal"
# People may act at these reads. After the gate's last read, GitHub offers lockstep no protection.
_RACY_READS = ("pulls/list", "repos/get-combined-status-for-ref")

_parsed, _solutions = cache(parse_project), {}


class Killed(BaseException):
    pass


class Registry(Registries):
    def __init__(self, packages):
        super().__init__({})
        self.packages = dict(packages)  # by name

    def _read(self, uuid):
        return next((each for each in self.packages.values() if each.uuid == uuid), None)

    def _uuids(self, name):
        return [self.packages[name].uuid] if name in self.packages else []


class Simulation:
    """`watcher` is told of each job, and of each write that lands."""

    def __init__(self, folder, patch):
        patch.setattr(pretend, "_PURE", ())  # it would remember what is quicker to ask again
        runner = pretend.pretending(patch)
        runner.answer, self._jobs = self._run_job, runner.jobs
        self.github = GitHubStandIn(folder)
        self.github.bare_repository = memory_git.MemoryBare
        memory_git.install(patch, memory_git.Objects(folder / "git"))
        self.store, self.seen = Store(), Counter()
        requester = SimpleNamespace(requestJson=self._request, graphql_url=GRAPHQL)
        for owner, name, value in [
            (Store, "refs", staticmethod(self._refs)),
            (Store, "push", staticmethod(self._push)),
            (Api, "_requester", lambda *_: requester),
            (GitHub, "_offer_push", lambda *_: None),
            (Registries, "open", lambda *_: self._read_registry()),
            # A job gets the registry that its sync read, though a yank may have come since.
            (pretend, "Registries", SimpleNamespace(open=lambda _: self.registry_read)),
            (Session, "clock", lambda _: self.now),
            (model, "time", SimpleNamespace(time=lambda: self.now)),
            (description.Operation, "check_request", lambda *_: None),
            (description.Operation, "reply", lambda _, __, value: json.dumps(value).encode()),
            # Pure functions that a sync asks the same many times over.
            (repository, "parse_project", _parsed),
            (pretend, "parse_project", _parsed),
            (Project, "as_release", cache(Project.as_release)),
            (Compat, "parse", staticmethod(cache(Compat.parse))),
            (repository, "with_compat", _remembered(repository.with_compat)),
            (commits, "with_pins", _remembered(commits.with_pins)),
            (commits, "with_version", cache(commits.with_version)),
            (address, "_located", cache(address._located)),
            (Resolver, "__init__", _start_resolver),
            (Resolver, "solve", _solve),
            (ecosystem, "ThreadPoolExecutor", _one_by_one),
        ]:
            patch.setattr(owner, name, value)

    def reset(self, watcher, *, is_breaking):
        github = self.github
        self.watcher, self.now, self.packages, self.writes = watcher, 1.8e9, {}, 0
        self.acting = self._death = self._race = None
        for each in (github.repos, github.log, self._jobs):
            each.clear()
        shutil.rmtree(paths.cache() / "jobs", ignore_errors=True)
        self.base, self.util = self._add("Base1", code=OLD), self._add("Util")
        self.mid = self._add("Mid", {"Base1": "1", "Util": "1"}, code="f(x) = Base1.old(x)")
        self.app = self._add("App", {"Base1": "1", "Mid": "1"}, code="g(x) = Mid.f(x)")
        self.dependents = [self.mid, self.app]
        self.settings = {each.name: {"url": each.url} for each in github.repos}
        self.unlisted, self.listed_at_start = set(), {}
        self.control, self.registrator = github.create("control"), Registrator(github)

        code = NEW if is_breaking else f"{OLD}\n{NEW}"
        self.base.commit(package("Base1", "2.0.0", code=code), branch="next")
        self.upstream = self.base.open_pull("next")
        self.util.commit(package("Util", "2.0.0"))
        self.register(self.util, self.util.head)

    def _add(self, name, deps=None, **options):
        repo = self.github.create(f"{name}.jl", package(name, deps=deps, **options))
        self.register(repo, repo.head)
        return repo

    # The registry

    def project(self, treeish):
        return _parsed(self.store.read(treeish, ["Project.toml"])["Project.toml"], "Project.toml")

    def releases(self, name):
        return self.packages[name].releases if name in self.packages else ()

    def register(self, repo, commit):
        """False where the version is taken."""
        release = self.project(commit).as_release()._replace(tree=self.store.tree(commit))
        earlier = self.releases(release.name)
        if any(each.version == release.version for each in earlier):
            return False
        releases = tuple(sorted([*earlier, release], key=lambda each: each.version))
        self.packages[release.name] = Package(release.name, release.uuid, repo.url, "", releases)
        return True

    def yank(self, name):
        """The latest release, unless it is the first."""
        *earlier, last = self.releases(name)
        if earlier:
            releases = *earlier, last._replace(yanked=True)
            self.packages[name] = replace(self.packages[name], releases=releases)

    # lockstep

    def session(self):
        repos = {name: each for name, each in self.settings.items() if name not in self.unlisted}
        manifest = {"julia": "1.12", "control": self.control.url, "repos": repos}
        api = Api(self.github.url, self.github.url + API, self.github.environment)
        self.manifest = Manifest.model_validate(manifest)  # a sync keeps the one that it began with
        return Session(self.manifest, self._read_registry(), "", GitHub(api))

    def start(self, bump):
        session = self.session()
        self.acting = propose_rollout(session, [bump])
        session.journal.add(self.acting)
        self.listed_at_start[self.acting.rollout] = {"Mid.jl", "App.jl"} - self.unlisted

    def open_rollouts(self):
        return open_rollouts(self.session())

    def sync(self, rollouts, *, dry_run=False, death=None, race=None):
        """`death` is the number of a write, and whether it lands. `race` is the number of a moment
        at which people may act, and what they do. Gives the statuses that were reached."""
        self._death, self._race, statuses = death and [*death], race and [*race], []
        sync = Sync(self.session(), dry_run=dry_run)
        try:
            for self.acting in rollouts:
                statuses.append(sync.advance(self.acting))
        except Killed:
            self.seen["deaths"] += 1
        self._death = self._race = None
        assert not self.github.violations, self.github.violations.pop()
        return statuses

    def cancel(self, started):
        self.acting = started
        return Sync(self.session()).cancel(started)

    # The world, as lockstep reaches it

    def _read_registry(self):
        self.registry_read = Registry(self.packages)
        return self.registry_read

    def _let_people_act(self):
        if self._race:
            self._race[0] -= 1
            if self._race[0] < 0:
                act, self._race = self._race[1], None
                self.seen["races"] += 1
                act()

    @contextmanager
    def _writing(self):
        self.writes += 1
        if self._death:
            self._death[0] -= 1
        is_last = self._death and self._death[0] < 0
        if is_last and not self._death[1]:
            raise Killed
        yield
        if is_last:
            raise Killed

    def _run_job(self, job):
        result = pretend.pretend_result(job)
        self.watcher.ran(job, result)
        self._let_people_act()
        return result

    def _repo(self, url):
        return self.github.find(*url.split("/")[-2:])

    def _refs(self, url):
        branches = {f"refs/heads/{name}": sha for name, sha in self._repo(url).branches.items()}
        return branches, {"HEAD": "refs/heads/main"}

    def _push(self, url, branch, sha, *, expected):
        self._let_people_act()
        repo = self._repo(url)
        with self._writing():
            if repo.branches.get(branch) != expected:
                raise PushRejected(f"{branch} moved in {url}.", "Run again.")
            if branch in repo.protected_branches:
                raise GitFailed(f"GH006: Protected branch update failed for {branch}")
            self.watcher.pushes(repo, branch, expected, sha)
            repo.set_branch(branch, sha)

    def _request(self, verb, path, query, headers, body):
        token = {"authorization": f"Bearer {self.github.environment['LOCKSTEP_TOKEN']}"}
        query = {name: str(value) for name, value in (query or {}).items()}
        path, data = path if path == GRAPHQL else API + unquote(path), json.dumps(body or {})
        request = Request(verb, path, query, token, data.encode())
        self.github.classify(request)
        if request.operation in _RACY_READS:
            self._let_people_act()
        if not request.is_write:
            response = self.github.answered(request)
        else:
            with self._writing():
                response = self.github.answered(request)
                if request.landed and b'"errors"' not in response.data:
                    self.watcher.wrote(request)
        return response.status, {}, response.data.decode()


def _remembered(edit):
    answers = {}

    def remembering(data, *rest):
        if (key := (data, repr(rest[-1]))) not in answers:
            answers[key] = edit(data, *rest)
        return answers[key]

    return remembering


def _start_resolver(resolver, registries, julia, fixed=(), start=Resolver.__init__):
    start(resolver, registries, julia, fixed)
    resolver.question = tuple(each.releases for each in registries.packages.values()), *fixed


def _solve(resolver, wanted, solve=Resolver.solve):
    if (key := (resolver.question, *wanted)) not in _solutions:
        _solutions[key] = solve(resolver, wanted)
    return _solutions[key]


@contextmanager
def _one_by_one(_):
    yield SimpleNamespace(map=map)
