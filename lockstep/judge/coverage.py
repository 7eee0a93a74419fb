"""What a bump did to a project's coverage."""

from collections.abc import Mapping
from typing import NamedTuple

from lockstep.judge.edits import Edits

Hits = Mapping[str, Mapping[int, int]]  # by file and line


class CoverageChange(NamedTuple):
    before: float | None  # per cent of lines
    after: float
    adapted_lines_not_run: tuple[str, ...]  # file:line


def compare_coverage(before: Hits, after: Hits, adaptation: Edits) -> CoverageChange | None:
    share = _share(after)
    if share is None:
        return None
    added = adaptation.added_lines()
    missed = tuple(f"{path}:{line}" for path, line in added if after.get(path, {}).get(line) == 0)
    return CoverageChange(_share(before), share, missed)


def _share(hits: Hits) -> float | None:
    counts = [count for lines in hits.values() for count in lines.values()]
    return 100 * sum(map(bool, counts)) / len(counts) if counts else None
