"""Adaptations that a person wrote: a branch, or a patch."""

import codecs
import os
import posixpath
import re
import tempfile
from email.header import decode_header, make_header
from pathlib import Path

import tomlkit

from lockstep import limits
from lockstep.adapt.adaptation import Adaptation
from lockstep.errors import BadInput
from lockstep.forge.git import Store
from lockstep.forge.trees import PatchDoesNotApply
from lockstep.host import files
from lockstep.host.git import GitFailed
from lockstep.julia.project import parse_project, project_files

_COMPAT_TABLE = re.compile(rb"^[ \t]*\[compat\].*?(?=^[ \t]*\[|\Z)", re.MULTILINE | re.DOTALL)
_PATCH_AUTHOR = re.compile(rb"^From [0-9a-f]{40} .*\nFrom: (.+(?:\n[ \t].+)*)", re.MULTILINE)


class BranchConflicts(BadInput):
    pass


def by_branch(store: Store, main: str, branch: str, origin: str) -> Adaptation | None:
    """What `branch` changed since its merge base, on top of `main`. Both are commits."""
    base = store.merge_base(main, branch)
    if base is None:
        raise BadInput(
            f"There is no history that {origin} shares with the default branch.",
            "Start it from the default branch.",
        )
    left: list[str] = []
    try:
        tree = _merge(store, base, main, branch, origin)
    except BranchConflicts:
        tree, left = _merge_bounds_apart(store, base, main, branch, origin)
    if tree == store.tree(main):
        return None
    commits = reversed(store.log("--no-merges", f"{main}..{branch}"))
    authors = dict.fromkeys(commit.author for commit in commits if not commit.is_ours)
    return Adaptation(origin, tree, tuple(authors), tuple(left))


def _merge(store: Store, base: str, ours: str, theirs: str, origin: str) -> str:
    # `merge-tree --write-tree` would need no folder, but came only with git 2.38.
    with tempfile.TemporaryDirectory(prefix="lockstep-") as scratch:
        folder = Path(scratch, "tree")
        folder.mkdir()
        env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(folder)}
        store.git("read-tree", ours, env=env)
        try:
            store.git("merge-recursive", base, "--", ours, theirs, env=env, cwd=folder)
        except GitFailed as error:
            rows = store.git("ls-files", "--unmerged", "-z", env=env, cwd=folder).split(b"\0")
            paths = sorted({os.fsdecode(row.partition(b"\t")[2]) for row in rows if row})
            if not paths:
                raise
            raise BranchConflicts(
                f"The default branch conflicts with {origin} in {', '.join(paths)}.",
                "Merge the default branch into it, or rebase it.",
            ) from error
        return store.git("write-tree", env=env).decode().strip()


def _merge_bounds_apart(
    store: Store, base: str, main: str, branch: str, origin: str
) -> tuple[str, list[str]]:
    """Merges `[compat]` entry by entry, since git takes changes to adjacent lines for a clash."""
    projects = project_files(store.listing(main))
    was, ours, theirs = (store.read(commit, projects) for commit in (base, main, branch))
    contested = [
        path
        for path in projects
        if len({was.get(path), ours[path], theirs.get(path)}) == 3
        and all(_COMPAT_TABLE.search(side.get(path, b"")) for side in (was, ours, theirs))
    ]

    def with_our_bounds(commit: str, side: dict[str, bytes]) -> str:
        changes = {path: _with_table_of(ours[path], side[path]) for path in contested}
        return store.commit(store.with_files(commit, changes), "Set the bounds aside")

    tree = _merge(store, with_our_bounds(base, was), main, with_our_bounds(branch, theirs), origin)
    merged, left = store.read(tree, contested), []
    for path, data in merged.items():
        old, kept, new = (parse_project(side[path], path).compat for side in (was, ours, theirs))
        document = tomlkit.parse(files.decode(data, path))
        table = document.setdefault("compat", {})
        for name in {**old, **new}:
            if new.get(name) in (old.get(name), kept.get(name)):
                continue
            if name not in new:
                del table[name]
            elif kept.get(name) == old.get(name):
                table[name] = new[name]
            else:
                left.append(
                    f'{path}: the default branch changed the bound on {name} too, so "{new[name]}"'
                    f" from {origin} was not taken"
                )
        merged[path] = tomlkit.dumps(document).encode()
    return store.with_files(tree, merged), left


def _with_table_of(donor: bytes, project: bytes) -> bytes:
    table = _COMPAT_TABLE.findall(donor)[0]
    return _COMPAT_TABLE.sub(lambda _: table, project, count=1)


def by_patch(store: Store, tree: str, path: Path) -> Adaptation | None:
    """Takes what `git diff` or `git format-patch` wrote."""
    patch = files.read_bytes(path, limits.PATCH_BYTES).removeprefix(codecs.BOM_UTF8)
    # git ends its own lines with LF, so CRLF on a hunk's header comes from an editor.
    if re.search(rb"^\+\+\+ .*\r$", patch, re.MULTILINE):
        patch = patch.replace(b"\r\n", b"\n")
    if not patch.endswith(b"\n"):
        patch += b"\n"
    _check_paths(store, patch, path)
    try:
        result = store.with_patch(tree, patch, str(path))
    except PatchDoesNotApply:
        if store.is_applied(tree, patch):
            return None
        raise
    if result == store.tree(tree):
        return None
    check_links(store, tree, result, str(path))
    headers = (header.decode(errors="replace") for header in _PATCH_AUTHOR.findall(patch))
    authors = (" ".join(str(make_header(decode_header(each))).split()) for each in headers)
    return Adaptation(f"the patch {path.name}", result, tuple(dict.fromkeys(authors)))


def _check_paths(store: Store, patch: bytes, path: Path) -> None:
    try:
        # In reverse, the listing has the old names of renamed files.
        listing = b"".join(
            store.git("apply", "--numstat", "-z", *way, stdin=patch) for way in ([], ["-R"])
        )
    except GitFailed as error:
        raise BadInput(
            f"{path} is not a patch that git can read: {error.problem.partition(': ')[2]}.",
            "Write it with `git diff --output=FILE` or `git format-patch`.",
        ) from error
    for row in filter(None, listing.split(b"\0")):
        if _is_outside(target := os.fsdecode(row.split(b"\t", 2)[-1])):
            raise BadInput(
                f"{path} changes {target}, which is outside the repository's files.",
                "Take that part out of the patch.",
            )


def check_links(store: Store, before: str, after: str, origin: str) -> None:
    """Refuses new symbolic links that lead out of the repository."""
    added = store.listing(after).items() - store.listing(before).items()
    links = store.read(after, [path for path, entry in added if entry.startswith("120000")])
    for path, target in links.items():
        if _is_outside(posixpath.join(posixpath.dirname(path), os.fsdecode(target))):
            raise BadInput(
                f"{origin} makes {path} a link to {os.fsdecode(target)}, which is outside the"
                " repository's files.",
                "Leave that link out.",
            )


def _is_outside(path: str) -> bool:
    parts = posixpath.normpath(path).lower().split("/")
    return parts[0] in ("", "..") or ".git" in parts
