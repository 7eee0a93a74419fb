"""Programs and data that tests install for themselves, once for each machine."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

from lockstep.errors import Unavailable
from lockstep.host import conda, files, sandbox
from tests.conftest import KEPT

WORKFLOW_TOOLS = ["act=0.2.87", "actionlint=1.7.12", "zizmor=1.23.1"]


def debian_program(packages, *names):
    """Its path. Skips the test where it is missing and only a person could install it."""

    def found():
        return next(filter(None, map(shutil.which, names)), None)

    KEPT.mkdir(parents=True, exist_ok=True)
    with FileLock(KEPT / "apt.lock"):
        if not found() and shutil.which("apt-get") and os.geteuid() == 0:
            env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
            for command in (
                ["update"],
                ["install", "--yes", "--no-install-recommends", *packages.split()],
            ):
                subprocess.run(["apt-get", "-qq", *command], env=env, check=True)
    return found() or pytest.skip(f"{packages} is not installed, and installing it needs root")


def require_sandbox():
    debian_program("bubblewrap", "bwrap")
    try:
        sandbox.require()
    except Unavailable as error:
        pytest.skip(error.problem)


def workflow_tool(name):
    """The path of act, actionlint or zizmor."""
    conda.install(WORKFLOW_TOOLS, KEPT / "workflow-tools")
    return KEPT / "workflow-tools/bin" / name


def npm_file(package, member):
    """The path of one file of an npm package, named as `name@version`."""
    kept = KEPT / "npm" / package / member
    kept.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{kept}.lock"):
        if not kept.exists():
            with tempfile.TemporaryDirectory() as folder:
                env = os.environ | {"PATH": _path_with_npm()}
                subprocess.run(
                    ["npm", "pack", "--silent", package],
                    cwd=folder,
                    env=env,
                    check=True,
                    stdout=subprocess.DEVNULL,
                )
                with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
                    files.write(kept, archive.extractfile(f"package/{member}").read())
    return kept


def _path_with_npm():
    if shutil.which("npm"):
        return os.environ["PATH"]
    conda.install(["nodejs"], KEPT / "node")
    return f"{KEPT / 'node/bin'}{os.pathsep}{os.environ['PATH']}"


def micromamba():
    if not (found := shutil.which("micromamba")):
        conda.install(["micromamba"], KEPT / "micromamba")
    return Path(found or KEPT / "micromamba/bin/micromamba")


def path_with_python(folder, *, lacking=(), present=True):
    """A PATH with the system's programs, no micromamba, and a Python that refuses some commands."""
    folder.mkdir()
    for program in (each for place in ("/usr/bin", "/bin") for each in Path(place).iterdir()):
        link = folder / program.name
        if not (re.match("python|pip|micromamba", program.name) or link.is_symlink()):
            link.symlink_to(program)
    if present:
        refusals = "".join(f'"{each}"*) exit 1 ;; ' for each in lacking)
        real = shlex.quote(sys.executable)
        files.write(folder / "python3", f'#!/bin/sh\ncase "$*" in {refusals}esac\nexec {real} "$@"')
        (folder / "python3").chmod(0o755)
    return str(folder)
