"""One set of rules, applied to a dependent all at once: no rule sees what another wrote."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from itertools import islice

from lockstep.adapt.api.fields import field_uses, is_telling
from lockstep.adapt.api.methods import Method, passed
from lockstep.adapt.api.types import Types
from lockstep.adapt.rules.patterns import Match, Rule, names_in, variable
from lockstep.adapt.rules.spelling import Speller, Unfit
from lockstep.adapt.rules.template import Template
from lockstep.adapt.syntax import layout
from lockstep.adapt.syntax.code import Code, FullName, Import
from lockstep.adapt.syntax.layout import Edit
from lockstep.adapt.syntax.names import Meaning, Names
from lockstep.adapt.syntax.scopes import (
    TYPES,
    arguments,
    call_of,
    callee,
    definition_of,
    is_local,
    signature,
    type_head,
)
from lockstep.adapt.syntax.tree import CALLS, Node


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
        """`presumed` names are taken for the upstream's, whether or not its source has them."""
        self.left: dict[str, None] = {}
        self.applied: dict[Node, Rule] = {}  # each place that was edited
        self._code, self._before, self._after = code, before, after
        self._types, self._presumed = types, presumed
        self._speller = Speller(code, before, after)
        self._renames: dict[FullName, list[Rule]] = defaultdict(list)
        self._of_fields = [rule for rule in rules if self._is_of_a_field(rule)]
        self._rules = [rule for rule in rules if rule not in self._of_fields]
        for rule in self._rules:
            if rule.kind == "rename":
                self._renames[before.canonical(rule.full(rule.old))].append(rule)
        self._matches: dict[Node, Match] = {}
        self._own_methods: dict[Rule, list[Method]] = {}
        self._near_misses: list[Match] = []
        self._sites: dict[str, list[Node]] = defaultdict(list)
        self._writing: set[Node] = set()
        self._still_needed: set[Import] = set()

    def matches(self) -> dict[Node, Match]:
        for rule in self._rules:
            self._find(rule)
        for rule in self._of_fields:
            self._find_field(rule)
        return self._matches

    def edits(self) -> dict[str, list[Edit]]:
        matched = {match.rule for match in self.matches().values()}
        told = set(self._matches)
        for miss in self._near_misses:
            if miss.node not in told and self._is_worth_telling(miss, miss.rule in matched):
                told.add(miss.node)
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

    # Finding

    def _find(self, rule: Rule) -> None:
        key = next((name for name in rule.names if self._is_upstreams(rule, name)), rule.names[0])
        wanted = self._before.canonical(rule.full(key))
        words = [key.dotted[-1]]
        words += [old[-1] for old in self._renames if self._renamed(old, None) == wanted]
        depth = sum(up in rule.old for up in key.ancestors())
        for mention in self._before.mentions(self._code, words):
            # A monorepo may hold the upstream itself.
            is_upstream = self._code.module_of(mention).name[0] == rule.home[0]
            if is_upstream:
                continue
            candidates = [mention] if rule.old.dotted else islice(mention.ancestors(), depth + 1)
            tries = [Match(rule, node, self._means) for node in candidates]
            if not any(map(self._try, tries)):
                # Near: the name is the right one, and stands in the right kind of expression.
                self._near_misses += [
                    each
                    for each in tries
                    if each.obstacle
                    and self._means(rule, key, mention)
                    and _is_like(rule.old, each.node)
                ][:1]

    def _is_of_a_field(self, rule: Rule) -> bool:
        """As `Term.index`, where `Term` is a type and no module."""
        if rule.kind != "rename" or not rule.old.children:
            return False
        return self._before.is_type(self._before.canonical(rule.full(rule.old)[:-1]))

    def _find_field(self, rule: Rule) -> None:
        assert rule.new
        *_, owner, field = rule.old.dotted
        heirs = {r.new.dotted[-1] for r in self._of_fields if r.new and r.old.dotted[-1] == field}
        by_name = is_telling(field) and len(heirs) == 1 and not self._types.has_field(field)
        for leaf in field_uses(self._code, field, [owner], self._types, by_name=by_name):
            if rule.covers(leaf.source.path):
                self._matches.setdefault(leaf, Match(rule, leaf, self._means))

    def _try(self, match: Match) -> bool:
        rule, node = match.rule, match.node
        if not match.fits(rule.old, node) or _declares_type(node):
            return False
        if not rule.covers(node.source.path):
            match.obstacle = "its `paths` leave this file out"
            return False
        if not self._is_its_method(rule, node):
            return False
        is_own = any(map(self._is_own_type, match.names.values()))
        if not (self._anchor(match) or rule.paths or rule.takes or is_own):
            match.obstacle = f"it names nothing of {rule.home[0]}, and so needs `paths`"
            return False
        if rule.kind == "rename":
            meaning = self._before.resolve(node, self._code)
            if not meaning or meaning.is_aliased or meaning.name != self._old_name(rule):
                return False
        elif rule.kind == "drop" and rule.old.dotted:
            # A name stands for the methods that the dependent adds to it.
            method = definition_of(node.parent) if node.parent else None
            if not method or not node.parent or callee(node.parent) is not node:
                return False
            match.node = method
        self._matches.setdefault(match.node, match)
        return True

    def _is_its_method(self, rule: Rule, call: Node) -> bool:
        """As opposed to another of the upstream's, or one that the dependent adds."""
        if not rule.takes or not rule.takes(call, self._types):
            return not rule.takes
        if rule not in self._own_methods:
            heads = map(call_of, self._before.mentions(self._code, rule.names[0].dotted[-1:]))
            self._own_methods[rule] = [
                Method.of(head)
                for head in heads
                if head and definition_of(head) and not rule.takes(head, self._types)
            ]
        return not any(self._types.may_call(call, each) for each in self._own_methods[rule])

    def _is_worth_telling(self, miss: Match, has_matched_elsewhere: bool) -> bool:
        """Most calls that a rule passes over are of another method, and need no change."""
        rule, node = miss.rule, miss.node
        if rule.takes and node.kind in CALLS and not rule.takes(node, self._types):
            return False
        if (
            node.kind in ("call", "dotcall")
            and rule.covers(node.source.path)
            and self._anchor(miss)
        ):
            (given, keywords), wanted = arguments(node), arguments(rule.old)
            hides_arguments = any(each.kind == "..." for each in given + keywords)
            is_by_keyword = (
                keywords and not wanted.keywords and len(given) == len(wanted.positional)
            )
            if (hides_arguments and not rule.examples) or is_by_keyword:
                return True
        return rule.is_written and not (has_matched_elsewhere and self._fits_a_method(miss))

    def _fits_a_method(self, miss: Match) -> bool:
        """Whether the new version takes the call as it stands, as far as that can be told."""
        if miss.node.kind != "call" or not miss.rule.covers(miss.node.source.path):
            return True
        meaning = self._after.resolve(callee(miss.node), self._code)
        name = meaning.name if meaning else ("",)
        modules = self._after.modules.get(name[:-1], ())
        heads = [signature(node) for each in modules for _, node in each.definitions(name[-1])]
        count, keywords = passed(miss.node)
        return not heads or any(
            not head or ((method := Method.of(head)).takes(count or 0) and method.accepts(keywords))
            for head in heads
        )

    def _old_name(self, rule: Rule) -> FullName:
        return self._before.canonical(rule.full(rule.old))

    def _renamed(self, name: FullName, path: str | None) -> FullName:
        for rule in self._renames.get(name, ()):
            if rule.new and (path is None or rule.covers(path)):
                return self._target(rule, rule.new)
        return name

    def _target(self, rule: Rule, name: Node) -> FullName:
        """A dotted name that does not start in the upstream is another package's."""
        first = (*rule.home, name.dotted[0])
        is_foreign = len(name.dotted) > 1 and not self._after.defines(first)
        *module, word = rule.full(name)
        return name.dotted if is_foreign else (*self._after.canonical(tuple(module)), word)

    def _is_upstreams(self, rule: Rule, name: Node) -> bool:
        full = rule.full(name)
        return (
            name.dotted[0] == rule.home[0]
            or full in self._presumed
            or self._before.defines(full)
            or self._after.defines(full)
        )

    def _refers(self, rule: Rule, name: Node, node: Node) -> bool:
        meaning = self._before.resolve(node, self._code)
        wanted = self._before.canonical(rule.full(name))
        path = node.source.path
        if meaning is None or rule.is_exact:
            return meaning is not None and meaning.name == wanted
        return wanted in (meaning.name, self._renamed(meaning.name, path))

    def _means(self, rule: Rule, name: Node, node: Node) -> bool:
        if self._refers(rule, name, node):
            return True
        if name.dotted != node.dotted or is_local(node.dotted[0], node):
            return False
        if (head := signature(rule.old)) and callee(head) is name:
            return True
        # Such as Base's Dict.
        meaning = self._before.resolve(node, self._code)
        is_free = len(node.dotted) > 1 or not meaning or meaning.is_constructor
        is_meant = is_free or (self._is_own_type(node) and not self._is_upstreams(rule, name))
        return is_meant and not self._before.defines(rule.full(name))

    def _is_own_type(self, node: Node) -> bool:
        """One that the dependent declares, as opposed to its namesake in Base."""
        meaning = self._before.resolve(node, self._code)
        if not meaning or node.dotted[-1] in self._code.parser.base_names:
            return False
        return any(
            each.kind in TYPES
            or (each.kind == "=" and node.dotted[-1][0].isupper() and not signature(each))
            for module in self._before.modules.get(meaning.name[:-1], ())
            if module.code is self._code
            for _, each in module.definitions(meaning.name[-1])
        )

    def _anchor(self, match: Match) -> Node | None:
        """The first place in a match that names the upstream."""
        pairs = match.names.items()
        return next((node for name, node in pairs if self._refers(match.rule, name, node)), None)

    # Writing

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
        if match.rule in self._of_fields:
            return match.rule.new.dotted[-1].encode()
        extends = bool(definition_of(holder)) and callee(holder) is node
        target = self._target(match.rule, match.rule.new)
        meaning = self._before.resolve(node, self._code)
        is_unexported = meaning and meaning.is_exported and meaning.name == target and not extends
        if is_unexported and (using := self._speller.keep_exported(target, node)):
            self.applied.setdefault(using, match.rule)
            return node.text
        now = self._after.resolve(node, self._code) if len(node.dotted) > 1 else None
        if now and now.name == target and self._after.defines(target):
            return node.text  # it moved, and `Up.name` still reaches it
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

    def _spell(self, match: Match, name: Node) -> bytes:
        rule, path = match.rule, match.node.source.path
        assert rule.new
        for old, node in match.names.items():
            if rule.full(old) == rule.full(name) and not (rule.is_exact and node in self._matches):
                return self._rewritten(path, node.start, node.end)
        if is_local(name.dotted[0], name):
            return name.text
        if not self._is_upstreams(rule, name):
            if is_local(name.dotted[0], match.node):
                raise Unfit(f"{name.dotted[0]} is a local variable here")
            return name.text
        head = signature(rule.new)
        target = rule.full(name) if rule.is_exact else self._renamed(rule.full(name), path)
        if not rule.is_written and self._is_gone(target):
            raise Unfit(f"{name.dotted[-1]}, which would take its place, is gone too")
        return self._speller.spell(
            target,
            self._anchor(match) or match.node,
            is_head=name is names_in(rule.new)[0],
            extends=bool(definition_of(match.node) or (head and callee(head) is name)),
        ).encode()

    def _spell_built(self, match: Match, word: str, base: Node) -> bytes:
        """A name of the upstream's new version, or else one that lives beside `base`."""
        target = (*match.rule.home, word)
        is_own = self._after.lookup(self._code.module_of(base), word)
        if self._after.defines(target) and not is_own:
            site = self._anchor(match) or base
            return self._speller.spell(target, site, is_head=False, extends=False).encode()
        return ".".join([*base.dotted[:-1], word]).encode()

    def _update_imports(self) -> None:
        named = {self._before.canonical(r.full(name)): r for r in self._rules for name in r.names}
        for found, meaning in list(self._before.imports(self._code, named)):
            path = found.entry.source.path
            target = self._renamed(meaning.name, path)
            is_upstream = found.module.name[0] == named[meaning.name].home[0]
            if is_upstream or meaning.is_aliased or found in self._still_needed:
                continue
            if target != meaning.name:
                if self._after.imported(found, found.parts).name == target:
                    continue  # it moved, and can still be imported from here
                self._rename_import(found, meaning, target)
                self.applied[found.entry] = self._renames[meaning.name][0]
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
        is_reused = any(self._renamed(old, None) == meaning.name for old in self._renames)
        if alias and not is_imported:
            self._leave(found.entry, f"{'.'.join(target)} cannot be imported from there")
        elif alias or not is_reused:
            self._speller.remove(found)

    def _is_gone(self, name: FullName) -> bool:
        has_source = name[:1] in self._after.modules
        return has_source and self._before.defines(name) and not self._after.defines(name)


def _is_like(pattern: Node, node: Node) -> bool:
    is_broadcast = (pattern.kind, node.kind) == ("call", "dotcall")
    if pattern.dotted or not (pattern.kind == node.kind or is_broadcast):
        return bool(pattern.dotted)
    heads = (callee(each).dotted[-1:] if each.kind in CALLS else () for each in (pattern, node))
    return len(set(heads) - {()}) < 2


def _declares_type(node: Node) -> bool:
    """The `A{T}` of `struct A{T}`, which is not a use."""
    return any(up.kind in TYPES and type_head(up) is node for up in islice(node.ancestors(), 2))
