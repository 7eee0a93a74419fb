"""The status page, in a real browser, and the same view in the terminal and the job's summary."""

import time
from dataclasses import replace

import pytest

from lockstep.cli.options import Scope
from lockstep.ecosystem.manifest import Manifest, Repo
from lockstep.journal.watch import Heartbeat, Retested
from lockstep.status import overview as views
from lockstep.status import page
from lockstep.status.diagram import Arrow, Dependency, Diagram, DiagramNode
from tests.support.browser import chromium
from tests.support.overviews import NOW, overview
from tests.support.scenes import chain, release
from tests.support.world import git

pytestmark = pytest.mark.slow
MARKUP = '<img src=x> "é" & </svg></title>*a|b*'
# The lowest ratio of luminance between any text and what lies behind it.
CONTRAST = """() => {
  const canvas = document.createElement("canvas").getContext("2d");
  const rgba = colour => {
    canvas.clearRect(0, 0, 1, 1); canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1);
    return [...canvas.getImageData(0, 0, 1, 1).data];
  };
  const light = colour => {
    const [r, g, b] = rgba(colour).map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = e => {
    const colour = getComputedStyle(e).backgroundColor;
    return rgba(colour)[3] ? colour : behind(e.parentElement);
  };
  return Math.min(...[...document.querySelectorAll("body :not(svg *)")].map(e => {
    const ratio = light(getComputedStyle(e).color) / light(behind(e));
    return e.textContent.trim() ? Math.max(ratio, 1 / ratio) : Infinity;
  }));
}"""
FRAMES = "all => all.map(e => e.getBoundingClientRect())"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page with scripts off, and fails the test if it asks for anything else."""
    asked, tabs, path = [], [], tmp_path / "page.html"

    def open_page(html, width=1200, **options):
        path.write_text(html)
        options = {"java_script_enabled": False} | options
        tabs.append(browser.new_page(viewport={"width": width, "height": 800}, **options))
        tabs[-1].on("request", lambda request: asked.append(request.url))
        tabs[-1].goto(path.as_uri())
        return tabs[-1]

    yield open_page
    for tab in tabs:
        tab.close()
    assert set(asked) == {path.as_uri()}


@pytest.mark.parametrize("size", [5, 100])
@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_readable(visit, size, width, scheme):
    tab = visit(page.html(*overview(size)), width, color_scheme=scheme)
    assert tab.locator(".rollout .rows .badge.bad:visible").count() == (1 if size == 5 else 3)
    assert tab.locator(".mains .badge.bad:visible").count() == (0 if size == 5 else 2)
    assert tab.locator("figure").count() == 3
    tab.evaluate("document.querySelectorAll('details').forEach(e => e.open = true)")

    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.evaluate(CONTRAST) >= 4.5
    ink = tab.evaluate("getComputedStyle(document.body).color.match(/\\d+/)[0]")
    assert (int(ink) > 128) == (scheme == "dark")
    assert tab.locator(".mains li:visible").count() == size
    boxes = tab.locator(".graph rect:visible").evaluate_all(FRAMES)
    names = tab.locator(".graph text:not(.mark):visible").evaluate_all(FRAMES)
    assert len(boxes) == size
    for at, (box, name) in enumerate(zip(boxes, names, strict=True)):
        assert 0 <= box["left"] < name["left"] < name["right"] < box["right"] <= width
        assert name["height"] >= 11
        assert not any(
            other["top"] == box["top"] and other["right"] > box["left"] for other in boxes[:at]
        )


def test_pointing_at_a_repository_picks_out_its_lines(visit):
    tab = visit(page.html(*overview(100)))
    tab.locator(".wide g", has_text="ToyApp.jl").hover()
    lit = tab.locator(".wide path").evaluate_all(
        "all => all.filter(e => getComputedStyle(e).opacity == 1).map(e => e.textContent)"
    )
    assert len(lit) >= 3
    assert all("ToyApp.jl" in each for each in lit)


def test_a_plot_shows_each_measurement_at_its_height(visit):
    tab = visit(page.html(*overview(5)))
    plot = tab.locator("figure").first
    assert "latency/first kernel" in plot.inner_text()
    floor = plot.locator(".axis").evaluate_all(FRAMES)[0]["top"]
    old, new = (floor - each["top"] for each in plot.locator("g path").evaluate_all(FRAMES))
    assert new / old == pytest.approx(5.7 / 2.2, rel=0.1)
    assert plot.locator("circle").count() == 14


def test_text_stays_text(visit):
    view, _ = overview(5)
    status = view.open[0]
    row = status.rows[1].model_copy(
        update={"repo": MARKUP, "reason": f"{MARKUP} https://example.invalid/a", "pull": None}
    )
    started = status.started.model_copy(update={"title": MARKUP, "rollout": MARKUP})
    view = replace(
        view,
        manifest=Manifest(name=MARKUP, repos={MARKUP: Repo(url="javascript://x")}),
        statuses=[replace(status, rows=(row,), started=started, issue=None)],
    )
    arrow = Arrow(MARKUP, "b", (Dependency(MARKUP, MARKUP, "run", ">=1", admits=False),))
    diagram = Diagram(
        "", (DiagramNode(MARKUP, "x", "bad"), DiagramNode("b", "x", "good")), (arrow,)
    )

    tab = visit(page.html(view, diagram))
    assert tab.title().startswith(MARKUP)
    for place in ("h1", ".rollout h2", ".rollout .rows", ".wide svg", ".bounds", ".mains"):
        assert MARKUP in "".join(tab.locator(place).all_text_contents())
    assert tab.locator("img, main a").count() == 0
    assert "<img" not in views.summary(view, diagram).replace("\\<", "")


@pytest.mark.parametrize(("days", "is_old"), [(1, False), (4, True)])
def test_a_page_that_nobody_renews_says_so(visit, days, is_old):
    view, diagram = overview(5)
    view = replace(view, time=time.time() - days * 86400)
    tab = visit(page.html(view, diagram), java_script_enabled=True)
    assert tab.locator("#old").is_visible() == is_old


def test_a_rollout_from_the_command_line(world, pretend, visit, monkeypatch, tmp_path):
    chain(world)
    pretend.states(world, "start", release(world))
    journal = Scope(None, None, ()).session().journal
    base, app = (git(world.path(repo), "rev-parse", "main") for repo in ("Base1.jl", "App.jl"))
    for repo, commit, green in [
        ("Base1.jl", base, True),
        ("App.jl", app, True),
        ("Mid.jl", app, False),
    ]:
        reason = "" if green else "Mid fails."
        journal.add(
            Retested(time=NOW, repo=repo, edition=0, commit=commit, green=green, reason=reason)
        )
    journal.add(Heartbeat(time=time.time() - 10 * 86400, number=0))
    world.commit("App.jl", {"README.md": "Untested."})
    (summary := tmp_path / "summary.md").write_text("An earlier step.\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    jobs = len(pretend.jobs)

    plain, as_json = (pretend.run(world, "status", *flags) for flags in ([], ["--json"]))
    assert "has not run for 10 days" in plain.out
    assert "Mid fails." in plain.out
    assert "10 days" in as_json.json["stale"]
    greens = {each["repo"]: each["green"] for each in as_json.json["mains"]}
    assert greens == {"Base1.jl": True, "App.jl": True, "Mid.jl": False}
    assert summary.read_text() == "An earlier step.\n"

    assert pretend.run(world, "status", "--html", "my site/now").code == 0
    tab = visit((world.root / "my site/now/index.html").read_text())
    assert "10 days" in tab.inner_text("#stale")
    assert (
        "needs adaptation" in tab.locator(".rollout .rows li", has_text="Mid.jl").first.inner_text()
    )
    assert "moved since" in tab.locator(".mains li", has_text="App.jl").inner_text()
    assert "2026-12-25 12:00 UTC" in tab.locator(".mains .good", has_text="Base1.jl").inner_text()
    assert tab.locator(".wide .refuses").count() == 2
    written = summary.read_text()
    assert written.startswith("An earlier step.\n")
    assert all(each in written for each in ("10 days", "needs adaptation", "```mermaid"))
    assert len(pretend.jobs) == jobs


def test_an_ecosystem_with_nothing_to_show(world, pretend, visit):
    assert pretend.run(world, "status", "--html", "site").code == 0
    tab = visit((world.root / "site/index.html").read_text())
    assert tab.inner_text(".headline") == "No rollout open."
