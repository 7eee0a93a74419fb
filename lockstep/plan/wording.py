"""Wording that a plan's title shares with the views above it."""

from collections.abc import Iterable


def listed(words: Iterable[str]) -> str:
    """a, b and c."""
    *most, last = list(words) or [""]
    return f"{', '.join(most)} and {last}" if most else last
