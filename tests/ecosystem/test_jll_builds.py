"""From the ways of naming a JLL's binaries to a bump that binds them."""

import hashlib
import os
from pathlib import Path

import pytest

from lockstep.ecosystem.manifest import read_manifest
from lockstep.errors import BadInput, Unavailable
from lockstep.julia import artifacts
from lockstep.julia.registry.registries import Registries
from lockstep.session.session import Session
from tests.support import jlls
from tests.support.jlls import ELSEWHERE, HERE, Binaries
from tests.support.services.julia_server import serving, tarball
from tests.support.world import git, uuid_of, write


@pytest.fixture
def new(world, monkeypatch):
    jlls.released(world)
    monkeypatch.chdir(world.root)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return Binaries(world.root / "my prefix", "no")


def read(world, *places):
    """The bump, and what it binds: the system, the tree and the downloads of each artifact."""
    manifest = read_manifest(world.save())
    session = Session(manifest, Registries.open(manifest.registries), "")
    (bump,) = session.reader.existing([f"Tool_jll={each}" for each in places])
    (data,) = session.store.read(bump.source.tree, ["Artifacts.toml"]).values()
    bindings = artifacts.parse_bindings(data, "")
    return bump, [(b.entry["os"], b.tree, b.entry.get("download")) for b in bindings]


@pytest.mark.parametrize(
    ("place", "version"),
    [
        ("my prefix", "1.0.0+1"),
        ("tool.tgz", "1.0.0+1"),
        (f"products/Tool.v2.1.0.{HERE}.tar.gz", "2.1.0+0"),
        ("products/", "2.1.0+0"),
    ],
)
def test_binaries_alone_get_the_released_wrapper(world, new, place, version):
    names = "tool.tgz", f"products/Tool.v2.1.0.{HERE}.tar.gz"
    write(world.root, dict.fromkeys(names, new.tarball))
    write(world.root, {f"products/Tool-logs.v2.1.0.{HERE}.tar.gz": tarball({"log": ""})})
    bump, bound = read(world, place)
    assert (str(bump.version), str(bump.previous.version)) == (version, "1.0.0+0")
    assert bound == [("linux", new.tree, None)]
    assert [artifacts.tree_hash(each) for each in artifacts.copies(new.tree)] == [new.tree]


def test_each_platform_has_its_own_tarball_and_a_url_is_bound_with_its_hash(world, new):
    write(world.root / "dev", jlls.wrapper("3.0.0+0", "2" * 40))
    write(world.root, {f"Tool.v3.0.0.{HERE}.tar.gz": new.tarball})
    mac, path = Binaries(world.root / "mac", "mac"), f"/Tool.v3.0.0.{ELSEWHERE}.tar.gz?raw=true"
    with serving({path: mac.tarball}) as address:
        bump, bound = read(world, address + path, "dev", f"Tool.v3.0.0.{HERE}.tar.gz")
        with pytest.raises(Unavailable, match=r"gone\.tar\.gz failed: it answered 404"):
            read(world, f"{address}/gone.tar.gz")
    download = {"url": address + path, "sha256": hashlib.sha256(mac.tarball).hexdigest()}
    assert str(bump.version) == "3.0.0+0"
    assert bound == [("linux", new.tree, None), ("macos", mac.tree, [download])]


def test_an_override_folder_is_what_gets_tested(world, new):
    git(world.root, "clone", world.path("Tool_jll.jl"), "dev")
    new.folder.rename(world.root / "dev/override")
    assert read(world, "dev")[1] == [("linux", new.tree, None)]


def test_an_override_in_the_users_depot_is_pointed_out(world, new, caplog):
    overrides = f'[{uuid_of("Tool_jll")}]\nTool = "/opt/tool"\n'
    write(Path(os.environ["JULIA_DEPOT_PATH"]), {"artifacts/Overrides.toml": overrides})
    read(world, new.folder)
    assert "Overrides.toml points Tool_jll elsewhere, and jobs ignore that" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"absent.tar.gz": None}, "there is no file .*absent.tar.gz"),
        ({"cut.tar.gz": tarball({"a": "b"})[:30]}, "cut.tar.gz cannot be unpacked"),
        ({"other.tar.gz": tarball({"lib/a": ""})}, "has no share/answer.txt.*--deploy=local"),
        ({"Tool.v1.0.0.riscv64-linux-gnu.tar.gz": ...}, "no wrapper for riscv64-linux-gnu"),
        ({f"Tool.v1.0.0.{HERE}-cuda+13.tar.gz": ...}, r"no wrapper for .*cuda\+13"),
        ({f"Tool.v{v}.0.0.{HERE}.tar.gz": ... for v in "23"}, "are of 2.0.0 and 3.0.0"),
        ({"a.tgz": ..., "b.tgz": tarball({"share/answer.txt": ""})}, "platform is given twice"),
    ],
)
def test_what_is_refused(world, new, files, message):
    write(world.root, {name: new.tarball if d is ... else d for name, d in files.items() if d})
    with pytest.raises(BadInput, match=message):
        read(world, *files)


def test_a_rollout_cannot_follow_binaries(world, new):
    done = world.run("start", f"Tool_jll={new.folder}")
    assert done.code == 2 and "a rollout cannot follow" in done.err


def test_the_tree_hash_is_gits(tmp_path):
    write(tmp_path, {"a/b": "1", "a.b": "2", "a0": "", "bin/é x": "3"})
    (tmp_path / "bin/é x").chmod(0o755)
    (tmp_path / "link").symlink_to("a")
    (tmp_path / "empty/too").mkdir(parents=True)
    git(tmp_path, "init"), git(tmp_path, "add", "--all")
    assert artifacts.tree_hash(tmp_path) == git(tmp_path, "write-tree")
