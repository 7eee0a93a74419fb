import gzip
import io
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import closing

import pytest

from lockstep import Compat, Version
from lockstep.errors import BadInput
from lockstep.host import paths
from lockstep.julia.compat import Range
from lockstep.julia.registry import contents, index
from lockstep.julia.registry.registries import Registries
from tests.support.registries import need, registry, release, releases, write_registry
from tests.support.world import uuid_of, write

TABLE = {
    "Core 1": {},
    "Core 2!": {},
    "App 1": {"Core": "1", "Plots?": "2", "julia": "1.10"},
    "Former 1": {"Core": "1"},
    "Former 2": {},
    "X_jll 1.0.0+9": {},
    "X_jll 1.0.0+10": {},
    "X_jll 1.0.0+11!": {},
}


@pytest.fixture
def folder(tmp_path):
    return write_registry(tmp_path / "my rëgistry", releases(TABLE))


def packed(folder, name="Toy.tar.gz", inside=".", **options):
    with tarfile.open(
        folder.with_name(name), "w:gz" if "gz" in name else "w", **options
    ) as tarball:
        tarball.add(folder, inside)
    return settled(folder.with_name(name))


def settled(path):
    for each in [path, *path.rglob("*")]:
        os.utime(each, (time.time() - 60,) * 2)
    return path


def index_files():
    return list(paths.cache().rglob("*.sqlite"))


def test_reads_versions_needs_and_dependents(folder):
    registries = Registries.open([folder])
    assert registries.find("App.jl").releases == (release("App 1", TABLE["App 1"]),)
    assert registries.find("Core").latest.version == Version(1)
    assert [each.name for each in registries.dependents(uuid_of("Core"))] == ["App"]
    assert [each.name for each in registries.dependents(uuid_of("Plots"))] == ["App"]
    assert registries.listings(uuid_of("App"))[0].compat_path == "A/App/Compat.toml"
    jll = registries.find("X_jll")
    assert str(jll.release(Version(1)).version) == "1.0.0+10"
    assert jll.release(Version.parse("1.0.0+11")).yanked
    assert jll.release(Version(2)) is None


