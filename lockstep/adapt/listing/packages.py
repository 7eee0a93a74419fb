"""Lines that bring in a module or a package, where the upstream now has other ones."""

import re
from collections.abc import Collection, Iterator

from lockstep.adapt.api.changes import ApiDiff
from lockstep.adapt.listing.dependent import Dependent, Use
from lockstep.adapt.mining.upstream import UpstreamDiff
from lockstep.adapt.syntax.code import FullName, Import, Module
from lockstep.adapt.syntax.names import Meaning
from lockstep.adapt.syntax.scopes import call_of, is_local, reference
from lockstep.adapt.syntax.tree import Node

_SAME_NAMES = 0.9  # fewer, and the new package is more likely a part that was split off the old
_PACKAGE = re.compile(r"\b([A-Z]\w+)\.jl\b")
_MOVE = re.compile(r"(?i)\bmoved?\b|\bsplit\b|\bprovided by\b|\bnow (?:lives?|in)\b")
# By convention, such a package holds the very functions and types that the larger one passes on.
_INTERFACE = re.compile(r".+(Core|Base|API|Interface)")


def of_modules(dependent: Dependent) -> Iterator[Use]:
    """The lines that take names from a module which went, or which re-exports less."""
    lost = {each.name for each in dependent.upstream.changes if each.is_removal and not each.heir}
    for found in dependent.imports.values():
        paths = (found.parts[:size] for size in range(2, len(found.parts)))
        origins = (dependent.before.imported(found, each).name for each in paths)
        if (module := next((e for e in origins if e in lost), None)) and found.entry.parent:
            yield Use.at(found.entry.parent, module, "was removed", is_removed=True)
    old = dependent.api.old
    # Names are looked up through a module's second name, so no mention resolves to that one.
    targets = {each: old.names.canonical(each) for each in sorted(lost, key=lambda n: (-len(n), n))}
    aliases = {(n[-1], to): n for n, to in targets.items() if to != n and old.is_module(to)}
    for (word, target), alias in aliases.items():
        for leaf in dependent.code.named(word):
            if _is_path_to(dependent, leaf, target):
                yield Use.at(leaf, alias, "was removed", is_removed=True)
    for here in dependent.code.modules:
        seen = {each.parts[0] for each in _usings(here)}
        for using in here.usings:
            used = dependent.before.imported(using, using.parts).name
            for other in dependent.api.lost_reexports(used) - seen:
                yield Use.at(using.entry, (*used, other), "is no longer re-exported")


def _is_path_to(dependent: Dependent, leaf: Node, module: FullName) -> bool:
    if (path := leaf.parent) and path.kind == "importpath":
        origin = path.parent.children[0] if path.parent and path.parent.kind == ":" else path
        return origin.children[0].name == dependent.api.package
    meaning = (node := reference(leaf)) and dependent.before.resolve(node, dependent.code)
    return bool(meaning and meaning.name == module)


def of_lost_imports(dependent: Dependent) -> Iterator[Use]:
    names, code = dependent.before, dependent.code
    for name, origin in dependent.api.lost_imports.items():
        through = {found for m in names.modules[name[:-1]] for found in m.imports[name[-1]]}
        sites = [(n, names.resolve(n, code)) for n in names.mentions(code, name[-1:])]
        sites += [(f.entry, m) for f, m in names.imports(code, [names.canonical(name)])]
        for node, meaning in sites:
            if meaning and through & {*meaning.imports}:
                yield Use.at(node, name, f"now has to come from {origin}", is_removed=True)


def of_swapped_packages(dependent: Dependent) -> Iterator[Use]:
    """The old package's functions have no methods for the upstream's types any more."""
    for old, new in _swaps(dependent.api).items():
        places = [each.entry for each in dependent.imports.values() if each.parts[0] == old]
        lines = [each.parent or each for each in places]
        qualified = (leaf.parent for leaf in dependent.code.named(old))
        lines += [each for each in qualified if each and each.dotted[:1] == (old,)]
        for node in lines if places else ():
            yield Use.at(node, (dependent.api.package, old), f"was replaced by {new}")


def _swaps(api: ApiDiff) -> dict[str, str]:
    """Where it takes the same names from a package that is new to it, and has dropped the old."""
    was, now = api.old.borrowed, api.new.borrowed
    return {
        old: new
        for old in was.keys() - now.keys()
        for new in now.keys() - was.keys()
        if len(was[old] & now[new]) >= max(_SAME_NAMES * len(was[old]), 2)
        and not _INTERFACE.fullmatch(new)
    }


def new_homes(upstream: UpstreamDiff, names: Collection[FullName]) -> dict[FullName, str]:
    """The package to which each removed name went, where the upstream's docs or tests show it."""
    api = upstream.api
    moved = [n for n in names if n in api.removed and ".".join(n[1:]) not in upstream.miner.renames]
    paragraphs = upstream.new_paragraphs if moved else []
    named = {each: set(_PACKAGE.findall(each)) - {api.package} for each in paragraphs}
    found = {}
    for name in moved:
        word = re.compile(rf"`(?:\w+\.)*{re.escape(name[-1])}[`(]")
        told = [named[each] for each in named if word.search(each) and _MOVE.search(each)]
        # A package is named by the plural of its type.
        homes = ({f"{name[-1]}s"} & set().union(*named.values())).union(*told)
        homes = homes or _loaded_for(api, name[-1])
        if len(homes) == 1:
            found[name] = homes.pop()
    return found


def _loaded_for(api: ApiDiff, word: str) -> set[str]:
    """The packages that are new to it, and that its tests load where they still call `word`."""
    code, known = api.new.code, api.old.code.files.values()
    leaves = () if word in code.parser.base_names else code.named(word)
    calls = (each for each in leaves if reference(each) is each and call_of(each))
    free = [n for n in calls if not (api.new.names.resolve(n, code) or is_local(word, n))]
    loaded = {using.parts[0] for each in free for using in _usings(code.module_of(each))}
    return {each for each in loaded if not any(each.encode() in data for data in known)}


def of_moved_name(dependent: Dependent, node: Node, meaning: Meaning, home: str) -> Iterator[Use]:
    """One `using` mends all the uses that came by the upstream's export."""
    usings = _usings(dependent.code.module_of(node)) if meaning.is_exported else []
    if meaning.imports and node not in dependent.imports and not node.children:
        return  # its import is listed
    if all(each.parts[0] != home for each in usings):
        lines = [each.entry for each in usings if each.parts[0] == dependent.api.package]
        yield Use.at((lines or [node])[0], meaning.name, f"moved to {home}", is_removed=True)


def _usings(module: Module) -> list[Import]:
    """The outermost first."""
    return [each for one in (*module.hosts, module) for each in one.usings]
