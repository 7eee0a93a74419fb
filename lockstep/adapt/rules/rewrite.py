"""One set of rules, applied to a dependent all at once: no rule sees what another wrote."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from itertools import islice

from lockstep.adapt.api.types import Types
from lockstep.adapt.rules.matching import Matcher
from lockstep.adapt.rules.patterns import Match, Rule, names_in, variable
from lockstep.adapt.rules.spelling import Speller, Unfit
from lockstep.adapt.rules.template import Template
from lockstep.adapt.syntax import layout
from lockstep.adapt.syntax.code import Code, FullName, Import
from lockstep.adapt.syntax.layout import Edit
from lockstep.adapt.syntax.names import Meaning, Names
from lockstep.adapt.syntax.scopes import (
    callee,
    definition_of,
    is_local,
    signature,
)
from lockstep.adapt.syntax.tree import Node


class Rewrite:
    def __init__(
        self,
        code: Code,
        rules: Sequence[Rule],
        before: Names,
        after: Names,
        types: Types,
        presumed: Collection[FullName] = (),
    ) -> None:
        self.left: dict[str, None] = {}
        self.applied: dict[Node, Rule] = {}  # each place that was edited
        self._code, self._before, self._after = code, before, after
        self._matcher = Matcher(code, rules, before, after, types, presumed)
        self._speller = Speller(code, before, after)
        self._matches = self._matcher.matches()
        self._sites: dict[str, list[Node]] = defaultdict(list)
        self._writing: set[Node] = set()
        self._still_needed: set[Import] = set()

    def edits(self) -> dict[str, list[Edit]]:
        for miss in self._matcher.near_misses():
            pattern = str(miss.rule).partition(" → ")[0]
            self._leave(miss.node, f"the rule for `{pattern}` nearly fits: {miss.obstacle}")
        for node in sorted(self._matches, key=lambda node: (node.start, -node.end)):
            self._sites[node.source.path].append(node)
        edits = defaultdict(list)
        for path in list(self._sites):
            edits[path] = self._edits(path, 0, len(self._code.files[path]))
        self._update_imports()
        for path, edit in self._speller.edits():
            edits[path].append(edit)
        return edits

    def _edits(self, path: str, start: int, end: int) -> list[Edit]:
        sites, edits = self._sites[path], []
        for node in islice(sites, bisect_left(sites, start, key=lambda n: n.start), None):
            if node.start >= end:
                break
            if node.start >= start and node.end <= end and node not in self._writing:
                try:
                    self._writing.add(node)
                    edits.append(self._edit(self._matches[node]))
                    start = node.end
                    if edits[-1].text != node.text:
                        self.applied[node] = self._matches[node].rule
                except Unfit as reason:
                    self._leave(node, str(reason))
                finally:
                    self._writing.remove(node)
        return edits

    def _rewritten(self, path: str, start: int, end: int) -> bytes:
        return layout.splice(self._code.files[path], self._edits(path, start, end), start, end)

    def _leave(self, node: Node, reason: str) -> None:
        self.left[f"{node.place}: not rewritten, since {reason}"] = None
        match = self._matches.get(node)
        for name in match.names.values() if match else node.children[:1]:
            meaning = self._before.resolve(name, self._code)
            self._still_needed.update(meaning.imports if meaning else ())

    def _shape(self, node: Node) -> Node:
        match = self._matches.get(node)
        if not match or not match.rule.new or match.rule.kind == "rename":
            return node
        inner = match.one.get(variable(match.rule.new))
        return self._shape(inner) if inner else match.rule.new

    def _edit(self, match: Match) -> Edit:
        node = match.node
        if match.rule.kind == "drop":
            if statement := layout.statement_around(node):
                return layout.removal(statement)
            raise Unfit("what is to be dropped is part of a larger expression")
        if match.rule.kind == "rename":
            return Edit(node.start, node.end, self._rename(match))
        rewritten = partial(self._rewritten, node.source.path)
        spell, spell_built = partial(self._spell, match), partial(self._spell_built, match)
        text = Template(match, rewritten, spell, self._shape, spell_built).fill()
        return Edit(node.start, node.end, text)

    def _rename(self, match: Match) -> bytes:
        node, holder = match.node, match.node.parent
        assert holder and match.rule.new
        if match.rule in self._matcher.of_fields:
            return match.rule.new.dotted[-1].encode()
        extends = bool(definition_of(holder)) and callee(holder) is node
        target = self._matcher.target(match.rule, match.rule.new)
        meaning = self._before.resolve(node, self._code)
        is_unexported = meaning and meaning.is_exported and meaning.name == target and not extends
        if is_unexported and (using := self._speller.keep_exported(target, node)):
            self.applied.setdefault(using, match.rule)
            return node.text
        if self._is_still_reached(node, target, match.rule):
            return node.text
        text = self._speller.spell(target, node, is_head=True, extends=extends)
        is_operator = holder.kind in ("infix", "unary") and not node.dotted[-1][0].isidentifier()
        if is_operator or ("." in text and holder.kind in ("export", "public")):
            raise Unfit(f"{text} cannot stand here")
        if "." in text and holder.kind == "string":
            return f"({text})".encode()
        if holder.kind == "parameters" and target[-1] != node.dotted[-1]:
            return f"{node.dotted[-1]}={text}".encode()  # `f(; old)` names the keyword too
        if node.text.startswith(b"@") and "@" in text:
            return ("@" + text.replace("@", "")).encode()
        return text.encode()

    def _is_still_reached(self, node: Node, target: FullName, rule: Rule) -> bool:
        """Whether a name that moved needs no edit. `Up.name` may still reach it, or what moved
        may be only some methods of an exported function that a macro declares."""
        if not (now := self._after.resolve(node, self._code)):
            return False
        is_by_macro = now.is_exported and not self._after.definitions(now.name)
        if is_by_macro and rule.examples and now.name[-1] == target[-1]:
            return True
        is_same = now.name == self._after.canonical(target) and self._after.defines(target)
        return is_same and len(node.dotted) > 1

    def _spell(self, match: Match, name: Node) -> bytes:
        rule, path = match.rule, match.node.source.path
        assert rule.new
        for old, node in match.names.items():
            if rule.full(old) == rule.full(name) and not (rule.is_exact and node in self._matches):
                return self._rewritten(path, node.start, node.end)
        if is_local(name.dotted[0], name):
            return name.text
        if not self._matcher.is_upstreams(rule, name):
            if is_local(name.dotted[0], match.node):
                raise Unfit(f"{name.dotted[0]} is a local variable here")
            if rule.examples and name.dotted[0] not in self._code.parser.base_names:
                raise Unfit(f"{name.dotted[0]} is not seen to be in scope here")
            return name.text
        head = signature(rule.new)
        target = rule.full(name) if rule.is_exact else self._matcher.renamed(rule.full(name), path)
        if not rule.is_written and self._is_gone(target):
            raise Unfit(f"{name.dotted[-1]}, which would take its place, is gone too")
        return self._speller.spell(
            target,
            self._matcher.anchor(match) or match.node,
            is_head=name is names_in(rule.new)[0] and not rule.typed_value,
            extends=bool(definition_of(match.node) or (head and callee(head) is name)),
        ).encode()

    def _spell_built(self, match: Match, word: str, base: Node) -> bytes:
        """A name of the upstream's new version, or else one that lives beside `base`."""
        target = (*match.rule.home, word)
        is_own = self._after.lookup(self._code.module_of(base), word)
        if self._after.defines(target) and not is_own:
            site = self._matcher.anchor(match) or base
            return self._speller.spell(target, site, is_head=False, extends=False).encode()
        return ".".join([*base.dotted[:-1], word]).encode()

    def _update_imports(self) -> None:
        named = {
            self._before.canonical(r.full(name)): r for r in self._matcher.rules for name in r.names
        }
        for found, meaning in list(self._before.imports(self._code, named)):
            path = found.entry.source.path
            target = self._matcher.renamed(meaning.name, path)
            is_upstream = found.module.name[0] == named[meaning.name].home[0]
            if is_upstream or meaning.is_aliased or found in self._still_needed:
                continue
            if target != meaning.name:
                if self._after.imported(found, found.parts).name == target:
                    continue  # it moved, and can still be imported from here
                self._rename_import(found, meaning, target)
                self.applied[found.entry] = self._matcher.renames[meaning.name][0]
            elif (
                named[meaning.name].covers(path)
                and self._is_gone(meaning.name)
                and not self._is_still_used(found)
            ):
                self._speller.remove(found)

    def _is_still_used(self, found: Import) -> bool:
        """By code that no rule matched. Without its import, that use could not even be listed."""
        matched = {node for match in self._matches.values() for node in match.names.values()}
        dropped = [each.node for each in self._matches.values() if each.rule.kind == "drop"]
        return any(
            found in meaning.imports
            for node in self._before.mentions(self._code, found.parts[-1:])
            if node not in matched and (meaning := self._before.resolve(node, self._code))
            if not any(each.source is node.source and node in each for each in dropped)
        )

    def _rename_import(self, found: Import, meaning: Meaning, target: FullName) -> None:
        alias = found.entry.children[-1].name if found.is_aliased else ""
        is_imported = self._speller.import_beside((found, *meaning.imports), target, alias)
        is_reused = any(
            self._matcher.renamed(old, None) == meaning.name for old in self._matcher.renames
        )
        if alias and not is_imported:
            self._leave(found.entry, f"{'.'.join(target)} cannot be imported from there")
        elif alias or not is_reused:
            self._speller.remove(found)

    def _is_gone(self, name: FullName) -> bool:
        has_source = name[:1] in self._after.modules
        return has_source and self._before.defines(name) and not self._after.defines(name)
