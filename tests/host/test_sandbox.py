"""What a command in the sandbox cannot do, tried on this test's own files and server."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from lockstep import limits
from lockstep.host import sandbox
from lockstep.host.sandbox import OverLimit, Sandbox
from tests.support.jobs import is_running
from tests.support.services.julia_server import serving
from tests.support.world import write

pytestmark = pytest.mark.usefixtures("bubblewrap")
NOBODY = 65534


@pytest.fixture
def open_folder():
    """One that any user may read and write, so that only the sandbox can stand in the way."""
    folder = Path(tempfile.mkdtemp())
    write(folder, dict.fromkeys(["home/secret", "depot/code", "job/log", "tmp/x", "result"], "old"))
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


def run(folder, script, timeout=60):
    box = Sandbox(writable=[folder])
    log = folder.with_suffix(".log")
    return box.run(["sh", "-c", script], cwd=folder, env=os.environ, timeout=timeout, log=log)


@pytest.mark.parametrize("user", [0, NOBODY], ids=["root", "another user"])
def test_it_reaches_neither_home_nor_network_and_changes_only_its_own(open_folder, user):
    if os.geteuid() != 0 and user == 0:
        pytest.skip("this is not root")
    prefix = Sandbox([open_folder / "depot"], [open_folder / "job"]).prefix(open_folder / "tmp")
    with serving({}) as address:
        attempts = {
            "reads the depot": "cat depot/code",
            "writes its own": "echo new > job/log",
            "reads home": "cat home/secret",
            "writes the depot": "echo new > depot/code",
            "sees its result": "test -w result",
            "connects": f"exec 3<>/dev/tcp/127.0.0.1/{address.rpartition(':')[2]}",
        }

        def possible(*before):
            options = {"user": user if os.geteuid() == 0 else None, "cwd": open_folder}
            return [
                name
                for name, code in attempts.items()
                if subprocess.run([*before, "bash", "-c", code], **options).returncode == 0
            ]

        assert possible(*prefix) == ["reads the depot", "writes its own"]
        assert (open_folder / "depot/code").read_text() == "old"
        assert possible() == list(attempts)


def test_links_that_lead_out_and_pipes_are_gone_afterwards(tmp_path):
    write(tmp_path, {"secret": "made up", "job/file": ""})
    script = f"""
        mkdir hidden; ln -s {tmp_path}/secret hidden/out; chmod 100 hidden
        ln -s ../secret relative; ln -s file inside; ln -s /bin/sh system; mkfifo pipe
    """
    assert run(tmp_path / "job", script) == 0
    left = sorted(each.name for each in (tmp_path / "job").rglob("*"))
    assert left == ["file", "hidden", "inside", "system"]


@pytest.mark.parametrize(
    ("limit", "value", "script", "said"),
    [
        ("PROCESSES", 8, "for i in $(seq 9); do sleep 60 & done; wait", "more than 8 processes"),
        ("MEMORY_BYTES", 8 * limits.MIB, "x=$(yes | head -c 20M); sleep 60", "8 MiB of memory"),
        ("DISK_BYTES", limits.MIB, "yes | head -c 2M > /tmp/x; sleep 60", "1 MiB to disk"),
    ],
)
def test_it_is_stopped_past_a_limit(tmp_path, monkeypatch, limit, value, script, said):
    monkeypatch.setattr(limits, f"SANDBOX_{limit}", value)
    monkeypatch.setattr(sandbox, "_DISK_CHECK_SECONDS", 0)
    with pytest.raises(OverLimit, match=said):
        run(tmp_path, script)


def test_nothing_outlives_it(tmp_path, monkeypatch):
    seen = set()
    monkeypatch.setattr(sandbox._Meter, "check", lambda _, alive: seen.update(p.pid for p in alive))
    assert run(tmp_path, "env -i setsid sleep 60 & sleep 2") == 0
    assert len(seen) >= 3 and not any(map(is_running, seen))


def test_it_gets_only_variables_that_are_known_to_be_harmless(monkeypatch):
    for name in ("JULIA_NUM_THREADS", "JULIA_PKG_TOKEN", "DATABASE"):
        monkeypatch.setenv(name, "1")
    given = sandbox.environment()
    assert "JULIA_NUM_THREADS" in given and not {"JULIA_PKG_TOKEN", "DATABASE"} & given.keys()
