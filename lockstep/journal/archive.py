"""The entries about old jobs, kept out of the journal's newest tree so that it stays small.

They are in volumes: commits with no parent, merged into the journal's history. The newest tree has
only an index, `archive/COMMIT`, of the jobs in each. A volume is fetched when one is asked about.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from lockstep.errors import Unavailable
from lockstep.forge.git import Store
from lockstep.host.git import GitFailed

FOLDER = "archive"
ENDS = ("results", "withdrawals")  # folders; a job with an entry there is over
OF_JOBS = ("claims", "dispatches", "overdue", *ENDS)
VOLUME = 1000  # entries. As many stay in the newest tree


class Archive:
    def __init__(self, store: Store, url: str) -> None:
        self._store, self._url = store, url
        self._indexes: dict[str, frozenset[bytes]] = {}  # by volume
        self._listings: dict[str, frozenset[str]] = {}

    def follow(self, head: str, indexes: Iterable[str]) -> None:
        """`indexes` are the paths under `FOLDER` at `head`."""
        volumes = {path: path.removeprefix(f"{FOLDER}/") for path in indexes}
        known = {each: self._indexes[each] for each in volumes.values() if each in self._indexes}
        unread = self._store.read(head, [path for path in volumes if volumes[path] not in known])
        self._indexes = known | {volumes[p]: frozenset(data.split()) for p, data in unread.items()}

    def near(self, path: str) -> Mapping[str, frozenset[str]]:
        """The volumes that may hold `path`, or anything below it, each with all of its paths."""
        if path.partition("/")[0] not in OF_JOBS or not self._indexes:
            return {}
        mark = _mark(job_of(path)) if "/" in path else None
        volumes = [each for each, marks in self._indexes.items() if not mark or mark in marks]
        if unread := [each for each in volumes if each not in self._listings]:
            try:
                self._store.fetch(self._url, *unread)
            except GitFailed as error:
                problem = f"The archive of the journal cannot be read: {error.problem}"
                remedy = "If the history of its branch was rewritten, push the old one back."
                raise Unavailable(problem, remedy) from error
            self._listings |= {each: frozenset(self._store.listing(each)) for each in unread}
        return {each: self._listings[each] for each in volumes}

    def due(self, head: str, paths: Sequence[str], has: Callable[[str], bool]) -> list[list[str]]:
        """Of the `paths` about jobs, those of each new volume. Only ended jobs go, and whole."""
        if len(paths) <= 2 * VOLUME:
            return []
        by_job = defaultdict(list)
        for path in sorted(paths):
            by_job[job_of(path)].append(path)
        ended = [
            entries
            for job, entries in by_job.items()
            if any(path.startswith(ENDS) for path in entries)
            or any(has(f"{folder}/{job}.json") for folder in ENDS)
        ]
        if sum(map(len, ended)) <= 2 * VOLUME:
            return []
        times: dict[str, float] = {}
        for at in range(0, len(paths), VOLUME):  # so that few are in memory at once
            read = self._store.read(head, paths[at : at + VOLUME])
            times |= {path: _time(data) for path, data in read.items()}
        ended.sort(key=lambda entries: max(times[path] for path in entries))
        volumes: list[list[str]] = [[]]
        for entries in reversed(ended):
            if len(volumes[-1]) >= VOLUME:
                volumes.append([])
            volumes[-1] += entries
        # The newest stay, and a remainder joins its neighbour.
        if len(volumes) > 2 and len(volumes[-1]) < VOLUME:
            remainder = volumes.pop()
            volumes[-1] += remainder
        return volumes[1:]

    def bind(self, head: str, paths: Sequence[str]) -> tuple[str, dict[str, bytes | None]]:
        """The volume of these paths, and the changes that put its index in their place."""
        volume = self._store.commit(self._store.with_only(head, paths), "Entries about old jobs")
        index = b"".join(sorted({_mark(job_of(path)) + b"\n" for path in paths}))
        return volume, {**dict.fromkeys(paths), f"{FOLDER}/{volume}": index}


def job_of(path: str) -> str:
    return path.split("/")[1].removesuffix(".json")


def _mark(job: str) -> bytes:
    """Short, since two jobs with one mark cost only a needless fetch."""
    return hashlib.sha256(job.encode()).hexdigest()[:8].encode()


def _time(entry: bytes) -> float:
    with suppress(ValueError, TypeError, KeyError):  # whoever reads a damaged one is told
        return float(json.loads(entry)["time"])
    return 0
