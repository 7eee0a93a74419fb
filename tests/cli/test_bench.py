import json
import subprocess
import sys

import pytest


def rows(**values):
    return [{"name": name, "value": value, "unit": "ns"} for name, value in values.items()]


@pytest.fixture
def compare(tmp_path):
    results = [rows(ttfp=2.2e9, launch=1500 + at) for at in range(9)]
    results.append(rows(ttfp=5.7e9, launch=1510, added=7))
    runs = [{"commit": {"id": f"c{at}"}, "benches": each} for at, each in enumerate(results)]
    for name, entries in {
        "data.js": {"GPU": runs[:-1]},
        "all.js": {"GPU": runs, "CPU": runs[:2]},
    }.items():
        (tmp_path / name).write_text(f"window.BENCHMARK_DATA = {json.dumps({'entries': entries})}")
    (tmp_path / "new.json").write_text(json.dumps(results[-1]))
    return lambda words: subprocess.run(
        [sys.executable, "-m", "lockstep", "bench", "compare", *words.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )


def test_only_changes_are_listed(compare):
    done = compare("new.json --history data.js")
    assert done.returncode == 0
    assert done.stdout.splitlines() == [
        "slower  ttfp  2.2 s -> 5.7 s  2.59x  against 9 runs that vary by 0.0%",
        "",
        "3 benchmarks: 1 slower, 1 unknown, 1 same.",
        "  1 unknown, added: there is no earlier result",
        "--all shows every row.",
    ]


def test_the_full_table_and_failing(compare):
    done = compare("new.json --baseline data.js --all --fail-on-slower")
    assert done.returncode == 1
    assert [line.split()[:2] for line in done.stdout.splitlines()[:3]] == [
        ["slower", "ttfp"],
        ["unknown", "added"],
        ["same", "launch"],
    ]


def test_a_slow_run_is_one_line_and_fails(compare, tmp_path):
    results = [rows(**{f"r{n}": value for n in range(20)}) for value in [100] * 9 + [150]]
    runs = [{"commit": {"id": f"c{at}"}, "benches": each} for at, each in enumerate(results)]
    (tmp_path / "slow.js").write_text(
        f"window.BENCHMARK_DATA = {json.dumps({'entries': {'GPU': runs}})}"
    )
    done = compare("slow.js --history slow.js --fail-on-slower")
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "slower  the whole run  100 % -> 150 %  1.50x  against 9 runs that vary by 0.0%",
        "",
        "Most rows moved together. Run again to tell the code from the machine.",
        "20 benchmarks: 20 unknown.",
        "  20 unknown, it moved with the whole run",
        "--all shows every row.",
    ]


def test_a_run_is_not_its_own_history(compare):
    output = json.loads(compare("all.js --history all.js --suite GPU --json").stdout)
    assert output["schema"] == 1
    verdicts = {each["name"]: each["verdict"] for each in output["benchmarks"]}
    assert verdicts == {"ttfp": "slower", "launch": "same", "added": "unknown"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("new.json", "Give one of --history and --baseline."),
        ("new.json --history absent.js", "absent.js: No such file"),
        ("new.json --history all.js --suite gpu", "Did you mean GPU?"),
    ],
)
def test_bad_input(compare, words, message):
    done = compare(words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
