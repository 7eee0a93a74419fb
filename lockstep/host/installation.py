"""A folder that holds an installed program: whole, or not at all."""

import shutil
from collections.abc import Callable
from pathlib import Path

MARK = ".complete"


def is_complete(prefix: Path) -> bool:
    return (prefix / MARK).exists()


def ensure(prefix: Path, fill: Callable[[], object]) -> None:
    """Of the processes that ask at once, one fills the folder and the others wait."""
    from filelock import FileLock  # slow to import, and most commands install nothing

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if is_complete(prefix):
            return
        shutil.rmtree(prefix, ignore_errors=True)
        prefix.mkdir()
        try:
            fill()
        except BaseException:
            shutil.rmtree(prefix, ignore_errors=True)
            raise
        (prefix / MARK).touch()
