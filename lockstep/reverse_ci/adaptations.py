"""The adapted code that there is to try for a dependent, most trusted first."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lockstep.adapt.adaptation import Adaptation, Crossing
from lockstep.adapt.manual import by_branch, by_patch
from lockstep.adapt.mining.apply import SiblingCode, by_mining, migration_file
from lockstep.adapt.porting.apply import by_porting
from lockstep.adapt.porting.words import translated
from lockstep.adapt.rules.apply import by_deprecations, by_rules
from lockstep.adapt.uses import Use, not_compared, uses_of_changes
from lockstep.ecosystem.bump import Bump
from lockstep.ecosystem.repository import Repository
from lockstep.errors import BadInput, LockstepError, Unavailable
from lockstep.forge.address import PullAddress, locate, pull_address, same_repository
from lockstep.job.document import Thrown
from lockstep.julia.compat import ANY, Compat
from lockstep.julia.version import Version
from lockstep.plan.plan import Plan
from lockstep.reverse_ci.change import Change
from lockstep.session.session import Session

log = logging.getLogger(__name__)

Chain = tuple[Adaptation, ...]  # each builds on the one before, and becomes a commit

_DEPENDS_ON = re.compile(r"^[ \t]*Depends[- ]On:[ \t]*<?(\S+?)>?\.?[ \t\r]*$", re.I | re.MULTILINE)


def depends_on(description: str) -> list[PullAddress]:
    return [found for url in _DEPENDS_ON.findall(description) if (found := pull_address(url))]


@dataclass
class AdaptationSources:
    session: Session
    bumps: Sequence[Bump]
    repo: Repository
    pair: str | None = None  # a branch, URL#REV, pull request or patch file that a person named
    strict: bool = False  # raise where a source cannot be used, instead of going on to the next
    rejected: list[str] = field(default_factory=list)  # why a source could not be used

    def named(self) -> Chain | None:
        """What a person asked for. If it cannot be used, that is their error to hear of."""
        store, remote = self.session.store, self.repo.remote
        if not self.pair:
            return self._declared()
        if address := pull_address(self.pair):
            found = self._from_pull(address)
        elif Path(self.pair).is_file():
            found = by_patch(store, self.repo.tree, Path(self.pair))
        elif remote:
            url, _, rev = self.pair.rpartition("#")
            remote = store.remote(locate(url, Path.cwd())) if url else remote
            found = self._from_commit(store.find(remote, rev), f"the branch {self.pair}")
        else:
            raise BadInput(
                f"{self.pair} is not a patch file, and {self.repo.name} has no branches."
            )
        return (found,) if found else None

    def paired(self) -> list[Chain]:
        """Branches that have the name of an upstream's."""
        remote, chains = self.repo.remote, []
        names = (proposal.branch for bump in self.bumps for proposal in bump.proposals)
        for name in dict.fromkeys(filter(None, names)):
            if remote and name in remote.branches and name != remote.default_branch:
                commit = self.session.store.find(remote, name)
                chains.append(self._extend((), self._from_commit, commit, f"the branch {name}"))
        return [chain for chain in chains if chain]

    def by_people(self) -> list[Chain]:
        return [*filter(None, [self.named()]), *self.paired()]

    def written(self) -> Iterator[Chain]:
        """What somebody wrote for this bump: code, rules, and rules on top of that code."""
        yield from (people := self.by_people())
        for start in [(), *people]:
            yield from self.by_rules(start)

    def by_rules(self, start: Chain) -> Iterator[Chain]:
        """The upstream's migration rules; then its deprecations on top."""
        chain = start
        for source in (by_rules, by_deprecations):
            if (longer := self._by(source, chain)) != chain:
                yield (chain := longer)

    def mined(self, sibling: SiblingCode | None = None) -> Iterator[Chain]:
        """The written rules; then the deprecations and the mined rules together."""
        start = self._by(by_rules, ())
        covered = frozenset().union(*(each.covered for each in start))
        if (chain := self._by(by_mining, start, covered, sibling)) != start:
            yield chain

    def ported(self, sibling: Change) -> Iterator[Chain]:
        """A sibling's fix on top of all the rules; then without the mined ones."""
        store, main = self.session.store, sibling.main
        words = [self.session.manifest.repos[each.name].words for each in (main, self.repo)]
        fix = (main.name, main.tree, sibling.adaptations[-1].tree, words[0], words[1])
        *_, written = (), *self.by_rules(())
        for start in [*self.mined(translated(store, *fix)), written]:
            yield self._extend(
                start, by_porting, store, self.tip(start), *fix, self.rejected.append
            )

    def uses(self, chain: Chain, errors: Sequence[Thrown] = ()) -> tuple[Use, ...]:
        """What is left for a person once `chain` is applied. `errors` are those of its tests."""
        trees = {self.repo.name: self.tip(chain)}
        edits = [each for adaptation in chain for each in adaptation.citations]
        try:
            found = uses_of_changes(self.session.store, trees, self.crossings, edits, errors)
        except LockstepError as error:
            if self.strict:
                raise
            self.rejected.append(f"The uses of changed names could not be listed: {error}")
            return ()
        return tuple(found.get(self.repo.name, ()))

    def tip(self, chain: Chain) -> str:
        return chain[-1].tree if chain else self.repo.tree

    def _by(self, source: Callable[..., Adaptation | None], chain: Chain, *more: object) -> Chain:
        given = (self.session.store, self.tip(chain), self.crossings, *more, self.rejected.append)
        return self._extend(chain, source, *given)

    @cached_property
    def crossings(self) -> list[Crossing]:
        return [found for bump in self.bumps if (found := self._crossing(bump))]

    def _crossing(self, bump: Bump) -> Crossing | None:
        admitted = ANY
        for project in self.repo.packages:
            if project.listed.get(bump.name) == bump.uuid:
                admitted &= project.bound(bump.name)
        old = bump.previous if bump.previous and bump.previous.version in admitted else None
        old = old or self._newest_before(bump, admitted)
        if admitted != ANY and admitted and admitted.floor >= bump.version.plain and not old:
            return None  # it has crossed already, and its code must not be rewritten twice
        floor = admitted.floor if admitted else None
        return crossing_of(self.session, bump, old, floor)

    def _newest_before(self, bump: Bump, admitted: Compat) -> Bump | None:
        package = self.session.registries.package(bump.uuid)
        releases = package.releases if package else ()
        fitting = [r for r in releases if r.version < bump.version and r.version in admitted]
        return Bump.of_release(fitting[-1]) if fitting else None

    def _declared(self) -> Chain | None:
        """A pull request that `Depends-On:` ties to an upstream's, from either side."""
        github, url = self.session.github, self.repo.url
        upstream = [p.pull for bump in self.bumps for p in bump.proposals if p.pull]
        if not (upstream and github.hosts(url)):
            return None
        named = [
            a for pull in upstream for a in depends_on(pull.body) if same_repository(a.repo, url)
        ]
        theirs = {pull.url.casefold() for pull in upstream}
        # Anyone can open a pull request from a fork, so there the upstream has to name it.
        named = named or [
            PullAddress(url, pull.number)
            for pull in self.session.pulls(url)
            if same_repository(pull.head_repo, url)
            and any(str(each).casefold() in theirs for each in depends_on(pull.body))
        ]
        if named and not self.session.trusts(self.session.pull(named[0])):
            self.rejected.append(f"{named[0]} is from a fork, and nobody approved its commit.")
            return None
        found = self._from_pull(named[0]) if named else None
        return (found,) if found else None

    def _from_pull(self, address: PullAddress) -> Adaptation | None:
        pull = self.session.pull(address)
        if pull.state != "open":
            return None
        self.session.store.fetch(pull.repo, pull.head_sha)
        return self._from_commit(pull.head_sha, pull.url)

    def _from_commit(self, commit: str, origin: str) -> Adaptation | None:
        return by_branch(self.session.store, self.repo.commit, commit, origin)

    def _extend(
        self, chain: Chain, source: Callable[..., Adaptation | None], *args: object
    ) -> Chain:
        try:
            found = source(*args)
        except LockstepError as error:
            if self.strict:
                raise
            self.rejected.append(str(error))
            return chain
        return (*chain, found) if found else chain


