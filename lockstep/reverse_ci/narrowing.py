"""What a narrower bound would shut out, beside the old releases that it is meant to."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from lockstep.ecosystem.repository import Repository
from lockstep.forge.git import Store
from lockstep.julia.compat import ANY, Compat, Range
from lockstep.julia.lockfile import is_lockfile, parse_lockfile
from lockstep.julia.project import Project, workspace_of
from lockstep.julia.stdlibs import described, stdlibs
from lockstep.julia.version import Version
from lockstep.reverse_ci.change import edited_bounds


def bundling_julia(repo: Repository, path: str, name: str, new: str) -> Version | None:
    """The oldest Julia that the project supports and whose own copy of `name` is in the bound now,
    but not in `new`. Pkg cannot install another copy, so the project would not resolve there."""
    project = next(each for each in repo.projects if each.path == path)
    uuid, old, narrower = project.listed[name], project.bound(name), Compat.parse(new)
    for julia in _series_of(_julia_bound(repo, project)):
        table = next((each for each in described() if each[:2] >= julia[:2]), described()[-1])
        if library := stdlibs(table).get(uuid):
            is_numbered_as_julia = library.version[:2] == table[:2] != julia[:2]
            copy = julia if is_numbered_as_julia else library.version
            if copy in old and copy not in narrower:
                return julia
    return None


def _julia_bound(repo: Repository, project: Project) -> Compat:
    """A test or docs project that states none runs on the Julias of the package around it."""
    folder = project.folder
    while True:
        if (found := repo.project_in(folder)) and "julia" in found.compat:
            return found.bound("julia")
        if not folder:
            return ANY
        folder = posixpath.dirname(folder)


def _series_of(bound: Compat) -> list[Version]:
    last = max(described()[-1].minor, bound.floor.minor if bound else 0)
    series = [(1, minor) for minor in range(last + 1)]
    return [Version(*each) for each in series if bound & Compat([Range.between(each, each)])]


def shut_out(store: Store, before: Repository, after: Repository) -> list[str]:
    """A warning for each version in use that the bounds admitted before, and no longer do."""
    warnings, projects = [], {each.path: each for each in before.projects}
    for path, name, old, new in edited_bounds(before, after):
        was, now = Compat.parse(old), Compat.parse(new)
        if name == "julia" or was & now == was:
            continue
        bound = f'{name} = "{new}" in {path}'
        if julia := bundling_julia(before, path, name, new):
            warnings.append(
                f"{bound} shuts out the copy that Julia {julia.major}.{julia.minor} bundles."
                " Raise the bound on julia too."
            )
        warnings += [
            f"{lockfile} holds {name} {version}, which {bound} shuts out."
            f" Run `pkg> update {name}` there, and commit it."
            for lockfile, version in _locked(store, after, projects[path], name)
            if version in was and version not in now
        ]
    return warnings


def _locked(
    store: Store, repo: Repository, project: Project, name: str
) -> Iterator[tuple[str, Version]]:
    """The versions of a dependency in each of Pkg's manifests that has to satisfy `project`."""
    sharing = workspace_of(project, repo.projects) or [project]
    lockfiles = filter(is_lockfile, store.listing(repo.tree))
    for path, data in store.read(repo.tree, lockfiles).items():
        folder, entries = posixpath.dirname(path), parse_lockfile(data)
        developed = [
            posixpath.normpath(posixpath.join(folder, each.source.path))
            for each in entries
            if each.source and each.source.path
        ]
        if folder in (project.folder, sharing[0].folder) or (project.folder or ".") in developed:
            for entry in entries:
                if entry.uuid == project.listed[name] and entry.version:
                    with suppress(ValueError):
                        yield path, Version.parse(entry.version)
