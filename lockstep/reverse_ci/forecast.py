"""The jobs that reverse CI will ask of each runner if everything passes, known without any."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from lockstep.ecosystem.manifest import Manifest
from lockstep.english import count
from lockstep.errors import BadInput
from lockstep.plan.plan import Plan
from lockstep.render.terminal import table
from lockstep.reverse_ci.matrix import Cell, cells_of
from lockstep.scheduler.durations import last_seconds


@dataclass
class Load:
    """On one runner."""

    runner: str
    candidates: int = 0  # on every push
    baselines: int = 0  # until they are stored
    baselines_on_failure: int = 0
    on_gpu: int = 0  # of the candidates
    timed: int = 0  # the candidates that have been seen to pass
    minutes: float = 0  # that those took


def forecast(plan: Plan) -> list[Load]:
    manifest, loads = plan.ecosystem.manifest, dict[str, Load]()
    for cell in _cells(plan, manifest):
        suite = cell.suite
        name = (cell.launches and suite.launch_on) or suite.runner
        load = loads.setdefault(name, Load(name))
        load.candidates += 1
        load.on_gpu += cell.on_gpu
        if suite.baseline == "on-failure":
            load.baselines_on_failure += 1
        elif not suite.benchmarks:  # which time both sides in one job
            load.baselines += 1
        args = () if cell.launches else suite.args
        if (seconds := last_seconds(cell.label, args, manifest.runner(name))) is not None:
            load.timed += 1
            load.minutes += seconds / 60
    return [loads[name] for name in sorted(loads)]


def _cells(plan: Plan, manifest: Manifest) -> Iterator[Cell]:
    for repo in (each for each in plan.repos if each.name in manifest.repos):
        with suppress(BadInput):  # a suite that does not fit its repository gets no job
            yield from [each for each in cells_of(repo, manifest) if not each.lacks_probe(manifest)]


def terminal(loads: list[Load]) -> list[str]:
    return table([[each.runner, _jobs(each), _baselines(each), _minutes(each)] for each in loads])


def as_json(loads: list[Load]) -> list[dict[str, Any]]:
    return list(map(asdict, loads))


def _jobs(load: Load) -> str:
    return (
        f"{count(load.candidates, 'GPU job' if load.on_gpu == load.candidates else 'job')} a push"
    )


def _baselines(load: Load) -> str:
    kinds = {"once": load.baselines, "only on a failure": load.baselines_on_failure}
    return ", ".join(f"{count(n, 'baseline')} {when}" for when, n in kinds.items() if n)


def _minutes(load: Load) -> str:
    if not load.timed:
        return ""
    which = "a push" if load.timed == load.candidates else f"for the {load.timed} seen so far"
    return f"{load.minutes:,.1f} min {which}"
