"""The TOML files of a registry in a folder or a tarball, and a cheap sign that they changed."""

import gzip
import hashlib
import os
import posixpath
import re
import time
import zlib
from collections.abc import Iterator
from io import BufferedIOBase, BufferedReader
from pathlib import Path

from lockstep import limits
from lockstep.errors import BadInput
from lockstep.host import files

# A registry is read into memory. General is 25 MiB in 56,000 entries, the largest of 1.2 MiB.
REGISTRY_BYTES = 512 * limits.MIB
REGISTRY_FILE_BYTES = 16 * limits.MIB
REGISTRY_FILES = 1_000_000
# A file written this recently could be written again without its timestamps moving.
_SETTLING_NANOSECONDS = 2 * 10**9
_BLOCK = 512


def fingerprint(path: Path) -> str | None:
    """Differs whenever the contents do, and reads none of them. None where it cannot tell."""
    digest, settled = hashlib.sha256(), time.time_ns() - _SETTLING_NANOSECONDS
    for file in _walk(str(path)) if path.is_dir() else [str(path)]:
        stat = os.stat(file)  # noqa: PTH116 (a Path for each file would double the time)
        if stat.st_mtime_ns > settled:
            return None
        digest.update(f"{file!a} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}".encode())
    return digest.hexdigest()


def read(path: Path) -> dict[str, bytes]:
    """Each TOML file, by its path from the folder that holds Registry.toml."""
    found: dict[str, bytes] = {}
    total = 0
    for name, data in _folder(path) if path.is_dir() else _tarball(path):
        total += len(data)
        check_size(path, len(found), total)
        found[name] = data
    # An archive made from outside the registry has its folder's name in front.
    roots = [name for name in found if name.rpartition("/")[2] == "Registry.toml"]
    if not roots:
        raise BadInput(f"{path} holds no Registry.toml.", "Name a Julia registry.")
    root = min(roots, key=len).removesuffix("Registry.toml")
    return {name.removeprefix(root): data for name, data in found.items() if name.startswith(root)}


def check_size(path: Path, count: int, total: int) -> None:
    if count > REGISTRY_FILES or total > REGISTRY_BYTES:
        raise BadInput(
            f"{path} is beyond the limit for a registry: {REGISTRY_FILES:,} files "
            f"and {REGISTRY_BYTES // limits.MIB:,} MiB unpacked."
        )


def _walk(root: str) -> Iterator[str]:
    pending, followed = [root], {os.path.realpath(root)}
    while pending:
        with os.scandir(pending.pop()) as listing:
            entries = list(listing)
        for entry in entries:
            if entry.name.endswith(".toml") and entry.is_file():
                yield entry.path
            elif entry.name != ".git" and entry.is_dir():
                if entry.is_symlink():  # once each, since links may form a loop
                    if (target := os.path.realpath(entry)) in followed:
                        continue
                    followed.add(target)
                pending.append(entry.path)


def _folder(path: Path) -> Iterator[tuple[str, bytes]]:
    for file in _walk(str(path)):
        with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
            data = stream.read(min(os.fstat(stream.fileno()).st_size, REGISTRY_FILE_BYTES) + 1)
        yield file[len(str(path)) + 1 :], files.within(REGISTRY_FILE_BYTES, data, file)


def _tarball(path: Path) -> Iterator[tuple[str, bytes]]:
    try:
        with path.open("rb") as file:
            zipped = file.peek(2).startswith(b"\x1f\x8b")
            stream = BufferedReader(gzip.GzipFile(fileobj=file), limits.MIB) if zipped else file
            for name, data in _members(stream, path):
                if name.endswith(".toml"):
                    yield posixpath.normpath(name), data
            stream.read(limits.MIB)  # gzip checks its sum on reaching the end
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BadInput(
            f"{path} is not a whole .tar or .tar.gz file.",
            "Download it again, or unpack it and name the folder.",
        ) from error


def _members(stream: BufferedIOBase, path: Path) -> Iterator[tuple[str, bytes]]:
    """The regular files of a tar stream. `tarfile` needs five times as long for General."""
    long_name, count, total = b"", 0, 0
    while (header := stream.read(_BLOCK)) != bytes(_BLOCK):
        if len(header) < _BLOCK or header[257:262] != b"ustar":
            raise ValueError("not a tar header")
        size, kind = int(header[124:136].strip(b" \0") or b"0", 8), header[156:157]
        count, total = count + 1, total + size
        check_size(path, count, total)
        if not 0 <= size <= REGISTRY_FILE_BYTES:
            limit = REGISTRY_FILE_BYTES // limits.MIB
            raise BadInput(f"{path} holds a file that is larger than the limit of {limit} MiB.")
        data = stream.read(size + -size % _BLOCK)[:size]
        if kind == b"L":  # GNU's long name
            long_name = data.rstrip(b"\0")
        elif kind == b"x":  # POSIX's
            long_name = match[1] if (match := re.search(rb"(?m)^\d+ path=(.*)$", data)) else b""
        else:
            name = header[:100].partition(b"\0")[0]
            if header[345] and not header[262]:
                name = header[345:500].partition(b"\0")[0] + b"/" + name
            if kind in (b"0", b"\0"):
                yield os.fsdecode(long_name or name), data
            long_name = b""
