"""What a dependent waits for, and the pins that let it be installed meanwhile."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from lockstep.ecosystem.repository import Repository
from lockstep.journal.rollouts import Started
from lockstep.julia.pins import Pin
from lockstep.plan.plan import Plan, RepoPlan
from lockstep.reverse_ci.outcome import Outcome
from lockstep.rollout.observe.releases import free_version
from lockstep.rollout.snapshot import RepoSnapshot, Upstream
from lockstep.session.session import Session


@dataclass(frozen=True)
class Waits:
    session: Session
    started: Started
    plan: Plan
    upstream_pins: Sequence[Pin]
    repos: Mapping[str, RepoSnapshot]  # complete for the waves before the one that is asked about

    def are_known(self, own: RepoPlan) -> bool:
        """Not while an earlier wave is being tested or cannot be read: its branch may move."""
        return not any(
            each.error or (each.outcome and each.has_unmerged_change and not each.outcome.done)
            for each in self._earlier(own)
        )

    def of(self, repo: RepoSnapshot, own: RepoPlan, outcome: Outcome) -> RepoSnapshot:
        homes = self.plan.ecosystem.homes
        met = {bump.name for each in own.subjects for bump in each.bumps}
        met |= {bound.dependency for bound in own.bounds}
        waits = [each for each in repo.waits if each.name in met]
        pins = [pin for pin in self.upstream_pins if pin.name in met]

        behind = [each.name for each in self._earlier(own) if each.has_unmerged_change]
        awaited = {uuid for finding in outcome.findings for uuid in finding.awaits}
        # A package that no registry lists has no release to wait for, only its merge.
        unreleased = {uuid for each in own.subjects for uuid in each.checkouts}
        awaited |= {uuid for uuid in unreleased if homes[uuid].repo.name in behind}
        peers = []
        for uuid in sorted(awaited):
            if self.plan.waves.get(homes[uuid].repo.name) == own.wave:
                peers.append(self._between(uuid))
            else:
                waits.append(self._between(uuid))
                pins += filter(None, [self._pin(uuid)])

        pins = pins if repo.is_hosted else []
        desired = {each.desired for each in self.repos.values()}
        moving = self._moving(own)
        return replace(
            repo,
            waits=tuple(waits),
            peers=tuple(peers),
            pins=tuple(pins),
            pinned_branches=tuple(pin for pin in pins if pin.rev in desired),
            behind=tuple(behind),
            leaks=tuple(_pinned(outcome.change.main, moving)),
            stray_pins=tuple(_pinned(outcome.change.final, moving)),
        )

    def less_dropped_pins(
        self, repo: RepoSnapshot, own: RepoPlan, main: Repository
    ) -> RepoSnapshot:
        """A person's branch is tested with lockstep's pins, which the next push takes out."""
        branch, store, moving = repo.proposals.branch, self.session.store, self._moving(own)
        if not (repo.stray_pins and branch and repo.desired and not branch.is_ours):
            return repo
        before, after = (
            _pinned(main.at_commit(store, e), moving) for e in (branch.tip, repo.desired)
        )
        dropped = set(before) - set(after) - set(repo.leaks)
        return replace(repo, stray_pins=tuple(e for e in repo.stray_pins if e not in dropped))

    def _moving(self, own: RepoPlan) -> set[str]:
        between = {uuid for each in own.subjects for uuid in each.carriers}
        return between | {bump.uuid for bump in self.plan.bumps}

    def _earlier(self, own: RepoPlan) -> list[RepoSnapshot]:
        names = (name for name in own.after if self.plan.waves[name] < own.wave)
        return [self.repos[name] for name in names if name in self.repos]

    def _between(self, uuid: str) -> Upstream:
        main, project = self.plan.ecosystem.homes[uuid]
        name, other = str(project.name), self.repos.get(main.name)
        version = str(free_version(self.session, project) or project.version)
        if not (other and other.has_unmerged_change):
            return Upstream(name, version, "merged")
        pull = other.proposals.open_pull
        where = pull.url if pull else f"{self.started.branch} of {other.name}"
        return Upstream(name, version, "proposed", where)

    def _pin(self, uuid: str) -> Pin | None:
        """None where its change is on no branch that may be run."""
        main, project = self.plan.ecosystem.homes[uuid]
        pin = Pin(str(project.name), uuid, main.url, main.commit, project.folder)
        other = self.repos.get(main.name)
        if not (other and other.has_unmerged_change):
            return pin
        proposals = other.proposals
        if pull := proposals.adopted:
            is_usable = pull.state == "open" and proposals.is_trusted
            return pin._replace(url=pull.head_repo, rev=pull.head_sha) if is_usable else None
        commit = other.desired or (proposals.branch.tip if proposals.branch else None)
        url = proposals.opened.head_repo if proposals.opened else main.url
        return pin._replace(url=url, rev=commit) if commit else None


def _pinned(repo: Repository, uuids: Collection[str]) -> list[str]:
    return [
        f"{name} in {project.path}"
        for project in repo.projects
        for name, source in project.sources.items()
        if source.url and project.listed.get(name) in uuids
    ]
