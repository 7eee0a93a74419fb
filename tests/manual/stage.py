"""Made-up packages under the names that the manual uses, and a shell in which to type."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from lockstep.ecosystem.manifest import manifest_path, read_manifest
from lockstep.host import paths
from tests.differential.interpreter import interpreting_julia
from tests.support import jlls
from tests.support.tools import debian_program, require_sandbox
from tests.support.world import git, package, write

COMPILE = "compile(x) = x"
OLD, NEW = f"{COMPILE}\nold(x) = x", f"{COMPILE}\nnew(x) = x"
INSTALL = "https://github.com/OWNER/lockstep#v0.2.0"
BUILDKITE_AGENT = '#!/bin/sh\necho "uploaded $(cat)"\n'


def back_end(name, calls, **bounds):
    tests = f"@test {name}.GPUCompiler.{calls}(1) == 1"
    return package(name, deps={"GPUCompiler": "2", **bounds}, tests=tests)


class Stage:
    def __init__(self, world, github):
        self.world, self.root, self.github = world, world.root, github
        self.stand_ins = {}  # for addresses on the internet
        world.add("Adapt", "4.0.0", member=False)
        world.add("LLVM", "9.0.0", member=False)
        world.add("AMDGPU_LLVM_Backend_jll", "22.0.0+0", member=False)
        world.add("GPUCompiler", "2.12.0", {"LLVM": "9"}, code=OLD)
        world.commit("CUDA.jl", back_end("CUDA", "compile", Adapt="4"))
        world.commit("AMDGPU.jl", back_end("AMDGPU", "old", AMDGPU_LLVM_Backend_jll="22"))
        for repo in ("CUDA.jl", "AMDGPU.jl"):
            world.register(repo)
        world.add("Enzyme", "0.13.0", {"GPUCompiler": "2"}, member=False)
        world.add("Flux", deps={"Adapt": "4"}, member=False)
        world.add("Oceananigans", deps={"CUDA": "1"}, member=False)
        world.manifest["repos"]["AMDGPU.jl"]["suites"] = {"gpu": {}}
        world.manifest |= {"registries": ["General"], "install": INSTALL}

        registries = Path(os.environ["JULIA_DEPOT_PATH"], "registries")
        registries.mkdir(parents=True)
        (registries / "General").symlink_to(world.registry)
        self.home = paths.cache().parents[1]
        (self.home / ".cache").symlink_to(paths.cache().parent)
        write(self.home, {"bin/buildkite-agent": BUILDKITE_AGENT})
        (self.home / "bin/buildkite-agent").chmod(0o755)
        (self.home / "bin/lockstep").symlink_to(Path(sys.executable).with_name("lockstep"))

    def _interpret_without_our_manifest(self):
        (self.home / "bin/julia").symlink_to(interpreting_julia("1.12").executable)

    def type(self, line, folder):
        for address, stand_in in self.stand_ins.items():
            line = line.replace(address, stand_in)
        self.world.save()
        env = os.environ | {
            "HOME": str(self.home),
            "PATH": f"{self.home / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "GIT_CONFIG_GLOBAL": str(self.home / ".gitconfig"),
            "GIT_ALLOW_PROTOCOL": "file:http",  # never https, so never the real GitHub
        }
        command = ["bash", "-o", "pipefail", "-c", line]
        return subprocess.run(
            command, cwd=self.root / folder, env=env, capture_output=True, text=True
        )

    # What maintainers do between two commands.

    def mirror_juliagpu(self):
        """git finds each repository of the shipped manifest here."""
        self._interpret_without_our_manifest()
        urls = {n: each.url for n, each in read_manifest(manifest_path("juliagpu")).repos.items()}
        for name in urls:
            if not self.world.path(name).exists():
                self.world.add(name.removesuffix(".jl"), member=False)
        settings = "".join(
            f'[url "{self.world.path(name)}"]\ninsteadOf = {url}\n' for name, url in urls.items()
        )
        write(self.home, {".gitconfig": settings})
        debian_program("graphviz", "dot")

    def release_trees(self):
        self._interpret_without_our_manifest()
        self.world.add("AbstractTrees", "0.3.0", member=False)
        self.world.add("LeftChildRightSiblingTrees", deps={"AbstractTrees": "0.3"}, member=False)
        self._release("AbstractTrees", "0.4.0")

    def merge_trees(self):
        git(self.world.path("LeftChildRightSiblingTrees.jl"), "merge", "lockstep/abstracttrees-0.4")

    def release_breaking_minor(self):
        self._release("GPUCompiler", "2.13.0", {"LLVM": "9"}, code=NEW)

    def release_major(self):
        self._release("GPUCompiler", "3.0.0", {"LLVM": "9"}, code=NEW)
        adapted = back_end("AMDGPU", "new", AMDGPU_LLVM_Backend_jll="22")
        self.world.commit("AMDGPU.jl", adapted, branch="gpucompiler-3")

    def begin_major(self):
        """In the upstream's working tree, beside a checkout of a dependent."""
        files = package("GPUCompiler", "3.0.0", {"LLVM": "9"}, code=OLD)
        write(self.world.path("GPUCompiler.jl"), files)
        git(self.root, "clone", "repos/CUDA.jl", "repos/work/CUDA.jl")

    def open_pull(self):
        repo = self.github.host(self.world, "GPUCompiler.jl")
        repo.commit(package("GPUCompiler", "2.12.1", {"LLVM": "9"}, code=OLD), branch="next")
        shown = "https://github.com/JuliaGPU/GPUCompiler.jl/pull/700"
        self.stand_ins[shown] = repo.open_pull("next").url

    def adopt_enzyme(self):
        """The upstream's own manifest names a dependent, and its working tree has moved on."""
        repos = {name: str(self.world.path(name)) for name in ("GPUCompiler.jl", "Enzyme.jl")}
        manifest = json.dumps(self.world.manifest | {"repos": repos})
        files = package("GPUCompiler", "3.0.0", {"LLVM": "9"}, code=OLD)
        write(self.world.path("GPUCompiler.jl"), files | {"lockstep.yaml": manifest})

    def install_bubblewrap(self):
        require_sandbox()

    def build_jll(self):
        old, new = (jlls.Binaries(self.root / name, "yes") for name in ("old", "new"))
        shutil.copytree(old.folder, paths.cache() / "depot/shared/artifacts" / old.tree)
        write(self.root, {f"products/Tool.v2.0.0.{jlls.HERE}.tar.gz": new.tarball})
        self.world.commit("Tool_jll.jl", jlls.wrapper("1.0.0+0", old.tree), member=False)
        self.world.register("Tool_jll.jl")
        self.world.add("Compiler", deps={"Tool_jll": "1"})
        self.world.add("Backend", deps={"Compiler": "1", "Tool_jll": "1"})
        adapted = package("Compiler", "1.1.0", {"Tool_jll": "2"})
        self.world.commit("Compiler.jl", adapted, branch="tool-2")

    def keep_a_job(self):
        jobs = paths.cache() / "jobs"
        job = min(jobs.glob("*/job.json"))
        for copy in (self.root / "job.json", jobs / "3f9a61c2-0/job.json"):
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(job, copy)

    def record_benchmarks(self):
        runs = [[{"name": "launch", "value": ns, "unit": "ns"}] for ns in (*range(100, 109), 300)]

        def history(kept):
            entries = [{"commit": {"id": str(at)}, "benches": run} for at, run in enumerate(kept)]
            return f"window.BENCHMARK_DATA = {json.dumps({'entries': {'GPU': entries}})}"

        files = {"main.json": json.dumps(runs[0]), "results.json": json.dumps(runs[-1])}
        write(self.root, files | {"data.js": history(runs)})
        write(self.root, {"gh-pages/bench/data.js": history(runs[:-1])})

    def _release(self, name, *args, **options):
        self.world.commit(f"{name}.jl", package(name, *args, **options))
        self.world.register(f"{name}.jl")
