"""Fields that moved further into their type, as `job.target` did to `job.config.target`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.api.fields import field_uses, is_set
from lockstep.adapt.api.methods import declared_type
from lockstep.adapt.api.surface import fields
from lockstep.adapt.mining.alignment import Pair, squeezed
from lockstep.adapt.mining.diff import Diff
from lockstep.adapt.mining.renames import EDITS_FOR_A_STRAY, is_same_statement
from lockstep.adapt.mining.terms import Term
from lockstep.adapt.syntax.code import FullName
from lockstep.adapt.syntax.tree import Node

VALUE = Term("$", "a")
_EDITS = 2  # one may be particular to its place


def new_reads(
    diff: Diff, api: ApiDiff, renames: Mapping[str, str]
) -> Iterator[tuple[str, str, Term, list[Pair]]]:
    """The type as a rule writes it, its field, the new form in terms of `VALUE`, and the edits."""
    for name, heir, field in api.lost_fields(renames):
        forms: dict[Term, list[Pair]] = defaultdict(list)
        owners = name[-1], heir[-1]
        for leaf in field_uses(diff.old.code, field, owners, api.types, by_name=False):
            assert leaf.parent
            if not is_set(leaf.parent) and (edit := _edit_of(diff, api, leaf.parent)):
                forms[edit[0]].append(edit[1])
        moves = dict(_moves(api, name, heir, field))
        for form in {**forms, **moves}:
            edits = forms.get(form, [])
            against = sum(map(len, forms.values())) - len(edits)
            is_shown = len(edits) >= _EDITS or [*moves] == [form]
            is_usual = is_shown and against <= len(edits) // EDITS_FOR_A_STRAY
            if is_usual and _is_same_value(field, form):
                yield ".".join(name[1:]), field, form, edits or [moves[form]]


def _moves(api: ApiDiff, name: FullName, heir: FullName, field: str) -> Iterator[tuple[Term, Pair]]:
    """Each new field of the type whose own type has gained this one, just as it was declared."""
    was = fields(api.old.definitions[name])
    for holder, line in fields(api.new.definitions[heir]).items():
        inner = api.new.guess((declared_type(line),)) if holder not in was else None
        had, has = (fields(side.definitions.get(inner or (), [])) for side in (api.old, api.new))
        if field in has.keys() - had and squeezed(has[field]) == squeezed(was[field]):
            yield Term(".", field, (Term(".", holder, (VALUE,)),)), (was[field], has[field])


def _is_same_value(field: str, form: Term) -> bool:
    """A field of another name may hold something else, and an accessor may return a copy."""
    is_path = all(each.kind in (".", "$") for each in form.walk())
    return is_path and form.label == field and form.parts != (VALUE,)


def _edit_of(diff: Diff, api: ApiDiff, read: Node) -> tuple[Term, Pair] | None:
    """`a.b.c` is aligned as a whole, so the fields after this one are taken off both sides."""
    old = read
    while old.parent and old.parent.kind == "." and old.parent.children[0] is old:
        old = old.parent
    if not (new := diff.counterpart(old)) or not is_same_statement(api, old, new):
        return None
    before, after, value = diff.old.term(old), diff.new.term(new), diff.old.term(read.children[0])
    while before != diff.old.term(read):
        if before[:2] != after[:2] or not after.parts:
            return None
        before, after = before.parts[0], after.parts[0]

    def opened(term: Term) -> Term:
        return VALUE if term == value else term.mapped(opened)

    # Code that no longer has the value was changed for other reasons.
    return (form, (old, new)) if VALUE in (form := opened(after)).walk() else None
