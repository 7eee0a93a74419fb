"""Names and fields that Julia missed when the tests ran.

The source does not show what a macro defines or a third package passes on. An error does, but
only at the first line to meet it, so all the lines like that one are listed.
"""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache

from lockstep.adapt.api.fields import field_uses
from lockstep.adapt.listing.dependent import Dependent, Use
from lockstep.adapt.mining.renames import statement_of
from lockstep.adapt.syntax.scopes import is_local
from lockstep.adapt.syntax.tree import Node
from lockstep.forge.git import Store
from lockstep.job.document import Thrown

_NO_NAME = re.compile(r"UndefVarError: `([^`\s]+)` not defined")
_NO_FIELD = re.compile(r"\btype (?:\w+\.)*(\w+) has no field `?([\w!]+)")


def placed_in(store: Store, tree: str, errors: Sequence[Thrown]) -> list[Thrown]:
    """Those about a name or a field, at their lines in `tree`. Other edits may have run."""

    @cache
    def edits(ran: str, path: str) -> Sequence[tuple[str, int, int, int, int]]:
        sides = (store.read(each, [path]).get(path, b"").split(b"\n") for each in (ran, tree))
        return SequenceMatcher(None, next(sides), next(sides), False).get_opcodes()

    found = []
    for error in (e for e in errors if _NO_NAME.search(e.message) or _NO_FIELD.search(e.message)):
        path, _, line = error.place.rpartition(":")
        for _, start, end, here, _ in edits(error.tree or tree, path) if line.isdecimal() else ():
            if start < int(line) <= end:
                found.append(Thrown(error.message, f"{path}:{int(line) - start + here}", tree))
    return found


def of_errors(
    dependent: Dependent, errors: Sequence[Thrown], listed: Sequence[Use]
) -> Iterator[Use]:
    """Less what `listed` says already."""
    package, lines = dependent.api.package, {use[:2] for use in listed}
    names = {use.name.rpartition(".")[2] for use in listed}
    for (word,), places in _missed(dependent, errors, _NO_NAME).items():
        if word not in names and _threw(nodes := list(_mentions(dependent, word)), places):
            change = "was not defined when the tests ran"
            yield from (Use.at(each, (package, word), change, is_removed=True) for each in nodes)
    for (owner, field), places in _missed(dependent, errors, _NO_FIELD).items():
        nodes = list(field_uses(dependent.code, field, [owner], dependent.types, by_name=True))
        change = f"had no field {field} when the tests ran"
        uses = (Use.at(each, (package, owner), change) for each in nodes)
        yield from (use for use in uses if use[:2] not in lines) if _threw(nodes, places) else ()


def _missed(
    dependent: Dependent, errors: Sequence[Thrown], pattern: re.Pattern[str]
) -> dict[tuple[str, ...], set[str]]:
    """The places of each such error, if it is about a word that the upstream's old code had."""
    found: dict[tuple[str, ...], set[str]] = {}
    for message, place, _ in errors:
        if match := pattern.search(message):
            found.setdefault(match.groups(), set()).add(place)
    return {key: found[key] for key in found if any(dependent.api.old.code.named(key[-1]))}


def _threw(nodes: Sequence[Node], places: set[str]) -> bool:
    """Whether one of them did. Otherwise the fault is in the code that the dependent called."""
    return any(
        f"{each.source.path}:{line}" in places
        for each in map(statement_of, nodes)
        for line in range(each.source.line(each.start), each.source.line(each.end) + 1)
    )


def _mentions(dependent: Dependent, word: str) -> Iterator[Node]:
    """Those that can be the upstream's: not a variable, and not seen to be another package's."""
    names, code, package = dependent.before, dependent.code, dependent.api.package
    for entry, found in dependent.imports.items():
        if (found.parts[0], found.parts[-1]) == (package, word):
            yield entry
    for node in names.mentions(code, [word]):
        meaning = names.resolve(node, code)
        is_free = not (meaning or node.children or is_local(node.name, node))
        if is_free or (meaning and meaning.name[0] == package):
            yield node
