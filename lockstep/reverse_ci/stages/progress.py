"""What was asked of a run of reverse CI, and how far each repository has come."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lockstep.judge.finding import Finding
from lockstep.plan.plan import Plan
from lockstep.reverse_ci.adaptations import AdaptationSources, Chain
from lockstep.reverse_ci.change import Change
from lockstep.reverse_ci.compare import Comparer
from lockstep.reverse_ci.matrix import EVERYTHING, Selection
from lockstep.reverse_ci.outcome import Outcome
from lockstep.scheduler.results import ResultStore
from lockstep.session.session import Session


@dataclass(frozen=True)
class RunOptions:
    pairs: Mapping[str, str] = field(default_factory=dict)  # see AdaptationSources.pair
    # Code that is someone else's to change, such as an adopted pull request. Only it is tested.
    given: Mapping[str, Chain] = field(default_factory=dict)
    kept: Mapping[str, Chain] = field(default_factory=dict)  # what an earlier sync pushed
    only: Collection[str] | None = None  # repositories
    cells: Selection = EVERYTHING
    gpu: bool = True
    # Of a repository with nothing to change, ask only whether it is green, not whether it was.
    confirming: bool = False
    proposed: Collection[str] = ()  # once merged, these are run anew, even on the very same tree
    spares_baselines: bool = False  # run one only where its candidate does not pass
    may_merge: bool = False  # where a repository opted in, so its passes need their baselines
    commands: bool = True  # whether the manifest's adapter may be run


class Progress:
    """The only state that repositories share. Each writes only its own entries."""

    def __init__(
        self, session: Session, plan: Plan, result_store: ResultStore, options: RunOptions
    ) -> None:
        self.session, self.plan, self.options = session, plan, options
        self.result_store, self.comparer = result_store, Comparer(session, plan, result_store)
        self.repos = {each.name: each for each in plan.repos if each.name in plan.ecosystem.repos}
        # With bounds lifted, and no code adapted but what was given.
        self.lifted = {name: self.change(name, options.given.get(name, ())) for name in self.repos}
        self.sources = {
            name: AdaptationSources(
                session, plan.bumps, plan.ecosystem.repos[name], options.pairs.get(name)
            )
            for name in self.repos
        }
        self.outcomes = {
            name: Outcome(self.lifted[name], ())
            for name in self.repos
            if name in session.manifest.repos and (options.only is None or name in options.only)
        }
        # For each repository that is through with people's work and rules, what of them passed.
        self.fixes: dict[str, Change | None] = {}

    def change(self, name: str, chain: Chain) -> Change:
        main = self.plan.ecosystem.repos[name]
        return Change.of(self.session.store, main, self.repos[name].edits, chain)

    def show(self, name: str, findings: Sequence[Finding]) -> None:
        self.outcomes[name] = replace(self.outcomes[name], findings=tuple(findings))

    def only_confirms(self, change: Change) -> bool:
        return self.options.confirming and change.is_empty

    def may_adapt(self, name: str) -> bool:
        return name not in self.options.given and not self.is_upstream(name)

    def is_upstream(self, name: str) -> bool:
        return any(bump.source and bump.source.name == name for bump in self.plan.bumps)
