"""The commands in a comment."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

COMMANDS_IN_A_COMMENT = 10
USAGE = {
    "test": (
        "[REPO…]",
        "test this commit, on GPUs too; on a fork, this approves it. "
        "With `--released`, test every dependent in the registry",
    ),
    "open": ("", "open a pull request in each dependent that needs one"),
    "pair": ("URL", "test a dependent with that pull request's code"),
    "retry": ("", "run again the jobs that did not pass"),
    "bisect": ("", "find the commit of this pull request that breaks a dependent"),
    "cancel": ("", "stop this commit's jobs, and withdraw what was opened"),
    "help": ("", "show this list"),
}

_COMMAND = re.compile(r"/lockstep(?::|\s|$)(.*)", re.IGNORECASE)
# A shorter hash can be matched by a second commit that is made for the purpose.
_COMMIT = re.compile(r"[0-9a-f]{40}", re.IGNORECASE)
_SET_APART = re.compile(r"<(/?)(?:blockquote|code|pre|q|samp|tt)\b", re.IGNORECASE)
_MARKDOWN = MarkdownIt()


class Command(NamedTuple):
    verb: str
    words: tuple[str, ...] = ()
    commit: str | None = None  # the one that it names


def commands_in(comment: str) -> list[Command]:
    if "/lockstep" not in comment.lower():
        return []
    lines = (_COMMAND.fullmatch(line.strip()) for line in _own_lines(comment))
    return [_command(match[1]) for match in lines if match][:COMMANDS_IN_A_COMMENT]


def _command(text: str) -> Command:
    verb, *words = re.findall(r"[^\s,`]+", text.rstrip(".!")) or ["help"]
    commit = next((word.lower() for word in words if _COMMIT.fullmatch(word)), None)
    return Command(verb.lower(), tuple(w for w in words if not _COMMIT.fullmatch(w)), commit)


def _own_lines(comment: str) -> Iterator[str]:
    """Those that a reader sees outside any quote, list or code."""
    depth = 0  # of the HTML elements that set text apart
    for block in _MARKDOWN.parse(comment.removeprefix("\N{BYTE ORDER MARK}")):
        text = ""
        for token in block.children or [block]:
            if token.type.startswith("html"):
                for closes in _SET_APART.findall(token.content):
                    depth = max(depth + (-1 if closes else 1), 0)
            elif token.type.endswith("break"):
                text += "\n"
            elif token.type == "code_inline":
                text += f"`{token.content}`"
            elif not depth:
                text += token.content
        if block.type == "inline" and block.level == 1:
            yield from text.split("\n")
