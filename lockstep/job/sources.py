"""Putting a job's checkouts on disk."""

import hashlib
import itertools
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import tomlkit
from filelock import FileLock, Timeout

from lockstep.errors import Unavailable
from lockstep.forge.git import Store
from lockstep.host import files, paths
from lockstep.job.document import Checkout, Developed, Environment
from lockstep.julia.project import FILE_NAMES, Project, parse_project

_MANIFEST = re.compile(r"(Julia)?Manifest(-v[\d.]+)?\.toml")


class Source(NamedTuple):
    """A developed package on disk."""

    package: Developed
    root: Path  # of its checkout
    tree: str  # of its own folder, as the job named it
    project: Project

    @property
    def folder(self) -> Path:
        return self.root / self.package.subdir


@contextmanager
def checked_out(environment: Environment, scratch: Path) -> Iterator[dict[str, Source]]:
    """Each developed package by UUID. The subject's checkout is made in `scratch`."""
    store, sources = Store(), {}
    everything = (environment.subject, *environment.developed)
    with ExitStack() as stack:
        for key in sorted({package.checkout for package in everything}):
            packages = [package for package in everything if package.checkout == key]
            named = _obtain(store, environment.checkouts[key])
            projects = [_project(store, named, package) for package in packages]
            tree = _without_overrides(store, named, [package.subdir for package in packages])
            if key == environment.subject.checkout:
                store.export(tree, root := scratch / environment.subject.name)
            else:
                root = stack.enter_context(_borrowed(store, tree))
            for package, project in zip(packages, projects, strict=True):
                own_tree = store.tree(named, package.subdir)
                sources[package.uuid] = Source(package, root, own_tree, project)
        _point_at(sources, sources[environment.subject.uuid].root)
        yield sources


def _obtain(store: Store, checkout: Checkout) -> str:
    if store.has(checkout.tree):
        return checkout.tree
    store.fetch(checkout.url, checkout.commit)
    tree = store.tree(checkout.commit)
    if checkout.patch:
        tree = store.with_patch(tree, checkout.patch, f"The job's patch to {checkout.url}")
    if tree != checkout.tree:
        raise Unavailable(
            f"Commit {checkout.commit} of {checkout.url} gives tree {tree}, "
            f"and the job names {checkout.tree}."
        )
    return tree


def _project(store: Store, tree: str, package: Developed) -> Project:
    paths = [posixpath.join(package.subdir, name) for name in FILE_NAMES]
    for path, data in store.read(tree, paths).items():
        project = parse_project(data, path, f"{package.name}'s {path}")
        if (project.name, project.uuid) == (package.name, package.uuid):
            return project
    raise Unavailable(f"The job's checkout has no package {package.name} at {paths[-1]}.")


def _without_overrides(store: Store, tree: str, subdirs: Iterable[str]) -> str:
    """Drops the `[sources]` and manifests that Pkg would prefer to the job's packages.

    Other projects in the tree, such as a test's fixtures, are left alone.
    """
    folders = {
        folder
        for subdir in map(PurePosixPath, subdirs)
        for folder in (subdir, subdir / "test", subdir / "deps", *subdir.parents)
    }
    paths = [path for path in store.listing(tree) if PurePosixPath(path).parent in folders]
    changes: dict[str, bytes | None] = {
        path: None for path in paths if _MANIFEST.fullmatch(posixpath.basename(path))
    }
    projects = [path for path in paths if posixpath.basename(path) in FILE_NAMES]
    for path, data in store.read(tree, projects).items():
        if b"sources" in data and parse_project(data, path).sources:
            toml = tomlkit.parse(files.decode(data, path))
            del toml["sources"]
            changes[path] = f"{tomlkit.dumps(toml).rstrip()}\n".encode()
    return store.with_files(tree, changes) if changes else tree


def _point_at(sources: Mapping[str, Source], root: Path) -> None:
    """Gives the packages under `root` the job's own `[sources]`.

    A suite that develops its package in a new environment, as Aqua does, would otherwise look for
    the others in the registry. The paths are absolute, since Pkg.test misreads relative ones.
    """
    for source in sources.values():
        entries = {
            name: {"path": str(sources[uuid].folder)}
            for name, uuid in source.project.deps.items()
            if uuid in sources
        }
        if entries and source.root == root:
            file = root / source.project.path
            toml = tomlkit.parse(files.decode(file.read_bytes(), source.project.path))
            toml["sources"] = entries
            files.write(file, tomlkit.dumps(toml))


@contextmanager
def _borrowed(store: Store, tree: str) -> Iterator[Path]:
    """A copy of `tree` for this job alone, at a path that later jobs use again.

    Julia's precompilation holds only for the same path. A job may write to its copy, so one that
    changed since it was made is made again.
    """
    pool = paths.cache() / "checkouts"
    pool.mkdir(parents=True, exist_ok=True)
    for number in itertools.count():
        folder = pool.resolve() / f"{tree}-{number}"
        try:
            lock = FileLock(folder.with_suffix(".lock")).acquire(blocking=False)
        except Timeout:
            continue
        with lock:
            stamp = folder.with_suffix(".stamp")
            if not (stamp.exists() and stamp.read_text() == _fingerprint(folder)):
                stamp.unlink(missing_ok=True)
                if folder.exists():
                    shutil.rmtree(folder)
                store.export(tree, folder)
                files.write(stamp, _fingerprint(folder))
            yield folder
        return


def _fingerprint(folder: Path) -> str:
    entries = [(path, path.lstat().st_ctime_ns) for path in sorted(folder.rglob("*"))]
    return hashlib.sha256(ascii(entries).encode()).hexdigest()
