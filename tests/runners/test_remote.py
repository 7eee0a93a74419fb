"""What both remote runners promise, each against its stand-in."""

import random
import re
from contextlib import suppress
from dataclasses import dataclass

import pytest

from lockstep import limits
from lockstep.ecosystem.manifest import Manifest
from lockstep.errors import BadInput, Unavailable
from lockstep.forge.github import GitHub
from lockstep.job.document import Job, Result, Task
from lockstep.runners import shipping
from lockstep.runners.remote import remote_runner
from tests.support import jobs, tools, workflows
from tests.support.services import buildkite as stand_in

INSTALL = "https://git.test/toys/lockstep#v1"
JOB = Job(key="a" * 16, label="Mid $(date) `id` ${{ x }}")
OTHER = Job(key="b" * 16, label="App")


@dataclass
class Remote:
    service: object
    manifest: dict

    def runner(self, install=INSTALL, **settings):
        """A new one each time, as after a crash."""
        runners = {"gpu": self.manifest["runners"]["gpu"] | settings}
        manifest = Manifest(**self.manifest | {"runners": runners, "install": install})
        return remote_runner(manifest.runner("gpu"), manifest, GitHub.from_environment())


@pytest.fixture
def actions(github):
    control = github.create("control", default_branch="trunk")
    control.install_workflow("lockstep-job.yml")
    return Remote(github, {"control": control.url, "runners": {"gpu": {"kind": "actions"}}})


@pytest.fixture
def builds(buildkite):
    settings = {"kind": "buildkite", "organization": stand_in.ORGANIZATION}
    return Remote(buildkite, {"runners": {"gpu": settings}})


@pytest.fixture(params=["actions", "builds"])
def remote(request):
    return request.getfixturevalue(request.param)


def test_a_job_goes_out_and_its_result_comes_back(remote):
    runner = remote.runner()
    assert runner.find(JOB.id) is None
    handle, other = runner.submit(JOB), runner.submit(OTHER)
    assert [runner.find(job.id) for job in (JOB, OTHER)] == [handle, other]
    assert runner.find(JOB.model_copy(update={"attempt": 1}).id) is None
    assert runner.result(handle, JOB.id) is None
    assert [run.job for run in remote.service.held] == [JOB, OTHER]
    remote.service.runs[0].finish(tests=3, log="https://elsewhere.test")
    result = remote.runner().result(handle, JOB.id)
    assert result == Result(job=JOB.id, status="finished", tests=3, log=remote.service.runs[0].url)


@pytest.mark.parametrize(
    ("end", "reason"),
    [
        (lambda run: run.end("success"), "without a result"),
        (lambda run: run.end("failure", {"job.log": b""}), "without a result"),
        (lambda run: run.finish(job=OTHER.id), f"that of job {OTHER.id}"),
        (lambda run: run.finish(b"{"), "malformed"),
        (lambda run: run.finish(b" " * 20_000), "larger than the limit"),
        (lambda run: run.finish(random.Random(0).randbytes(20_000)), "larger than the limit"),
    ],
)
def test_a_run_without_a_fitting_result_is_infra(remote, monkeypatch, end, reason):
    monkeypatch.setattr(limits, "RESULT_BYTES", 10_000)
    handle = remote.runner().submit(JOB)
    end(remote.service.runs[0])
    result = remote.runner().result(handle, JOB.id)
    assert (result.status, result.job, result.log) == ("infra", JOB.id, handle)
    assert reason in result.error


def test_cancelling_twice_is_harmless(remote):
    runner = remote.runner()
    handle = runner.submit(JOB)
    runner.cancel(handle)
    runner.cancel(handle)
    assert "cancel" in runner.result(handle, JOB.id).error


def test_an_outage_is_unknown_and_not_absent(remote):
    runner = remote.runner()
    handle = runner.submit(JOB)
    remote.service.faults.down = True
    for ask in (lambda: runner.find(JOB.id), lambda: runner.result(handle, JOB.id)):
        with pytest.raises(Unavailable, match="503"):
            ask()


def one_pass(remote):
    """Starts two jobs and cancels the second, remembering nothing from earlier passes."""
    runner = remote.runner()
    handles = [runner.find(job.id) or runner.submit(job) for job in (JOB, OTHER)]
    runner.cancel(handles[1])


def end_state(remote):
    return [(run.job, run.outcome) for run in remote.service.runs]


@pytest.mark.parametrize("landed", [False, True])
@pytest.mark.parametrize("nth", [1, 2, 3])
def test_an_interruption_at_any_write_never_buys_a_second_run(remote, nth, landed):
    remote.service.faults.fail_write(nth, landed=landed, stay_down=True)
    with pytest.raises(Unavailable):
        one_pass(remote)
    assert len(remote.service.writes) == nth
    remote.service.faults.reset()
    one_pass(remote)
    assert end_state(remote) == [(JOB, None), (OTHER, "cancelled")]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_nor_do_server_errors_and_rate_limits(remote, seed):
    remote.service.faults.flaky(seed, rate=0.4)
    remote.service.faults.rate_limit(2, after=seed)
    for _ in range(10):
        with suppress(Unavailable):
            one_pass(remote)
    assert {429, 502} <= {each.status for each in remote.service.log}
    assert end_state(remote) == [(JOB, None), (OTHER, "cancelled")]


