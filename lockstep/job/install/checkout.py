"""A tree on disk as a clone would have it: with its submodules, and a `.git` in which git works."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path

from lockstep.errors import LockstepError
from lockstep.forge.address import locate
from lockstep.forge.git import Store
from lockstep.host import files
from lockstep.host.git import GitFailed, run_git

_SUBMODULE_DEPTH = 4


def add_submodules(store: Store, tree: str, url: str, folder: Path, depth: int = 0) -> list[str]:
    """Says which could not be had. Many suites do without, as Pkg does, so that ends no job."""
    missing = []
    for path, commit, origins in _submodules(store, tree, url) if depth < _SUBMODULE_DEPTH else ():
        try:
            origin = _fetch_from_any(store, origins, commit)
        except LockstepError as error:
            missing.append(f"The submodule {path} could not be fetched: {error.problem}")
            continue
        store.export(commit, folder / path)
        missing += add_submodules(store, commit, origin, folder / path, depth + 1)
        add_git(store, commit, origin, folder / path)
    return missing


def add_git(store: Store, head: str, url: str, folder: Path) -> None:
    """The objects stay in the store. A shallow clone, as CI services make, has just `head`."""
    git_dir = folder / ".git"
    run_git("init", "--quiet", "--template=", "--initial-branch=main", str(folder))
    files.write_all(
        {
            git_dir / "objects/info/alternates": os.fsencode(f"{store.path / 'objects'}\n"),
            git_dir / "refs/heads/main": f"{head}\n",
            git_dir / "shallow": f"{head}\n",
            git_dir / "info/exclude": "Manifest.toml\n",
        }
    )
    run_git("remote", "add", "--", "origin", url, cwd=folder)
    run_git("reset", "--quiet", cwd=folder)
    # Lifted bounds are lockstep's doing, and a suite may insist on a clean checkout.
    if changed := run_git("ls-files", "-z", "--modified", cwd=folder):
        run_git("update-index", "--assume-unchanged", "-z", "--stdin", stdin=changed, cwd=folder)


def _submodules(store: Store, tree: str, url: str) -> Iterator[tuple[str, str, list[str]]]:
    """The path of each, its commit, and where that may be."""
    if ".gitmodules" not in store.listing(tree):
        return
    try:
        rows = store.git("config", "-z", "--list", "--blob", f"{tree}:.gitmodules").split(b"\0")
    except GitFailed:
        return
    settings = dict(os.fsdecode(row).partition("\n")[::2] for row in rows)
    urls = {
        path: settings.get(f"{key.removesuffix('.path')}.url", "")
        for key, path in settings.items()
        if key.endswith(".path")
    }
    for row in store.git("ls-tree", "-rz", tree).split(b"\0")[:-1]:
        entry, path = os.fsdecode(row).split("\t", 1)
        _, kind, commit = entry.split()
        if kind == "commit" and urls.get(path):
            # In someone's working tree, it may be at a commit that is not pushed.
            beside = [f"{url}/{path}"] if Path(url, path, ".git").exists() else []
            yield path, commit, [*beside, _absolute(urls[path], url)]


def _absolute(url: str, parent: str) -> str:
    if not url.startswith(("./", "../")):
        return locate(url, Path(parent))
    scheme, separator, rest = parent.rpartition("://")
    return scheme + separator + posixpath.normpath(posixpath.join(rest, url))


def _fetch_from_any(store: Store, origins: list[str], commit: str) -> str:
    first, *others = origins
    try:
        store.fetch(first, commit)
    except GitFailed:
        if not others:
            raise
        return _fetch_from_any(store, others, commit)
    return first
