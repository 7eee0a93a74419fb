"""`Artifacts.toml`, which binds a package's binaries to platforms by the hash of their content."""

import hashlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import rtoml

from lockstep.errors import BadInput
from lockstep.host import files, paths
from lockstep.host.machine import Platform

FILE_NAMES = ("JuliaArtifacts.toml", "Artifacts.toml")


class Binding(NamedTuple):
    """One artifact for one platform."""

    name: str
    entry: dict[str, Any]

    @property
    def tree(self) -> str:
        return str(self.entry["git-tree-sha1"])

    @property
    def urls(self) -> list[str]:
        return [str(each["url"]) for each in self.entry.get("download", ())]

    def suits(self, platform: Platform) -> bool:
        """By system and processor. Only Julia can tell whether its other tags fit too."""
        return all(self.entry.get(key, here) == here for key, here in platform._asdict().items())


def parse_bindings(data: bytes, origin: str) -> list[Binding]:
    try:
        bindings = [
            Binding(name, entry)
            for name, entries in rtoml.loads(files.decode(data, origin)).items()
            for entry in (entries if isinstance(entries, list) else [entries])
        ]
        if all(re.fullmatch("[0-9a-f]{40}", each.tree) and all(each.urls) for each in bindings):
            return bindings
    except (ValueError, KeyError, TypeError):
        pass
    raise BadInput(
        f"{origin} is not a list of artifacts.",
        "It must be TOML, with a `git-tree-sha1` for each, and a `url` for each download.",
    )


def read_bindings(package: Path) -> list[Binding]:
    for path in (package / name for name in FILE_NAMES):
        if path.is_file():
            return parse_bindings(files.read_bytes(path), str(path))
    return []


def tree_hash(folder: Path) -> str:
    """Git's, as Pkg computes it: without `.git` and empty folders."""
    return _object(b"tree", _entries(folder)).hex()


def _entries(folder: Path) -> bytes:
    rows = {}
    for path in folder.iterdir():
        name, mode = os.fsencode(path.name), path.lstat().st_mode
        if name == b".git":
            continue
        if stat.S_ISLNK(mode):
            rows[name] = b"120000 %s\0%s" % (name, _object(b"blob", os.fsencode(path.readlink())))
        elif stat.S_ISREG(mode):
            kind = b"100755" if mode & stat.S_IXUSR else b"100644"
            rows[name] = b"%s %s\0%s" % (kind, name, _blob(path))
        elif stat.S_ISDIR(mode) and (inside := _entries(path)):
            rows[name + b"/"] = b"40000 %s\0%s" % (name, _object(b"tree", inside))
    return b"".join(row for _, row in sorted(rows.items()))


def _object(kind: bytes, data: bytes) -> bytes:
    return hashlib.sha1(b"%s %d\0%s" % (kind, len(data), data)).digest()


def _blob(path: Path) -> bytes:
    header = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(header)).digest()


def unpublished_folder() -> Path:
    """Where the artifacts that bumps name are kept for this machine's jobs."""
    return paths.cache() / "artifacts"


def copies(tree: str) -> Iterator[Path]:
    """The folders on this machine that are named for `tree`."""
    for folder in (unpublished_folder(), *(each / "artifacts" for each in paths.julia_depots())):
        if (folder / tree).is_dir():
            yield folder / tree


def place(folder: Path, target: Path) -> None:
    """Copies an artifact to its place, whole or not at all."""
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as scratch:
        draft = Path(scratch, "artifact")
        shutil.copytree(folder, draft, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        for each, _, _ in os.walk(draft):  # a read-only folder can be neither moved nor emptied
            Path(each).chmod(0o755)
        try:
            draft.rename(target)
        except OSError:
            if not target.exists():  # else another process was first
                raise
