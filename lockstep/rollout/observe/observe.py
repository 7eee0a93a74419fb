"""Observing a rollout: its upstreams, each dependent's proposals, and reverse CI on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lockstep.ecosystem.manifest import Repo
from lockstep.errors import LockstepError
from lockstep.forge.address import pull_address
from lockstep.forge.checks import Checks
from lockstep.host import files, paths
from lockstep.journal.rollouts import Confirmed, Paired, Started, digest
from lockstep.julia.bounds import cap, is_below_floor, widen
from lockstep.julia.compat import Compat
from lockstep.julia.version import Version
from lockstep.plan.plan import Plan, RepoPlan, Strategy, make_plan
from lockstep.reverse_ci.adaptations import Chain
from lockstep.reverse_ci.outcome import Report
from lockstep.reverse_ci.run import ReverseCI, RunOptions
from lockstep.rollout.commits import kept_adaptations
from lockstep.rollout.observe.branch import clashes, code_of_people, with_desired_commit
from lockstep.rollout.observe.facts import read_checks
from lockstep.rollout.observe.intents import with_merge, with_release
from lockstep.rollout.observe.members import dependents_of, require_whole_plan, unlisted
from lockstep.rollout.observe.pulls import observe_proposals
from lockstep.rollout.observe.releases import with_releases
from lockstep.rollout.observe.upstreams import Upstreams, observe_upstreams
from lockstep.rollout.observe.waiting import Waits
from lockstep.rollout.snapshot import Proposals, RepoSnapshot, Snapshot
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.scheduler import Scheduler
from lockstep.scheduler.tasks import replay
from lockstep.session.session import Session


@dataclass(frozen=True)
class SyncOptions:
    """How much a sync may do to learn what it does not know."""

    run_jobs: bool = True
    wait: bool = False  # for remote jobs
    retry: bool = False


@dataclass(frozen=True)
class Observation:
    snapshot: Snapshot
    plan: Plan
    upstreams: Upstreams
    report: Report | None


class _Found(NamedTuple):
    """A dependent, before any job."""

    repo: RepoSnapshot
    needs_testing: bool = False
    given: Chain = ()  # these two as in RunOptions
    kept: Chain = ()


def observe(session: Session, started: Started, options: SyncOptions, may_open: int) -> Observation:
    result_store = ResultStore(session, journaled=True, began=started.time)
    scheduler = Scheduler(session, result_store, owner=started.rollout)
    upstreams = observe_upstreams(session, started)
    plan = make_plan(session.ecosystem, session.registries, upstreams.bumps, _strategy(started))
    found = {each.repo.name: each for each in _dependents(session, started, plan, upstreams)}
    repos = {name: each.repo for name, each in found.items()}

    report = None
    if all(bump.release for bump in plan.bumps):
        is_abandoned = any(each.stage == "abandoned" for each in upstreams.stages)
        run_options = RunOptions(
            pairs=_pairs(session, started),
            confirming=all(each.stage == "released" for each in upstreams.stages),
            proposed=[n for n, r in repos.items() if r.proposals.opened or r.proposals.adopted],
            given={name: each.given for name, each in found.items() if each.given},
            kept={name: each.kept for name, each in found.items()},
            only=[name for name, each in found.items() if each.needs_testing and not is_abandoned],
            commands=options.run_jobs,
            may_merge=True,
        )
        is_whole = not any(each.error for each in repos.values())
        reverse_ci = partial(ReverseCI, session, plan, result_store, run_options)
        if options.retry:
            result_store.retry(reverse_ci().run())
        report = _test(reverse_ci(), scheduler, options, is_whole)
        if options.run_jobs:
            result_store.write_down_used()
        _complete(session, started, upstreams, report, repos)
    in_order = sorted(repos.values(), key=lambda each: (each.wave, each.name.casefold()))
    snapshot = Snapshot(started, session.clock(), upstreams.stages, tuple(in_order), may_open)
    return Observation(snapshot, plan, upstreams, report)


def _strategy(started: Started) -> Strategy:
    if not started.cap_below:
        return widen
    first_bad = Version.parse(started.cap_below)
    return lambda entry, _: cap(entry, first_bad)


def _dependents(
    session: Session, started: Started, plan: Plan, upstreams: Upstreams
) -> Iterator[_Found]:
    moved, missing = dependents_of(plan), unlisted(session, started)
    unreleased = tuple(each for each in upstreams.stages if each.stage != "released")
    problems = {each.repo: each.error for each in reversed(plan.problems)}
    problems |= missing
    for name, settings in (session.manifest.repos | dict.fromkeys(missing, Repo(url=""))).items():
        if not started.moves(name):
            continue
        repo, own = RepoSnapshot(name, plan.waves.get(name, 0), settings), plan.repo(name)
        if confirmed := session.journal.get(Confirmed, started.rollout, name):
            yield _Found(replace(repo, wave=confirmed.row.wave, confirmed=confirmed))
        elif name in problems:
            yield _Found(replace(repo, error=problems[name]))
        elif own and name in moved:
            repo = replace(repo, is_hosted=session.forge(settings.url).has_pulls, waits=unreleased)
            repo = replace(repo, unapproved=upstreams.unapproved)
            try:
                require_whole_plan(session, plan, own, missing)
                yield _dependent(session, started, plan, own, repo)
            except LockstepError as error:
                yield _Found(replace(repo, error=error))


def _dependent(
    session: Session, started: Started, plan: Plan, own: RepoPlan, repo: RepoSnapshot
) -> _Found:
    main, is_past = plan.ecosystem.repos[repo.name], _is_past(own) and not repo.waits
    proposals = observe_proposals(session, started, main, own, plan.bumps, is_past=is_past)
    proposals, given = code_of_people(session, main, proposals)
    unapproved = repo.unapproved or _unapproved(session, started, repo.name, proposals)
    repo = replace(repo, proposals=proposals, is_past=is_past, unapproved=unapproved)
    # With no bound in the way, only a test can tell whether a declined change was made by hand.
    is_declined = proposals.declined and own.edits
    if is_past or is_declined or proposals.conflict or proposals.retargeted or unapproved:
        return _Found(repo)
    branch = proposals.branch
    kept = kept_adaptations(session.store, main, branch) if branch and branch.is_ours else ()
    return _Found(repo, True, given, kept)


def _unapproved(session: Session, started: Started, repo: str, proposals: Proposals) -> str:
    """The adopted or paired pull request, if its head may not be run."""
    pull = proposals.adopted
    if not pull and (pairs := session.journal.all(Paired, started.rollout, repo)):
        address = pull_address(pairs[-1].code)
        pull = session.pull(address) if address else None
    return pull.url if pull and pull.state == "open" and not session.trusts(pull) else ""


def _is_past(plan: RepoPlan) -> bool:
    roots = {each.subject.project.path for each in plan.subjects}
    return any(
        is_below_floor(bound.version, Compat.parse(bound.compat))
        for bound in plan.bounds
        if bound.path in roots and bound.compat
    )


def _pairs(session: Session, started: Started) -> dict[str, str]:
    pairs = {}
    for each in session.journal.all(Paired, started.rollout):
        pairs[each.repo] = each.code
        if each.patch is not None:
            path = paths.cache() / "patches" / digest(each.patch.hex()) / Path(each.code).name
            files.write(path, each.patch)
            pairs[each.repo] = str(path)
    return pairs


def _test(ci: ReverseCI, scheduler: Scheduler, options: SyncOptions, is_whole: bool) -> Report:
    work = ci.run()
    if not options.run_jobs:
        replay(work)
        return ci.report()
    wanted = scheduler.drive(work, wait=False)
    # Only a complete observation knows that a job is of no more use. Those go before any waiting.
    is_whole = is_whole and not ci.report(scheduler.remote.errors).errors
    has_room = is_whole and scheduler.remote.cancel_all_but(wanted)
    if wanted and (has_room or options.wait):
        scheduler.drive(work, wait=options.wait)
    return ci.report(scheduler.remote.errors)


def _complete(
    session: Session,
    started: Started,
    upstreams: Upstreams,
    report: Report,
    repos: dict[str, RepoSnapshot],
) -> None:
    """Adds what follows from the outcomes, by wave: a pin points at an earlier one's branch."""
    waits = Waits(session, started, report.plan, upstreams.pins, repos)
    awaited = {uuid for finding in report.findings for uuid in finding.awaits}
    for own in report.plan.repos:
        if not (outcome := report.outcomes.get(own.name)):
            continue
        repo = replace(repos[own.name], outcome=outcome)
        adopted = repo.proposals.adopted
        if adopted and adopted.state == "merged" and not outcome.change.is_empty:
            # It left some of the work undone, which only the tests could show.
            repo = replace(repo, proposals=replace(repo.proposals, adopted=None))
        try:
            repo = waits.of(repo, own, outcome)
            if outcome.change.is_empty:
                repo = with_releases(session, started, repo, own, awaited)
                repo = with_release(session, started, repo)
            elif waits.are_known(own):
                repo = with_desired_commit(session, started, repo, outcome, report.plan.title)
                repo = replace(repo, clashes=clashes(session, outcome.change.main, repo))
                repo = waits.less_dropped_pins(repo, own, outcome.change.main)
                repo = with_merge(session, started, repo)
            repo = replace(repo, checks=_checks(session, repo))
        except LockstepError as error:
            repo = replace(repo, error=error, desired=None)
        repos[own.name] = repo


def _checks(session: Session, repo: RepoSnapshot) -> Checks | None:
    """Asked for only where the answer matters, since each costs several requests."""
    outcome, pull = repo.outcome, repo.proposals.open_pull
    is_wanted = repo.is_hosted and repo.settings.checks and not repo.waits
    if not (is_wanted and outcome and outcome.done) or outcome.breaks:
        return None
    if facts := repo.merge or repo.release:
        return facts.checks
    main, is_head = outcome.change.main, outcome.change.is_empty
    assert main.remote
    if not (is_head or (pull and repo.desired in (None, pull.head_sha))):
        return None
    commit = pull.head_sha if pull and not is_head else main.commit
    return read_checks(session, repo.settings, commit, main.remote.default_branch, is_head=is_head)
