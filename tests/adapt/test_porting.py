import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lockstep.adapt.porting import by_porting

THEIRS = {"array": "RedArray", "module": "Red", "stream": "RedStream"}
OURS = {"array": "BlueVector", "module": "Blue"}
FREE = (
    "function release(a::RedArray)\n    Arrays.free!(a.data)\n    return Red.synchronize()\nend\n"
)


def port(trees, own, before, after):
    old = trees.make(before)
    made = trees.make(own), "Red.jl", old, trees.make(after, old)
    return by_porting(trees.store, *made, THEIRS, OURS)


def blue(text):
    return text.replace("RedArray", "BlueVector").replace("Red.", "Blue.")


def test_a_hunk_finds_its_place_in_another_file_and_takes_its_layout(trees):
    fixed = FREE.replace("Arrays.free!(a.data)", "Arrays.free!(AnyRedArray(a), Reduce)")

    def own(text):
        return "# Blue.\r\n" + blue(text).replace("    ", "\t").replace("\n", "\r\n")

    adaptation = port(
        trees,
        {"lib/vector.jl": own(FREE), "test/array.jl": blue(FREE), "Project.toml": "version = '1'"},
        {"src/array.jl": FREE, "Project.toml": "version = '1'"},
        {"src/array.jl": fixed, "Project.toml": "version = '2'"},
    )
    assert trees.read(adaptation.tree) == {
        "lib/vector.jl": own(fixed),
        "test/array.jl": blue(FREE),
        "Project.toml": "version = '1'",
    }
    assert (adaptation.origin, adaptation.left) == ("the adaptation of Red.jl, ported", ())


def test_what_does_not_fit_is_listed(trees):
    twice = "launch_everything(now)\n"
    before = {"a.jl": FREE, "b.jl": "only_in_the_sibling()\n", "c.jl": twice, "d.jl": "end\n"}
    after = {
        "a.jl": "import Arrays\n" + FREE.replace("synchronize()", "synchronize(RedStream())"),
        "b.jl": "changed()\n",
        "c.jl": "launch()\n",
        "d.jl": "end;\n",
        "e.jl": "new()\n",
    }
    own = {"a.jl": blue(FREE), "c.jl": twice * 2, "d.jl": "end\n"}
    adaptation = port(trees, own, before, after)
    assert trees.read(adaptation.tree) == own | {"a.jl": "import Arrays\n" + blue(FREE)}
    assert adaptation.left == (
        "Red.jl's change at a.jl:4 did not fit: `words` has no RedStream here",
        "Red.jl's change at b.jl:1 did not fit: nothing here is like it",
        "Red.jl's change at c.jl:1 did not fit: it could go in several places",
        "Red.jl's change at d.jl:1 did not fit: nothing here is like it",
        "Red.jl's e.jl was added or removed, or is not text: not ported",
    )


@pytest.mark.slow
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["keep", "keep", "drop", "change", "add"]), max_size=10))
def test_porting_to_a_twin_gives_the_translated_fix_and_only_once(trees, edits):
    old, new = [], []
    for number, edit in enumerate(["keep", *edits]):
        line = f"operation_{number}(x::RedArray) = {number}\n"
        old += [line] * (edit != "add")
        new += {"drop": [], "change": [line.replace("=", "= 1 +")]}.get(edit, [line])
    before, after = {"a.jl": "".join(old)}, {"a.jl": "".join(new)}
    adaptation = port(trees, {"b.jl": blue(before["a.jl"])}, before, after)
    ported = {"b.jl": blue(after["a.jl"])}
    assert trees.read(adaptation.tree) == ported if old != new else adaptation is None
    assert port(trees, ported, before, after) is None
