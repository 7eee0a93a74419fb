"""One look at a rollout: its upstreams, each dependent's proposals, and reverse CI on them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from lockstep import files, places
from lockstep.errors import LockstepError
from lockstep.forge.pulls import Checks
from lockstep.julia.bounds import cap, is_below_floor, widen
from lockstep.julia.compat import Compat
from lockstep.julia.pins import Pin
from lockstep.julia.version import Version
from lockstep.plan.plan import Plan, RepoPlan, Strategy, make_plan, next_version
from lockstep.reconcile.context import Context
from lockstep.reconcile.ledger import Ledger
from lockstep.reconcile.offers import Chain
from lockstep.reconcile.proposals import code_of_people, observe_proposals
from lockstep.reconcile.releases import last_releases, with_releases
from lockstep.reconcile.reverse_ci import Choices, ReverseCI
from lockstep.reconcile.scheduler import Scheduler
from lockstep.reconcile.upstreams import Upstreams, observe_upstreams
from lockstep.rollout import commits
from lockstep.rollout.entries import Confirmed, Paired, Started, digest
from lockstep.rollout.outcome import Outcome, Report
from lockstep.rollout.snapshot import RepoSnapshot, Snapshot, Upstream


@dataclass(frozen=True)
class Effort:
    """How much a look may do to learn what it does not know."""

    run_jobs: bool = True
    wait: bool = False  # for remote jobs
    retry: bool = False


@dataclass(frozen=True)
class Look:
    snapshot: Snapshot
    plan: Plan
    upstreams: Upstreams
    report: Report | None


def observe(context: Context, started: Started, effort: Effort) -> Look:
    upstreams = observe_upstreams(context, started)
    plan = make_plan(context.ecosystem, context.registries, upstreams.bumps, _strategy(started))
    observer = _Observer(context, started, plan, upstreams)
    observer.find_proposals()
    report = observer.test(effort)
    for repo in plan.repos:
        if report and repo.name in report.outcomes:
            observer.complete(repo, report.outcomes)
    repos = sorted(observer.repos.values(), key=lambda each: (each.wave, each.name.casefold()))
    return Look(
        Snapshot(started, context.clock(), upstreams.stages, tuple(repos)), plan, upstreams, report
    )


def _strategy(started: Started) -> Strategy:
    if not started.cap_below:
        return widen
    first_bad = Version.parse(started.cap_below)
    return lambda entry, _: cap(entry, first_bad)


class _Observer:
    def __init__(
        self, context: Context, started: Started, plan: Plan, upstreams: Upstreams
    ) -> None:
        self._context, self._started, self._plan, self._upstreams = (
            context,
            started,
            plan,
            upstreams,
        )
        self._given: dict[str, Chain] = {}
        self._kept: dict[str, Chain] = {}
        self.repos: dict[str, RepoSnapshot] = {}

    def find_proposals(self) -> None:
        context, plan, started = self._context, self._plan, self._started
        settings = {
            n: s
            for n, s in context.manifest.repos.items()
            if started.only is None or n in started.only
        }
        sources = {bump.source.name for bump in plan.bumps if bump.source}
        unreleased = tuple(each for each in self._upstreams.stages if each.stage != "released")
        for confirmed in context.journal.all(Confirmed, started.rollout):
            if (name := confirmed.repo) in settings:
                self.repos[name] = RepoSnapshot(
                    name, confirmed.row.wave, settings[name], confirmed=confirmed
                )
        for name, error, _ in plan.problems:
            if name in settings:
                self.repos.setdefault(
                    name, RepoSnapshot(name, plan.waves.get(name, 0), settings[name], error=error)
                )
        for repo in plan.repos:
            if repo.name in settings.keys() - self.repos.keys() - sources and (
                repo.subjects or repo.edits
            ):
                is_hosted = context.github.hosts(settings[repo.name].url)
                found = RepoSnapshot(
                    repo.name, repo.wave, settings[repo.name], is_hosted, waits=unreleased
                )
                try:
                    self.repos[repo.name] = self._with_proposals(found, repo)
                except LockstepError as error:
                    self.repos[repo.name] = replace(found, error=error)

    def _with_proposals(self, repo: RepoSnapshot, plan: RepoPlan) -> RepoSnapshot:
        context, main = self._context, self._plan.ecosystem.repos[repo.name]
        proposals = observe_proposals(context, self._started, main, plan, self._plan.bumps)
        proposals, given = code_of_people(context, main, proposals)
        if given and proposals.is_trusted:
            self._given[repo.name] = given
        elif proposals.branch and proposals.branch.is_ours:
            self._kept[repo.name] = commits.kept_adaptations(context.store, main, proposals.branch)
        roots = {each.subject.project.path for each in plan.subjects}
        is_past = any(
            bound.path in roots
            and bound.compat
            and is_below_floor(bound.version, Compat.parse(bound.compat))
            for bound in plan.bounds
        )
        return replace(repo, proposals=proposals, is_past=is_past and not repo.waits)

    def test(self, effort: Effort) -> Report | None:
        context, name = self._context, self._started.rollout
        is_abandoned = any(each.stage == "abandoned" for each in self._upstreams.stages)
        if is_abandoned or not all(bump.release for bump in self._plan.bumps):
            return None
        only = [
            repo.name
            for repo in self.repos.values()
            if not (repo.confirmed or repo.error or repo.is_past or repo.proposals.conflict)
            and repo.proposals.is_trusted
        ]
        choices = Choices(self._pairs(), self._given, self._kept, only, commands=effort.run_jobs)
        ledger = Ledger(context, journaled=True, retry=effort.retry)
        ci = ReverseCI(context, self._plan, ledger, choices)
        if not effort.run_jobs:
            next(ci.run(), None)
            return ci.report()
        scheduler = Scheduler(context, ledger, owner=name)
        wanted = scheduler.drive(ci.run(), wait=effort.wait)
        ledger.write_down_used()
        report = ci.report(scheduler.remote.errors)
        if not report.errors and not any(each.error for each in self.repos.values()):
            scheduler.remote.cancel_all_but(wanted)
        return report

    def _pairs(self) -> dict[str, str]:
        pairs = {}
        for each in self._context.journal.all(Paired, self._started.rollout):
            pairs[each.repo] = each.code
            if each.patch is not None:
                path = places.cache() / "patches" / digest(each.patch.hex()) / Path(each.code).name
                files.write(path, each.patch)
                pairs[each.repo] = str(path)
        return pairs

    def complete(self, plan: RepoPlan, outcomes: Mapping[str, Outcome]) -> None:
        """In the order of the waves, since a pin points at the branch of an earlier one."""
        repo = replace(self.repos[plan.name], outcome=outcomes[plan.name])
        try:
            repo = self._with_waits(repo, plan)
            if outcomes[plan.name].change.is_empty:
                awaited = {
                    uuid for each in outcomes.values() for f in each.findings for uuid in f.awaits
                }
                repo = with_releases(self._context, self._started, repo, plan, awaited)
            else:
                repo = self._with_commits(repo)
            repo = self._with_checks(repo)
        except LockstepError as error:
            repo = replace(repo, error=error)
        self.repos[plan.name] = repo

    def _with_waits(self, repo: RepoSnapshot, plan: RepoPlan) -> RepoSnapshot:
        assert repo.outcome
        homes, waves = self._plan.ecosystem.homes, self._plan.waves
        met = {bump.name for each in plan.subjects for bump in each.bumps}
        met |= {bound.dependency for bound in plan.bounds}
        waits = [each for each in repo.waits if each.name in met]
        pins = [pin for pin in self._upstreams.pins if pin.name in met]
        earlier = (self.repos.get(name) for name in plan.after if waves[name] < plan.wave)
        behind = [each.name for each in earlier if each and _has_unmerged_change(each)]
        awaited = {uuid for finding in repo.outcome.findings for uuid in finding.awaits}
        # A package that no registry lists has no release to wait for, only its merge.
        unreleased = {uuid for each in plan.subjects for uuid in each.checkouts}
        awaited |= {uuid for uuid in unreleased if homes[uuid].repo.name in behind}
        peers = []
        for uuid in sorted(awaited):
            upstream, pin = self._between(uuid)
            if waves.get(homes[uuid].repo.name) == plan.wave:
                peers.append(upstream)
            else:
                waits.append(upstream)
                pins.append(pin)
        moving = {bump.uuid for bump in self._plan.bumps}
        moving |= {uuid for each in plan.subjects for uuid in each.carriers}
        leaks = [
            f"{name} in {project.path}"
            for project in repo.outcome.change.main.projects
            for name, source in project.sources.items()
            if source.url and project.listed.get(name) in moving
        ]
        return replace(
            repo,
            waits=tuple(waits),
            peers=tuple(peers),
            pins=tuple(pins) if repo.is_hosted else (),
            behind=tuple(behind),
            leaks=tuple(leaks),
        )

    def _between(self, uuid: str) -> tuple[Upstream, Pin]:
        main, project = self._plan.ecosystem.homes[uuid]
        name, other = str(project.name), self.repos.get(main.name)
        last = last_releases(self._context, main).get(name)
        version = str(next_version(project.version, last) if last else project.version)
        pin = Pin(name, uuid, main.url, main.commit, project.folder)
        if not (other and _has_unmerged_change(other)):
            return Upstream(name, version, "merged"), pin
        adopted, opened = other.proposals.adopted, other.proposals.opened
        if adopted and other.proposals.is_trusted:
            pin = pin._replace(url=adopted.head_repo, rev=adopted.head_sha)
        elif other.desired:
            pin = pin._replace(url=opened.head_repo if opened else main.url, rev=other.desired)
        return Upstream(name, version, "proposed", self._where(other)), pin

    def _where(self, repo: RepoSnapshot) -> str:
        pull = repo.proposals.open_pull
        return pull.url if pull else f"{self._started.branch} of {repo.name}"

    def _with_commits(self, repo: RepoSnapshot) -> RepoSnapshot:
        assert repo.outcome
        store, change, branch = self._context.store, repo.outcome.change, repo.proposals.branch
        if repo.proposals.adopted or not repo.outcome.done:
            return repo
        if branch and not branch.is_ours:
            if repo.name not in self._given:
                problem = f"{self._started.branch} holds a person's merged commits."
                raise LockstepError(problem, "Delete the branch, and lockstep proposes the rest.")
            desired = commits.extended_branch(store, change, branch, repo.pins)
        else:
            desired = commits.fresh_branch(store, change, self._plan.title, repo.pins)
        released = last_releases(self._context, change.main)
        changed = {
            str(package.name): str(released[package.name])
            for package in change.touched(store)
            if package.name in released
        }
        return replace(repo, desired=desired, changed=changed)

    def _with_checks(self, repo: RepoSnapshot) -> RepoSnapshot:
        """Asked for only where the answer matters, since each costs two requests."""
        outcome, pull = repo.outcome, repo.proposals.open_pull
        assert outcome
        if not (repo.is_hosted and outcome.done) or outcome.breaks or repo.waits:
            return repo
        if outcome.change.is_empty:
            commit = outcome.change.main.commit
        elif pull and repo.desired in (None, pull.head_sha):
            commit = pull.head_sha
        else:
            return repo
        github, url = self._context.github, repo.settings.url
        checks = github.checks(url, commit)
        # A workflow that waits for approval has no check run, so the others may all be green.
        would_merge = pull and repo.settings.merge and not repo.behind and checks.state == "passed"
        if would_merge and github.awaits_approval(url, commit):
            checks = Checks("pending")
        return replace(repo, checks=checks)


def _has_unmerged_change(repo: RepoSnapshot) -> bool:
    """Of one that could not be tested, assume so."""
    if repo.confirmed or repo.is_past:
        return False
    return not (repo.outcome and repo.outcome.change.is_empty)
