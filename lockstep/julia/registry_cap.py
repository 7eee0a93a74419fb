"""Keeping a bad release away from versions that are registered already."""

from collections.abc import Iterator
from itertools import groupby

import tomlkit

from lockstep.julia.compat import ANY, Compat
from lockstep.julia.package import Package
from lockstep.julia.release import Release
from lockstep.julia.version import LARGEST_PART, Version, dotted


def capped(text: str, package: Package, dependency: str, first_bad: Version, *, weak: bool) -> str:
    """`text` is the package's Compat.toml, or its WeakCompat.toml. A version that needs the bad
    release is left alone, since a cap would only make it impossible to install."""
    table, below = tomlkit.parse(text), Compat.parse(f"<{first_bad.plain}")
    dash = " - " if " - " in text else "-"
    bounded = Compat([])
    for span, section in table.items():
        if dependency in section:
            bounded |= Compat.from_registry(span)
            old = Compat.from_registry(section[dependency].unwrap())
            if first_bad in old and old & below:
                section[dependency] = _spelled(old & below, dash)

    def lacks_a_bound(release: Release) -> bool:
        needs = {(each.name, each.weak) for each in release.requires}
        return (dependency, weak) in needs and release.version not in bounded

    # Pkg refuses two sections that speak of one dependency for the same version.
    for lacking, run in groupby(package.releases, lacks_a_bound):
        if lacking:
            versions = [str(each.version.plain) for each in run]
            span = dash.join(dict.fromkeys([versions[0], versions[-1]]))
            table.setdefault(span, tomlkit.table())[dependency] = _spelled(ANY & below, dash)
    return tomlkit.dumps(table)


def _spelled(compat: Compat, dash: str) -> str | list[str]:
    ranges = list(_ranges(compat, dash))
    return ranges[0] if len(ranges) == 1 else ranges


def _ranges(compat: Compat, dash: str) -> Iterator[str]:
    for low, high in compat.ranges:
        ceiling = tuple(part for part in high if part != LARGEST_PART)
        yield dash.join(dict.fromkeys([dotted(low), dotted(ceiling)]))
