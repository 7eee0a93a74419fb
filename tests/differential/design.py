"""Draws an ecosystem from a seed: an upstream, its dependents, and changes to the upstream.

A *route* carries one number from the upstream through a chain of packages to a check in a
dependent's suite. A change plants at most one fault for each dependent, so that no fault can hide
behind another. Every choice is drawn on its own, except where Pkg cannot run the combination.
"""

import random
from dataclasses import dataclass, field
from enum import StrEnum

UP, SIBLING, LOW = "Up", "UpCore", "Low"  # Up depends on its sibling, and on Low from elsewhere
UPSTREAM = (UP, SIBLING, LOW)
RELEASED = "1.2.0"
ANY_VERSION = "1, 2"
# Which of the changes' versions each bound refuses.
REFUSED = {
    ANY_VERSION: (),
    "1": ("2.0.0",),
    "~1.2": ("1.3.0", "1.3.0-DEV", "2.0.0"),
    "=1.2.0": ("1.2.1", "1.3.0", "1.3.0-DEV", "2.0.0"),
}

# How a package holds a route's number. An eager holder computes it before any test asks.
EAGER = ("constant", "init", "build", "data file")
CACHES = ("scratch space", "home", "XDG cache", "temporary folder", "own folder")
HOLDERS = {"function": 5, "constant": 2, "init": 1, "build": 1.2, "extension": 1.2} | {
    "scratch space": 2,
    **dict.fromkeys(CACHES[1:], 0.7),
}
# What the suite does with the number. A gate runs fewer tests if it is wrong, and still passes.
GATES = ("if", "skip", "broken", "exit", "catch")
CHECKS = {"test": 9, "assert": 2, "loop length": 1} | dict.fromkeys(GATES, 0.9)
WORKERS = ("worker", "worker that hands back")
PROCESSES = {"main": 16, "module": 2, "task": 1, "child": 0.8, "child by path": 0.5} | (
    dict.fromkeys(WORKERS, 0.5)
)
# Harmless things that real suites do.
HABITS = (
    "runs git",
    "random count",
    "random branch",
    "random testset name",
    "version in testset name",
    "expects a first run",
    "leaves a read-only folder",
    "known broken tests",
    "alarming output",
    "lints its project",
    "preferences",
    "failing extension of the upstream",
)
# What is wrong with a dependent before any change. After a fatal trouble no test runs.
FATAL = ("cannot be installed", "cannot be loaded")
TROUBLES = ("failing test", "throwing test", "uncaught error", "exit code", "upstream bug", *FATAL)


class Truth(StrEnum):
    PASSES = "passes"
    FIXED = "fixed"
    BREAKS = "breaks"
    RUNS_LESS = "runs less"
    RED_BEFORE = "red before"
    REFUSED = "refused"  # by a bound that the ecosystem's maintainers cannot lift


@dataclass(frozen=True)
class Hop:
    package: str
    holder: str


@dataclass(frozen=True)
class Route:
    name: str
    hops: tuple[Hop, ...]
    process: str
    check: str
    own_testset: bool


@dataclass(frozen=True)
class Intermediate:
    name: str
    place: str
    bound: str

    @property
    def registered(self):
        return self.place in ("member", "outside", "sibling")

    @property
    def ours(self):
        return self.place not in ("outside", "outside by [sources]", "outside by manifest")


@dataclass(frozen=True)
class Dependent:
    name: str
    relation: str  # to the upstream: dependency, weak, test or indirect
    bound: str
    intermediate: Intermediate | None
    routes: tuple[Route, ...]
    quiet_hazard: str | None  # a way to break that Julia only logs
    test_project: str
    switch: str | None  # how the suite makes another project, which it then runs in
    switch_in_child: bool
    manifest: str | None
    pins_upstream: bool  # to its main, in [sources]
    folder: str
    project_file: str
    registered: bool
    outer_testset: bool
    habits: tuple[str, ...]
    trouble: str | None


@dataclass(frozen=True)
class Fault:
    kind: str
    route: Route | None = None


@dataclass(frozen=True)
class Change:
    name: str
    form: str  # branch, working tree or release
    version: str
    adds_dependency: bool
    faults: dict[str, Fault] = field(default_factory=dict)  # by dependent


