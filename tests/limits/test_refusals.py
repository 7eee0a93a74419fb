"""The command line just past each limit, and far past it, under caps on memory and time."""

import base64
import gzip
import json
import os
import tarfile
import zlib
from pathlib import Path

import pytest

from lockstep import limits
from lockstep.adapt.migrations import RULES
from lockstep.forge import objects
from lockstep.job.benchmarks import formats
from lockstep.julia import project as project_file
from lockstep.julia.registry import contents
from lockstep.limits import MIB
from tests.limits.caps import capped
from tests.support.scenes import chain, propose
from tests.support.world import uuid_of, write

pytestmark = pytest.mark.slow


def refusal(folder, *args):
    done = capped("-m", "lockstep", *args, cwd=folder)
    assert done.code == 2 and "Traceback" not in done.err, (done.code, done.err[-2000:])
    assert len(done.err) < 10_000
    return done.err


def make(path, content):
    """A number is a size, a path is a link's target, and a function gives the content."""
    if isinstance(content, Path):
        path.symlink_to(content)
    elif isinstance(content, int):
        write(path.parent, {path.name: ""})
        os.truncate(path, content)
    else:
        write(path.parent, {path.name: content() if callable(content) else content})


def cases(table):
    return pytest.mark.parametrize(("content", "said"), table.values(), ids=table)


def aliases(first, times, levels):
    rows = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * times)}]" for n in range(levels))
    return "\n".join([f"a0: &a0 {first}", *rows])


def repeated(data, times):
    """As gzip, which allows one stream after another."""
    return gzip.compress(data) * times


ZEROS = Path("/dev/zero")


@cases(
    {
        "size": (limits.TEXT_FILE_BYTES + 1, "limit of 1 MiB"),
        "endless": (ZEROS, "There is no manifest"),
        "depth": ("[" * 33 + "]" * 33, "limit of 32"),
        "depth bomb": (lambda: "[" * MIB, "limit of 32"),
        "depth by aliases": (aliases("x", 1, 40), "limit of 32 levels"),
        "values": (lambda: "[" + "a," * limits.YAML_NODES + "]", "limit of 100,000 values"),
        "values by aliases": (aliases("[]", 9, 12), "limit of 100,000 values"),
        "text by aliases": (lambda: aliases("x" * 500_000, 9, 5), "limit of 16 MiB of text"),
        "merges": ("a: &a {<<: [*a, *a]}", "past the limit"),
        "repositories": (json.dumps({"repos": dict.fromkeys(range(1001), "a")}), "limit of 1,000"),
        "mistakes": (json.dumps({"runners": dict.fromkeys(range(9000), 1)}), "and 8,980 more"),
    }
)
def test_a_manifest(tmp_path, content, said):
    make(tmp_path / "lockstep.yaml", content)
    assert said in refusal(tmp_path, "plan", "A@2")


def test_a_folder_of_repositories(tmp_path):
    for number in range(limits.REPOSITORIES + 1):
        (tmp_path / str(number)).mkdir()
    assert "limit of 1000 repositories" in refusal(tmp_path, "plan", "A@2", "--repos", ".")


@cases(
    {
        "size": (limits.TEXT_FILE_BYTES + 1, "limit of 1 MiB"),
        "size in git": (objects.FILE_BYTES + 1, "limit of 64 MiB"),
        "depth": ("a = " + "[" * 33 + "]" * 33, "limit of 32"),
        "depth bomb": (lambda: "a = " + "{a=" * 300_000, "limit of 32"),
        "dotted key": (lambda: "a." * 500_000 + "a = 1", "limit of 32"),
        "values": ("a = [" + "1," * project_file.VALUES + "]", "limit of 10,000 values"),
    }
)
def test_a_project_file(tmp_path, content, said):
    make(tmp_path / "Project.toml", content)
    assert said in refusal(tmp_path, "edit", "A@2")


@cases(
    {
        "size": (limits.TEXT_FILE_BYTES + 1, "limit of 1 MiB"),
        "endless": (ZEROS, "limit of 1 MiB"),
        "rules": (
            json.dumps({"version": 2, "rules": [{"drop": "a"}] * (RULES + 1)}),
            "limit of 1,000",
        ),
    }
)
def test_a_migration_file(world, content, said):
    chain(world)
    world.manifest["migrations"] = {"Base1": "rules.yaml"}
    make(world.save().with_name("rules.yaml"), content)
    assert said in refusal(world.root, "adapt", propose(world), "--in", "repos/Mid.jl")


def test_a_patch(world):
    chain(world)
    make(patch := world.save().with_name("fix.patch"), limits.PATCH_BYTES + 1)
    said = refusal(world.root, "adapt", propose(world), "--in", "repos/Mid.jl", "--pair", patch)
    assert "limit of 16 MiB" in said


def member(name, size):
    header = tarfile.TarInfo(name)
    header.size = size
    return header.tobuf(tarfile.GNU_FORMAT)


def large_members():
    zeros = gzip.compress(bytes(contents.REGISTRY_FILE_BYTES))
    headers = (member(f"{n}.toml", contents.REGISTRY_FILE_BYTES) for n in range(200))
    return b"".join(gzip.compress(header) + zeros for header in headers)


