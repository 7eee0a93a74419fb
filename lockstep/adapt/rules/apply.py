"""Adapting by rules: those that an upstream wrote down, and those that its deprecations imply."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from lockstep.adapt.adaptation import Adaptation, Crossing
from lockstep.adapt.api.deprecations import Deprecation, changes_deprecations, new_deprecations
from lockstep.adapt.api.surface import Surface
from lockstep.adapt.migrations import crossed_migrations
from lockstep.adapt.rules.draft import Draft
from lockstep.adapt.rules.patterns import Rule, compile_rule
from lockstep.adapt.syntax.code import Code, julia_files
from lockstep.adapt.syntax.tree import Parser
from lockstep.english import listed
from lockstep.errors import BadInput
from lockstep.forge.git import Store

log = logging.getLogger(__name__)

Tell = Callable[[str], object]  # takes what was left as it is, where nothing was rewritten


def by_rules(
    store: Store, tree: str, crossings: Sequence[Crossing], tell: Tell = log.warning
) -> Adaptation | None:
    with Parser() as parser:
        draft = Draft(store, tree, parser)
        for crossing in crossings:
            migrations = crossed_migrations(store, crossing)
            entries = [entry for migration in migrations for entry in migration.rules]
            if not any(draft.could_match(entry.pattern) for entry in entries):
                continue
            # Files of one version describe one change, so their rules apply together.
            steps: dict[str, list[Rule]] = {}
            for origin, version, rules in migrations:
                title = f"{crossing.name} {str(version).removesuffix('.0')}"
                steps.setdefault(title, []).extend(
                    compile_rule(parser, entry, (crossing.name,), f"{origin}, rule {number}")
                    for number, entry in enumerate(rules, start=1)
                )
            draft.apply(steps, *upstream_code(store, parser, crossing))
        if draft.unparsed and not draft.changed:
            problems = "\n".join(f"{each}." for each in draft.unparsed)
            raise BadInput(problems, "Fix it and run again.")
        return draft.adaptation(f"the migration rules of {listed(draft.titles)}", tell)


def by_deprecations(
    store: Store, tree: str, crossings: Sequence[Crossing], tell: Tell = log.warning
) -> Adaptation | None:
    with Parser() as parser:
        draft = Draft(store, tree, parser)
        for crossing in crossings:
            if not changes_deprecations(store, crossing) or not draft.could_match(crossing.name):
                continue
            old, new = upstream_code(store, parser, crossing)
            assert old and new
            found = new_deprecations(Surface(crossing.name, old), Surface(crossing.name, new))
            rules = deprecation_rules(parser, found)
            draft.apply({crossing.title: rules}, old, new)
        return draft.adaptation(f"the deprecations of {listed(draft.titles)}", tell)


def deprecation_rules(parser: Parser, deprecations: Iterable[Deprecation]) -> list[Rule]:
    found = []
    for each in deprecations:
        for entry in each.rules:
            # Such as one of a unary operator, which must not stop the others.
            with suppress(BadInput):
                rule = compile_rule(parser, entry, each.name[:-1], each.place)
                takes, is_exact = each.takes if each.method else None, not each.is_expired
                found.append(replace(rule, is_exact=is_exact, is_written=False, takes=takes))
    return found


def upstream_code(
    store: Store, parser: Parser, crossing: Crossing
) -> tuple[Code | None, Code | None]:
    """The package's own source, before and after."""

    def code(tree: str | None) -> Code | None:
        found = julia_files(store, tree) if tree else {}
        own = {path: data for path, data in found.items() if path.startswith(("src/", "lib/"))}
        return Code(parser, own).unrolled() if own else None

    return code(crossing.old_tree), code(crossing.new_tree)