@dataclass(frozen=True)
class Upstream:
    folder: str
    sibling: str | None  # how Up names the other package of its repository
    has_low: bool
    builds: bool


@dataclass(frozen=True)
class Ecosystem:
    seed: int
    julia: str
    number: int  # what each route carries; other seeds use the same names with another number
    upstream: Upstream
    dependents: tuple[Dependent, ...]
    changes: tuple[Change, ...]


def truth(dependent, change):
    """What the change does to the dependent, by construction."""
    fault, between = change.faults.get(dependent.name), dependent.intermediate
    if between and not between.ours and change.version in REFUSED[between.bound]:
        return Truth.REFUSED
    if fault is None or fault.kind == "deprecation":
        return Truth.RED_BEFORE if dependent.trouble else Truth.PASSES
    if fault.kind == "fix":
        return Truth.FIXED
    if fault.route and fault.route.check == "loop length":
        return Truth.PASSES
    return Truth.RUNS_LESS if fault.route and fault.route.check in GATES else Truth.BREAKS


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def pick(self, weights, *, without=()):
        allowed = [option for option in weights if option not in without]
        return self.choices(allowed, [weights[option] for option in allowed])[0]


def draw(seed, *, dependents=4, changes=4):
    dice = Dice(seed)
    julia = dice.pick({"1.12": 5, "1.10": 1})
    upstream = Upstream(
        folder=dice.pick({"": 5, "lib/Up": 1}),
        sibling=dice.pick({None: 4, "bound": 1, "exact bound": 1, "[sources]": 1, "workspace": 1}),
        has_low=julia != "1.10" and dice.chance(0.3),
        builds=dice.chance(0.12),
    )
    drawn = tuple(_dependent(dice, f"App{n + 1}", julia, upstream) for n in range(dependents))
    untried = {each.name: _faults(dice, each) for each in drawn}
    made = tuple(
        _change(dice, f"change{n + 1}", drawn, untried, may_release=n == changes - 1)
        for n in range(changes)
    )
    return Ecosystem(seed, julia, dice.randrange(1, 1000), upstream, drawn, made)


def _dependent(dice, name, julia, upstream):
    def on_this_julia(weights, *modern):
        """Julia 1.10 ignores [sources] and [workspace]."""
        return dice.pick(weights, without=modern if julia == "1.10" else ())

    trouble = dice.choice(TROUBLES) if dice.chance(0.22) else None
    relation = dice.pick({"dependency": 6, "weak": 2, "test": 1, "indirect": 1})
    between = None
    if relation == "indirect" or dice.chance(0.4):
        modern = ("member by [sources]", "outside by [sources]", "test helper")
        places = {"member": 2, "outside": 2, "sibling": 2, "outside by manifest": 1}
        place = on_this_julia(places | dict.fromkeys(modern, 1), *modern)
        bound = ANY_VERSION if trouble in FATAL else dice.pick({"1": 3, "~1.2": 1, ANY_VERSION: 2})
        between = Intermediate(f"{name}Mid", place, bound)
        # The manual says that lockstep does not look for dependents behind such a package.
        if relation == "indirect" and not (between.ours or between.registered):
            relation = "dependency"
    if relation == "indirect" and trouble == "upstream bug":
        trouble = "failing test"
    hazards = {None: 6, "extension of the upstream": 1}
    if relation == "dependency":
        hazards |= {"own extension": 1, "overwritten method": 1}
    elif relation == "weak":
        hazards |= {"own extension": 2, "extension that no test loads": 3}
    switch = None
    if (between is None or between.registered) and dice.chance(0.15):
        ways = {"workspace": 1, "[sources]": 1, "develop": 1, "temporary": 1}
        switch = on_this_julia(ways, "workspace", "[sources]")
    manifest = dice.pick({None: 8, "Manifest.toml": 1, "test/Manifest.toml": 1})
    test_project = on_this_julia({"extras": 2, "own project": 2, "workspace": 1}, "workspace")
    if between and between.place == "outside by manifest":
        manifest = "Manifest.toml"
    elif manifest == "test/Manifest.toml":
        test_project = "own project"
    habits = [habit for habit in HABITS if dice.chance(0.12)]
    return Dependent(
        name=name,
        relation=relation,
        bound=dice.pick({"1": 5, "~1.2": 1, "=1.2.0": 1, ANY_VERSION: 1}),
        intermediate=between,
        routes=tuple(
            _route(dice, name, f"{name.lower()}{letter}", relation, between, upstream)
            for letter in "ab"
        ),
        quiet_hazard=dice.pick(hazards),
        test_project=test_project,
        switch=switch,
        switch_in_child=bool(switch) and dice.chance(0.7),
        manifest=manifest,
        pins_upstream=julia != "1.10" and relation in ("dependency", "test") and dice.chance(0.15),
        folder=dice.pick({"": 6, f"packages/{name}": 1}),
        project_file=dice.pick({"Project.toml": 12, "JuliaProject.toml": 1}),
        registered=dice.chance(0.7),
        outer_testset=dice.chance(0.7),
        habits=tuple(each for each in habits if not (switch and each == "preferences")),
        trouble=trouble,
    )


