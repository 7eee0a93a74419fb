"""With a stand-in for Julia: what a report, a plan and a pipeline say of their jobs."""

from xml.etree.ElementTree import parse

from tests.support.scenes import OLD, propose
from tests.support.scripted import lone, run_test


def test_a_repository_that_cannot_be_read_is_in_the_headline_and_in_junit(world, pretend):
    lone(world)
    world.manifest["repos"]["Gone.jl"] = "repos/Gone.jl"
    junit = world.root / "junit.xml"
    done = pretend.run(world, "test", propose(world, "1.1.0", OLD), "--json", "--junit", junit)
    assert done.code == 2
    assert done.json["summary"] == "Passes with 1 of 1 dependent; some could not be checked"
    assert [each.get("name") for each in parse(junit).findall("*[@errors='1']")] == ["Gone.jl"]


def test_a_dependent_with_only_optional_suites_is_not_called_unproven(world, pretend):
    lone(world, test={"optional": True})
    bump = propose(world, "1.1.0", OLD)
    done = pretend.run(world, "test", bump, "--json")
    assert (done.code, done.json["summary"]) == (3, "No break found, but 1 of 1 dependent unproven")

    world.add("App", deps={"Base1": "1"})
    done = pretend.run(world, "test", bump, "--json")
    assert (done.code, done.json["summary"]) == (0, "Passes with 1 of 1 dependent; 1 more optional")


def test_a_plan_has_the_minutes_of_a_suite_whatever_its_name(world, pretend):
    lone(world, **{"core (fast), CPU": {}})
    bump = propose(world, "1.1.0", OLD)
    assert run_test(pretend, world, bump)[0] == 0
    (load,) = pretend.run(world, "plan", bump, "--json").json["jobs"]
    assert (load["timed"], load["minutes"]) == (1, 1)


def test_a_round_of_a_pipeline_names_the_jobs_that_it_sends(world, pretend, caplog):
    lone(world)
    caplog.set_level("INFO")
    flags = ("--format", "buildkite", "--install", "https://example.invalid/lockstep#v1")
    assert pretend.run(world, "pipeline", propose(world, "1.1.0", OLD), *flags).code == 0
    assert caplog.messages[-1].splitlines() == [
        "Round 1 sends 2 jobs:",
        "  Mid test (Julia 1.12), baseline",
        "  Mid test (Julia 1.12), candidate",
    ]
