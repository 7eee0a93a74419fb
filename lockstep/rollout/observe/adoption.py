"""Whether someone else's pull request does what lockstep's would."""

from collections.abc import Sequence
from dataclasses import dataclass

from lockstep.ecosystem.bump import Bump
from lockstep.ecosystem.repository import Repository
from lockstep.forge.pulls import Pull
from lockstep.journal.rollouts import BRANCH_PREFIX
from lockstep.plan.plan import Bound, RepoPlan
from lockstep.reverse_ci.adaptations import depends_on
from lockstep.rollout.commits import PIN, RERUN
from lockstep.rollout.snapshot import Branch
from lockstep.session.session import Session


@dataclass(frozen=True)
class Adoption:
    session: Session
    main: Repository
    plan: RepoPlan
    bumps: Sequence[Bump]
    pair: str | None  # what a person named with --pair

    def is_locksteps(self, pull: Pull) -> bool:
        """Another rollout's, with nobody else's work in it. That one may close or rewrite it."""
        if not pull.head_branch.startswith(BRANCH_PREFIX):
            return False
        store = self.session.store
        store.fetch(self.main.url, pull.head_sha)
        return all(each.is_ours for each in store.log(f"{self.main.commit}..{pull.head_sha}"))

    def making_the_bump(self, pulls: Sequence[Pull]) -> Pull | None:
        """The oldest that lifts a bound in the way or, where none is, is paired with the upstream.
        One whose code may be run goes first."""
        ranked = sorted(pulls, key=lambda each: (not self.session.trusts(each), each.number))
        if not self._in_the_way:
            return next(filter(self.is_paired, ranked), None)
        self.session.store.fetch(self.main.url, *(each.head_sha for each in pulls))
        return next(filter(self._lifts_a_bound, ranked), None)

    def absorbing(self, pulls: Sequence[Pull], branch: Branch) -> Pull | None:
        """The oldest that holds all of lockstep's change, as commits or as content. A stranger's
        fork does not count, or anyone could close lockstep's pull requests."""
        store = self.session.store
        change = [each.sha for each in branch.commits if each.subject not in (PIN, RERUN)]
        trusted = [p for p in pulls if self.session.trusts(p) and p.head_sha != branch.tip]
        store.fetch(self.main.url, *(each.head_sha for each in trusted))
        for pull in sorted(trusted, key=lambda each: each.number) if change else ():
            # Two rollouts that hold the same change must not absorb each other.
            is_persons = not store.log("-1", pull.head_sha)[0].is_ours
            if store.is_ancestor(change[0], pull.head_sha) or (
                is_persons and store.contains(pull.head_sha, f"{change[-1]}^", change[0])
            ):
                return pull
        return None

    def is_paired(self, pull: Pull) -> bool:
        """By --pair, by `Depends-On:` on either side, or by the branch's name. A stranger can
        write their own side, so a fork has to be named."""
        proposals = [each for bump in self.bumps for each in bump.proposals]
        upstream = [each.pull for each in proposals if each.pull]
        if self.pair == pull.url or any(_names(each, pull) for each in upstream):
            return True
        return self.session.trusts(pull) and (
            any(_names(pull, each) for each in upstream)
            or pull.head_branch in (self.pair, *(each.branch for each in proposals))
        )

    def is_reverted(self, base: str, commit: str) -> bool:
        """Of the change from `base` to `commit`, which the default branch once had."""
        store, main = self.session.store, self.main.commit
        is_undone = store.contains(main, commit, base) and not store.contains(main, base, commit)
        return is_undone or bool(self.admitted_at(commit))

    def admitted_at(self, commit: str) -> set[Bound]:
        """Those of the bounds in the way that are lifted there."""
        projects = {p.path: p for p in self.main.at_commit(self.session.store, commit).projects}
        return {
            bound
            for bound in self._in_the_way
            if bound.path in projects
            and bound.dependency in projects[bound.path].compat
            and bound.version in projects[bound.path].bound(bound.dependency)
        }

    @property
    def _in_the_way(self) -> list[Bound]:
        return [bound for bound in self.plan.bounds if bound.new and not bound.admits]

    def _lifts_a_bound(self, pull: Pull) -> bool:
        store, paths = self.session.store, sorted({bound.path for bound in self._in_the_way})
        base = store.merge_base(self.main.commit, pull.head_sha)
        if not base or store.read(base, paths) == store.read(pull.head_sha, paths):
            return False
        return bool(self.admitted_at(pull.head_sha) - self.admitted_at(base))


def _names(pull: Pull, other: Pull) -> bool:
    return any(str(each).casefold() == other.url.casefold() for each in depends_on(pull.body))
