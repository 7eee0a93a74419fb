import os
import signal
import sys
import threading

import pytest

from lockstep import limits
from lockstep.host import process
from tests.support.jobs import is_running

# One descendant leaves the session and is orphaned; the other drops its environment.
SCATTER = """
import subprocess, sys, time
sleeper = "subprocess.Popen(['sleep', '60'], start_new_session=True)"
subprocess.run([sys.executable, "-c", f"import subprocess; print({sleeper}.pid)"])
print(subprocess.Popen(["/bin/sleep", "60"], env={}).pid, flush=True)
time.sleep(float(sys.argv[1]))
"""


def run(folder, code, *args, timeout=30):
    command = [sys.executable, "-c", code, *args]
    return process.run(command, cwd=folder, env=os.environ, timeout=timeout, log=folder / "log")


def survivors(folder):
    pids = (folder / "log").read_text().split()
    assert len(pids) == 2
    return [pid for pid in pids if is_running(int(pid))]


def test_the_exit_code_and_both_streams_are_kept(tmp_path):
    code = "import os; os.write(1, b'out '); os.write(2, b'err \\xff'); exit(3)"
    assert run(tmp_path, code) == 3
    assert (tmp_path / "log").read_bytes() == b"out err \xff"


def test_nothing_outlives_a_normal_exit(tmp_path):
    assert run(tmp_path, SCATTER, "0") == 0
    assert survivors(tmp_path) == []


def test_nothing_outlives_a_timeout(tmp_path):
    assert run(tmp_path, SCATTER, "60", timeout=2) is None
    assert survivors(tmp_path) == []


def test_nothing_outlives_ctrl_c(tmp_path):
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Timer(2, os.kill, (os.getpid(), signal.SIGUSR1)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path, SCATTER, "60")
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert survivors(tmp_path) == []


def test_a_long_log_keeps_its_head_and_its_tail(tmp_path):
    code = "print('first')\nfor _ in range(100): print('x' * 2**20)\nprint('last')"
    assert run(tmp_path, code) == 0
    log = (tmp_path / "log").read_bytes()
    assert limits.LOG_BYTES * 0.99 < len(log) <= limits.LOG_BYTES
    assert log.startswith(b"first\n")
    assert log.endswith(b"last\n")
    assert b"[lockstep left out 88," in log


def test_credentials_are_dropped_and_the_rest_is_kept(monkeypatch):
    dropped = [
        *("GITHUB_TOKEN", "GH_PAT", "BUILDKITE_AGENT_ACCESS_TOKEN", "ACTIONS_RUNTIME_URL"),
        *("AWS_SECRET_ACCESS_KEY", "DOCUMENTER_KEY", "SSH_AUTH_SOCK", "GITHUB_ENV", "db_password"),
    ]
    kept = ["LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "CI", "JULIA_PKG_SERVER", "XAUTHORITY"]
    for name in dropped + kept:
        monkeypatch.setenv(name, "made-up")
    monkeypatch.setenv("MIRROR", "https://user:made-up@example.invalid")
    assert process.tokenless_environment().keys() & {*dropped, *kept, "MIRROR"} == {*kept}
