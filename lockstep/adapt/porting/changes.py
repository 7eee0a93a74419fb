"""A sibling's fix as changes, each of which makes sense only as a whole."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import networkx

from lockstep.adapt.mining.alignment import TOKEN, Alignment, squeezed, statements
from lockstep.adapt.syntax.code import Code
from lockstep.adapt.syntax.includes import included_file
from lockstep.adapt.syntax.scopes import TYPES, callee, is_local, reference, signature, type_head
from lockstep.adapt.syntax.tree import Node, word_of


class Step(NamedTuple):
    """What became of one top-level statement. `old` is None if it was added, `new` if deleted."""

    old: Node | None
    new: Node | None

    @property
    def node(self) -> Node:
        found = self.new or self.old
        assert found
        return found


class Fix:
    def __init__(self, old: Code, new: Code) -> None:
        self._old = old
        paths = [
            p for p in sorted({*old.files, *new.files}) if old.files.get(p) != new.files.get(p)
        ]
        self.before, self.after = (
            {
                path: statements(s.root)
                for path in paths
                if path in code.files and (s := code.source(path))
            }
            for code in (old, new)
        )
        self.unparsed = [path for path in paths if path in old.unparsed or path in new.unparsed]
        self.added_files = [path for path in self.after if path not in old.files]
        self.deleted_files = [path for path in self.before if path not in new.files]
        self.alignment = Alignment((self.before.get(p, []), self.after.get(p, [])) for p in paths)
        partners = self.alignment.partners
        self.origins = {
            partners[n]: n for nodes in self.before.values() for n in nodes if n in partners
        }

    def changes(self) -> list[list[Step]]:
        """Steps belong together where one replaces another, defines or deletes a name that
        another uses, changes the parameters of a type that another names, or includes the file
        that another is in."""
        steps = list(self._steps())
        graph: networkx.Graph[Step] = networkx.Graph()
        graph.add_nodes_from(steps)
        groups = defaultdict(list)
        for step in steps:
            for key in self._ties(step):
                groups[key].append(step)
        for key, group in groups.items():
            if key[0] != "uses":
                graph.add_edges_from(pairwise(group + groups.get(("uses", key), [])))
        order = {step: at for at, step in enumerate(steps)}
        return [
            sorted(each, key=order.__getitem__) for each in networkx.connected_components(graph)
        ]

    def needs(self, step: Step) -> Iterator[str]:
        """The sibling's own names from before the fix, of those that a step brings in."""
        had = {leaf.name for leaf in step.old.walk()} if step.old else set()
        for leaf in step.new.walk() if step.new else ():
            name = leaf.name
            if not name or name in had or name in self._old.parser.base_names:
                continue
            packages = (each for each in self._old.modules if each.block)
            is_own = any(name not in m.imports and any(m.definitions(name)) for m in packages)
            if is_own and reference(leaf) is leaf and not is_local(name, leaf):
                yield name

    def _steps(self) -> Iterator[Step]:
        for path in sorted({*self.before, *self.after} - {*self.unparsed}):
            for old in self.before.get(path, ()):
                new = self.alignment.partners.get(old)
                if new and included_file(old) != included_file(new):
                    yield from (Step(old, None), Step(None, new))
                elif not new or squeezed(old) != squeezed(new):
                    yield Step(old, new)
            yield from (
                Step(None, new) for new in self.after.get(path, ()) if new not in self.origins
            )

    def _ties(self, step: Step) -> Iterator[tuple[object, ...]]:
        node = step.node
        for path in (node.source.path, included_file(node)):
            if path in self.added_files or path in self.deleted_files:
                yield "file", path
        was, now = (set(TOKEN.findall(each.text)) if each else set() for each in step)
        yield from (("uses", ("name", word)) for word in was ^ now)
        names = [_names(each) if each else set() for each in step]
        yield from (("name", word) for word in names[0] ^ names[1])
        yield from (("uses", ("type", word)) for word in was | now)
        heads = {squeezed(type_head(each)) for each in step if each and each.kind in TYPES}
        yield from (("type", word) for word in names[1] if len(heads) == 2)
        if not (step.old and step.new) and self._is_replacement(node, is_new=step.old is None):
            yield "place", self._survivor_above(node, is_new=step.old is None)

    def _is_replacement(self, node: Node, *, is_new: bool) -> bool:
        """Whether something went and something came in the same place."""
        path, above = node.source.path, self._survivor_above(node, is_new=is_new)
        others = (self.before if is_new else self.after).get(path, ())
        return any(
            self._survivor_above(each, is_new=not is_new) == above
            for each in others
            if each not in (self.alignment.partners if is_new else self.origins)
        )

    def _survivor_above(self, node: Node, *, is_new: bool) -> object:
        """As it was before the fix, or the file itself."""
        path = node.source.path
        above = (
            n
            for n in reversed((self.after if is_new else self.before)[path])
            if n.end <= node.start
        )
        if is_new:
            return next((self.origins[each] for each in above if each in self.origins), path)
        return next((each for each in above if each in self.alignment.partners), path)


def defined_name(statement: Node) -> tuple[str, ...]:
    """The `A.f` of a method, or the name of a type or a constant. Empty for other statements."""
    while statement.kind in ("const", "macrocall") and len(statement.children) > (
        statement.kind != "const"
    ):
        statement = statement.children[-1]
    if head := signature(statement):
        return callee(head).dotted
    if statement.kind in TYPES:
        head = type_head(statement)
        return (head.children[0] if head.kind == "curly" else head).dotted
    return statement.children[0].dotted if statement.kind in ("=", "function") else ()


def _names(statement: Node) -> set[bytes]:
    """What it brings into its module. A method of another module's function brings nothing."""
    if statement.kind in ("using", "import"):
        paths = (each for each in statement.walk() if each.kind == "importpath")
        return {each.children[-1].text for each in paths}
    name = defined_name(statement)
    return {word_of(name[0])} if len(name) == 1 else set()
