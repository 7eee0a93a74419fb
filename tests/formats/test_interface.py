"""What programs may rely on: the options and the JSON keys of a release stay in every later one.

To add a release's new ones, run this with UPDATE_SAMPLES=1. That never removes any.
"""

import json
import os
from pathlib import Path

import pytest

from tests.manual.shown import commands
from tests.support.scenes import OLD, chain, release
from tests.support.world import write

HERE = Path(__file__).parent
BENCHMARKS = json.dumps([{"name": "launch", "value": 1.5, "unit": "ms"}])
INSTALL = "https://git.test/lockstep#v1"


def assert_kept(sample, now):
    path = HERE / sample
    if os.environ.get("UPDATE_SAMPLES"):
        lines = sorted({*path.read_text().splitlines(), *now})
        path.write_text("".join(f"{line}\n" for line in lines))
    kept = set(path.read_text().splitlines())
    assert kept and sorted(kept - now) == []


def leaves(value, path):
    """Each key that is in use, with the type of its value."""
    if isinstance(value, dict):
        for key, held in value.items():
            yield from leaves(held, f"{path}.{key}")
    elif isinstance(value, list):
        yield f"{path}[]"
        for held in value:
            yield from leaves(held, f"{path}[]")
    else:
        yield f"{path} {json_type(value)}"


def json_type(value):
    return {type(None): "null", bool: "boolean", str: "string"}.get(type(value), "number")


def test_the_options_of_release_1():
    now = {
        f"{name} {spelling}"
        for name, command in commands().items()
        for parameter in command.params
        for spelling in parameter.opts
        if spelling.startswith("-") and not parameter.hidden
    }
    assert_kept("options-1.txt", now | set(commands()))


def history_with_a_slow_run():
    rows = (
        [{"name": f"r{n}", "value": each, "unit": "s"} for n in range(10)] for each in [1] * 5 + [2]
    )
    runs = [{"commit": {"id": str(at)}, "benches": each} for at, each in enumerate(rows)]
    return f"window.BENCHMARK_DATA = {json.dumps({'entries': {'GPU': runs}})}"


@pytest.mark.slow
def test_the_json_of_schema_1(world, pretend, github):
    chain(world)
    write(world.root, {"results.json": BENCHMARKS, "slow.js": history_with_a_slow_run()})
    now = set()

    def ask(command, *args):
        document = pretend.run(world, *command.split(), *args, "--json").json
        assert document["schema"] == 1
        now.update(leaves(document, f"{command}: "))

    ask("watch")
    broken = release(world, "1.1.0")
    ask("bisect", "Mid")
    ask("test", broken)
    ask("test", broken, "--released", "--no-sandbox")
    ask("watch")
    major = release(world, "2.0.0", OLD)
    for command in ("plan", "graph", "start"):
        ask(command, major)
    ask("sync")
    ask("status")
    ask("cancel", "base1-2")
    ask("pipeline", major, "--format", "actions", "--install", INSTALL)
    ask("dependents", major)
    ask("dependents", major, "--transitive")
    ask("why", major, "--for", "App")
    ask("resolve", "App")
    ask("resolve", "App", major)
    ask("bench compare", "results.json", "--baseline", "results.json")
    ask("bench compare", "slow.js", "--history", "slow.js")
    ask("doctor")
    ask("init", "Base1", "--registry", "registry", "--in", "repos")
    ask("adapt", major, "--in", "repos/App.jl", "--dry-run")
    ask("edit", major, "--in", "repos/App.jl")
    upstream = github.host(world, "Base1.jl")
    upstream.commit({"README.md": "Base1"}, branch="next")
    ask("bot", upstream.open_pull("next").url)
    asked = {line.partition(":")[0] for line in now}
    takers = {name for name, each in commands().items() if "as_json" in _names(each)}
    assert {f"lockstep {each}" for each in asked} == takers
    assert_kept("json-1.txt", now)


def _names(command):
    return [parameter.name for parameter in command.params]
