"""The objects of a git repository, read and written without starting git for each.

One `git cat-file` answers all reads. A new object is a loose file, as gitformat-loose(5) has it.
"""

import functools
import hashlib
import os
import re
import subprocess
import threading
import weakref
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from lockstep import limits
from lockstep.errors import BadInput, Unavailable
from lockstep.host import files
from lockstep.host.git import GitFailed, start_git

NAME, EMAIL = "lockstep", "lockstep@users.noreply.invalid"
FILE_BYTES = 64 * limits.MIB  # of one that is read from a repository
FOLDER, SUBMODULE, FILE = "40000", "160000", "100644"
_KEPT, _LISTINGS_KEPT = 2048, 256  # in memory
_AT_ONCE = 64  # hashes, which any pipe has room for while git waits to write
_READERS = 4  # processes, however many repositories are open
_SHORT_LINE = 8  # commits; git is quicker at a longer walk
_COMMITTER = re.compile(r"^committer .*<(.*)> +(\d+)", re.MULTILINE)
_AUTHOR = re.compile(r"^author (.*?) *(<.*>)", re.MULTILINE)
_EMPTY_TREE = hashlib.sha1(b"tree 0\0").hexdigest()
_TREE_ROW = re.compile(rb"0*(\d+) ([^\0]+)\0(.{20})", re.DOTALL)


class Missing(GitFailed):
    pass


class TooLarge(BadInput):
    def __init__(self, name: str) -> None:
        limit = FILE_BYTES // limits.MIB
        super().__init__(f"{name} is larger than the limit of {limit} MiB for a file in git.")
        self.name = name


class Object(NamedTuple):
    sha: str
    kind: str
    data: bytes


class Commit(NamedTuple):
    sha: str
    author: str  # Name <email>
    committer_email: str
    time: int
    message: str

    @property
    def is_ours(self) -> bool:
        return self.committer_email == EMAIL

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class TreeEntry(NamedTuple):
    mode: str
    sha: str

    @property
    def is_file(self) -> bool:
        return self.mode not in (FOLDER, SUBMODULE)


class ObjectDatabase:
    """It remembers what it found, so a name must mean the same for ever, as a hash does."""

    def __init__(self, git_dir: Path) -> None:
        self.git_dir = git_dir
        self.read = functools.lru_cache(_KEPT)(self._read)
        self.entries = functools.lru_cache(_KEPT)(self._entries)
        self.files = functools.lru_cache(_LISTINGS_KEPT)(self._files)

    def _read(self, name: str) -> Object:
        if "\n" in name or "\0" in name:
            raise Missing(f"{name!r} names nothing in git.")
        return _reader(self, os.getpid()).read([name])[0]

    def read_all(self, shas: Sequence[str]) -> Iterator[Object]:
        """Without waiting for git after each, and without remembering them."""
        for at in range(0, len(shas), _AT_ONCE):
            yield from _reader(self, os.getpid()).read(shas[at : at + _AT_ONCE])

    def _entries(self, treeish: str) -> Mapping[str, TreeEntry]:
        found = self.read(treeish)
        return _parse_tree(found if found.kind == "tree" else self.read(f"{found.sha}^{{tree}}"))

    def entry(self, treeish: str, path: str) -> TreeEntry | None:
        found: TreeEntry | None = TreeEntry(FOLDER, treeish)
        for name in path.split("/"):
            found = self.entries(found.sha).get(name) if found and found.mode == FOLDER else None
        return found

    def _files(self, treeish: str) -> Mapping[str, TreeEntry]:
        """By path, in git's order."""
        found: dict[str, TreeEntry] = {}
        level = dict(self.entries(treeish))
        while level:
            found |= {path: entry for path, entry in level.items() if entry.is_file}
            folders = {path: entry.sha for path, entry in level.items() if entry.mode == FOLDER}
            level = {
                f"{path}/{name}": entry
                for path, tree in zip(folders, self.read_all([*folders.values()]), strict=True)
                for name, entry in _parse_tree(tree).items()
            }
        return {path: found[path] for path in sorted(found, key=os.fsencode)}

    def commit(self, name: str) -> Commit:
        found = self.read(f"{name}^{{commit}}")
        header, _, message = found.data.decode(errors="replace").partition("\n\n")
        author, committer = _AUTHOR.search(header), _COMMITTER.search(header)
        email, time = committer.groups() if committer else ("", "0")
        by = " ".join(author.groups()) if author else ""
        return Commit(found.sha, by, email, int(time), message.strip())

    def line(self, base: str, tip: str) -> list[Commit] | None:
        """`base..tip`, newest first, if that is a few commits straight on top of `base`."""
        line: list[Commit] = []
        with suppress(Missing):
            end = self.commit(base).sha
            while len(line) <= _SHORT_LINE:
                found = self.read(f"{tip}^{{commit}}")
                if found.sha == end:
                    return line
                header = found.data.partition(b"\n\n")[0]
                parents = re.findall(rb"\nparent (\w+)", header)
                if len(parents) != 1 or b"\nencoding " in header:
                    break
                line.append(self.commit(tip))
                tip = parents[0].decode()
        return None

    def write(self, kind: str, data: bytes) -> str:
        raw = b"%b %d\0%b" % (kind.encode(), len(data), data)
        sha = hashlib.sha1(raw).hexdigest()
        path = self.git_dir / "objects" / sha[:2] / sha[2:]
        try:
            if not path.exists():
                files.write(path, zlib.compress(raw, 1))
        except OSError as error:
            problem = f"{self.git_dir} cannot be written: {error.strerror}."
            raise Unavailable(problem, "Make room on the disk, and run again.") from error
        return sha

    def edit(self, treeish: str | None, changes: Mapping[str, bytes | TreeEntry | None]) -> str:
        """Writes only the folders that change. One that becomes empty is left out."""
        entries = dict(self.entries(treeish)) if treeish else {}
        below: dict[str, dict[str, bytes | TreeEntry | None]] = defaultdict(dict)
        for path, data in changes.items():
            name, is_nested, rest = path.partition("/")
            old = entries.get(name)
            if name.lower() in ("", ".", "..", ".git") or "\0" in name:
                raise BadInput(f"No path in git can have a part {name!r}.")
            if is_nested:
                below[name][rest] = data
            elif isinstance(data, TreeEntry):
                entries[name] = data
            elif data is not None:
                mode = old.mode if old and old.is_file else FILE
                entries[name] = TreeEntry(mode, self.write("blob", data))
            elif old and old.mode != FOLDER:
                del entries[name]
        for name, inside in below.items():
            old = entries.get(name)
            folder = old.sha if old and old.mode == FOLDER else None
            if (sha := self.edit(folder, inside)) != _EMPTY_TREE:
                entries[name] = TreeEntry(FOLDER, sha)
            elif folder:
                del entries[name]
        # Git sorts a folder as if its name ended in a slash.
        order = sorted(entries, key=lambda n: os.fsencode(n + "/" * (entries[n].mode == FOLDER)))
        rows = (
            os.fsencode(f"{entries[n].mode} {n}\0") + bytes.fromhex(entries[n].sha) for n in order
        )
        return self.write("tree", b"".join(rows))