@cases(
    {
        "a file": (member("a.toml", contents.REGISTRY_FILE_BYTES + 1), "limit of 16 MiB"),
        "unpacked": (large_members, "512 MiB unpacked"),
        "files": (lambda: repeated(member("a", 0) * 1000, 1001), "1,000,000 files"),
        "zeros": (lambda: repeated(bytes(MIB), 4000), "holds no Registry.toml"),
        "endless": (ZEROS, "is not there"),
    }
)
def test_a_registry_in_a_tarball(tmp_path, content, said):
    make(tmp_path / "r.tar.gz", content)
    assert said in refusal(tmp_path, "dependents", "A", "--registry", "r.tar.gz")


def one_folder_for_all():
    rows = (f'{uuid_of(str(n))} = {{name = "A", path = "A"}}' for n in range(10_000))
    return "\n".join(["[packages]", *rows])


@cases(
    {
        "a file": (contents.REGISTRY_FILE_BYTES + 1, "limit of 16 MiB"),
        "depth bomb": (lambda: "a = " + "[" * MIB, "fix the file"),
        "no table": ("packages = [[1, 2]]", "fix the file"),
        "copies": (one_folder_for_all, "512 MiB unpacked"),
    }
)
def test_a_registry_in_a_folder_whose_links_loop(tmp_path, content, said):
    make(tmp_path / "Registry.toml", content)
    make(tmp_path / "A/Package.toml", contents.REGISTRY_FILE_BYTES)
    for link in ("one", "other"):
        make(tmp_path / link, tmp_path)
    assert said in refusal(tmp_path, "dependents", "A", "--registry", ".")


def rows(count, value=1):
    return json.dumps([{"name": str(n), "value": value, "unit": "s"} for n in range(count)])


def one_name_for_all():
    members = {str(n): ["TrialEstimate", {"time": 1}] for n in range(formats.ROWS)}
    group = {"x" * MIB: ["BenchmarkGroup", {"data": members}]}
    return json.dumps([{}, [["BenchmarkGroup", {"data": group}]]])


@cases(
    {
        "size": (formats.FILE_BYTES + 1, "limit of 128 MiB"),
        "endless": (ZEROS, "limit of 128 MiB"),
        "gzip bomb": (lambda: repeated(bytes(MIB), 4000), "limit of 128 MiB"),
        "depth bomb": (lambda: "[" * MIB, "nested too deeply"),
        "lists": (lambda: repeated(b"[", 1) + repeated(b"[]," * MIB, 40), "2,000,000 lists"),
        "values": (lambda: repeated(b"[", 1) + repeated(b"1," * MIB, 60), "10,000,000 values"),
        "rows": (lambda: rows(formats.ROWS + 1), "limit of 10,000 rows"),
        "name": (one_name_for_all, "limit of 1,000 characters"),
        "value": (rows(1, 1.1e100), "has the value"),
    }
)
def test_a_benchmark_file(tmp_path, content, said):
    make(tmp_path / "b.json", content)
    assert said in refusal(tmp_path, "bench", "compare", "b.json", "--baseline", "b.json")


@cases(
    {
        "size": (limits.JOB_BYTES + 1, "limit of 32 MiB"),
        "endless": (ZEROS, "limit of 32 MiB"),
        "depth bomb": (lambda: "[" * MIB, "is not a job"),
        "values": (lambda: '{"x": [' + "[]," * 10 * MIB + "1]}", "limit of 2,000,000 values"),
    }
)
def test_a_job(tmp_path, content, said):
    make(tmp_path / "job.json", content)
    assert said in refusal(tmp_path, "job", "run", "job.json")


def test_a_packed_job(tmp_path, monkeypatch):
    bomb = zlib.compress(bytes(2 * limits.JOB_BYTES))
    monkeypatch.setenv("JOB", base64.b64encode(bomb).decode())
    assert "limit of 32 MiB" in refusal(tmp_path, "job", "run", "--from-env", "JOB")


@cases(
    {
        "size": (limits.RESULT_BYTES + 1, "limit of 8 MiB"),
        "depth bomb": (lambda: "[" * MIB, "malformed"),
        "faults": (lambda: '{"failures": [' + "{}," * 2_700_000 + "1]}", "malformed"),
        "inner faults": (
            lambda: '{"failures": [{"testset": [' + "1," * 4_000_000 + "1]}]}",
            "malformed",
        ),
    }
)
def test_a_result(tmp_path, content, said):
    make(tmp_path / "result.json", content)
    code = """
from lockstep.job.document import Result
result = Result.read(open("result.json", "rb").read(), "a-0")
print(result.status, result.error)
"""
    done = capped("-c", code, cwd=tmp_path)
    assert done.out.startswith("infra") and said in done.out, done.err


def test_a_process_that_prints_gigabytes_needs_neither_the_memory_nor_the_disk(tmp_path):
    code = """
import os, pathlib, resource
from lockstep import limits
from lockstep.host import process
resource.setrlimit(resource.RLIMIT_FSIZE, (limits.LOG_BYTES, limits.LOG_BYTES))
flood = "echo first; head -c 3000000000 /dev/zero; echo last; exit 7"
here = pathlib.Path()
exit(process.run(["sh", "-c", flood], cwd=here, env=os.environ, timeout=600, log=here / "log"))
"""
    assert capped("-c", code, cwd=tmp_path).code == 7
    log = (tmp_path / "log").read_bytes()
    assert log.startswith(b"first\n") and log.endswith(b"last\n")
    assert b"left out 2,983," in log
