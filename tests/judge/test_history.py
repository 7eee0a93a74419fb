import random
from collections import Counter

import pytest

from lockstep.errors import BadInput
from lockstep.job.benchmarks.formats import BenchmarkRow, BenchmarkRun, Parameters, read
from lockstep.judge.history import compare_history

TRIALS = 100


def run(*rows):
    return BenchmarkRun({row.name: row for row in rows})


def judge(past, new):
    """Each is a row, or a value in ms."""
    *runs, last = (
        run(x if isinstance(x, BenchmarkRow) else BenchmarkRow("a", x, "ms")) for x in [*past, new]
    )
    return compare_history({"suite": runs}, {"": [last]})[0]


# Each gives the true value of run `at`; run 40 is the one that is judged.
SHAPES = {
    "steady": lambda rng, at: 1,
    "wide": lambda rng, at: rng.lognormvariate(0, 0.15),
    "outliers": lambda rng, at: 5 if at in (17, 33) else 1,
    "two modes": lambda rng, at: rng.choice((1, 1.6)),
    "rare mode": lambda rng, at: 1.6 if at % 8 == 0 else 1,
    "shift up": lambda rng, at: 1 if at < 35 else 2,
    "shift down": lambda rng, at: 2 if at < 35 else 1,
    "two shifts": lambda rng, at: 3 if at < 20 else 1 if at < 30 else 2,
    "drift": lambda rng, at: 1.01**at,
}


def tally(shape, ratio, trials=TRIALS):
    rng = random.Random(shape)
    verdicts = Counter()
    for _ in range(trials):
        *past, new = (SHAPES[shape](rng, at) * rng.lognormvariate(0, 0.02) for at in range(41))
        verdicts[judge(past, new * ratio).verdict] += 1
    return verdicts


@pytest.mark.parametrize("shape", SHAPES)
def test_more_of_the_same_is_rarely_a_change(shape):
    verdicts = tally(shape, 1)
    assert verdicts["slower"] + verdicts["faster"] <= 0.02 * TRIALS
    assert verdicts["same"] >= 0.9 * TRIALS


@pytest.mark.parametrize("shape", SHAPES)
def test_a_step_is_found_in_either_direction(shape):
    step = 3 if shape == "wide" or "mode" in shape else 1.4
    assert tally(shape, step)["slower"] >= 0.95 * TRIALS
    assert tally(shape, 1 / step)["faster"] >= 0.95 * TRIALS


def test_a_small_step_counts_only_where_the_history_is_very_steady():
    assert judge([100, 101, 99] * 5, 115).verdict == "slower"
    assert judge([100, 104, 96] * 5, 115).verdict == "unknown"
    assert judge([100, 112, 90] * 5, 115).verdict == "same"


def test_a_value_clear_of_both_modes_is_a_change():
    past = [100, 101, 160, 162, 99] * 6
    assert [judge(past, new).verdict for new in (161, 210, 75)] == ["same", "slower", "faster"]


def test_a_step_is_reported_once():
    verdicts = [judge([100] * 20 + [200] * since, 200).verdict for since in range(5)]
    assert verdicts == ["slower", "unknown", "unknown", "same", "same"]


def test_losing_a_recent_gain_is_slower():
    result = judge([200] * 20 + [100] * 4, 200)
    assert (result.verdict, result.ratio) == ("slower", 2)


def test_an_outlier_in_the_last_run_is_not_the_level():
    assert judge([100] * 20 + [400], 100).verdict == "same"
    assert judge([100] * 20 + [400], 150).verdict == "slower"


def test_too_little_history():
    assert [judge([1] * runs, 9).verdict for runs in (0, 4, 5)] == ["unknown", "unknown", "slower"]


def test_units_are_converted_where_they_can_be():
    past = [BenchmarkRow("a", 2e6, "ns")] * 5 + [2] * 5
    assert judge(past, BenchmarkRow("a", 0.002, "s")).verdict == "same"
    assert judge(past, BenchmarkRow("a", 4000, "us")).ratio == pytest.approx(2)
    assert judge(past, BenchmarkRow("a", 2, "ops/s")).reason == "the unit changed from ms"


@pytest.mark.parametrize(
    ("unit", "stated", "verdict"),
    [("points", True, "slower"), ("GB/s", None, "slower"), ("errors/s", False, "faster")],
)
def test_which_way_is_better(unit, stated, verdict):
    assert (
        judge([BenchmarkRow("a", 10, unit, stated)] * 9, BenchmarkRow("a", 5, unit)).verdict
        == verdict
    )


def test_counts_that_are_zero():
    assert [judge([0] * 9, new).verdict for new in (0, 1)] == ["same", "slower"]
    assert judge([3] * 9, 0).verdict == "faster"


