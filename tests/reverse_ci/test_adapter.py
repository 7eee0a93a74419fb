"""The adapter command's loop, with a real shell and a stand-in for the suites."""

import shlex
import shutil

import pytest

from lockstep.host import paths
from tests.support.pretend import pretend_result
from tests.support.scenes import OLD, mid, propose
from tests.support.services import buildkite as stand_in
from tests.support.world import package

FIX = "sed -i.bak s/Base1.old/Base1.new/ src/Mid.jl && rm src/*.bak"


@pytest.fixture
def adapter(world, tmp_path):
    """Sets the command. Returns a function that gives the brief of each call so far."""
    world.add("Base1", code=OLD)
    world.commit("Mid.jl", mid())
    (calls := tmp_path / "calls").mkdir()

    def configure(command, **settings):
        folder = shlex.quote(str(calls))
        record = f'cp "$LOCKSTEP_BRIEF" {folder}/$(($(ls {folder} | wc -l)))'
        world.manifest["adapter"] = {"command": f"{record}; {command}", **settings}
        return lambda: [path.read_text() for path in sorted(calls.iterdir())]

    return configure


def test_each_try_is_told_why_the_last_failed(world, pretend, adapter):
    briefs = adapter(
        f"""case $LOCKSTEP_ATTEMPT in
        1) echo 'g() = Base1.wrong(1)' >> src/Mid.jl;;
        2) {FIX}; mkdir .github; touch .github/ci.yml;;
        3) echo Out of credit.; exit 1;;
        *) {FIX};;
        esac""",
        attempts=5,
    )
    bump = propose(world)
    done = pretend.run(world, "test", bump, "--json")
    assert (done.code, done.json["repos"][0]["adapted_from"]) == (0, ["the adapter command"])
    first, *_, last = briefs()
    assert len(briefs()) == 4 and "Base1.old" in first and "+new(x) = x + 1" in first
    reasons = [part.partition("\n## ")[0] for part in last.split("## Why try ")[1:]]
    for reason, said in zip(reasons, ("Base1.wrong", "CI conf", "Out of credit"), strict=True):
        assert said in reason
    assert pretend.run(world, "test", bump).code == 0 and len(briefs()) == 4


def test_one_try_is_the_default_and_a_failed_one_is_not_repeated(world, pretend, adapter):
    briefs, bump = adapter("exit 7"), propose(world)
    for args, calls in (([], 1), ([], 1), (["--retry"], 2)):
        done = pretend.run(world, "test", bump, *args)
        assert (done.code, len(briefs())) == (1, calls) and "exited with 7" in done.out


def test_a_pass_with_fewer_tests_says_so(world, pretend, adapter):
    world.commit("Mid.jl", package("Mid", deps={"Base1": "1"}, tests="@test Base1.old(1) == 2"))
    adapter("echo 'using Mid' > test/runtests.jl")
    (repo,) = pretend.run(world, "test", propose(world), "--json").json["repos"]
    assert repo["warnings"] == [
        "The adapter command weakened tests: test/runtests.jl has 1 test fewer."
    ]
    assert repo["unconfirmed"] == ["test/runtests.jl:1"]


def test_adapt_calls_it_once_and_confirms_nothing(world, pretend, adapter):
    adapter(FIX, attempts=3)
    done = pretend.run(world, "adapt", propose(world), "--in", "repos/Mid.jl", "--json").json
    assert (done["adapted_from"], done["unconfirmed"]) == (
        ["the adapter command"],
        ["src/Mid.jl:3"],
    )


@pytest.mark.parametrize("bumps", [["Base1@2", "Bsae1@3"], ["Base1@2", "Nowhere@1"]])
def test_adapt_refuses_a_misspelt_bump(world, pretend, adapter, bumps):
    done = pretend.run(world, "adapt", *bumps, "--in", "repos/Mid.jl")
    assert done.code == 2 and bumps[1].partition("@")[0] in done.err
    assert 'Base1 = "1"' in (world.path("Mid.jl") / "Project.toml").read_text()


def test_adapt_says_when_nothing_was_compared(world, pretend, adapter):
    done = pretend.run(world, "adapt", "Base1@2", "--in", "repos/Mid.jl")
    assert done.code == 0 and "Nothing was compared for Base1 2" in done.out


@pytest.mark.slow
def test_an_answer_that_is_never_the_same_converges_on_a_remote_runner(
    world, pretend, adapter, buildkite
):
    briefs, bump = adapter(f'{FIX}; echo "# $$ $(date +%s)" >> src/Mid.jl'), propose(world)
    runner = {"kind": "buildkite", "organization": stand_in.ORGANIZATION}
    world.manifest |= {"install": "https://git.test/toys/lockstep#v1", "runners": {"far": runner}}
    world.manifest["repos"]["Mid.jl"]["suites"] = {"test": {"runner": "far"}}
    for _ in range(8):
        # Each sync of a scheduled workflow is on a machine that has only the journal.
        shutil.rmtree(paths.cache() / "jobs", ignore_errors=True)
        state = pretend.states(world, "start", bump)["Mid.jl"]
        if not buildkite.held:
            break
        for run in buildkite.held:
            run.finish(pretend_result(run.job))
    assert (state, len(briefs())) == ("awaiting-upstream-merge", 1)


@pytest.mark.slow
def test_a_second_test_on_a_remote_runner_calls_it_no_more(world, pretend, adapter, buildkite):
    briefs, bump = adapter(f'{FIX}; echo "# $$" >> src/Mid.jl'), propose(world)
    runner = {"kind": "buildkite", "organization": stand_in.ORGANIZATION}
    world.manifest |= {"install": "https://git.test/toys/lockstep#v1", "runners": {"far": runner}}
    world.manifest["repos"]["Mid.jl"]["suites"] = {"test": {"runner": "far"}}
    buildkite.on_run = lambda run: run.finish(pretend_result(run.job))
    for jobs_run in (True, False):
        done = pretend.run(world, "test", bump, "--json").json
        assert [each["verdict"] for each in done["results"]] == ["adapted"]
        assert (bool(done["spending"]["jobs_run"]), len(briefs())) == (jobs_run, 1)
