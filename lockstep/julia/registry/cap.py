"""Keeping a bad release away from versions that are registered already."""

from itertools import groupby

import tomlkit

from lockstep.julia.compat import Compat
from lockstep.julia.registry.package import Package
from lockstep.julia.release import Release
from lockstep.julia.version import Version, dotted


def capped(text: str, package: Package, dependency: str, first_bad: Version, *, weak: bool) -> str:
    """`text` is the package's Compat.toml, or its WeakCompat.toml. A version that needs the bad
    release is left alone, since a cap would only make it impossible to install."""
    table, below = tomlkit.parse(text), Compat.parse(f"<{first_bad.plain}")
    dash = " - " if " - " in text else "-"
    bounded = Compat([])
    for span, section in table.items():
        if dependency in section:
            bounded |= Compat.from_registry(span)
            entry = section[dependency].unwrap()
            if first_bad in (old := Compat.from_registry(entry)) and old & below:
                section[dependency] = _within(entry, below, dash)

    def lacks_a_bound(release: Release) -> bool:
        needs = {(each.name, each.weak) for each in release.requires}
        return (dependency, weak) in needs and release.version not in bounded

    # Pkg refuses two sections that speak of one dependency for the same version.
    for lacking, run in groupby(package.releases, lacks_a_bound):
        if lacking:
            versions = [str(each.version.plain) for each in run]
            span = dash.join(dict.fromkeys([versions[0], versions[-1]]))
            table.setdefault(span, tomlkit.table())[dependency] = _within("*", below, dash)
    return tomlkit.dumps(table)


def _within(entry: str | list[str], limit: Compat, dash: str) -> str | list[str]:
    """Ranges that are inside the limit keep their spelling."""
    kept = []
    for text in [entry] if isinstance(entry, str) else entry:
        whole = Compat.from_registry(text)
        for each in (whole & limit).ranges:
            cut = dash.join(dict.fromkeys([dotted(each.low), dotted(each.ceiling)]))
            kept.append(text if whole & limit == whole else cut)
    return kept[0] if len(kept) == 1 else kept
