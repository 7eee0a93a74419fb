"""Registries written straight from a table of versions, with no repositories behind them."""

import json
import random

from lockstep.julia.compat import ANY, Compat
from lockstep.julia.registry.registries import Registries
from lockstep.julia.release import Release, Requirement
from lockstep.julia.version import LARGEST_PART, Version, dotted
from tests.support.world import uuid_of, write


def need(name, compat=None):
    """A name that ends in `?` is weak."""
    bare = name.rstrip("?")
    return Requirement(bare, uuid_of(bare), Compat.parse(compat) if compat else ANY, "?" in name)


def release(title, needs=None):
    """`release("App 1.0", {"Core": "1", "Plots?": "2", "julia": "1.10"})`. `1.0!` is yanked."""
    name, version = title.split()
    needs = dict(needs or {})
    julia = need("julia", needs.pop("julia", None)).compat
    requires = tuple(need(*each) for each in needs.items())
    version, yanked = Version.parse(version.rstrip("!")), "!" in version
    return Release(name, uuid_of(name), version, requires, julia, "0" * 40, yanked)


def releases(table):
    return [release(*row) for row in table.items()]


def write_registry(folder, listed, name="Toy"):
    index = f'name = "{name}"\nuuid = "{uuid_of(name)}"\n\n[packages]\n'
    files = {}

    def add(path, section, entries):
        lines = [
            f"[{json.dumps(section)}]",
            *(f"{k} = {json.dumps(v)}" for k, v in entries.items()),
        ]
        files[path] = files.get(path, "") + "\n".join(lines) + "\n\n"

    seen = set()
    for each in listed:
        at = f"{each.name[0]}/{each.name}"
        if f"{at}/Package.toml" not in files:
            index += f'{each.uuid} = {{ name = "{each.name}", path = "{at}" }}\n'
            about = f'name = "{each.name}"\nuuid = "{each.uuid}"\nrepo = "/nowhere/{each.name}"\n'
            files[f"{at}/Package.toml"] = about
        entry = {"git-tree-sha1": each.tree} | ({"yanked": True} if each.yanked else {})
        add(f"{at}/Versions.toml", str(each.version), entry)
        if (at, span := dotted(each.version.triple)) not in seen:  # builds share their needs
            seen.add((at, span))
            for prefix, weak in ("", False), ("Weak", True):
                needs = [need for need in each.requires if need.weak == weak]
                bounds = {need.name: _ranges(need.compat) for need in needs}
                bounds |= {} if weak else {"julia": _ranges(each.julia)}
                add(f"{at}/{prefix}Deps.toml", span, {need.name: need.uuid for need in needs})
                add(f"{at}/{prefix}Compat.toml", span, bounds)
    write(folder, files | {"Registry.toml": index})
    return folder


def registry(folder, table):
    return Registries.open([write_registry(folder, releases(table))])


def random_question(seed, prefix="P"):
    """Few enough packages to try every combination: their releases, and what is asked for."""
    dice = random.Random(seed)
    names = [f"{prefix}{letter}" for letter in "abcde"]
    versions = ["0.1.0", "1.0.0", "1.1.0", "2.0.0", "3.0.0"]
    bounds = [None, "1", "2", "3", "0.1, 2", "1.1, 3", "~1.0", "1 - 2", "2 - 3", ">=1.1", "<2"]
    table = {}
    for at, name in enumerate(names):
        for version in dice.sample(versions, dice.randint(2, 4)):
            needs = {
                other + "?" * (dice.random() < 0.25): dice.choice(bounds)
                for index, other in enumerate(names)
                if index != at and dice.random() < (0.45 if index > at else 0.08)
            }
            if dice.random() < 0.15:
                needs[dice.choice(["julia", "LinearAlgebra"])] = dice.choice(["~1.10", "1.11"])
            table[f"{name} {version}" + "!" * (dice.random() < 0.08)] = needs
    asked = [names[0], *dice.sample(names[1:], dice.randint(0, 2))]
    return releases(table), [need(name, dice.choice([None] * 9 + bounds)) for name in asked]


def _ranges(compat):
    return [
        f"{dotted(low)}-{dotted([part for part in high if part != LARGEST_PART]) or '*'}"
        for low, high in compat.ranges
    ]
