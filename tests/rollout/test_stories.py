"""Whole rollouts on the GitHub stand-in, from the start to green default branches."""

import os
import subprocess
import tomllib

import pytest

from lockstep.julia.toolchain import find_julia
from lockstep.rollout.commits import PIN
from tests.support.hosted import Hosted, project_of, subjects
from tests.support.scenes import NEW, OLD, mid
from tests.support.world import git, package, write


def pins_of(pull):
    sources = tomllib.loads(project_of(pull)).get("sources", {})
    return {name: (each["url"], each["rev"]) for name, each in sources.items()}


@pytest.mark.slow
def test_a_set_of_majors(hosted):
    jll = hosted.add("Tool_jll", {}, code="exe() = 1")
    compiler = hosted.add("Compiler", {"Tool_jll": "1"}, code="go() = Tool_jll.exe()")
    both = {"Tool_jll": "1", "Compiler": "1"}
    backend = hosted.add("Backend", both, code="link() = Tool_jll.exe()")
    control = hosted.control()
    jll.commit(package("Tool_jll", "2.0.0", code="lib() = 1"))
    jll.register()
    follows = package("Compiler", "2.0.0", {"Tool_jll": "2"}, code="go() = Tool_jll.lib()")
    compiler.commit(follows, branch="library")
    upstream = compiler.open_pull("library")

    assert hosted.run("start", "Tool_jll@2.0.0", upstream.url) == {"Backend": "needs-adaptation"}
    (pull,), (issue,) = backend.pulls, control.issues
    assert (pull.title, pull.draft) == ("Adapt to Compiler 2 and Tool_jll 2", True)
    assert "Tool_jll.exe" in pull.body and pull.url in issue.body

    code = backend.show("src/Backend.jl", backend.head).replace("exe", "lib")
    theirs = pull.commit({"src/Backend.jl": code}, message="Use the library")
    assert hosted.run() == {"Backend": "awaiting-upstream-merge"}
    upstream.merge("squash")
    compiler.register()
    assert hosted.run() == {"Backend": "unknown"}
    assert "unverified" in hosted.row(backend)["reason"]
    project = tomllib.loads(project_of(pull))
    assert project["compat"] == {"Tool_jll": "2", "Compiler": "2"} and "sources" not in project
    assert theirs in [each.sha for each in backend.log(pull.head_sha)] and not pull.draft

    pull.merge()
    backend.set_check(backend.head, "failure")
    assert hosted.run() == {"Backend": "merged"} and issue.state == "open"
    hosted.green(backend)
    assert hosted.run() == {"Backend": "confirmed"}
    assert (backend.pulls, control.issues, issue.state) == ([pull], [issue], "closed")
    assert not (pull.comments or issue.comments or compiler.open_pulls)


@pytest.mark.slow
def test_an_unreleased_interface(hosted):
    middle, app = hosted.chain()
    upstream = hosted.propose()
    middle.commit(mid("new"), branch="next")

    assert set(hosted.run("start", upstream.url).values()) == {"awaiting-upstream-merge"}
    (first,), (second,) = middle.pulls, app.pulls
    assert subjects(first) == ["Bump compat for Base1", "Adapt to Base1 2", PIN]
    assert first.draft and second.draft and second.url in first.body and first.url in second.body
    assert "Julia 1.10" in first.body

    # Even a commit that breaks everything moves the pins, and costs no adapted code.
    head = upstream.commit(package("Base1", "2.0.0", code=""))
    assert hosted.run()["Mid"] == "needs-adaptation"
    assert subjects(first) == ["Bump compat for Base1", "Adapt to Base1 2", PIN]
    assert pins_of(second) == {
        "Base1": (hosted.base.url, head),
        "Mid": (middle.url, first.head_sha),
    }

    upstream.commit(package("Base1", "2.0.0", code=NEW))
    upstream.merge()
    assert hosted.run() == {"Mid": "awaiting-release", "App": "awaiting-upstream-merge"}
    assert pins_of(first) == {"Base1": (hosted.base.url, hosted.base.head)}
    assert hosted.is_quiet()

    hosted.base.register()
    hosted.run()
    assert (pins_of(first), first.draft, list(pins_of(second))) == ({}, False, ["Mid"])
    first.merge("rebase")
    hosted.publish(middle, "1.0.1")
    hosted.green(middle)
    assert hosted.run()["Mid"] == "confirmed"
    assert (pins_of(second), second.draft) == ({}, False)
    second.merge("squash")
    hosted.green(app)
    hosted.github.log.clear()
    assert hosted.run()["App"] == "confirmed" and hosted.last["done"]
    assert not [each for each in hosted.github.requests if "Mid.jl" in each.path]


