"""Putting a job's checkouts on disk."""

import hashlib
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import tomlkit

from lockstep.errors import BadInput, Unavailable
from lockstep.forge.git import Store
from lockstep.host import files
from lockstep.job.document import Checkout, Developed, Environment, Task
from lockstep.job.install import pool
from lockstep.job.install.checkout import add_git, add_submodules
from lockstep.job.install.releases import fetch_release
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

    @property
    def is_as_checked_out(self) -> bool:
        """False where its compiled code may rest on files that the next job's copy would lack."""
        written = pool.written_since_backdating(self.root)
        return not (self.folder / "deps/build.jl").exists() and all(
            "test" in path.parts or is_lockfile(path.name) for path in written
        )


@contextmanager
def checked_out(environment: Environment, task: Task) -> Iterator[dict[str, PackageOnDisk]]:
    """Each developed package by UUID."""
    store, sources = Store(), {}
    # Jobs that agree in these can use each other's compiled code of the package under test.
    alike = environment.model_dump_json(), task.setup, task.coverage
    kind = hashlib.sha256(ascii(alike).encode()).hexdigest()[:16]
    everything = (environment.subject, *environment.developed)
    with ExitStack() as stack:
        for key in sorted({package.checkout for package in everything}):
            packages = [package for package in everything if package.checkout == key]
            checkout = environment.checkouts[key]
            named = _obtain(store, checkout)
            projects = [_project(store, named, package) for package in packages]
            tree = _without_overrides(store, named, [package.subdir for package in packages])
            if key == environment.subject.checkout:
                root = stack.enter_context(_emptied(kind)) / environment.subject.name
                store.export(own := tree, root)
                notes = add_submodules(store, tree, checkout.url, root)
            else:
                root, notes = stack.enter_context(_kept(store, tree, checkout.url, kind))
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
    pool.backdate(subject.root)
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
def _emptied(name: str) -> Iterator[Path]:
    """For the checkout under test, which every job changes."""
    with pool.lent(name, "last") as folder:
        files.remove_tree(folder)
        try:
            yield folder
        finally:
            files.remove_tree(folder)


@contextmanager
def _kept(store: Store, tree: str, url: str, borrower: str) -> Iterator[tuple[Path, list[str]]]:
    """A copy of `tree`, and what it lacks. One that an earlier job changed is made again."""
    with pool.lent(tree, borrower) as folder:
        stamp, notes = folder.with_suffix(".stamp"), []
        if not (stamp.exists() and stamp.read_text() == pool.fingerprint(folder)):
            stamp.unlink(missing_ok=True)
            files.remove_tree(folder)
            store.export(tree, folder)
            notes = add_submodules(store, tree, url, folder)
            pool.backdate(folder)
            add_git(store, store.commit(tree, "A scratch copy"), url, folder)
            if not notes:
                files.write(stamp, pool.fingerprint(folder))
        yield folder, notes