@pytest.mark.parametrize("style", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
@pytest.mark.parametrize("inside", [".", "é" * 45])
def test_a_tarball_and_a_stub_are_the_same_registry_as_their_folder(folder, style, inside):
    write(folder.parent, {"Toy.toml": 'path = "Toy.tar.gz"\n'})
    forms = [packed(folder, name, inside, format=style) for name in ("Toy.tar.gz", "Toy.tar")]
    opened = [Registries.open([each]) for each in [folder, *forms, folder.with_name("Toy.toml")]]
    assert len(index_files()) == 1
    assert contents.read(opened[-1].folders()[0]) == contents.read(folder)


def test_line_endings_and_a_byte_order_mark_change_nothing(folder):
    clean = Registries.open([folder]).find("App")
    for file in folder.rglob("*.toml"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert Registries.open([folder]).find("App") == clean


def test_a_name_in_both_tables_is_weak(folder):
    write(folder, {"A/App/WeakDeps.toml": f'[1]\nCore = "{uuid_of("Core").upper()}"\n'})
    assert Registries.open([folder]).find("App").latest.requires == (need("Core?"),)


def test_one_uuid_merges_across_registries_and_one_name_does_not(folder, tmp_path):
    namesake = release("App 7")._replace(uuid=uuid_of("another"))
    other = write_registry(tmp_path / "other", [release("Core 2"), namesake], "Other")
    registries = Registries.open([folder, other])
    assert [each.yanked for each in registries.find("Core").releases] == [False, False]
    assert len(registries.named("App")) == 2
    with pytest.raises(BadInput, match=rf"App:{namesake.uuid[:8]} \(Other\)"):
        registries.find("App")
    assert registries.find(f"App:{namesake.uuid[:8]}").latest == namesake


def test_names_and_the_default_come_from_the_depot(tmp_path, monkeypatch):
    depot = tmp_path / "depot"
    folder = write_registry(depot / "registries/Toy", releases(TABLE))
    monkeypatch.setenv("JULIA_DEPOT_PATH", f"{tmp_path / 'empty'}{os.pathsep}{depot}")
    assert Registries.open(None).locations == Registries.open(["Toy"]).locations == (str(folder),)
    assert Registries.open([]).names() == []
    with pytest.raises(BadInput, match="Did you mean Toy"):
        Registries.open(["toy"])


@pytest.mark.parametrize("age", [settled, lambda path: path])
def test_a_change_that_keeps_size_and_time_is_seen_at_once(folder, age):
    before = Registries.open([age(folder)])
    file = folder / "C/Core/Versions.toml"
    stat = file.stat()
    file.write_text(file.read_text().replace("1.0.0", "1.7.0"))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = Registries.open([folder])
    assert after.find("Core").latest.version == Version(1, 7)
    assert before.find("Core").latest.version == Version(1)
    assert len(index_files()) == 1


def test_an_update_scans_only_what_changed_and_no_change_reads_nothing(folder, monkeypatch):
    Registries.open([folder])
    scans, scan = [], index._uuids_in
    monkeypatch.setattr(index, "_uuids_in", lambda data: scans.append(data) or scan(data))
    write_registry(folder, releases(TABLE | {"New 1": {"Core": "1"}}))
    found = Registries.open([settled(folder)]).dependents(uuid_of("Core"))
    assert ([each.name for each in found], len(scans)) == (["App", "New"], 1)
    monkeypatch.delattr(contents, "read")
    assert Registries.open([folder]).find("New")


def zero_the_second_half(path):
    size = path.stat().st_size
    path.write_bytes(path.read_bytes()[: size // 2].ljust(size, b"\0"))


def change_a_row(path):
    path.write_bytes(path.read_bytes().replace(b'["1.0.0"]', b'["9.0.0"]'))


def drop_the_edges(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("delete from named_by")


@pytest.mark.parametrize(
    ("damage", "unseen"),
    [
        *((each, unseen) for each in (zero_the_second_half, change_a_row) for unseen in (0, 1)),
        (drop_the_edges, 0),
        (lambda path: path.write_bytes(b""), 0),
        (lambda path: path.unlink(), 0),
    ],
)
def test_a_damaged_index_is_built_again(folder, damage, unseen):
    expected = Registries.open([settled(folder)]).dependents(uuid_of("Core"))
    (path,) = index_files()
    stat = path.stat()
    time.sleep(0.01)
    damage(path)
    if unseen:
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert Registries.open([folder]).dependents(uuid_of("Core")) == expected


def test_first_runs_at_the_same_time_agree(folder):
    forms = [folder, packed(folder)] * 2
    command = [sys.executable, "-m", "lockstep", "dependents", "Core", "--json", "--registry"]
    runs = [subprocess.Popen([*command, each], stdout=subprocess.PIPE) for each in forms]
    (answer,) = {run.communicate()[0] for run in runs}
    assert [each["name"] for each in json.loads(answer)["dependents"]] == ["App"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("Versions.toml", "[[["),
        ("Versions.toml", '["one"]\ngit-tree-sha1 = "0"'),
        ("Versions.toml", '["1.0.0"]'),
        ("Compat.toml", '[1]\nCore = "one"'),
        ("Compat.toml", "[1]\nCore = 1"),
        ("Deps.toml", '[1]\nCore = "7"'),
        ("Package.toml", b"\xff"),
    ],
)
def test_a_malformed_package_is_named_and_spares_the_rest(folder, caplog, file, text):
    write(folder, {f"F/Former/{file}": text})
    registries = Registries.open([folder])
    assert [each.name for each in registries.dependents(uuid_of("Core"))] == ["App"]
    with pytest.raises(BadInput, match=f"F/Former/{file}"):
        registries.find("Former")
    assert "Former is left out" in caplog.text


def test_an_archive_cannot_write_outside_its_folder(folder, tmp_path):
    with (folder / "Registry.toml").open("a") as file:
        file.write(f'{uuid_of("Out")} = {{ name = "Out", path = "../../out" }}\n')
        file.write(f'{uuid_of("Abs")} = {{ name = "Abs", path = "{tmp_path}/out" }}\n')
    with tarfile.open(tarball := tmp_path / "odd.tar", "w") as archive:
        archive.add(folder, ".")
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
        for at in ("../../out", f"{tmp_path}/out", "link/out"):
            archive.addfile(tarfile.TarInfo(f"{at}/Package.toml"), io.BytesIO())
    registries = Registries.open([tarball])
    assert (registries.folders()[0] / "A/App/Package.toml").is_file()
    assert "Out" not in registries.names()
    assert not [*paths.cache().parent.rglob("out"), *tmp_path.rglob("out")]


@pytest.mark.parametrize("limit", ["REGISTRY_BYTES", "REGISTRY_FILE_BYTES", "REGISTRY_FILES"])
def test_a_registry_past_a_limit_is_refused(folder, monkeypatch, limit):
    monkeypatch.setattr(contents, limit, 10)
    for form in (folder, packed(folder)):
        with pytest.raises(BadInput, match="limit"):
            Registries.open([form])


def test_what_is_not_a_registry_is_refused_by_name(folder, tmp_path):
    whole = packed(folder).read_bytes()
    files = {
        "cut.tar.gz": (whole[: len(whole) // 2], "not a whole"),
        "cut.tar": (gzip.decompress(whole)[:4000], "not a whole"),
        "page.tar.gz": ("<html>", "not a whole"),
        "empty.tar": (bytes(1024), "holds no Registry.toml"),
        "Project.toml": ('name = "A"', "not a registry's stub"),
        "stub.toml": ('path = "gone.tar.gz"', "which is not there"),
        "broken/Registry.toml": ("[packages", "fix the file"),
    }
    for name, (content, message) in files.items():
        write(tmp_path, {name: content})
        with pytest.raises(BadInput, match=message):
            Registries.open([tmp_path / name])
    with pytest.raises(BadInput, match="Did you mean Core"):
        registry(tmp_path / "fine", TABLE).find("core")


def rows(shared, name):
    return map(json.loads, (shared / "oracle" / name).read_text().splitlines())


def compat_of(row):
    return Compat(Range.between(*each) for each in row["ranges"])


@pytest.mark.slow
def test_reads_general_as_pkg_does(shared):
    tarball = shared / "registry/General.tar.gz"
    registries = Registries.open([tarball])
    for row in rows(shared, "uncompressed.jsonl"):
        package = registries.package(row["uuid"])
        (found,) = (each for each in package.releases if str(each.version) == row["version"])
        assert (package.repo, package.subdir) == (row["repo"], row["subdir"] or "")
        assert (found.yanked, found.tree) == (row["yanked"], row["tree"])
        assert found.julia == compat_of(row["deps"].pop("julia"))
        assert {name: tuple(rest) for name, *rest in found.requires} == {
            name: (each["uuid"], compat_of(each), name in row["weakdeps"])
            for name, each in (row["deps"] | row["weakdeps"]).items()
        }
    for row in rows(shared, "revdeps.jsonl"):
        uuid = registries.find(row["name"]).uuid
        assert {
            package.name: (str(package.latest.version), each.weak, each.compat)
            for package in registries.dependents(uuid)
            for each in package.latest.requires
            if each.uuid == uuid
        } == {
            name: (each["version"], each["weak"], compat_of(each))
            for name, each in row["latest"].items()
        }
        ever = map(registries.package, index.Index(tarball).naming(uuid))
        assert sorted(row["ever"]) == sorted(
            package.name
            for package in ever
            if any(r.uuid == uuid for v in package.releases if not v.yanked for r in v.requires)
        )


def test_reads_every_package_of_third_party_registries(shared, caplog):
    registries = Registries.open(sorted((shared / "registry/third-party").iterdir()))
    assert registries.names()
    assert all(registries.named(name) for name in registries.names())
    assert not caplog.text
