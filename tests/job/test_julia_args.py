"""A manifest's options for Julia, and what jobs without any keep of Pkg's compiled code."""

import json
import shutil

import pytest

from lockstep.host import paths
from lockstep.job import worker
from lockstep.job.document import Task
from tests.support.jobs import environment, job_of, run
from tests.support.scenes import OLD, mid, propose
from tests.support.world import INTERPRETED


def test_a_suites_options_replace_the_top_levels(world, pretend):
    world.add("Base1", code=OLD)
    world.commit("Mid.jl", mid())
    world.manifest["julia_args"] = "-O1"
    suites = {"same": {}, "own": {"julia_args": ["--threads=2"]}, "none": {"julia_args": []}}
    world.manifest["repos"]["Mid.jl"]["suites"] = suites
    assert pretend.run(world, "test", propose(world, "1.1.0", OLD)).code == 0
    asked = {job.label.split()[1]: job.task.julia_args for job in pretend.jobs}
    assert asked == {"same": ("-O1",), "own": ("--threads=2",), "none": ()}


def test_a_task_without_options_is_written_as_before_so_that_its_stored_results_still_count():
    assert "julia_args" not in json.loads(Task().model_dump_json())


@pytest.mark.julia
@pytest.mark.parametrize("how", ["Pkg.test", "script"])
def test_options_reach_the_tests_and_beat_the_bounds_check(world, how):
    tests = "@test Threads.nthreads() == 3\n@test Base.JLOptions().check_bounds == 0"
    world.add("App", tests=tests)
    script = f"using Test, App\n{tests}" if how == "script" else None
    options = [*INTERPRETED, "--threads=3", "--check-bounds=auto"]
    result = run(environment(world, "App"), script=script, julia_args=options)
    assert result.is_clean and result.tests == 2


@pytest.mark.julia
def test_an_option_that_julia_does_not_know_blames_no_package(world):
    world.add("App")
    result = run(environment(world, "App"), julia_args=["--treads=2"])
    assert result.status == "infra" and "--treads" in result.error


@pytest.mark.julia
def test_pkgs_methods_are_kept_for_later_jobs_and_a_damaged_copy_stops_none(world, bubblewrap):
    (depot := paths.cache() / "depot").unlink()  # the one that other tests share
    world.add("App", tests='@test all(id -> id.name != "LockstepPkg", keys(Base.loaded_modules))')

    def log_of_a_job(julia_args=(), **task):
        job = job_of(environment(world, "App"), julia_args=julia_args, **task)
        assert worker.run(job, world.root / "log.txt").is_clean
        return (world.root / "log.txt").read_text()

    log_of_a_job(sandbox=True)
    log_of_a_job(INTERPRETED)
    assert not list(depot.rglob("traced.jl"))
    log_of_a_job()
    (trace,) = depot.rglob("traced.jl")
    assert "Pkg.API" in trace.read_text()

    # The whole takes 13 s to compile.
    trace.write_text('Core.eval(LockstepPkg, :(__init__() = println("from the image")))')
    assert "from the image" not in log_of_a_job(INTERPRETED)
    assert not list(depot.rglob("LockstepPkg/*.ji"))
    assert "anew" not in log_of_a_job(sandbox=True)
    (image,) = depot.rglob("LockstepPkg/*.ji")
    assert "from the image" in log_of_a_job(INTERPRETED)

    shutil.rmtree(image.parent)
    trace.with_name("LockstepPkg.jl").write_text("module LockstepPkg")
    assert "Pkg will compile its methods anew" in log_of_a_job()
