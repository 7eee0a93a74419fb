"""A write that cannot finish loses nothing."""

import subprocess
import sys

from tests.support.world import project, write


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path):
    text = project(deps={"B": "1"})
    write(tmp_path, {"Project.toml": text})
    code = (
        "import pathlib, resource, signal\n"
        "from lockstep import files\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))\n"
        "files.write(pathlib.Path('Project.toml'), 'x' * 100)"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert "File too large" in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"Project.toml": text}
