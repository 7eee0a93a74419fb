"""Each change to an upstream's definitions, as it is told to a dependent that it reaches."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from lockstep.adapt.api import affected
from lockstep.adapt.api.changes import ApiDiff, Renames, has_code, head_of, type_among
from lockstep.adapt.api.deprecations import Deprecation
from lockstep.adapt.api.methods import Method
from lockstep.adapt.api.surface import heads
from lockstep.adapt.syntax.code import FullName
from lockstep.adapt.syntax.scopes import macro_name, type_head
from lockstep.adapt.syntax.tree import Node

_SIGNATURES_SHOWN = 3


class ApiChange(NamedTuple):
    name: FullName
    description: str
    affects: Callable[[affected.Site], bool] = lambda site: True
    is_removal: bool = False  # code that uses it cannot run any more
    heir: FullName = ()  # its new name
    is_foreign: bool = False  # to a method that it adds to another package's function


def notices(api: ApiDiff, renames: Renames) -> list[ApiChange]:
    found = [*_deprecated(api.deprecations), *_of_extensions(api, renames)]
    for name in (each for each in api.unexported if ".".join(each[1:]) not in renames):
        origin = api.old.names.canonical(name)
        others = ({origin[0]} if api.new.has(name) else api.new.used(name[:-1])) - {api.package}
        affects = partial(affected.is_by_export, api.package, others)
        found.append(ApiChange(origin, "is no longer exported", affects, is_removal=not others))
    for name in api.old.definitions:
        if label := renames.get(".".join(name[1:])):
            heir = api.full(label)
            is_move = heir[-1] == name[-1]
            fate = f"moved to {'.'.join(heir[:-1])}" if is_move else f"was renamed to {label}"
            renamed = ApiChange(name, fate, is_removal=name in api.removed, heir=heir)
            found += [
                renamed._replace(description=f"{fate} and {each.description}", affects=each.affects)
                for each in signature_changes(api, name, heir, renames)
            ]
            found.append(renamed._replace(affects=affected.is_undefined) if is_move else renamed)
            continue
        if name in api.removed:
            # The lines that name a lost module stand for all that was in it.
            is_told = name[:-1] in api.removed and ".".join(name[1:-1]) not in renames
            found += [ApiChange(name, "was removed", affected.is_undefined, True)] * (not is_told)
            continue
        is_edited = name in api.edited or api.old.type_behind(name) in api.edited
        is_suspect = is_edited or not any(map(has_code, api.old.definitions[name]))
        meaning = api.new.names.find(name[:-1], name[-1]) if is_suspect else None
        if meaning and (now := api.new.definitions.get(meaning.name)):
            found += signature_changes(api, name, meaning.name, renames)
            if name in api.gone:
                found.append(ApiChange(name, f"is deprecated, in {now[0].source.path}"))
    return found


def _of_extensions(api: ApiDiff, renames: Renames) -> Iterator[ApiChange]:
    """A method of Base's function may go only because a more general one does its work."""
    for word in sorted(each.decode() for each in api.extended):
        was = {each.renamed(renames) for each in api.old.extensions(word)}
        now = api.new.extensions(word)
        affects = partial(affected.calls_lost_method, was - now, now)
        name = api.package, word
        yield ApiChange(name, "has changed for this type", affects, is_foreign=True)


def signature_changes(
    api: ApiDiff, name: FullName, heir: FullName, renames: Renames
) -> Iterator[ApiChange]:
    yield from method_changes(api, name, heir, renames)
    yield from _parameter_changes(api, name, heir)


def method_changes(
    api: ApiDiff, name: FullName, heir: FullName, renames: Renames
) -> Iterator[ApiChange]:
    new = [
        d for each in (heir, api.new.type_behind(heir)) for d in api.new.definitions.get(each, ())
    ]
    was, now = api.methods(name, heir, renames)
    # Where arguments of one type changed places, a call still finds its method, and goes wrong.
    for head in heads(new) if was - now else ():
        if reordered := set(filter(Method.of(head).reorders, was - now)):
            description = f"changed its signature, and is now `{_one_line(head)}`"
            yield ApiChange(name, description, partial(affected.may_call, reordered))
    is_edited = was and now and was != now
    is_unseen = is_edited and (
        api.new.has_unseen_methods(heir)
        or any(map(api.may_be_in_a_loop, api.old.definitions.get(name, ())))
    )
    if not ((was and now) or name in api.gone) or is_unseen:
        yield ApiChange(name, "is called in a new way", affected.has_precedent)
    elif is_edited:
        fresh = [head for head in heads(new) if Method.of(head) not in was] or heads(new)
        shown = " or ".join(f"`{_one_line(head)}`" for head in fresh[:_SIGNATURES_SHOWN])
        shown += f", among {len(now)} methods" * (len(now) > len(fresh[:_SIGNATURES_SHOWN]))
        description = f"changed its signature, and is now {shown}" if fresh else ""
        breaks = partial(affected.breaks, was, now)
        yield ApiChange(name, description or "changed its fields", breaks)
        live = {each for each in now if not each.is_deprecated or each in was}
        if live and live != now:
            description = f"is deprecated in this form, and is now {shown}"
            yield ApiChange(name, description, partial(affected.breaks, was, live))


def _parameter_changes(api: ApiDiff, name: FullName, heir: FullName) -> Iterator[ApiChange]:
    new = api.new.definitions.get(heir, [])
    before, after = _type_parameters(api.old.definitions.get(name, [])), _type_parameters(new)
    if before is not None and after is not None:
        # Where the name and the number changed too, another parameter is not just another letter.
        is_new = name[-1] != heir[-1] and len(before) != len(after)
        pairs = enumerate(zip(before, after, strict=False))
        moved = (at for at, (a, b) in pairs if a != b and (a in after or b in before or is_new))
        # This macro adds a parameter for each field, after those that are written.
        has_more = macro_name(type_among(new).parent or new[0]) == "@concrete"
        kept = next(moved, max(len(after), len(before) * has_more))
        description = (
            f"changed its type parameters, and is now `{_one_line(head_of(type_among(new)))}`"
        )
        yield ApiChange(
            name, description, partial(affected.gives_parameters, kept, len(before), len(after))
        )


def _deprecated(deprecations: list[Deprecation]) -> Iterator[ApiChange]:
    """Where only types tell two deprecated methods apart, a call gets both replacements."""
    for each in deprecations:
        methods = [other for other in deprecations if other.name == each.name]
        verb = "was removed, after it was deprecated" if each.is_expired else "is deprecated"
        rivals = dict.fromkeys(
            f"`{other.replacement}`"
            for other in methods
            if not (other.method and each.method) or other.method.overlaps(each.method)
        )
        shown = " or ".join(list(rivals)[:_SIGNATURES_SHOWN])
        affects = partial(affected.is_deprecated, each)
        yield ApiChange(
            each.name, f"{verb} for {shown}", affects, each.is_expired, each.heir, each.is_foreign
        )


def _one_line(node: Node) -> str:
    return " ".join(node.text.decode(errors="replace").split()).replace("( ", "(")


def _type_parameters(definitions: list[Node]) -> list[bytes] | None:
    if not definitions or (found := type_among(definitions)).kind not in ("struct", "abstract"):
        return None
    return [(each.children or [each])[0].text for each in type_head(found).children[1:]]
