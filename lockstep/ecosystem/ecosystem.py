"""The repositories of a manifest, as they are now."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from lockstep.ecosystem.manifest import Manifest
from lockstep.ecosystem.repository import Problem, Repository, read_repository
from lockstep.errors import BadInput, LockstepError, did_you_mean
from lockstep.forge.git import Store
from lockstep.julia.project import Project

_PARALLEL_READS = 8


class Home(NamedTuple):
    """Where a package is developed."""

    repo: Repository
    project: Project


@dataclass(frozen=True, eq=False)
class Ecosystem:
    manifest: Manifest
    repos: Mapping[str, Repository]
    unreadable: tuple[Problem, ...] = ()
    chosen: frozenset[tuple[str, str]] = frozenset()  # repository and folder of each candidate

    @cached_property
    def homes(self) -> dict[str, Home]:
        """By UUID. Of two copies of a package, a candidate wins, then the one nearest a root."""
        found = [Home(repo, project) for repo in self.repos.values() for project in repo.packages]
        candidates = {name for name, _ in self.chosen}
        found.sort(
            key=lambda home: (
                (home.repo.name, home.project.folder) not in self.chosen,
                home.repo.name not in candidates,
                home.project.path.count("/"),
            )
        )
        return {str(home.project.uuid): home for home in reversed(found)}

    @property
    def problems(self) -> list[Problem]:
        return [*self.unreadable, *(each for repo in self.repos.values() for each in repo.problems)]

    @cached_property
    def uuids(self) -> dict[str, set[str]]:
        """Every name that a project file gives to a package, and what it stands for."""
        known: dict[str, set[str]] = {}
        for repo in self.repos.values():
            for project in repo.projects:
                own = {project.name: project.uuid} if project.name and project.uuid else {}
                for name, uuid in (project.listed | own).items():
                    known.setdefault(name, set()).add(uuid)
        return known

    def with_repos(self, repos: Iterable[Repository]) -> Self:
        return replace(self, repos={**self.repos, **{repo.name: repo for repo in repos}})

    def repo_named(self, name: str) -> str:
        """The manifest's name for what a person called `Foo.jl`, `Foo` or `foo`."""
        for known in self.manifest.repos:
            if name.casefold().removesuffix(".jl") == known.casefold().removesuffix(".jl"):
                return known
        hint = did_you_mean(name, self.manifest.repos)
        raise BadInput(f"{name} is not a repository of {self.manifest.name}.", hint)


def observe_ecosystem(manifest: Manifest, store: Store) -> Ecosystem:
    def read(name: str) -> Repository | Problem:
        try:
            return read_repository(
                store, name, manifest.repos[name].url, manifest.repos[name].branch
            )
        except LockstepError as error:
            return Problem(name, error)

    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        found = list(pool.map(read, manifest.repos))
    return Ecosystem(
        manifest,
        {each.name: each for each in found if isinstance(each, Repository)},
        tuple(each for each in found if isinstance(each, Problem)),
    )