def test_after_a_harness_change_rows_are_unknown_until_they_settle():
    old, new = (
        BenchmarkRow("a", 4 / evals, "ms", parameters=Parameters(evals=evals)) for evals in (1, 2)
    )
    verdicts = [judge([old] * 20 + [new] * since, new).verdict for since in range(4)]
    assert verdicts == ["unknown", "unknown", "unknown", "same"]


def test_added_and_removed_rows():
    kept, gone, added = (BenchmarkRow(name, 1, "ms") for name in ("kept", "gone", "added"))
    history = {"cpu": [run(kept, gone)] * 9, "gpu": [run(BenchmarkRow("other", 1, "ms"))]}
    results = compare_history(history, {"": [run(kept, added)]})
    assert [(each.name, each.verdict, each.reason.split(":")[0]) for each in results] == [
        ("kept", "same", "within 10%"),
        ("added", "unknown", "added"),
        ("gone", "unknown", "removed"),
    ]


def test_suites_that_share_a_name_are_never_mixed():
    slow, fast = run(BenchmarkRow("a", 9, "ms")), run(BenchmarkRow("a", 1, "ms"))
    history = {"cpu": [slow] * 9, "gpu": [fast] * 9}
    results = compare_history(history, {"cpu": [slow], "gpu": [slow]})
    assert {each.name: each.verdict for each in results} == {"cpu: a": "same", "gpu: a": "slower"}
    with pytest.raises(BadInput, match="--suite"):
        compare_history(history, {"": [slow]})


@pytest.mark.parametrize(
    ("project", "commit", "changed"),
    [
        ("AMDGPU", "48774a69", {"latency/ttfp"}),
        ("AMDGPU", "c3e9e197", set()),  # only `evals` changed
        ("CUDA", "6221589f", {"array/broadcast", "array/permutedims/3d", "array/permutedims/4d"}),
    ],
)
def test_known_events(shared, project, commit, changed):
    history = read(shared / f"benchmarks/{project}.data.js.gz")
    new = {name: [x for x in runs if x.stamp.startswith(commit)] for name, runs in history.items()}
    assert {each.name for each in compare_history(history, new) if each.changed} == changed


def whole_runs(factors, last=None, rows=30, noise=0.02, unit="ms"):
    """Judges the last of runs whose rows all take these factors; `last` has more, by row."""
    rng = random.Random(1)

    def one(factor, own):
        costs = (factor * own.get(n, 1) * rng.lognormvariate(0, noise) for n in range(rows))
        values = (each if unit == "ms" else 1 / each for each in costs)
        return run(*(BenchmarkRow(f"r{n}", each * (n + 1), unit) for n, each in enumerate(values)))

    past = [one(each, {}) for each in factors[:-1]]
    return compare_history({"suite": past}, {"": [one(factors[-1], last or {})]})


def changes(comparisons):
    return {each.name: each.verdict for each in comparisons if each.changed}


@pytest.mark.parametrize("unit", ["ms", "GB/s"])
@pytest.mark.parametrize(("factor", "verdict"), [(1.5, "slower"), (1 / 1.5, "faster")])
def test_rows_that_move_together_are_one_change(factor, verdict, unit):
    *rows, whole = whole_runs([1] * 20 + [factor], unit=unit)
    assert changes([*rows, whole]) == {"the whole run": verdict}
    assert whole.ratio == pytest.approx(factor, rel=0.02)
    assert whole.moved == tuple(each.name for each in rows)
    assert {(e.verdict, e.reason) for e in rows} == {("unknown", "it moved with the whole run")}


def test_a_slowdown_of_everything_is_reported_once():
    reported = [changes(whole_runs([1] * 20 + [1.5] * runs)) for runs in range(1, 6)]
    assert reported == [{"the whole run": "slower"}, {}, {}, {}, {}]


def test_a_slow_run_long_ago_does_not_hide_the_next():
    assert changes(whole_runs([1] * 10 + [1.5] + [1] * 10 + [1.5])) == {"the whole run": "slower"}


def test_a_slowdown_of_everything_is_seen_below_the_noise_of_each_row():
    assert changes(whole_runs([1] * 20 + [1.2], rows=200, noise=0.07))["the whole run"] == "slower"


def test_a_row_that_leaves_the_others_is_named_too():
    found = changes(whole_runs([1] * 20 + [1.5], {3: 2, 4: 1 / 3}))
    assert found == {"the whole run": "slower", "r3": "slower", "r4": "faster"}


def test_a_minority_or_a_handful_of_rows_is_not_the_run():
    minority = changes(whole_runs([1] * 21, dict.fromkeys(range(12), 1.5)))
    assert minority == {f"r{n}": "slower" for n in range(12)}
    assert changes(whole_runs([1] * 20 + [1.5], rows=9)) == {f"r{n}": "slower" for n in range(9)}
