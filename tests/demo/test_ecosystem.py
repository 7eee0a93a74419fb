"""The toy packages, run by Julia alone: each change does what the stories say of it."""

import os
import subprocess

import pytest

from lockstep.demo.ecosystem import APP, COMPILER, CUDA, CUDA_CORE, JLL, ROCM, ToyEcosystem
from lockstep.ecosystem.manifest import read_manifest
from lockstep.job.document import Job
from lockstep.job.kernels import compile as compiling
from lockstep.job.kernels.launch import launchable
from lockstep.judge.kernels import compare_kernels
from lockstep.julia.toolchain import find_julia


@pytest.fixture
def toys(tmp_path):
    return ToyEcosystem.build(tmp_path / "the démo")


def adopt(toys, branch, *repos):
    for repo in repos:
        toys.propose(repo, branch)
        toys.merge(repo, branch)


def run_julia(toys, code, version="1.12"):
    """With every package as it is checked out, whatever its bounds."""
    julia, packages = find_julia(version), toys.folder / "packages"
    if not packages.exists():
        packages.mkdir()
        for project in (toys.folder / "repos").rglob("Project.toml"):
            (packages / project.parent.stem).symlink_to(project.parent)
    env = {
        "JULIA_LOAD_PATH": f"{packages}:@stdlib",
        "JULIA_DEPOT_PATH": ":".join(map(str, [toys.folder / "depot", *julia.bundled_depots])),
    }
    options = read_manifest(toys.folder / "lockstep.yaml").julia_args if version == "1.12" else ()
    subprocess.run([julia.executable, *options, "-e", code], env=os.environ | env, check=True)
    return julia


def run_tests(toys, folders, version="1.12"):
    paths = (f'raw"{toys.path(each)}/test/runtests.jl"' for each in folders)
    run_julia(toys, "; ".join(f"Base.include(Module(), {path})" for path in paths), version)


def kernels_of(toys, repo, folder, version="1.12"):
    suite = read_manifest(toys.folder / "lockstep.yaml").repos[repo].suites["kernels"]
    code = compiling.script(suite.script, suite.targets, toys.folder / folder)
    return compiling.collect(toys.folder / folder, suite.targets, run_julia(toys, code, version))


def changed(before, after):
    return {change.name for change in compare_kernels(before, after) if not change.same_code}


@pytest.mark.parametrize("launch", [False, True])
def test_kernels_are_launched_only_on_request(tmp_path, launch):
    manifest = read_manifest(ToyEcosystem.build(tmp_path, launch=launch).folder / "lockstep.yaml")
    assert manifest.repos[CUDA].suites["kernels"].launch_on == ("local" if launch else None)


def test_a_subpackage_is_released_by_its_own_tree(toys):
    toys.release(CUDA, "1.1.0", CUDA_CORE)
    versions = (toys.folder / "registry" / CUDA_CORE / "Versions.toml").read_text()
    assert toys.git(CUDA, "rev-parse", f"ToyCUDACore-v1.1.0:{CUDA_CORE}") in versions
    assert toys.project(CUDA)["version"] == "1.0.0"


@pytest.mark.julia
@pytest.mark.parametrize("version", ["1.10", "1.12"])
def test_every_package_passes_its_tests(toys, version):
    folders = [JLL, COMPILER, f"{CUDA}/{CUDA_CORE}", CUDA, ROCM, APP]
    run_tests(toys, folders, version)
    for repo in (CUDA, ROCM):
        kernels, failures = kernels_of(toys, repo, repo, version)
        assert (len(kernels), failures) == (6, ())
        assert len(Job(key="0" * 8, label=repo, kernels=launchable(kernels)).packed()) < 65_535


@pytest.mark.julia
def test_the_minor_breaks_amd_and_its_fix_gives_shorter_kernels(toys):
    adopt(toys, "llvm-2", JLL, COMPILER, ROCM)
    before, _ = kernels_of(toys, ROCM, "before")
    assert {kernel.checked_by for kernel in before} == {"lld"}

    adopt(toys, "tuning", COMPILER)
    kernels, failures = kernels_of(toys, ROCM, "broken")
    assert (kernels, {failure.testset[0] for failure in failures}) == ((), {"gfx1030", "gfx90a"})

    adopt(toys, "pass-target", ROCM)
    after, _ = kernels_of(toys, ROCM, "after")
    sums = [change for change in compare_kernels(before, after) if change.name == "block_sum"]
    assert [each.after.instructions < each.before.instructions for each in sums] == [True, True]
    assert changed(before, after) == {"vadd", "block_sum", "histogram"}


@pytest.mark.julia
def test_the_miscompile_passes_on_the_cpu_and_its_adaptation_restores_the_code(toys):
    before, _ = kernels_of(toys, CUDA, "before")
    adopt(toys, "cheap-atomics", COMPILER)
    run_tests(toys, [COMPILER, CUDA])
    wrong, failures = kernels_of(toys, CUDA, "wrong")
    assert (changed(before, wrong), failures) == ({"histogram"}, ())

    adopt(toys, "declare-atomics", CUDA)
    assert launchable(kernels_of(toys, CUDA, "repaired")[0]) == launchable(before)
