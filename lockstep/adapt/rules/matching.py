"""Where a set of rules fits a dependent, and where one nearly does."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from lockstep.adapt.api.fields import field_uses, is_telling
from lockstep.adapt.api.methods import Method, passed
from lockstep.adapt.api.types import Types
from lockstep.adapt.rules.patterns import Match, Rule, variable
from lockstep.adapt.syntax.code import Code, FullName
from lockstep.adapt.syntax.names import Names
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


class Matcher:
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
        self._code, self._before, self._after = code, before, after
        self._types, self._presumed = types, presumed
        self.renames: dict[FullName, list[Rule]] = defaultdict(list)
        self.of_fields = [rule for rule in rules if self._is_of_a_field(rule)]
        self.rules = [rule for rule in rules if rule not in self.of_fields]
        for rule in self.rules:
            if rule.kind == "rename":
                self.renames[before.canonical(rule.full(rule.old))].append(rule)
        self._matches: dict[Node, Match] = {}
        self._own_methods: dict[Rule, list[Method]] = {}
        self._near_misses: list[Match] = []

    def matches(self) -> dict[Node, Match]:
        for rule in self.rules:
            self._find(rule)
        for rule in self.of_fields:
            self._find_field(rule)
        return self._matches

    def near_misses(self) -> Iterator[Match]:
        """After `matches`: those that a person should hear of, one for each place."""
        matched, told = {match.rule for match in self._matches.values()}, set(self._matches)
        for miss in self._near_misses:
            if miss.node not in told and self._is_worth_telling(miss, miss.rule in matched):
                told.add(miss.node)
                yield miss

    def _find(self, rule: Rule) -> None:
        key = next((name for name in rule.names if self.is_upstreams(rule, name)), rule.names[0])
        wanted = self._before.canonical(rule.full(key))
        words = [key.dotted[-1]]
        words += [old[-1] for old in self.renames if self.renamed(old, None) == wanted]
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
        """As `Term.index`, where `Term` is a type and no module, and `($a::Term).index`."""
        if rule.kind != "rename" or not rule.old.children:
            return rule.kind == "rewrite" and rule.typed_value is not None
        return self._before.is_type(self._before.canonical(rule.full(rule.old)[:-1]))

    def _find_field(self, rule: Rule) -> None:
        field, typed = rule.old.children[-1].name, rule.typed_value
        owner = rule.full(typed.children[-1] if typed else rule.old.children[0])
        renames = (r for r in self.of_fields if r.old.dotted[-1:] == (field,))
        heirs = {r.new.dotted[-1] for r in renames if r.new}
        # By its name alone, a rewrite would also match what it has written.
        is_only = not typed and len(heirs) == 1 and not self._types.has_field(field)
        by_name = is_only and is_telling(field)
        for leaf in field_uses(self._code, field, owner[-1:], self._types, by_name=by_name):
            assert leaf.parent
            match, value = Match(rule, leaf, self._means), leaf.parent.children[0]
            if typed:
                match.node, match.one[variable(typed.children[0])] = leaf.parent, value
            if rule.covers(leaf.source.path) and not self._has_namesake_type(value, owner):
                self._matches.setdefault(match.node, match)

    def _has_namesake_type(self, value: Node, owner: FullName) -> bool:
        """`Types` knows a type by its last word only."""
        written = self._types.written_for(value)
        name = callee(written) if written and written.kind == "curly" else written
        if not name or name.dotted[-1:] != owner[-1:]:
            return False
        meaning = self._before.resolve(name, self._code)
        return not meaning or meaning.name != self._before.canonical(owner)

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
        if not (self.anchor(match) or rule.paths or rule.takes or is_own):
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
        if node.kind in ("call", "dotcall") and rule.covers(node.source.path) and self.anchor(miss):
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
        heads = list(map(signature, self._after.definitions(meaning.name) if meaning else ()))
        count, keywords = passed(miss.node)
        return not heads or any(
            not head or ((method := Method.of(head)).takes(count or 0) and method.accepts(keywords))
            for head in heads
        )

    def _old_name(self, rule: Rule) -> FullName:
        return self._before.canonical(rule.full(rule.old))

    def renamed(self, name: FullName, path: str | None) -> FullName:
        for rule in self.renames.get(name, ()):
            if rule.new and (path is None or rule.covers(path)):
                return self.target(rule, rule.new)
        return name

    def target(self, rule: Rule, name: Node) -> FullName:
        """A dotted name that does not start in the upstream is another package's."""
        first = (*rule.home, name.dotted[0])
        is_foreign = len(name.dotted) > 1 and not self._after.defines(first)
        *module, word = rule.full(name)
        return name.dotted if is_foreign else (*self._after.canonical(tuple(module)), word)

    def is_upstreams(self, rule: Rule, name: Node) -> bool:
        full = rule.full(name)
        return (
            name.dotted[0] == rule.home[0]
            or full in self._presumed
            or self._before.defines(full)
            or self._after.defines(full)
            # As `Mode.Fast`, where a macro writes the module and only its export is seen.
            or self._after.defines((*rule.home, name.dotted[0]))
        )

    def _refers(self, rule: Rule, name: Node, node: Node) -> bool:
        meaning = self._before.resolve(node, self._code)
        wanted = self._before.canonical(rule.full(name))
        path = node.source.path
        if meaning is None or rule.is_exact:
            return meaning is not None and meaning.name == wanted
        return wanted in (meaning.name, self.renamed(meaning.name, path))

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
        is_meant = is_free or (self._is_own_type(node) and not self.is_upstreams(rule, name))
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

    def anchor(self, match: Match) -> Node | None:
        """The first place in a match that names the upstream."""
        pairs = match.names.items()
        return next((node for name, node in pairs if self._refers(match.rule, name, node)), None)


def _is_like(pattern: Node, node: Node) -> bool:
    is_broadcast = (pattern.kind, node.kind) == ("call", "dotcall")
    if pattern.dotted or not (pattern.kind == node.kind or is_broadcast):
        return bool(pattern.dotted)
    heads = (callee(each).dotted[-1:] if each.kind in CALLS else () for each in (pattern, node))
    return len(set(heads) - {()}) < 2


def _declares_type(node: Node) -> bool:
    """The `A{T}` of `struct A{T}`, which is not a use."""
    return any(up.kind in TYPES and type_head(up) is node for up in islice(node.ancestors(), 2))
