"""What `edit --strategy replace` and a raised floor shut out."""

import tomllib

import pytest

from tests.support.world import project, uuid_of, write

STATISTICS = "10745b16-79ce-11e8-11f9-7d13ad32a3b2"
ENTRY = f'uuid = "{uuid_of("B")}"\nversion = "1.2.0"\n'
FORMAT_1 = f"[[B]]\n{ENTRY}"
FORMAT_2 = f'manifest_format = "2.0"\n[[deps.B]]\n{ENTRY}'
DEVELOPED = f'[[deps.A]]\nuuid = "{uuid_of("A")}"\npath = "../lib/A"\n'


def edit(world, pretend, files, bump, *args):
    write(world.root / "checkout", files)
    done = pretend.run(world, "edit", bump, "--in", "checkout", *args)
    assert done.code == 0, done.err
    return done


@pytest.mark.parametrize(
    ("path", "content", "is_named"),
    [
        ("lib/A/Manifest.toml", FORMAT_2, True),
        ("lib/A/JuliaManifest.toml", FORMAT_1, True),
        ("lib/A/Manifest-v1.11.toml", "\ufeff" + FORMAT_2.replace("\n", "\r\n"), True),
        ("Manifest.toml", FORMAT_2, True),  # of the workspace
        ("docs/Manifest.toml", FORMAT_2 + DEVELOPED, True),
        ("docs/Manifest.toml", FORMAT_2, False),
        ("lib/A/Manifest.toml", FORMAT_2.replace("1.2.0", "2.1.0"), False),
        ("lib/A/Manifest.toml", FORMAT_2.replace(uuid_of("B"), uuid_of("C")), False),
        ("lib/A/Manifest.toml", "<<<<<<< HEAD", False),
    ],
)
def test_a_manifest_that_no_longer_fits_is_named(world, pretend, path, content, is_named):
    files = {
        "Project.toml": project(workspace={"projects": ["lib"]}),
        "lib/Project.toml": project(workspace={"projects": ["A"]}),
        "lib/A/Project.toml": project("A", deps={"B": "1"}),
        path: content,
    }
    done = edit(world, pretend, files, "B@2.1", "--strategy", "replace")
    assert (f'{path} holds B 1.2.0, which B = "2.1"' in done.out) == is_named
    assert ("shuts out" in done.out) == is_named
    assert edit(world, pretend, files, "B@2.1", "--json").json["warnings"] == []


@pytest.mark.parametrize(
    ("julia", "old", "new"),
    [
        ("1.10", "~1.10", "~1.10, ~1.11.1"),
        ("1.6", "~1.6", "~1.6, ~1.11.1"),
        (None, "~1.10", "~1.10, ~1.11.1"),
        ("1.11", "~1.10", "~1.11.1"),  # from there on it comes from the registry
        ("1.10", "~1.9", "~1.11.1"),
    ],
)
def test_the_copy_that_a_supported_julia_bundles_stays_admitted(world, pretend, julia, old, new):
    bound = {"deps": {"Statistics": old}}
    files = {
        "Project.toml": project("A", julia=julia, **bound),
        "test/Project.toml": project(**bound),
    }
    files = {path: text.replace(uuid_of("Statistics"), STATISTICS) for path, text in files.items()}
    done = edit(world, pretend, files, "Statistics@1.11.1", "--strategy", "replace")
    for path in files:
        written = tomllib.loads((world.root / "checkout" / path).read_text())
        assert written["compat"]["Statistics"] == new
    assert ("bundles" in done.out) == ("," in new)
