"""Folders for checkouts, at paths that later jobs use again.

Julia's compiled code holds only for the path that it was compiled at. A job may write to its
checkouts, so each folder is lent to one job at a time.
"""

import hashlib
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lockstep.host import files, paths

# Julia 1.10 tells a changed source file by its time. Zip and some compilers refuse one before 1980.
_CHECKED_OUT_AT = 1_600_000_000


@contextmanager
def lent(name: str, borrower: str) -> Iterator[Path]:
    """A free one of the folders for `name`: if it can be, the one that `borrower` had last."""
    pool = (paths.cache() / "checkouts").resolve()
    pool.mkdir(parents=True, exist_ok=True)
    last = pool / f"{name}.{borrower}"
    had = [int(last.read_text())] if last.exists() else []
    for number in itertools.chain(had, itertools.count()):
        folder = pool / f"{name}-{number}"
        try:
            lock = FileLock(folder.with_suffix(".lock")).acquire(blocking=False)
        except Timeout:
            continue
        with lock:
            files.write(last, str(number))
            yield folder
        return


def backdate(folder: Path) -> None:
    """Gives every file the same time, whenever the copy was made."""
    for path in _files(folder):
        os.utime(path, (_CHECKED_OUT_AT, _CHECKED_OUT_AT), follow_symlinks=False)


def written_since_backdating(folder: Path) -> list[Path]:
    found = (path for path in _files(folder) if path.lstat().st_mtime != _CHECKED_OUT_AT)
    return [path.relative_to(folder) for path in found]


def fingerprint(folder: Path) -> str:
    """Changes with any change under `folder`, also one that keeps the files' times."""
    digest = hashlib.sha256()
    for above, folders, names in os.walk(folder):
        folders.sort()
        for path in (Path(above, name) for name in (".", *folders, *sorted(names))):
            with suppress(PermissionError):  # the folder that forbids it has changed
                digest.update(ascii((path, path.lstat().st_ctime_ns)).encode())
    return digest.hexdigest()


def _files(folder: Path) -> Iterator[Path]:
    for above, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (Path(above, name) for name in names)
