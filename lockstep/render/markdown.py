"""Markdown for GitHub, in which other people's text stays text."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from lockstep.limits import BODY_CHARACTERS

_JOINER = "\N{WORD JOINER}"
_URL = re.compile(r"https?://[\w.:-]+/[\w./-]*\w")
_CODE_SPAN = re.compile(r"`([^`\n]+)`")
_ROOM = BODY_CHARACTERS - 5_000  # for markers, and so that a person can add to it


def defused(text: str) -> str:
    """Bots read the raw text, where code fences mean nothing: no mention, Registrator phrase,
    marker, command or `Depends-On:` line may survive."""
    text = re.sub(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f]", "", text)
    return re.sub(r"(?i)(@|<(?=!--)|/(?=lockstep\s)|depends(?=[- ]on:))", rf"\1{_JOINER}", text)


def code(text: str) -> str:
    text = " ".join(defused(text).split())[:300]
    fence = "`" * (_longest_run(text) + 1)
    padding = " " * ("`" in text)
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def plain(text: str) -> str:
    text = " ".join(defused(text).split())[:1000]
    escaped = re.sub(r"[\\`*_\[\]<>|~&!$]", r"\\\g<0>", text)
    # It may come first on a line, where these would begin a list, a rule or a heading.
    escaped = re.sub(r"^\d+(?=[.)]( |$))|^(?=[-+=]([-= ]|$))", r"\g<0>\\", escaped)
    # GitHub finds these after it has read the Markdown, so a backslash is no use: `#12`, `GH-12`
    # and bare addresses would become links and ping whoever is there, and `:smile:` a picture.
    return re.sub(r"#|G(?=H-)|:(?=//|[\w+-]+(:|$))|w(?=ww\.)", rf"\g<0>{_JOINER}", escaped)


def sentence(text: str, links: Iterable[str] = ()) -> str:
    """One of lockstep's own sentences, which may quote others: `code` stays code, and of the
    addresses in it only `links` stay links."""
    known, parts = set(filter(_URL.fullmatch, links)), []
    for piece in re.split(rf"({_CODE_SPAN.pattern.replace('(', '(?:')}|{_URL.pattern})", text):
        is_code = _CODE_SPAN.fullmatch(piece)
        rendered = piece if piece in known else code(is_code[1]) if is_code else plain(piece)
        parts.append(
            " " * piece.startswith(" ") + rendered + " " * (piece.endswith(" ") and bool(rendered))
        )
    return "".join(parts).strip()


def block(text: str, most_lines: int = 25) -> str:
    lines = [line[:300] for line in defused(text).strip().split("\n")]
    shown = "\n".join(lines[:most_lines] + ["…"] * (len(lines) > most_lines))
    fence = "`" * max(3, _longest_run(shown) + 1)
    return f"{fence}text\n{shown}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Of cells that are Markdown already."""
    # A bar ends a cell even inside code.
    escaped = ([re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *escaped])


def tables(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterable[str]:
    """In parts, since what does not fit in a page is left out whole."""
    return (table(header, rows[at : at + 100]) for at in range(0, len(rows), 100))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def folded(summary: str, content: str) -> str:
    """`summary` is lockstep's own words."""
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>" if content else ""


def page(sections: Iterable[str], beside: int = 0) -> str:
    """Whole sections are left out to fit GitHub's limit, so that no fence or fold is cut open.
    `beside` is the number of characters that a person has written around it."""
    kept, room, is_cut = [], _ROOM - beside, False
    for section in filter(None, sections):
        if len(section) + 2 <= room:
            kept.append(section)
            room -= len(section) + 2
        else:
            is_cut = True
    return "\n\n".join(kept + ["_Some of this is left out, to fit GitHub's limit._"] * is_cut)


def _longest_run(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)


def append_to_job_summary(markdown: str) -> None:
    """That of a job on GitHub Actions. Does nothing anywhere else."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(f"\n{markdown}\n")
