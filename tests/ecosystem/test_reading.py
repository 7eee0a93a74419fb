"""A plan as a maintainer reads it, and bumps as people type them."""

import pytest

from tests.support.registries import registry
from tests.support.world import project, write


@pytest.fixture
def run(world, pretend):
    """Plans on plain folders, from a table of releases and each repository's files."""

    def run(command, releases, repos):
        registry(world.root / "listed", releases)
        for name, files in repos.items():
            files = {"Project.toml": files} if isinstance(files, str) else files
            write(world.root / "plain" / f"{name}.jl", files)
        return pretend.run(world, *command.split(), "--repos", "plain", "--registry", "listed")

    return run


def releases_in(done):
    return [f"{e['name']} {e['version']}" for r in done.json["repos"] for e in r["releases"]]


CORE = {"Core 1": {}, "Core 2": {}}


def test_the_whole_plan_says_each_thing_once(run):
    releases = {"Core 1": {}, "Mid 1": {"Core": "1"}, "App 1": {"Core": "1", "Mid": "1"}}
    repos = {
        "Core": {
            "Project.toml": project("Core"),
            "test/Project.toml": project(deps={"Core": None}),
        },
        "Mid": project("Mid", deps={"Core": "1"}),
        "App": project("App", deps={"Core": "1", "Mid": "1"}),
        "Far": project("Far", deps={"App": "1"}),
        "Near": project("Near", deps={"App": "1"}),
    }
    assert run("plan Core@2.0.0-dev", releases, repos).out.splitlines() == [
        "Core 2.0.0-dev: not registered yet; assumed to need what Core.jl needs today",
        "2 bounds in the way, in 2 repositories; 2 more to retest.",
        *("", "Wave 1", "  Core.jl: release Core 2.0.0"),
        *("", "Wave 2", "  Mid.jl: edit, test, release Mid 1.0.1"),
        '    Project.toml  Core  "1" -> "1, 2"',
        *("", "Wave 3", "  App.jl (after Mid.jl): edit, test, release App 1.0.1"),
        '    Project.toml  Core  "1" -> "1, 2"',
        *("", "Wave 4", "  Far.jl and Near.jl: retest"),
        *("", "Next, with the same options"),
        "  lockstep test Core=PATH        # reverse CI on a working tree",
        "  lockstep start Core@2.0.0-dev  # the pull requests",
    ]


def test_a_bound_that_no_release_has_does_not_hurry_an_unfinished_version(run):
    repos = {"Kernels": project("Kernels", "0.10.0-dev", {"Core": "1"})}
    assert releases_in(run("plan Core@2 --json", CORE | {"Kernels 0.9": {}}, repos)) == []


def test_siblings_that_pin_a_release_are_released_with_it(run):
    releases = CORE | {"Inner 1": {"Core": "1"}, "Outer 1": {"Inner": "=1.0.0"}}
    files = {
        "Project.toml": project("Outer", deps={"Inner": "=1.0.0"}),
        "Inner/Project.toml": project("Inner", deps={"Core": "1"}),
    }
    assert "release Outer 1.0.1 (with Inner)" in run("plan Core@2", releases, {"Outer": files}).out


def test_a_release_that_is_past_the_bump_needs_no_successor(run):
    releases = CORE | {"Core 3": {}, "Mid 1": {"Core": "1"}, "Mid 5": {"Core": "3"}}
    releases |= {"Outsider 1": {"Core": "1, 2.5"}}
    done = run("plan Core@2 --json", releases, {"Mid": project("Mid", deps={"Core": "1"})})
    assert releases_in(done) == done.json["left_behind"] == []
    assert done.json["outdated"] == ["Mid.jl"]


def test_those_on_an_older_series_form_no_cycle_with_its_successor(run):
    releases = CORE | {"Kernels 0.9": {"Core": "1, 2"}, "Backend 1": {"Core": "1"}}
    repos = {
        "Kernels": project("Kernels", "0.10.0-dev", {"Core": "1", "Backend": "1"}),
        "Backend": project("Backend", deps={"Core": "1", "Kernels": "0.9"}),
    }
    made = run("plan Core@2 --json", releases, repos).json
    assert (made["waves"], made["cycles"]) == ([["Backend.jl"], ["Kernels.jl"]], [])


