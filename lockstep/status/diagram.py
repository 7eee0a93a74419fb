"""An ecosystem, a plan or a rollout as boxes and arrows, before any format is chosen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, get_args

from lockstep.ecosystem.bump import external_id
from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.ecosystem.graph import Edge, Graph, Kind, owners_of
from lockstep.journal.rollouts import Row, State
from lockstep.julia.bounds import caps
from lockstep.julia.compat import Compat
from lockstep.julia.registry.registries import Registries
from lockstep.julia.version import Version
from lockstep.plan.plan import Plan
from lockstep.plan.waves import Link, order

Tone = Literal["bad", "unsure", "busy", "idle", "good"]
URGENCY: tuple[Tone, ...] = get_args(Tone)
STATE_TONES: Mapping[State, Tone] = {
    State.NEEDS_ADAPTATION: "bad",
    State.DECLINED: "bad",
    State.UNKNOWN: "unsure",
    State.READY: "busy",
    State.TESTING: "busy",
    State.MERGED: "busy",
    State.RELEASED: "busy",
    State.AWAITING_MERGE: "idle",
    State.AWAITING_RELEASE: "idle",
    State.SUPERSEDED: "good",
    State.CONFIRMED: "good",
}


class DiagramNode(NamedTuple):
    name: str
    state: str
    tone: Tone
    wave: int | None = None
    version: str | None = None  # that it is bumped to


class Dependency(NamedTuple):
    path: str
    dependency: str
    kind: Kind
    compat: str | None
    admits: bool
    new: str | None = None


class Arrow(NamedTuple):
    """`source` needs `target`."""

    source: str
    target: str
    needs: tuple[Dependency, ...]  # none where it is only through other packages

    @property
    def refuses(self) -> bool:
        return not all(each.admits for each in self.needs)

    @property
    def is_firm(self) -> bool:
        """Users install it, not only tests and extensions."""
        return any(each.kind in ("run", "build") for each in self.needs)

    @property
    def labels(self) -> list[str]:
        """Each distinct bound, those in the way first."""
        needs = sorted((each for each in self.needs if each.compat), key=lambda each: each.admits)
        return list(dict.fromkeys(map(self._label, needs)))

    def _label(self, need: Dependency) -> str:
        name = "" if need.dependency == self.target.removesuffix(".jl") else f"{need.dependency} "
        new = f" → {need.new}" if need.new else ""
        return f"{name}{need.compat}{new}" + (" (build)" if need.kind == "build" else "")


@dataclass(frozen=True)
class Diagram:
    title: str
    nodes: tuple[DiagramNode, ...]
    arrows: tuple[Arrow, ...]

    def recoloured(self, states: Mapping[str, tuple[str, Tone]]) -> Self:
        def node(old: DiagramNode) -> DiagramNode:
            state, tone = states.get(old.name, (old.state, old.tone))
            return old._replace(state=state, tone=tone)

        return replace(self, nodes=tuple(map(node, self.nodes)))

    def layers(self) -> list[list[DiagramNode]]:
        """Upstreams first. Within a cycle only the firm arrows say which those are."""
        names = [node.name for node in self.nodes]
        cycles = order(names, (Link(each.source, each.target) for each in self.arrows)).cycles
        cycle_of = {name: cycle for cycle in cycles for name in cycle.members}
        links = (
            Link(each.source, each.target)
            for each in self.arrows
            if each.is_firm or cycle_of.get(each.source, 1) != cycle_of.get(each.target, 2)
        )
        depths = order(names, links).waves
        return [
            [node for node in self.nodes if depths[node.name] == depth]
            for depth in sorted(set(depths.values()))
        ]


def of_ecosystem(ecosystem: Ecosystem, registries: Registries) -> Diagram:
    """A repository is behind where a bound shuts out the latest release of another."""
    manifest, owners = ecosystem.manifest, owners_of(ecosystem)
    latest = {external_id(name): Version.parse(e.version) for name, e in manifest.external.items()}
    for uuid, home in ecosystem.homes.items():
        package = registries.package(uuid)
        released = (
            each.version for each in (package.releases if package else ()) if not each.yanked
        )
        latest[uuid] = max(released, default=home.project.version)

    def admits(edge: Edge) -> bool:
        compat, version = Compat.parse(edge.compat or ">=0"), latest[edge.target]
        return not caps(compat, version)

    arrows = _arrows(
        (edge.repo, owners[edge.target], _need(edge, admits(edge)))
        for edge in Graph(ecosystem).edges
        if edge.target in owners
    )
    behind = {each.source for each in arrows if each.refuses}
    unreadable = {each.repo for each in ecosystem.problems if each.concerns(set())}

    def node(name: str) -> DiagramNode:
        if name in unreadable:
            return DiagramNode(name, "unreadable", "unsure")
        return (
            DiagramNode(name, "behind", "bad")
            if name in behind
            else DiagramNode(name, "current", "good")
        )

    names = sorted({*manifest.repos, *manifest.external}, key=str.casefold)
    return Diagram(manifest.name, tuple(map(node, names)), arrows)


def of_plan(plan: Plan) -> Diagram:
    owners = owners_of(plan.ecosystem)
    nodes = {name: _planned(plan, name) for name in plan.waves}
    for bump in plan.bumps:
        name = plan.owner(bump) or bump.name
        nodes[name] = DiagramNode(name, "bumped", "busy", plan.waves.get(name), str(bump.version))
    for problem in plan.problems:
        nodes[problem.repo] = DiagramNode(problem.repo, "unreadable", "unsure")
    bounds = {(r.name, b.path, b.dependency): b for r in plan.repos for b in r.bounds + r.forced}
    needs = []
    for edge in Graph(plan.ecosystem).edges:
        target = owners.get(edge.target, edge.dependency)
        if bound := bounds.get((edge.repo, edge.path, edge.dependency)):
            nodes.setdefault(
                target, DiagramNode(target, "comes along", "busy", None, str(bound.version))
            )
            needs.append((edge.repo, target, _need(edge, bound.admits, bound.new)))
        elif edge.target in owners and (repo := plan.repo(edge.repo)) and target in repo.after:
            needs.append((edge.repo, target, _need(edge, admits=True)))
    arrows = _arrows(needs)
    joined = {each.source for each in arrows}
    indirect = (  # meets the bump only through packages outside the ecosystem
        Arrow(repo.name, plan.owner(bump) or bump.name, ())
        for repo in plan.repos
        for subject in repo.subjects
        for bump in subject.bumps
        if repo.name not in {*joined, plan.owner(bump)}
    )
    ranked = sorted(nodes.values(), key=lambda node: (node.wave or 0, node.name.casefold()))
    return Diagram(plan.title, tuple(ranked), (*arrows, *dict.fromkeys(indirect)))


def of_rollout(title: str, rows: Iterable[Row], base: Diagram) -> Diagram:
    """`base` is its plan or, once it has ended and has none, the ecosystem."""
    known = {
        row.repo: DiagramNode(row.repo, row.state, STATE_TONES[row.state], row.wave) for row in rows
    }
    nodes = {node.name: node for node in base.nodes if node.version} | known
    arrows = (each for each in base.arrows if {each.source, each.target} <= nodes.keys())
    return Diagram(title, tuple(nodes.values()), tuple(arrows))


def _planned(plan: Plan, name: str) -> DiagramNode:
    repo, wave = plan.repo(name), plan.waves[name]
    if repo and repo.edits:
        return DiagramNode(name, "edit", "bad", wave)
    is_external = name in plan.ecosystem.manifest.external
    return DiagramNode(name, "rebuild" if is_external else "retest", "idle", wave)


def _need(edge: Edge, admits: bool, new: str | None = None) -> Dependency:
    return Dependency(edge.path, edge.dependency, edge.kind, edge.compat, admits, new)


def _arrows(needs: Iterable[tuple[str, str, Dependency]]) -> tuple[Arrow, ...]:
    grouped: dict[tuple[str, str], list[Dependency]] = {}
    for source, target, need in sorted(needs, key=lambda each: (each[:2], each[2][:2])):
        if source != target:
            grouped.setdefault((source, target), []).append(need)
    return tuple(Arrow(*ends, tuple(held)) for ends, held in grouped.items())
