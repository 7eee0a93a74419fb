"""Adapting by mined rules, and writing them down as a migration file."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from lockstep.adapt.adaptation import Adaptation, Crossing
from lockstep.adapt.migrations import RULES, RuleEntry
from lockstep.adapt.mining.upstream import UpstreamDiff
from lockstep.adapt.rules.apply import Tell, deprecation_rules, log
from lockstep.adapt.rules.draft import Draft
from lockstep.adapt.syntax.code import Code
from lockstep.adapt.syntax.tree import Parser
from lockstep.english import count, listed
from lockstep.forge.git import Store


class SiblingCode(NamedTuple):
    """The Julia files of another dependent around its fix, in the words of the one to adapt."""

    name: str
    before: dict[str, bytes]
    after: dict[str, bytes]


def by_mining(
    store: Store,
    tree: str,
    crossings: Sequence[Crossing],
    covered: Collection[str] = (),
    sibling: SiblingCode | None = None,
    tell: Tell = log.warning,
) -> Adaptation | None:
    """The deprecations and the mined rules in one step, so that neither rewrites the other's work.

    `covered` are the names that written rules have dealt with. None if no mined rule applies.
    """
    with Parser() as parser:
        draft = Draft(store, tree, parser)
        for crossing in crossings:
            if upstream := UpstreamDiff.of(store, parser, crossing):
                mined = upstream.rules
                if sibling:
                    codes = Code(parser, sibling.before), Code(parser, sibling.after)
                    mined = [*mined, *upstream.rules_from(sibling.name, *codes)]
                wanted = [each for each in mined if each.name.rpartition(".")[2] not in covered]
                wanted = [each for each in wanted if draft.could_match(each.name)]
                rules = deprecation_rules(parser, upstream.api.deprecations) + upstream.compiled(
                    wanted
                )
                versions = upstream.api.old.code, upstream.api.new.code
                draft.apply({crossing.title: rules}, *versions)
        teachers = dict.fromkeys(
            each.examples[0].owner for each in draft.citations if each.examples
        )
        if not teachers:
            return None
        has_deprecations = any(not each.examples for each in draft.citations)
        sources = [f"the deprecations of {listed(draft.titles)}"] * has_deprecations
        return draft.adaptation(
            listed([*sources, f"rules mined from the diff of {listed(teachers)}"]), tell
        )


def migration_file(store: Store, crossing: Crossing) -> str:
    """Each mined rule, under the edit that taught it."""
    with Parser() as parser:
        upstream = UpstreamDiff.of(store, parser, crossing)
        rules = upstream.rules[:RULES] if upstream else []
    lines = []
    for rule in rules:
        first, *others = rule.examples
        more = f" (and {count(len(others), 'more edit')})" if others else ""
        lines += [f"  # {first.place}: {first.before} → {first.after or 'deleted'}{more}"]
        lines += [f"  - {_as_yaml(rule.entry)}"]
    # A comment ends at any line break that YAML knows, and may hold no control character.
    lines = ["".join(each if each.isprintable() else "?" for each in line) for line in lines]
    head = [f'version: "{crossing.new_version.plain}"', "rules:" if lines else "rules: []"]
    return "\n".join([*head, *lines, ""])


def _as_yaml(entry: RuleEntry) -> str:
    kind, change = ("rename", entry.rename) if entry.rename else ("rewrite", entry.rewrite)
    assert change
    old, new = (json.dumps(each, ensure_ascii=False) for each in (change.old, change.new))
    return f"{kind}: {{from: {old}, to: {new}}}"
