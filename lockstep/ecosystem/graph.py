"""The graph of bounds: a node for each project file and package, an edge for each need."""

import posixpath
from collections.abc import Iterator
from typing import Literal, NamedTuple

import networkx as nx

from lockstep.ecosystem.bump import external_id
from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.julia.project import Project

Kind = Literal["run", "weak", "test", "build", "other"]


class Edge(NamedTuple):
    repo: str  # or the name of an external package
    path: str
    dependency: str
    target: str  # a UUID
    kind: Kind
    compat: str | None
    optional: bool = False


class Graph:
    def __init__(self, ecosystem: Ecosystem) -> None:
        self._graph: nx.DiGraph[str] = nx.DiGraph()
        for node, edge in [*_project_edges(ecosystem), *_external_edges(ecosystem)]:
            self._graph.add_edge(node, edge.target, edge=edge)

    @property
    def edges(self) -> list[Edge]:
        return [data["edge"] for _, _, data in self._graph.edges(data=True)]

    def edges_to(self, uuid: str) -> list[Edge]:
        sources = self._graph.predecessors(uuid) if uuid in self._graph else ()
        return [self._graph.edges[source, uuid]["edge"] for source in sources]

    def dependents(self, uuid: str) -> set[str]:
        """All nodes that need it, however indirectly."""
        return set(nx.ancestors(self._graph, uuid)) if uuid in self._graph else set()


def owners_of(ecosystem: Ecosystem) -> dict[str, str]:
    """By UUID, the repository or external package that each package comes from."""
    owners = {uuid: home.repo.name for uuid, home in ecosystem.homes.items()}
    return owners | {external_id(name): name for name in ecosystem.manifest.external}


def _project_edges(ecosystem: Ecosystem) -> Iterator[tuple[str, Edge]]:
    for repo in ecosystem.repos.values():
        for project in repo.projects:
            home = ecosystem.homes.get(project.uuid or "")
            node = (
                str(project.uuid)
                if home and home.project is project
                else f"{repo.name}/{project.path}"
            )
            for name, uuid in project.listed.items():
                kind, compat = _kind(project, name), project.compat.get(name)
                yield node, Edge(repo.name, project.path, name, uuid, kind, compat)


def _kind(project: Project, name: str) -> Kind:
    if name in project.weakdeps:
        return "weak"
    if project.is_package:
        return "run" if name in project.deps else "test"
    return "test" if posixpath.basename(project.folder) == "test" else "other"


def _external_edges(ecosystem: Ecosystem) -> Iterator[tuple[str, Edge]]:
    external = ecosystem.manifest.external
    for name, package in external.items():
        for needed, need in package.needs.items():
            uuids = () if needed in external else ecosystem.uuids.get(needed, ())
            target, path = min(uuids, default=external_id(needed)), f"external.{name}"
            edge = Edge(name, path, needed, target, need.at, need.compat, need.optional)
            yield external_id(name), edge
