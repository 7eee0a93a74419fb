"""Small pieces of wording and layout that the terminal views share."""

from collections.abc import Iterable, Sequence

import click


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(words: Iterable[str]) -> str:
    """a, b and c."""
    *most, last = list(words) or [""]
    return f"{', '.join(most)} and {last}" if most else last


def bold(text: str) -> str:
    return click.style(text, bold=True)


def dim(text: str) -> str:
    return text and click.style(text, dim=True)


def table(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """Lines whose columns align, whether or not the cells are coloured."""
    widths = [
        max(len(click.unstyle(cell)) for cell in column) for column in zip(*rows, strict=True)
    ]
    return [
        indent
        + "  ".join(
            cell + " " * (width - len(click.unstyle(cell)))
            for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def first_few(lines: Sequence[str], most: int = 10) -> list[str]:
    if len(lines) <= most + 1:
        return list(lines)
    return [*lines[:most], f"{len(lines) - most:,} more"]
