"""`lockstep job run`."""

import subprocess
import sys
from pathlib import Path

import pytest

from lockstep import limits
from lockstep.job.document import Job, Result
from tests.support.jobs import environment, is_running, job_of, run
from tests.support.world import lockstep


def test_a_job_that_cannot_start_still_yields_a_result(world, tmp_path, monkeypatch):
    world.add("App")
    job = job_of(environment(world, "App", julia="/no/such/julia"))
    monkeypatch.setenv("PACKED", job.packed())
    done = lockstep("job", "run", "--from-env", "PACKED", "--result", tmp_path / "result.json")
    result = Result.read((tmp_path / "result.json").read_bytes(), job.id)
    assert (done.code, result.status) == (0, "infra")
    assert "/no/such/julia is not a Julia" in result.error


def test_a_file_that_is_no_job_is_bad_input(tmp_path):
    (tmp_path / "job.json").write_text("[]")
    done = lockstep("job", "run", tmp_path / "job.json")
    assert (done.code, done.out) == (2, "")
    assert "job.json is not a job" in done.err


def test_a_dispatcher_of_another_version_is_told_so(tmp_path):
    job = Job(key="0123abcd", label="toy", lockstep="9.9.9")
    (tmp_path / "job.json").write_text(job.model_dump_json())
    lockstep("job", "run", tmp_path / "job.json", "--result", tmp_path / "result.json")
    result = Result.read((tmp_path / "result.json").read_bytes(), job.id)
    assert result.status == "infra"
    assert "a job of lockstep 9.9.9" in result.error


def test_a_launch_job_needs_few_packages():
    absent = ["github", "jinja2", "networkx", "rattler", "requests", "rtoml", "tomlkit", "yaml"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import lockstep.__main__"
    job = Job(key="0123abcd", label="kernels")
    command = [sys.executable, "-c", code, "job", "run", "-"]
    done = subprocess.run(command, input=job.model_dump_json().encode(), capture_output=True)
    result = Result.read(done.stdout, job.id)
    assert result.status == "no-device" or "cuda-bindings is missing" in result.error


@pytest.mark.julia
def test_a_person_sees_the_log_and_a_summary(world, tmp_path):
    world.add("App", tests='println("from the suite"); @test 1 == 2')
    (tmp_path / "job.json").write_text(job_of(environment(world, "App")).model_dump_json())
    done = lockstep("job", "run", tmp_path / "job.json")
    assert (done.code, done.json["tests"]) == (1, 1)
    assert "from the suite" in done.err
    assert "failed  App > 1 == 2 (test/runtests.jl:3)" in done.err


@pytest.mark.julia
def test_a_timeout_kills_the_whole_tree(world, tmp_path):
    world.add("App")
    script = f"""
        write("{tmp_path}/pid", string(getpid(run(detach(`sleep 600`); wait=false))))
        write("{tmp_path}/folder", pwd())
        sleep(600)
    """
    result = run(environment(world, "App", julia="1.10"), script=script, timeout=25)
    assert (result.status, result.exit_code) == ("timeout", None)
    assert not is_running(int((tmp_path / "pid").read_text()))
    assert not Path((tmp_path / "folder").read_text()).exists()


@pytest.mark.julia
def test_a_suite_that_prints_far_past_the_limit_is_still_judged(world):
    world.add("App", tests='for _ in 1:200 println("x"^2^20) end; @test 1 == 2')
    result = run(environment(world, "App", julia="1.10"))
    log = Path(result.log).read_bytes()
    assert (result.itemised, len(result.failures)) == (True, 1)
    assert len(log) <= limits.LOG_BYTES
    assert b"Running tests" in log[:20_000]
    assert b"Test Summary" in log[-20_000:]