def test_a_job_too_large_for_the_service_is_refused_before_any_request(remote):
    script = random.Random(0).randbytes(100_000).hex()
    with pytest.raises(shipping.JobTooLarge, match=r"Big takes [\d,]+ characters .* allows"):
        remote.runner().submit(Job(key="c" * 8, label="Big", task=Task(script=script)))
    assert not remote.service.log


def test_no_token_goes_with_a_job(remote):
    remote.runner().submit(JOB)
    (sent,) = remote.service.writes
    assert sent.headers["authorization"].split()[1] not in sent.data.decode()


@pytest.mark.parametrize(
    "install",
    [
        None,
        "lockstep",
        "lockstep==0.1",
        "lockstep.whl",
        "https://git.test/a --pre",
        "https://u:secret@git.test/a",
    ],
)
def test_lockstep_is_installed_only_from_a_named_public_source(builds, install):
    with pytest.raises(BadInput, match="manifest") as raised:
        builds.runner(install)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("install", "url"),
    [
        (INSTALL, "git+https://git.test/toys/lockstep@v1"),
        (" git+https://git.test/a/b.git@v1\n", "git+https://git.test/a/b.git@v1"),
        ("git@git.test:a/b.git", "git+https://git.test/a/b"),
        ("ssh://git@git.test/a/b#v1", "git+ssh://git@git.test/a/b@v1"),
        ("https://git.test/l.whl#sha256=0", "https://git.test/l.whl#sha256=0"),
        ("/my wheels/l.whl", "file:///my%20wheels/l.whl"),
    ],
)
def test_sources_as_people_write_them(install, url):
    assert shipping.source(install) == url


# GitHub Actions


def test_labels_and_the_deadline_reach_the_workflow(actions):
    actions.runner(labels=["self-hosted", "cuda"], deadline="90m", repo="JuliaToy/control").submit(
        JOB
    )
    inputs = actions.service.runs[0].inputs
    assert (inputs["labels"], inputs["minutes"]) == ('["self-hosted", "cuda"]', "90")
    assert inputs["install"] == "lockstep[cuda,pinned] @ git+https://git.test/toys/lockstep@v1"


def test_only_a_baseline_outside_the_sandbox_is_trusted_with_the_cache(actions):
    runner = actions.runner()
    runner.submit(OTHER.model_copy(update={"label": "Mid test, baseline"}))
    for job in (JOB, JOB.model_copy(update={"task": Task(sandbox=True)})):
        runner.submit(job, is_baseline=True)
    sent = [run.inputs for run in actions.service.runs]
    assert [each["trusted"] for each in sent] == ["", "true", ""]
    assert len({each["cache"] for each in sent}) == 1


def test_a_copy_of_the_workflow_with_no_cache_still_gets_its_jobs(actions):
    text = (workflows.ROOT / "workflows/lockstep-job.yml").read_text()
    older = re.sub(r" {6}(cache|trusted):\n.*\n", "", text)
    actions.service.repos[0].commit({".github/workflows/lockstep-job.yml": older})
    runner = actions.runner()
    assert [runner.submit(job) for job in (JOB, OTHER)] == [e.url for e in actions.service.runs]
    assert "cache" not in actions.service.runs[0].inputs


def test_a_missing_workflow_or_repository_is_named(actions):
    runner = actions.runner(workflow="absent.yml")
    for ask in (lambda: runner.find(JOB.id), lambda: runner.submit(JOB)):
        with pytest.raises(Unavailable, match=r"\.github/workflows/absent\.yml"):
            ask()
    del actions.manifest["control"]
    with pytest.raises(BadInput, match="repo: OWNER/NAME"):
        actions.runner()


def test_a_server_that_does_not_name_the_run_is_watched_for_it(actions):
    actions.service.gives_run_details, actions.service.listing_lag = False, 3
    assert actions.runner().submit(JOB) == actions.service.runs[0].url
    assert len(actions.service.writes) == 1


def test_a_pull_requests_run_is_not_adopted(actions):
    actions.runner().submit(JOB)
    actions.service.runs[0].event = "pull_request"
    assert actions.runner().find(JOB.id) is None


def test_an_expired_result_is_infra(actions):
    handle = actions.runner().submit(JOB)
    actions.service.runs[0].finish()
    actions.service.runs[0].expired = True
    assert "expired" in actions.runner().result(handle, JOB.id).error


@pytest.mark.slow
def test_only_the_first_search_reads_past_one_page(actions):
    runner, github = actions.runner(), actions.service
    handles = [runner.submit(Job(key=f"{number:08}", label="")) for number in range(120)]
    github.log.clear()
    assert [runner.find(f"{number:08}-0") for number in (0, 1, 119)] == [*handles[:2], handles[119]]
    assert len(github.requests) == 2 + 1 + 1


