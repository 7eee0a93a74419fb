"""Numbers and lists, as a sentence has them."""

from collections.abc import Iterable, Sequence


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(words: Iterable[str]) -> str:
    """a, b and c."""
    *most, last = list(words) or [""]
    return f"{', '.join(most)} and {last}" if most else last


def first_few(lines: Sequence[str], most: int = 10) -> list[str]:
    if len(lines) <= most + 1:
        return list(lines)
    return [*lines[:most], f"{len(lines) - most:,} more"]


def some(words: Iterable[str], most: int = 10) -> str:
    """a, b and 7 more; each word once."""
    return listed(first_few(list(dict.fromkeys(words)), most))
