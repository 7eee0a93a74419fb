from math import ceil, log2

from hypothesis import given
from hypothesis import strategies as st

from lockstep.judge.bisection import MOST_SKIPS, Mark, Reading, next_to_test, suspects


def search(count, first_bad, preferred=(), skipped=()):
    marks = {}
    while (at := next_to_test(count, marks, preferred)) is not None:
        assert at not in marks
        marks[at] = Mark.SKIP if at in skipped else Mark.BAD if at >= first_bad else Mark.GOOD
    return list(suspects(count, marks)), list(marks)


def test_every_culprit_is_found_within_the_bound_whatever_is_preferred():
    for count in range(1, 70):
        for preferred in ((), range(3), range(0, count, 5)):
            for first_bad in range(count):
                left, tested = search(count, first_bad, preferred)
                assert left == [first_bad] and len(tested) <= ceil(log2(count))


def test_releases_go_before_commits():
    _, tested = search(20, 12, preferred={4, 9, 14, 19})
    assert tested[:2] == [9, 14]


@given(st.integers(0, 39), st.sets(st.integers(0, 38)))
def test_skips_never_hide_the_culprit(first_bad, skipped):
    left, tested = search(40, first_bad, skipped=skipped)
    assert first_bad in left
    assert set(left[:-1]) <= skipped or len(skipped & set(tested)) == MOST_SKIPS


def test_a_long_broken_stretch_is_stepped_over():
    left, tested = search(64, 55, skipped=range(20, 45))
    assert left == [55] and len(tested) <= 10


def test_only_the_same_failure_is_bad():
    bad = Reading(symptoms=frozenset({"a", "b"}))
    readings = [
        Reading(True),
        Reading(symptoms=frozenset("a")),
        Reading(symptoms=frozenset("c")),
        Reading(),
    ]
    assert [each.against(bad) for each in readings] == [Mark.GOOD, Mark.BAD, Mark.SKIP, Mark.SKIP]
