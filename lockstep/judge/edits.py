"""What adapted code changed in a repository, read from a diff with no lines of context."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class _Hunk(NamedTuple):
    removed: range
    added: range


class Edits:
    def __init__(self, diff: bytes = b"") -> None:
        self._hunks: dict[str, list[_Hunk]] = {}
        self.removed_text = self.added_text = path = ""
        for line in diff.decode(errors="replace").split("\n"):
            if line.startswith(("--- a/", "+++ b/")):
                path = line[len("--- a/") :].rstrip("\t")
            elif hunk := _HUNK.match(line):
                ranges = _lines(hunk[1], hunk[2]), _lines(hunk[3], hunk[4])
                self._hunks.setdefault(path, []).append(_Hunk(*ranges))
            elif line.startswith("-"):
                self.removed_text += f"{line[1:]}\n"
            elif line.startswith("+"):
                self.added_text += f"{line[1:]}\n"

    def added_lines(self) -> Iterator[tuple[str, int]]:
        return ((path, n) for path, hunks in self._hunks.items() for h in hunks for n in h.added)

    def line_afterwards(self, path: str, line: int) -> int | None:
        """None for a line that was changed or removed."""
        hunks = self._hunks.get(path, ())
        if any(line in hunk.removed for hunk in hunks):
            return None
        return line + sum(len(h.added) - len(h.removed) for h in hunks if h.removed.stop <= line)


def _lines(first: str, count: str | None) -> range:
    # An empty range is written as the line before it.
    start = int(first) + (count == "0")
    return range(start, start + int(count or 1))


NO_EDITS = Edits()
