import json

import pytest

from tests.support.scenes import OLD, chain, propose, release
from tests.support.scripted import lone
from tests.support.world import git, lockstep, package, project, write


def plan(pretend, world, *args):
    done = pretend.run(world, "plan", *args, "--json")
    assert done.code == 0, done.err
    return done.json


def edits(document, kind="bounds"):
    return {
        (repo["repo"], bound["path"], bound["dependency"]): bound["new"]
        for repo in document["repos"]
        for bound in repo[kind]
        if bound["new"]
    }


def waves(document):
    return {repo["repo"]: repo["wave"] for repo in document["repos"]}


def test_every_bound_at_once_and_the_package_between_goes_first(world, pretend):
    chain(world)
    others = {
        "test/Project.toml": project(deps={"Base1": "1.0"}),
        "docs/Project.toml": project(deps={"Base1": None}),
    }
    world.commit("App.jl", others)
    made = plan(pretend, world, "Base1.jl@v2")
    assert edits(made) == {
        ("Mid.jl", "Project.toml", "Base1"): "1, 2",
        ("App.jl", "Project.toml", "Base1"): "1, 2",
        ("App.jl", "test/Project.toml", "Base1"): "1.0, 2",
    }
    unbounded = {
        "path": "docs/Project.toml",
        "dependency": "Base1",
        "compat": None,
        "admits": True,
        "new": None,
    }
    assert unbounded in made["repos"][1]["bounds"]
    assert made["waves"] == [["Base1.jl"], ["Mid.jl"], ["App.jl"]]
    assert made["repos"][0]["installs"][0]["answer"] == "unknown"


def test_a_release_in_between_forces_an_exact_pin_to_move(world, pretend):
    chain(world)
    world.add("Pinner", deps={"Mid": "=1.0.0"})
    made = plan(pretend, world, release(world))
    assert edits(made, "forced") == {("Pinner.jl", "Project.toml", "Mid"): "=1.0.0, =1.0.1"}
    assert {each["answer"] for repo in made["repos"] for each in repo["installs"]} == {"yes"}


def test_what_a_bump_needs_is_forced_on_those_who_pin_it_too(world, pretend, monkeypatch):
    monkeypatch.setattr("lockstep.reverse_ci.adaptations.uses_of_changes", lambda *_: {})
    world.add("Lib_jll", "22.0.0+0")
    world.add("Compiler", weak={"Lib_jll": "22"})
    world.add("Arrays", deps={"Lib_jll": "22"})
    world.add("Backend", deps={"Compiler": "1", "Lib_jll": "22.0", "Arrays": "1"})
    world.commit("Compiler.jl", package("Compiler", "1.1.0", weak={"Lib_jll": "23"}), branch="next")
    made = plan(pretend, world, "Compiler=repos/Compiler.jl#next")
    assert edits(made, "forced") == {
        ("Backend.jl", "Project.toml", "Lib_jll"): "22.0, 23",
        ("Arrays.jl", "Project.toml", "Lib_jll"): "22, 23",
    }
    assert waves(made)["Arrays.jl"] < waves(made)["Backend.jl"]
    assert {"package": "Compiler", "dependency": "Lib_jll", "compat": "23"} in made["unmet"]


def test_a_default_branch_that_nobody_uses_yet_holds_nobody_back(world, pretend):
    world.add("Base1")
    world.add("Kernels", "0.9.0")
    world.commit("Kernels.jl", package("Kernels", "0.10.0-dev", {"Base1": "1"}))
    world.add("Backend", deps={"Base1": "1", "Kernels": "0.9"})
    made = plan(pretend, world, "Base1@2")
    assert edits(made, "forced") == {} and len(set(waves(made).values())) == 1


def test_a_cycle_through_tests_moves_as_one_group(world, pretend):
    world.add("Base1")
    world.add("A", deps={"Base1": "1"}, extras={"B": "1"})
    world.add("B", deps={"Base1": "1", "A": "1"})
    made = plan(pretend, world, "Base1@2")
    assert waves(made) == {"A.jl": 2, "B.jl": 2}
    assert [(each["members"], each["break"]) for each in made["cycles"]] == [(["A.jl", "B.jl"], [])]


