"""How to write one of the upstream's names at a place in a dependent, and the imports it takes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from lockstep.adapt.syntax.code import Code, FullName, Import
from lockstep.adapt.syntax.layout import Edit, joined, refill, with_comments
from lockstep.adapt.syntax.names import Meaning, Names
from lockstep.adapt.syntax.scopes import is_local
from lockstep.adapt.syntax.tree import Node

ALWAYS_IN_SCOPE = ("Base", "Core")


class Unfit(Exception):
    """A rule matched, but what it would write is not sure to be right."""


class Speller:
    def __init__(self, code: Code, before: Names, after: Names) -> None:
        self._code, self._before, self._after = code, before, after
        self._added: dict[Import, dict[str, None]] = defaultdict(dict)
        self._removed: set[Import] = set()
        self._passed_on: dict[Import, dict[str, None]] = defaultdict(dict)

    def spell(self, target: FullName, site: Node, *, is_head: bool, extends: bool) -> str:
        """`site` is where the dependent named the upstream. A head takes the place of that name,
        and so is written in the same way where it can be."""
        name, module = target[-1], self._code.module_of(site)
        imports = (self._before.resolve(site, self._code) or Meaning(())).imports
        qualifier = site.dotted[:-1]
        if not (qualifier and is_head) and not is_local(name, site):
            found = self._after.lookup(module, name)
            if self._is(found, target) and not (extends and found and found.is_exported):
                return name
            if not qualifier and self.import_beside(imports, target):
                return name
        if outer := self._before.resolve(site.children[0], self._code) if qualifier else None:
            if target[: len(outer.name)] == outer.name:
                return _written(*qualifier, *target[len(outer.name) :])
            found = self._after.find(outer.name, name)
            if self._is(found, target) or self.import_beside(imports, target):
                return _written(*qualifier, name)
        for depth in range(len(target) - 1, 0, -1):
            for word in (target[depth - 1], *module.imports):
                found = self._after.lookup(module, word)
                if self._is(found, target[:depth]) and not is_local(word, site):
                    return _written(word, *target[depth:])
        if outer and self._is(self._after.find(outer.name, target[0]), target[:1]):
            return _written(*qualifier, *target)
        if target[0] in ALWAYS_IN_SCOPE:
            return _written(*target)
        if self.import_beside(imports, target[:1]):
            return _written(*qualifier, *target)
        raise Unfit(f"{_written(*target)} is not in scope here")

    def _is(self, meaning: Meaning | None, target: FullName) -> bool:
        return meaning is not None and meaning.name == self._after.canonical(target)

    def import_beside(self, imports: Sequence[Import], target: FullName, alias: str = "") -> bool:
        """Adds `target` to the list that holds the first of `imports`, if it can go there."""
        if not imports:
            return False
        found, name = imports[0], target[-1]
        taken = None if alias else self._after.lookup(found.module, name)
        if self._is(taken, target) and taken and not taken.is_exported:
            return True
        if taken and not self._is(taken, target) and taken.imports[:1] != (found,):
            return False
        origin = self._before.imported(found, found.parts[:-1]).name
        if len(target) > len(origin) and target[: len(origin)] == origin:
            entry = _written(*target[len(origin) :])
        elif (
            target == origin
            or self._is(self._after.find(origin, name), target)
            or self.import_beside(imports[1:], target)
        ):
            entry = name
        else:
            return False
        prefix = found.path.text[: found.path.children[-1].start - found.path.start].decode()
        entry = prefix.rstrip(".") if prefix and target == origin else prefix + entry
        self._added[found][f"{entry} as {alias}" if alias else entry] = None
        return True

    def keep_exported(self, name: FullName, site: Node) -> Node | None:
        """Where the dependent exports a name that `using Up` no longer brings, it imports that by
        name, which serves `site` too. Returns the `Up` of that line."""
        here = self._code.module_of(site)
        seen = {here.name, *(host.name for host in here.hosts)}
        seen |= {self._used(found) for each in (here, *here.hosts) for found in each.usings}
        for module in self._code.modules:
            if module.name in seen and name[-1] in module.exports:
                for found in (each for each in module.usings if self._used(each) == name[:-1]):
                    self._passed_on[found][name[-1]] = None
                    return found.entry
        return None

    def _used(self, found: Import) -> FullName:
        return self._before.imported(found, found.parts).name

    def remove(self, found: Import) -> None:
        self._removed.add(found)

    def edits(self) -> Iterator[tuple[str, Edit]]:
        for found, names in self._passed_on.items():
            line, data = found.entry.parent, found.entry.source.data
            assert line
            end = line.end + len(re.split(rb"\r?\n", data[line.end :], maxsplit=1)[0])
            indent = re.findall(rb"^[ \t]*", data[data.rfind(b"\n", 0, line.start) + 1 :])[0]
            newline = b"\r\n" if data[end : end + 1] == b"\r" else b"\n"
            text = b"using %s: %s" % (found.entry.text, ", ".join(names).encode())
            yield line.source.path, Edit(end, end, newline + indent + text)
        lists: dict[Node, dict[Node, Import]] = defaultdict(dict)
        for found in (*self._added, *self._removed):
            assert found.entry.parent
            lists[found.entry.parent][found.entry] = found
        for holder, changed in lists.items():
            entries, new = holder.children[holder.kind == ":" :], []
            for entry in entries:
                if changed.get(entry) not in self._removed:
                    new.append(entry.text)
                if entry in changed:
                    new += [text.encode() for text in self._added.get(changed[entry], ())]
            # A list may not be empty, and every module has its own name.
            new = list(dict.fromkeys(new)) or [changed[entries[0]].parts[-2].encode()]
            data = holder.source.data
            gaps = [data[a.end : b.start] for a, b in pairwise(entries)]
            text = joined(new, refill([entry.text for entry in entries], gaps, new))
            text = with_comments(data[holder.start : entries[0].start] + text, holder)
            yield holder.source.path, Edit(holder.start, holder.end, text)


def _written(*parts: str) -> str:
    *modules, name = parts
    is_operator = modules and not (name[0].isidentifier() or name[0] == "@")
    return ".".join([*modules, f":({name})" if is_operator else name])
