"""Benchmark comparisons on a terminal: real changes first, the rest on request."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median

import click

from lockstep.english import count
from lockstep.job.benchmarks import units
from lockstep.judge.benchmarks import Comparison, RunComparison
from lockstep.render.terminal import dim, table

_COLOURS = {"slower": "red", "faster": "green", "unknown": "yellow", "same": None}


def terminal(comparisons: Sequence[Comparison], *, full: bool = False) -> str:
    shown = [each for each in ranked(comparisons) if full or each.changed]
    lines = [*table([_cells(each) for each in shown]), ""] if shown else []
    rows = [each for each in comparisons if not isinstance(each, RunComparison)]
    if any(each.changed and isinstance(each, RunComparison) for each in comparisons):
        lines.append("Most rows moved together. Run again to tell the code from the machine.")
    lines.append(summary(rows))
    if not full:
        unknown = Counter(each.reason for each in rows if each.verdict == "unknown")
        lines += [f"  {number:,} unknown, {reason}" for reason, number in unknown.most_common(5)]
    if len(shown) < len(comparisons):
        lines.append(dim("--all shows every row."))
    return "\n".join(lines)


def summary(comparisons: Sequence[Comparison]) -> str:
    verdicts = Counter[str](each.verdict for each in comparisons)
    parts = [f"{verdicts[verdict]:,} {verdict}" for verdict in _COLOURS if verdicts[verdict]]
    return f"{count(len(comparisons), 'benchmark')}: {', '.join(parts)}."


def ranked(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """Slower, faster, unknown, same; within each a whole run, then the largest move."""

    def rank(each: Comparison) -> tuple[int, bool, float, str]:
        unmeasured = math.inf if each.changed else 0
        size = abs(math.log(each.ratio)) if each.ratio else unmeasured
        return (
            list(_COLOURS).index(each.verdict),
            not isinstance(each, RunComparison),
            -size,
            each.name,
        )

    return sorted(comparisons, key=rank)


def values(comparison: Comparison) -> tuple[str, str]:
    """The old and the new value that the ratio compares, for people; "-" for a missing one."""
    old, new = (median(side) if side else None for side in (comparison.before, comparison.after))
    if new and comparison.ratio:
        old = new / comparison.ratio  # the latest level of a history, not its median
    return quantity(old, comparison.unit), quantity(new, comparison.unit)


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    if value and (seconds := units.factor(unit, "s")):
        value, unit = value * seconds, "s"
        for smaller in ("ms", "µs", "ns"):
            if value < 0.9995:
                value, unit = value * 1000, smaller
    return f"{value:,.0f} {unit}" if 999.5 <= value < 1e15 else f"{value:.3g} {unit}"


def _cells(each: Comparison) -> list[str]:
    return [
        click.style(each.verdict, fg=_COLOURS[each.verdict]),
        each.name,
        " -> ".join(values(each)),
        "" if each.ratio is None else f"{each.ratio:.2f}x",
        dim(each.reason),
    ]
