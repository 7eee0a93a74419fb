"""Which edited lines a passing run is seen to have run."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher

from lockstep.adapt.mining.alignment import BLOCKS
from lockstep.adapt.syntax.code import Code, julia_files
from lockstep.adapt.syntax.includes import included_file
from lockstep.adapt.syntax.scopes import signature
from lockstep.adapt.syntax.tree import Node, Parser
from lockstep.forge.git import Store

Hits = Mapping[str, Mapping[int, int]]  # by file and line

_BRANCHES = ("if", "elseif", "?", "&&", "||", "catch", "->", "macro", "quote")


def edited_lines(store: Store, before: str, after: str) -> list[tuple[str, int]]:
    """Each line of Julia that is new, but for blank ones and comments."""
    old, found = julia_files(store, before), []
    for path, data in julia_files(store, after).items():
        if data != old.get(path):
            lines = data.split(b"\n")
            matcher = SequenceMatcher(None, old.get(path, b"").split(b"\n"), lines, False)
            edits = (range(op[3], op[4]) for op in matcher.get_opcodes() if op[0] != "equal")
            found += [
                (path, n + 1) for each in edits for n in each if re.match(rb"\s*[^\s#]", lines[n])
            ]
    return found


def unconfirmed(
    store: Store, before: str, after: str, hits: Hits, scripts: Collection[str]
) -> list[str]:
    """As file:line. `hits` is a passing run's coverage, which began in the files `scripts`."""
    edits = edited_lines(store, before, after)
    if hits and edits:
        with Parser() as parser:
            code = Code(parser, julia_files(store, after))
            loaded = {*_included(code, scripts), *(p for p in hits if any(hits[p].values()))}
            edits = [each for each in edits if not _has_run(code, *each, hits, loaded)]
    return [f"{path}:{line}" for path, line in edits]


def _included(code: Code, scripts: Collection[str]) -> Iterator[str]:
    """The scripts, and all that they include whatever happens."""
    paths = [path for path in scripts if path in code.files]
    for path in paths:
        source = code.source(path)
        calls = (leaf.parent for leaf in source.root.named("include")) if source else ()
        found = {included_file(call) for call in calls if call and not _is_conditional(call)}
        paths += sorted(found & code.files.keys() - {*paths})
    return iter(paths)


def _has_run(code: Code, path: str, line: int, hits: Hits, loaded: Collection[str]) -> bool:
    if not (source := code.source(path)):
        return False
    lines = source.data.split(b"\n")
    node = source.root.at(
        sum(len(each) + 1 for each in lines[:line]) - 1 - len(lines[line - 1].lstrip())
    )
    while node.parent and node.parent.kind not in BLOCKS:
        node = node.parent
    # Julia counts a statement on its first line, and a method on the lines of its body.
    span = range(source.line(node.start), source.line(node.end) + 1)
    counts = [count for number, count in hits.get(path, {}).items() if number in span]
    if counts:
        return any(counts)
    is_method = any(signature(each) for each in node.walk())
    return path in loaded and not (is_method or _is_conditional(node))


def _is_conditional(node: Node) -> bool:
    return any(
        up.kind in _BRANCHES or up.kind == "function" or signature(up) for up in node.ancestors()
    )
