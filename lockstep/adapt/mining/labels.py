"""Renamed fields, parameters and keywords, which the body of a definition ties to the old ones."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lockstep.adapt.adaptation import Example
from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.api.methods import Method, parameter_name, parameters
from lockstep.adapt.api.retired import retired_keywords
from lockstep.adapt.api.surface import fields, heads
from lockstep.adapt.mining.alignment import TOKEN
from lockstep.adapt.mining.diff import Diff
from lockstep.adapt.mining.renames import is_same_statement
from lockstep.adapt.syntax.code import FullName
from lockstep.adapt.syntax.scopes import arguments, call_of, callee, definition_of, signature
from lockstep.adapt.syntax.tree import Node


class Relabelling(NamedTuple):
    owner: str  # the type or the function, as a rule writes its old name
    old: str
    new: str
    example: Example


class Labels:
    def __init__(self, diff: Diff, api: ApiDiff, renames: Mapping[str, str]) -> None:
        self._diff, self._api, self._renames = diff, api, renames
        self._parameters: dict[Node, dict[str, str]] = {}
        self.fields = list(self._fields()) if diff.is_upstreams else []

    def _fields(self) -> Iterator[Relabelling]:
        """The new one is declared like the old, and took its place in most reads that changed."""
        lost = self._api.lost_fields(self._renames)
        edits = self._edited_reads() if lost else {}
        for name, heir, field in lost:
            was = fields(self._api.old.definitions[name])
            now = fields(self._api.new.definitions[heir])
            for new, times in edits[field].most_common(1):
                is_usual = 2 * times > edits[field].total()
                if is_usual and new in now.keys() - was and self._are_alike(was[field], now[new]):
                    example = self._diff.example(was[field], now[new])
                    yield Relabelling(".".join(name[1:]), field, new, example)

    def _edited_reads(self) -> dict[str, Counter[str]]:
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for old, new in self._diff.alignment.changed:
            while old.kind == new.kind == "." and len(old.children) == len(new.children) == 2:
                if old.children[1].name != new.children[1].name:
                    found[old.children[1].name][new.children[1].name] += 1
                old, new = old.children[0], new.children[0]
        return found

    def _are_alike(self, old: Node, new: Node) -> bool:
        """Two declarations, in all that follows their names."""
        was, now = ([word.decode() for word in TOKEN.findall(n.text)[1:]] for n in (old, new))
        return [self._renames.get(word, word) for word in was] == now

    def parameters(self, head: Node) -> dict[str, str]:
        """Of one method, by their old names."""
        if head not in self._parameters:
            self._parameters[head] = dict(self._renamed_in(head))
        return self._parameters[head]

    def _renamed_in(self, head: Node) -> Iterator[tuple[str, str]]:
        method, new = definition_of(head), self._diff.counterpart(head)
        if not (method and new and new.text != head.text and definition_of(new)):
            return
        had, has = (_declarations(each).keys() for each in (head, new))
        for name in sorted(had - has - {""}) if has - had else ():
            pairs = [(n, self._diff.counterpart(n)) for n in method.named(name) if n not in head]
            votes = Counter(
                after.name
                for before, after in pairs
                if after and after.name in has - had
                if is_same_statement(self._api, before, after, had ^ has)
            )
            yield from ((name, heir) for heir, n in votes.items() if 2 * n > len(pairs))

    def keywords(self) -> Iterator[Relabelling]:
        """For each function that declares one, and each that hands its `kwargs...` to that."""
        for found in self._declared_keywords():
            owners = [found.owner]
            for owner in owners:
                yield found._replace(owner=owner)
                owners += sorted({*self._forwarders_to(owner, found.old)} - {*owners})

    def _declared_keywords(self) -> Iterator[Relabelling]:
        api = self._api
        for name in api.reshaped if self._diff.is_upstreams else ():
            label = ".".join(name[1:])
            heir = api.full(self._renames.get(label, label))
            had, has = api.old.keywords([name]), api.new.keywords([heir])
            yield from self._handed_over(label, api.new.definitions.get(heir, []))
            expired = self._handed_over(label, api.old.definitions[name])
            yield from (e for e in expired if e.new in has and not self._is_declared(e.old, heir))
            if not (had - has and has - had):
                continue
            for each in self.fields:
                if each.owner == label and each.old in had - has and each.new in has - had:
                    yield each
            for head in heads(api.old.definitions[name]):
                for old, new in self.parameters(head).items():
                    after = self._diff.counterpart(head)
                    assert after
                    before, after = _declarations(head)[old], _declarations(after)[new]
                    if old in had - has and new in has - had and self._are_alike(before, after):
                        yield Relabelling(label, old, new, self._diff.example(before, after))

    def _is_declared(self, keyword: str, function: FullName) -> bool:
        return any(keyword in each.keywords for each in self._api.new.methods(function))

    def _handed_over(self, label: str, methods: list[Node]) -> Iterator[Relabelling]:
        """Where each method that takes the old keyword warns, and gives its value to the new."""
        fates: dict[str, dict[str, Node]] = defaultdict(dict)
        for head in heads(methods):
            method, keywords = definition_of(head), Method.of(head).keywords
            heirs = retired_keywords(method, keywords) if method else {}
            for key in sorted(keywords):
                fates[key][heirs.get(key, "")] = head
        for old, ((new, head), *others) in ((key, each.items()) for key, each in fates.items()):
            if new and not others:
                yield Relabelling(label, old, new, Example(self._diff.owner, head.place, old, new))

    def _forwarders_to(self, function: str, keyword: str) -> Iterator[str]:
        for call in filter(None, map(call_of, self._diff.old.mentions(function))):
            splats = [each for each in arguments(call).keywords if each.kind == "..."]
            head = enclosing_head(call) if splats and not definition_of(call) else None
            if head and (method := Method.of(head)).takes_any_keyword:
                caller = self._diff.old.term(callee(head))
                if caller.kind == "upstream" and keyword not in method.keywords:
                    yield caller.label


def enclosing_head(node: Node) -> Node | None:
    """The signature of the outermost method around it."""
    found = [head for up in node.ancestors() if (head := signature(up))]
    return found[-1] if found else None


def _declarations(head: Node) -> dict[str, Node]:
    return {parameter_name(each): each for group in parameters(head) for each in group}
