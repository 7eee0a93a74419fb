"""`lockstep test --released` with a stand-in for Julia: who is tested, when, and what is said."""

import shutil
import subprocess
import tomllib

import pytest

from lockstep import Compat, Version
from lockstep.host import sandbox
from lockstep.job.document import Task
from lockstep.job.install.sources import checked_out
from lockstep.released import run as released_run
from tests.support.pretend import pretend_result
from tests.support.scenes import NEW, OLD, propose
from tests.support.services.julia_server import serving
from tests.support.world import git, package, uuid_of

HARMLESS = f"{OLD}\n{NEW}"
REQUIRE = sandbox.require


@pytest.fixture
def world(world, monkeypatch):
    """Mid and Leaf need Base1, and Top needs only Mid. No manifest names any of them."""
    monkeypatch.setattr(sandbox, "require", lambda *_: None)
    world.add("Base1", code=OLD, member=False)
    world.add("Leaf", deps={"Base1": "1"}, member=False)
    world.add("Mid", deps={"Base1": "1"}, code="f() = Base1.old(1)", member=False)
    world.add("Top", deps={"Mid": "1"}, member=False)
    world.manifest["runners"] = {"local": {"kind": "local", "max_jobs": 1}}
    return world


def released(pretend, world, *args):
    done = pretend.run(world, "test", *args, "--released", "--json")
    return done.code, {each["package"]: each["verdict"] for each in done.json["results"]}, done.json


def blaming_mid(job):
    result = pretend_result(job)
    error = {"unloadable": "Mid", "error": "Mid failed to load: <b>old</b> not defined"}
    return result if result.is_clean else result.model_copy(update=error)


def labels(pretend):
    return [job.label.replace(" (Julia 1.12)", "") for job in pretend.jobs]


def test_the_releases_are_loaded_and_then_tested_in_a_sandbox(world, pretend):
    world.commit("Leaf.jl", package("Leaf", deps={"Base1": "1"}, tests="@test false"))  # unreleased
    bump = propose(world, "1.1.0", HARMLESS)
    assert released(pretend, world, bump)[:2] == (0, {"Leaf": "green", "Mid": "green"})
    assert labels(pretend) == [
        *("Mid load, candidate", "Leaf load, candidate"),  # Top rests on Mid
        *("Mid test, baseline", "Mid test, candidate"),
        *("Leaf test, baseline", "Leaf test, candidate"),
    ]
    assert all(job.task.sandbox for job in pretend.jobs)
    assert world.branches("Mid.jl") == ["main"]


def test_one_that_uses_a_changed_name_goes_first(world, pretend, monkeypatch):
    monkeypatch.setattr(released_run, "uses_of_changes", lambda *_: {uuid_of("Leaf"): ["a use"]})
    released(pretend, world, propose(world, "1.1.0", HARMLESS))
    assert labels(pretend)[0] == "Leaf load, candidate"


def test_bounds_are_lifted_in_the_dependent_and_in_those_that_it_needs(world, pretend):
    code, verdicts, _ = released(pretend, world, propose(world, code=HARMLESS), "--transitive")
    assert (code, verdicts) == (0, dict.fromkeys(["Leaf", "Mid", "Top"], "needs-bump"))


def test_those_that_need_a_package_that_does_not_load_cost_no_job(world, pretend):
    world.manifest["runners"]["local"]["max_jobs"] = 4
    pretend.answer = blaming_mid
    code, verdicts, report = released(pretend, world, propose(world, "1.1.0"), "--transitive")
    assert (code, verdicts) == (1, {"Leaf": "green", "Mid": "regressed", "Top": "regressed"})
    causes = [(each["cause"], each["packages"]) for each in report["causes"]]
    assert causes == [("Mid does not load", ["Mid", "Top"])]
    assert not [each for each in labels(pretend) if each.startswith(("Top", "Mid test"))]


@pytest.mark.parametrize(("version", "first_bad"), [("1.1.0", "1.1.0"), ("1.0.0", "1.0.1")])
def test_a_break_inside_the_bounds_comes_with_a_cap(world, pretend, version, first_bad):
    bump = propose(world, version)
    done = pretend.run(world, "test", bump, "--released", "--caps", "caps")
    assert "`--caps DIR` writes a patch to Toy" in done.out
    subprocess.run(["git", "apply", "../caps/Toy.patch"], cwd=world.registry, check=True)
    for name, admits in {"Mid": False, "Leaf": True}.items():
        bounds = tomllib.loads((world.registry / name / "Compat.toml").read_text())["1.0.0"]
        compat = Compat.from_registry(bounds["Base1"])
        assert Version.parse("1.0.0") in compat
        assert (Version.parse(first_bad) in compat) == admits


def test_a_break_outside_the_bounds_needs_no_cap(world, pretend):
    code, _, report = released(pretend, world, propose(world))
    assert (code, report["caps"]) == (1, {})


