"""What one build of a pipeline takes from earlier ones."""

import shutil
from collections import Counter

import pytest
import yaml

from lockstep.host import paths
from lockstep.job.document import Ran
from lockstep.pipeline.baselines import KEPT_SECONDS, Kept, KeptBaselines
from tests.pipeline.rounds import play, verdicts
from tests.support.pretend import pretend_result
from tests.support.scenes import NEW, OLD, propose
from tests.support.scripted import FAILS, lone
from tests.support.world import git, package

pytestmark = pytest.mark.slow
MAIN = {"BUILDKITE_BRANCH": "main", "BUILDKITE_PIPELINE_DEFAULT_BRANCH": "main"}
FORK = MAIN | {"BUILDKITE_PULL_REQUEST": "7"}  # whose branch is called main too


@pytest.fixture
def build(world, pretend, monkeypatch):
    """Gives the jobs of a whole build, and the run that gave its verdict."""

    def run(env, *args, **options):
        for name in ("lockstep-state", "lockstep-results"):
            shutil.rmtree(world.root / name, ignore_errors=True)
        with monkeypatch.context() as patch:
            for name, value in env.items():
                patch.setenv(name, value)
            rounds, done = play(world, pretend, *args, **options)
        return [job for each in rounds for job in each], done

    return run


def sides(jobs):
    return [job.label.rpartition(", ")[2] for job in jobs]


def test_a_second_push_to_gpucompiler_takes_one_gpu_job_a_suite_and_julia(world, build):
    shipped = yaml.safe_load((paths.shipped("manifests") / "juliagpu.yaml").read_text())
    world.add("GPUCompiler", code=OLD)
    wanted = set()
    for repo, entry in shipped["repos"].items():
        suites = {} if isinstance(entry, str) else entry["suites"]
        name, on_gpu = repo.removesuffix(".jl"), {k: v for k, v in suites.items() if "device" in v}
        for suite, settings in on_gpu.items():
            julias = (
                settings["julia"] if isinstance(settings["julia"], list) else [settings["julia"]]
            )
            wanted |= {f"{name} {suite} (Julia {julia}), candidate" for julia in julias}
        if on_gpu:
            world.add(name, deps={"GPUCompiler": "1"}, registered=False)
        if repo in world.manifest["repos"]:
            world.manifest["repos"][repo]["suites"] = suites
    # Only the addresses differ, and the repositories that need no GPU are left out.
    world.manifest = shipped | {key: world.manifest[key] for key in ("registries", "repos")}

    for push in (1, 2):
        files = package("GPUCompiler", "1.0.1", code=f"{OLD}\n# {push}")
        world.commit("GPUCompiler.jl", files, branch="next")
        jobs, done = build(FORK, "GPUCompiler=repos/GPUCompiler.jl#next", form="buildkite")
        assert done.json["summary"] == "Passes with 6 of 6 dependents; 6 with no baseline"
        assert Counter(job.label for job in jobs if job.task.device) == dict.fromkeys(wanted, 1)
        assert ("baseline" in sides(jobs)) == (push == 1)
    assert len(wanted) == 18


def test_a_pull_request_runs_its_baseline_once_a_week(pair, pretend, build):
    assert sides(build(FORK, propose(pair, "1.0.1", OLD))[0]) == ["baseline", "candidate"]

    def another_agent(_):
        shutil.move(paths.cache() / "baselines", pair.root / "elsewhere")

    bump = propose(pair, "1.0.2", OLD)
    jobs, done = build(FORK, bump, between=another_agent)
    assert (sides(jobs), done.code, done.json["spending"]["jobs_reused"]) == (["candidate"], 0, 1)
    pretend.later = KEPT_SECONDS + 1
    assert "baseline" in sides(build(FORK, bump, "--baselines", "elsewhere")[0])


