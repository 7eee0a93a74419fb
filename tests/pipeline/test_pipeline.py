"""Reverse CI as rounds of an upstream's own pipeline."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from lockstep.host import paths
from lockstep.job.document import Job
from lockstep.pipeline import steps
from tests.pipeline.rounds import INSTALL, play, verdicts
from tests.support import workflows
from tests.support.pretend import pretend_result
from tests.support.scenes import NEW, OLD, chain, mid, propose
from tests.support.services.buildkite import run_step, validated
from tests.support.world import git, write

pytestmark = pytest.mark.slow
WORKFLOW = "lockstep-pipeline.yml"


def with_gpu(world, kind):
    world.manifest |= {"runners": {"gpu": {"kind": kind}}, "probes": {"nvidia": "true"}}
    suites = {"test": {}, "gpu": {"runner": "gpu", "device": "nvidia"}}
    world.manifest["repos"]["Mid.jl"]["suites"] = suites


def test_the_verdicts_are_those_of_lockstep_test(world, pretend):
    chain(world)
    bump = propose(world)
    world.commit("Mid.jl", mid("new"), branch="next")
    rounds, done = play(world, pretend, bump)
    alone = pretend.run(world, "test", bump, "--json")
    assert set(verdicts(done).values()) == {"adapted"}
    assert (done.code, verdicts(done)) == (alone.code, verdicts(alone))
    assert done.json["repos"] == alone.json["repos"]
    assert sum(map(len, rounds)) == len(pretend.jobs)
    assert len(rounds) < 9


@pytest.mark.parametrize(("code", "gpu_jobs", "exit_code"), [(OLD, 2, 0), (NEW, 0, 1)])
def test_gpus_wait_for_the_cheap_checks(pair, pretend, code, gpu_jobs, exit_code):
    with_gpu(pair, "buildkite")
    (first, second), done = play(pair, pretend, propose(pair, code=code), form="buildkite")
    assert [sum(bool(job.task.device) for job in each) for each in (first, second)] == [0, gpu_jobs]
    (last,) = done.json["pipeline"]["steps"]
    assert (done.code, run_step(last, pair.root, {})[0]) == (exit_code, not exit_code)
    if exit_code:
        path = done.json["results"][0]["reproduce"].split()[-1]
        assert Job.read((pair.root / path).read_bytes(), path) in first


@pytest.mark.parametrize(("how", "exit_code"), [("not", 3), ("by option", 0), ("by manifest", 0)])
def test_the_last_step_passes_on_an_accepted_verdict(pair, pretend, how, exit_code):
    pair.add("Red", deps={"Base1": "1"}, tests="@test false")
    pair.manifest |= {"install": INSTALL, "accept": ["already-red"] if how == "by manifest" else []}
    args = ["pipeline", propose(pair, "1.1.0", OLD), "--format=buildkite"]
    args += ["--accept=already-red"] if how == "by option" else []
    *sent, following = validated(pretend.run(pair, *args).json)
    for job in (Job.unpack(each["env"]["LOCKSTEP_JOB"]) for each in sent):
        write(pair.root, {f"lockstep-results/{job.id}.json": pretend_result(job).model_dump_json()})
    command = re.search(r'bin/lockstep" (.*) >', following["command"])[1]
    done = pretend.run(pair, *shlex.split(command))
    (last,) = validated(done.json)
    assert (done.code, run_step(last, pair.root, {})[0]) == (exit_code, not exit_code)
    assert "already-red" in last["env"]["LOCKSTEP_REPORT"]


def test_later_rounds_see_what_the_first_saw(pair, pretend):
    def move_everything(number):
        if number == 1:
            pair.commit("Mid.jl", mid("new", "2"))
            propose(pair, code=OLD)
            shutil.rmtree(pair.registry / "Base1")
        shutil.rmtree(paths.cache() / "git")
        shutil.rmtree(paths.cache() / "registries")

    rounds, done = play(
        pair, pretend, propose(pair), answer=_remembering(), between=move_everything
    )
    assert (done.code, verdicts(done)) == (1, {("Mid.jl", "test"): "regressed"})
    assert [len(each) for each in rounds] == [2, 1]
    assert rounds[1][0].environment in [job.environment for job in rounds[0]]


def _remembering():
    known = {}

    def answer(job):
        known[job.key] = known.get(job.key) or pretend_result(job)
        return known[job.key].model_copy(update={"job": job.id})

    return answer


def test_a_missing_or_foreign_result_is_never_a_pass(pair, pretend):
    def answer(job):
        foreign = pretend_result(job).model_copy(update={"job": "0000aaaa-0"})
        return foreign if job.attempt else None

    bump = propose(pair, code=OLD)
    assert play(pair, pretend, bump)[1].code == 0  # its candidate is no use to the next build
    shutil.rmtree(pair.root / "lockstep-results")
    rounds, done = play(pair, pretend, bump, answer=answer)
    assert (len(rounds), done.code, *verdicts(done).values()) == (3, 3, "infra")


def test_git_ignores_what_the_rounds_leave(pair, pretend):
    play(pair, pretend, propose(pair, code=OLD))
    git(pair.root, "init")
    assert (pair.root / "lockstep-state/1/round.json").exists()
    assert git(pair.root, "status", "--porcelain", "lockstep-state") == ""


def test_jobs_past_a_limit_wait_and_rounds_run_out(pair, pretend, monkeypatch, tmp_path):
    monkeypatch.setattr("lockstep.pipeline.steps.MATRIX_JOBS", 1)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    bump = propose(pair, code=OLD)
    rounds, done = play(pair, pretend, bump)
    assert ([len(each) for each in rounds], done.code) == ([1, 1], 0)
    assert "needs-bump" in (tmp_path / "summary.md").read_text()
    rounds, done = play(pair, pretend, bump, "--last-round", 2, "--baselines", tmp_path / "none")
    assert (len(rounds), done.code) == (1, 3)
    assert "with 1 more to run" in done.err


def test_the_services_limits():
    small, large = [{"job": "x"}] * 1000, [{"job": "x" * 100_000}] * 10
    actions, builds = steps.Actions(""), steps.Buildkite("", None)
    assert (actions.room(small, 0), actions.room(large, 0)) == (256, 4)
    assert (builds.room(small, 0), builds.room(small, 3_490)) == (499, 10)


def test_a_runner_of_the_other_service_is_infra(pair, pretend):
    with_gpu(pair, "buildkite")
    rounds, done = play(pair, pretend, propose(pair, code=OLD))
    assert (len(rounds), done.code, verdicts(done)["Mid.jl", "gpu"]) == (1, 3, "infra")
    assert "out of this pipeline's reach" in done.err


def test_a_detached_checkout_is_fetched_from_its_origin_and_paired(pair, pretend, monkeypatch):
    propose(pair)
    pair.commit("Mid.jl", mid("new"), branch="theirs")
    git(pair.root, "clone", pair.path("Base1.jl"), "checkout")
    git(pair.root / "checkout", "switch", "--detach", "origin/next")
    monkeypatch.setenv("BUILDKITE_BRANCH", "someone:theirs")

    def elsewhere(_):
        shutil.rmtree(pair.root / "checkout", ignore_errors=True)

    rounds, done = play(pair, pretend, "Base1=checkout", between=elsewhere)
    assert verdicts(done) == {("Mid.jl", "test"): "adapted"}
    urls = {job.environment.checkouts["Base1.jl"].url for job in rounds[0]}
    assert urls == {str(pair.path("Base1.jl"))}


def test_a_pull_request_is_read_once_and_with_no_token(pair, pretend, github, monkeypatch):
    propose(pair, code=OLD)
    upstream = github.host(pair, "Base1.jl")
    github.host(pair, "Mid.jl")
    pull = upstream.open_pull("next")
    monkeypatch.delenv("LOCKSTEP_TOKEN")

    def push_a_break(_):
        upstream.commit({"src/Base1.jl": "module Base1 end"}, branch="next")
        github.log.clear()

    rounds, done = play(pair, pretend, pull.url, between=push_a_break)
    assert (len(rounds), done.code, *verdicts(done).values()) == (1, 0, "needs-bump")
    assert not github.log


def test_what_it_refuses(pair, pretend):
    def refusal(*args):
        done = pretend.run(pair, "pipeline", "--format", "buildkite", *args)
        assert (done.code, done.out) == (2, "")
        return done.err

    bump = propose(pair)
    assert "a git URL or a wheel" in refusal(bump, "--install", "lockstep")
    pair.manifest["install"] = INSTALL
    assert "missing or damaged" in refusal(bump, "--round", 2)
    assert pretend.run(pair, "pipeline", bump, "--format", "buildkite").code == 0
    assert "other arguments" in refusal("Base1@1.0.0", "--round", 2)
    write(pair.path("Base1.jl"), {"src/Base1.jl": "# unsaved"})
    assert "Commit and push" in refusal("Base1=repos/Base1.jl")


def test_the_workflow_is_clean(tmp_path):
    assert workflows.lint(WORKFLOW, tmp_path) == ""


# For real

AGENT = f"""#!{sys.executable}
import os, pathlib, shutil, sys
build = pathlib.Path(os.environ["BUILD"])
match sys.argv[1:]:
    case ["pipeline", "upload", "--no-interpolation"]:
        (build / "uploaded.json").write_text(sys.stdin.read())
    case ["artifact", "download", pattern, "."]:
        for path in list(build.glob(pattern)) or sys.exit("No artifacts found"):
            path.relative_to(build).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, path.relative_to(build))
    case _:
        sys.exit("Unknown command")
