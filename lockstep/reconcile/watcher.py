"""One run of the schedule: retest, mend, advance the rollouts, and begin those that are due."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from lockstep.errors import LockstepError
from lockstep.judge.finding import Standing, standing, unproven
from lockstep.judge.verdict import Verdict
from lockstep.julia.package import Package
from lockstep.julia.version import Version
from lockstep.plan.plan import make_plan
from lockstep.plan.proof import exactly
from lockstep.plan.resolver import Resolver, Solution
from lockstep.reconcile.begun import observe_begun
from lockstep.reconcile.context import Context
from lockstep.reconcile.ledger import Ledger
from lockstep.reconcile.observe import Effort
from lockstep.reconcile.retests import Retester
from lockstep.reconcile.reverse_ci import Choices, ReverseCI
from lockstep.reconcile.rollouts import Pass, open_rollouts, propose_rollout
from lockstep.reconcile.scheduler import Scheduler
from lockstep.reconcile.trial import Trial, together
from lockstep.rollout import arrivals
from lockstep.rollout.arrivals import Move, Refusal, Sightings, Wait
from lockstep.rollout.culprit import Culprit
from lockstep.rollout.entries import Ended, Started, digest
from lockstep.rollout.health import Health, can_cap, is_needless
from lockstep.rollout.journal import Entry
from lockstep.rollout.news import Cap, Round
from lockstep.rollout.outcome import Outcome
from lockstep.rollout.watching import Blamed, Chosen, Sighting, Tried, staleness


class Watcher:
    def __init__(self, context: Context, effort: Effort, *, dry_run: bool) -> None:
        self._effort, self._dry_run, self._policy = effort, dry_run, context.manifest.watch
        self._pass = Pass(context, effort, dry_run)
        self._round = Round(staleness(context.journal, context.manifest, context.clock()))
        # What another watcher begins after this moment takes the number that this one would use.
        self._chosen = context.journal.all(Chosen)
        self._is_outrun = False

    @property
    def _context(self) -> Context:
        return self._pass.context

    def run(self) -> Round:
        context, found = self._context, self._round
        for chosen in self._chosen:
            self._note(chosen.started)
        retester = Retester(context, self._ledger(), self._note)
        found.errors += [(e.repo, e.error) for e in context.ecosystem.problems if e.content is None]
        for repo in context.ecosystem.repos.values():
            with self._guarding(repo.name):
                found.healths += retester.look(repo)
        packages = self._packages()
        seen = self._sight(packages)

        def matters(uuid: str, version: str) -> bool:
            is_cooling = seen.is_cooling(
                uuid, Version.parse(version), self._policy, context.clock()
            )
            return not is_cooling and packages[uuid].name not in self._policy.ignore

        checks = (retester.check(each, matters, retry=self._effort.retry) for each in found.healths)
        self._drive(context, retester.ledger, together(checks))
        found.errors += [(each.repo.name, each.error) for each in found.healths if each.error]

        mains = {each.repo.name: each for each in found.healths if each.line == "main"}
        self._advance([c.started.rollout for c in self._chosen if is_needless(c, mains)])
        self._mend([each for each in mains.values() if each.is_settled])
        with self._guarding("the open rollouts"):
            self._follow(packages, seen)
        self._advance([])

        def trace(health: Health) -> Trial[None]:
            with self._guarding(health.repo.name):
                found.traced.append((yield from retester.trace(health)))

        broken = {
            each.culprit.key: each
            for each in found.healths[::-1]
            if each.culprit and each.culprit.cell in each.installed
        }
        self._drive(context, retester.ledger, together(map(trace, list(broken.values())[::-1])))
        return found

    # Releases

    def _packages(self) -> dict[str, Package]:
        """All that a project file names or a suite installs."""
        uuids = {uuid for each in self._context.ecosystem.uuids.values() for uuid in each}
        uuids |= {u for each in self._round.healths for v in each.installed.values() for u in v}
        return {u: found for u in sorted(uuids) if (found := self._context.registries.package(u))}

    def _sight(self, packages: dict[str, Package]) -> Sightings:
        entries = self._context.journal.all(Sighting)
        releases = {(uuid, str(p.latest.version)) for uuid, p in packages.items() if p.latest}
        releases |= {
            r for h in self._round.healths for v in h.installed.values() for r in v.items()
        }
        known = Sightings(entries)
        if new := tuple(sorted(each for each in releases if each not in known)):
            entries.append(Sighting(time=self._context.clock(), number=len(entries), releases=new))
            self._note(entries[-1])
        return Sightings(entries)

    def _follow(self, packages: dict[str, Package], seen: Sightings) -> None:
        """Releases outside the bounds."""
        rollouts = observe_begun(
            self._context, self._chosen, self._round.rollouts, packages.values()
        )
        kept_together = [each.versions for each in rollouts if each.is_open and not each.is_peoples]
        for move in arrivals.moves(self._context.ecosystem, packages, kept_together):
            with self._guarding(move.releases[0].name):
                wait = self._unusable(move) or arrivals.hindrance(
                    move, seen, self._policy, self._context.clock()
                )
                self._test_past_caps(move, wait, seen)
                if move.behind and not arrivals.is_begun(move, rollouts):
                    self._take(move, wait or arrivals.decide(move, rollouts))

    def _take(self, move: Move, decision: arrivals.Begin | Wait) -> None:
        if isinstance(decision, Wait):
            self._round.waiting.append((move, decision.why))
            return
        tried = self._try(move.specs, decision.if_it_mends).values()
        if decision.if_it_mends and not any(each.standing is Standing.PASSED for each in tried):
            why = f"The rollout {decision.supersedes[0]} lets it in too."
            self._round.waiting.append((move, why))
            return
        capped = {each.repo for each in move.caps}
        only = [name for name in self._context.manifest.repos if name not in capped]
        stem = "-".join(f"{each.name}-{each.version.short}" for each in move.releases[:3])
        self._begin(self._propose(stem, move.specs, only if capped else None), decision.supersedes)

    def _unusable(self, move: Move) -> Wait | None:
        """Such as a release for a newer Julia, or of a library that comes with Julia."""
        julias = {julia for each in self._round.healths for julia in each.julias}
        wanted = [exactly(each) for each in move.releases]
        answers = (Resolver(self._context.registries, julia).solve(wanted) for julia in julias)
        if not julias or any(isinstance(each, Solution) for each in answers):
            return None
        return Wait("It cannot be installed on any Julia that the suites run on.")

    def _test_past_caps(self, move: Move, wait: Wait | None, seen: Sightings) -> None:
        caps = [each for each in move.caps if not self._is_known_to_break(each)]
        tried = {} if wait else self._try(move.specs, [each.repo for each in caps])
        is_new = any(seen.is_new(each.uuid, each.version) for each in move.releases)
        untried = wait.why if wait and is_new else "It was out before the watch began." * bool(wait)
        for each in caps:
            main = self._context.ecosystem.repos[each.repo]
            line = f'-G^[[:space:]]*"?{each.release.name}"?[[:space:]]*='
            set_by = self._context.store.log("-1", line, main.commit, paths=[each.path])
            commit = set_by[0] if set_by and main.remote else None
            self._round.caps.append(Cap(move, each, commit, tried.get(each.repo), untried))

    def _is_known_to_break(self, cap: Refusal) -> bool:
        culprits = (each.culprit for each in self._context.journal.all(Blamed, cap.repo, "main"))
        release = cap.release.uuid, str(cap.release.version)
        return any(each and (each.uuid, each.worst) == release for each in culprits)

    # Red mains

    def _mend(self, mains: Sequence[Health]) -> None:
        broken: dict[tuple[str, str], list[tuple[Health, Culprit]]] = {}
        for health in mains:
            if (culprit := health.culprit) and self._is_to_mend(culprit):
                spec = f"{culprit.package}@{culprit.bad}"
                broken.setdefault((spec, str(culprit.good)), []).append((health, culprit))
        for (spec, good), cases in broken.items():
            culprit = cases[0][1]
            with self._guarding(culprit.package):
                tried = self._try([spec], [each.repo for _, each in cases])
                if len(tried) < len(cases):
                    continue
                stem = f"{culprit.package}-{Version.parse(str(culprit.bad)).short}"
                if adapted := [name for name, each in tried.items() if each.is_adapted]:
                    self._begin(self._propose(stem, [spec], adapted), mends=culprit)
                if rest := [
                    c.repo for h, c in cases if c.repo not in adapted and can_cap(h.repo, c)
                ]:
                    started = self._propose(f"cap-{stem}", [f"{culprit.package}@{good}"], rest)
                    capping = started.model_copy(update={"cap_below": str(culprit.cap_below)})
                    self._begin(capping, mends=culprit)

    def _is_to_mend(self, culprit: Culprit) -> bool:
        """Not twice, and not beside a person who has begun to."""
        spec = f"{culprit.package}@{culprit.bad}"
        earlier = [
            c.started for c in self._chosen if c.mends and c.mends.key[1:] == culprit.key[1:]
        ]
        earlier += [
            s for s in open_rollouts(self._context) if any(u.spec == spec for u in s.upstreams)
        ]
        is_left_alone = culprit.package in (*self._policy.ignore, *self._policy.hold)
        return not is_left_alone and not any(
            culprit.repo in (s.only or [culprit.repo]) for s in earlier
        )

    # Rollouts

    def _propose(self, stem: str, specs: Sequence[str], only: Sequence[str] | None) -> Started:
        stem = re.sub(r"[^a-z0-9._-]", "x", stem.lower())
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        name = next(each for each in names if not self._context.journal.has(Started, each))
        return propose_rollout(self._context, specs, name, only)

    def _begin(
        self, started: Started, supersedes: tuple[str, ...] = (), mends: Culprit | None = None
    ) -> None:
        about = {"time": started.time, "number": len(self._chosen), "started": started}
        chosen = Chosen.model_validate(about | {"supersedes": supersedes, "mends": mends})
        self._is_outrun = self._is_outrun or not self._note(chosen)
        if not self._is_outrun:
            self._note(started)
            self._chosen.append(chosen)

    def _advance(self, needless: Sequence[str]) -> None:
        """Each open rollout that this run has not advanced yet, after the ones that it replaces."""
        journal, statuses = self._context.journal, self._round.rollouts
        chosen = [*journal.all(Chosen), *self._chosen]
        unwritten = [each.started for each in self._chosen if self._dry_run]
        rollouts = {
            s.rollout: s
            for s in [*journal.all(Started), *unwritten]
            if not journal.has(Ended, s.rollout)
        }
        over = rollouts.keys() & {*needless, *(name for each in chosen for name in each.supersedes)}
        for name in sorted(over):
            with self._guarding(name):
                statuses[name] = self._pass.cancel(rollouts[name])
        left = {n for n in over if not (self._dry_run or self._context.journal.has(Ended, n))}
        behind = {each.started.rollout for each in chosen if left & {*each.supersedes}}
        for name, started in rollouts.items():
            if name not in {*over, *behind, *statuses}:
                statuses[name] = self._pass.advance(started)

    # Jobs

    def _try(self, specs: Sequence[str], repos: Sequence[str]) -> dict[str, Tried]:
        """Reverse CI, once. A repository whose jobs are still out is missing from the answer."""
        context, key = self._context, digest(" ".join(specs))
        earlier = {name: context.journal.all(Tried, name, key) for name in repos}
        found = {
            name: each[-1]
            for name, each in earlier.items()
            if each and (each[-1].standing is Standing.PASSED or not self._effort.retry)
        }
        if not (untried := [name for name in repos if name not in found]):
            return found
        plan, ledger = (
            make_plan(context.ecosystem, context.registries, context.bumps(specs)),
            self._ledger(),
        )
        ci = ReverseCI(context, plan, ledger, Choices(only=untried, commands=not self._dry_run))
        self._drive(context, ledger, ci.run())
        for name, outcome in ci.report().outcomes.items():
            if outcome.error:
                self._round.errors.append((name, outcome.error))
            elif outcome.done:
                found[name] = _tried(context, specs, len(earlier[name]), outcome)
                self._note(found[name])
        return found

    def _ledger(self) -> Ledger:
        return Ledger(self._context, journaled=True, retry=self._effort.retry)

    def _drive(self, context: Context, ledger: Ledger, trial: Trial[object]) -> None:
        if self._dry_run:
            next(trial, None)
            return
        scheduler = Scheduler(context, ledger)
        scheduler.drive(trial, wait=self._effort.wait)
        self._round.errors += scheduler.remote.errors.items()

    def _note(self, entry: Entry) -> bool:
        return self._dry_run or self._context.journal.add(entry)

    @contextmanager
    def _guarding(self, name: str) -> Iterator[None]:
        """What goes wrong with one does not stop the others."""
        try:
            yield
        except LockstepError as error:
            self._round.errors.append((name, error))


def _tried(context: Context, specs: Sequence[str], edition: int, outcome: Outcome) -> Tried:
    findings = outcome.findings
    first = next(iter([each for each in findings if each.breaks] or unproven(findings)), None)
    return Tried(
        time=context.clock(),
        repo=outcome.change.main.name,
        specs=tuple(specs),
        edition=edition,
        standing=standing(findings),
        reason=f"{first.label} is {first.verdict}." if first else "",
        is_adapted=not outcome.breaks and any(each.verdict is Verdict.ADAPTED for each in findings),
    )
