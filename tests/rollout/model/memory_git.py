"""Git without starting git, which is nearly all of a sync's time.

Objects live in memory, under their real hashes, and every repository shares them. Diffs, patches
and merges are still left to real git, and its answers are kept by the trees that they are about.
"""

import hashlib
import re
import zlib
from functools import cache
from typing import NamedTuple

from lockstep.adapt import manual
from lockstep.errors import LockstepError
from lockstep.forge.git import Store
from lockstep.forge.objects import EMAIL, NAME, Commit
from lockstep.host.git import GitFailed, run_git
from tests.support.github.bare import Bare

_FOLDER = "40000"


class _Commit(NamedTuple):
    tree: str
    parents: tuple
    depth: int
    described: Commit


class Objects:
    def __init__(self, path):
        self.path = Store(path).path
        self._raw, self._on_disk = {}, set()
        self._parsed = {}  # a blob is bytes, and a tree maps each name to its mode and hash
        self.ancestors, self.listing = cache(self._ancestors), cache(self._listing)

    def __getitem__(self, sha):
        if sha not in self._parsed:
            self._load(sha)
        return self._parsed[sha]

    def _load(self, sha):
        """One that real git has made: a blob or a tree."""
        raw = zlib.decompress((self.path / "objects" / sha[:2] / sha[2:]).read_bytes())
        header, _, data = raw.partition(b"\0")
        if header.startswith(b"tree"):
            rows = re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{20})", data)
            data = {name.decode(): (mode.decode(), each.hex()) for mode, name, each in rows}
        self._raw[sha], self._parsed[sha] = raw, data
        self._on_disk.add(sha)

    def _add(self, kind, data, parsed):
        raw = f"{kind} {len(data)}\0".encode() + data
        sha = hashlib.sha1(raw).hexdigest()
        self._raw[sha], self._parsed[sha] = raw, parsed
        return sha

    def _write_out(self, sha):
        if sha in self._on_disk or sha not in self._raw:
            return
        self._on_disk.add(sha)
        (folder := self.path / "objects" / sha[:2]).mkdir(exist_ok=True)
        if not (folder / sha[2:]).exists():
            (folder / sha[2:]).write_bytes(zlib.compress(self._raw[sha]))
        held = self[sha]
        inside = [each for _, each in held.values()] if isinstance(held, dict) else []
        for each in (held.tree, *held.parents) if isinstance(held, _Commit) else inside:
            self._write_out(each)

    def git(self, *args, stdin=b"", env=None, cwd=None):
        for sha in re.findall("[0-9a-f]{40}", " ".join(args)):
            self._write_out(sha)
        env = {"GIT_DIR": str(self.path), **(env or {})}
        return run_git(*args, stdin=stdin, env=env, cwd=cwd or self.path)

    # What `Store` offers

    def has(self, sha):
        return sha in self._parsed

    def resolve(self, rev):
        return self[rev[:-1]].parents[0] if rev.endswith("^") else rev

    def tree(self, treeish, subdir=""):
        sha = self.resolve(treeish)
        sha = self[sha].tree if isinstance(self[sha], _Commit) else sha
        for name in filter(None, subdir.split("/")):
            if name not in self[sha]:
                raise GitFailed(f"There is no {subdir}.")
            sha = self[sha][name][1]
        return sha

    def _listing(self, treeish):
        found = {}
        for name, (mode, sha) in self[self.tree(treeish)].items():
            if mode == _FOLDER:
                found |= {f"{name}/{path}": each for path, each in self.listing(sha).items()}
            else:
                found[name] = f"{mode} blob {sha}"
        return found

    def read(self, treeish, paths):
        listing = self.listing(treeish)
        return {path: self[listing[path][-40:]] for path in paths if path in listing}

    def objects(self, commits, path):
        return [self.tree(each, path) for each in commits]

    def with_files(self, treeish, changes):
        entries = dict(self[self.tree(treeish)]) if treeish else {}
        for path, data in changes.items():
            name, _, rest = path.partition("/")
            if rest:
                inner = self.with_files(entries[name][1] if name in entries else None, {rest: data})
                entries[name] = _FOLDER, inner
            elif data is None:
                del entries[name]
            else:
                entries[name] = "100644", self._add("blob", data, data)
        rows = sorted((n + "/" * (mode == _FOLDER), n, mode, e) for n, (mode, e) in entries.items())
        data = b"".join(f"{mode} {n}\0".encode() + bytes.fromhex(e) for _, n, mode, e in rows)
        return self._add("tree", data, entries)

    def commit(self, tree, message, *parents, author=(NAME, EMAIL), committer=(NAME, EMAIL)):
        time = max((self[each].described.time for each in parents), default=0) + 1
        people = {"author": author, "committer": committer}
        lines = [f"tree {tree}", *(f"parent {each}" for each in parents)]
        lines += [f"{role} {name} <{email}> {time} +0000" for role, (name, email) in people.items()]
        sha = self._add("commit", "\n".join([*lines, "", message, ""]).encode(), None)
        described = Commit(sha, "{} <{}>".format(*author), committer[1], time, message.strip())
        depth = max((self[each].depth for each in parents), default=0) + 1
        self._parsed[sha] = _Commit(tree, parents, depth, described)
        return sha

    def _ancestors(self, sha):
        return frozenset([sha]).union(*map(self.ancestors, self[sha].parents))

    def _newest_first(self, commits):
        return sorted(commits, key=lambda each: (-self[each].depth, each))

    def merge_base(self, one, other):
        common = self.ancestors(self.resolve(one)) & self.ancestors(self.resolve(other))
        return next(iter(self._newest_first(common)), None)

    def log(self, *revisions):
        *options, span = revisions
        start, _, end = span.rpartition("..")
        found = self.ancestors(end) - (self.ancestors(start) if start else set())
        commits = self._newest_first(found)
        for option in options:
            if option == "--first-parent":
                line = [end]
                while parents := self[line[-1]].parents:
                    line.append(parents[0])
                commits = [each for each in line if each in found]
            elif option == "--ancestry-path":
                commits = [each for each in commits if start in self.ancestors(each)]
            elif option == "--no-merges":
                commits = [each for each in commits if len(self[each].parents) < 2]
            else:
                commits = commits[::-1] if option == "--reverse" else commits[: -int(option)]
        return [self[each].described for each in commits]


