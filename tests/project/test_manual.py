"""What the README, the docs and the help show is true."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from lockstep import __version__, places, yamlfile
from lockstep.cli.main import COMMANDS
from lockstep.cli.main import lockstep as group
from lockstep.plan.manifest import Manifest, Repo, Suite
from tests.support.world import lockstep, write

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, *languages):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in fenced if language in languages]


def shown_commands(text):
    lines = re.findall(r"^\s*(?:\$ )?lockstep (.+)", text.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(re.split(r" [|><&] ", line)[0], comments=True) for line in lines]


def parse(words):
    """Raises unless every option exists and has its value."""
    command = group
    while isinstance(command, click.Group) and words and words[0][0] != "-":
        command, words = command.get_command(None, words[0]), words[1:]
        assert command
    command.make_parser(click.Context(command)).parse_args(list(words))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_shows_real_commands_and_its_links_lead_somewhere(page):
    for text in blocks(page, "sh", "console"):
        for words in shown_commands(text):
            parse(words)
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_and_is_in_the_manual(name):
    examples = shown_commands(group.get_command(None, name).help)
    assert name in [words[0] for words in examples]
    for words in examples:
        parse(words)
    assert f"`{name}" in (ROOT / "docs/cli.md").read_text()


def test_the_manifest_page_has_every_key_and_its_examples_load():
    page = ROOT / "docs/manifest.md"
    fields = [
        field.alias or name
        for model in (Manifest, Repo, Suite)
        for name, field in model.model_fields.items()
    ]
    assert [key for key in fields if f"`{key}`" not in page.read_text()] == []
    for text in blocks(page, "yaml"):
        yamlfile.parse(text, Manifest, page.name)


def test_the_python_example_runs():
    (code,) = blocks(ROOT / "docs/cli.md", "python")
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
    write(places.cache(), {"jobs/a-0/log.txt": "old", "git/HEAD": ""})
    assert "jobs" in lockstep("cache").out
    lockstep("cache", "prune")
    assert (places.cache() / "jobs/a-0").exists()
    lockstep("cache", "prune", "--days", "0")
    assert not (places.cache() / "jobs/a-0").exists() and (places.cache() / "git").exists()
    lockstep("cache", "prune", "--all")
    assert list(places.cache().iterdir()) == []
