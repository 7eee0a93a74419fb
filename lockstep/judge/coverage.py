"""What a bump did to a project's coverage."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

Hits = Mapping[str, Mapping[int, int]]  # by file and line

_HUNK = re.compile(r"@@ -\S+ \+(\d+)(?:,(\d+))? @@")


class CoverageChange(NamedTuple):
    before: float | None  # per cent of lines
    after: float
    adapted_lines_not_run: tuple[str, ...]  # file:line


def compare_coverage(before: Hits, after: Hits, adaptation: bytes) -> CoverageChange | None:
    """`adaptation` is a diff with no lines of context."""
    share = _share(after)
    if share is None:
        return None
    added = _added_lines(adaptation.decode(errors="replace"))
    missed = tuple(f"{path}:{line}" for path, line in added if after.get(path, {}).get(line) == 0)
    return CoverageChange(_share(before), share, missed)


def _share(hits: Hits) -> float | None:
    counts = [count for lines in hits.values() for count in lines.values()]
    return 100 * sum(map(bool, counts)) / len(counts) if counts else None


def _added_lines(diff: str) -> Iterator[tuple[str, int]]:
    path = ""
    for line in diff.split("\n"):
        if line.startswith("+++ b/"):
            path = line.removeprefix("+++ b/").rstrip("\t")
        elif hunk := _HUNK.match(line):
            first = int(hunk[1])
            yield from ((path, number) for number in range(first, first + int(hunk[2] or 1)))
