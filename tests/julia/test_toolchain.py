"""Official binaries, from a server on loopback."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from lockstep import Version
from lockstep.errors import BadInput, Unavailable
from lockstep.host import paths
from lockstep.julia.toolchain import find_julia, installed_julia

RELEASES = "1.10.9", "1.10.10", "1.11.7", "1.11.10", "1.13.0-rc1", "1.13.0", "1.14.0-beta1"


@pytest.fixture
def server(julia_server):
    julia_server.release(*RELEASES)
    julia_server.nightly("1.15.0-DEV.1")
    julia_server.nightly("1.13.1-DEV.5", "1.13")
    return julia_server


def on(monkeypatch, system, machine):
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: machine)


def installed():
    return sorted(each.name for each in (paths.cache() / "toolchains").glob("*/"))


@pytest.mark.parametrize(
    ("wanted", "version"),
    [
        ("1.11", "1.11.10"),
        ("v1.11.7", "1.11.7"),
        ("1.13", "1.13.0"),
        ("1.13.0-rc1", "1.13.0-rc1"),
        ("1.14", "1.14.0-beta1"),
        ("1", "1.13.0"),
        ("release", "1.13.0"),
        ("lts", "1.10.10"),
        ("rc", "1.14.0-beta1"),
        ("nightly", "1.15.0-DEV.1"),
        ("1.13-nightly", "1.13.1-DEV.5"),
    ],
)
def test_each_name_installs_its_build_once(server, wanted, version):
    assert installed_julia(wanted) is None and not server.requests
    with ThreadPoolExecutor() as pool:
        (julia,) = set(pool.map(find_julia, [wanted] * 3))
    assert julia == find_julia(wanted) == installed_julia(wanted)
    assert (str(julia.version), len(server.tarballs_sent)) == (version, 1)


@pytest.mark.parametrize(
    ("system", "machine", "wanted", "triplet"),
    [
        ("Darwin", "arm64", "1.10", "aarch64-apple-darwin14"),
        ("Darwin", "arm64", "nightly", "aarch64-macos"),
        ("Linux", "x86_64", "1.11", "x86_64-linux-gnu"),
    ],
)
def test_the_build_is_this_machines(server, monkeypatch, system, machine, wanted, triplet):
    on(monkeypatch, system, machine)
    assert (find_julia(wanted).executable.parents[1] / "triplet").read_text() == triplet


def test_a_moving_name_follows_the_server_and_a_series_asks_nothing(server):
    find_julia("1"), find_julia("nightly")
    server.release("1.13.1", "1.14.0")
    server.nightly("1.15.0-DEV.2")
    assert [str(find_julia(each).version) for each in ("1", "nightly")] == [
        "1.14.0",
        "1.15.0-DEV.2",
    ]
    server.requests.clear()
    assert (find_julia("1.13").version, server.requests) == (Version(1, 13, 0), [])


def test_a_later_patch_is_installed_for_packages_that_need_it(server):
    find_julia("1.11.7")
    assert find_julia("1.11", Version(1, 6, 9)).version == Version(1, 11, 7)
    assert find_julia("1.11", Version(1, 11, 8)).version == Version(1, 11, 10)
    with pytest.raises(Unavailable, match=r"1\.11 is 1\.11\.10 here, .* need 1\.11\.11 or later"):
        find_julia("1.11", Version(1, 11, 11))


def test_a_nightly_goes_after_a_week(server):
    old = find_julia("nightly").executable
    os.utime(old.parents[1] / ".complete", (0, 0))
    server.nightly("1.15.0-DEV.2")
    assert installed() != [find_julia("nightly").executable.parents[1].name] == installed()


def test_without_the_server_an_installed_release_will_do_and_an_old_nightly_not(server, caplog):
    find_julia("1.11"), find_julia("nightly")
    server.files.clear()
    assert find_julia("1").version == Version(1, 11, 10)
    assert "Taking Julia 1 to be 1.11.10" in caplog.text
    with pytest.raises(Unavailable, match="no Julia nightly"):
        find_julia("nightly")


@pytest.mark.parametrize(
    ("wanted", "spoil", "message"),
    [
        (
            "1.11",
            lambda data: data + b"\0",
            r"Julia 1\.11\.10 .* the published one is [0-9a-f]{64}",
        ),
        ("1.11", None, r"julia-1\.11\.10-linux-\w+\.tar\.gz\) failed: it answered 404"),
        ("nightly", lambda data: data[:-8] + bytes(8), "nightly build .* cannot be unpacked"),
        ("nightly", lambda data: b"<html>", "nightly build .* cannot be unpacked"),
    ],
)
def test_a_bad_download_is_named_and_leaves_nothing(server, wanted, spoil, message):
    good = dict(server.files)
    for path in [each for each in good if each.endswith(".tar.gz")]:
        del server.files[path]
        server.files |= {path: spoil(good[path])} if spoil else {}
    with pytest.raises(Unavailable, match=message):
        find_julia(wanted)
    assert installed() == []
    server.files |= good
    assert find_julia(wanted).executable.exists()


def test_what_does_not_exist_is_named(server, monkeypatch):
    for wanted in ("1.31", "1.11.99", "2", "1.9-nightly"):
        with pytest.raises(Unavailable, match=f"There is no Julia {wanted} for "):
            find_julia(wanted)
    with pytest.raises(BadInput, match="There is no Julia 'nightyl'"):
        find_julia("nightyl")
    on(monkeypatch, "Linux", "riscv64")
    with pytest.raises(Unavailable, match=r"no Julia 1\.11 for linux on riscv64"):
        find_julia("1.11")
    server.files["/bin/versions.json"] = b"<html>"
    with pytest.raises(Unavailable, match=r"Julia 1\.13 could not be had.*versions\.json"):
        find_julia("1.13")
