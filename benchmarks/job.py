"""What a job costs beside a bare `Pkg.test`, and that a repeated `test` costs no test process."""

import os
from statistics import median

from benchmarks.harness import LOCKSTEP, Figure, cost, scratch
from lockstep.host import paths
from lockstep.julia.toolchain import find_julia
from tests.support.world import World, package

ROUNDS = 3
# 30 s of waiting, so that the overhead is not flattered by a slow machine.
SUITE = 'open(io -> print(io, "."), ENV["STARTS"], "a")\nsleep(30)\n@test App.Base1.one() == 1'


def measure():
    with scratch() as folder:
        world, starts, julia = World(folder / "world"), folder / "starts", find_julia("1.12")
        world.add("Base1", code="one() = 1")
        world.add("App", deps={"Base1": "1"}, tests=SUITE)
        world.commit("Base1.jl", package("Base1", "1.1.0", code="one() = 1"))
        world.register("Base1.jl")
        world.manifest["repos"]["App.jl"]["suites"] = {"test": {"env": {"STARTS": str(starts)}}}

        first = world.run("test", "Base1@1.1.0", "--json").json["results"][0]
        assert first["verdict"] == "green", first
        started = len(starts.read_text())
        repeat = cost([*LOCKSTEP, "test", "Base1@1.1.0"], cwd=world.root)
        again = len(starts.read_text()) - started
        beside = f"{started} the first time; the repeat took {repeat.seconds:.1f} s"
        yield Figure(
            "test processes that a repeated `test` starts", again + repeat.exit_code, 0, beside
        )

        depot = folder / "bare-depot"
        (depot / "registries").mkdir(parents=True)
        (depot / "registries/Toy").symlink_to(world.registry)
        depots = os.pathsep.join(map(str, [depot, *julia.bundled_depots]))
        env = os.environ | {"JULIA_DEPOT_PATH": depots, "STARTS": str(starts)}
        bare = [
            julia.executable,
            f"--project={world.path('App.jl')}",
            "-e",
            "using Pkg; Pkg.test()",
        ]
        job = [
            *LOCKSTEP,
            "job",
            "run",
            paths.cache() / "jobs" / first["candidate"]["job"] / "job.json",
        ]
        cost(bare, env=env)  # both sides are timed with their depots warm
        runs = [(cost(job), cost(bare, env=env)) for _ in range(ROUNDS)]
        assert all(each.exit_code == 0 for pair in runs for each in pair), runs
        ours, theirs = (median(each.seconds for each in side) for side in zip(*runs, strict=True))
        yield Figure(
            "one job over a bare Pkg.test", ours / theirs, 1.15, f"{ours:.1f} s and {theirs:.1f} s"
        )
