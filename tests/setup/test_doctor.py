import time

import pytest

from lockstep.cli.options import Scope
from lockstep.host import conda
from lockstep.journal.watch import Heartbeat
from lockstep.setup import workflows
from lockstep.setup.workflows import BOT, FOLDER, JOB, NOTICE, SCHEDULE, SOURCE
from tests.support.github.model import MAINTAINER
from tests.support.services.buildkite import ORGANIZATION
from tests.support.world import write

INSTALL = "https://example.invalid/lockstep#v1"
SETTINGS = {SOURCE: "git+https://example.invalid/lockstep@v1"}


@pytest.fixture
def doctor(world, pretend):
    """The exit code, and all that is not `ok` as text, each of which must come with a remedy."""
    world.manifest["julia"] = ["1.99"]

    def run(*args):
        done = pretend.run(world, "doctor", "--json", *args)
        found = [each for each in done.json["checks"] if each["level"] != "ok"]
        assert all(each["remedy"] for each in found)
        return done.code, "\n".join("{level}: {finding} {remedy}".format(**each) for each in found)

    return run


def install(world, *names, settings=SETTINGS):
    texts = {f"{FOLDER}/{name}": workflows.filled(name, settings) for name in names}
    write(world.root, texts)
    return texts


@pytest.fixture
def hosted(world, github):
    world.add("Up")
    world.add("Down")
    github.host(world, "Up.jl")
    github.host(world, "Down.jl", writable=False)
    control = github.create("ci", install(world, BOT, NOTICE, SCHEDULE, JOB))
    world.manifest |= {"control": control.url, "install": INSTALL}
    return control


def test_a_missing_julia_is_not_installed(world, doctor, pretend, monkeypatch):
    monkeypatch.setattr(conda, "install", lambda *_: pytest.fail("It installed Julia."))
    world.add("Up")
    code, said = doctor()
    assert code == 0
    assert "note: Julia 1.99 is not installed" in said
    assert "No problem found." in pretend.run(world, "doctor").out


def test_what_ci_could_not_reach_is_named_once_there_is_a_workflow(world, doctor):
    world.add("Up")
    world.manifest["install"] = "https://github.com/OWNER/lockstep#v0.2.0"
    assert "CI cannot read" not in doctor()[1]
    install(world, JOB)
    _, said = doctor()
    assert "CI cannot read a folder of this machine: Up.jl and the registry /" in said
    assert "placeholder, OWNER" in said


@pytest.mark.julia
def test_an_installed_julia_is_found(world):
    from lockstep.julia.toolchain import find_julia

    world.add("Up")
    version = find_julia("1.12").version
    assert f"Julia 1.12 is {version}" in world.run("doctor").out


def test_every_fault_of_the_manifest_is_named(world, doctor):
    world.add("Kernel")
    world.manifest["repos"]["Gone.jl"] = "gone"
    suites = {"a": {"packages": "Kernal", "project": "perf"}, "gpu": {"device": "amd"}}
    world.manifest["repos"]["Kernel.jl"]["suites"] = suites
    world.manifest["migrations"] = {"Kernel": "rules.yaml"}
    code, said = doctor()
    assert (code, said.count("problem:")) == (1, 5)
    for each in ("Gone.jl", "Did you mean Kernel?", "names perf", "probes.amd", "rules.yaml"):
        assert each in said


def test_a_manifest_that_cannot_be_read_leaves_the_workflows_to_check(world, doctor):
    world.manifest["repo"] = {}
    install(world, BOT, settings={})
    write(world.root, {f"{FOLDER}/{JOB}": "on: ["})
    code, said = doctor()
    assert code == 2
    for each in ("Did you mean repos?", f"needs {NOTICE}", f"leaves {SOURCE}", "not a workflow"):
        assert each in said


def test_workflows_are_compared_by_what_they_do(world, doctor):
    world.manifest["install"] = "https://example.invalid/lockstep#v2"
    texts = install(world, BOT, NOTICE)
    bot, notice = texts.values()
    saved = ["\ufeff# Ours.\r\n" + bot.replace("\n", "\r\n"), notice.replace("ubuntu", "macos")]
    write(world.root, dict(zip(texts, saved, strict=True)))
    code, said = doctor()
    assert (code, f"{BOT} was edited" in said, f"{NOTICE} was edited" in said) == (1, False, True)
    assert "lose its journal" in said
    assert "to git+https://example.invalid/lockstep@v2" in said


