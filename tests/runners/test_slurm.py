"""Jobs on a real Slurm, whose node has no network."""

import os
import subprocess
import sys
import time

import pytest

from lockstep.ecosystem.runners import SlurmSettings
from lockstep.errors import BadInput
from lockstep.job.document import Job, Task
from lockstep.runners.slurm import SlurmRunner
from tests.support.scenes import propose
from tests.support.services.slurm import cluster
from tests.support.verdicts import results_of, user, verdicts


@pytest.fixture
def slurm(bubblewrap, monkeypatch):
    with cluster() as commands:
        monkeypatch.setenv("PATH", f"{commands}:{os.environ['PATH']}")
        yield


def queue(states="all"):
    """The number and the name of each job."""
    command = ["squeue", "--noheader", f"--states={states}", "--format=%i %j", "--sort=i"]
    return [row.split() for row in subprocess.check_output(command, text=True).splitlines()]


@pytest.mark.julia(precompiles=False)
def test_a_killed_dispatcher_and_a_cancelled_job_change_no_verdict_and_repeat_no_job(world, slurm):
    world.add("Base1", code="value() = 1")
    user(world, "App", "@test B.value() == 1")
    world.manifest["runners"] = {"local": {"kind": "slurm", "partition": "cpu"}}
    bump = propose(world, "1.1.0", "value() = 2")
    command = [sys.executable, "-m", "lockstep", "test", bump]
    with subprocess.Popen(command, cwd=world.save().parent) as dispatcher:
        while len(queue()) < 2:
            assert dispatcher.poll() is None
            time.sleep(0.2)
        dispatcher.kill()
    cancelled, _ = queue()[1]
    subprocess.run(["scancel", cancelled], check=True)

    code, results = results_of(world, bump)
    assert (code, verdicts(results)) == (1, {"App": "regressed"})
    assert [each["expression"] for each in results["App"]["failures"]] == ["B.value() == 1"]
    assert [number for number, _ in queue("CANCELLED")] == [cancelled]
    # The baseline, the candidate, and the run that confirms its failure.
    assert len(queue("COMPLETED")) == len({name for _, name in queue("COMPLETED")}) == 3


@pytest.mark.slow
def test_a_waiting_job_is_found_and_cancelled_and_a_wrong_partition_is_named(slurm):
    job = Job(key="ab" * 10, label="toy", task=Task())
    runner = SlurmRunner(SlurmSettings(options=("--hold",)))
    assert runner.find(job.id) is None
    handle = runner.submit(job)
    assert (runner.find(job.id), runner.result(handle, job.id)) == (handle, None)
    runner.cancel(handle)
    ended = SlurmRunner(SlurmSettings()).result(handle, job.id)
    assert (ended.status, "is cancelled" in ended.error) == ("infra", True)
    with pytest.raises(BadInput, match="nvalid partition"):
        SlurmRunner(SlurmSettings(partition="gpu")).submit(job)


def test_two_partitions_share_no_result():
    assert SlurmSettings(partition="a100").hardware() != SlurmSettings(partition="h100").hardware()


def test_a_machine_without_slurm_is_told_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match="needs squeue on PATH"):
        SlurmRunner(SlurmSettings()).find("ab-0")
