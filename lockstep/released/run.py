"""Loads every released dependent, then tests them, the likeliest to break first.

Each gets reverse CI of its own, in an ecosystem of itself and the packages in its way. So the
cost grows in step with their number.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from lockstep.adapt.uses import Use, uses_of_changes
from lockstep.ecosystem.bump import Bump
from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.ecosystem.manifest import Repo, Suite
from lockstep.ecosystem.repository import Repository
from lockstep.errors import LockstepError, Unavailable
from lockstep.job.document import Pinned
from lockstep.job.install.releases import fetch_release
from lockstep.judge.finding import Finding
from lockstep.judge.verdict import Verdict
from lockstep.plan.plan import make_plan
from lockstep.released.dependents import ReleasedDependents
from lockstep.reverse_ci.adaptations import crossing_of
from lockstep.reverse_ci.change import Change
from lockstep.reverse_ci.outcome import Outcome, Report
from lockstep.reverse_ci.run import ReverseCI, RunOptions, require_code
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.scheduler import slots
from lockstep.scheduler.tasks import Pending, in_turn
from lockstep.session.session import Session

log = logging.getLogger(__name__)

_PARALLEL_DOWNLOADS = 8
_PARSED_AT_ONCE = 100  # packages, whose syntax trees are all in memory
_WORTH_TESTING = (Verdict.NOT_EXERCISED, Verdict.FLAKY)  # after loading, as are the passes
_LEFT_OUT = {
    "skip": "It was left out with --skip.",
    "budget": "The budget ran out before it was tested.",
}


@dataclass(frozen=True)
class ReleasedOptions:
    suite: Suite  # for the tests of each dependent, with one Julia
    transitive: bool = False
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    budget: float | None = None  # seconds


class ReleasedCI:
    def __init__(
        self,
        session: Session,
        bumps: Sequence[Bump],
        result_store: ResultStore,
        options: ReleasedOptions,
    ) -> None:
        require_code(bumps)
        self._session, self._bumps, self._result_store = session, bumps, result_store
        self._options, self._began = options, time.monotonic()
        self.dependents = ReleasedDependents(session.registries, bumps)
        chosen = self.dependents.chosen(options.transitive, options.only)
        skipped = set(self.dependents.named(options.skip))
        self._queue = [uuid for uuid in chosen if uuid not in skipped]
        self._chosen = sorted(chosen, key=self._name)
        self._outcomes = {uuid: self._left_out(uuid, "skip") for uuid in skipped}
        self._source = cache(self._fetch)
        self._fetching: dict[str, threading.Lock] = {}  # by URL
        self._loading: set[str] = set()  # names
        self._unloadable: dict[str, Finding] = {}  # by the name of the package that failed

    def run(self) -> Pending[None]:
        for wanted in self._load_then_test():
            if self._is_over_budget():
                return
            yield wanted

    def report(self, runner_errors: dict[str, LockstepError]) -> Report:
        plan = make_plan(self._session.ecosystem, self._session.registries, self._bumps)
        outcomes: dict[str, Outcome] = {}
        for uuid in self._chosen:
            outcome = self._outcomes.get(uuid) or self._unsettled(uuid)
            name = self._name(uuid)  # which two registries may give to different packages
            outcomes[f"{name}:{uuid[:8]}" if name in outcomes else name] = outcome
        return Report(plan, outcomes, self._result_store.spending(0), tuple(runner_errors.items()))

    def _load_then_test(self) -> Pending[None]:
        self._queue = self._likeliest_first(self._queue)
        self._began = time.monotonic()  # the budget is for jobs, so that each run gets further
        yield from self._each("loaded", self._load, self._queue)
        unsettled = [uuid for uuid in self._queue if uuid not in self._outcomes]
        yield from self._each("tested", self._test, unsettled)

    def _likeliest_first(self, uuids: Sequence[str]) -> list[str]:
        session = self._session
        with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
            sources = dict(zip(uuids, pool.map(self._source, uuids), strict=True))
        trees = [
            (uuid, each.tree) for uuid, each in sources.items() if isinstance(each, Repository)
        ]
        crossings = [crossing_of(session, bump, bump.previous, None) for bump in self._bumps]
        uses: dict[str, list[Use]] = {}
        try:
            for at in range(0, len(trees), _PARSED_AT_ONCE):
                batch = dict(trees[at : at + _PARSED_AT_ONCE])
                uses |= uses_of_changes(session.store, batch, crossings)
        except LockstepError as error:
            log.warning("The uses of changed names could not be listed: %s", error)
        weight = self.dependents.weight
        return sorted(uuids, key=lambda uuid: (not uses.get(uuid), -weight(uuid), self._name(uuid)))

    def _each(
        self, verb: str, step: Callable[[str], Pending[Outcome | None]], uuids: Sequence[str]
    ) -> Pending[None]:
        began, done = time.monotonic(), 0

        def settle(uuid: str) -> Pending[None]:
            nonlocal done
            if outcome := (yield from step(uuid)):
                self._outcomes[uuid] = outcome
            done += 1
            minutes = (time.monotonic() - began) / done * (len(uuids) - done) / 60
            news = f": {outcome.findings[0].verdict}" if outcome else ""
            left = f"{done:,} of {len(uuids):,}, about {minutes:.0f} min to go"
            log.info("%-9s %s%s (%s)", verb, self._name(uuid), news, left)

        width = slots(self._session.manifest.runner(self._options.suite.runner))
        yield from in_turn(map(settle, uuids), width)

    def _load(self, uuid: str) -> Pending[Outcome | None]:
        """None for a package that goes on to its tests."""
        name, needs = self._name(uuid), self.dependents.loaded_with(uuid)
        started_earlier = self._loading.intersection(needs)
        self._loading.add(name)
        while self._loading & started_earlier:
            yield []
        if cause := min(self._unloadable.keys() & needs, default=None):
            reason = f"It needs {cause}, which does not load."
            first = self._unloadable[cause]
            outcome = _only(replace(first, repo=name, package=name, reason=reason, skipped=True))
        else:
            changes = {"script": f"import {name}", "project": "."}
            suite = self._options.suite.model_copy(update=changes)
            outcome = yield from self._reverse_ci(uuid, "load", suite)
        self._loading.discard(name)
        (found,) = outcome.findings
        if found.verdict is Verdict.REGRESSED and found.candidate and found.candidate.unloadable:
            self._unloadable.setdefault(found.candidate.unloadable, found)
        return None if found.passes or found.verdict in _WORTH_TESTING else outcome

    def _test(self, uuid: str) -> Pending[Outcome]:
        return self._reverse_ci(uuid, "test", self._options.suite)

    def _reverse_ci(self, uuid: str, title: str, suite: Suite) -> Pending[Outcome]:
        name, source = self._name(uuid), self._source(uuid)
        if isinstance(source, LockstepError):
            return self._unrun(uuid, Verdict.INFRA, str(source))
        needed = [each for project in source.projects for each in project.listed.values()]
        in_the_way = map(self._source, sorted(self.dependents.in_the_way(needed)))
        repos = {each.name: each for each in (*in_the_way, source) if isinstance(each, Repository)}
        settings = {each: Repo(url=repos[each].url, suites={title: suite}) for each in repos}
        manifest = self._session.manifest.model_copy(update={"repos": settings})
        session = self._session.within(Ecosystem(manifest, repos))
        try:
            plan = make_plan(session.ecosystem, session.registries, self._bumps)
            options = RunOptions(only=[name], spares_baselines=title == "load")
            ci = ReverseCI(session, plan, self._result_store, options)
        except LockstepError as error:
            return self._unrun(uuid, Verdict.INFRA, str(error))
        yield from ci.run()
        outcome = ci.outcome(name)
        if outcome and outcome.error:
            return self._unrun(uuid, Verdict.INFRA, str(outcome.error))
        if not (outcome and outcome.findings):
            return self._unrun(uuid, Verdict.NOT_EXERCISED, "It would not install the bump.")
        return outcome

    def _fetch(self, uuid: str) -> Repository | LockstepError:
        store, release = self._session.store, self.dependents.latest[uuid]
        package, pinned = self._session.registries.package(uuid), Pinned.of(release)
        url, title = (package.repo if package else None) or "", f"{release.name} {release.version}"
        try:
            fetch_release(store, pinned, url, self._fetch_history)
            commit = store.commit(pinned.tree, title)
            source = Repository(release.name, url, commit, "", release=release)
            source = source.at(store, pinned.tree)
        except LockstepError as error:
            return error
        for problem in source.problems:
            return problem.error
        if not source.package(uuid):
            return Unavailable(f"{title} has no project file with its registered UUID.")
        return source

    def _fetch_history(self, url: str) -> None:
        """Once for all the packages of a repository, each of which waits for it."""
        with self._fetching.setdefault(url, threading.Lock()):
            self._session.fetch_history(url)

    def _unsettled(self, uuid: str) -> Outcome:
        if self._is_over_budget():
            return self._left_out(uuid, "budget")
        return replace(_only(self._pending(uuid)), done=False)

    def _left_out(self, uuid: str, why: Literal["skip", "budget"]) -> Outcome:
        (finding,) = self._unrun(uuid, Verdict.NOT_EXERCISED, _LEFT_OUT[why]).findings
        return _only(replace(finding, held_back=why))

    def _unrun(self, uuid: str, verdict: Verdict, reason: str) -> Outcome:
        return _only(replace(self._pending(uuid), verdict=verdict, reason=reason, skipped=True))

    def _pending(self, uuid: str) -> Finding:
        name, (julia,) = self._name(uuid), self._options.suite.julia
        return Finding(name, name, "test", julia, accept=frozenset(self._session.manifest.accept))

    def _is_over_budget(self) -> bool:
        budget = self._options.budget
        return budget is not None and time.monotonic() - self._began > budget

    def _name(self, uuid: str) -> str:
        return self.dependents.latest[uuid].name


def _only(finding: Finding) -> Outcome:
    """Of a package for which no job ran, and so no change was made."""
    nothing = Repository(finding.repo, "", "", "")
    return Outcome(Change(nothing, (), nothing, nothing), (finding,), done=True)