@pytest.mark.slow
def test_the_tokens_rights(world, doctor, github, hosted, monkeypatch):
    code, said = doctor()
    assert (code, "Down.jl will come from forks" in said) == (0, True)
    world.manifest["repos"]["Down.jl"]["merge"] = "squash"
    assert "problem: It cannot push to Down.jl" in doctor()[1]

    monkeypatch.setenv("LOCKSTEP_TOKEN", github.actions_token(github["Up.jl"]))
    del world.manifest["repos"]["Down.jl"]["merge"]
    code, said = doctor()
    assert (code, "cannot push the journal" in said, "nor fork it" in said) == (1, True, True)

    monkeypatch.setenv("LOCKSTEP_TOKEN", "ghp_expired")
    code, said = doctor()
    assert (code, "still valid" in said, "ghp_expired" in said) == (1, True, False)
    monkeypatch.delenv("LOCKSTEP_TOKEN")
    code, said = doctor()
    assert (code, "There is no token" in said) == (0, True)
    assert not any(request.is_write for request in github.log)


@pytest.mark.slow
def test_the_runners(world, doctor, github, hosted, buildkite, monkeypatch):
    world.manifest["runners"] = {
        "mac": {"kind": "actions", "labels": ["self-hosted", "macOS"]},
        "bare": {"kind": "actions", "repo": "JuliaToy/Up.jl"},
        "cuda": {"kind": "buildkite", "organization": ORGANIZATION},
        "typo": {"kind": "buildkite", "organization": "toyz"},
    }
    suites = {name: {"runner": name} for name in world.manifest["runners"]}
    world.manifest["repos"]["Up.jl"]["suites"] = suites
    code, said = doctor()
    assert (code, said.count("problem:")) == (1, 2)
    for each in ("problem: bare: The default branch", "problem: typo:", "administrator's token"):
        assert each in said
    monkeypatch.setenv("LOCKSTEP_TOKEN", github.token(MAINTAINER))
    assert "mac: no runner" in doctor()[1]
    hosted.runners = [["self-hosted", "macos", "arm64"]]
    assert "mac:" not in doctor()[1]
    assert not buildkite.runs


@pytest.mark.slow
def test_an_upstream_is_checked_with_the_control_repositorys_manifest(world, hosted, tmp_path):
    from tests.support.world import lockstep

    settings = SETTINGS | {workflows.CONTROL: "JuliaToy/ci"}
    write(tmp_path / "up", install(world, BOT, NOTICE, settings=settings))
    assert "has no lockstep.yaml" in lockstep("doctor", cwd=tmp_path / "up").out
    world.manifest |= {"registries": [str(world.registry)], "julia": ["1.99"]}
    hosted.commit({"lockstep.yaml": world.save().read_text()})
    journal = Scope(str(world.save()), None, ()).session().journal
    journal.add(Heartbeat(time=time.time() - 9 * 86400, number=0))
    done = lockstep("doctor", cwd=tmp_path / "up")
    assert (done.code, done.out.splitlines()[-1]) == (1, "1 problem to fix.")
    assert "has not run for 9 days" in done.out


@pytest.mark.slow
def test_every_missing_right_is_told_beforehand(world, doctor, github, hosted, monkeypatch):
    monkeypatch.setenv("LOCKSTEP_TOKEN", github.token(MAINTAINER, workflows=False))
    code, said = doctor()
    assert (code, said.count("problem:"), "the scope `workflow`" in said) == (1, 1, True)
    monkeypatch.setenv("LOCKSTEP_TOKEN", github.token(MAINTAINER, owner="JuliaToy"))
    code, said = doctor()
    assert (code, "does not say what a fine-grained token" in said) == (0, True)

    monkeypatch.delenv("LOCKSTEP_TOKEN")
    for name, value in github.install_app("JuliaToy").items():
        monkeypatch.setenv(name, value)
    assert doctor()[0] == 0
    github.app_permissions = {"contents": "write", "pull_requests": "write", "issues": "read"}
    world.manifest["repos"]["Up.jl"]["register"] = True
    code, said = doctor()
    assert (code, said.count("problem:"), "Registrator obeys no App" in said) == (1, 6, True)
    for right in ("statuses", "checks", "workflows", "issues", "actions"):
        assert f"the permission `{right}`" in said


def test_a_branch_named_lockstep_is_a_problem(world, doctor):
    world.add("Up")
    world.commit("Up.jl", {"NEWS.md": "Mine."}, branch="lockstep")
    code, said = doctor()
    assert (code, "Rename the branch lockstep" in said) == (1, True)
