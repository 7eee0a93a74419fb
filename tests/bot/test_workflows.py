"""The shipped workflows themselves, under act, with real Julia and the GitHub stand-in."""

import json
import re
from itertools import count

import pytest
import yaml

from lockstep.ecosystem.manifest import Manifest, without_local_code
from lockstep.host import paths
from tests.conftest import KEPT
from tests.support import workflows
from tests.support.github import shapes
from tests.support.scenes import NEW, OLD, mid
from tests.support.world import package, write

SHIPPED = [f"lockstep-{name}.yml" for name in ("notice", "bot", "schedule", "job")]


def text_of(name):
    return (paths.shipped("workflows") / name).read_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_the_linters_are_content(name, tmp_path):
    assert workflows.lint(name, tmp_path) == ""


@pytest.mark.parametrize("name", SHIPPED)
def test_code_and_tokens_are_kept_apart(name):
    text = text_of(name)
    workflow = yaml.safe_load(text)
    triggers, jobs = workflow[True], workflow["jobs"].values()  # YAML 1.1's `on`
    assert workflow["permissions"] == {} and "pull_request_target" not in triggers
    if "{{ secrets." in text or any("permissions" in job for job in jobs):
        assert workflow["env"]["LOCKSTEP_REMOTE_ONLY"] == "true"
        assert "pull_request" not in triggers and "job run" not in text
        assert "actions/cache" not in text
    for job in jobs:
        assert job["name"].startswith("lockstep")
        for step in job["steps"]:
            assert "${{" not in step.get("run", "") and "ref" not in step.get("with", {})
            assert "uses" not in step or re.fullmatch(r"actions/[\w/-]+@[0-9a-f]{40}", step["uses"])
    names = {yaml.safe_load(text_of(each))["name"] for each in SHIPPED}
    assert set(triggers.get("workflow_run", {}).get("workflows", ())) <= names


def test_only_a_trusted_job_may_write_the_cache():
    jobs = yaml.safe_load(text_of("lockstep-job.yml"))["jobs"].values()
    modes = {job["if"]: job.get("cache-mode") for job in jobs}
    assert modes == {"${{ !inputs.trusted }}": "read", "${{ inputs.trusted }}": None}


def test_no_runner_or_command_stays_local():
    runners = {"big": {"kind": "local"}, "cuda": {"kind": "buildkite"}}
    manifest = without_local_code(Manifest(runners=runners, adapter={"command": "fix"}))
    kinds = [manifest.runner(name).kind for name in ("local", "big", "cuda")]
    assert kinds == ["actions", "actions", "buildkite"] and not manifest.adapter


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return workflows.build_wheel(tmp_path_factory.mktemp("wheel"))


class Actions:
    """Plays GitHub Actions. Each run starts with an empty cache, as on a hosted runner."""

    def __init__(self, github, world, wheel, folder):
        self.github, self.world, self.wheel, self.folder = github, world, wheel, folder
        world.add("Base1", code=OLD)
        world.commit("Mid.jl", mid())
        world.register("Mid.jl")
        self.base, self.mid = (github.host(world, name) for name in ("Base1.jl", "Mid.jl"))
        self._env, self._runs = workflows.borrowing_dependencies(folder / "packages"), count()
        self._env = workflows.borrowing_pip(folder / "bin", self._env)

    def control_from(self, control):
        control.install_workflow("lockstep-job.yml")
        settings = {"control": control.url, "install": str(self.wheel)}
        settings |= {"registries": [str(self.world.registry)]}
        self.files = {"lockstep.yaml": yaml.safe_dump(self.world.manifest | settings)}
        control.commit(self.files)

    def _machine(self):
        folder = self.folder / f"run-{next(self._runs)}"
        (folder / "cache/lockstep").mkdir(parents=True)
        for name in ("toolchains", "depot"):
            (folder / "cache/lockstep" / name).symlink_to(KEPT / name)
        return folder, self._env | {"XDG_CACHE_HOME": str(folder / "cache")}

    def run(self, name, event, payload, repo, **options):
        folder, env = self._machine()
        source = f"LOCKSTEP_SOURCE: {json.dumps(self.wheel.as_uri())}"
        write(folder, {name: text_of(name).replace('LOCKSTEP_SOURCE: ""', source)})
        env |= {"GITHUB_REPOSITORY": f"{repo.owner}/{repo.name}"}
        payload |= {"repository": shapes.repository(repo)}
        secrets = {"GITHUB_TOKEN": self.github.actions_token(repo)} | options.pop("secrets", {})
        acted = workflows.act(
            folder / name, event, payload, folder, env=env, secrets=secrets, **options
        )
        assert acted.code == 0, acted.output
        return acted

    def run_job(self, run):
        folder, env = self._machine()
        workflows.act_on(run, folder, env=env)


