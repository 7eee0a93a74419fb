"""What cannot be observed, kept on a git branch.

Each entry is a JSON file that is written once and never changed. A push that names the commit it
expects is the compare-and-swap, so any number of syncs may share the journal.
"""

import random
import tempfile
import time
from pathlib import Path
from typing import ClassVar, TypeVar
from urllib.parse import quote

from pydantic import ValidationError

from lockstep.document import Document
from lockstep.errors import BadInput, Unavailable
from lockstep.forge.address import is_url
from lockstep.forge.git import PushRejected, Store

FORMAT = 1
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
        self._store, self._url, self._branch = store, url, branch
        self._head: str | None = None
        self._paths: set[str] = set()
        self._read: dict[str, Entry] = {}
        self.refresh()

    def refresh(self) -> None:
        if not is_url(self._url) and not Path(self._url).exists():
            return
        head = self._store.refs(self._url)[0].get(f"refs/heads/{self._branch}")
        if head is None or head == self._head:
            return
        self._store.fetch(self._url, head)
        found = self._store.read(head, [_FORMAT_FILE]).get(_FORMAT_FILE, b"").strip()
        if found != str(FORMAT).encode():
            raise BadInput(
                f"The branch {self._branch} of {self._url} is not a journal of format {FORMAT}.",
                "Upgrade lockstep."
                if found
                else "Name another branch in the manifest's `control`.",
            )
        self._head, self._paths = head, set(self._store.listing(head))

    def get(self, kind: type[Kind], *key: str) -> Kind | None:
        path = _path(kind, key) + ".json"
        return next(iter(self._load(kind, [path] if path in self._paths else [])), None)

    def has(self, kind: type[Entry], *key: str) -> bool:
        return _path(kind, key) + ".json" in self._paths

    def all(self, kind: type[Kind], *key_start: str) -> list[Kind]:
        """Oldest first."""
        prefix = _path(kind, key_start) + "/"
        paths = sorted(path for path in self._paths if path.startswith(prefix))
        return sorted(self._load(kind, paths), key=lambda entry: entry.time)

    def add(self, entry: Entry) -> bool:
        """False where an entry with this key is there already, which then stays as it is."""
        path = _path(type(entry), entry.key) + ".json"
        content = {path: f"{entry.model_dump_json()}\n".encode()}
        if not is_url(self._url) and not Path(self._url).exists():
            _create(Path(self._url))
        for attempt in range(_PUSH_ATTEMPTS):
            if path in self._paths:
                return False
            first = {} if self._head else {_FORMAT_FILE: f"{FORMAT}\n".encode()}
            tree = self._store.with_files(self._head, content | first)
            commit = self._store.commit(tree, f"Add {path}", *filter(None, [self._head]))
            try:
                self._store.push(self._url, self._branch, commit, expected=self._head)
            except PushRejected:
                time.sleep(random.uniform(0, 0.05 * attempt))
                self.refresh()
                continue
            self._head = commit
            self._paths.add(path)
            return True
        raise Unavailable(f"The journal in {self._url} keeps moving.", "Run again.")

    def assume(self, entry: Entry) -> None:
        """For a dry run: the entry is seen until the next refresh, and is not written."""
        path = _path(type(entry), entry.key) + ".json"
        self._paths.add(path)
        self._read[path] = entry

    def _load(self, kind: type[Kind], paths: list[str]) -> list[Kind]:
        if unread := [path for path in paths if path not in self._read]:
            assert self._head
            for path, data in self._store.read(self._head, unread).items():
                origin = f"{path} in the journal ({self._url})"
                self._read[path] = read_entry(kind, data, origin, self._branch)
        return [entry for path in paths if isinstance(entry := self._read[path], kind)]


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


def _path(kind: type[Entry], key: tuple[str, ...]) -> str:
    return "/".join([kind.folder, *(quote(part, safe="+@") for part in key)])
