"""From a package, the trees around it and the bumps, to a job that is keyed by its outcome."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from lockstep import __version__
from lockstep.ecosystem.bump import Bump, favouring
from lockstep.ecosystem.ecosystem import Ecosystem, Home
from lockstep.ecosystem.jll_builds import published_base
from lockstep.ecosystem.repository import Repository
from lockstep.job.document import Checkout, Developed, Environment, Job, Needed, Pinned, Task
from lockstep.job.kernels.document import Kernel
from lockstep.julia.compat import ANY
from lockstep.julia.release import Release, exactly
from lockstep.julia.version import Version
from lockstep.plan.install_set import InstallSet, InstallSetBuilder
from lockstep.plan.installability import reasons_against
from lockstep.resolver.resolver import Resolver, Solution
from lockstep.reverse_ci.julia_choice import JuliaChooser
from lockstep.reverse_ci.locate import Locator
from lockstep.reverse_ci.matrix import Cell
from lockstep.session.session import Session


@dataclass(frozen=True)
class Setup:
    environment: Environment
    install_set: InstallSet
    releases: Mapping[str, Release]  # what it resolves to, by UUID
    identity: Any  # all about it that can decide an outcome, as JSON

    def installs_the_same_as(self, other: "Setup") -> bool:
        return all(self.identity[part] == other.identity[part] for part in ("trees", "resolved"))


class Blocked(NamedTuple):
    reasons: tuple[str, ...]


class JobBuilder:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._ignored = GitIgnoreSpec.from_lines(session.manifest.ignore)
        self._julias = JuliaChooser(session.manifest)
        self._fingerprints: dict[str, str] = {}
        self._locator = Locator(session.store)

    def julia(self, cell: Cell) -> Version:
        return self._julias.choose(cell).version

    def set_up(
        self,
        cell: Cell,
        ecosystem: Ecosystem,
        bumps: Sequence[Bump],
        from_branch: Collection[str] = (),
    ) -> Setup | Blocked:
        ecosystem = favouring(ecosystem, bumps)
        subject = ecosystem.homes.get(cell.uuid)
        if not subject:
            return Blocked((f"{cell.pending().package} is not in {cell.repo}.",))
        builder = InstallSetBuilder(ecosystem, self._session.registries, bumps)
        install_set = self._locator.build(builder, subject, cell.suite.project, from_branch)
        homes = dict(install_set.checkouts)
        homes |= {b.uuid: ecosystem.homes[b.uuid] for b in install_set.bumps if b.source}
        pinned = {b.uuid: b.release for b in install_set.bumps if b.release and not b.source}
        fixed = {uuid: home.project.as_release() for uuid, home in homes.items()} | pinned
        forced = [fixed[cell.uuid], *(fixed[bump.uuid] for bump in install_set.bumps)]
        wanted = [*install_set.needed, *map(exactly, forced)]
        julia = self._julias.choose(cell)
        resolver = Resolver(self._session.registries, julia.version, list(fixed.values()))
        answer = resolver.solve(wanted)
        if not isinstance(answer, Solution):
            return Blocked(tuple(map(julia.named_in, reasons_against(resolver, wanted))))

        homes = {uuid: home for uuid, home in sorted(homes.items()) if uuid in answer.releases}
        repos = {home.repo.name: home.repo for home in homes.values()}
        environment = Environment(
            julia=julia.name,
            oldest_julia=julia.floor(answer.releases.values()),
            registries=self._session.registries.locations,
            checkouts={name: self._checkout(repo) for name, repo in repos.items()},
            subject=_developed(subject),
            developed=tuple(_developed(home) for uuid, home in homes.items() if uuid != cell.uuid),
            pinned=tuple(map(Pinned.of, pinned.values())),
            needed=tuple(
                Needed(name=name, uuid=uuid, compat=None if compat == ANY else str(compat))
                for name, uuid, compat, _ in install_set.needed
            ),
            watched=_watched(cell.install_set, install_set),
            lifted_weak=_lifted_weak(cell.install_set),
        )
        upstreams = {bump.source.name for bump in bumps if bump.source}
        identity = {
            "trees": sorted(
                self._fingerprint(repo.tree) if name in upstreams else repo.tree
                for name, repo in repos.items()
            ),
            "resolved": sorted(
                (u, str(r.version), r.tree or "") for u, r in answer.releases.items()
            ),
            "julia": julia.identity,
            "asked": environment.model_dump(
                mode="json", include={"needed", "watched", "lifted_weak"}
            ),
            "subject": cell.uuid,
        }
        return Setup(environment, install_set, answer.releases, identity)

    def job(
        self, label: str, task: Task, runner: str, setup: Setup, baseline: Setup | None = None
    ) -> Job:
        sides = [each.identity for each in (setup, baseline) if each]
        return Job(
            key=self._key(task, runner, sides),
            label=label,
            task=task,
            environment=setup.environment,
            baseline=baseline.environment if baseline else None,
        )

    def launch(self, label: str, timeout: float, runner: str, kernels: tuple[Kernel, ...]) -> Job:
        """Keyed by the code itself: a change that leaves the kernels alone costs no GPU time."""
        task = Task(device="nvidia", timeout=timeout)
        key = self._key(task, runner, [each.model_dump(mode="json") for each in kernels])
        return Job(key=key, label=label, task=task, kernels=kernels)

    def _key(self, task: Task, runner: str, inputs: Any) -> str:
        hardware = self._session.manifest.runner(runner).hardware()
        return _digest([__version__, task.model_dump(mode="json"), hardware, inputs])

    def _fingerprint(self, tree: str) -> str:
        if tree not in self._fingerprints:
            listing = self._session.store.listing(tree)
            kept = {
                path: blob for path, blob in listing.items() if not self._ignored.match_file(path)
            }
            self._fingerprints[tree] = _digest(kept)
        return self._fingerprints[tree]

    def _checkout(self, repo: Repository) -> Checkout:
        patch = self._session.store.diff(base := published_base(repo), repo.tree)
        release = Pinned.of(repo.release) if repo.release else None
        return Checkout(url=repo.url, commit=base, patch=patch, tree=repo.tree, release=release)


def with_args(job: Job, args: tuple[str, ...], what: str) -> Job:
    task = job.task.model_copy(update={"args": args})
    changes = {"key": _digest([job.key, args]), "label": f"{job.label}, {what}", "task": task}
    return job.model_copy(update=changes)


def _watched(planned: InstallSet, install_set: InstallSet) -> tuple[str, ...]:
    """A weak dependency has to be loaded only where its bound was lifted, or nothing else moved."""
    lifted = {lift.project.listed[lift.dependency] for lift in planned.lifts}
    bumped = sorted(bump.uuid for bump in install_set.bumps)
    return tuple([u for u in bumped if u not in install_set.dormant or u in lifted] or bumped)


def _lifted_weak(planned: InstallSet) -> tuple[str, ...]:
    own = (lift for lift in planned.lifts if lift.repo == planned.subject.repo.name)
    return tuple(sorted({u for each in own if (u := each.project.weakdeps.get(each.dependency))}))


def _developed(home: Home) -> Developed:
    name, uuid = str(home.project.name), str(home.project.uuid)
    return Developed(name=name, uuid=uuid, checkout=home.repo.name, subdir=home.project.folder)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
