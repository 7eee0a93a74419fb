"""`lockstep test` on one dependent, with the stand-in's results changed as a test says."""

from lockstep.job.document import Failure
from tests.support.pretend import pretend_result
from tests.support.scenes import OLD, mid


def run_test(pretend, world, *args):
    done = pretend.run(world, "test", *args, "--json")
    return done.code, done.json["results"]


def verdicts(results):
    return [each["verdict"] for each in results]


def lone(world, **suites):
    world.add("Base1", code=OLD)
    world.commit("Mid.jl", mid())
    world.manifest["repos"]["Mid.jl"]["suites"] = suites
    world.manifest["probes"] = {"nvidia": "device() = nothing"}


def scripted(pretend, **by_side):
    """Changes to the results of each side, run by run."""

    def answer(job):
        runs = by_side.get(job.label.rpartition(", ")[2], [{}])
        return pretend_result(job).model_copy(update=runs[min(job.attempt, len(runs) - 1)])

    pretend.answer = answer


FAILS = {"exit_code": 1, "failures": (Failure(testset=("a",), expression="x"),)}
FAILS_TWICE = FAILS | {"failures": FAILS["failures"] * 2}
