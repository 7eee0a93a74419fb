import json

import pytest

from lockstep.errors import BadInput
from lockstep.job.benchmarks.timing import Timing, run_both
from lockstep.judge.benchmarks import compare_timings


class Script:
    """Reports each side's next value, in ms unless it has a unit. None is a failed run."""

    def __init__(self, **values):
        self.values, self.order = values, ""

    def __call__(self, side, path):
        self.order += side[0]
        value = self.values[side].pop(0)
        if value is not None:
            number, unit = value if isinstance(value, tuple) else (value, "ms")
            rows = [{"name": name, "value": number, "unit": unit} for name in ("launch", side)]
            path.write_text(json.dumps(rows))
        return value is not None


def verdicts(script, folder):
    return {each.name: each.verdict for each in compare_timings(run_both(script, folder))}


def test_a_quiet_suite_runs_once_and_rows_of_one_side_are_unknown(tmp_path):
    script = Script(baseline=[10], candidate=[(0.0102, "s")])
    expected = {"launch": "same", "baseline": "unknown", "candidate": "unknown"}
    assert verdicts(script, tmp_path / "new") == expected
    assert script.order == "bc"


def test_a_fluke_is_run_again_until_it_is_gone(tmp_path):
    script = Script(baseline=[10, 10, 10], candidate=[30, 10, 10])
    assert verdicts(script, tmp_path)["launch"] == "same"
    assert script.order == "bccbbc"


def test_a_real_change_is_confirmed_on_both_sides(tmp_path):
    script = Script(baseline=[10, 11, 10, 9, 10], candidate=[20, 21, 19, 50, 20])
    assert verdicts(script, tmp_path)["launch"] == "slower"
    assert script.order == "bccbbccbbc"


def test_a_change_whose_rerun_fails_is_not_reported(tmp_path):
    assert (
        verdicts(Script(baseline=[10, 10], candidate=[30, None]), tmp_path)["launch"] == "unknown"
    )


def test_the_candidate_runs_even_where_the_baseline_fails(tmp_path):
    timings = run_both(Script(baseline=[None], candidate=[10]), tmp_path)
    assert Timing(name="launch", unit="ms", candidate=(10,)) in timings


def test_results_left_by_an_earlier_job_are_not_read(tmp_path):
    run_both(Script(baseline=[10], candidate=[10]), tmp_path)
    with pytest.raises(BadInput, match=r"no results for the baseline.*LOCKSTEP_BENCHMARKS"):
        run_both(lambda side, path: True, tmp_path)
