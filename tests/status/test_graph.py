import subprocess
from unicodedata import normalize
from xml.etree import ElementTree

import pytest

from lockstep.status import diagram_formats
from lockstep.status.diagram import Arrow, Dependency, Diagram, DiagramNode
from tests.support.browser import chromium
from tests.support.scenes import chain, release
from tests.support.tools import debian_program, npm_file
from tests.support.world import package

NAMES = ['a "b" <i>c</i> &amp; #35;', "`x` *y* __z__ |w|", r"\N \" ]; é", "end", "1. fa:fa-x $$y$$"]
ODD = Diagram(
    NAMES[0],
    tuple(DiagramNode(name, "edit", "bad") for name in NAMES),
    (
        Arrow(
            NAMES[1], "end", (Dependency("Project.toml", "A_jll", "test", "<2, ~3", False, ">=1"),)
        ),
    ),
)
LABELS = {*NAMES, "A_jll <2, ~3 → >=1"}


def states(graph):
    return {node["name"]: node["state"] for node in graph["nodes"]}


def bounds(graph, key="compat"):
    return {(e["from"], e["to"]): [each[key] for each in e["bounds"]] for e in graph["edges"]}


def test_an_ecosystem_shows_who_is_behind(world, pretend):
    chain(world)
    release(world)
    world.commit("Mid.jl", package("Mid", "1.0.0", {"Base1": "2"}))
    graph = pretend.run(world, "graph", "--json").json
    assert states(graph) == {"Base1.jl": "current", "Mid.jl": "current", "App.jl": "behind"}
    assert bounds(graph) == {
        ("App.jl", "Base1.jl"): ["1"],
        ("App.jl", "Mid.jl"): ["1"],
        ("Mid.jl", "Base1.jl"): ["2"],
    }


def test_a_plan_shows_each_edit_and_a_bump_from_outside(world, pretend):
    world.add("Base1", member=False)
    world.add("Between", deps={"Base1": "1, 2"}, member=False)
    world.add("Mid", deps={"Base1": "1"})
    world.add("Far", deps={"Between": "1"})
    world.add("Apart")
    graph = pretend.run(world, "graph", "Base1@2", "--format", "json").json
    assert states(graph) == {"Base1": "bumped", "Mid.jl": "edit", "Far.jl": "retest"}
    assert bounds(graph, "new") == {("Mid.jl", "Base1"): ["1, 2"], ("Far.jl", "Base1"): []}


def test_packages_that_are_not_julias(world, pretend):
    drawn = pretend.run(world, "graph", "clang@16.0.6", "--manifest", "llvm-rocm").out
    assert 'n1 -->|"15 → 15, 16 (build)"| n0' in drawn


def test_a_repository_that_cannot_be_read_is_drawn_and_fails(world, pretend):
    world.manifest["repos"]["Gone.jl"] = {"url": "gone"}
    done = pretend.run(world, "graph", "--json")
    assert (done.code, states(done.json)) == (2, {"Gone.jl": "unreadable"})
    assert "is not a folder" in done.err


@pytest.mark.slow
def test_a_rollout_is_coloured_by_its_states(world, pretend):
    chain(world)
    known = pretend.states(world, "start", release(world))
    graph = pretend.run(world, "graph", "--rollout", "base1-2", "--json").json
    assert states(graph) == {"Base1.jl": "bumped", **known}
    assert bounds(graph, "new")["Mid.jl", "Base1.jl"] == ["1, 2"]
    assert pretend.run(world, "graph", "Base1@2", "--rollout", "base1-2").code == 2
    assert "Did you mean base1-2?" in pretend.run(world, "graph", "--rollout", "base-2").err


def test_a_test_dependency_does_not_put_an_upstream_below_its_dependent():
    def arrow(source, target, kind):
        return Arrow(source, target, (Dependency("", target, kind, None, True),))

    nodes = tuple(DiagramNode(name, "", "idle") for name in "abc")
    arrows = (arrow("a", "b", "test"), arrow("b", "a", "run"), arrow("c", "b", "weak"))
    assert Diagram("", nodes, arrows).layers() == [[node] for node in nodes]


@pytest.mark.slow
def test_graphviz_draws_names_as_they_are():
    command = [debian_program("graphviz", "dot"), "-Tsvg"]
    done = subprocess.run(command, input=diagram_formats.dot(ODD).encode(), capture_output=True)
    texts = ElementTree.fromstring(done.stdout).iterfind(".//{*}text")
    assert {each.text for each in texts} == {*LABELS, "edit"}


@pytest.mark.slow
def test_mermaid_draws_names_as_text():
    with chromium() as browser:
        tab = browser.new_page()
        tab.add_script_tag(path=npm_file("mermaid@11.4.1", "dist/mermaid.min.js"))
        draw = "async text => document.body.innerHTML = (await mermaid.render('g', text)).svg"
        tab.evaluate(draw, diagram_formats.mermaid(ODD))
        texts = tab.locator("span.nodeLabel, span.edgeLabel").all_inner_texts()
    lines = {normalize("NFKC", line) for text in texts for line in text.splitlines()}
    assert lines == {*LABELS, "edit"}
