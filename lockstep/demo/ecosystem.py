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

_SHIPPED = paths.shipped("manifests")
_MAINTAINER = ("-c", "user.name=Demo maintainer", "-c", "user.email=maintainer@example.invalid")


@dataclass(frozen=True)
class ToyEcosystem:
    folder: Path
    source: Path  # the shipped files that it is made from

    @classmethod
    def build(cls, folder: Path, *, launch: bool = False) -> Self:
        """The toy GPU packages. `launch` runs the PTX on this machine's GPU."""
        made = cls(folder.resolve(), _SHIPPED / "demo")
        made._start()
        made.register(CUDA, CUDA_CORE)
        if launch:
            manifest = made.folder / "lockstep.yaml"
            files.write(manifest, files.read_text(manifest).replace("# launch_on", "launch_on"))
        return made

    @classmethod
    def for_tutorial(cls, folder: Path) -> Self:
        """As the tutorial begins: Shapes 2.0.0 is out, and Clock's fix is on a branch."""
        made = cls(folder.resolve(), _SHIPPED / "tutorial")
        made._start()
        for repo in ("Shapes.jl", "Clock.jl"):
            made.propose(repo, "radians")
        made.merge("Shapes.jl", "radians")
        made.release("Shapes.jl", "2.0.0")
        return made

    def _start(self) -> None:
        """Every package at 1.0.0, registered."""
        shutil.copytree(self.source / "repos", self.folder / "repos", copy_function=shutil.copyfile)
        shutil.copyfile(self.source / "lockstep.yaml", self.folder / "lockstep.yaml")
        registry.create(self.folder / "registry")
        for repo in sorted(each.name for each in (self.folder / "repos").iterdir()):
            self.git(repo, "init", "--initial-branch=main")
            self.commit(repo, f"Start {repo}")
            self.register(repo)
        _git(self.folder, "init", "--bare", "--initial-branch=main", "control.git")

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
        for patch in sorted((self.source / "changes" / branch / repo).iterdir()):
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
