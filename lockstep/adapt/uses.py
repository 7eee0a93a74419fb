"""What is left for a person: where dependents use what an upstream removed or changed."""

import logging
from collections.abc import Mapping, Sequence

from lockstep.adapt.adaptation import Citation, Crossing
from lockstep.adapt.listing import edited, labels, names, packages, thrown
from lockstep.adapt.listing.dependent import Dependent, Use
from lockstep.adapt.mining.upstream import UpstreamDiff
from lockstep.adapt.syntax.code import Code, julia_files
from lockstep.adapt.syntax.tree import Parser
from lockstep.errors import BadInput
from lockstep.forge.git import Store
from lockstep.job.document import Thrown

__all__ = ["Use", "not_compared", "uses_of_changes"]

log = logging.getLogger(__name__)

# A name gets one entry on a line, from the first of these that has one.
_SOURCES = (
    names.of_changed_names,
    edited.of_edits,
    packages.of_lost_imports,
    names.of_foreign_methods,
    packages.of_modules,
    packages.of_swapped_packages,
)
_DETAILS = labels.of_keywords, labels.of_fields, labels.of_options  # a line can have several


def not_compared(crossings: Sequence[Crossing]) -> list[str]:
    """An empty list of uses says nothing about these upstreams."""
    return [
        f"Nothing was compared for {each.title}: the source of "
        f"{'the version before it' if each.new_tree else 'that version'} could not be found."
        for each in crossings
        if not (each.old_tree and each.new_tree)
    ]


def uses_of_changes(
    store: Store,
    trees: Mapping[str, str],
    crossings: Sequence[Crossing],
    edits: Sequence[Citation] = (),
    errors: Sequence[Thrown] = (),
) -> dict[str, list[Use]]:
    """For each repository, by file and line. `edits` are those that rules have made there, and
    `errors` are what Julia said when its tests ran with the new versions."""
    found: dict[str, set[Use]] = {repo: set() for repo in trees}
    placed = {repo: thrown.placed_in(store, tree, errors) for repo, tree in trees.items()}
    with Parser() as parser:
        dependents: dict[str, Code] = {}
        for crossing in crossings if trees else ():
            try:
                upstream = UpstreamDiff.of(store, parser, crossing)
            except BadInput as error:
                log.warning("%s", error)
                continue
            for repo, tree in trees.items() if upstream else ():
                if repo not in dependents:
                    dependents[repo] = Code(parser, julia_files(store, tree))
                # In the upstream's own repository, the source has moved with it.
                if upstream and all(m.name != (crossing.name,) for m in dependents[repo].modules):
                    dependent = Dependent(upstream, dependents[repo], edits)
                    found[repo].update(uses := _uses(dependent))
                    found[repo].update(thrown.of_errors(dependent, placed[repo], uses))
    return {repo: sorted(uses) for repo, uses in found.items()}


def _uses(dependent: Dependent) -> list[Use]:
    told = {use[:4]: use for use in reversed([u for each in _SOURCES for u in each(dependent)])}
    details = [use for each in _DETAILS for use in each(dependent) if use[:4] not in told]
    lines = {*told, *(use[:4] for use in details)}
    habits = {use[:4]: use for use in names.of_habits(dependent) if use[:4] not in lines}
    return [*told.values(), *details, *habits.values(), *names.of_unparsed_files(dependent)]
