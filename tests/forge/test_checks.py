"""Checks and branch rules, read from the stand-in."""

import time

import pytest

from lockstep.forge.checks import START_SECONDS, CheckPolicy, Checks, summarize
from lockstep.forge.github import GitHub
from lockstep.forge.protection import branch_rules

OTHER_APP = 7
PASSED, PENDING, NONE = Checks("passed"), Checks("pending"), Checks("none")


def run(name, conclusion="success", **options):
    return lambda repo: repo.set_check(repo.head, conclusion, name, **options)


def status(context, state="success"):
    return lambda repo: repo.set_status(repo.head, state, context)


def read(repo, later=0, **policy):
    forge = GitHub.from_environment()
    runs, workflows = (
        forge.check_runs(repo.url, repo.head),
        forge.workflow_runs(repo.url, repo.head),
    )
    protected = branch_rules(forge.api, repo.url, "main").checks
    return summarize(
        runs, workflows, CheckPolicy(protected=protected, **policy), time.time() + later
    )


def failed(*names):
    return Checks("failed", names)


CASES = {
    "nothing": ([], NONE),
    "only skipped": ([run("test", "skipped"), run("docs", "neutral")], NONE),
    "only lockstep's": (
        [run("lockstep job"), run("CI / lockstep"), status("Lockstep", "error")],
        NONE,
    ),
    "one skipped": ([run("test"), run("docs", "skipped")], PASSED),
    "a pending status": ([run("test"), status("gpu", "pending")], PENDING),
    "failure first": (
        [run("a", "cancelled"), run("b", None), status("c", "error")],
        failed("a", "c"),
    ),
    "cancelled, then rerun": ([run("test", "cancelled"), run("test")], PASSED),
    "passed, then rerun": ([run("test"), run("test", None)], PENDING),
    "failed, then skipped": (
        [run("test", "failure"), run("test", "skipped"), run("docs")],
        failed("test"),
    ),
    "another app's namesake": (
        [run("test", "failure"), run("test", app=OTHER_APP)],
        failed("test"),
    ),
    "another workflow's namesake": (
        [run("test", "failure"), run("test", workflow="Docs")],
        failed("test"),
    ),
    "a failing schedule": (
        [run("test"), run("CompatHelper", "failure", workflow="Compat", event="schedule")],
        PASSED,
    ),
    "only a schedule": ([run("test", event="schedule")], NONE),
    "TagBot": (
        [run("test"), run("tag", "failure", workflow="TagBot", event="issue_comment")],
        PASSED,
    ),
    "a workflow with no job yet": ([run("test"), run(None, None, workflow="GPU")], PENDING),
    "a broken workflow": (
        [run("test"), run(None, "startup_failure", workflow="GPU")],
        failed("GPU"),
    ),
    "unapproved": ([status("gpu"), run(None, "action_required")], Checks("unapproved", ("CI",))),
    "past the first page": ([run("a", "failure"), *(run(str(n)) for n in range(100))], failed("a")),
}


@pytest.mark.parametrize(("reported", "expected"), CASES.values(), ids=CASES)
def test_what_counts(github, reported, expected):
    repo = github.create("Mid.jl")
    for report in reported:
        report(repo)
    assert read(repo) == expected


def test_the_manifest_ignores_and_requires_by_name(github):
    repo = github.create("Mid.jl")
    for report in run("Julia [1.12]"), run("gpu", "skipped"), status("codecov/patch", "failure"):
        report(repo)
    assert read(repo, ignored=["Codecov/*"]) == PASSED
    assert read(repo, ignored=["*"], required=["Julia [1.12]"]) == PASSED
    assert read(repo, ignored=["codecov/*"], required=["gpu"]) == Checks("pending", ("gpu",))


@pytest.mark.parametrize("ruleset", [False, True])
def test_a_required_check_is_waited_for(github, ruleset):
    repo, late = github.create("Mid.jl"), START_SECONDS + 60
    repo.protect(checks=["docs", ("gpu", OTHER_APP)], ruleset=ruleset)
    for report in run("test"), run("docs", "skipped"), run("gpu"):
        report(repo)
    assert read(repo) == read(repo, is_default_branch=True) == Checks("pending", ("gpu",))
    assert read(repo, late, ignored=["gpu"]) == Checks("missing", ("gpu",))
    assert read(repo, late, is_default_branch=True) == PASSED
    run("gpu", app=OTHER_APP)(repo)
    assert read(repo) == PASSED
