"""Errors that carry a fact and a next move. Only the CLI turns them into text and exit codes."""

from collections.abc import Iterable
from difflib import get_close_matches


class LockstepError(Exception):
    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}".strip()


class BadInput(LockstepError):
    """Something that a person wrote or named is wrong."""


class Unavailable(LockstepError):
    """A service or tool failed. What was asked for is unknown, not absent."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known word, or "" when none is near."""
    spelling = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), spelling, n=1, cutoff=0.7)
    return f"Did you mean {spelling[nearest[0]]}?" if nearest else ""
