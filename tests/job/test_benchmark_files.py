import gzip
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockstep.errors import BadInput
from lockstep.job.benchmarks import formats, units
from lockstep.job.benchmarks.formats import latest, parse, read

PARAMS = {"evals": 4, "evals_set": False, "samples": 10000, "seconds": 5.0, "time_tolerance": 0.05}


def estimate(time):
    return ["TrialEstimate", {"time": time, "allocs": 0, "params": ["Parameters", PARAMS]}]


def group(members):
    return ["BenchmarkGroup", {"data": members, "tags": []}]


def saved(*values):
    return [{"Julia": "1.12.5", "BenchmarkTools": "1.6.0"}, list(values)]


def custom(values):
    extra = f"allocs=0\nparams={json.dumps(PARAMS)}"
    return [{"name": k, "value": v, "unit": "ns", "extra": extra} for k, v in values.items()]


def recorded(values):
    return {"entries": {"Suite": [{"commit": {"id": "a"}, "benches": custom(values)}]}}


def dump(document):
    return json.dumps(document, indent=1, ensure_ascii=False)


FORMATS = {
    "custom": lambda values: dump(custom(values)),
    "data.js": lambda values: f"window.BENCHMARK_DATA = {dump(recorded(values))};\n",
    "saved": lambda values: dump(saved(group({k: estimate(v) for k, v in values.items()}))),
}
each_format = pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
names = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1).map(
    lambda name: unicodedata.normalize("NFC", name)
)


@each_format
@given(values=st.dictionaries(names, st.floats(1e-9, 1e15) | st.integers(0, 10**12), min_size=1))
def test_what_is_written_is_read(write, values):
    rows = latest(parse(write(values), "f"))
    assert {name: row.value for name, row in rows.items()} == values
    assert {(row.unit, row.parameters.evals) for row in rows.values()} == {("ns", 4)}


def places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@pytest.mark.parametrize("valid", [custom({"a": 1}), recorded({"a": 1}), saved(estimate(1))])
@given(data=st.data())
def test_any_damage_is_refused_by_name_or_leaves_usable_rows(valid, data):
    document = json.loads(json.dumps(valid))
    node, key = data.draw(st.sampled_from(list(places(document))))
    node[key] = data.draw(anything)
    try:
        rows = latest(parse(json.dumps(document), "results.json"))
    except BadInput as error:
        assert str(error).startswith("results.json")
    else:
        assert rows
        assert all(0 <= row.value < float("inf") for row in rows.values())


@each_format
@pytest.mark.parametrize(
    "store",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    ],
)
def test_gzip_and_windows_files(tmp_path, write, store):
    path = tmp_path / "résultats 1"
    path.write_bytes(store(write({"größe": 2.5})))
    assert latest(read(path))["größe"].value == 2.5


@each_format
@pytest.mark.parametrize("value", [float("nan"), float("inf"), None, -1, "1,5", True, 10**400])
def test_a_bad_value_names_the_file_and_the_row(write, value):
    with pytest.raises(BadInput, match=r"^new\.json: .*'launch'.* finite number"):
        parse(write({"fine": 1, "launch": value}), "new.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "f is empty"),
        ("[]", "f holds no benchmarks"),
        ('{"entries": {"a": []}}', "f holds no runs"),
        ('window.BENCHMARK_DATA = {\n"entries": oops}', "f:2:12: this is not JSON"),
        ("[" * 100_000, "nested too deeply"),
        ('[{"name": "a", "value": 1}]', "row 1, 'a', has no `unit`"),
        (dump(custom({"a": 1}) * 2), "two rows are named 'a'"),
        (dump(saved(group({"a": ["Parameters", PARAMS]}))), "'a' is a 'Parameters' with no times"),
    ],
    ids=lambda text: text[:20],
)
def test_malformed_files(text, message):
    with pytest.raises(BadInput, match=message):
        parse(text, "f")


def test_gzip_is_bounded_and_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "FILE_BYTES", 2**20)
    path, packed = tmp_path / "data.js.gz", gzip.compress(b" " * 2**21)
    path.write_bytes(packed)
    with pytest.raises(BadInput, match="unpacked, is larger than the limit of 1 MiB"):
        read(path)
    path.write_bytes(packed[:40])
    with pytest.raises(BadInput, match="damaged gzip"):
        read(path)


def test_a_trial_in_a_nested_group_gives_its_median_and_spread():
    trial = ["Trial", {"times": [10, 11, 12, 13, 900]}]
    row = latest(parse(dump(saved(group({"array": group({"copy": trial})}))), "f"))["array/copy"]
    assert (row.value, row.spread) == (12, 1)


@pytest.mark.parametrize(("text", "spread"), [("± 3", 3), ("+/- 3", 3), ("±5%", 10), ("n=3", None)])
def test_ranges(text, spread):
    rows = [{"name": "a", "value": "200", "unit": "ms", "range": text}]
    assert latest(parse(dump(rows), "f"))["a"].spread == spread


@each_format
def test_a_name_is_the_same_however_it_was_typed(write):
    assert list(latest(parse(write({" gro\N{COMBINING DIAERESIS}ße ": 1}), "f"))) == ["größe"]


def test_control_characters_in_a_name_are_spelled_out():
    assert list(latest(parse(json.dumps(custom({"a\x1b[2J\n\ud800": 1})), "f"))) == [
        r"a\x1b[2J\n\ud800"
    ]


@pytest.mark.parametrize(
    ("source", "target", "factor"),
    [
        ("ms", "ns", 1e6),
        ("\N{MICRO SIGN}s", "us", 1),
        ("Seconds", "ms/iter", 1e3),
        ("GB/s", "MB/sec", 1e3),
        ("ops/ms", "ops per second", 1e3),
        ("KiB", "bytes", 1024),
        ("TFLOPS", "GFLOPS", 1e3),
        ("ms", "ops/s", None),
        ("MB", "Mb", None),
    ],
)
def test_units(source, target, factor):
    assert units.factor(source, target) == pytest.approx(factor)
