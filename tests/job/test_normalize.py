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


def test_the_innermost_frame_in_the_checkout_is_kept():
    checkout = Path.home() / "my code" / "App"
    shown = (
        "boom\nStacktrace:\n [1] error()\n   @ Base ./error.jl:35\n"
        " [2] f()\n   @ Up ~/my code/App2/src/Up.jl:3\n"
        " [3] g\n   @ ~/my code/App/src/App.jl:8 [inlined]\n"
        f" [4] h()\n   @ Main {checkout}/test/a.jl:1"
    )
    thrown_at = Normalizer({}, checkout).thrown_at
    assert thrown_at(shown) == "src/App.jl:8"
    assert thrown_at(shown.replace("App/src", "Other/src")) == "test/a.jl:1"
    assert thrown_at(shown.replace("App/src", "App/jl_Hf38oB")) == "jl_…/App.jl:8"
    assert thrown_at(f"boom in {checkout}/src/App.jl:8") == ""
