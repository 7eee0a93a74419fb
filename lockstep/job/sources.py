"""Putting a job's checkouts on disk."""

import hashlib
import itertools
import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import tomlkit
from filelock import FileLock, Timeout

from lockstep.errors import BadInput, Unavailable
from lockstep.forge.git import Store
from lockstep.host import files, paths
from lockstep.job.checkout import add_git, add_submodules
from lockstep.job.document import Checkout, Developed, Environment
from lockstep.job.releases import fetch_release
from lockstep.julia.lockfile import is_lockfile
from lockstep.julia.project import FILE_NAMES, Project, parse_project, project_files, workspace_of


class PackageOnDisk(NamedTuple):
    """A developed package on disk."""

    package: Developed
    root: Path  # of its checkout
    tree: str  # of its own folder, as the job named it
    project: Project
    notes: tuple[str, ...] = ()  # what its checkout lacks
    workspace: tuple[Project, ...] = ()  # of the package under test

    @property
    def folder(self) -> Path:
        return self.root / self.package.subdir


@contextmanager
def checked_out(environment: Environment, scratch: Path) -> Iterator[dict[str, PackageOnDisk]]:
    """Each developed package by UUID. The subject's checkout is made in `scratch`."""
    store, sources = Store(), {}
    everything = (environment.subject, *environment.developed)
    with ExitStack() as stack:
        for key in sorted({package.checkout for package in everything}):
            packages = [package for package in everything if package.checkout == key]
            checkout = environment.checkouts[key]
            named = _obtain(store, checkout)
            projects = [_project(store, named, package) for package in packages]
            tree = _without_overrides(store, named, [package.subdir for package in packages])
            if key == environment.subject.checkout:
                store.export(own := tree, root := scratch / environment.subject.name)
                notes = add_submodules(store, tree, checkout.url, root)
            else:
                root, notes = stack.enter_context(_borrowed(store, tree, checkout.url))
            for package, project in zip(packages, projects, strict=True):
                own_tree = store.tree(named, package.subdir)
                sources[package.uuid] = PackageOnDisk(
                    package, root, own_tree, project, tuple(notes)
                )
        _finish_subject(store, own, environment, sources)
        yield sources


def _finish_subject(
    store: Store, tree: str, environment: Environment, sources: dict[str, PackageOnDisk]
) -> None:
    subject = sources[environment.subject.uuid]
    projects = list(_readable_projects(store, tree))
    workspace = workspace_of(subject.project, projects)
    sources[environment.subject.uuid] = subject._replace(workspace=tuple(workspace))
    # A suite may switch to any of these. A project with a manifest of its own has made its choice,
    # and a package that the job does not develop may be a fixture.
    own = {each.project.folder for each in sources.values() if each.root == subject.root}
    left = {posixpath.dirname(path) for path in store.listing(tree) if is_lockfile(path)}
    left |= {posixpath.join(folder, name) for folder in own for name in ("test", "deps")}
    own |= {each.folder for each in workspace}
    for project in projects:
        if project.folder not in left and (project.folder in own or not project.is_package):
            _point_at(sources, {pin.uuid for pin in environment.pinned}, subject.root, project)
    checkout = environment.checkouts[environment.subject.checkout]
    head = checkout.commit if store.has(checkout.commit) else store.commit(tree, "A scratch copy")
    add_git(store, head, checkout.url, subject.root)


def _readable_projects(store: Store, tree: str) -> Iterator[Project]:
    for path, data in store.read(tree, project_files(store.listing(tree))).items():
        with suppress(BadInput):
            yield parse_project(data, path)


def _obtain(store: Store, checkout: Checkout) -> str:
    if store.has(checkout.tree):
        return checkout.tree
    if checkout.release:
        fetch_release(store, checkout.release, checkout.url)
    else:
        store.fetch(checkout.url, checkout.commit)
    tree = store.tree(checkout.release.tree if checkout.release else checkout.commit)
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
    changes: dict[str, bytes | None] = {path: None for path in paths if is_lockfile(path)}
    projects = [path for path in paths if posixpath.basename(path) in FILE_NAMES]
    for path, data in store.read(tree, projects).items():
        if b"sources" in data and parse_project(data, path).sources:
            toml = tomlkit.parse(files.decode(data, path))
            del toml["sources"]
            changes[path] = f"{tomlkit.dumps(toml).rstrip()}\n".encode()
    return store.with_files(tree, changes) if changes else tree


def _point_at(
    sources: Mapping[str, PackageOnDisk], pinned: set[str], root: Path, project: Project
) -> None:
    """Makes a project's `[sources]` name the job's own packages.

    A suite that switches to it, or develops its package in a new environment as Aqua does, would
    otherwise look for them in the registry. The paths are absolute, since Pkg.test misreads
    relative ones.
    """
    ours = {name: sources[uuid] for name, uuid in project.deps.items() if uuid in sources}
    released = [name for name in project.sources if project.listed.get(name) in pinned]
    if ours or released:
        file = root / project.path
        toml = tomlkit.parse(files.decode(file.read_bytes(), project.path))
        entries = toml.unwrap().get("sources", {})
        entries |= {name: {"path": str(source.folder)} for name, source in ours.items()}
        toml["sources"] = {name: entry for name, entry in entries.items() if name not in released}
        file.unlink()  # a link may lead out of the checkout
        files.write(file, tomlkit.dumps(toml))


@contextmanager
def _borrowed(store: Store, tree: str, url: str) -> Iterator[tuple[Path, list[str]]]:
    """A copy of `tree` for this job alone, at a path that later jobs use again, and what it lacks.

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
            stamp, notes = folder.with_suffix(".stamp"), []
            if not (stamp.exists() and stamp.read_text() == _fingerprint(folder)):
                stamp.unlink(missing_ok=True)
                files.remove_tree(folder)
                store.export(tree, folder)
                notes = add_submodules(store, tree, url, folder)
                add_git(store, store.commit(tree, "A scratch copy"), url, folder)
                if not notes:
                    files.write(stamp, _fingerprint(folder))
            yield folder, notes
        return


def _fingerprint(folder: Path) -> str:
    digest = hashlib.sha256()
    for above, folders, names in os.walk(folder):
        folders.sort()
        for path in (Path(above, name) for name in (".", *folders, *sorted(names))):
            with suppress(PermissionError):  # the folder that forbids it has changed
                digest.update(ascii((path, path.lstat().st_ctime_ns)).encode())
    return digest.hexdigest()