@pytest.mark.julia(precompiles=False)
def test_a_break_inside_the_bounds_with_real_julia(world, github):
    hosted = Hosted(world, github)
    middle = hosted.pair()
    bump = hosted.release("1.1.0", NEW)
    middle.commit(mid("new"), branch="fix")

    hosted.run("start", bump, "--pair", "Mid=fix")
    (pull,) = middle.pulls
    assert (pull.title, pull.draft) == ("Adapt to Base1 1.1", False)
    assert 'Base1 = "1.1"' in project_of(pull) and "passed with Base1 1.1.0" in pull.body
    pull.merge("squash")
    hosted.green(middle)
    assert hosted.run() == {"Mid": "confirmed"} and hosted.last["done"]


@pytest.mark.julia(precompiles=False)
def test_pkg_installs_what_is_pinned_from_a_subdirectory_or_as_a_weak_dependency(hosted, tmp_path):
    world = hosted.world

    def upstreams(version):
        return package("Base1", version, at="lib/Base1") | package("Weak", version, at="lib/Weak")

    world.commit("Mono.jl", upstreams("1.0.0"))
    world.register("Mono.jl", "lib/Base1")
    world.register("Mono.jl", "lib/Weak")
    mono = hosted.github.host(world, "Mono.jl")
    user = hosted.add("User", {"Base1": "1"}, weak={"Weak": "1"}, extras={"Weak": None})
    idle = hosted.add("Idle", {"Base1": "1"}, weak={"Weak": "1"})
    mono.commit(upstreams("2.0.0"), branch="next")
    hosted.run("start", mono.open_pull("next").url)

    folders = []
    for repo in (user, idle):
        folders.append(tmp_path / repo.name)
        git(tmp_path, "clone", "-b", repo.pulls[0].branch, repo.bare.path, repo.name)
    tests = 'using Test, Base1, Weak\n@test pkgversion(Base1) == pkgversion(Weak) == v"2"'
    write(folders[0], {"test/runtests.jl": tests})
    depot = tmp_path / "depot"
    (depot / "registries").mkdir(parents=True)
    (depot / "registries/Toy").symlink_to(world.registry)
    script = """
        using Pkg
        for folder in reverse(ARGS)
            Pkg.activate(folder)
            Pkg.instantiate()
            println(only(p.version for p in values(Pkg.dependencies()) if p.name == "Base1"))
        end
        Pkg.test(io=stderr)
    """
    env = os.environ | {"JULIA_DEPOT_PATH": f"{depot}:", "JULIA_PKG_PRECOMPILE_AUTO": "0"}
    command = [find_julia("1.12").executable, "--startup-file=no", "-O0", "-e", script, *folders]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, ["2.0.0", "2.0.0"]), done.stderr


@pytest.mark.slow
def test_stacked_upstream_pulls_are_pinned_at_the_top_and_followed_to_the_release(hosted):
    middle = hosted.pair()
    lower = hosted.propose(code=OLD)
    hosted.base.set_branch("more", lower.head_sha)
    hosted.base.commit({"src/more.jl": "more() = 1"}, branch="more")
    upper = hosted.base.open_pull("more", base="next")

    hosted.run("start", upper.url, lower.url)
    (pull,) = middle.pulls
    assert pins_of(pull) == {"Base1": (hosted.base.url, upper.head_sha)}
    upper.merge("squash")
    assert hosted.run() == {"Mid": "awaiting-upstream-merge"}
    lower.merge("squash")
    hosted.base.register()
    hosted.run()
    assert (pins_of(pull), pull.draft) == ({}, False)