@pytest.mark.slow
def test_the_job_workflow_is_clean_and_the_linters_can_object(tmp_path):
    assert workflows.lint("lockstep-job.yml", tmp_path / "shipped") == ""
    text = (workflows.ROOT / "workflows/lockstep-job.yml").read_text()
    spoilt = text.replace("$LOCKSTEP_INSTALL", "${{ inputs.instal }}")
    (tmp_path / "spoilt.yml").write_text(spoilt)
    objections = workflows.lint(tmp_path / "spoilt.yml", tmp_path / "spoilt")
    assert "template-injection" in objections and '"instal" is not defined' in objections


# Buildkite


def test_the_queue_and_tags_route_the_step(builds):
    builds.runner(queue="cuda", tags={"cap": "sm_90"}, deadline="2h").submit(JOB)
    step = builds.service.runs[0].step
    assert (step["agents"], step["timeout_in_minutes"]) == ({"queue": "cuda", "cap": "sm_90"}, 120)


@pytest.mark.parametrize(
    ("julia", "version"),
    [("1.11", "1.11"), ("lts", "1.10"), ("nightly", "nightly"), ("1.13-nightly", "1.13-nightly")],
)
def test_plugins_go_with_the_step_and_learn_the_jobs_julia(builds, world, julia, version):
    world.add("Mid")
    plugins = ["cache#v1", {"JuliaCI/julia#v1": {"version": "{{julia}}", "isolated_depot": False}}]
    builds.runner(plugins=plugins).submit(jobs.job_of(jobs.environment(world, "Mid", julia=julia)))
    assert builds.service.runs[0].step["plugins"] == [
        "cache#v1",
        {"JuliaCI/julia#v1": {"version": version, "isolated_depot": False}},
    ]


def test_the_schema_refuses_a_misspelt_step():
    with pytest.raises(Exception, match="not valid under any"):
        stand_in.validated({"steps": [{"command": "true", "agent": {}}]})


def test_a_blocked_build_has_not_passed(builds):
    handle = builds.runner().submit(JOB)
    builds.service.runs[0].blocked = True
    builds.service.runs[0].end("success")
    assert "ended (blocked)" in builds.runner().result(handle, JOB.id).error


def test_a_build_that_a_push_started_is_not_adopted(builds):
    builds.runner().submit(JOB)
    builds.service.runs[0].source = "webhook"
    assert builds.runner().find(JOB.id) is None


def test_missing_settings_are_named(builds, monkeypatch):
    with pytest.raises(BadInput, match="organization"):
        builds.runner(organization=None)
    with pytest.raises(Unavailable, match="`pipeline`"):
        builds.runner(pipeline="absent").find(JOB.id)
    monkeypatch.delenv("BUILDKITE_API_TOKEN")
    with pytest.raises(Unavailable, match="Set BUILDKITE_API_TOKEN"):
        builds.runner().submit(JOB)


# For real


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return str(workflows.build_wheel(tmp_path_factory.mktemp("wheel") / "my wheels"))


@pytest.fixture
def real_job(world):
    world.add("Mid", tests='@test !any(contains(r"TOKEN|^BUILDKITE$"), keys(ENV))\n@test 1 == 2')
    return jobs.job_of(jobs.environment(world, "Mid"))


def assert_it_ran(runner, handle, job):
    result = runner.result(handle, job.id)
    assert (result.status, result.tests, result.log) == ("finished", 2, handle), result
    assert jobs.failed(result) == [("Mid", "1 == 2")]


@pytest.mark.julia
def test_the_job_workflow_yields_a_result_under_act(actions, real_job, wheel, tmp_path):
    runner = actions.runner(wheel, labels=["gpu"])
    handle = runner.submit(real_job)
    env = workflows.borrowing_dependencies(tmp_path / "packages")
    acted = workflows.act_on(actions.service.runs[0], tmp_path, labels=["gpu"], env=env)
    assert acted.code == 0 and b"1 == 2" in acted.artifacts["log"]["job.log"], acted.output
    assert_it_ran(runner, handle, real_job)


@pytest.mark.julia
def test_the_buildkite_pipelines_commands_yield_a_result(builds, real_job, wheel, tmp_path):
    runner = builds.runner(wheel, queue="cuda")
    handle = runner.submit(real_job)
    env = workflows.borrowing_dependencies(tmp_path / "packages")
    env["PATH"] = tools.path_with_python(tmp_path / "bin", lacking=["-m venv"])
    builds.service.runs[0].run_pipeline(env)
    assert_it_ran(runner, handle, real_job)


@pytest.mark.julia
def test_the_stand_ins_can_execute_jobs_at_once(remote, real_job):
    remote.service.execute_jobs()
    handle = remote.runner().submit(real_job)
    remote.service.settle()
    assert_it_ran(remote.runner(), handle, real_job)
