import os
import subprocess
import sys

import pytest

from lockstep.ecosystem.manifest import read_manifest
from lockstep.setup import workflows
from tests.support.workflows import build_wheel
from tests.support.world import git, package, project, uuid_of, write

INSTALL = "https://example.invalid/lockstep#v1"
SOURCE = "git+https://example.invalid/lockstep@v1"


def register(world, name, repo, versions=("1.0.0",), deps=None, weak=None):
    """Without a repository behind it: init reads only the registry."""
    tables = {
        "Package.toml": f'name = "{name}"\nuuid = "{uuid_of(name)}"\nrepo = "{url(repo)}.git"\n',
        "Versions.toml": "".join(f'["{v}"]\ngit-tree-sha1 = "{"0" * 40}"\n' for v in versions),
    }
    for prefix, bounds in {"": deps or {}, "Weak": weak or {}}.items():
        uuids = {each: uuid_of(each) for each in bounds}
        for file, rows in {"Deps": uuids, "Compat": bounds}.items():
            lines = (f'{key} = "{value}"\n' for key, value in rows.items())
            tables[f"{prefix}{file}.toml"] = '["1"]\n' + "".join(lines)
    write(world.registry / name, tables)
    with (world.registry / "Registry.toml").open("a") as index:
        index.write(f'{uuid_of(name)} = {{ name = "{name}", path = "{name}" }}\n')


def url(repo):
    return f"https://example.invalid/{repo}"


@pytest.fixture
def init(world, pretend):
    register(world, "Up", "us/Up.jl", ["1.0.0", "2.0.0", "3.0.0"])
    register(world, "UpTools", "us/Up.jl", deps={"Up": "3"})
    register(world, "Ours", "us/Ours.jl", deps={"Up": "2"})
    register(world, "MonoA", "them/Mono.jl", deps={"Up": "3"})
    register(world, "MonoB", "them/Mono.jl", deps={"Up": "3"})
    register(world, "Namesake", "other/Mono.jl", deps={"Up": "3"})
    register(world, "Extends", "a/Extends.jl", weak={"Up": "3"})
    register(world, "Old", "us/Old.jl", deps={"Up": "1"})
    register(world, "Far", "them/Far.jl", deps={"MonoB": "1", "Extends": "1"})
    write(world.root, {"up/Project.toml": "\ufeff" + project("Up", "3.0.0").replace("\n", "\r\n")})

    def run(*args):
        return pretend.run(world, "init", "--in", "up", "--registry", "registry", *args)

    return run


def installed(folder):
    paths = (folder / workflows.FOLDER).iterdir()
    return {path.name: workflows.read(path.name, path.read_text(), "") for path in paths}


def test_it_takes_each_repository_that_keeps_up_once(world, init):
    done = init("--install", INSTALL)
    manifest = read_manifest(world.root / "up/lockstep.yaml")
    repos = ["us/Up.jl", "us/Ours.jl", "them/Mono.jl", "other/Mono.jl", "a/Extends.jl"]
    assert sorted(each.url for each in manifest.repos.values()) == sorted(map(url, repos))
    assert (manifest.control.url, manifest.install) == (url("us/Up.jl"), INSTALL)
    assert "breaking release behind: Old.jl" in done.out
    found = installed(world.root / "up")
    assert sorted(found) == sorted(workflows.ROLES["both"])
    assert all(each.is_as_shipped for each in found.values())
    assert found[workflows.BOT].settings == {workflows.SOURCE: SOURCE, workflows.CONTROL: ""}


def test_among_many_it_says_how_it_chose(world, init):
    assert "with the most dependents" in init("Up.jl", "--most", 2, "--role", "control").out
    manifest = read_manifest(world.root / "up/lockstep.yaml")
    assert [each.url for each in manifest.repos.values()] == [
        *map(url, ["us/Up.jl", "them/Mono.jl", "us/Ours.jl"])
    ]
    assert sorted(installed(world.root / "up")) == [workflows.JOB, workflows.SCHEDULE]


def test_it_overwrites_nothing(world, init):
    mine = {"lockstep.yaml": f"install: {INSTALL}\n", f"{workflows.FOLDER}/{workflows.JOB}": "a: 1"}
    write(world.root / "up", mine)
    assert sorted(init("--json").json["kept"]) == sorted(mine)
    assert {path: (world.root / "up" / path).read_text() for path in mine} == mine
    assert installed(world.root / "up")[workflows.SCHEDULE].settings[workflows.SOURCE] == SOURCE
    assert init("--json").json["written"] == []


def test_an_upstream_gets_only_the_bot(world, init):
    assert init("--role", "upstream", "--control", "git@github.com:us/ci.git").code == 0
    assert not (world.root / "up/lockstep.yaml").exists()
    assert installed(world.root / "up")[workflows.BOT].settings[workflows.CONTROL] == "us/ci"


def test_a_pipeline_needs_no_control_repository(world, init):
    assert "--install does both" in init("--role", "pipeline").out
    assert read_manifest(world.root / "up/lockstep.yaml").control is None
    assert installed(world.root / "up")[workflows.PIPELINE].settings[workflows.ARGUMENTS] == "Up=."


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["Oursj"], "Did you mean Ours?"),
        (["--install", "lockstep"], "a git URL or a wheel"),
        (["--install", "https://example.invalid/${{secrets.A}}"], "expression"),
        (["--role", "upstream"], "--control"),
        (["--control", "ci"], "OWNER/NAME"),
    ],
)
def test_bad_input_writes_nothing(world, init, args, said):
    done = init(*args)
    assert (done.code, *(world.root / "up").iterdir()) == (2, world.root / "up/Project.toml")
    assert said in done.err


def test_an_unregistered_package_is_found_at_its_origin_without_its_login(world, pretend):
    world.commit("New.jl", package("New"))
    git(world.path("New.jl"), "remote", "add", "origin", "https://me:secret@example.invalid/us/New")
    assert pretend.run(world, "init", "--in", "repos/New.jl", "--registry", "registry").code == 0
    path = world.path("New.jl") / "lockstep.yaml"
    assert read_manifest(path).repos["New"].url == url("us/New")
    assert "secret" not in path.read_text()


@pytest.mark.slow
def test_from_an_installed_wheel_to_a_plan_and_a_page(world, tmp_path):
    world.add("Up")
    world.add("Down", deps={"Up": "1"})
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*pip, tmp_path / "site", build_wheel(tmp_path)], check=True)

    def lockstep(*args):
        command, env = [sys.executable, "-m", "lockstep", *args], {"PYTHONPATH": tmp_path / "site"}
        return subprocess.check_output(command, cwd=world.root, env=os.environ | env, text=True)

    (tmp_path / "site/lockstep/workflows" / workflows.JOB).write_text("name: the wheel's")
    lockstep("init", "Up", "--registry", "registry")
    assert (world.root / workflows.FOLDER / workflows.JOB).read_text() == "name: the wheel's"
    assert '"./registry"' in (world.root / "lockstep.yaml").read_text()
    assert '"1" -> "1, 2"' in lockstep("plan", "Up@2")
    lockstep("status", "--html", "page")
    assert "Down.jl" in (world.root / "page/index.html").read_text()
