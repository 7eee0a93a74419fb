"""One registry as an SQLite file in the cache, named after its content.

An index never changes once written, so readers need no lock and keep their snapshot. It holds each
package's files as they are, to be parsed when a question reaches them, and who names whom.
"""

import hashlib
import json
import logging
import posixpath
import re
import shutil
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import rtoml

from lockstep.errors import BadInput
from lockstep.host import files, paths
from lockstep.julia.registry import contents
from lockstep.julia.registry.package import FILE_NAMES, UUID_PATTERN

UNUSED_SECONDS = 2 * 24 * 3600  # longer than any job that might still read an unpacked registry
_SCHEMA = """
    pragma journal_mode = off;
    create table registry (name text, toml blob);
    create table packages (uuid text primary key, name text, folder text, hash blob, names text,
        package blob, versions blob, deps blob, compat blob, weak_deps blob, weak_compat blob);
    create index by_name on packages (name);
    create table named_by (uuid text primary key, packages text);
"""
_ENTRY = "name, folder, hash, package, versions, deps, compat, weak_deps, weak_compat"
log = logging.getLogger(__name__)


class IndexEntry(NamedTuple):
    name: str
    folder: str  # within the registry
    files: Mapping[str, bytes]


class _Note(NamedTuple):
    """What was last seen at a location."""

    fingerprint: str | None = None
    digest: str = ""


class Index:
    def __init__(self, source: Path) -> None:
        """`source` is a registry's folder or tarball."""
        self.source = source
        self._home = paths.cache() / "registries"
        self._note = self._home / "seen" / hashlib.sha256(bytes(source)).hexdigest()[:32]
        if not self._open_unchanged():
            with lock(self._note):
                if not self._open_unchanged():
                    self._update()

    def entry(self, uuid: str) -> IndexEntry | None:
        query = f"select {_ENTRY} from packages where uuid = ?"
        rows = self._rows(query, uuid)
        if rows and _hash(rows[0][3:]) != rows[0][2]:
            self._rebuild()
            rows = self._rows(query, uuid)
        return _entry(rows[0]) if rows else None

    def uuids(self, name: str) -> list[str]:
        return [uuid for (uuid,) in self._rows("select uuid from packages where name = ?", name)]

    def names(self) -> list[str]:
        return [name for (name,) in self._rows("select name from packages")]

    def naming(self, uuid: str) -> list[str]:
        """The packages of which some version depends on `uuid`, if only weakly."""
        rows = self._rows("select packages from named_by where uuid = ?", uuid)
        return rows[0][0].split() if rows else []

    def folder(self) -> Path:
        if self.source.is_dir():
            return self.source
        folder = self._home / "unpacked" / self.digest
        with lock(self._home / "unpacked"):
            if not (folder / "Registry.toml").exists():
                self._unpack(folder)
            folder.touch()
            for other in folder.parent.iterdir():
                if other.stat().st_mtime < time.time() - UNUSED_SECONDS:
                    (other / "Registry.toml").unlink(missing_ok=True)
                    shutil.rmtree(other)
        return folder

    def _unpack(self, folder: Path) -> None:
        # Written from the index, so no name or link in an archive decides where a file lands.
        log.info("Unpacking the registry %s", self.name)
        for (uuid,) in self._rows("select uuid from packages"):
            if entry := self.entry(uuid):
                (folder / entry.folder).mkdir(parents=True, exist_ok=True)
                for name, data in entry.files.items():
                    (folder / entry.folder / name).write_bytes(data)
        files.write(folder / "Registry.toml", self._rows("select toml from registry")[0][0])

    def _rows(self, query: str, *values: str) -> list[Any]:
        try:
            return self._database.execute(query, values).fetchall()
        except sqlite3.DatabaseError:
            self._rebuild()
            return self._database.execute(query, values).fetchall()

    def _rebuild(self) -> None:
        log.info("The index of %s is damaged; building it again", self.source)
        with lock(self._note):
            self._path(self.digest).unlink(missing_ok=True)
            self._update()

    def _path(self, digest: str) -> Path:
        return self._home / "index-1" / f"{digest}.sqlite"

    def _last_seen(self) -> _Note:
        try:
            return _Note(*json.loads(self._note.read_bytes()))
        except (OSError, ValueError, TypeError):
            return _Note()

    def _open_unchanged(self) -> bool:
        fingerprint, digest = self._last_seen()
        unchanged = fingerprint and fingerprint == contents.fingerprint(self.source)
        return bool(unchanged) and self._open(digest)

    def _open(self, digest: str) -> bool:
        path = self._path(digest)
        try:
            if path.with_suffix(".seal").read_bytes() != _seal(path):
                return False
            self._connect(path)
        except (OSError, sqlite3.DatabaseError):
            return False
        self.digest = digest
        return True

    def _connect(self, path: Path) -> None:
        uri = f"{path.as_uri()}?mode=ro&immutable=1"
        self._database = sqlite3.connect(uri, uri=True, check_same_thread=False)
        self.name: str = self._database.execute("select name from registry").fetchone()[0]

    def _update(self) -> None:
        fingerprint, before = contents.fingerprint(self.source), self._last_seen().digest
        found = contents.read(self.source)
        digest = _hash([part for name in sorted(found) for part in (name, found[name])]).hex()
        path = self._path(digest)
        with lock(path.parent):
            if not self._open(digest):
                draft = path.with_name("draft")
                draft.parent.mkdir(exist_ok=True)
                draft.unlink(missing_ok=True)
                try:
                    _write(draft, found, self._scanned(before), self.source)
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)
                files.write(path.with_suffix(".seal"), _seal(path))
                self._connect(path)
                self.digest = digest
            files.write(self._note, json.dumps(_Note(fingerprint, digest)))
            if before != digest:
                self._path(before).unlink(missing_ok=True)
                self._path(before).with_suffix(".seal").unlink(missing_ok=True)

    def _scanned(self, digest: str) -> dict[bytes, str]:
        """What an earlier index found in each package, by the hash of its files."""
        with suppress(sqlite3.DatabaseError):
            if self._open(digest):
                return dict(self._database.execute("select hash, names from packages"))
        return {}