"""
DOWNLOAD = """mkdir -p "$path"
for each in "$ARTIFACTS"/$name$pattern; do tar -xf "$each/files.tar" -C "$path"; done"""
UPLOAD = """mkdir -p "$ARTIFACTS/$name"
if [ -d "$path" ]; then set -- "$path" .; else set -- "${path%/*}" "${path##*/}"; fi
tar -cf "$ARTIFACTS/$name/files.tar" -C "$@"
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return str(workflows.build_wheel(tmp_path_factory.mktemp("wheel")))


def manifest(world, **more):
    repos = {name: str(world.path(name)) for name in world.manifest["repos"]}
    return json.dumps(world.manifest | {"registries": [str(world.registry)], "repos": repos} | more)


@pytest.mark.julia(precompiles=False)
def test_buildkites_steps_run_to_a_verdict(pair, wheel, tmp_path, capfd):
    propose(pair)
    pair.commit("Base1.jl", {"lockstep.yaml": manifest(pair, install=wheel)}, branch="next")
    write(tmp_path, {"bin/buildkite-agent": AGENT})
    (tmp_path / "bin/buildkite-agent").chmod(0o755)
    (build := tmp_path / "build").mkdir()
    env = workflows.borrowing_dependencies(tmp_path / "packages") | {"BUILD": str(build)}
    env = workflows.borrowing_pip(tmp_path / "bin", env)
    lockstep = Path(sys.executable).with_name("lockstep")
    command = f"{lockstep} pipeline Base1=. --format buildkite"
    command += " | buildkite-agent pipeline upload --no-interpolation"
    steps = [{"key": "first", "command": command, "artifact_paths": ["lockstep-state/*/*"]}]

    passed = {}
    for number, step in enumerate(steps):
        assert step["key"] not in passed and set(step.get("depends_on", ())) <= passed.keys()
        (agent := tmp_path / f"agent {number}").mkdir()
        if "checkout" not in step:
            git(agent, "clone", "--depth=1", "--branch=next", pair.path("Base1.jl").as_uri(), ".")
        passed[step["key"]], artifacts = run_step(
            step, agent, env | {"BUILDKITE_STEP_KEY": step["key"]}
        )
        write(build, artifacts)
        if (uploaded := build / "uploaded.json").exists():
            steps += validated(json.loads(uploaded.read_text()))
            uploaded.unlink()

    assert [key for key, ok in passed.items() if not ok] == ["lockstep-verdict"]
    assert len(steps) == 7  # three rounds, a baseline, a candidate, its rerun, and the verdict
    assert steps[-1]["label"] == "lockstep: Breaks 1 of 1 dependent"
    assert "Mid.f(1) == 2" in capfd.readouterr().out


