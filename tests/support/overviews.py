"""A made-up ecosystem of any size in the middle of a rollout, as the status page is given it."""

import random

from lockstep.ecosystem.manifest import Manifest, Repo
from lockstep.journal.rollouts import Row, Started, State
from lockstep.journal.watch import MainTested
from lockstep.judge.benchmarks import Comparison
from lockstep.judge.finding import Finding
from lockstep.judge.verdict import Verdict
from lockstep.reverse_ci.outcome import Outcome, Report
from lockstep.rollout.snapshot import Upstream
from lockstep.rollout.status import RolloutStatus
from lockstep.scheduler.results import Spending
from lockstep.status.diagram import Arrow, Dependency, Diagram, DiagramNode
from lockstep.status.overview import Overview

NOW, HOUR = 1_798_200_000, 3600
FIRST = ["ToyCompiler.jl", "ToyCUDA.jl", "ToyROCm.jl", "ToyMetal.jl", "ToyApp.jl"]
FIELDS = ["Ocean", "Sparse", "Lattice", "MolecularDynamics", "Ray", "Fourier", "Tensor", "Plasma"]
KINDS = ["Kernels", "Solvers", "Models", "Tools", "Core", "Arrays", "IO", "Plots", "Base", "Sim"]
KINDS += ["Benchmarks", "Adjoints"]


def url(name):
    return f"https://example.invalid/toy/{name}"


def timing(name, old, new, chance):
    before, after = (tuple(level * chance.gauss(1, 0.04) for _ in range(7)) for level in (old, new))
    verdict = "slower" if new > old else "faster" if new < old else "same"
    fields = {"name": name, "unit": "s", "verdict": verdict, "ratio": new / old, "reason": ""}
    return Comparison(**fields, before=before, after=after)


def overview(size):
    """The overview and its diagram."""
    chance = random.Random(size)
    names = [*FIRST, *(f"{field}{kind}.jl" for kind in KINDS for field in FIELDS)][:size]
    waves = {name: 3 if at < 70 else 4 for at, name in enumerate(names)}
    waves |= dict.fromkeys(names[1:4], 2)
    needs = dict.fromkeys(names[1:4], names[:1]) | {names[4]: names[1:4]}
    for name in names[5:]:
        needs[name] = chance.sample(names[1:4] if waves[name] == 3 else names[4:70], 2)

    pull = f"{url('ToyROCm.jl')}/pull/212"
    said = {
        State.CONFIRMED: ("4f1c9e2 is green with ToyCompiler 2.0.0.", ""),
        State.NEEDS_ADAPTATION: (
            "ToyROCm gpu (Julia 1.12) is regressed.",
            f"Push the adaptation to {pull}.",
        ),
        State.READY: (
            "It passes with the released upstream.",
            "Merge it, then run `lockstep sync`.",
        ),
        State.AWAITING_MERGE: ("It waits for ToyROCm 1.3.1.", f"Merge {pull}."),
        State.TESTING: ("Reverse CI has 1 of 2 answers.", ""),
    }
    states = dict(zip(names[1:5], said, strict=False))
    states |= {name: chance.choices(list(said), [30, 2, 10, 40, 8])[0] for name in names[5:]}
    rows = [
        Row(
            repo=name,
            wave=waves[name],
            state=state,
            reason=said[state][0],
            next=said[state][1],
            pull=f"{url(name)}/pull/{210 + at}",
        )
        for at, (name, state) in enumerate(states.items(), 1)
    ]
    levels = [("latency/first kernel", 2.2, 5.7), ("reduce/Float32/1d", 41e-6, 56e-6)]
    levels += [("kernel/launch", 2.1e-6, 1.4e-6), ("array/copy", 1e-3, 1e-3)]
    timings = tuple(timing(*each, chance) for each in levels)

    def outcome(row):
        gpu = {State.NEEDS_ADAPTATION: Verdict.REGRESSED, State.TESTING: None}
        package = row.repo.removesuffix(".jl")
        findings = [
            Finding(row.repo, package, "load", "1.12", verdict=Verdict.NEEDS_BUMP),
            Finding(
                row.repo,
                package,
                "gpu",
                "1.12",
                verdict=gpu.get(row.state, Verdict.ADAPTED),
                timings=timings * (row.repo == "ToyCUDA.jl"),
            ),
        ]
        return Outcome(None, tuple(findings))

    def started(name, title, hours_ago):
        return Started(time=NOW - hours_ago * HOUR, rollout=name, title=title, upstreams=())

    statuses = [
        RolloutStatus(started("toyllvm-2", "ToyLLVM_jll 2", 900), tuple(rows[:3]), "confirmed"),
        RolloutStatus(
            started("toycompiler-2", "ToyCompiler 2", 50),
            tuple(rows),
            upstreams=(Upstream("ToyCompiler", "2.0.0", "released"),),
            issue=f"{url('control')}/issues/14",
            report=Report(None, {row.repo: outcome(row) for row in rows}, Spending(), ()),
        ),
    ]
    tested = {}
    for at, name in enumerate(names):
        when, is_red = NOW - chance.randrange(90 * HOUR), at % 37 == 36
        reason = "Its tests fail since ToyMetal 1.4.0." if is_red else ""
        commit = f"{chance.getrandbits(160):040x}"
        tested[name] = MainTested(commit, when, not is_red, reason, when - is_red * 200 * HOUR)
    del tested["ToyApp.jl"]
    manifest = Manifest(name="toygpu", repos={name: Repo(url=url(name)) for name in names})
    view = Overview(manifest, NOW, statuses, tested, stale=None)

    def arrow(source, target):
        admits = target != names[0] or states[source].is_final
        need = Dependency("Project.toml", target.removesuffix(".jl"), "run", "1.4", admits)
        return Arrow(source, target, (need,))

    arrows = tuple(arrow(source, target) for source in needs for target in needs[source])
    nodes = tuple(DiagramNode(name, "current", "good") for name in sorted(names))
    return view, view.coloured(Diagram(manifest.name, nodes, arrows))
