import json

import pytest

from lockstep.ecosystem.manifest import Manifest, manifest_path, read_manifest
from lockstep.errors import BadInput
from lockstep.host import paths

CLEAN = """\
julia: ["1.10", "1.12"]
repos:
  Café.jl:
    url: https://github.com/Org/Cafe.jl
    suites:
      gpu: {args: [core], timeout: 20m, env: {THREADS: "4", FAST: "true"}}
"""


def read(tmp_path, content):
    path = tmp_path / "lockstep.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_manifest(path)


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('"', ""),
        CLEAN.replace("[core]", "core").replace("20m", "1200 s"),
        CLEAN.replace("Cafe.jl", "Cafe.jl.git/"),
        CLEAN.replace("https://github.com/", "git@github.com:"),
        CLEAN.replace("https://", "https://user:secret@"),
        CLEAN + "runners:\n",
    ],
)
def test_as_people_type_it(tmp_path, typed):
    assert read(tmp_path, typed) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (
            CLEAN.replace("suites", "suits"),
            r":5: repos.Café.jl.suits: unknown key. Did you mean suites\?",
        ),
        (CLEAN.replace("20m", "20"), ":6: .*20 is not a duration"),
        (
            CLEAN.replace("args", "runner: cudaa, args") + "runners: {cuda: {kind: local}}",
            "Did you mean cuda",
        ),
        (CLEAN + "julia_args: -O1 -t2", ":7: .*List each by itself"),
        (CLEAN + "julia_args: [--threads, 2]", ":7: .*'2' is not one option"),
        (CLEAN + "julia_args: --threads=2 -O1", ":7: .*List each by itself"),
        (CLEAN + "julia_args: --project=docs", ":7: .*lockstep makes the project"),
        (CLEAN + "julia: []", ":7: the key 'julia' is given twice"),
        (CLEAN.replace("  Caf", "\tCaf"), ":3: .*not tabs"),
        (CLEAN.replace("url: ", "url:\xa0"), "Line 4 has a no-break space"),
        (CLEAN.encode("latin-1"), ":3: this is not UTF-8"),
        (f"```yaml\n{CLEAN}```", ":1: .*Remove the ``` lines"),
        ("", "is empty"),
        ("schema: 2", "schema"),
        ("- a list", "mapping"),
        ("a: " + "[" * 100, "nested deeper"),
        ("a: &a [*a, *a]", "past the limit"),
        ("#" * 2**21, "larger than the limit"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_mistake_is_named(tmp_path, content, said):
    with pytest.raises(BadInput, match=said):
        read(tmp_path, content)


def test_paths_are_relative_to_the_file(tmp_path):
    manifest = read(tmp_path, "registries: [General, ./mine]\nrepos: {A: ../a b}")
    assert manifest.registries == ("General", str(tmp_path / "mine"))
    assert manifest.repos["A"].url == str(tmp_path.parent / "a b")


def test_juliagpu_names_the_real_repositories(shared):
    heads = json.loads((shared / "juliagpu/heads.json").read_text())
    repos = read_manifest(manifest_path("juliagpu")).repos
    assert {n: r.url for n, r in repos.items()} == {n: head["url"] for n, head in heads.items()}


def test_each_gpu_suite_of_juliagpu_has_a_probe_and_a_cheap_check():
    manifest = read_manifest(manifest_path("juliagpu"))
    backends = [repo.suites for repo in manifest.repos.values() if "gpu" in repo.suites]
    assert len(backends) == 6
    for suites in backends:
        assert (suites["gpu"].probe or suites["gpu"].device) in manifest.probes
        assert suites["load"].runner == "local"


def test_the_shipped_schema_is_current():
    shipped = json.loads((paths.shipped("manifests") / "schema.json").read_text())
    assert shipped == Manifest.model_json_schema(), "run `make schema`"
