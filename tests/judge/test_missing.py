"""Which of a baseline's tests a candidate no longer ran."""

import pytest

from lockstep.job.document import Ran, Result
from lockstep.judge.edits import Edits
from lockstep.judge.missing import missing_tests

FILE = "test/runtests.jl"


def ran(path, *lines, passed=None, skipped=0, file=FILE):
    passed = len(lines) if passed is None else passed
    lines = {file: lines} if lines else {}
    return Ran(testset=tuple(path.split()), lines=lines, passed=passed, skipped=skipped)


def result(*testsets, tests=1):
    return Result(job="", status="finished", exit_code=0, tests=tests, ran=testsets)


def edits(hunk):
    return Edits(f"--- a/{FILE}\n+++ b/{FILE}\n{hunk}".encode())


@pytest.mark.parametrize(
    ("before", "after", "missing"),
    [
        ([ran("a", 1, passed=50)], [ran("a", 1, passed=2)], []),
        ([ran("a", 1, 2)], [ran("a", 1)], [f"a: {FILE}:2"]),
        ([ran("a", 1), ran("a b c", 2), ran("a b d", 3)], [ran("a", 1)], ["a > b"]),
        ([ran("a old", 2)], [ran("a new", 2)], []),
        ([ran("a", 1, 2)], [ran("a", 1, 4)], []),
        ([ran("a", 1, 2, 3)], [ran("a", 9)], [f"a: {FILE}:{line}" for line in (1, 2, 3)]),
        ([ran("a", 1, passed=50)], [ran("a", 3)], [f"a: {FILE}:1"]),
        ([ran("a gpu", 1, passed=50)], [ran("a no-gpu", 3)], ["a > gpu"]),
        ([ran("a", 1, passed=3)], [ran("a", 1, skipped=2)], ["a: 2 skipped or broken"]),
        ([ran("a", 1)], [ran("a", 1, skipped=2)], []),
        ([ran("a", 1), ran("worker", passed=5)], [ran("a", 1)], ["worker"]),
    ],
    ids=[
        *("a shorter loop", "a line", "a testset", "a renamed testset", "the other branch"),
        *("a far shorter branch", "one test for a loop", "a placeholder for a testset"),
        *("passes turn to skips", "skips are added", "one handed back"),
    ],
)
def test_what_is_missing(before, after, missing):
    assert missing_tests(result(*before), result(*after)) == missing


def test_adapted_code_may_move_and_remove_tests_and_excuses_no_others():
    removal = edits("@@ -2,2 +1,0 @@\n-@test old()\n-@test older()\n")
    before = result(ran("a", 1, 2, 3, 4, 5))
    assert missing_tests(before, result(ran("a", 1, 2, 3)), removal) == []
    assert missing_tests(before, result(ran("a", 1, 2)), removal) == [f"a: {FILE}:3"]


def test_adapted_code_may_drop_the_include_of_a_file():
    before, after = result(ran("a", 1), ran("b", 1, file="test/old.jl")), result(ran("a", 1))
    assert missing_tests(before, after, edits('@@ -5 +4,0 @@\n-include("old.jl")\n')) == []
    assert missing_tests(before, after, edits('@@ -5 +4,0 @@\n-include("other.jl")\n')) == ["b"]


def test_tests_that_adapted_code_adds_make_up_for_none():
    addition = edits("@@ -9,0 +10,2 @@\n+@test true\n+@test true\n")
    found = missing_tests(result(ran("a", 1, 2)), result(ran("a", 1, 10, 11)), addition)
    assert found == [f"a: {FILE}:2"]


def test_results_without_testsets_are_compared_by_their_counts():
    assert missing_tests(result(tests=51), result(tests=1)) == ["all but 1 of 51 tests"]
    assert missing_tests(result(tests=51), result(tests=40)) == []
