"""What is left for a person: where dependents use what an upstream removed or changed."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from lockstep.adapt.adaptation import Citation, Crossing, Example
from lockstep.adapt.api.affected import Site
from lockstep.adapt.api.fields import field_uses, is_telling
from lockstep.adapt.api.methods import count_of
from lockstep.adapt.api.notices import ApiChange, signature_changes
from lockstep.adapt.api.types import Types
from lockstep.adapt.mining.alignment import TOKEN
from lockstep.adapt.mining.upstream import UpstreamDiff
from lockstep.adapt.rules.matching import Matcher
from lockstep.adapt.syntax.code import Code, FullName, julia_files
from lockstep.adapt.syntax.names import Meaning, Names
from lockstep.adapt.syntax.scopes import (
    arguments,
    call_of,
    callee,
    definition_of,
    keyword_holder,
    keyword_name,
)
from lockstep.adapt.syntax.tree import Node, Parser, word_of
from lockstep.errors import BadInput
from lockstep.forge.git import Store

log = logging.getLogger(__name__)


class Use(NamedTuple):
    path: str
    line: int
    package: str
    name: str  # within the package: `link`, `Runtime.link`. Empty for a file that does not parse.
    change: str  # follows the name: "was removed"
    new_form: str = ""  # how it is written now: "`f(a)` became `g(a, 1)` in Up 2, test/a.jl:3"
    is_removed: bool = False  # so this code cannot run with the new version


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
) -> dict[str, list[Use]]:
    """For each repository, by file and line. `edits` are those that rules have made there."""
    found: dict[str, set[Use]] = {repo: set() for repo in trees}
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
                    found[repo].update(_Finder(upstream, dependents[repo], edits).uses())
    return {repo: sorted(uses) for repo, uses in found.items()}


class _Finder:
    def __init__(self, upstream: UpstreamDiff, code: Code, edits: Sequence[Citation]) -> None:
        self._upstream, self._code = upstream, code
        self._before = Names(code, upstream.api.old.code)
        self._after = Names(code, upstream.api.new.code)
        self._types = Types(code, upstream.api.new.code, upstream.api.old.code)
        self._edits = {(each.path, each.line, name): each for each in edits for name in each.names}
        groups = (group for module in code.modules for group in module.imports.values())
        self._import_entries = {found.entry: found for group in groups for found in group}
        self._changes: dict[FullName, list[ApiChange]] = defaultdict(list)
        for change in upstream.changes:
            self._changes[change.name].append(change)

    def uses(self) -> Iterator[Use]:
        # One entry for a name on a line, from the source that says most.
        sources = [*self._of_old_names(), *self._of_new_names(), *self._of_lost_imports()]
        sources += [*self._of_foreign_methods(), *self._of_edits(), *self._of_modules()]
        told = {use[:4]: use for use in reversed(sources)}
        details = [use for use in (*self._of_keywords(), *self._of_fields()) if use[:4] not in told]
        yield from (*told.values(), *details)
        lines = {*told, *(use[:4] for use in details)}
        yield from {use[:4]: use for use in self._of_rules() if use[:4] not in lines}.values()
        package = self._upstream.api.package
        lost = {word_of(each.name[-1]) for each in self._upstream.changes if each.is_removal}
        for path, error in self._code.unparsed.items():
            if not lost.isdisjoint(TOKEN.findall(self._code.files[path])):
                why = "this file does not parse, so is not searched"
                yield Use(path, error.line, package, "", why)

    def _of_old_names(self) -> Iterator[Use]:
        names, code = self._before, self._code
        mentions = names.mentions(code, [name[-1] for name in self._changes])
        sites = [(node, meaning) for node in mentions if (meaning := names.resolve(node, code))]
        sites += [(found.entry, meaning) for found, meaning in names.imports(code, self._changes)]
        for node, meaning in sites:
            changes = (
                () if self._edit_at(node, meaning.name[-1]) else self._changes.get(meaning.name, ())
            )
            for change in (each for each in changes if self._affects(each, node, meaning)):
                yield from self._of_change(node, change, change.name)

    def _of_new_names(self) -> Iterator[Use]:
        """A rule renamed the call, and its arguments have to change as well."""
        api, renames = self._upstream.api, self._upstream.miner.renames
        renamed = {name for (_, _, name), each in self._edits.items() if each.is_rename}
        heirs = {change.heir: change.name for change in self._upstream.changes if change.heir}
        for node in self._after.mentions(self._code, renamed):
            meaning = self._after.resolve(node, self._code)
            if not meaning or meaning.name not in heirs:
                continue
            # An alias is renamed where it is defined, and not where it is used.
            edit = self._edit_at(node, node.dotted[-1])
            if edit.is_rename if edit else meaning.is_aliased:
                old = heirs[meaning.name]
                for change in signature_changes(api, old, meaning.name, renames):
                    if self._affects(change, node, meaning):
                        yield from self._of_change(node, change, meaning.name)

    def _of_edits(self) -> Iterator[Use]:
        """A rule rewrote the call, and still the types of its arguments fit no method."""
        new = self._upstream.api.new
        written = {name for (_, _, name), each in self._edits.items() if not each.is_rename}
        for node in self._after.mentions(self._code, written):
            call, meaning = call_of(node), self._after.resolve(node, self._code)
            if not (
                call and call.kind == "call" and meaning and self._edit_at(node, node.dotted[-1])
            ):
                continue
            methods = [] if new.has_unseen_methods(meaning.name) else [*new.methods(meaning.name)]
            methods = [each for each in methods if each.takes(count_of(call) or 0)]
            if methods and not any(self._types.may_call(call, each) for each in methods):
                yield self._use(node, meaning.name, "fits no method as it was rewritten", None)

    def _of_modules(self) -> Iterator[Use]:
        """The lines that take names from a module which went, or which re-exports less."""
        api = self._upstream.api
        for module in self._code.modules:
            for found in (each for group in module.imports.values() for each in group):
                paths = (found.parts[:size] for size in range(2, len(found.parts)))
                origins = (self._before.imported(found, each).name for each in paths)
                if (lost := next(filter(self._is_lost, origins), None)) and found.entry.parent:
                    yield self._use(found.entry.parent, lost, "was removed", None, True)
            seen = {each.parts[0] for one in (module, *module.hosts) for each in one.usings}
            for using in module.usings:
                used = self._before.imported(using, using.parts).name
                for other in api.lost_reexports(used) - seen:
                    yield self._use(using.entry, (*used, other), "is no longer re-exported", None)

    def _is_lost(self, module: FullName) -> bool:
        changes = self._changes.get(module, ())
        return any(each.is_removal and not each.heir for each in changes)

    def _of_foreign_methods(self) -> Iterator[Use]:
        """Deprecated methods of Base's functions, say, which only an argument's type points to."""
        for change in (each for each in self._upstream.changes if each.is_foreign):
            for node in self._before.mentions(self._code, change.name[-1:]):
                if self._affects(change, node, Meaning(change.name)):
                    yield from self._of_change(node, change, change.name)

    def _affects(self, change: ApiChange, node: Node, meaning: Meaning) -> bool:
        precedent = partial(self._upstream.precedents.on, change.name, node, self._types)
        module, is_defined = self._code.module_of(node), self._is_defined(node)
        return change.affects(Site(node, module, meaning, is_defined, self._types, precedent))

    def _is_defined(self, node: Node) -> bool:
        api, after, line = self._upstream.api, self._after, self._import_entries.get(node)
        now = after.imported(line, line.parts) if line else after.resolve(node, self._code)
        return now is not None and now.name in api.new.definitions and now.name not in api.gone

    def _of_change(self, node: Node, change: ApiChange, name: FullName) -> Iterator[Use]:
        example = self._upstream.example_for(change.name, node)
        for place in self._refused_keywords(node, name) or [node]:
            yield self._use(place, name, change.description, example, change.is_removal)

    def _refused_keywords(self, function: Node, name: FullName) -> list[Node]:
        """In a call over several lines, theirs are the lines to change."""
        call, methods = call_of(function), self._upstream.api.new.methods(name)
        live = [each for each in methods if not each.is_deprecated]
        if not (live and call and call.kind == "call") or definition_of(call):
            return []
        return [
            keyword
            for keyword in arguments(call).keywords
            if not any(each.accepts(frozenset({keyword_name(keyword)} - {""})) for each in live)
        ]

    def _of_keywords(self) -> Iterator[Use]:
        """No signature shows it where a function hands its `kwargs...` on."""
        api = self._upstream.api
        for key in sorted(api.lost_keywords):
            for leaf in self._code.named(key):
                if not (call := keyword_holder(leaf)) or definition_of(call):
                    continue
                meaning = self._after.resolve(callee(call), self._code)
                methods = api.new.methods(meaning.name) if meaning else ()
                if meaning and any(each.takes_any_keyword for each in methods):
                    example = self._upstream.example_for(meaning.name, callee(call), key)
                    yield self._use(leaf, meaning.name, f"lost the keyword {key}", example)

    def _of_fields(self) -> Iterator[Use]:
        api, told = self._upstream.api, set()
        for name, heir, field in api.lost_fields(self._upstream.miner.renames):
            owners = name[-1], heir[-1]
            is_likely = is_telling(field) or any(any(self._code.named(each)) for each in owners)
            by_name = is_likely and not api.new.has_label(field)
            for leaf in field_uses(self._code, field, owners, self._types, by_name=by_name):
                if leaf not in told:
                    told.add(leaf)
                    yield self._use(leaf, name, f"lost the field {field}", None)

    def _of_lost_imports(self) -> Iterator[Use]:
        names, code = self._before, self._code
        for name, origin in self._upstream.api.lost_imports.items():
            through = {found for m in names.modules[name[:-1]] for found in m.imports[name[-1]]}
            sites = [(n, names.resolve(n, code)) for n in names.mentions(code, name[-1:])]
            sites += [(f.entry, m) for f, m in names.imports(code, [names.canonical(name)])]
            for node, meaning in sites:
                if meaning and through & {*meaning.imports}:
                    yield self._use(node, name, f"now has to come from {origin}", None, True)

    def _of_rules(self) -> Iterator[Use]:
        """Calls that the upstream writes in a new way, although no signature shows it."""
        upstream = self._upstream
        rewrites = (each for each in upstream.rules if each.entry.rewrite)
        rules = upstream.compiled([*rewrites, *upstream.miner.hints])
        for node, match in (
            Matcher(self._code, rules, self._before, self._after, self._types).matches().items()
        ):
            if not (self._edit_at(node, match.rule.names[0].dotted[-1]) or match.drops_a_block):
                names = map(match.rule.full, match.rule.names)
                name = next(
                    filter(upstream.api.old.has, names), match.rule.full(match.rule.names[0])
                )
                is_rename = match.rule.kind == "rename"
                change = "has mostly been replaced" if is_rename else "is called in a new way"
                imports = self._before.imports(self._code, [name]) if is_rename else ()
                for place in (node, *(found.entry for found, _ in imports)):
                    yield self._use(place, name, change, match.rule.examples[0])

    def _edit_at(self, node: Node, name: str) -> Citation | None:
        return self._edits.get((node.source.path, node.source.line(node.start), name))

    def _use(
        self,
        node: Node,
        name: FullName,
        change: str,
        example: Example | None,
        is_removed: bool = False,
    ) -> Use:
        form = ""
        if example and example.after:
            form = (
                f"`{example.before}` became `{example.after}` in {example.owner}, {example.place}"
            )
        place = node.source.path, node.source.line(node.start)
        return Use(*place, name[0], ".".join(name[1:]), change, form, is_removed)
