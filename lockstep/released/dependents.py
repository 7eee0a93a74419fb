"""The latest releases that need a bump, and which of them need each other."""

from collections.abc import Collection, Sequence

import networkx as nx

from lockstep.ecosystem.bump import Bump
from lockstep.errors import BadInput, did_you_mean
from lockstep.julia.registry.registries import Registries
from lockstep.julia.release import Release


class ReleasedDependents:
    """Packages are given by UUID. One in a candidate's own repository is part of the candidate."""

    def __init__(self, registries: Registries, bumps: Sequence[Bump]) -> None:
        self._bumps = {bump.uuid: bump for bump in bumps}
        siblings = {each.uuid for bump in bumps if bump.source for each in bump.source.packages}
        self.latest: dict[str, Release] = {}
        self._needs: nx.DiGraph[str] = nx.DiGraph()
        pending = list(self._bumps)
        while pending:
            needed = pending.pop()
            for package in registries.dependents(needed):
                release = package.latest
                assert release
                need = next(each for each in release.requires if each.uuid == needed)
                if package.uuid in self._bumps or (need.weak and needed not in self._bumps):
                    continue
                if not need.weak and package.uuid not in self._needs:
                    pending.append(package.uuid)
                if not need.weak:
                    self._needs.add_edge(package.uuid, needed)
                if package.uuid not in siblings:
                    self.latest[package.uuid] = release

    def chosen(self, transitive: bool, only: Sequence[str]) -> list[str]:
        if only:
            return self.named(only)
        return [uuid for uuid in self.latest if transitive or self._is_direct(uuid)]

    def named(self, typed: Sequence[str]) -> list[str]:
        uuids = {release.name.casefold(): uuid for uuid, release in self.latest.items()}
        for name in (each for each in typed if each.casefold().removesuffix(".jl") not in uuids):
            hint = did_you_mean(name, (each.name for each in self.latest.values()))
            raise BadInput(f"The latest release of {name} does not depend on the bump.", hint)
        return list(dict.fromkeys(uuids[each.casefold().removesuffix(".jl")] for each in typed))

    def weight(self, uuid: str) -> int:
        """How many packages rest on it."""
        return len(nx.ancestors(self._needs, uuid)) if uuid in self._needs else 0

    def is_excluding(self, uuid: str) -> bool:
        """Whether its bounds shut a bump out."""
        requires = self.latest[uuid].requires
        return any(b.version not in n.compat for n in requires if (b := self._bumps.get(n.uuid)))

    def in_the_way(self, needed: Collection[str]) -> set[str]:
        """Those among these packages and their dependencies whose bounds have to be lifted."""
        below = (nx.descendants(self._needs, uuid) for uuid in needed if uuid in self._needs)
        reached = set(needed).union(*below)
        return {uuid for uuid in reached if uuid in self.latest and self.is_excluding(uuid)}

    def loaded_with(self, uuid: str) -> Collection[str]:
        """The names of the bumps and the latest releases that loading it has to load."""
        names, pending = set(), [uuid]
        while pending:
            for need in (each for each in self.latest[pending.pop()].requires if not each.weak):
                release = self.latest.get(need.uuid)
                if need.uuid in self._bumps:
                    names.add(need.name)
                elif release and release.version in need.compat and need.name not in names:
                    names.add(need.name)
                    pending.append(need.uuid)
        return names

    def _is_direct(self, uuid: str) -> bool:
        return any(each.uuid in self._bumps for each in self.latest[uuid].requires)