@pytest.mark.parametrize("version", ["2", "3"], ids=["released", "guessed"])
def test_an_outsider_in_the_way_is_named_once(run, version):
    releases = {"Core 1": {}, "Stuck 1": {"Core": "1"}} | (CORE if version == "2" else {})
    repos = {name: project(name, deps={"Stuck": "1"}) for name in "AB"}
    said = run(f"plan Core@{version}", releases, repos).out
    assert said.count("Stuck") == 1 and "For A.jl and B.jl:" in said


def test_an_outsider_that_tests_use_comes_before_the_crowd(run):
    releases = CORE | {f"{name} 1": {"Core": "1"} for name in [*"ABCDEFG", "Used"]}
    said = run("plan Core@2", releases, {"App": project("App", extras={"Used": "1"})}).out
    assert 'Used 1.0.0 caps Core at "1", and is used by App.jl.' in said
    assert "A, B, C, D and 3 more." in said


def test_what_is_broken_without_the_bump_is_not_blamed_on_it(run):
    repos = {"App": project("App", deps={"Core": "1", "Other": "7"})}
    releases = CORE | {"Other 1": {}}
    said = run("plan Core@2", releases, repos).out
    assert "even without the bump: App.jl." in said and "Still in the way" not in said
    (install,) = run("plan Core@2 --json", releases, repos).json["repos"][0]["installs"]
    assert install["answer"] == "unknown" and 'needs Other "7"' in install["reasons"][-1]


def test_it_is_checked_on_a_julia_that_the_bump_supports(run):
    releases = {"Core 1": {}, "Core 2": {"julia": "1.8 - 1.11"}}
    made = run("plan Core@2 --json", releases, {"App": project("App", deps={"Core": "1"})}).json
    assert made["repos"][0]["installs"][0]["answer"] == "yes"


def test_one_that_needs_a_later_version_is_not_told_to_retest(run):
    said = run("plan Core@1", CORE, {"App": project("App", deps={"Core": "2"})}).out
    assert "too old for 1 repository." in said and "retest" not in said and "Next" not in said


def test_a_forced_edit_of_a_deliberate_cap_says_so(run):
    releases = CORE | {"Mid 1.2": {"Core": "1"}}
    repos = {
        "Mid": project("Mid", "1.2.0", {"Core": "1"}),
        "App": project("App", deps={"Mid": "1 - 1.2.0"}),
    }
    assert "the release that follows; a deliberate cap" in run("plan Core@2", releases, repos).out


def test_a_temporary_pin_is_shown(run):
    pin = {"Core": {"url": "https://example.invalid/Core.jl", "rev": "main"}}
    repos = {"App": project("App", deps={"Core": "1, 2"}, sources=pin)}
    assert "pins https://example.invalid/Core.jl#main" in run("plan Core@2", CORE, repos).out


def test_a_graph_draws_only_the_needs_that_order_the_plan(run):
    releases = CORE | {"Kernels 0.9": {}}
    repos = {
        "Kernels": project("Kernels", "0.10.0-dev", {"Core": "1"}),
        "Backend": project("Backend", deps={"Core": "1", "Kernels": "0.9"}),
    }
    edges = run("graph Core@2 --json", releases, repos).json["edges"]
    assert {each["to"] for each in edges} == {"Core"}


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("lib_JLL.jl@v22", "Lib_jll 22.1.7+1: released"),
        ("Lib_jll@22.0", "Lib_jll 22.0.0: not registered"),
        ("unused@1", "Unused 1.0.0: released"),
        ("Lib_jll=22", "For a version, write Lib_jll@22."),
        ("julia@1.13", "Julia itself cannot be a bump."),
    ],
)
def test_a_bump_as_people_type_it(run, typed, said):
    releases = {f"Lib_jll {each}": {} for each in ("22.1.7+0", "22.1.7+1", "22.1.8+0")}
    repos = {"App": project("App", deps={"Lib_jll": "20"})}
    done = run(f"plan {typed}", releases | {"Unused 1": {}}, repos)
    assert said in done.out + done.err


def test_edit_says_what_it_did_and_what_it_passed_over(world, pretend):
    write(world.root / "App", {"Project.toml": project("App", deps={"Core": "1", "Other": "1"})})
    done = pretend.run(world, "edit", "Core@2", "Othr@2", "--in", "App")
    assert done.out.endswith("Edited 1 bound.\n") and "Did you mean Other?" in done.err
    assert pretend.run(world, "edit", "core@2", "--in", "App").out.endswith("Nothing to edit.\n")