def test_an_outsider_in_the_way_is_named_and_so_are_packages_that_clash(world, pretend):
    world.add("Base1")
    world.add("Shared")
    world.add("Stuck", deps={"Base1": "1"}, member=False)
    world.add("Glue", deps={"Base1": "1", "Shared": "1"}, member=False)
    world.commit("Shared.jl", package("Shared", "2.0.0"))
    world.register("Shared.jl")
    world.commit("Glue.jl", package("Glue", "1.1.0", {"Base1": "2", "Shared": "2"}))
    world.register("Glue.jl")
    world.add("Held", deps={"Stuck": "1"})
    world.add("Left", deps={"Glue": "1", "Base1": "1"})
    world.add("Right", deps={"Base1": "1", "Shared": "1"})
    made = plan(pretend, world, release(world))
    (held,) = next(repo["installs"] for repo in made["repos"] if repo["repo"] == "Held.jl")
    assert held["answer"] == "no" and "Stuck 1.0.0 needs Base1" in held["reasons"][0]
    assert made["clashes"] == [["Left", "Right"]]
    assert [each["name"] for each in made["left_behind"]] == ["Stuck"]


def test_the_shipped_bootstrap_cycle_is_broken_at_its_optional_edge(world, pretend):
    made = plan(pretend, world, "clang@16.0.6", "--manifest", "llvm-rocm")
    (cycle,) = made["cycles"]
    assert cycle["break"] == [{"from": "clang", "to": "hsa", "optional": True}]
    assert cycle["stages"] == made["waves"] == [["clang"], ["device-libs"], ["hsa"]]


def test_a_run_time_edge_ends_the_deadlock_and_one_shared_edge_beats_two(world, pretend):
    def external(**needs):
        return {"version": "1", "needs": {name: {"at": at} for name, at in needs.items()}}

    world.manifest["external"] = {"a": external(b="run"), "b": external(a="build")}
    assert plan(pretend, world, "a@2")["cycles"][0]["break"] == []
    world.manifest["external"] = {
        "a": external(b="build"),
        "b": external(c="build", d="build"),
        "c": external(a="build"),
        "d": external(a="build"),
    }
    assert plan(pretend, world, "a@2")["cycles"][0]["break"] == [
        {"from": "a", "to": "b", "optional": False}
    ]


def test_plain_folders_a_repository_without_a_root_and_identity_by_uuid(world, pretend):
    write(world.root / "plain/Base1", package("Base1"))
    write(world.root / "plain/Mono", package("Sub", deps={"Base1": "1"}, at="lib/Sub"))
    namesake = '[deps]\nBase1 = "00000000-0000-0000-0000-000000000001"\n[compat]\nBase1 = "1"'
    write(world.root / "plain/Other", {"Project.toml": namesake})
    made = plan(pretend, world, "Base1@2", "--repos", "plain", "--registry", "registry")
    assert edits(made) == {("Mono", "lib/Sub/Project.toml", "Base1"): "1, 2"}


def test_a_checkout_on_another_branch_is_still_read_at_its_default(world, pretend):
    chain(world)
    world.commit("Mid.jl", package("Mid", deps={"Base1": "2"}), branch="wip")
    git(world.path("Mid.jl"), "switch", "wip")
    assert ("Mid.jl", "Project.toml", "Base1") in edits(plan(pretend, world, "Base1@2"))


def test_one_broken_repository_is_reported_and_a_broken_fixture_is_not(world, pretend):
    chain(world)
    world.commit("App.jl", {"Project.toml": project("App", deps={"Base1": "1-2"})})
    world.commit("Mid.jl", {"test/fixtures/bad/Project.toml": "= nonsense"})
    world.manifest["repos"]["Gone.jl"] = "repos/Gone.jl"
    done = pretend.run(world, "plan", "Base1@2", "--json")
    assert done.code == 2 and list(waves(done.json)) == ["Mid.jl"]
    assert [each["repo"] for each in done.json["errors"]] == ["Gone.jl", "App.jl"]


@pytest.mark.parametrize(
    ("bump", "said"),
    [
        ("Bse1@2", "Did you mean Base1?"),
        ("Base1@two", "not a version"),
        ("Base1", "A bump is Name@1.2.3"),
        ("Base1=repos/Base1.jl#nope", "no branch, tag or commit 'nope'"),
        ("Base1=repos/Base1.jl#--upload-pack=x", "no branch, tag or commit"),
        ("Base1=--upload-pack=touch x", "Check the path"),
        ("Base1=https://[x/a", "neither a path nor a URL"),
        ("Mid=repos/Base1.jl", "no package Mid there"),
    ],
)
def test_a_bad_bump_is_explained(world, pretend, bump, said):
    world.add("Base1")
    done = pretend.run(world, "plan", bump)
    assert done.code == 2 and said in done.err


