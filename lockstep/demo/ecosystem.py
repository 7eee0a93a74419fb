"""The toy ecosystem on disk, and what its maintainers do to it: commit, merge and release."""

import os
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lockstep.demo import registry
from lockstep.errors import Unavailable
from lockstep.host import files, paths

JLL, COMPILER = "ToyLLVM_jll.jl", "ToyCompiler.jl"
CUDA, ROCM, APP = "ToyCUDA.jl", "ToyROCm.jl", "ToyApp.jl"
CUDA_CORE = "ToyCUDACore"  # a subpackage of CUDA

_SOURCES = paths.shipped("manifests") / "demo"
_MAINTAINER = ("-c", "user.name=Demo maintainer", "-c", "user.email=maintainer@example.invalid")


@dataclass(frozen=True)
class Ecosystem:
    folder: Path

    @classmethod
    def build(cls, folder: Path, *, launch: bool = False) -> Self:
        """Every package at 1.0.0, registered. `launch` runs the PTX on this machine's GPU."""
        made = cls(folder.resolve())
        shutil.copytree(_SOURCES / "repos", made.folder / "repos", copy_function=shutil.copyfile)
        registry.create(made.folder / "registry")
        for repo in (JLL, COMPILER, CUDA, ROCM, APP):
            made.git(repo, "init", "--initial-branch=main")
            made.commit(repo, f"Start {repo}")
            made.register(repo)
        made.register(CUDA, CUDA_CORE)
        _git(made.folder, "init", "--bare", "--initial-branch=main", "control.git")
        manifest = files.read_text(_SOURCES / "lockstep.yaml")
        files.write(
            made.folder / "lockstep.yaml",
            manifest.replace("# launch_on", "launch_on") if launch else manifest,
        )
        return made

    def path(self, repo: str) -> Path:
        return self.folder / "repos" / repo

    def git(self, repo: str, *args: str) -> str:
        return _git(self.path(repo), *args)

    def project(self, repo: str, subdir: str = "") -> dict[str, Any]:
        """The project file on main."""
        path = f"{subdir}/Project.toml".lstrip("/")
        return tomllib.loads(self.git(repo, "show", f"main:{path}"))

    def commit(self, repo: str, message: str) -> None:
        self.git(repo, "add", "--all")
        self.git(repo, "commit", "--message", message)

    def propose(self, repo: str, branch: str) -> None:
        """Makes `branch` from main, with a commit for each of its shipped patches."""
        self.git(repo, "switch", "--create", branch)
        for patch in sorted((_SOURCES / "changes" / branch / repo).iterdir()):
            self.git(repo, "apply", str(patch))
            self.commit(repo, files.read_text(patch).partition("\n---\n")[0])
        self.git(repo, "switch", "main")

    def merge(self, repo: str, branch: str) -> None:
        self.git(repo, "merge", "--no-ff", "--no-edit", branch)

    def release(self, repo: str, version: str, subdir: str = "") -> None:
        """Commits a new version number to main, and registers it."""
        path = self.path(repo) / subdir / "Project.toml"
        old = self.project(repo, subdir)
        text = files.read_text(path)
        files.write(path, text.replace(f'version = "{old["version"]}"', f'version = "{version}"'))
        self.commit(repo, f"Release {old['name']} {version}")
        self.register(repo, subdir)

    def register(self, repo: str, subdir: str = "") -> None:
        """Registers and tags the version that main states."""
        project, tree = self.project(repo, subdir), self.git(repo, "rev-parse", f"main:{subdir}")
        registry.register(self.folder / "registry", project, tree, self.path(repo), subdir)
        self.git(repo, "tag", f"{subdir}-v{project['version']}".lstrip("-"), "main")


def _git(folder: Path, *args: str) -> str:
    # The user's hooks, signing and line-ending rules are not meant for these repositories.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(
        ["git", *_MAINTAINER, "-C", folder, *args],
        env=env | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise Unavailable(f"git {args[0]} failed in {folder}: {done.stderr or done.stdout}")
    return done.stdout.strip()