@pytest.mark.julia(precompiles=False)
@pytest.mark.parametrize(("code", "jobs"), [(OLD, 2), (NEW, 3)], ids=["passes", "breaks"])
def test_the_workflow_runs_to_a_verdict_under_act(
    pair, github, wheel, tmp_path, monkeypatch, code, jobs
):
    propose(pair, code=code)
    stubs = {
        "actions/download-artifact": (["name", "pattern", "merge-multiple", "path"], DOWNLOAD),
        "actions/upload-artifact": (["name", "path", "overwrite"], UPLOAD),
    }
    monkeypatch.setattr(workflows, "ACTIONS", workflows.ACTIONS | stubs)
    (tmp_path / "upstream").symlink_to(pair.path("Base1.jl"))
    text = (paths.shipped("workflows") / WORKFLOW).read_text()
    text = text.replace('SOURCE: ""', f'SOURCE: "{Path(wheel).as_uri()}"')
    text = text.replace('ARGUMENTS: ""', f'ARGUMENTS: "Base1={tmp_path}/upstream#next"')
    files = {f".github/workflows/{WORKFLOW}": text, "lockstep.yaml": manifest(pair)}
    env = workflows.borrowing_dependencies(tmp_path / "packages")
    env = workflows.borrowing_pip(tmp_path / "bin", env)

    acted = workflows.act(WORKFLOW, "workflow_dispatch", {}, tmp_path, env=env, files=files)
    assert sum(name.startswith("lockstep-result-") for name in acted.artifacts) == jobs, (
        acted.output
    )
    ending = "Passes with 1 of 1" if code == OLD else "Breaks 1 of 1"
    assert ending in acted.output
    assert re.search(
        rf"Kept as lockstep-trusted-\S+-round2: {1 + (code == OLD)} files", acted.output
    )
    verdict = [line for line in acted.output.splitlines() if "lockstep verdict" in line][-1]
    assert ("succeeded" in verdict, acted.code == 0) == (code == OLD, code == OLD), acted.output
