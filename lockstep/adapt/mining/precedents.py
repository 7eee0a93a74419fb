"""How the upstream's own calls fared, as a guide to whether a dependent's has to change."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.api.methods import count_of, passed
from lockstep.adapt.api.types import Types
from lockstep.adapt.mining.diff import Diff
from lockstep.adapt.mining.generalise import is_same_argument
from lockstep.adapt.mining.terms import Term
from lockstep.adapt.syntax.code import FullName
from lockstep.adapt.syntax.scopes import call_of, definition_of
from lockstep.adapt.syntax.tree import Node

_MAJORITY = 3  # calls that changed, for each that did not


class _Call(NamedTuple):
    shape: tuple[int | None, bool]
    types: list[str]
    is_rearranged: bool
    kept_keywords: frozenset[str]
    lost_keywords: frozenset[str]


class Precedents:
    def __init__(self, diff: Diff, api: ApiDiff, renames: Mapping[str, str]) -> None:
        self._diff, self._api, self._renames = diff, api, renames
        self._calls = cache(self._calls_of)

    def on(self, name: FullName, use: Node, types: Types, keywords: frozenset[str]) -> bool | None:
        """Whether the calls of the same shape were changed. None where they do not agree."""
        if not (call := call_of(use)) or call.kind != "call":
            return None
        given = [] if definition_of(call) else types.given(call)
        alike = [
            each
            for each in self._calls(".".join(name[1:]))
            if each.shape == _shape(call) and not any(map(types.exclude, given, each.types))
        ]
        changed = sum(bool(each.is_rearranged or each.lost_keywords & keywords) for each in alike)
        kept = sum(not each.is_rearranged and keywords <= each.kept_keywords for each in alike)
        return None if kept <= changed <= _MAJORITY * kept else changed > kept

    def _calls_of(self, name: str) -> list[_Call]:
        found = []
        for old in self._old_calls(name):
            if not old or old.kind != "call" or definition_of(old):
                continue
            if not (new := self._diff.counterpart(old)):
                continue
            before = self._diff.old.term(old).renamed(self._renames)
            after = self._diff.new.term(new)
            if after.kind == "call":
                had, has = passed(old)[1], passed(new)[1]
                types = self._api.types.given(old)
                is_rearranged = _is_rearranged(before, after)
                found.append(_Call(_shape(old), types, is_rearranged, had & has, had - has))
        return found

    def _old_calls(self, name: str) -> Iterable[Node | None]:
        """Of Base's functions, only those that are seen to call one of the package's methods."""
        if self._api.full(name) in self._api.old.definitions:
            return map(call_of, self._diff.old.mentions(name))
        methods, types = self._api.old.extensions(name), self._api.types
        calls = self._diff.old.calls_to_base(name)
        return (each for each in calls if any(types.points_to(each, m) for m in methods))


def _shape(call: Node) -> tuple[int | None, bool]:
    return count_of(call), call.children[0].kind == "curly"


def _is_rearranged(before: Term, after: Term) -> bool:
    """As opposed to a call that only passes other values."""
    if before.callee != after.callee or len(before.parts) != len(after.parts):
        return True
    return any(
        not is_same_argument(old, new) and (old in after.walk() or new in old.walk())
        for old, new in zip(before.parts[1:], after.parts[1:], strict=True)
    )
