"""The gate as a pure function. test_merging.py shows that lockstep goes through it."""

from dataclasses import replace

import pytest

from lockstep.forge.checks import Checks
from lockstep.forge.pulls import Mergeability, Pull
from lockstep.rollout import gate
from lockstep.rollout.gate import Facts, Intent

PULL = Pull(
    "repo", 1, "url", "Bump", "", "lockstep", "open", False, "head", "topic", "repo", "main"
)
INTENT = Intent("merge", "main", "base", "head", "tree", "topic", 1)
GOOD = Facts(INTENT, "base", "head", "tree", pull=PULL, checks=Checks("passed"))


def intending(**changes):
    return replace(GOOD, intent=replace(INTENT, **changes))


def on_github(**changes):
    return replace(GOOD, mergeability=Mergeability(**changes))


# Each differs from GOOD in one fact, and is named by words of the reason.
REFUSED = {
    "Mid test is already-red": intending(doubts=("Mid test is already-red",)),
    "waits for Base1 2": intending(unreleased=("Base1 2",)),
    "is a draft": replace(GOOD, pull=replace(PULL, draft=True)),
    "no longer open": replace(GOOD, pull=replace(PULL, state="closed")),
    "goes into release-1": replace(GOOD, pull=replace(PULL, base_branch="release-1")),
    "main has moved": replace(GOOD, base="later"),
    "url has moved": replace(GOOD, head="later"),
    "other files": replace(GOOD, tree="another"),
    "does not go onto main": replace(GOOD, tree=None),
    "Util in Project.toml": replace(GOOD, pins=("Util in Project.toml",)),
    "adapter command": intending(is_generated=True),
    "was yanked": intending(withdrawn=("Mid 1.0.1 was yanked",)),
    "waits for Mid.jl": intending(behind=("Mid.jl",)),
    "no token": replace(GOOD, has_token=False),
    "cannot be read": replace(GOOD, checks=None),
    "Its checks ran while it was a draft": on_github(was_pushed_as_draft=True),
    "does not say": on_github(was_pushed_as_draft=None),
    "fail: gpu": replace(GOOD, checks=Checks("failed", ("gpu",))),
    "are running": replace(GOOD, checks=Checks("pending")),
    "unverified": replace(GOOD, checks=Checks("none")),
    "awaits approval": replace(GOOD, checks=Checks("unapproved", ("CI",))),
    "has not run on it: gpu": replace(GOOD, checks=Checks("missing", ("gpu",))),
    "review": on_github(needs_review=True),
    "out of the merge queue": on_github(was_dequeued=True),
}


def test_it_opens_when_all_is_well():
    assert gate.refusal(GOOD) is None
    unchecked = replace(on_github(was_pushed_as_draft=True), needs_checks=False, checks=None)
    assert gate.refusal(unchecked) is None


@pytest.mark.parametrize("words", REFUSED)
def test_one_wrong_fact_closes_it(words):
    assert words in gate.refusal(REFUSED[words]).reason


@pytest.mark.parametrize("condition", gate.CONDITIONS, ids=lambda each: each.__name__)
def test_without_any_one_condition_something_wrong_gets_through(condition, monkeypatch):
    monkeypatch.setattr(gate, "CONDITIONS", [e for e in gate.CONDITIONS if e is not condition])
    assert not all(map(gate.refusal, REFUSED.values()))