def crossing_of(session: Session, bump: Bump, old: Bump | None, floor: Version | None) -> Crossing:
    """`floor` stands in for the old version where no such release is known."""
    home = session.ecosystem.homes.get(bump.uuid)
    monorepo = home.repo.tree if home and home.project.folder else None
    return Crossing(
        name=bump.name,
        uuid=bump.uuid,
        old_version=old.version if old else floor,
        new_version=bump.version,
        old_tree=_source_tree(session, old) if old else None,
        new_tree=_source_tree(session, bump),
        new_root=bump.source.tree if bump.source else monorepo,
        migrations=session.manifest.migrations.get(bump.name, ()),
    )


def _source_tree(session: Session, bump: Bump) -> str | None:
    """A release's source is looked for in the history of its repository."""
    store, package = session.store, session.registries.package(bump.uuid)
    if bump.source:
        return store.tree(bump.source.tree, bump.project.folder)
    if not (bump.release and (tree := bump.release.tree)):
        return None
    if not store.has(tree) and package and package.repo:
        session.fetch_history(package.repo)
    return tree if store.has(tree) else None


def mined_migration(session: Session, spec: str) -> str:
    """For `lockstep rules`: from the bump's baseline to the bump."""
    first, *others = session.bumps([spec])
    if others:
        raise BadInput(
            f"{spec} moves several packages.",
            f"Name one, as {first.name}=URL#REV or {first.name}=PATH.",
        )
    crossing = crossing_of(session, first, first.previous, None)
    for problem in not_compared([crossing]):
        raise Unavailable(problem, f"Name a branch of its repository, as {first.name}=URL#REV.")
    return migration_file(session.store, crossing)


