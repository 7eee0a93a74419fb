import base64
import json
import zlib

import pytest

from lockstep import limits
from lockstep.errors import BadInput
from lockstep.job.document import Job, Result, Task

JOB = Job(key="0123abcd", label="Äpp", task=Task(script="using App\n", env={"A": None}))
RESULT = Result(job=JOB.id, status="finished", exit_code=0, coverage={"src/App.jl": {3: 1}})


def test_a_packed_job_is_one_line_and_comes_back_whole():
    assert JOB.packed().isprintable()
    assert Job.unpack(f" {JOB.packed()}\r\n") == JOB


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "cut short"),
        (JOB.packed()[:40], "cut short"),
        ("{not base64}", "damaged"),
        (base64.b64encode(zlib.compress(bytes(2 * limits.JOB_BYTES))).decode(), "larger than"),
    ],
    ids=["empty", "cut", "damaged", "huge"],
)
def test_a_bad_packed_job_is_refused(text, problem):
    with pytest.raises(BadInput, match=problem):
        Job.unpack(text)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"lockstep": "9.9.9"}, "job of lockstep 9.9.9"),
        ({"schema": 2, "task": []}, r"schema 2\)"),
        ({"key": "../x"}, "not a job: key"),
    ],
)
def test_a_foreign_job_is_refused(change, problem):
    with pytest.raises(BadInput, match=problem):
        Job.read(json.dumps(JOB.model_dump() | change).encode(), "job.json")


def test_a_result_comes_back_whole():
    assert Result.read(RESULT.model_dump_json().encode(), JOB.id) == RESULT


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", "malformed"),
        (b"[" * 10_000, "malformed"),
        (b'{"job": "0123abcd-0", "status": "green"}', "malformed: status"),
        (b'{"job": "0123abcd-1", "status": "finished"}', "that of job 0123abcd-1"),
        (b" " * (limits.RESULT_BYTES + 1), "larger than"),
    ],
    ids=["empty", "deep", "status", "another", "huge"],
)
def test_a_bad_result_is_infra(data, problem):
    result = Result.read(data, JOB.id)
    assert (result.job, result.status) == (JOB.id, "infra")
    assert problem in result.error
