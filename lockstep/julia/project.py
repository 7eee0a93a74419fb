"""Project files."""

import posixpath
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from lockstep import limits
from lockstep.errors import BadInput, did_you_mean
from lockstep.host import files
from lockstep.julia.compat import ANY, Compat
from lockstep.julia.release import Release, Requirement
from lockstep.julia.version import Version

FILE_NAMES = ("JuliaProject.toml", "Project.toml")  # the first wins
DEPTH, VALUES = 32, 10_000

_KEY = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY}[ \t]*+){{{DEPTH}}}")


@dataclass(frozen=True)
class SourcesEntry:
    """A `[sources]` entry. `path` is relative to the project's folder."""

    path: str | None = None
    url: str | None = None
    rev: str | None = None
    subdir: str | None = None


@dataclass(frozen=True, eq=False)
class Project:
    path: str  # within its repository, with forward slashes
    name: str | None
    uuid: str | None
    version: Version
    deps: Mapping[str, str]  # name to UUID; without the names that are weak too
    weakdeps: Mapping[str, str]
    extras: Mapping[str, str]
    compat: Mapping[str, str]  # as written
    sources: Mapping[str, SourcesEntry]
    test_targets: tuple[str, ...]
    workspace: tuple[str, ...]
    extensions: Mapping[str, tuple[str, ...]]  # each with the names of the packages that trigger it

    @property
    def folder(self) -> str:
        """Empty at the root of the repository."""
        return posixpath.dirname(self.path)

    @property
    def is_package(self) -> bool:
        return bool(self.name and self.uuid)

    @property
    def is_fixture(self) -> bool:
        """A package that only some suite uses."""
        return self.is_package and "test" in self.folder.split("/")

    @property
    def listed(self) -> dict[str, str]:
        return {**self.extras, **self.weakdeps, **self.deps}

    def bound(self, name: str) -> Compat:
        return Compat.parse(self.compat[name]) if name in self.compat else ANY

    def requirement(self, name: str, *, weak: bool = False) -> Requirement:
        return Requirement(name, self.listed[name], self.bound(name), weak)

    def as_release(self) -> Release:
        """What the package asks of those who depend on it. Bounds on extras are not part of it."""
        assert self.name and self.uuid
        requires = [self.requirement(name) for name in self.deps]
        requires += [self.requirement(name, weak=True) for name in self.weakdeps]
        return Release(self.name, self.uuid, self.version, tuple(requires), self.bound("julia"))


def project_files(paths: Iterable[str]) -> list[str]:
    """Those of `paths` that Pkg would read, the shallowest first."""
    found = {path for path in paths if posixpath.basename(path) in FILE_NAMES}
    shadowed = {
        posixpath.join(posixpath.dirname(path), FILE_NAMES[1])
        for path in found
        if path.endswith(FILE_NAMES[0])
    }
    return sorted(found - shadowed, key=lambda path: (path.count("/"), path))


def workspace_of(project: Project, projects: Iterable[Project]) -> list[Project]:
    """Those of a repository's `projects` that share its manifest, from the root. None, if alone."""
    by_folder = {posixpath.normpath(each.folder): each for each in projects}
    for root in sorted(by_folder, key=lambda folder: (folder != ".", len(folder))):
        folders = [root]
        for folder in folders:
            named = (posixpath.join(folder, each) for each in by_folder[folder].workspace)
            folders += sorted({*map(posixpath.normpath, named)} & by_folder.keys() - {*folders})
        if len(folders) > 1 and posixpath.normpath(project.folder) in folders:
            return [by_folder[folder] for folder in folders]
    return []


def parse_project(data: bytes, path: str, origin: str | None = None) -> Project:
    """`origin` names the file in errors, where `path` alone would not find it."""
    origin = origin or path
    text = files.decode(files.within(limits.TEXT_FILE_BYTES, data, origin), origin)
    try:
        project = _project(_toml(text, origin), path)
        _check_compat(project)
    except ValueError as error:
        remedy = files.invisible_fault(text) or "Pkg refuses this too: fix the file."
        raise BadInput(f"{origin}: {error}.", remedy) from error
    return project


def _toml(text: str, origin: str) -> dict[str, Any]:
    too_deep = BadInput(f"{origin} is nested deeper than the limit of {DEPTH}.")
    # tomllib's time and memory grow with the square of the parts in a key.
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        toml = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [toml]
    count = 0
    for _ in range(DEPTH + 1):
        tables = (each.values() if isinstance(each, dict) else each for each in level)
        values = [value for table in tables for value in table]
        if (count := count + len(values)) > VALUES:
            raise BadInput(f"{origin} holds more than the limit of {VALUES:,} values.")
        if not values:
            return toml
        level = [each for each in values if isinstance(each, dict | list)]
    raise too_deep


def _project(toml: dict[str, Any], path: str) -> Project:
    weakdeps = _uuids(toml, "weakdeps")
    return Project(
        path=path,
        name=_typed(toml, "name", str) or None,
        uuid=_uuid("uuid", toml["uuid"]) if "uuid" in toml else None,
        version=Version.parse(_typed(toml, "version", str) or "0"),
        deps={name: uuid for name, uuid in _uuids(toml, "deps").items() if name not in weakdeps},
        weakdeps=weakdeps,
        extras=_uuids(toml, "extras"),
        compat=_typed(toml, "compat", dict),
        sources=_sources(_typed(toml, "sources", dict)),
        test_targets=tuple(map(str, _typed(_typed(toml, "targets", dict), "test", list))),
        workspace=tuple(map(str, _typed(_typed(toml, "workspace", dict), "projects", list))),
        extensions={
            name: tuple(map(str, triggers if isinstance(triggers, list) else [triggers]))
            for name, triggers in _typed(toml, "extensions", dict).items()
        },
    )


def _typed(table: Mapping[str, Any], key: str, kind: type) -> Any:
    value = table.get(key, kind())
    if not isinstance(value, kind):
        expected = {"str": "a string in quotes", "dict": "a table"}.get(kind.__name__, "an array")
        raise ValueError(f"{key} = {value!r} should be {expected}")
    return value


def _uuid(key: str, value: object) -> str:
    try:
        return str(UUID(str(value)))
    except ValueError:
        raise ValueError(f"{key} = {value!r} is not a UUID") from None


def _uuids(toml: dict[str, Any], section: str) -> dict[str, str]:
    return {name: _uuid(name, value) for name, value in _typed(toml, section, dict).items()}


def _sources(table: dict[str, Any]) -> dict[str, SourcesEntry]:
    keys = ("path", "url", "rev", "subdir")
    return {
        name: SourcesEntry(*(_typed(_typed(table, name, dict), key, str) or None for key in keys))
        for name in table
    }


def _check_compat(project: Project) -> None:
    listed = project.listed
    for name in project.compat:
        entry = _typed(project.compat, name, str)
        if name != "julia" and name not in listed:
            hint = did_you_mean(name, listed)
            raise ValueError(
                f"[compat] names {name}, which is not in [deps], [weakdeps] or [extras]"
                + (f" ({hint})" if hint else "")
            )
        try:
            Compat.parse(entry)
        except ValueError as error:
            raise ValueError(f'[compat] {name} = "{entry}": {error}') from None
    for name in project.test_targets:
        if name not in listed:
            raise ValueError(f"[targets] names {name}, which is not in [extras] or [weakdeps]")
