"""Calls that a rule has edited, checked against the methods of the upstream's new version."""

from collections.abc import Iterator

from lockstep.adapt.api.notices import method_changes, signature_changes
from lockstep.adapt.listing.dependent import Dependent, Use
from lockstep.adapt.syntax.code import FullName
from lockstep.adapt.syntax.scopes import call_of, definition_of
from lockstep.adapt.syntax.tree import Node


def of_edits(dependent: Dependent) -> Iterator[Use]:
    upstream, code = dependent.upstream, dependent.code
    heirs = {change.heir: change.name for change in upstream.changes if change.heir}
    for node in dependent.after.mentions(code, sorted({name for *_, name in dependent.edits})):
        meaning, edit = (
            dependent.after.resolve(node, code),
            dependent.edit_at(node, node.dotted[-1]),
        )
        # An alias is renamed where it is defined, and not where it is used.
        if not meaning or not (edit or meaning.is_aliased):
            continue
        if (name := meaning.name)[0] != dependent.api.package:
            continue
        if not edit or edit.is_rename:
            # Under its old name, a type has had its parameters rewritten, and only those.
            compare = signature_changes if name in heirs else method_changes
            old = heirs.get(name, name)
            for change in compare(dependent.api, old, name, upstream.miner.renames):
                yield from dependent.uses(change, node, meaning)
        if edit and (call := call_of(node)) and not _may_fit(dependent, call, name):
            yield Use.at(node, name, "fits no method as it was rewritten")


def _may_fit(dependent: Dependent, call: Node, name: FullName) -> bool:
    new, types = dependent.api.new, dependent.types
    methods = new.methods(name)
    if call.kind not in ("call", "macrocall") or not methods or new.has_unseen_methods(name):
        return True
    is_type = new.names.is_type(name) or new.type_behind(name)
    if is_type and not any(each.has_braces_of(call) for each in methods):
        return True  # its constructors are those of a supertype
    own = [] if definition_of(call) else dependent.own_methods(name)
    return any(types.may_call(call, each) for each in (*methods, *own))
