import random
from collections import Counter

import pytest

from lockstep.job.benchmarks.formats import BenchmarkRow, Parameters
from lockstep.job.benchmarks.timing import Timing
from lockstep.judge.benchmarks import Comparison, compare_runs, compare_timings


def compare(baseline, candidate, **rest):
    timing = Timing(name="a", unit="ns", baseline=baseline, candidate=candidate, **rest)
    return compare_timings([timing])[0]


def steady(rng):
    return rng.lognormvariate(0, 0.03)


def wide(rng):
    return rng.lognormvariate(0, 0.2)


def two_modes(rng):
    return steady(rng) * rng.choice((1, 1.6))


def outliers(rng):
    return steady(rng) * (4 if rng.random() < 0.03 else 1)


def tally(noise, samples, ratio):
    rng = random.Random(1)
    return Counter(
        compare(*([by * noise(rng) for _ in range(samples)] for by in (1, ratio))).verdict
        for _ in range(500)
    )


@pytest.mark.parametrize("samples", [5, 40])
@pytest.mark.parametrize("noise", [steady, wide, two_modes, outliers])
def test_noise_is_rarely_a_change(noise, samples):
    verdicts = tally(noise, samples, 1)
    assert verdicts["slower"] + verdicts["faster"] <= 3


@pytest.mark.parametrize("samples", [5, 40])
@pytest.mark.parametrize(
    ("noise", "ratio"), [(steady, 1.2), (wide, 3), (two_modes, 3), (outliers, 1.3)]
)
def test_a_slowdown_is_mostly_found_and_never_the_same(noise, ratio, samples):
    verdicts = tally(noise, samples, ratio)
    assert verdicts["slower"] >= 400
    assert verdicts["same"] + verdicts["faster"] == 0


def test_many_samples_see_through_a_wide_spread():
    assert tally(wide, 40, 1.7)["slower"] >= 450


def test_less_of_a_good_thing_is_slower():
    result = compare([10] * 3, [5] * 3, bigger_is_better=True)
    assert (result.verdict, result.ratio) == ("slower", 0.5)
    assert compare([10] * 3, [5] * 3).verdict == "faster"


def test_a_rise_from_zero_has_no_ratio_and_survives_json():
    result = compare([0] * 3, [2] * 3)
    assert (result.verdict, result.ratio) == ("slower", None)
    assert Comparison.model_validate_json(result.model_dump_json()) == result
    assert compare([0], [0]).verdict == "same"


@pytest.mark.parametrize(
    ("old", "was", "new", "now", "verdict"),
    [
        (100_000, {"evals": 1}, 50_000, {"evals": 4}, "unknown"),  # no tuner would choose 4
        (1_800, {"evals": 1}, 2_700, {"evals": 4}, "unknown"),
        (100_000, {"evals": 4}, 900_000, {"evals": 1}, "slower"),  # more than evals can do
        (500, {"evals": 190}, 1_000, {"evals": 10}, "slower"),  # the tuner followed
        (6_000, {"evals": 5}, 15_000, {"evals": 1}, "slower"),
        (500, {"evals": 190}, 1_000, {"evals": 10, "evals_set": True}, "unknown"),
        (500, {"gcsample": False}, 1_000, {"gcsample": True}, "unknown"),
        (500, {"gcsample": False}, 510, {"gcsample": True}, "same"),
    ],
)
def test_harness_parameters(old, was, new, now, verdict):
    parameters = {
        "baseline_parameters": Parameters(**was),
        "candidate_parameters": Parameters(**now),
    }
    assert compare([old] * 3, [new] * 3, **parameters).verdict == verdict


@pytest.mark.parametrize(
    ("new", "unit", "spread", "verdict"),
    [
        (105, "ms", None, "same"),
        (130, "ms", None, "unknown"),
        (130, "ms", 2, "slower"),
        (160, "ms", 40, "same"),
        (0.2, "s", None, "slower"),
        (200, "MB", None, "unknown"),
    ],
)
def test_one_run_against_one(new, unit, spread, verdict):
    baseline = {"a": BenchmarkRow("a", 100, "ms", spread=spread)}
    [result] = compare_runs(baseline, {"a": BenchmarkRow("a", new, unit, spread=spread)})
    assert result.verdict == verdict
