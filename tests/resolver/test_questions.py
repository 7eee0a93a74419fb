import itertools
import subprocess
import sys

import pytest

from lockstep import Compat, Version
from lockstep.julia.registry.registries import Registries
from lockstep.julia.release import Requirement
from lockstep.resolver.dependents import Fit, Impact, all_dependents
from lockstep.resolver.resolver import Resolver, Solution
from tests.support.registries import random_question, releases, write_registry
from tests.support.world import lockstep

TABLE = {
    "Core 1": {},
    "Ready 1": {"Core": "1, 2"},
    "Mid 1": {"Core": "1"},
    "App 0.1": {},
    "App 1": {"Mid": "1", "Ready": "1"},
    "Both 1": {"Mid": "1", "Core": "1"},
    "Extension 1": {"Core?": "1"},
    "Bystander 1": {"Extension": "1"},
    "Dodger 0.1": {},
    "Dodger 1": {"Core": "1"},
    "Lucky 1": {"Dodger": None},
    "Stale 1": {"Core": "1", "julia": "0.7"},
}


@pytest.fixture
def ask(tmp_path):
    folder = write_registry(tmp_path / "registry", releases(TABLE))
    return lambda *args: lockstep(*args, "--registry", folder)


def test_direct_dependents(ask):
    found = ask("dependents", "Core.jl@v2", "--json").json["dependents"]
    assert {each["name"]: (each["weak"], each["admits"]) for each in found} == {
        **dict.fromkeys(["Both", "Dodger", "Mid", "Stale"], (False, False)),
        "Extension": (True, False),
        "Ready": (False, True),
    }
    assert 'Admit 2.0.0 (1)\n  Ready  1.0.0  "1 - 2"\n' in ask("dependents", "Core@2").out


def test_transitive_dependents_are_sorted_by_what_really_installs(ask):
    answer = ask("dependents", "Core@2", "--transitive", "--json").json
    assert {each["name"]: each["status"] for each in answer["dependents"]} == {
        **dict.fromkeys(["App", "Both", "Dodger", "Extension", "Mid"], "blocked"),
        "Lucky": "downgrades",
        "Ready": "installs",
        "Stale": "already-broken",
    }
    assert answer["blockers"][0] == {"package": "Mid", "holds_back": 3, "alone": 2}
    shown = ask("dependents", "Core@2", "--transitive").out
    assert "by its own bound and Mid" in shown
    assert shown.endswith(
        "2 installable (1 through older versions), 5 blocked, 1 already broken.\n"
    )


def test_why_gives_each_bound_with_its_chain(ask):
    assert ask("why", "Core@2", "--for", "App").out.splitlines() == [
        "Core 2.0.0 is not released; it is taken to need what 1.0.0 needs.",
        "App 1.0.0 does not install with Core 2.0.0 on Julia 1.12.5. Lift 1 bound:",
        '  Mid 1.0.0 needs Core "1", but Core is at 2.0.0.',
        "    App → Mid → Core",
    ]
    assert ask("why", "Core@2", "--for", "App@0.1", "--json").json["blockers"] == []
    assert "nor without it. Lift 2 bounds" in ask("why", "Core@2", "--for", "Stale").out


def test_resolve_exits_1_on_a_conflict(ask):
    run = ask("resolve", "Mid", "LinearAlgebra@~1.10", "--julia", "1.10", "--json")
    assert (run.code, run.json["versions"]) == (0, {"Core": "1.0.0", "Mid": "1.0.0"})
    run = ask("resolve", "Mid", "Stale", "--json")
    assert (run.code, run.json["satisfiable"], len(run.json["conflict"])) == (1, False, 2)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("dependents Coer", "Did you mean Core?"),
        ("dependents Core@two", "Core@1.2.3"),
        ("dependents Stale --transitive", "itself does not install"),
        ("resolve Core@>1", "[compat] entry"),
        ("why Core --for App@9", "not registered"),
    ],
)
def test_bad_input(ask, question, message):
    run = ask(*question.split())
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_a_question_imports_nothing_heavy(ask, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "lockstep", "resolve", "App"]
    done = subprocess.run([*command, "--registry", tmp_path / "registry"], capture_output=True)
    assert b"lockstep.resolver.search" in done.stderr
    assert not [each for each in (b"pydantic", b"networkx", b"requests") if each in done.stderr]
    assert b"asyncio" not in done.stderr


@pytest.mark.slow
def test_shared_answers_are_those_of_one_resolution_each(tmp_path):
    julia, seen = Version(1, 12, 5), set()
    listed = [each for seed in range(100) for each in random_question(seed, f"P{seed}")[0]]
    registries = Registries.open([write_registry(tmp_path, listed)])
    for known, version in itertools.product(listed[::4], [None, Version(4)]):
        bump = known._replace(version=version or known.version, yanked=False)
        impact, present = Impact(registries, julia, bump), Requirement(bump.name, bump.uuid)
        for each, _ in all_dependents(registries, bump.uuid):
            pinned = Requirement(each.name, each.uuid, Compat.exactly(each.version))
            after = Resolver(registries, julia, [bump]).solve([pinned, present])
            before = Resolver(registries, julia).solve([pinned])
            seen.add((outcome := impact.outcome(each)).fit)
            assert outcome.installable == isinstance(after, Solution)
            if not outcome.installable:
                assert (outcome.fit == Fit.BLOCKED) == isinstance(before, Solution)
                assert impact.closely(each).blockers
    assert seen == set(Fit)
