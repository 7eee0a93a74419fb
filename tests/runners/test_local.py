import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from lockstep.host import paths
from lockstep.job.document import Job
from lockstep.runners.local import LocalRunner
from tests.support.jobs import environment, is_running, job_of


def until(condition):
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


@pytest.fixture
def runner():
    with closing(LocalRunner()) as runner:
        yield runner


@pytest.fixture
def endless(world, tmp_path):
    """A job whose "Julia" never ends, and a function that waits for that process's id."""
    julia, pid = tmp_path / "bin/julia", tmp_path / "pid"
    julia.parent.mkdir()
    julia.write_text(
        f"""#!/bin/sh
        case "$*" in *VERSION*) printf '1.12.5\\n%s' "$0"; exit;; esac
        echo $$ > "{pid}.new"; mv "{pid}.new" "{pid}"; exec sleep 300
        """
    )
    julia.chmod(0o755)
    world.add("App")
    job = job_of(environment(world, "App", julia=str(julia)))
    return job, lambda: until(pid.exists) and int(pid.read_text())


@pytest.mark.julia
def test_a_job_runs_and_leaves_its_document_and_its_log(runner, world):
    world.add("App")
    job = job_of(environment(world, "App", julia="1.10"))
    assert runner.find(job.id) is None
    handle = runner.submit(job)
    assert (runner.find(job.id), runner.result(handle, job.id)) == (handle, None)
    result = until(lambda: runner.result(handle, job.id))
    folder = paths.cache() / "jobs" / job.id
    assert (result.is_clean, result.log) == (True, str(folder / "log.txt"))
    assert sorted(path.name for path in folder.iterdir()) == ["job.json", "log.txt"]
    assert Job.read((folder / "job.json").read_bytes(), "job.json") == job


@pytest.mark.slow
def test_a_worker_that_vanishes_is_infra_and_leaves_no_process(runner, endless):
    job, started = endless
    handle, julia = runner.submit(job), started()
    os.kill(psutil.Process(julia).ppid(), signal.SIGKILL)
    assert until(lambda: runner.result(handle, job.id)).status == "infra"
    assert not is_running(julia)


@pytest.mark.slow
def test_cancelling_kills_the_tree(runner, endless):
    job, started = endless
    handle, julia = runner.submit(job), started()
    runner.cancel(handle)
    assert not is_running(julia)
    assert runner.result(handle, job.id).status == "infra"


@pytest.mark.slow
def test_a_worker_does_not_outlive_a_killed_dispatcher(endless):
    job, started = endless
    code = f"""if True:
        from lockstep.job.document import Job
        from lockstep.runners.local import LocalRunner
        runner = LocalRunner()
        runner.submit(Job.unpack({job.packed()!r}))
        input()
    """
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as dispatcher:
        julia = started()
        worker = psutil.Process(julia).ppid()
        dispatcher.kill()
    assert until(lambda: not is_running(julia) and not is_running(worker))


def test_a_handle_from_an_earlier_process_is_infra(runner):
    assert runner.result("0123abcd-0", "0123abcd-0").status == "infra"
