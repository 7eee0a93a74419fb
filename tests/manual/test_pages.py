"""What the README, the docs and the help say is true. test_tours.py runs their commands."""

import re
import subprocess
import sys

import pytest

from lockstep import __version__, yamlfile
from lockstep.cli.main import COMMANDS
from lockstep.ecosystem.manifest import Manifest, Repo, Suite
from lockstep.host import paths
from tests.manual.shown import PAGES, ROOT, blocks, command_lines, commands
from tests.support.world import lockstep, write


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    index = (ROOT / "README.md").read_text().partition("## Manual")[2]
    pages = (page.relative_to(ROOT) for page in PAGES if page.name != "README.md")
    assert [path for path in pages if f"({path})" not in index] == []


def test_the_code_that_contributors_are_sent_to_exists():
    places = re.findall(
        r"`([\w/]+\.(?:py|jl))(?:::(\w+))?`", (ROOT / "CONTRIBUTING.md").read_text()
    )
    assert places
    for path, name in places:
        code = (ROOT / ("" if path.startswith("tests/") else "lockstep") / path).read_text()
        assert re.search(rf"^(def |class )?{name}\b", code, re.MULTILINE), f"{path}::{name}"


@pytest.mark.parametrize("name", commands())
def test_each_command_has_an_example(name):
    assert any(line.startswith(name) for line in command_lines(commands()[name].help))


def test_the_page_on_the_command_line_has_every_command():
    page = (ROOT / "docs/reference/cli.md").read_text()
    assert [name for name in COMMANDS if f"`{name}" not in page] == []


def test_help_groups_the_commands_and_cuts_no_summary_off():
    listing = lockstep("--help").out.partition("Get started:")[2]
    assert re.search(r"^Ask the registry:\n  dependents ", listing, re.MULTILINE)
    assert "..." not in listing


def test_a_misspelt_command_gets_a_suggestion():
    done = lockstep("plna")
    assert done.code == 2 and "Did you mean plan?" in done.err


def test_the_manifest_page_has_every_key_and_its_examples_load():
    page = ROOT / "docs/reference/manifest.md"
    fields = [
        field.alias or name
        for model in (Manifest, Repo, Suite)
        for name, field in model.model_fields.items()
    ]
    assert [key for key in fields if f"`{key}`" not in page.read_text()] == []
    for each in (page, ROOT / "docs/how-to/replace-reverse-ci.md"):
        for text in blocks(each, "yaml"):
            yamlfile.parse(text, Manifest, each.name)


def test_the_python_example_runs():
    (code,) = blocks(ROOT / "docs/reference/cli.md", "python")
    subprocess.run([sys.executable, "-c", code], check=True)


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "lockstep", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in COMMANDS)
    assert not re.findall(
        r"\| +(pydantic|networkx|github|yaml|jinja2|pysat|requests)$", done.stderr, re.MULTILINE
    )


def test_version_and_completion(monkeypatch):
    assert __version__ in lockstep("--version").out
    monkeypatch.setenv("_LOCKSTEP_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "lockstep plan --man")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert "--manifest" in lockstep().out
    monkeypatch.setenv("COMP_WORDS", "lockstep plan --manifest j")
    monkeypatch.setenv("COMP_CWORD", "3")
    assert lockstep().out == "plain,juliagpu\n"


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal_that_wants_it(monkeypatch, no_color, coloured):
    monkeypatch.setenv("NO_COLOR", no_color)
    words = ["plan", "clang@16", "--manifest", "llvm-rocm"]
    spawn = f"import pty, sys; pty.spawn([sys.executable, '-m', 'lockstep', *{words}])"
    done = subprocess.run(
        [sys.executable, "-c", spawn], capture_output=True, stdin=subprocess.DEVNULL
    )
    assert b"Deadlock" in done.stdout and (b"\x1b[" in done.stdout) is coloured
    assert coloured is False or "\x1b" not in lockstep(*words).out


def test_pruning_the_cache():
    write(paths.cache(), {"jobs/a-0/log.txt": "old", "git/HEAD": ""})
    assert "jobs" in lockstep("cache").out
    lockstep("cache", "prune")
    assert (paths.cache() / "jobs/a-0").exists()
    lockstep("cache", "prune", "--days", "0")
    assert not (paths.cache() / "jobs/a-0").exists() and (paths.cache() / "git").exists()
    lockstep("cache", "prune", "--all")
    assert list(paths.cache().iterdir()) == []
