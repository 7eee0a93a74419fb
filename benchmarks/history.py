"""Replays real histories, each run judged only on those before it, beside a fixed threshold.

Each history is judged with the shipped margins, and with those that do best on the other histories.
`LOCKSTEP_HISTORIES` names a folder with more files like `NAME.data.js`.
"""

import os
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path
from statistics import median
from unittest import mock

from benchmarks.harness import SHARED, Figure
from lockstep.job.benchmarks.formats import read
from lockstep.judge import history
from lockstep.judge.benchmarks import RunComparison

MARGINS = {
    "NOISE_MARGIN": (2, 2.5, 3, 4),
    "STEADY_MARGIN": (6, 12),
    "CLEAR_CHANGE": (1.25, 1.3),
}
TARGET = 0.1  # of the threshold's false alarms, and of the lasting steps
THRESHOLD = 1.25


def labelled_runs(path):
    """Each run, with its suite and earlier runs, and what is true of each row that can tell."""
    for suite, runs in read(path).items():
        for index, run in enumerate(runs):
            truths = {}
            for name, row in run.rows.items():
                before, after = (
                    [other.rows[name].value for other in part if name in other.rows]
                    for part in (runs[:index], runs[index + 1 :])
                )
                if len(before) >= 10 and len(after) >= 5:
                    before, after = before[-5:], after[:5]
                    truths[name] = Counter(
                        calm=median(after) < 1.1 * median(before),
                        step=min(row.value, *after) > 1.25 * max(before),
                        over_threshold=row.value > THRESHOLD * before[-1],
                    )
            if truths:
                yield {suite: runs[:index]}, {suite: [run]}, truths


def score(runs):
    """An alarm about a whole run is one alarm, which is false if most rows are calm."""
    total = Counter()
    for earlier, new, truths in runs:
        slower = [e for e in history.compare_history(earlier, new) if e.verdict == "slower"]
        total["alarms"] += len(slower)
        named = {each.name for each in slower}
        whole = [each for each in slower if isinstance(each, RunComparison)]
        within = {name for each in whole for name in each.moved}
        total["false"] += len(whole) * (median(e["calm"] for e in truths.values()) > 0)
        for name, truth in truths.items():
            total["false"] += truth["calm"] and name in named
            total["threshold's"] += truth["calm"] and truth["over_threshold"]
            total["steps"] += truth["step"]
            total["missed"] += truth["step"] and name not in named | within
    return total


def scores_by_margins(histories):
    def with_margins(values):
        return mock.patch.multiple(history, **dict(zip(MARGINS, values, strict=True)))

    grid = list(product(*MARGINS.values()))
    scores = {values: {name: Counter() for name in histories} for values in grid}
    for name, run in ((name, run) for name, runs in histories.items() for run in runs):
        with with_margins(grid[0]):
            narrowest = score([run])
        for values in grid:
            with with_margins(values):
                # Where the narrowest margins raise no alarm, no others do.
                scores[values][name] += score([run]) if narrowest["alarms"] else narrowest
    return scores


def rates(total):
    return total["false"] / max(total["threshold's"], 1), total["missed"] / max(total["steps"], 1)


def in_words(total):
    theirs = total["threshold's"]
    alarms = f"{total['false']} false alarms, the threshold {theirs}"
    return f"{alarms}; {total['missed']} of {total['steps']} steps missed"


def figures(title, totals):
    for name, total in totals.items():
        print(f"       {name}: {in_words(total)}")
    total = sum(totals.values(), Counter())
    false, missed = rates(total)
    yield Figure(f"{title}, false alarms over the threshold's", false, TARGET, in_words(total))
    yield Figure(f"{title}, lasting steps missed", missed, TARGET, f"{len(totals)} histories")


def measure():
    folders = [SHARED / "benchmarks", *filter(None, [os.environ.get("LOCKSTEP_HISTORIES")])]
    paths = sorted(path for folder in folders for path in Path(folder).glob("*.data.js*"))
    if len(paths) < 2:
        print(f"SKIPPED: the replay needs the histories in {folders[0]}")
        return
    histories = {path.name.partition(".")[0]: list(labelled_runs(path)) for path in paths}
    # No margin bears on the levels, which take most of the time.
    with mock.patch.object(history, "_levels", cache(history._levels)):
        yield from figures("shipped margins", {n: score(runs) for n, runs in histories.items()})
        scores = scores_by_margins(histories)

    def best_without(left_out):
        def harm(values):
            """A missed step is worse than any number of false alarms within the target."""
            others = (each for name, each in scores[values].items() if name != left_out)
            false, missed = rates(sum(others, Counter()))
            return false > TARGET, missed, false

        return min(scores, key=harm)

    chosen = {name: best_without(name) for name in histories}
    yield from figures("each left out", {f"{n} with {v}": scores[v][n] for n, v in chosen.items()})
