"""A few generated ecosystems. `make fuzz` runs many."""

import pytest

from tests.differential import cases, design
from tests.differential.design import Truth, draw

SEEDS = (3, 54)  # on Julia 1.12 and 1.10; together they have most kinds of truth


@pytest.mark.julia
@pytest.mark.parametrize("seed", SEEDS)
def test_lockstep_agrees_with_the_truth_and_with_plain_pkg(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # suites write there
    ecosystem = draw(seed, dependents=2, changes=2)
    truths = cases.truths(ecosystem)
    assert cases.ask_plain_pkg(ecosystem, tmp_path / "plain") == truths
    wrong = [
        (change, name, truths[change, name], answer)
        for change, name, answer in cases.ask_lockstep(ecosystem, tmp_path / "lockstep")
        if cases.grade(truths[change, name], answer.verdict) != "right"
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("truth", "verdict", "grade"),
    [
        (Truth.PASSES, "needs-bump", "right"),
        (Truth.PASSES, "regressed", "false red"),
        (Truth.PASSES, "not-exercised", "inexact"),
        (Truth.BREAKS, "green", "false green"),
        (Truth.BREAKS, "already-red", "false green"),
        (Truth.BREAKS, "none", "false green"),
        (Truth.RUNS_LESS, "green", "false green"),
        (Truth.RED_BEFORE, "blocked", "false red"),
        (Truth.RED_BEFORE, "fixed", "false green"),
    ],
)
def test_a_wrong_verdict_is_graded_by_the_harm_it_does(truth, verdict, grade):
    assert cases.grade(truth, verdict) == grade


def test_seeds_reach_every_truth_holder_check_and_process():
    ecosystems = [draw(seed) for seed in range(200)]
    broken = [
        fault.route
        for ecosystem in ecosystems
        for change in ecosystem.changes
        for fault in change.faults.values()
        if fault.route
    ]
    assert {truth for each in ecosystems for truth in cases.truths(each).values()} == set(Truth)
    assert {hop.holder for route in broken for hop in route.hops} >= design.HOLDERS.keys()
    assert {route.check for route in broken} == design.CHECKS.keys()
    assert {route.process for route in broken} == design.PROCESSES.keys()
