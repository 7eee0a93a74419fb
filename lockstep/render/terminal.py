"""The layout that the terminal views share."""

from collections.abc import Sequence

import click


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
