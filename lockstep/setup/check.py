"""One line of what `doctor` says."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    level: Literal["ok", "note", "problem"]
    finding: str
    remedy: str = ""
