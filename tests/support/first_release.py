"""The code of lockstep 0.1.0, from this repository's own history."""

import subprocess
from pathlib import Path

COMMIT = "290481a"


def unpack_first_release(folder):
    """False where the history is absent. Python imports it when started in `folder`."""
    command = ["git", "archive", COMMIT]
    tarball = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if not tarball.returncode:
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x"], input=tarball.stdout, cwd=folder, check=True)
    return not tarball.returncode
