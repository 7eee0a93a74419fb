"""Bounded reads, and writes that a kill or a full disk cannot leave half done."""

import fcntl
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lockstep import limits
from lockstep.errors import BadInput

DRAFT_SUFFIX = ".lockstep-draft"


def read_bytes(path: Path, limit: int = limits.TEXT_FILE_BYTES) -> bytes:
    try:
        # Opening a pipe would otherwise wait for a writer that may never come.
        with open(path, "rb", opener=lambda at, flags: os.open(at, flags | os.O_NONBLOCK)) as file:
            os.set_blocking(file.fileno(), True)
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
    with ExitStack() as stack:
        for path, data in sorted(contents.items()):
            data = data.encode() if isinstance(data, str) else data
            try:
                if path.exists() and not path.is_file():
                    path.write_bytes(data)  # a rename would replace the pipe or the device
                elif (target := Path(os.path.realpath(path))) not in drafts:
                    drafts[target] = stack.enter_context(_draft(target, data))
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from error
        for target, draft in drafts.items():
            draft.replace(target)


@contextmanager
def _draft(target: Path, data: bytes) -> Iterator[Path]:
    """It always has the same name, so the next write takes over one that a kill left."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}{DRAFT_SUFFIX}")
    with _claimed(draft) as descriptor:
        mode = stat.S_IMODE((target if target.exists() else draft).stat().st_mode)
        os.fchmod(descriptor, mode | stat.S_IWUSR)
        os.ftruncate(descriptor, 0)
        # Closing is where a network file system reports a full disk.
        with os.fdopen(os.dup(descriptor), "wb") as file:
            file.write(data)
        yield draft
        os.fchmod(descriptor, mode)


@contextmanager
def _claimed(path: Path) -> Iterator[int]:
    """A file that no other writer has. It is removed afterwards, unless it was renamed."""
    while True:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if _is_at(descriptor, path):  # the writer before may have renamed it meanwhile
                try:
                    yield descriptor
                finally:
                    if _is_at(descriptor, path):
                        path.unlink()
                return
        finally:
            os.close(descriptor)


def _is_at(descriptor: int, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), path.lstat())
    return False
