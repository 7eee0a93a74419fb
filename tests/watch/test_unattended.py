"""A break inside the bounds, on GitHub, with nobody there."""

import os
import re
import subprocess

import pytest

from lockstep.julia.toolchain import find_julia
from tests.support.pretend import pretend_result
from tests.support.scenes import NEW, OLD, mid, release
from tests.support.world import git, package


def hosted(world, github):
    """Mid needs Base1, which is somebody else's. lockstep may merge in Mid."""
    world.add("Base1", code=OLD, member=False)
    world.commit("Mid.jl", mid())
    world.register("Mid.jl")
    repo, control = github.host(world, "Mid.jl"), github.create("control")
    world.manifest["repos"]["Mid.jl"]["merge"] = "squash"
    world.manifest["control"] = control.url
    return repo, control


def break_base(world):
    world.commit("Base1.jl", package("Base1", code=f"{OLD}\n{NEW}"), message="Add new")
    culprit = world.commit("Base1.jl", package("Base1", code=NEW), message="Drop old @everyone")
    release(world, "1.1.0")
    return culprit


def pass_checks(repo):
    for sha in repo.branches.values():
        repo.set_check(sha)


def comments(control):
    return [comment.body for issue in control.issues for comment in issue.comments]


def installs(world, tmp_path):
    """The version of Base1 that Pkg gives to a user of Mid."""
    depot = tmp_path / "depot"
    if not depot.exists():
        (depot / "registries").mkdir(parents=True)
        (depot / "registries/Toy").symlink_to(world.registry)
    script = """using Pkg; Pkg.UPDATED_REGISTRY_THIS_SESSION[] = true; Pkg.activate(temp=true)
    Pkg.add("Mid")
    print(only(p.version for p in values(Pkg.dependencies()) if p.name == "Base1"))"""
    variables = {"JULIA_DEPOT_PATH": f"{depot}{os.pathsep}", "JULIA_PKG_PRECOMPILE_AUTO": "0"}
    command = [find_julia("1.12").executable, "--startup-file=no", "-e", script]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.julia(precompiles=False)
def test_from_the_release_to_the_culprit_commit_to_a_green_main(world, github, tmp_path):
    repo, control = hosted(world, github)

    def watch():
        pass_checks(repo)
        done = world.run("watch", "--json")
        assert done.code == 0, done.out + done.err
        return done.json

    assert [each["green"] for each in watch()["retests"]] == [True, True]
    culprit = break_base(world)

    (found,) = watch()["culprits"]
    assert (found["bad"], found["commit"]) == ("1.1.0", culprit)
    assert [pull.title for pull in repo.open_pulls] == ["Cap Base1 below 1.1.0"]

    watch()
    assert [pull.state for pull in repo.pulls] == ["merged"]
    assert 'Base1 = "1 - 1.0"' in repo.show("Project.toml")
    last = watch()
    assert (last["retests"][0]["commit"], last["retests"][0]["green"]) == (repo.head, True)
    assert [each["done"] for each in last["rollouts"]] == [True]

    # Users of the release are still broken, until someone applies what the comment proposes.
    (comment,) = comments(control)
    (tmp_path / "cap.patch").write_text(re.search(r"(?s)```diff\n(.*)```", comment)[1])
    assert installs(world, tmp_path) == "1.1.0"
    git(world.registry, "apply", tmp_path / "cap.patch")
    assert installs(world, tmp_path) == "1.0.0"


@pytest.mark.slow
def test_with_remote_jobs_no_run_waits_and_the_adaptation_is_preferred(world, github, watch):
    repo, control = hosted(world, github)
    control.install_workflow("lockstep-job.yml")
    world.manifest["install"] = "https://git.test/toys/lockstep#v1"
    world.manifest["runners"] = {"away": {"kind": "actions"}}
    world.manifest["repos"]["Mid.jl"]["suites"] = {"test": {"runner": "away"}}

    def until_quiet():
        said = ""
        for _ in range(20):
            done = watch()
            held, said = list(github.held), said + done.out
            assert set(done.jobs) <= {"Mid.jl, adapter command, try 1"}  # it is never sent away
            if not (held or done.out or repo.open_pulls):
                return said
            for run in held:
                run.finish(pretend_result(run.job).model_dump_json().encode())
            pass_checks(repo)
            if "Review it, and merge" in done.out:  # lockstep never merges the command's code
                repo.open_pulls[0].merge("squash")
        raise AssertionError(said)

    assert "Mid.jl is green" in until_quiet()
    assert control.issues == []

    culprit = break_base(world)
    script = "sed s/Base1.old/Base1.new/ src/Mid.jl > new && mv new src/Mid.jl"
    world.manifest["adapter"] = {"command": script}
    said = until_quiet()

    assert [(pull.title, pull.state) for pull in repo.pulls] == [("Adapt to Base1 1.1", "merged")]
    assert 'Base1 = "1.1"' in repo.show("Project.toml")
    assert said.count("Mid.jl is red") == said.count("Mid.jl is green") == 1
    (comment,) = comments(control)
    assert culprit[:7] in comment and "@everyone" not in comment
    assert len({run.job.id for run in github.runs}) == len(github.runs)
