"""What is left for a person: where dependents use what an upstream removed or changed."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lockstep.adapt.adaptation import Crossing
from lockstep.adapt.api.changes import ApiChange, changes
from lockstep.adapt.rules.apply import upstream_code
from lockstep.adapt.syntax.code import Code, FullName, julia_files
from lockstep.adapt.syntax.names import Names
from lockstep.adapt.syntax.tree import Parser, word_of
from lockstep.forge.git import Store

log = logging.getLogger(__name__)


class Use(NamedTuple):
    path: str
    line: int
    package: str
    name: str  # within the package: `link`, `Runtime.link`. Empty for a file that does not parse.
    change: str  # follows the name: "was removed"
    new_form: str = ""  # how it is written now: "`f(a)` became `g(a, 1)` at test/a.jl:3"


def uses_of_changes(
    store: Store, trees: Mapping[str, str], crossings: Sequence[Crossing]
) -> dict[str, list[Use]]:
    """For each repository, by file and line. An upstream that lacks either source adds nothing."""
    found: dict[str, set[Use]] = {repo: set() for repo in trees}
    with Parser() as parser:
        dependents: dict[str, Code] = {}
        for crossing in crossings:
            if not (trees and crossing.old_tree and crossing.new_tree):
                continue
            if crossing.old_tree == crossing.new_tree:
                continue
            old, new = upstream_code(store, parser, crossing)
            if not old or not new:
                continue
            changed = changes(crossing.name, old, new)
            if broken := old.unparsed | new.unparsed:
                # All that such a file defines would seem to be gone.
                log.warning("%s is not compared: %s.", crossing.name, next(iter(broken.values())))
                continue
            for repo, tree in trees.items() if changed else ():
                if repo not in dependents:
                    dependents[repo] = Code(parser, julia_files(store, tree))
                found[repo].update(_uses(crossing.name, dependents[repo], old, changed))
    return {repo: sorted(uses) for repo, uses in found.items()}


def _uses(package: str, code: Code, old: Code, changed: Sequence[ApiChange]) -> Iterator[Use]:
    if any(module.name == (package,) for module in code.modules):
        # The upstream's own repository: its source has moved with it.
        return
    by_name: dict[FullName, list[ApiChange]] = defaultdict(list)
    for change in changed:
        by_name[change.name].append(change)
    names, words = Names(code, old), [name[-1] for name in by_name]
    sites = [(node, names.resolve(node, code)) for node in names.mentions(code, words)]
    sites += [(found.entry, meaning) for found, meaning in names.imports(code, by_name)]
    for node, meaning in sites:
        for change in by_name.get(meaning.name, ()) if meaning else ():
            if meaning and change.affects(node, meaning):
                line, name = node.source.line(node.start), ".".join(change.name[1:])
                yield Use(node.source.path, line, package, name, change.description)
                break
    for path, error in code.unparsed.items():
        if any(word_of(word) in code.files[path] for word in (package, *words)):
            yield Use(path, error.line, package, "", "this file does not parse, so is not searched")
