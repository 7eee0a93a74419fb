"""lockstep works from a wheel, away from the checkout."""

import os
import subprocess
import sys
import tomllib
import zipfile

import pytest

from tests.support.workflows import build_wheel
from tests.support.world import git

pytestmark = pytest.mark.slow


def test_the_wheel_holds_every_shipped_file_and_needs_only_what_it_declares(tmp_path, request):
    root = request.config.rootpath
    wheel = build_wheel(tmp_path / "dist")
    tracked = git(root, "ls-files", "lockstep", "manifests", "workflows").splitlines()
    expected = {path if path.startswith("lockstep/") else f"lockstep/{path}" for path in tracked}
    assert expected - set(zipfile.ZipFile(wheel).namelist()) == set()

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    python = tmp_path / "venv/bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    wanted = f"lockstep[pinned] @ {wheel.as_uri()}"
    subprocess.run([*pip, "install", "-q", "--no-compile", wanted], env=env, check=True)
    extras = tomllib.loads((root / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    frozen = subprocess.check_output([*pip, "freeze"], env=env, text=True).splitlines()
    assert {each for each in frozen if not each.startswith("lockstep")} == set(extras["pinned"])
    assert set(extras["pinned"]) <= set((root / "constraints.txt").read_text().splitlines())
    everything = (
        "import importlib, pkgutil, lockstep\n"
        "for each in pkgutil.walk_packages(lockstep.__path__, 'lockstep.'):\n"
        "    if not each.name.endswith(('__main__', 'kernels.device')):\n"
        "        importlib.import_module(each.name)\n"
        "from lockstep.ecosystem.manifest import manifest_path, read_manifest\n"
        "print(read_manifest(manifest_path('juliagpu')).name, lockstep.__file__)"
    )
    said = subprocess.check_output([python, "-c", everything], cwd=tmp_path, env=env, text=True)
    assert said.startswith(f"juliagpu {tmp_path}")
    plan = [tmp_path / "venv/bin/lockstep", "plan", "clang@16", "--manifest", "llvm-rocm"]
    assert "Deadlock" in subprocess.check_output(plan, cwd=tmp_path, env=env, text=True)
