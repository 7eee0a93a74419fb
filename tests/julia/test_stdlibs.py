import json
import os
import subprocess

import pytest

from lockstep import Version
from lockstep.errors import BadInput
from lockstep.julia import stdlibs as tables
from lockstep.julia.stdlibs import assumed_version, stdlibs
from lockstep.julia.toolchain import find_julia
from tests.support.world import uuid_of


def test_a_series_means_the_patch_release_on_record():
    typed = ["1.10", "v1.12", "1", "1.12.0", "1.11"]
    expected = ["1.10.4", "1.12.5", "1.12.5", "1.12.0", "1.11.0"]
    assert [str(assumed_version(each)) for each in typed] == expected
    with pytest.raises(BadInput, match="not a Julia version"):
        assumed_version("nightly")


def test_a_series_with_no_table_borrows_the_nearest_and_says_so(caplog):
    assert stdlibs(Version(1, 14, 2))[uuid_of("LinearAlgebra")].version == Version(1, 14)
    assert "standard libraries of 1.12.5" in caplog.text


@pytest.mark.parametrize("series", ["1.10", "1.12"])
def test_the_tables_agree_with_pkg(shared, series):
    oracle = json.loads((shared / f"oracle/stdlibs-{series}.json").read_text())
    assert {
        each.name: (each.uuid, each.version, sorted(r.name for r in each.requires))
        for each in stdlibs(Version.parse(oracle["julia"])).values()
    } == {
        name: (
            each["uuid"],
            Version.parse(each["version"] or oracle["julia"]),
            sorted(each["deps"]),
        )
        for name, each in oracle["stdlibs"].items()
        if each["fixed"]
    }


@pytest.mark.julia
@pytest.mark.parametrize("version", tables.described(), ids=str)
def test_each_table_is_what_its_julia_writes(tmp_path, version):
    script, written = tables._TABLES / "generate.jl", tmp_path / "table.toml"
    julia = find_julia(str(version))
    depots = os.pathsep.join(map(str, [tmp_path, *julia.bundled_depots]))
    command = [julia.executable, "--startup-file=no", script, written]
    subprocess.run(command, env=os.environ | {"JULIA_DEPOT_PATH": depots}, check=True)
    assert written.read_text() == (tables._TABLES / f"{version}.toml").read_text()


@pytest.mark.julia
def test_an_installed_julia_with_no_table_is_asked(monkeypatch):
    version = find_julia("1.10").version
    on_record = stdlibs(version)
    monkeypatch.setattr(tables, "described", lambda: [Version(1, 12, 5)])
    assert stdlibs.__wrapped__(version) == on_record