def _route(dice, app, name, relation, between, upstream):
    starts = {(UP,): 3}
    if upstream.sibling:
        starts |= {(SIBLING,): 2, (SIBLING, UP): 2}
    if upstream.has_low:
        starts |= {(LOW, UP): 2}
    *inner, outer = dice.pick(starts)
    # An extension's trigger becomes a dependency of the next package, which all dependents share.
    barred = () if upstream.builds else ("build",)
    holders = HOLDERS | {"function": 10, "data file": 1}
    hops = [Hop(each, dice.pick(holders, without=(*barred, "extension"))) for each in inner]
    hops.append(Hop(outer, dice.pick(holders, without=(*barred, *["data file"] * len(inner)))))
    through = between and (relation == "indirect" or name.endswith("a") or dice.chance(0.5))
    is_helper = through and between.place == "test helper"
    if through:  # Pkg never builds a test dependency that is given by its path
        hops.append(Hop(between.name, dice.pick(HOLDERS, without=("build",) * is_helper)))
    if relation == "weak" and not through:
        hops.append(Hop(app, "extension"))
    elif (through or relation == "dependency") and not is_helper and dice.chance(0.8):
        # Pkg cannot build a package whose [sources] name a test dependency.
        has_helper = between is not None and between.place == "test helper"
        hops.append(Hop(app, dice.pick(HOLDERS, without=("build",) * has_helper)))
    process = dice.pick(PROCESSES)
    check = dice.pick(CHECKS, without=("exit",) * (process in WORKERS))
    return Route(name, tuple(hops), process, check, own_testset=dice.chance(0.7))


def _faults(dice, dependent):
    """One fault for each place that can break, in the order in which changes will plant them."""
    if dependent.trouble in FATAL:
        return []
    faults = [Fault("quiet")] if dependent.quiet_hazard else []
    faults += [Fault("fix")] if dependent.trouble == "upstream bug" else []
    for route in dependent.routes:
        fails = route.check in ("test", "assert")
        kinds = {"wrong number": 6}
        # An exception while the upstream loads would break every dependent at once.
        if not any(hop.holder in EAGER for hop in route.hops if hop.package in UPSTREAM):
            kinds["deprecation"] = 0.7
            kinds |= {"removed": 1, "throws": 1, "exits": 0.5} if fails else {}
        if fails or not dependent.trouble:
            faults.append(Fault(dice.pick(kinds), route))
    dice.shuffle(faults)
    return faults


def _change(dice, name, dependents, untried, *, may_release):
    form = dice.pick({"branch": 3, "working tree": 1, "release": 3 * may_release})
    versions = {RELEASED: 3, "1.2.1": 1, "1.3.0": 2, "1.3.0-DEV": 1, "2.0.0": 3}
    version = dice.pick(versions, without=(RELEASED, "1.3.0-DEV") if form == "release" else ())

    def can_plant(fault, dependent):
        if fault.route:  # only [sources] can choose another Low, and a release's are ignored
            return form != "release" or fault.route.hops[0].package != LOW
        if fault.kind == "quiet" and dependent.quiet_hazard == "extension that no test loads":
            return version in REFUSED[dependent.bound]  # only a lifted bound has to be proven
        return True

    faults = {}
    for each in dependents:
        fault = next((fault for fault in untried[each.name] if can_plant(fault, each)), None)
        if fault and dice.chance(0.7):
            untried[each.name].remove(fault)
            faults[each.name] = fault
    return Change(name, form, version, dice.chance(0.15), faults)