def test_the_default_branch_gives_a_pull_request_what_to_compare_with(pair, build):
    pair.manifest["repos"]["Mid.jl"]["suites"] = {"test": {"baseline": "on-failure"}}
    a, b = (Ran(testset=(name,), lines={"test/runtests.jl": (1,)}, passed=1) for name in "ab")

    def answer(job):
        is_bumped = (result := pretend_result(job)).versions["Base1"] == "1.0.2"
        return result.model_copy(update={"ran": (a,) if is_bumped else (a, b)})

    pair.commit("Base1.jl", package("Base1", "1.0.1", code=OLD))
    assert sides(build(MAIN, "Base1=repos/Base1.jl#main", answer=answer)[0]) == ["candidate"]
    jobs, done = build(FORK, propose(pair, "1.0.2", OLD), answer=answer)
    assert sides(jobs) == ["candidate", "baseline", "candidate"]  # they must be missing twice
    assert done.json["results"][0]["missing"] == ["b"]


def test_no_build_takes_another_pull_requests_baseline(pair, build):
    bump = propose(pair, "1.0.1", OLD)
    for env in (FORK, FORK | {"BUILDKITE_PULL_REQUEST": "8"}, MAIN):
        assert "baseline" in sides(build(env, bump)[0])


@pytest.mark.parametrize(
    ("env", "is_trusted"),
    [
        (MAIN | {"BUILDKITE_PULL_REQUEST": "false"}, True),
        (MAIN | {"BUILDKITE_BRANCH": "someone:main"}, False),
        ({"GITHUB_EVENT_NAME": "push"}, True),
        ({"GITHUB_EVENT_NAME": "pull_request"}, False),
        ({"GITHUB_EVENT_NAME": "workflow_run", "GITHUB_REF": "refs/heads/main"}, False),
    ],
)
def test_which_builds_write_for_all(env, is_trusted, monkeypatch, tmp_path):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert KeptBaselines.of_this_build(tmp_path, ()).is_trusted == is_trusted


def test_a_build_that_names_other_code_writes_only_for_itself(pair, build):
    git(pair.path("Mid.jl"), "branch", "theirs")
    build(MAIN, propose(pair, "1.0.1", OLD), "--pair", "Mid.jl=theirs")
    assert [each.name for each in (paths.cache() / "baselines").iterdir()] == ["proposed"]


@pytest.mark.parametrize("planted", ["a failure", "damage"])
def test_what_is_planted_in_the_folder_hides_no_regression(pair, build, planted):
    pair.manifest["accept"] = ["already-red"]
    build(MAIN, propose(pair, "1.0.1", OLD))
    for path in (paths.cache() / "baselines/trusted").iterdir():
        kept = Kept.model_validate_json(path.read_text())
        failing = kept.model_copy(update={"result": kept.result.model_copy(update=FAILS)})
        path.write_text(failing.model_dump_json() if planted == "a failure" else "{")

    def answer(job):
        result = pretend_result(job)
        return result if result.is_clean else result.model_copy(update=FAILS)

    jobs, done = build(MAIN, propose(pair, "1.0.2", NEW), answer=answer)
    assert "baseline" in sides(jobs) and list(verdicts(done).values()) == ["regressed"]


def test_a_kept_pass_is_never_a_candidates(pair, build):
    bump = propose(pair, "1.0.1", OLD)
    build(MAIN, bump)
    assert sides(build(MAIN, bump)[0]) == ["candidate"]


def test_a_round_tells_of_a_failure_that_it_has_yet_to_confirm(pair, pretend):
    told = []
    bump = propose(pair)
    play(pair, pretend, bump, on_round=told.append)
    assert ["failing, unconfirmed" in each.err for each in told] == [False, True]
    assert told[1].json["summary"] == "Testing 1 dependent; 0 done; 1 failing, unconfirmed"


def test_a_flaky_baseline_is_reproduced_by_its_own_job(world, build):
    lone(world)

    def answer(job):
        is_flake = job.label.endswith("baseline") and not job.attempt
        return pretend_result(job).model_copy(update=FAILS if is_flake else {})

    _, done = build(FORK, propose(world, "1.1.0", OLD), answer=answer)
    (result,) = done.json["results"]
    assert result["verdict"] == "flaky"
    assert result["reproduce"].endswith(f"/{result['baseline']['job']}.json")
