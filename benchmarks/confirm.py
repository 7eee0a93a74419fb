"""What it costs to confirm one failing test file of twenty equal ones, beside the whole suite.

The suite's runner selects and reports files as ParallelTestRunner does, and runs one at a time.
"""

from benchmarks.harness import Figure, scratch
from lockstep.host import paths
from lockstep.job.document import Job, Result
from tests.support.world import World, package

FILES = 20
RUNNER = """
using Test, App
names = [first(splitext(file)) for file in readdir(@__DIR__) if file != "runtests.jl"]
wanted = filter(!startswith("-"), ARGS)
filter!(name -> isempty(wanted) || any(prefix -> startswith(name, prefix), wanted), names)
@testset "Overall" begin
    @testset "$name" for name in names
        include("$name.jl")
    end
end
"""
# A few seconds of compiling, which is where a GPU suite's time goes.
FILE = """
@test sum(n -> eval(:(sum(sort!([(i, $n) for i in 1:3]; by=x -> -x[1])[1]))), 1:12) == 114
@test App.Base1.f({number}) == {number}
"""


def measure():
    with scratch() as folder:
        world = World(folder / "world")
        world.add("Base1", code="f(x) = x")
        tests = {f"test/part{n:02}.jl": FILE.format(number=n) for n in range(FILES)}
        tests["test/runtests.jl"] = RUNNER
        world.commit("App.jl", package("App", deps={"Base1": "1"}) | tests)
        world.commit("Base1.jl", package("Base1", "1.1.0", code="f(x) = x == 7 ? 0 : x"))
        world.register("Base1.jl")
        world.manifest["repos"]["App.jl"]["suites"] = {"test": {"selects_files": True}}
        world.manifest["runners"] = {"local": {"kind": "local", "max_jobs": 1}}

        (found,) = world.run("test", "Base1@1.1.0", "--json").json["results"]
        assert found["verdict"] == "regressed", found
        first = {found[side]["job"] for side in ("baseline", "candidate")}
        (rerun,) = (each for each in (paths.cache() / "jobs").iterdir() if each.name not in first)
        job = Job.read((rerun / "job.json").read_bytes(), str(rerun))
        part = Result.read((rerun / "result.json").read_bytes(), job.id).seconds
        whole = min(found[side]["seconds"] for side in ("baseline", "candidate"))
        beside = f"{part:.1f} s for {' '.join(job.task.args)}, and {whole:.1f} s for all"
        yield Figure(f"confirming one file of {FILES}, over a full run", part / whole, 0.2, beside)