def test_edit_changes_every_file_or_none(world, pretend):
    folder = world.root / "checkout"
    root = project("A", deps={"B": "0.4.2"}).replace("\n", " # é\r\n")
    files = {"Project.toml": root, "test/Project.toml": project(deps={"B": "0.4"})}
    write(folder, files | {"docs/Project.toml": project(deps={"B": "<=1"})})
    assert pretend.run(world, "edit", "B@0.5.0", "--in", folder).code == 2
    assert (folder / "Project.toml").read_bytes() == root.encode()

    write(folder, {"docs/Project.toml": project(deps={"B": None})})
    assert lockstep("edit", "B@0.5.0+1", cwd=folder).code == 0
    assert (folder / "Project.toml").read_bytes() == root.replace("0.4.2", "0.4.2, 0.5").encode()
    assert '"0.4, 0.5"' in (folder / "test/Project.toml").read_text()
    assert "compat" not in (folder / "docs/Project.toml").read_text()
    pretend.run(world, "edit", "B@1.2.1", "--in", folder, "--strategy", "replace")
    assert 'B = "1.2.1"' in (folder / "test/Project.toml").read_text()


def test_edit_takes_the_version_of_a_working_tree(world, pretend):
    chain(world)
    assert pretend.run(world, "edit", propose(world), "--in", "repos/Mid.jl").code == 0
    assert git(world.path("Mid.jl"), "diff", "--numstat") == "1\t1\tProject.toml"


@pytest.mark.slow
def test_each_real_episode_has_exactly_the_bounds_that_were_in_the_way(shared, world, pretend):
    episodes = sorted((shared / "juliagpu/episodes").iterdir())
    assert len(episodes) == 10
    for episode in episodes:
        outcome = json.loads((episode / "outcome.json").read_text())
        bump = "{package}@{version}".format(**outcome["bump"])
        registry = shared / "registry/General.toml"
        made = plan(pretend, world, bump, "--repos", episode / "before", "--registry", registry)
        found = {
            (r["repo"], b["path"], b["compat"], b["admits"])
            for r in made["repos"]
            for b in r["bounds"]
        }
        rows = outcome["dependents"]
        expected = {(r["repo"], r["path"], r["compat_before"], r["admitted_before"]) for r in rows}
        assert {each for each in found if not each[3]} == {each for each in expected if not each[3]}
        assert found >= expected, episode.name


def test_edit_passes_over_a_bump_that_the_checkout_does_not_name(world, pretend):
    chain(world)
    assert pretend.run(world, "edit", "Base1@2", "Other_jll@3", "--in", "repos/Mid.jl").code == 0
    assert '"1, 2"' in (world.path("Mid.jl") / "Project.toml").read_text()
    assert pretend.run(world, "edit", "Other_jll@3", "--in", "repos/Mid.jl").code == 2


def test_a_repository_that_is_only_an_environment_goes_last(world, pretend):
    chain(world)
    world.commit("Site", {"Project.toml": project(deps={"Base1": "1", "App": "1"})})
    assert plan(pretend, world, "Base1@2")["waves"][-1] == ["Site"]


def test_the_jobs_of_each_runner_and_their_minutes_once_seen(world, pretend):
    gpu = {"runner": "gpu", "device": "nvidia", "baseline": "on-failure", "julia": ["1.10", "1.12"]}
    lone(world, load={"script": "using Mid"}, gpu=gpu)
    world.manifest["runners"] = {"gpu": {"kind": "local"}}
    bump = propose(world, "1.1.0", OLD)

    def rows():
        said = pretend.run(world, "plan", bump).out.partition("if all pass\n")[2]
        return [" ".join(line.split()) for line in said.splitlines()[:2]]

    on_gpu = "gpu 2 GPU jobs a push 2 baselines only on a failure"
    assert rows() == [on_gpu, "local 1 job a push 1 baseline once"]
    pretend.run(world, "test", bump, "--julia", "1.12")
    assert rows() == [
        f"{on_gpu} 1.0 min for the 1 seen so far",
        "local 1 job a push 1 baseline once 1.0 min a push",
    ]
    pretend.run(world, "test", bump)
    loads = pretend.run(world, "plan", bump, "--json").json["jobs"]
    assert sum(each["candidates"] + each["baselines"] for each in loads) == len(pretend.jobs)
