"""What cannot be observed, kept on a git branch.

Each entry is a JSON file that is written once and never changed. A push that names the commit it
expects is the compare-and-swap, so any number of syncs may share the journal.
"""

import logging
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import ClassVar, TypeVar
from urllib.parse import quote

from pydantic import ValidationError

from lockstep.document import Document
from lockstep.errors import BadInput, Unavailable
from lockstep.forge.address import is_url
from lockstep.forge.git import PushRejected, Store
from lockstep.journal import archive
from lockstep.journal.archive import Archive

log = logging.getLogger(__name__)
FORMAT = 1
# A release that knows no archive must refuse it, or it would send old jobs again.
_WITH_ARCHIVE = f"{FORMAT}+archive"
_FORMAT_FILE = "FORMAT"
_PUSH_ATTEMPTS = 20


class Entry(Document):
    folder: ClassVar[str]
    time: float  # seconds since the epoch

    @property
    def key(self) -> tuple[str, ...]:
        """What makes it the only one of its kind."""
        raise NotImplementedError


Kind = TypeVar("Kind", bound=Entry)


class Journal:
    def __init__(self, store: Store, url: str, branch: str) -> None:
        self._refs, self._url, self._branch = store.refs, url, branch
        self._store = store.apart("journals")  # so that the one with all the code is not shallow
        self._archive = Archive(self._store, url)
        self._head: str | None = None
        self._paths: dict[str, set[str]] = defaultdict(set)  # of the newest tree, by folder
        self._read: dict[str, Entry] = {}
        self.refresh()

    def refresh(self) -> None:
        if not is_url(self._url) and not Path(self._url).exists():
            return
        head = self._refs(self._url)[0].get(f"refs/heads/{self._branch}")
        if head is None or head == self._head:
            return
        self._store.fetch_tip(self._url, self._branch, head)
        found = self._store.read(head, [_FORMAT_FILE]).get(_FORMAT_FILE, b"").strip()
        if found.decode(errors="replace") not in (str(FORMAT), _WITH_ARCHIVE):
            raise BadInput(
                f"The branch {self._branch} of {self._url} is not a journal of format {FORMAT}.",
                "Upgrade lockstep."
                if found
                else "Name another branch in the manifest's `control`.",
            )
        self._move_to(head)

    def _move_to(self, head: str) -> None:
        self._head, self._paths = head, defaultdict(set)
        for path in self._store.listing(head):
            self._paths[_folder(path)].add(path)
        self._archive.follow(head, self._paths[archive.FOLDER])

    def get(self, kind: type[Kind], *key: str) -> Kind | None:
        path = _path(kind, key) + ".json"
        if (commit := self._holder(path)) is None:
            return None
        self._load(kind, commit, [path])
        return entry if isinstance(entry := self._read[path], kind) else None

    def has(self, kind: type[Entry], *key: str) -> bool:
        return self._has(_path(kind, key) + ".json")

    def all(self, kind: type[Kind], *key_start: str) -> list[Kind]:
        """Oldest first. For entries about jobs, with no key, this fetches the whole archive."""
        start = _path(kind, key_start)
        return self._below(kind, start, self._archive.near(start))

    def recent(self, kind: type[Kind]) -> list[Kind]:
        """Oldest first, and none from the archive. A job that has not ended is never there."""
        return self._below(kind, kind.folder, {})

    def add(self, entry: Entry) -> bool:
        """False where an entry with this key is there already, which then stays as it is."""
        path = _path(type(entry), entry.key) + ".json"
        content = {path: f"{entry.model_dump_json()}\n".encode()}
        if not is_url(self._url) and not Path(self._url).exists():
            _create(Path(self._url))
        for attempt in range(_PUSH_ATTEMPTS):
            if self._has(path):
                return False
            first = {} if self._head else {_FORMAT_FILE: f"{FORMAT}\n".encode()}
            try:
                self._archive_old_jobs()
                self._head = self._push(content | first, f"Add {path}")
            except PushRejected:
                time.sleep(random.uniform(0, 0.05 * attempt))
                self.refresh()
                continue
            self._paths[entry.folder].add(path)
            return True
        raise Unavailable(f"The journal in {self._url} keeps moving.", "Run again.")

    def assume(self, entry: Entry) -> None:
        """For a dry run: the entry is seen until the next refresh, and is not written."""
        path = _path(type(entry), entry.key) + ".json"
        self._paths[entry.folder].add(path)
        self._read[path] = entry

    def _push(self, changes: Mapping[str, bytes | None], message: str, *merged: str) -> str:
        tree = self._store.with_files(self._head, changes)
        commit = self._store.commit(tree, message, *filter(None, [self._head]), *merged)
        self._store.push(self._url, self._branch, commit, expected=self._head)
        return commit

    def _archive_old_jobs(self) -> None:
        paths = [path for folder in archive.OF_JOBS for path in self._paths[folder]]
        if not (self._head and (due := self._archive.due(self._head, paths, self._has))):
            return
        volumes = dict(self._archive.bind(self._head, each) for each in due)
        changes = {path: data for each in volumes.values() for path, data in each.items()}
        changes[_FORMAT_FILE] = f"{_WITH_ARCHIVE}\n".encode()
        is_first = not self._paths[archive.FOLDER]
        self._move_to(self._push(changes, "Archive the entries about old jobs", *volumes))
        if is_first:
            log.warning("The journal now has an archive. Upgrade each older lockstep that uses it.")

    def _has(self, path: str) -> bool:
        return self._holder(path) is not None

    def _holder(self, path: str) -> str | None:
        """The commit that has it."""
        if path in self._paths[_folder(path)]:
            return self._head or ""  # one that is only assumed needs no commit
        volumes = self._archive.near(path)
        return next((volume for volume, paths in volumes.items() if path in paths), None)

    def _below(
        self, kind: type[Kind], start: str, volumes: Mapping[str, Iterable[str]]
    ) -> list[Kind]:
        commits, prefix = {**volumes, self._head or "": self._paths[kind.folder]}, f"{start}/"
        holders = {
            p: each for each, paths in commits.items() for p in paths if p.startswith(prefix)
        }
        for commit in dict.fromkeys(holders.values()):
            self._load(kind, commit, [path for path in holders if holders[path] == commit])
        entries = (self._read[path] for path in sorted(holders))
        return sorted((e for e in entries if isinstance(e, kind)), key=lambda entry: entry.time)

    def _load(self, kind: type[Entry], commit: str, paths: Iterable[str]) -> None:
        if unread := [path for path in paths if path not in self._read]:
            for path, data in self._store.read(commit, unread).items():
                origin = f"{path} in the journal ({self._url})"
                self._read[path] = read_entry(kind, data, origin, self._branch)


def _create(repository: Path) -> None:
    """Whole or not at all, since one that cannot be read is never taken for an empty one."""
    repository.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".lockstep-", dir=repository.parent) as scratch:
        draft = Store(Path(scratch, repository.name)).path
        try:
            draft.rename(repository)
        except OSError:
            if not repository.exists():  # else another sync was first
                raise


def read_entry(kind: type[Kind], data: bytes, origin: str, branch: str) -> Kind:
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        remedy = f"Revert the commit on {branch} that changed it."
        raise BadInput(f"{origin} is damaged.", remedy) from error


def _folder(path: str) -> str:
    return path.partition("/")[0]


def _path(kind: type[Entry], key: tuple[str, ...]) -> str:
    return "/".join([kind.folder, *(quote(part, safe="+@") for part in key)])
