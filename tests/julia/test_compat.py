import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockstep import Compat, Version
from lockstep.julia.compat import Range


@pytest.mark.parametrize(
    ("oracle", "parse"), [("compat_specs", Compat.parse), ("registry_ranges", Compat.from_registry)]
)
def test_agrees_with_pkg_on_every_row(shared, oracle, parse):
    lines = (shared / f"oracle/{oracle}.jsonl").read_text().split("\n")
    rows = [json.loads(line) for line in lines if line]
    assert len(rows) > 400
    for row in rows:
        if row["ranges"] == "error":
            with pytest.raises(ValueError):
                parse(row["spec"])
            continue
        compat = parse(row["spec"])
        assert compat == Compat(Range.between(*ends) for ends in row["ranges"]), row["spec"]
        assert all(Version.parse(probe) in compat for probe in row["in"]), row["spec"]
        assert not any(Version.parse(probe) in compat for probe in row["out"]), row["spec"]
        assert Compat.parse(str(compat)) == compat, row["spec"]


@pytest.mark.parametrize(
    ("entry", "version", "admitted"),
    [
        (">=1, <2", "3.0.0", True),
        ("=1.2", "1.2.1", False),
        ("0.0.3", "0.0.4", False),
        ("2 - 1", "1.5.0", False),
        ("0.10", "0.10.0-dev", True),
        ("=1.2.3", "1.2.3+4", True),
    ],
)
def test_membership(entry, version, admitted):
    assert (Version.parse(version) in Compat.parse(entry)) is admitted


@pytest.mark.parametrize("entry", [">1", "<=1", "*", "1-2", "1.0.0+1", "0.10.0-dev", ""])
def test_entries_that_pkg_refuses(entry):
    with pytest.raises(ValueError):
        Compat.parse(entry)


def test_versions_order_and_print_as_in_julia():
    suffixes = ["-", "-2", "-DEV", "-dev", "-rc1", "", "+0", "+9", "+10", "+2023c", "+"]
    texts = [f"1.0.0{suffix}" for suffix in suffixes]
    assert [str(each) for each in sorted(map(Version.parse, reversed(texts)))] == texts
    assert Version.parse("v1.2") == Version(1, 2, 0)


@given(st.text("0123456789.,-+ =<>~^v≥*dx", max_size=14))
def test_any_text_is_refused_or_survives_a_round_trip(text):
    for parse, reread in [
        (Version.parse, Version.parse),
        (Compat.parse, Compat.parse),
        (Compat.from_registry, Compat.parse),
    ]:
        try:
            value = parse(text)
        except ValueError:
            continue
        assert reread(str(value)) == value
