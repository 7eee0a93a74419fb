"""A registered package, expanded from the compressed tables of its folder in a registry."""

import functools
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import rtoml

from lockstep.julia.compat import ANY, Compat
from lockstep.julia.release import Release, Requirement
from lockstep.julia.version import Triple, Version, next_version

FILE_NAMES = (
    *("Package.toml", "Versions.toml"),
    *("Deps.toml", "Compat.toml"),
    *("WeakDeps.toml", "WeakCompat.toml"),
)
UUID_PATTERN = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_HASH = re.compile("[0-9a-f]{40}")


@dataclass(frozen=True)
class Package:
    name: str
    uuid: str
    repo: str | None
    subdir: str
    releases: tuple[Release, ...]  # ascending

    @property
    def latest(self) -> Release | None:
        return next((each for each in reversed(self.releases) if not each.yanked), None)

    def release(self, version: Version) -> Release | None:
        """A version with no build gives its highest unyanked build; with one, that very build."""
        if version.build_order:
            return next((each for each in self.releases if each.version == version), None)
        builds = (each for each in reversed(self.releases) if each.version[:4] == version[:4])
        return next((each for each in builds if not each.yanked), None)

    def free_version(self, stated: Version) -> Version:
        """What could be released next, given a project file's. A yanked version stays taken."""
        return next_version(stated, self.releases[-1].version) if self.releases else stated.plain


def parse_package(name: str, uuid: str, files: Mapping[str, bytes]) -> Package:
    """Raises ValueError, naming the file, where one is malformed."""
    if not files.get("Versions.toml") and not files.get("Package.toml"):
        raise ValueError("Package.toml is missing")
    reading = "Package.toml"
    try:
        about = _toml(files, reading)
        repo, subdir = about.get("repo"), about.get("subdir", "").strip("/")
        reading = "Versions.toml"
        versions = sorted(
            (_version(text), _tree(entry["git-tree-sha1"]), entry.get("yanked") is True)
            for text, entry in _toml(files, reading).items()
        )
        triples = [version[:3] for version, _, _ in versions]
        tables = []
        for reading in FILE_NAMES[2:]:
            tables.append(list(_sections(_toml(files, reading), triples, "Compat" in reading)))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{reading}: {cause}") from error
    releases = tuple(
        Release(name, uuid, version, requires, julia, tree, yanked)
        for (version, tree, yanked), (requires, julia) in zip(
            versions, _needs(tables, len(versions)), strict=True
        )
    )
    return Package(name, uuid, str(repo) if repo else None, subdir, releases)


def merged(copies: Sequence[Package]) -> Package:
    """One UUID in several registries. As in Pkg, a version is there if any of them offers it."""
    releases: dict[Version, Release] = {}
    for release in (release for copy in copies for release in copy.releases):
        if release.version not in releases or releases[release.version].yanked:
            releases[release.version] = release
    first = copies[0]
    ascending = tuple(releases[version] for version in sorted(releases))
    return Package(first.name, first.uuid, first.repo, first.subdir, ascending)


# Entries that hold from one position in the list of versions up to, not including, another.
_Section = tuple[int, int, dict[str, Any]]


def _toml(files: Mapping[str, bytes], name: str) -> dict[str, Any]:
    return rtoml.loads(files.get(name, b"").decode("utf-8-sig"))


def _sections(toml: dict[str, Any], triples: list[Triple], bounds: bool) -> Iterator[_Section]:
    for span, table in toml.items():
        if bounds:
            entries: dict[str, Any] = {
                name: _compat(spec if isinstance(spec, str) else tuple(spec))
                for name, spec in table.items()
            }
        else:
            entries = {name: _uuid(text) for name, text in table.items()}
        for low, high in _compat(span).ranges:
            yield bisect_left(triples, low), bisect_right(triples, high), entries


def _needs(
    tables: list[list[_Section]], count: int
) -> Iterator[tuple[tuple[Requirement, ...], Compat]]:
    """For each version. Neighbours between which no section starts or stops share one tuple."""
    changes = {0, *(at for table in tables for section in table for at in section[:2])}
    for at in range(count):
        if at in changes:
            deps, compat, weak, weak_compat = (_in_force(table, at) for table in tables)
            requires = [
                _requirement(name, uuid, compat.get(name, ANY), False)
                for name, uuid in deps.items()
                if name not in weak and name != "julia"
            ]
            requires += [
                _requirement(name, uuid, weak_compat.get(name, ANY), True)
                for name, uuid in weak.items()
            ]
            needs = tuple(sorted(requires)), compat.get("julia", ANY)
        yield needs


def _in_force(table: list[_Section], at: int) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for start, stop, section in table:
        if start <= at < stop:
            entries |= section
    return entries


def _tree(text: str) -> str:
    if not _HASH.fullmatch(text := text.lower()):
        raise ValueError(f"{text!r} is not a tree's hash")
    return text


# A registry repeats a few thousand values a million times, so each is made once.
_version = functools.cache(Version.parse)
_requirement = functools.cache(Requirement)


@functools.cache
def _compat(spec: str | tuple[str, ...]) -> Compat:
    return Compat.from_registry(spec if isinstance(spec, str) else list(spec))


@functools.cache
def _uuid(text: str) -> str:
    if not re.fullmatch(UUID_PATTERN, text.lower()):
        raise ValueError(f"{text!r} is not a UUID")
    return text.lower()
