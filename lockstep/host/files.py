"""Bounded reads, and writes that a kill or a full disk cannot leave half done."""

import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from lockstep import limits
from lockstep.errors import BadInput

DRAFT_SUFFIX = ".lockstep-draft"


def read_bytes(path: Path, limit: int = limits.TEXT_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.", "Check the path.") from error
    return within(limit, data, str(path))


def within(limit: int, data: bytes, origin: str) -> bytes:
    if len(data) > limit:
        raise BadInput(f"{origin} is larger than the limit of {limit / limits.MIB:g} MiB.")
    return data


def decode(data: bytes, origin: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{origin}:{line}: this is not UTF-8.", "Save the file as UTF-8.") from error


def invisible_fault(text: str) -> str:
    """For a file that did not parse: a remedy, where the cause cannot be seen in an editor."""
    if (at := text.find("\N{NO-BREAK SPACE}")) < 0:
        return ""
    line = text.count("\n", 0, at) + 1
    return f"Line {line} has a no-break space; type a plain one."


def read_text(path: Path, limit: int = limits.TEXT_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit), str(path))


def write(path: Path, data: bytes | str) -> None:
    write_all({path: data})


def write_all(contents: Mapping[Path, bytes | str]) -> None:
    """No file changes until there has been room for all of them."""
    drafts: dict[Path, Path] = {}
    try:
        for path, data in contents.items():
            if path.is_char_device() or path.is_fifo():  # a rename would replace /dev/stdout
                _put(path, data, path)
                continue
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = target.with_name(f".{uuid.uuid4().hex}{DRAFT_SUFFIX}")
            drafts[draft] = target
            _put(draft, data, path)
            if target.exists():
                shutil.copymode(target, draft)
        for draft, target in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


def remove_tree(folder: Path) -> None:
    """Whatever permissions someone's tests left inside it. It need not exist."""
    if not folder.exists():
        return
    folder.chmod(0o700)
    for above, names, _ in os.walk(folder):
        for inner in (Path(above, name) for name in names):
            if not inner.is_symlink():
                inner.chmod(0o700)
    shutil.rmtree(folder)


def _put(path: Path, data: bytes | str, shown_as: Path) -> None:
    try:
        path.write_bytes(data.encode() if isinstance(data, str) else data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(shown_as)) from error
