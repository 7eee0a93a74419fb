from math import ceil, log2

import pytest

from lockstep.job.document import Failure
from tests.support.pretend import pretend_result
from tests.support.scenes import NEW, OLD, mid, release
from tests.support.world import git, package

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def pair(world):
    world.add("Base1", code=OLD, member=False)
    world.commit("Mid.jl", mid())
    world.register("Mid.jl")


def commit(world, code, version="1.0.0", **options):
    count = git(world.path("Base1.jl"), "rev-list", "--count", "--all")
    return world.commit("Base1.jl", package("Base1", version, code=f"{code}\n# {count}", **options))


def test_releases_and_commits_together_stay_within_the_bound(world, pretend):
    for minor in range(1, 5):
        release(world, f"1.{minor}.0", OLD)
    commits = [commit(world, OLD if at < 7 else NEW, "1.4.0") for at in range(9)]
    for minor in range(5, 8):
        release(world, f"1.{minor}.0")
    done = pretend.run(world, "bisect", "mid", "Base1.jl", "--patch", "cap.patch", "--json")
    found = done.json
    assert (done.code, found["commit"], found["good"], found["bad"]) == (
        0,
        commits[7],
        "1.4.0",
        "1.5.0",
    )
    assert found["candidates"] == 16 and len(pretend.jobs) == found["jobs"] <= 4 + 2
    git(world.registry, "apply", world.root / "cap.patch")
    assert 'Base1 = "1.0.0-1.4"' in (world.registry / "Mid/Compat.toml").read_text()


def test_what_cannot_be_installed_costs_no_job(world, pretend):
    for _ in range(5):
        commit(world, OLD, deps={"Unregistered": "1"})
    world.commit("Base1.jl", {"Project.toml": "name = "})
    commits = [commit(world, code) for code in (OLD, NEW, NEW)]
    found = pretend.run(
        world, "bisect", "Mid", "Base1", "--good", "v1.0", "--bad", "main", "--json"
    ).json
    assert (found["commit"], found["bad"], found["patches"]) == (commits[1], None, {})
    assert len(pretend.jobs) <= ceil(log2(3)) + 2


def test_a_failure_of_another_kind_is_skipped_and_stays_a_suspect(world, pretend):
    commit(world, OLD)
    hidden = commit(world, f"{OLD}\ng() = Base1.typo(1)")
    culprit = commit(world, NEW)
    release(world, "1.1.0")
    done = pretend.run(world, "bisect", "Mid", "Base1")
    assert done.code == 3 and f"among {hidden[:7]} (Change) and {culprit[:7]} (Change)" in done.out


def test_bounds_are_lifted_for_a_major(world, pretend):
    commit(world, OLD, "2.0.0-dev")
    culprit = commit(world, NEW, "2.0.0-dev")
    release(world)
    assert culprit[:7] in pretend.run(world, "bisect", "Mid", "Base1", "--bad", "2").out


def test_without_a_package_it_starts_from_the_last_green(world, pretend, watch):
    watch()
    culprit = commit(world, NEW)
    release(world, "1.1.0")
    assert f"The first bad commit is {culprit[:7]}" in pretend.run(world, "bisect", "Mid").out


def test_a_fix_that_only_a_backport_has_blames_no_commit(world, pretend):
    commit(world, NEW)
    world.commit("Base1.jl", package("Base1", "1.0.1", code=OLD), branch="backports")
    world.register("Base1.jl", rev="backports")
    git(world.path("Base1.jl"), "tag", "v1.0.1", "backports")
    release(world, "1.1.0")
    done = pretend.run(world, "bisect", "Mid", "Base1", "--good", "1.0.1")
    assert done.code == 3 and "too, it fails" in done.err


def test_ends_that_are_not_as_claimed_and_bad_input(world, pretend):
    for version, code in [("1.1.0", OLD), ("1.2.0", NEW), ("1.3.0", NEW)]:
        release(world, version, code)
    for arguments, code, words in [
        ("Mid Base1 --bad 1.1", 3, "no failure to bisect"),
        ("Mid Base1 --good 1.2", 3, "With Base1 1.2.0 too, it fails"),
        ("Mid Base1 --good 1.3 --bad 1.1", 2, "does not come after"),
        ("Mid Base1 --good 7", 2, "Its latest release is 1.3.0"),
        ("Mid Base2", 2, "Did you mean Base1?"),
        ("Mid Base1 --suite gpu", 2, "It has Mid test (Julia 1.12)"),
        ("Mid --good 1.1", 2, "need a package"),
        ("Mid", 2, "never saw it pass"),
        ("Mud", 2, "not a repository"),
    ]:
        done = pretend.run(world, "bisect", *arguments.split())
        assert done.code == code and words in done.err, (arguments, done.err)


@pytest.mark.parametrize("fails_alone", [False, True])
def test_the_failed_file_shows_a_bad_commit_and_never_a_good_one(world, pretend, fails_alone):
    world.manifest["repos"]["Mid.jl"]["suites"] = {"test": {"selects_files": True}}
    commits = [commit(world, OLD if at < 5 else NEW) for at in range(8)]
    failure = {"exit_code": 1, "failures": (Failure(testset=("Overall", "f"), expression="x"),)}
    runs = []

    def answer(job):
        result = pretend_result(job)
        is_bad = not result.is_clean or (fails_alone and bool(job.task.args))
        runs.append((job.task.args, is_bad))
        return result.model_copy(update=failure if is_bad else {})

    pretend.answer = answer
    done = pretend.run(world, "bisect", "Mid", "Base1", "--bad", "main", "--json")
    if fails_alone:
        assert done.code == 3 and "too, it fails" in done.err
        return
    assert (done.json["commit"], done.json["jobs"]) == (commits[5], len(runs))
    assert runs.count(((), True)) == 1 and (("f",), True) in runs
    assert runs.count(((), False)) == runs.count((("f",), False)) > 0
