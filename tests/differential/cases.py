"""A case is one dependent under one change. Here its truth is set beside lockstep's verdict."""

from dataclasses import dataclass

from tests.differential import plain_pkg
from tests.differential.design import Truth, truth
from tests.differential.interpreter import interpreting_julia
from tests.differential.repositories import Repositories

PASSING = ("green", "fixed", "needs-bump", "adapted", "not-applicable")
BLAMING = ("regressed", "blocked")
_RIGHT = {
    Truth.PASSES: ("green", "needs-bump"),
    Truth.FIXED: ("fixed", "needs-bump"),
    Truth.BREAKS: ("regressed",),
    Truth.RUNS_LESS: ("not-exercised",),
    Truth.RED_BEFORE: ("already-red",),
    Truth.REFUSED: ("blocked",),
}


@dataclass(frozen=True)
class Answer:
    verdict: str  # "none" where lockstep left the dependent out
    reason: str
    logs: tuple[str, ...]


def grade(expected, verdict):
    """`inexact` is a verdict that is not the right one, but passes no break and blames no one."""
    if verdict in _RIGHT[expected]:
        return "right"
    if verdict in (*PASSING, "none") and expected not in (Truth.PASSES, Truth.FIXED):
        return "false green"
    if verdict == "already-red" and expected == Truth.BREAKS:
        return "false green"  # with --accept, it exits 0
    if verdict in BLAMING and expected not in (Truth.BREAKS, Truth.REFUSED):
        return "false red"
    return "inexact"


def truths(ecosystem):
    """By construction, for each pair of a change's name and a dependent's."""
    return {
        (change.name, dependent.name): truth(dependent, change)
        for change in ecosystem.changes
        for dependent in ecosystem.dependents
    }


def ask_plain_pkg(ecosystem, folder):
    """The same table, from runs of plain Pkg. Their logs stay in `folder`."""
    julia = interpreting_julia(ecosystem.julia)

    def runs(title, change):
        world = Repositories(folder / title, ecosystem, change, released=True).world
        return {
            each.name: plain_pkg.run(julia, world, each, folder / f"{title}-{each.name}.txt")
            for each in ecosystem.dependents
        }

    before = runs("before", None)
    return {
        (change.name, name): plain_pkg.observed_truth(before[name], after)
        for change in ecosystem.changes
        for name, after in runs(change.name, change).items()
    }


def ask_lockstep(ecosystem, folder):
    """Yields each change's name, a dependent's, and the answer, as they come."""
    repositories = Repositories(folder, ecosystem)
    options = [f"--only={each.name}.jl" for each in ecosystem.dependents]
    options += [f"--julia={interpreting_julia(ecosystem.julia).executable}", "--json"]
    for change in ecosystem.changes:
        run = repositories.world.run("test", *repositories.propose(change), *options)
        (folder / f"{change.name}.json").write_text(run.out)
        results = {result["package"]: result for result in run.json["results"]}
        for dependent in ecosystem.dependents:
            yield change.name, dependent.name, _answer(results.get(dependent.name), run)


def _answer(result, run):
    if result is None:
        return Answer("none", f"{run.json['summary']} {run.json['errors']}", ())
    logs = tuple(result[side]["log"] for side in ("baseline", "candidate") if result[side])
    return Answer(result["verdict"], result["reason"], logs)
