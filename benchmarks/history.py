"""Replays real histories, each run judged only on those before it, beside a fixed threshold."""

from statistics import median

from benchmarks.harness import SHARED, Figure
from lockstep.job.benchmarks.formats import read
from lockstep.judge.history import compare_history

HISTORIES = [SHARED / f"benchmarks/{name}.data.js.gz" for name in ("AMDGPU", "CUDA")]


def replay(path):
    """For each row with ten earlier runs and five later: those, and whether lockstep flags it."""
    for suite, runs in read(path).items():
        for index, run in enumerate(runs):
            judged = compare_history({suite: runs[:index]}, {suite: [run]})
            slower = {each.name for each in judged if each.verdict == "slower"}
            for name, row in run.rows.items():
                before, after = (
                    [other.rows[name].value for other in part if name in other.rows]
                    for part in (runs[:index], runs[index + 1 :])
                )
                if len(before) >= 10 and len(after) >= 5:
                    yield before[-5:], row.value, after[:5], name in slower


def measure():
    if not all(path.is_file() for path in HISTORIES):
        print(f"SKIPPED: the replay needs the histories in {SHARED / 'benchmarks'}")
        return
    alarms, rule_alarms, steps, caught, rule_caught = 0, 0, 0, 0, 0
    rows = [row for path in HISTORIES for row in replay(path)]
    for before, value, after, flagged in rows:
        rule_flagged = value > 1.25 * before[-1]
        if median(after) < 1.1 * median(before):
            alarms += flagged
            rule_alarms += rule_flagged
        if min(value, *after) > 1.25 * max(before):
            steps += 1
            caught += flagged
            rule_caught += rule_flagged
    rule = "over 1.25 times the previous run"
    yield Figure("false alarms", alarms, 15, f"in {len(rows):,} rows; {rule}: {rule_alarms}")
    yield Figure(
        "lasting steps missed",
        steps - caught,
        0,
        f"caught {caught} of {steps}; {rule}: {rule_caught}",
    )