def read_pairs(session: Session, pairs: Sequence[str]) -> Mapping[str, str]:
    """From `REPO=BRANCH` and `REPO=PATCH`, as the command line has them."""
    found = {}
    for pair in pairs:
        name, _, code = pair.partition("=")
        if not code:
            raise BadInput(
                f"--pair {pair} names no code.", "Write it as REPO=BRANCH or REPO=PATCH."
            )
        found[session.ecosystem.repo_named(name)] = _absolute(code)
    return found


def _absolute(code: str) -> str:
    """The journal keeps it, and a later pass may run in another folder."""
    if Path(code).is_file():
        return str(Path(code).resolve())
    place, _, rev = code.rpartition("#")
    return f"{locate(place, Path.cwd())}#{rev}" if place and not pull_address(code) else code


def uses_in(session: Session, plan: Plan) -> dict[str, list[Use]]:
    """Where each dependent uses what an unreleased candidate removes or changes."""
    candidates = [bump for bump in plan.bumps if bump.source and bump.previous]
    repos = [each.subjects[0].subject.repo for each in plan.repos if each.subjects]
    by_crossings: dict[tuple[str | None, ...], tuple[list[Crossing], dict[str, str]]] = {}
    for repo in repos if candidates else ():
        crossings = AdaptationSources(session, candidates, repo).crossings
        key = tuple(tree for each in crossings for tree in (each.old_tree, each.new_tree))
        by_crossings.setdefault(key, (crossings, {}))[1][repo.name] = repo.tree
    found: dict[str, list[Use]] = {}
    try:
        for crossings, trees in by_crossings.values():
            for note in not_compared(crossings):
                log.warning("%s", note)
            found |= uses_of_changes(session.store, trees, crossings)
    except LockstepError as error:
        log.warning("The uses of changed names could not be listed: %s", error)
    return found