def test_the_page_shows_a_strangers_text_as_text(world, pretend):
    pretend.answer = blaming_mid
    pretend.run(world, "test", propose(world, "1.1.0"), "--released", "--html", "report.html")
    page = (world.root / "report.html").read_text()
    assert "Mid does not load" in page and "lockstep job run" in page
    assert "&lt;b&gt;old&lt;/b&gt;" in page and "<b>old" not in page


def test_what_is_skipped_is_no_pass_and_only_picks(world, pretend):
    bump = propose(world, "1.1.0", HARMLESS)
    code, verdicts, report = released(pretend, world, bump, "--skip", "Mid.jl")
    assert (code, verdicts["Mid"], report["untested"]) == (3, "not-exercised", ["Mid"])
    assert released(pretend, world, bump, "--only", "top")[:2] == (0, {"Top": "green"})


def test_a_run_that_is_out_of_budget_goes_on_where_it_stopped(world, pretend, monkeypatch):
    bump = propose(world, "1.1.0", HARMLESS)
    with monkeypatch.context() as patch:
        patch.setattr(released_run.ReleasedCI, "_is_over_budget", lambda _: len(pretend.jobs) > 4)
        code, verdicts, _ = released(pretend, world, bump, "--accept", "not-exercised")
    assert (code, verdicts) == (3, {"Leaf": "not-exercised", "Mid": "green"})
    assert "untested: Leaf\n" in pretend.run(world, "test", bump, "--released", "--budget=0s").out
    code, _, report = released(pretend, world, bump, "--budget", "1h")
    assert (code, report["spending"]["jobs_run"]) == (0, 1)
    assert len(pretend.jobs) == len({job.id for job in pretend.jobs}) == 6


def test_a_source_that_is_gone_costs_only_its_own_verdict(world, pretend):
    shutil.rmtree(world.path("Leaf.jl"))
    code, verdicts, report = released(pretend, world, propose(world, "1.1.0", HARMLESS))
    assert (code, verdicts) == (3, {"Leaf": "infra", "Mid": "green"})
    assert "The source of Leaf 1.0.0 is gone" in report["results"][0]["reason"]


def test_a_pkg_server_has_what_a_repository_has_lost(world, pretend, monkeypatch):
    folder, name = world.path("Leaf.jl"), "Leaf"
    world.commit("Leaf.jl", package(name, "1.0.1", {"Base1": "1"}) | {"data.bin": "tracked"})
    world.commit("Leaf.jl", {".gitignore": "*.bin"})
    world.register("Leaf.jl")
    tree = git(folder, "rev-parse", "main:")
    tarball = subprocess.check_output(["git", "-C", folder, "archive", "--format=tar.gz", tree])
    shutil.rmtree(folder)
    with serving({f"/package/{uuid_of(name)}/{tree}": tarball}) as address:
        monkeypatch.setenv("JULIA_PKG_SERVER", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        verdicts = released(pretend, world, propose(world, "1.1.0", HARMLESS))[1]
    assert verdicts == {"Leaf": "green", "Mid": "green"}


def test_it_refuses_to_run_with_no_sandbox_unless_told_to(world, pretend, monkeypatch):
    bump = propose(world, "1.1.0", HARMLESS)
    monkeypatch.setattr(sandbox, "require", REQUIRE)
    monkeypatch.setattr(sandbox.shutil, "which", lambda _: None)
    refused = pretend.run(world, "test", bump, "--released")
    assert (refused.code, pretend.jobs) == (2, [])
    assert "apt install bubblewrap" in refused.err and "--no-sandbox" in refused.err
    assert released(pretend, world, bump, "--no-sandbox")[0] == 0
    assert not any(job.task.sandbox for job in pretend.jobs)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--transitive"], "--transitive goes with --released"),
        (["--released", "--suite", "gpu"], "--suite does not go with --released"),
        (["--released", "--only", "Lief"], "Did you mean Leaf?"),
        (["--released", "--budget", "30"], "Write it as 90s, 20m, 2h or 3d"),
        (["--released", "--runner", "gpu"], "no runner gpu"),
        (["--released", "--julia", "1.10", "--julia", "1.12"], "takes one --julia"),
    ],
)
def test_options_that_do_not_fit(world, pretend, args, said):
    done = pretend.run(world, "test", "Base1@1.0.0", *args)
    assert (done.code, said in " ".join(done.err.split())) == (2, True), done.err


def test_a_job_gets_its_release_on_a_machine_that_has_never_seen_it(world, pretend, monkeypatch):
    world.commit("Leaf.jl", {"src/unreleased.jl": "1"})
    released(pretend, world, propose(world, "2.0.0", HARMLESS), "--only", "Leaf")
    environment = next(job for job in pretend.jobs if "candidate" in job.label).environment
    monkeypatch.setenv("XDG_CACHE_HOME", str(world.root / "elsewhere"))
    with checked_out(environment, Task()) as sources:
        folder = sources[uuid_of("Leaf")].folder
        assert sorted(each.name for each in (folder / "src").iterdir()) == ["Leaf.jl"]
        assert tomllib.loads((folder / "Project.toml").read_text())["compat"]["Base1"] == "1, 2"
