"""What the sandbox adds to a job whose suite takes 30 s."""

from statistics import median

from benchmarks.harness import Figure, scratch
from lockstep.job import worker
from tests.support.jobs import environment, job_of
from tests.support.world import World

ROUNDS = 3


def measure():
    with scratch() as folder:
        world = World(folder)
        world.add("Base1", code="one() = 1")
        world.add("App", deps={"Base1": "1"}, tests="sleep(30)\n@test App.Base1.one() == 1")

        def seconds(sandbox):
            installed = environment(world, "App", developed=["Base1"])
            job = job_of(installed, sandbox=sandbox, julia_args=())
            result = worker.run(job, folder / "log.txt")
            assert result.is_clean, result
            return result.seconds

        seconds(sandbox=False)  # both are timed with the depot warm
        runs = [(seconds(sandbox=True), seconds(sandbox=False)) for _ in range(ROUNDS)]
        inside, outside = map(median, zip(*runs, strict=True))
        beside = f"{inside:.1f} s and {outside:.1f} s"
        yield Figure("a job in the sandbox over one without", inside / outside, 1.05, beside)