def _parse_tree(tree: Object) -> dict[str, TreeEntry]:
    rows = _TREE_ROW.findall(tree.data)
    return {os.fsdecode(name): TreeEntry(mode.decode(), sha.hex()) for mode, name, sha in rows}


class _Reader:
    def __init__(self, git_dir: Path) -> None:
        self._git_dir, self._lock = git_dir, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, names: Sequence[str]) -> list[Object]:
        with self._lock:
            # The second try is for a process that was ended from outside while it waited.
            answers = self._ask(names) or self._ask(names)
        if not answers:
            problem = f"git could not read {names[0]} in {self._git_dir}."
            raise GitFailed(problem, "Run `lockstep cache prune --all`.")
        if None in answers:
            raise Missing(f"git has no object {names[answers.index(None)]}.")
        return list(filter(None, answers))

    def _ask(self, names: Sequence[str]) -> list[Object | None]:
        """Empty if git has ended. One that was left in mid-answer is not used again."""
        if not self._process:
            self._process = start_git("cat-file", "--batch", git_dir=self._git_dir)
            self._stop = weakref.finalize(self, _stop, self._process, os.getpid())
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        answers = []
        try:
            with suppress(BrokenPipeError, EOFError):
                requests.write(os.fsencode("".join(f"{name}\n" for name in names)))
                requests.flush()
                answers = [_answer(replies, name) for name in names]
        finally:
            if not answers:
                self._process = None
                self._stop()
        return answers


def _answer(replies: IO[bytes], name: str) -> Object | None:
    if not (header := replies.readline().split()):
        raise EOFError
    if not header[-1].isdigit():
        return None
    if (size := int(header[-1])) > FILE_BYTES:
        raise TooLarge(name)
    data = replies.read(size)
    if replies.read(1) != b"\n":
        raise EOFError
    return Object(header[0].decode(), header[1].decode(), data)


@functools.lru_cache(_READERS)
def _reader(database: ObjectDatabase, pid: int) -> _Reader:
    """A forked process must not talk to its parent's."""
    return _Reader(database.git_dir)


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:
        with suppress(BrokenPipeError), process:
            process.kill()