@pytest.fixture
def actions(github, world, wheel, tmp_path):
    return Actions(github, world, wheel, tmp_path)


@pytest.mark.julia(precompiles=False)
def test_a_pull_request_is_answered_with_no_secret_at_all(actions, github):
    base = actions.base
    actions.control_from(base)
    github.on_run = actions.run_job
    fork = base.fork("stranger")
    fork.commit(package("Base1", "1.1.0", code=NEW), branch="next")
    pull = base.open_pull("next", head_repo=fork, by="stranger")

    def say(text, **by):
        payload = shapes.event("created", pull, pull.comment(text, **by))
        return actions.run("lockstep-bot.yml", "issue_comment", payload, base).output

    noticed = actions.run("lockstep-notice.yml", "pull_request", shapes.event("opened", pull), base)
    assert "The bot answers in a comment." in noticed.output
    ended = {"workflow_run": {"name": "lockstep notice", "head_sha": pull.head_sha}}
    actions.run("lockstep-bot.yml", "workflow_run", ended, base)
    (answer,) = pull.comments
    assert answer.body.startswith("**Awaiting approval to test 1 dependent.**")
    assert "`Base1.old`: was removed\n  - `src/Mid.jl:3`" in answer.body

    github.log.clear()
    say("Thanks!")
    assert not github.log
    assert "No pull request needs an answer." in say("/lockstep test", by="stranger")
    assert not github.writes

    say("/LockStep  test\r\n")
    assert answer.body.startswith("**Breaks 1 of 1 dependent.**"), answer.body
    assert "UndefVarError" in answer.body and github.runs and not github.held
    assert [each["state"] for each in base.statuses[pull.head_sha]][-1] == "failure"
    assert [each for each in pull.comments if each.author.endswith("[bot]")] == [answer]


@pytest.mark.julia(precompiles=False)
def test_the_schedule_takes_a_release_to_a_green_main(actions, github):
    control, repo = github.create("control"), actions.mid
    actions.control_from(control)
    options = {"secrets": {"LOCKSTEP_TOKEN": github.token("lockstep-user")}, "files": actions.files}

    def hour(**more):
        """The schedule, and the runs that the ends of its jobs start."""
        acted = actions.run("lockstep-schedule.yml", "schedule", {}, control, **options, **more)
        while held := github.held:
            for run in held:
                run.execute()
            acted = actions.run(
                "lockstep-schedule.yml", "workflow_run", {}, control, **options, **more
            )
        return acted

    repo.set_check(repo.head)
    hour()
    assert not repo.pulls and not control.issues

    actions.base.commit(package("Base1", "2.0.0", code=OLD))
    actions.base.register()
    hour()
    (pull,), (issue,) = repo.open_pulls, control.issues
    assert 'Base1 = "1, 2"' in repo.show("Project.toml", pull.head_sha)

    repo.set_check(pull.head_sha)
    repo.set_check(pull.merge())
    acted = hour(variables={"LOCKSTEP_PAGES": "true"})
    assert "every main is green" in issue.body and issue.state == "closed"
    assert b"Base1 2" in acted.artifacts["deployed"]["index.html"]
    assert len(repo.pulls) == 1 and github.runs