class MemoryBare(Bare):
    """A repository of the GitHub stand-in."""

    objects = None  # set by `install`

    def __init__(self, path, default_branch, parent=None):
        self.store, self._refs, self._commits = Store(), {}, set()

    def refs(self, under="refs"):
        inside = (name for name in self._refs if name.startswith(f"{under}/"))
        return {name.removeprefix(f"{under}/"): self._refs[name] for name in inside}

    def set_ref(self, name, sha):
        if sha:
            self._refs[name] = sha
            self._commits |= self.objects.ancestors(sha)
        else:
            self._refs.pop(name, None)

    def has(self, sha):
        return sha in self._commits

    def unremembering(self):
        return self.store

    def commit(self, tree, message, parents, *, author, committer):
        return self.objects.commit(tree, message, *parents, author=author, committer=committer)

    def merged_tree(self, base, head):
        return manual._merge(self.store, self.store.merge_base(base, head), base, head, head)


def install(patch, objects):
    """Every `Store` then works on `objects`. Its `refs` and `push` are the caller's to supply."""

    def start(store, *_, **__):
        store.path, store._fact = objects.path, objects.git

    patch.setattr(MemoryBare, "objects", objects)
    patch.setattr(Store, "__init__", start)
    patch.setattr(Store, "apart", lambda store, _: store)
    for name in ("fetch", "fetch_tip"):
        patch.setattr(Store, name, lambda *_: None)
    shared = ("git", "has", "tree", "listing", "read", "objects", "with_files", "commit")
    for name in (*shared, "merge_base", "log"):
        patch.setattr(Store, name, staticmethod(getattr(objects, name)))
    for name, trees in {"diff": 2, "is_applied": 1, "with_patch": 1}.items():
        patch.setattr(Store, name, _kept(objects, getattr(Store, name), trees))
    merge = _kept(objects, manual._merge, 3)

    def merge_unless_trivial(store, base, ours, theirs, origin):
        is_trivial = objects.tree(base) == objects.tree(ours)
        return objects.tree(theirs) if is_trivial else merge(store, base, ours, theirs, origin)

    patch.setattr(manual, "_merge", merge_unless_trivial)


def _kept(objects, ask, trees):
    """The answer depends only on the trees of the first arguments, and on the other arguments."""
    answers = {}

    def remembering(store, *args):
        key = *map(objects.tree, args[:trees]), *args[trees:]
        if key not in answers:
            try:
                answers[key] = ask(store, *map(objects.resolve, args[:trees]), *args[trees:])
            except LockstepError as error:
                answers[key] = error
        if isinstance(answers[key], LockstepError):
            raise answers[key].with_traceback(None)
        return answers[key]

    return remembering
