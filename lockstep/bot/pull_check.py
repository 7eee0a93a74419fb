"""Reverse CI on one upstream pull request, as far as its maintainers' commands allow."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from lockstep.bisect import search
from lockstep.bot.answer import Answer
from lockstep.bot.comment import culprit_sentence
from lockstep.ecosystem.bump import Bump
from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.errors import BadInput
from lockstep.forge.address import pull_address
from lockstep.forge.pulls import Pull
from lockstep.journal.bot import BotRequests, Handled, key_of, requests_for
from lockstep.journal.rollouts import Started, digest
from lockstep.judge.verdict import Verdict
from lockstep.plan.plan import Plan, make_plan
from lockstep.released.run import ReleasedCI, ReleasedOptions
from lockstep.released.setting import released_suite, without_repositories
from lockstep.reverse_ci.adaptations import depends_on, uses_in
from lockstep.reverse_ci.outcome import Report
from lockstep.reverse_ci.run import ReverseCI, RunOptions
from lockstep.rollout.observe.releases import last_releases
from lockstep.rollout.sync import Sync, open_rollouts
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.scheduler import Scheduler
from lockstep.scheduler.tasks import Pending, gather, replay
from lockstep.session.session import Session

SKIP_TESTS = "[skip tests]"


@dataclass
class PullCheck:
    session: Session
    pull: Pull

    @cached_property
    def commands(self) -> list[Handled]:
        handled = self.session.journal.all(Handled, key_of(self.pull.url))
        return sorted(handled, key=lambda each: (each.comment, each.line))

    @cached_property
    def tested(self) -> Pull:
        """As it is, or as it was when a commit of its fork was last approved."""
        commits = [self.pull.head_sha, *(each.commit for each in reversed(self.commands))]
        versions = (replace(self.pull, head_sha=commit) for commit in commits)
        return next(filter(self.session.trusts, versions), self.pull)

    @cached_property
    def requests(self) -> BotRequests:
        return requests_for(self.tested.head_sha, self.commands)

    @cached_property
    def plan(self) -> Plan:
        session = self.session
        return make_plan(session.ecosystem, session.registries, self._bumps(session))

    def _bumps(self, session: Session) -> tuple[Bump, ...]:
        # GitHub is not asked again, since by now it may name a commit that nobody approved.
        return replace(session.reader, pull=lambda _: self.tested).read([self.pull.url])

    @property
    def rollout(self) -> Started | None:
        rollouts = open_rollouts(self.session)
        return next((each for each in rollouts if each.rollout == self.requests.rollout), None)

    @cached_property
    def is_unready(self) -> bool:
        """Its author says that it is not worth a GPU yet."""
        pull, store = self.tested, self.session.store
        store.fetch(pull.repo, pull.head_sha)
        message = store.log("-1", pull.head_sha)[0].message
        return pull.draft or SKIP_TESTS in f"{pull.title}\n{message}".lower()

    def _result_store(self) -> ResultStore:
        """The work began, for every replay alike, when the tested commit was made."""
        session, pull = self.session, self.tested
        session.store.fetch(pull.repo, pull.head_sha)
        began = min(session.store.log("-1", pull.head_sha)[0].time, session.clock())
        return ResultStore(session, journaled=True, began=began)

    @property
    def question(self) -> str:
        """A digest of all that calls for a new answer when it changes."""
        pull, session = self.pull, self.session
        urls = {each.url.casefold() for each in session.manifest.repos.values()}
        pairs = [*depends_on(pull.body), *map(pull_address, self.requests.pairs.values())]
        paired = [
            (each.head_sha, session.trusts(each))
            for address in pairs
            if address and address.repo.casefold() in urls
            for each in session.pulls(address.repo)
            if each.number == address.number
        ]
        namesakes = [
            remote.branches[pull.head_branch]
            for remote in (each.remote for each in session.ecosystem.repos.values())
            if remote and pull.head_branch in remote.branches.keys() - {remote.default_branch}
        ]
        asked = pull.draft, SKIP_TESTS in pull.title.lower(), len(self.commands)
        commits = pull.head_sha, self.tested.head_sha, session.trusts(pull)
        return digest(repr((commits, asked, paired, namesakes)))

    @property
    def blank(self) -> Answer:
        return Answer(self.pull, self.tested.head_sha, self.requests, self.commands)

    def retry(self) -> None:
        result_store = self._result_store()
        result_store.retry(_side_by_side(self._runs(result_store), self._released(result_store)))

    def stop_jobs(self) -> None:
        result_store = ResultStore(self.session, journaled=True)
        Scheduler(self.session, result_store, owner=self.pull.url).remote.cancel_all_but([])

    def answer(self, on_progress: Callable[[Answer], None]) -> Answer:
        """Runs the local jobs, and sends off the others."""
        session = self.session
        try:
            known = self._planned()
        except BadInput as error:
            self.stop_jobs()
            return replace(self.blank, error=error)
        if not session.trusts(self.tested):
            return known

        result_store, reports = self._result_store(), list[Report]()
        if started := self.rollout:
            known = replace(known, rollout=Sync(session).advance(started))
            reports = self._reports_of_rollout(known)
        runs = [] if reports else list(self._runs(result_store))
        released = self._released(result_store)

        def so_far() -> Answer:
            report = _merged(reports or [each.report() for each in runs])
            return replace(known, report=report, released=released.report({}) if released else None)

        def work() -> Pending[None]:
            nonlocal known
            yield from _side_by_side(runs, released)
            if self.requests.bisect:
                known = replace(known, is_bisecting=True)
                found = yield from self._bisect(result_store, so_far())
                known = replace(known, is_bisecting=False, bisection=found)

        if self.requests.cancelled:
            replay(work())
            self.stop_jobs()
            return so_far()
        scheduler = Scheduler(session, result_store, owner=self.pull.url)
        wanted = scheduler.drive(work(), wait=False, on_progress=lambda: on_progress(so_far()))
        result_store.write_down_used()
        answer = so_far()
        assert answer.report
        errors = (*answer.report.errors, *scheduler.remote.errors.items())
        report = replace(answer.report, errors=errors)
        if not report.errors:
            scheduler.remote.cancel_all_but(wanted)
        # A push may have come while jobs ran.
        pull = (
            session.github.pull(self.pull.repo, self.pull.number)
            if result_store.fresh
            else self.pull
        )
        return replace(answer, pull=pull, report=report)

    def _planned(self) -> Answer:
        source, bumps = self.plan.bumps[0].source, self.plan.bumps
        assert source
        released = {bump.name: bump.previous.version for bump in bumps if bump.previous}
        released |= last_releases(self.session, source)
        uses = uses_in(self.session, self.plan)
        return replace(self.blank, plan=self.plan, uses=uses, last_versions=released)

    def _runs(self, result_store: ResultStore) -> Iterator[ReverseCI]:
        """Naming some dependents gives them GPU time, and never hides what breaks in the others."""
        requests, options = self.requests, RunOptions(self.requests.pairs)
        is_limited = requests.named and not requests.everything
        if not (is_limited and self.pull.head_repo != self.pull.repo):
            gpu = requests.everything or not self.is_unready
            yield ReverseCI(self.session, self.plan, result_store, replace(options, gpu=gpu))
            if gpu:
                return
        if is_limited:
            yield ReverseCI(
                self.session, self.plan, result_store, replace(options, only=requests.named)
            )

    def _released(self, result_store: ResultStore) -> ReleasedCI | None:
        if not self.requests.released:
            return None
        manifest = without_repositories(self.session.manifest)
        session = self.session.within(Ecosystem(manifest, {}))
        options = ReleasedOptions(released_suite(manifest))
        return ReleasedCI(session, self._bumps(session), result_store, options)

    def _reports_of_rollout(self, answer: Answer) -> list[Report]:
        """It knows more: it tests what people have pushed to its branches."""
        report = answer.rollout.report if answer.rollout else None
        bumps = report.plan.bumps if report else ()
        commits = {each.code.commit for bump in bumps for each in bump.proposals}
        return [report] if report and commits == {answer.commit} else []

    def _bisect(self, result_store: ResultStore, answer: Answer) -> Pending[str]:
        found = answer.report.findings if answer.report else []
        broken = (each for each in found if each.verdict in (Verdict.REGRESSED, Verdict.ADAPTED))
        if not (first := min(broken, key=lambda each: each.on_gpu, default=None)):
            return "No suite has regressed, so there is nothing to bisect."
        repo = self.plan.repo(first.repo)
        met = {b.name for each in (repo.subjects if repo else ()) for b in each.bumps}
        bump = next(each for each in self.plan.bumps if each.name in met)
        base = bump.previous.source.commit if bump.previous and bump.previous.source else None
        question = search.Question(
            first.repo, bump.name, base, answer.commit, first.suite, first.julia
        )
        try:
            return culprit_sentence(
                (yield from search.answer(self.session, result_store, question))
            )
        except (BadInput, search.NoCulprit) as error:
            return f"Bisecting found no commit. {error.problem}"


def _side_by_side(runs: Iterable[ReverseCI], released: ReleasedCI | None) -> Pending[object]:
    return gather([*(each.run() for each in runs), *([released.run()] if released else [])])


def _merged(reports: list[Report]) -> Report:
    """Where two have tested a dependent, the later has done more."""
    outcomes = {name: each for report in reports for name, each in report.outcomes.items()}
    errors = dict(error for report in reports for error in report.errors)
    return replace(reports[0], outcomes=outcomes, errors=tuple(errors.items()))
