"""Writing a rule's `to` for one match, in the layout of the code that it replaces."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from lockstep.adapt.api.fields import is_set
from lockstep.adapt.api.methods import parameter_name
from lockstep.adapt.rules.patterns import (
    Match,
    built_name,
    is_rest,
    keyword_value,
    names_in,
    variable,
)
from lockstep.adapt.rules.spelling import Unfit
from lockstep.adapt.syntax import layout
from lockstep.adapt.syntax.layout import Edit
from lockstep.adapt.syntax.scopes import arguments, definition_of, keyword_name, macro_name
from lockstep.adapt.syntax.tree import CALLS, Node


class Template:
    def __init__(
        self,
        match: Match,
        rewritten: Callable[[int, int], bytes],
        spell: Callable[[Node], bytes],
        shape: Callable[[Node], Node],
        spell_built: Callable[[str, Node], bytes],
    ) -> None:
        """`rewritten` gives a range of the source with the matches inside it applied, and `shape`
        the kind of expression that a node is after that. `spell_built` writes a name that was
        built from the name at a node."""
        assert match.rule.new
        self._match, self._rewritten, self._spell, self._shape = match, rewritten, spell, shape
        self._spell_built = spell_built
        self._new, self._names = match.rule.new, names_in(match.rule.new)

    def fill(self) -> bytes:
        node, new = self._match.node, self._new
        is_call = node.kind in CALLS and node.kind != "macrocall"
        keeps_call = is_call and new.kind == self._match.rule.old.kind
        if definition_of(node) and not (keeps_call and self._only_moves_arguments(all_of=True)):
            raise Unfit("this defines a method, whose body may have to change too")
        if self._match.rule.typed_value:
            self._check_read()
        if node.parent and node.parent.kind in ("export", "public"):
            raise Unfit("only a name can be exported")
        if (node.kind, self._match.rule.old.kind) == ("dotcall", "call") and not (
            keeps_call and self._only_moves_arguments(all_of=False)
        ):
            raise Unfit("this call is broadcast")
        text = self._call(node) if keeps_call else self._text(new)
        shape = self._shape(node)
        is_alike = shape.kind == node.kind and shape.kind in ("call", "=", "function")
        if not is_alike and layout.needs_parentheses(shape, node):
            text = b"(%s)" % text
        return layout.with_comments(text, node)

    def _check_read(self) -> None:
        node, new = self._match.node, self._new
        if is_set(node):
            raise Unfit("this sets the field, and the rule is for reading it")
        if new.kind == "." and new.children[-1].name == node.children[-1].name:
            return
        holder = node.parent or node
        is_named = holder.kind == "tuple" and any(each.kind == "=" for each in holder.children)
        if holder.kind == "parameters" or is_named:
            raise Unfit("the field also gives its name to an entry here")
        if macro_name(holder) == "@atomic" or "@." in map(macro_name, node.ancestors()):
            raise Unfit("the macro around it treats a field in its own way")

    def _only_moves_arguments(self, *, all_of: bool) -> bool:
        positional, keywords = arguments(self._new)
        values = [each.children[0] if is_rest(each) else each for each in positional + keywords]
        used = [variable(keyword_value(value)) for value in values]
        if all_of:
            renamed = any(keyword_name(each) for each in keywords)
            needed = [
                name
                for name, node in self._match.one.items()
                if name in used or self._is_read(node)
            ]
            return not renamed and sorted(used) == sorted([*needed, *self._match.many])
        return all(used[: len(positional)])

    def _is_read(self, parameter: Node) -> bool:
        """Whether its method could miss this parameter: by name, or for telling methods apart."""
        method, name = definition_of(self._match.node), parameter_name(parameter)
        is_plain = parameter.name and parameter.parent and parameter.parent.kind != "="
        return not (method and is_plain) or len(list(method.named(name or parameter.name))) > 1

    def _source(self, node: Node) -> bytes:
        if node.kind == "do":
            raise Unfit("the `do` block would not stay the first argument")
        return self._rewritten(node.start, node.end)

    def _text(self, part: Node) -> bytes:
        if variable(part):
            prefix, name, suffix = built_name(part)
            if name not in self._match.one:
                raise Unfit(f"the rule has `${name}...` where only one expression can be")
            if prefix or suffix:
                if not (base := self._match.one[name]).dotted:
                    raise Unfit(f"${name} is not a name here, so none can be built from it")
                return self._spell_built(prefix + base.dotted[-1] + suffix, base)
            return self._placed(self._match.one[name], part)
        if part in self._names:
            return self._spell(part)
        has_rest = any(is_rest(each) and self._is_many(each) for each in part.walk())
        if has_rest and part.kind in ("call", "dotcall"):
            positional, keywords = (b", ".join(self._items(each)) for each in arguments(part))
            opening = b"(" if part.kind == "call" else b".("
            inside = positional + (b"; " + keywords if keywords else b"")
            return self._text(part.children[0]) + opening + inside + b")"
        return layout.splice(part.source.data, self._edits(part), part.start, part.end)

    def _edits(self, part: Node) -> Iterator[Edit]:
        is_spaced = part.kind in ("macrocall", "hcat") and not part.text.endswith(b")")
        comma = b"; " if part.kind == "block" else b" " if is_spaced else b", "
        for at, child in enumerate(part.children):
            start, end, items = child.start, child.end, list(self._items([child]))
            if not items and at > (part.kind in CALLS):
                start = part.children[at - 1].end
            elif not items and child is not part.children[-1]:
                end = part.children[at + 1].start
            yield Edit(start, end, comma.join(items))

    def _is_many(self, part: Node) -> bool:
        return is_rest(part) and variable(part.children[0]) in self._match.many

    def _items(self, parts: list[Node]) -> Iterator[bytes]:
        for part in parts:
            if self._is_many(part):
                yield from map(self._source, self._match.many[variable(part.children[0])])
            else:
                yield self._text(part)

    def _placed(self, node: Node, place: Node) -> bytes:
        text = self._source(node)
        is_parameter = definition_of(self._match.node) and node.kind == "="
        if (
            place is self._new
            or is_parameter
            or not layout.needs_parentheses(self._shape(node), place)
        ):
            return text
        return b"(%s)" % text

    def _call(self, node: Node) -> bytes:
        """Puts the new arguments in the places of the old, between the same commas and breaks."""
        given, (positional, keywords) = arguments(node), arguments(self._new)
        block = node.children[-1] if node.children[-1].kind == "do" else None
        items = self._after_block(positional, block) if block else list(self._items(positional))
        named = self._keywords(keywords, given.keywords)
        slots = sorted(
            (each for each in given.positional + given.keywords if each is not block),
            key=lambda slot: slot.start,
        )
        data, head = node.source.data, node.children[0]
        end = (data.rindex(b")", head.end, block.start) + 1) if block else node.end
        edges = [(slot.start, slot.end) for slot in slots] or [(end - 1, end - 1)]
        opening, closing = data[head.end : edges[0][0]], data[edges[-1][1] : end]
        gaps = [data[left[1] : right[0]] for left, right in pairwise(edges)]

        # `f(a, k=1)` keeps its comma, unless a keyword that needs the semicolon has come.
        by_commas = given.keywords and not any(n.kind == "parameters" for n in node.children)
        by_commas = by_commas and all(b"=" in each for each in named)
        semicolon = len(items) if named and not by_commas else None
        items += named
        gaps = layout.refill([slot.text for slot in slots], gaps, items)
        gaps = [
            layout.with_separator(gap, b";" if at == semicolon else b",")
            for at, gap in enumerate(gaps, start=1)
        ]
        if semicolon != 0 and layout.separators(opening):
            opening = layout.with_separator(opening.replace(b"(; ", b"("), b"")
        elif semicolon == 0 and not layout.separators(opening):
            opening = opening.replace(b"(", b"(;" if b"\n" in opening else b"(; ", 1)
        if not items or layout.separators(closing) != b",":
            closing = layout.with_separator(closing, b"")
        call = self._text(self._new.children[0]) + opening + layout.joined(items, gaps) + closing
        return call + self._rewritten(end, node.end)

    def _after_block(self, positional: list[Node], block: Node) -> list[bytes]:
        """The arguments that follow a `do` block, which has to stay the first."""
        if positional and self._match.one.get(variable(positional[0])) is block:
            return list(self._items(positional[1:]))
        if positional and self._is_many(positional[0]):
            captured = self._match.many[variable(positional[0].children[0])]
            if captured[:1] == [block]:
                return [*map(self._source, captured[1:]), *self._items(positional[1:])]
        raise Unfit("the `do` block would not stay the first argument")

    def _keywords(self, wanted: list[Node], given: list[Node]) -> list[bytes]:
        """Those that stay keep their order and their spacing."""
        written: list[tuple[int, bytes]] = []
        for part in wanted:
            if self._is_many(part):
                captured = self._match.many[variable(part.children[0])]
                if {keyword_name(n) for n in captured} & ({*map(keyword_name, wanted)} - {""}):
                    raise Unfit("a keyword would be given twice")
                written += [(node.start, self._source(node)) for node in captured]
                continue
            value = self._match.one.get(variable(keyword_value(part)))
            old = next((node for node in given if keyword_value(node) is value), None)
            if old is None and part.kind == "=" and (gone := self._only_keyword_gone(given)):
                equals = gone.source.data[gone.children[0].end : gone.children[1].start]
                text = part.children[0].text + equals + self._text(part.children[1])
                written.append((gone.start, text))
            elif old is None:
                written.append((self._match.node.end, self._text(part)))
            elif keyword_name(old) == keyword_name(part):
                written.append((old.start, self._source(old)))
            elif old.kind == "=":
                rest = self._rewritten(old.children[0].end, old.end)
                written.append((old.start, part.children[0].text + rest))
            else:
                written.append((old.start, self._text(part)))
        return [text for _, text in sorted(written, key=lambda each: each[0])]

    def _only_keyword_gone(self, given: list[Node]) -> Node | None:
        """The `a = true` that `b = false` takes the place of."""
        had, has = (
            {*map(keyword_name, arguments(n).keywords)} for n in (self._match.rule.old, self._new)
        )
        gone = [node for node in given if node.kind == "=" and keyword_name(node) in had - has]
        return gone[0] if len(gone) == len(has - had) == 1 else None
