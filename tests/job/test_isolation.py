"""What one job leaves behind neither reaches the next nor stops it."""

import json
import os
import subprocess
import sys

import pytest

from lockstep.host import paths
from lockstep.job.install.depot import IMAGES_KEPT, Depots
from tests.support.jobs import environment, job_of, run
from tests.support.world import write

# Without these, root obeys a file's permissions as its owner would.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"]


def lockstep_as_a_user(*args):
    command = [*AS_A_USER * (os.geteuid() == 0), sys.executable, "-m", "lockstep", *args]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.julia
def test_a_read_only_folder_stops_neither_the_next_job_nor_pruning(world):
    world.add("Up")
    world.add("App", deps={"Up": "1"})
    script = """
        using Test, Up
        for folder in joinpath.((pkgdir(Up), pwd(), homedir()), "locked")
            touch(joinpath(mkdir(folder), "f"))
            chmod(folder, 0o500)
            @test_throws Base.IOError touch(joinpath(folder, "g"))
        end
    """
    job = job_of(environment(world, "App", developed=["Up"]), script=script)
    write(world.root, {"job.json": job.model_dump_json()})
    for _ in range(2):
        assert json.loads(lockstep_as_a_user("job", "run", world.root / "job.json"))["tests"] == 3
    assert list(paths.cache().glob("checkouts/*/locked"))
    lockstep_as_a_user("cache", "prune", "--days", "0")
    assert not list(paths.cache().glob("checkouts/*"))


def test_compiled_code_is_shared_unless_it_may_hold_something_of_its_job(tmp_path):
    depots = Depots(tmp_path / "job-one", tmp_path / "shared", tmp_path / "compiled")
    images = {"Plain": "", "Remembers": str(depots.own / "scratchspaces"), "Built": "", "Copy": ""}
    write(depots.own, {f"compiled/v1.12/{name}/x.ji": text for name, text in images.items()})
    write(depots.own, {"packages/Copy/slug/deps/deps.jl": ""})
    depots.hand_on(built=["Built"])
    assert [each.parent.name for each in depots.compiled.rglob("*.ji")] == ["Plain"]


def test_old_compiled_code_goes_only_when_no_other_job_could_be_reading_it(tmp_path):
    one, two = (Depots(tmp_path / job, tmp_path / "shared", tmp_path / "compiled") for job in "ab")
    write(two.own, {f"compiled/v1.12/Up/{n}.ji": "" for n in range(IMAGES_KEPT + 5)})
    with one.in_use():
        with two.in_use():
            two.hand_on(built=[])
        assert len(list(one.compiled.rglob("*.ji"))) == IMAGES_KEPT + 5
    assert len(list(one.compiled.rglob("*.ji"))) == IMAGES_KEPT


@pytest.mark.julia
@pytest.mark.parametrize("julia", ["1.10", "1.12"])
def test_a_job_that_runs_again_precompiles_only_what_writes_to_its_checkout(world, julia):
    compiled = world.root / "compiled"
    # Packages are precompiled side by side, and Julia's own append can overwrite another's.
    noted = f"""run(`sh -c 'echo $0 >> "$1"' $(nameof(@__MODULE__)) "{compiled}"`)"""
    table = 'joinpath(@__DIR__, "table")'
    world.add("Up", code=noted)
    world.add("Writer", code=f'{noted}\nwrite({table}, "7")\nseven() = read({table}, String)')
    tests = 'touch("litter")\nusing Writer\n@test Writer.seven() == "7"'
    world.add("App", deps={"Up": "1"}, extras={"Writer": "1"}, code=noted, tests=tests)
    needed = {"Writer": None}
    job = environment(world, "App", developed=["Up", "Writer"], needed=needed, julia=julia)

    assert run(job).is_clean
    assert sorted(compiled.read_text().split()) == ["App", "Up", "Writer"]
    compiled.unlink()
    assert run(job).is_clean
    assert compiled.read_text().split() == ["Writer"]