def lock(path: Path) -> AbstractContextManager[object]:
    from filelock import FileLock  # slow to import, and a warm run takes no lock

    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(f"{path}.lock")


def _seal(path: Path) -> bytes:
    """Any later write to an index breaks this."""
    stat = path.stat()
    return f"{stat.st_size} {stat.st_mtime_ns}".encode()


def _hash(parts: list[Any]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else ascii(part).encode()
        digest.update(b"%d:%b" % (len(data), data))
    return digest.digest()[:20]


def _entry(row: tuple[Any, ...]) -> IndexEntry:
    name, folder, _, *blobs = row
    present = zip(FILE_NAMES, blobs, strict=True)
    return IndexEntry(name, folder, {file: data for file, data in present if data is not None})


def _write(path: Path, found: dict[str, bytes], scanned: dict[bytes, str], source: Path) -> None:
    origin = f"{source}/Registry.toml"
    try:
        toml = rtoml.loads(files.decode(found["Registry.toml"], origin))
        listed = {**toml.get("packages", {})}
    except (ValueError, TypeError) as error:
        raise BadInput(f"{origin}: {error}.", "Pkg refuses this too: fix the file.") from error
    named_by: dict[str, list[str]] = defaultdict(list)

    def rows() -> Iterator[tuple[Any, ...]]:
        total = 0
        for uuid, name, folder in _listed(listed, origin):
            blobs = [found.get(f"{folder}/{file}") for file in FILE_NAMES]
            # Any number of packages may name one folder, and each gets a copy.
            total += sum(len(blob) for blob in blobs if blob)
            contents.check_size(source, len(listed), total)
            if (names := scanned.get(digest := _hash(blobs))) is None:
                names = _uuids_in((blobs[2] or b"") + (blobs[4] or b""))
            for other in names.split():
                named_by[other].append(uuid)
            yield uuid, name, folder, digest, names, *blobs

    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(_SCHEMA)
            about = str(toml.get("name", source.stem)), found["Registry.toml"]
            database.execute("insert into registry values (?, ?)", about)
            database.executemany(f"replace into packages values (?{', ?' * 10})", rows())
            edges = ((uuid, " ".join(packages)) for uuid, packages in named_by.items())
            database.executemany("insert into named_by values (?, ?)", edges)
    except sqlite3.OperationalError as error:
        raise OSError(f"{path}: {error}") from error


def _listed(packages: dict[str, Any], origin: str) -> Iterator[tuple[str, str, str]]:
    for uuid, entry in packages.items():
        match entry:
            case {"name": str(name), "path": str(path)} if _stays_inside(path):
                yield uuid.lower(), name, posixpath.normpath(path)
            case _:
                log.warning("%s: %s needs a name and a path in the registry; skipped", origin, uuid)


def _stays_inside(path: str) -> bool:
    return not path.startswith("/") and ".." not in path.split("/") and "\0" not in path


def _uuids_in(tables: bytes) -> str:
    return " ".join(set(re.findall(f"[\"']({UUID_PATTERN})", tables.decode("latin-1").lower())))
