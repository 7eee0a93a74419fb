"""One set of rules, applied to a dependent all at once: no rule sees what another wrote."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from itertools import islice

from lockstep.adapt.rules.patterns import Match, Rule, names_in, variable
from lockstep.adapt.rules.spelling import Speller, Unfit
from lockstep.adapt.rules.template import Template
from lockstep.adapt.syntax import layout
from lockstep.adapt.syntax.code import Code, FullName, Import
from lockstep.adapt.syntax.layout import Edit
from lockstep.adapt.syntax.names import Meaning, Names
from lockstep.adapt.syntax.scopes import arguments, callee, definition_of, is_local, signature
from lockstep.adapt.syntax.tree import Node


class Rewrite:
    def __init__(
        self,
        code: Code,
        rules: Sequence[Rule],
        before: Names,
        after: Names,
        presumed: Collection[FullName],
    ) -> None:
        """`presumed` names are taken for the upstream's, whether or not its source has them."""
        self.left: dict[str, None] = {}
        self._code, self._rules, self._before, self._after = code, rules, before, after
        self._presumed = presumed
        self._speller = Speller(code, before, after)
        self._renames: dict[FullName, list[Rule]] = defaultdict(list)
        for rule in rules:
            if rule.kind == "rename":
                self._renames[before.canonical(rule.full(rule.old))].append(rule)
        self._matches: dict[Node, Match] = {}
        self._near_misses: list[Node] = []
        self._sites: dict[str, list[Node]] = defaultdict(list)
        self._writing: set[Node] = set()
        self._still_needed: set[Import] = set()

    def edits(self) -> dict[str, list[Edit]]:
        for rule in self._rules:
            self._find(rule)
        for call in self._near_misses:
            if call not in self._matches:
                self._leave(call, "no rule fits its splat or its keywords")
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
            if is_upstream or not rule.covers(mention.source.path):
                continue
            candidates = [mention] if rule.old.dotted else islice(mention.ancestors(), depth + 1)
            if not any(self._try(rule, node) for node in candidates):
                self._note_near_miss(rule, mention)

    def _try(self, rule: Rule, node: Node) -> bool:
        match = Match(rule, node, self._means)
        if not match.fits(rule.old, node) or not (self._anchor(match) or rule.paths):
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

    def _note_near_miss(self, rule: Rule, mention: Node) -> None:
        call = mention.parent
        if rule.old.kind != "call" or not call or call.kind not in ("call", "dotcall"):
            return
        head = rule.old.children[0]
        if call.children[0] is mention and head.dotted and self._refers(rule, head, mention):
            (given, keywords), wanted = arguments(call), arguments(rule.old)
            if any(each.kind == "..." for each in given + keywords) or (
                keywords and not wanted.keywords and len(given) == len(wanted.positional)
            ):
                self._near_misses.append(call)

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
        return name.dotted if is_foreign else rule.full(name)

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
        return meaning is not None and wanted in (meaning.name, self._renamed(meaning.name, path))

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
        return is_free and not self._before.defines(rule.full(name))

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
        name = variable(match.rule.new)
        return self._shape(match.one[name]) if name else match.rule.new

    def _edit(self, match: Match) -> Edit:
        node = match.node
        if match.rule.kind == "drop":
            if statement := layout.statement_around(node):
                return layout.removal(statement)
            raise Unfit("what is to be dropped is part of a larger expression")
        if match.rule.kind == "rename":
            return Edit(node.start, node.end, self._rename(match))
        rewritten = partial(self._rewritten, node.source.path)
        text = Template(match, rewritten, partial(self._spell, match), self._shape).fill()
        return Edit(node.start, node.end, text)

    def _rename(self, match: Match) -> bytes:
        node, holder = match.node, match.node.parent
        assert holder and match.rule.new
        extends = bool(definition_of(holder)) and callee(holder) is node
        target = self._target(match.rule, match.rule.new)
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
            if rule.full(old) == rule.full(name):
                return self._rewritten(path, node.start, node.end)
        if is_local(name.dotted[0], name):
            return name.text
        if not self._is_upstreams(rule, name):
            if is_local(name.dotted[0], match.node):
                raise Unfit(f"{name.dotted[0]} is a local variable here")
            return name.text
        head = signature(rule.new)
        return self._speller.spell(
            self._renamed(rule.full(name), path),
            self._anchor(match) or match.node,
            is_head=name is names_in(rule.new)[0],
            extends=bool(definition_of(match.node) or (head and callee(head) is name)),
        ).encode()

    def _update_imports(self) -> None:
        named = {self._before.canonical(r.full(name)): r for r in self._rules for name in r.names}
        for found, meaning in list(self._before.imports(self._code, named)):
            path = found.entry.source.path
            target = self._renamed(meaning.name, path)
            is_upstream = found.module.name[0] == named[meaning.name].home[0]
            if is_upstream or meaning.is_aliased or found in self._still_needed:
                continue
            if target != meaning.name:
                self._rename_import(found, meaning, target)
            elif named[meaning.name].covers(path) and self._is_gone(meaning.name):
                self._speller.remove(found)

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
