"""What a source of adapted code is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lockstep.julia.version import Version

COMMAND_ORIGIN = "the adapter command"


@dataclass(frozen=True)
class Crossing:
    """One upstream package, on a dependent's way from one of its versions to another."""

    name: str
    uuid: str
    old_version: Version | None  # the newest that the dependent could use before
    new_version: Version
    # The package's folder, before and after. None where its source cannot be had.
    old_tree: str | None = None
    new_tree: str | None = None
    new_root: str | None = None  # the root of its repository
    # Those that the manifest holds: a file, or inline content.
    migrations: tuple[Path | dict[str, Any], ...] = ()

    @property
    def title(self) -> str:
        return f"{self.name} {self.new_version.short}"


class Example(NamedTuple):
    """An edit that somebody made already, and that a rule was learned from."""

    owner: str  # "Compiler 2.0", or a sibling's repository
    place: str  # file:line, after the edit
    before: str
    after: str


class Citation(NamedTuple):
    """One edit in a dependent, and where it was learned."""

    path: str
    line: int  # in the adapted file
    rule: str  # "f($a, $b) → f($b, $a)"
    examples: tuple[Example, ...] = ()  # none for a rule that somebody wrote
    names: tuple[str, ...] = ()  # the functions, types and macros that it wrote
    is_rename: bool = False  # and so left the arguments as they were


@dataclass(frozen=True)
class Adaptation:
    origin: str  # one plain phrase, such as "the migration rules of Compiler 2.0"
    tree: str
    authors: tuple[str, ...] = ()  # Name <email>
    left: tuple[str, ...] = ()  # what a person still has to look at
    citations: tuple[Citation, ...] = ()
    # The names in its rules. A second rule about one of them could undo the first.
    covered: frozenset[str] = frozenset()

    @property
    def is_inferred(self) -> bool:
        """Mined, ported or the command's: nobody has said that this is what the bump needs."""
        return self.is_from_command or any(each.examples for each in self.citations)

    @property
    def is_from_command(self) -> bool:
        """By its origin, which is all that a pushed commit keeps."""
        return self.origin == COMMAND_ORIGIN
