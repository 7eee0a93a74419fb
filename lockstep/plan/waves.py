"""The waves in which repositories move, and the cycles that make some move together."""

from collections.abc import Iterable
from typing import NamedTuple

import networkx as nx


class Link(NamedTuple):
    """`source` needs `target`."""

    source: str
    target: str
    at_build: bool = False
    optional: bool = False


class Cycle(NamedTuple):
    members: tuple[str, ...]
    to_break: tuple[Link, ...] = ()  # none where the members can move as one group
    stages: tuple[tuple[str, ...], ...] = ()  # the order of building, once those are broken


class Order(NamedTuple):
    waves: dict[str, int]  # from 1
    cycles: tuple[Cycle, ...]


def order(names: Iterable[str], links: Iterable[Link]) -> Order:
    needs: nx.DiGraph[str] = nx.DiGraph()
    needs.add_nodes_from(sorted(names))
    builds: nx.DiGraph[str] = nx.DiGraph()
    for link in sorted(links):
        if link.at_build:
            builds.add_edge(link.source, link.target, link=link)
        needs.add_edge(link.source, link.target)

    cycles = []
    for members in _loops(builds):
        deadlock = builds.subgraph(members).copy()
        to_break = _cheapest_break(deadlock)
        for graph in (deadlock, needs):
            graph.remove_edges_from(link[:2] for link in to_break)
        cycles.append(Cycle(members, to_break, _stages(deadlock)))
    needs.remove_edges_from(list(nx.selfloop_edges(needs)))
    cycles += [Cycle(members) for members in _loops(needs)]
    waves = {name: wave for wave, stage in enumerate(_stages(needs), 1) for name in stage}
    return Order(waves, tuple(cycles))


def _loops(graph: "nx.DiGraph[str]") -> list[tuple[str, ...]]:
    groups = (tuple(sorted(each)) for each in nx.strongly_connected_components(graph))
    return sorted(each for each in groups if len(each) > 1 or graph.has_edge(each[0], each[0]))


def _stages(graph: "nx.DiGraph[str]") -> tuple[tuple[str, ...], ...]:
    groups = nx.condensation(graph.reverse())
    return tuple(
        tuple(sorted(name for group in generation for name in groups.nodes[group]["members"]))
        for generation in nx.topological_generations(groups)
    )


def _cheapest_break(graph: "nx.DiGraph[str]") -> tuple[Link, ...]:
    """As few required edges as possible, then as few edges: a hitting set of the cycles."""
    from pysat.examples.rc2 import RC2
    from pysat.formula import WCNF

    links: list[Link] = [data["link"] for _, _, data in graph.edges(data=True)]
    number = {link[:2]: index for index, link in enumerate(links, 1)}
    formula = WCNF()
    for link in links:
        formula.append([-number[link[:2]]], weight=1 if link.optional else len(links) + 1)
    broken: list[Link] = []
    while True:
        rest = nx.restricted_view(graph, [], [link[:2] for link in broken])
        if nx.is_directed_acyclic_graph(rest):
            return tuple(broken)
        formula.append([number[edge[:2]] for edge in nx.find_cycle(rest)])
        with RC2(formula) as solver:
            broken = [links[index - 1] for index in solver.compute() if index > 0]
