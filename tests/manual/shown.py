"""What the README, the docs and the help show."""

import re
import textwrap
from pathlib import Path

import click

from lockstep.cli.main import lockstep

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def blocks(page, language):
    fenced = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [textwrap.dedent(text) for kind, text in fenced if kind == language]


def command_lines(text):
    """Each on one line, without its comment."""
    joined = re.sub(r"\|\n +", "| ", text)
    return re.findall(r"^ *(lockstep .+?)(?: +# .*)?$", joined, re.MULTILINE)


def commands(command=lockstep, name="lockstep"):
    """Every command and subcommand, by what is typed for it."""
    found = {name: command}
    for each in command.list_commands(None) if isinstance(command, click.Group) else ():
        found |= commands(command.get_command(None, each), f"{name} {each}")
    return found


def every_command_line():
    texts = [text for page in PAGES for text in blocks(page, "sh")]
    texts += [each.help for each in commands().values()]
    return {line for text in texts for line in command_lines(text)}
