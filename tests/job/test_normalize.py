from pathlib import Path

from lockstep.job.evidence.normalize import Normalizer


def thrown(scratch, value, shown, expression="()"):
    wording = Normalizer({Path(scratch): ""})
    return wording.failure("nontest_error", expression, f"{scratch}/test/a.jl:1", value, shown, "a")


def test_an_exception_reads_the_same_wherever_it_was_thrown():
    def at(scratch, address):
        value = f'LoadError("{scratch}/test/b.jl", 3, ErrorException("x"))'
        shown = (
            f"LoadError: no {address} in {scratch}/src/App.jl\nStacktrace:\n [1] error()\n"
            f"   @ Base ./error.jl:35\nin expression starting at {scratch}/test/b.jl:3"
        )
        return thrown(scratch, value, shown)

    first = at("/tmp/one", "0x00007f00deadbeef")
    assert first == at("/tmp/twö", "0x00007f0012345678")
    assert first.expression == "threw ErrorException: no 0x… in src/App.jl"


def test_a_failed_task_is_told_by_its_own_error():
    shown = "TaskFailedException\n\n    nested task error: boom\n    Stacktrace:\n     [1] f()\n"
    failure = thrown("/tmp/one", "TaskFailedException(Task (failed))", shown)
    assert failure.expression == "threw TaskFailedException boom"


def test_a_dead_worker_is_told_by_the_test_that_it_ran():
    failure = thrown("/tmp/one", "nothing", "TerminatedWorkerException()", expression="core/array")
    assert failure.expression == "core/array threw TerminatedWorkerException()"
