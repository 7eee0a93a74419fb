"""Reverse CI for a whole plan: lift the bounds, test, try adapted code, earn the bounds."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from lockstep.adapt.uses import Use, uses_of_changes
from lockstep.ecosystem.repository import shipped_files
from lockstep.errors import BadInput, LockstepError
from lockstep.judge.finding import Finding
from lockstep.judge.verdict import Verdict, has_failed
from lockstep.plan.plan import Plan, RepoPlan
from lockstep.reverse_ci.adaptations import AdaptationSources, Chain
from lockstep.reverse_ci.change import Change
from lockstep.reverse_ci.compare import Arrangement, Comparer
from lockstep.reverse_ci.matrix import EVERYTHING, Cell, Selection, cells_of, uncovered
from lockstep.reverse_ci.outcome import Outcome, Report
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.tasks import Pending, gather
from lockstep.session.session import Session


@dataclass(frozen=True)
class RunOptions:
    pairs: Mapping[str, str] = field(
        default_factory=dict
    )  # by repository; see AdaptationSources.pair
    # Code that is someone else's to change, such as an adopted pull request. Only it is tested.
    given: Mapping[str, Chain] = field(default_factory=dict)
    kept: Mapping[str, Chain] = field(default_factory=dict)  # what an earlier pass pushed
    only: Collection[str] | None = None  # repositories
    cells: Selection = EVERYTHING
    gpu: bool = True
    # Of a repository with nothing to change, ask only whether it is green, not whether it was.
    confirming: bool = False
    proposed: Collection[str] = ()  # once merged, these are run anew, even on the very same tree
    commands: bool = True  # whether the manifest's adapter may be run


class ReverseCI:
    def __init__(
        self, session: Session, plan: Plan, result_store: ResultStore, choices: RunOptions
    ) -> None:
        for bump in plan.bumps:
            if not bump.release:
                raise BadInput(
                    f"{bump} is in no registry, so there is nothing to test.",
                    f"Name its code, as {bump.name}=PATH or {bump.name}=URL#REV. If it has just "
                    "been released, run `pkg> registry update`.",
                )
        self._session, self._plan, self._result_store, self._choices = (
            session,
            plan,
            result_store,
            choices,
        )
        self._comparer = Comparer(session, plan, result_store)
        self._repos = {r.name: r for r in plan.repos if r.name in plan.ecosystem.repos}
        self._lifted = {
            name: self._change(name, choices.given.get(name, ())) for name in self._repos
        }
        self._offers = {
            name: AdaptationSources(
                session, plan.bumps, plan.ecosystem.repos[name], choices.pairs.get(name)
            )
            for name in self._repos
        }
        self._outcomes = {
            name: Outcome(self._lifted[name], ())
            for name in self._repos
            if name in session.manifest.repos and (choices.only is None or name in choices.only)
        }
        # For each repository that is through with people's work and rules, what of them passed.
        self._lessons: dict[str, Change | None] = {}

    def run(self) -> Pending[object]:
        return gather(self._guarded(self._repos[name]) for name in self._outcomes)

    def report(self, runner_errors: Mapping[str, LockstepError] | None = None) -> Report:
        errors = [(problem.repo, problem.error) for problem in self._plan.problems]
        errors += [(name, each.error) for name, each in self._outcomes.items() if each.error]
        errors += (runner_errors or {}).items()
        findings = (each for outcome in self._outcomes.values() for each in outcome.findings)
        spending = self._result_store.spending(
            sum(each.on_gpu and each.skipped for each in findings)
        )
        return Report(self._plan, dict(self._outcomes), spending, tuple(errors))

    def _guarded(self, repo: RepoPlan) -> Pending[None]:
        try:
            cells = list(cells_of(repo, self._session.manifest, self._choices.cells))
            self._show(repo.name, [cell.pending() for cell in cells])
            outcome = yield from self._search(repo, cells)
            if outcome.change.adaptations and not outcome.breaks:
                outcome = yield from self._earn_bounds(repo, cells, outcome)
            elif not outcome.breaks and _fails_in_the_old_range(repo, outcome):
                outcome = self._with_floors(repo, outcome)
        except LockstepError as error:
            outcome = replace(self._outcomes[repo.name], error=error)
        is_lesson = outcome.change.adaptations and not (outcome.breaks or outcome.error)
        self._lessons.setdefault(repo.name, outcome.change if is_lesson else None)
        self._outcomes[repo.name] = replace(outcome, done=True)

    def _search(self, repo: RepoPlan, cells: Sequence[Cell]) -> Pending[Outcome]:
        """The least change that does not break; failing that, what breaks without adaptation."""
        name, offers = repo.name, self._offers[repo.name]
        # What a person named is wanted even where the tests would pass without it.
        named = offers.named() if self._may_adapt(name) else None
        start = self._change(name, named) if named else self._lifted[name]
        outcome = yield from self._attempt(repo, cells, start, {})
        # A main that has crossed is its own baseline, so there a break reads as already red.
        is_red = outcome.breaks or (self._confirms(start) and outcome.has(Verdict.ALREADY_RED))
        others = (yield from self._changed_between(repo)) if is_red else {}
        if others:
            outcome = yield from self._attempt(repo, cells, start, others)
        if not (outcome.breaks and self._may_adapt(name)):
            return outcome

        seen, tried = {start.final.tree}, list[str]()

        def first_to_pass(chains: Iterable[Chain]) -> Pending[Outcome | None]:
            for chain in filter(None, chains):
                if (change := self._change(name, chain)).final.tree not in seen:
                    seen.add(change.final.tree)
                    attempt = yield from self._attempt(repo, cells, change, others)
                    if not attempt.breaks and any(each.passes for each in attempt.findings):
                        return attempt
                    tried.extend([f"It does not pass with {chain[-1].origin}.", *chain[-1].left])
            return None

        # Only a person can lift a block; rewriting source cannot.
        regressed = any(each.verdict is Verdict.REGRESSED for each in outcome.findings)
        found = yield from first_to_pass(_first_hand(offers, with_rules=regressed))
        if not found and regressed:
            self._lessons[name] = None
            lessons = yield from self._lessons_for(repo)
            found = yield from first_to_pass(self._second_hand(name, lessons, outcome))
        uses = self._uses(name) if regressed and not found else ()
        return found or replace(
            outcome, tried=tuple(dict.fromkeys(tried + offers.rejected)), uses=uses
        )

    def _second_hand(
        self, name: str, lessons: Sequence[Change], failed: Outcome
    ) -> Iterator[Chain]:
        yield self._choices.kept.get(name, ())
        yield from map(self._offers[name].by_porting, lessons)
        if self._choices.commands:
            yield self._offers[name].by_command(_failure_text(failed.findings))

    def _attempt(
        self, repo: RepoPlan, cells: Sequence[Cell], change: Change, others: Mapping[str, Change]
    ) -> Pending[Outcome]:
        """Cheap cells first; a GPU or a benchmark runner is spent only if none of them breaks."""
        changes = {**self._lifted, **others, repo.name: change}
        confirms = self._confirms(change)
        arrangement = Arrangement(
            self._plan.ecosystem.with_repos(each.final for each in changes.values()),
            {
                name: self._session.store.diff(each.main.tree, each.final.tree, "-U0")
                for name, each in changes.items()
                if each.adaptations and (name == repo.name or name in repo.after)
            },
            {uuid for each in others.values() for uuid in self._ahead_of_release(repo, each)},
            spares_baseline=confirms,
            is_merged=confirms and repo.name in self._choices.proposed,
        )
        findings = {cell: cell.pending() for cell in cells}

        def settle(cell: Cell) -> Pending[None]:
            findings[cell] = yield from self._comparer.finding(cell, arrangement)
            self._show(repo.name, list(findings.values()))

        costly = [c for c in cells if c.is_costly and not c.lacks_probe(self._session.manifest)]
        yield from gather(settle(cell) for cell in cells if cell not in costly)
        gate = next((each for each in findings.values() if _stops_the_rest(each)), None)
        for cell in costly if gate or not self._choices.gpu else ():
            why = (
                f"Not run: {gate.label} is {gate.verdict}."
                if gate
                else "Not run: nobody asked for GPU time."
            )
            verdict = gate.verdict if gate else Verdict.NOT_EXERCISED
            findings[cell] = replace(
                findings[cell],
                verdict=verdict,
                reason=why,
                skipped=True,
                held_back="cheap check" if gate else "unasked",
            )
        yield from gather(settle(cell) for cell in costly if not findings[cell].verdict)
        # Where the manifest chooses the suites, what they leave out is shown and does not count.
        is_chosen = bool(cells and self._session.manifest.repos[repo.name].suites)
        untested = [
            Finding(
                repo.name,
                str(each.subject.project.name),
                "test",
                "",
                verdict=Verdict.NOT_EXERCISED,
                optional=is_chosen,
                reason="No suite covers it.",
                skipped=True,
            )
            for each in uncovered(repo, list(cells))
        ]
        return Outcome(change, (*findings.values(), *untested))

    def _changed_between(self, repo: RepoPlan) -> Pending[dict[str, Change]]:
        """The repositories between that have adapted code, or a fix that is not released."""
        between = [
            name for name in repo.after if name in self._lifted and not self._is_upstream(name)
        ]
        earlier = [n for n in between if n in self._outcomes and self._plan.waves[n] < repo.wave]
        while not all(self._outcomes[name].done for name in earlier):
            yield []
        changes = {}
        for name in between:
            if name in earlier:
                change = self._outcomes[name].change
            elif self._may_adapt(name):
                # Members of a cycle cannot wait for each other's verdicts.
                chains = _first_hand(self._offers[name], with_rules=True)
                change = self._change(name, next(chains, ()))
            else:
                change = self._lifted[name]
            # One that is not being tested may have been confirmed, with its fix still unreleased.
            is_sound = (
                self._outcomes[name].passes if name in earlier else name not in self._outcomes
            )
            if change.adaptations or (is_sound and self._ahead_of_release(repo, change)):
                changes[name] = change
        return changes

    def _ahead_of_release(self, repo: RepoPlan, between: Change) -> set[str]:
        """The packages there that `repo` would take from the registry, and that have changed."""
        store, found = self._session.store, set()
        for install_set, package in product(repo.subjects, between.final.packages):
            if (uuid := str(package.uuid)) in install_set.carriers - install_set.checkouts.keys():
                released = str(install_set.releases[uuid].tree)
                now = shipped_files(store, store.tree(between.final.tree, package.folder))
                if not store.has(released) or shipped_files(store, released) != now:
                    found.add(uuid)
        return found

    def _lessons_for(self, repo: RepoPlan) -> Pending[list[Change]]:
        """The first-hand adaptations of its siblings: the repositories that have a word map."""
        settings, waves = self._session.manifest.repos, self._plan.waves
        siblings = [n for n in self._outcomes if settings[n].words and waves[n] <= repo.wave]
        if repo.name not in siblings:
            return []
        while not all(name in self._lessons for name in siblings):
            yield []
        return [lesson for name in siblings if (lesson := self._lessons[name])]

    def _earn_bounds(
        self, repo: RepoPlan, cells: Sequence[Cell], outcome: Outcome
    ) -> Pending[Outcome]:
        """The old range stays only if the adapted code passes against the old upstream too."""
        self._outcomes[repo.name] = outcome
        passed = [c for c, found in zip(cells, outcome.findings, strict=False) if found.passes]
        checks = [cell for cell in passed if not cell.suite.benchmarks]
        holds = bool(checks)
        for costly in (False, True):
            stage = [cell for cell in checks if cell.is_costly == costly]
            tasks = (self._comparer.still_works_with_old(c, outcome.change.final) for c in stage)
            holds = holds and all((yield from gather(tasks)))
        return outcome if holds else self._with_floors(repo, outcome)

    def _with_floors(self, repo: RepoPlan, outcome: Outcome) -> Outcome:
        change = outcome.change.with_floors(self._session.store, repo.bounds + repo.forced)
        return replace(outcome, change=change)

    def _change(self, name: str, chain: Chain) -> Change:
        main = self._plan.ecosystem.repos[name]
        return Change.of(self._session.store, main, self._repos[name].edits, chain)

    def _confirms(self, change: Change) -> bool:
        return self._choices.confirming and change.is_empty

    def _may_adapt(self, name: str) -> bool:
        return name not in self._choices.given and not self._is_upstream(name)

    def _is_upstream(self, name: str) -> bool:
        return any(bump.source and bump.source.name == name for bump in self._plan.bumps)

    def _show(self, name: str, findings: Sequence[Finding]) -> None:
        self._outcomes[name] = replace(self._outcomes[name], findings=tuple(findings))

    def _uses(self, name: str) -> tuple[Use, ...]:
        trees, offers = {name: self._lifted[name].final.tree}, self._offers[name]
        try:
            return tuple(
                uses_of_changes(self._session.store, trees, offers.crossings).get(name, ())
            )
        except LockstepError as error:
            offers.rejected.append(f"The uses of changed names could not be listed: {error}")
            return ()


def _first_hand(offers: AdaptationSources, *, with_rules: bool) -> Iterator[Chain]:
    people = [*filter(None, [offers.named()]), *offers.paired()]
    yield from people
    for start in [(), *people] if with_rules else ():
        yield from offers.by_rules(start)


def _fails_in_the_old_range(repo: RepoPlan, outcome: Outcome) -> bool:
    """As when a monorepo adapts its code before its bound moves."""
    baselines = (each.baseline for each in outcome.findings if each.passes and not each.optional)
    is_widened = any(not edit.admits for edit in repo.edits)
    return is_widened and any(map(has_failed, filter(None, baselines)))


def _stops_the_rest(finding: Finding) -> bool:
    inconclusive = finding.verdict in (Verdict.TIMEOUT, Verdict.INFRA)
    return finding.breaks or (inconclusive and not finding.optional)


def _failure_text(findings: Sequence[Finding]) -> str:
    lines = []
    for finding in (each for each in findings if each.breaks and each.candidate):
        assert finding.candidate
        lines += [finding.label, finding.candidate.error]
        lines += [f"{f.location}: {f.expression}\n{f.message}" for f in finding.failures]
    return "\n".join(lines)
