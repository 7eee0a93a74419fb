"""The tests that a baseline ran and a candidate did not.

A test is known by its testset and its line, so it does not matter how often a loop ran it.
docs/reference/testing/verdicts.md gives the rules.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from lockstep.job.document import Ran, Result
from lockstep.job.evidence.testsets import without_numbers
from lockstep.judge.edits import NO_EDITS, Edits

Testset = tuple[str, ...]


class _Test(NamedTuple):
    testset: Testset
    file: str
    line: int


def missing_tests(baseline: Result, candidate: Result, edits: Edits = NO_EDITS) -> list[str]:
    """Their names. `edits` are those of adapted code, which may remove tests on purpose."""
    if not (baseline.ran and candidate.ran):
        is_far_fewer = 2 * candidate.tests < baseline.tests and not edits.removed_text
        return [f"all but {candidate.tests:,} of {baseline.tests:,} tests"] * is_far_fewer

    old, edited = set[_Test](), set[Testset]()
    for test in _tests(baseline):
        line = edits.line_afterwards(test.file, test.line)
        if line is None:
            edited.add(test.testset)
        else:
            old.add(test._replace(line=line))
    written = set(edits.added_lines())
    new = {test for test in _tests(candidate) if (test.file, test.line) not in written}

    before, after = _all_testsets(baseline), _all_testsets(candidate)
    # Tests are weighed where the two runs part: a renamed testset is lost and gained in its parent.
    gained = Counter(_nearest(test.testset, before) for test in new - old)
    lost: defaultdict[Testset, list[_Test]] = defaultdict(list)
    for test in sorted(old - new):
        if not _is_removed(test, after, edits):
            lost[_nearest(test.testset, after)].append(test)

    skipped = {
        path: more for path, more in _more_skipped(baseline, candidate) if path not in edited
    }
    names = [f"{_title(path)}: {more:,} skipped or broken" for path, more in skipped.items()]
    old_passes, new_passes = _passes(baseline, after), _passes(candidate, before)
    for path, tests in lost.items():
        # A suite that branches on the upstream's version runs other tests, and about as many.
        if 2 * gained[path] < len(tests) or 2 * new_passes[path] < old_passes[path]:
            names += [_name(each, path) for each in tests if each.testset not in skipped]
    return list(dict.fromkeys(names))


def _tests(result: Result) -> Iterator[_Test]:
    for ran in result.ran:
        yield from (_Test(ran.testset, f, n) for f, lines in ran.lines.items() for n in lines)
        if ran.passed and not ran.lines:
            yield _Test(ran.testset, "", 0)


def _all_testsets(result: Result) -> set[Testset]:
    return {ran.testset[:depth] for ran in result.ran for depth in range(len(ran.testset) + 1)}


def _nearest(path: Testset, known: Collection[Testset]) -> Testset:
    return next(path[:depth] for depth in range(len(path), -1, -1) if path[:depth] in known)


def _passes(result: Result, known: Collection[Testset]) -> Counter[Testset]:
    """Those of a testset that the other run lacks count for the nearest one that it has."""
    passes = Counter[Testset]()
    for ran in result.ran:
        passes[_nearest(ran.testset, known)] += ran.passed
    return passes


def _is_removed(test: _Test, still_there: Collection[Testset], edits: Edits) -> bool:
    """Whether adapted code dropped the `include` of its file, or a testset around it."""
    if not edits.removed_text:
        return False
    removed, added = without_numbers(edits.removed_text), without_numbers(edits.added_text)
    gone = test.testset[len(_nearest(test.testset, still_there)) :]
    file = without_numbers(posixpath.basename(test.file))
    marks = [f'"{name}"' for name in gone] + [f'"{file}"', f'/{file}"'] * bool(file)
    return any(mark in removed and mark not in added for mark in marks)


def _more_skipped(baseline: Result, candidate: Result) -> Iterator[tuple[Testset, int]]:
    """Where passes have turned into skips, which a loop can do on a line that still runs."""
    before = {ran.testset: ran for ran in baseline.ran}
    for ran in candidate.ran:
        old = before.get(ran.testset, Ran(testset=ran.testset))
        if (more := min(ran.skipped - old.skipped, old.passed - ran.passed)) > 0:
            yield ran.testset, more


def _name(test: _Test, nearest: Testset) -> str:
    if test.testset != nearest or not test.file:
        return _title(test.testset[: len(nearest) + 1])
    return f"{_title(nearest)}: {test.file}:{test.line}"


def _title(path: Testset) -> str:
    return " > ".join(path) or "outside any testset"
