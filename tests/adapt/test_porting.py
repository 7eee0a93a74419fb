from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lockstep.adapt.porting.apply import by_porting
from lockstep.adapt.syntax.tree import Parser

pytestmark = pytest.mark.julia

THEIRS = {"array": "RedArray", "module": "Red", "stream": "RedStream"}
OURS = {"array": "BlueVector", "module": "Blue"}
FREE = (
    "function release(a::RedArray)\n    Arrays.free!(a.data)\n    return Red.synchronize()\nend\n"
)


def port(trees, own, before, after, told=None):
    old = trees.make(before)
    made = trees.make(own), "Red.jl", old, trees.make(after, old)
    return by_porting(trees.store, *made, THEIRS, OURS, ([] if told is None else told).append)


def blue(text):
    return text.replace("RedArray", "BlueVector").replace("Red.", "Blue.")


def test_a_change_finds_its_place_in_another_file_and_takes_its_layout(trees):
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


@pytest.mark.usefixtures("each_julia")
def test_variables_may_have_other_names_and_a_rules_edit_is_kept(trees):
    before = (
        "function run(a::RedArray, n)\n    Up.stop()\n    x = Up.old(a)\n    Up.go(x, n)\nend\n"
    )
    after = (
        "function run(a::RedArray, n)\n    x = Up.new(a)\n    y = Up.plan(x; n)\n"
        "    Up.go(y)\nend\n"
    )
    own = (
        "function run(v::BlueVector, k)\n  Up.stop()\n  w = Up.new(v) # done\n"
        "  Up.go(w,\n    k)\n  log(v)\nend\n"
    )
    adaptation = port(trees, {"b.jl": own}, {"a.jl": before}, {"a.jl": after})
    assert trees.read(adaptation.tree)["b.jl"] == (
        "function run(v::BlueVector, k)\n  w = Up.new(v) # done\n  y = Up.plan(w; n=k)\n"
        "  Up.go(y)\n  log(v)\nend\n"
    )
    assert {each.examples[0][:2] for each in adaptation.citations} == {("Red.jl", "a.jl:1")}


def test_what_does_not_fit_is_listed(trees):
    twice = "launch_everything(now, here)\n"
    before = {"a.jl": FREE, "b.jl": "only_in_the_sibling(1)\n", "c.jl": twice}
    after = {
        "a.jl": "import Arrays\n" + FREE.replace("synchronize()", "synchronize(RedStream())"),
        "b.jl": "only_in_the_sibling(2)\n",
        "c.jl": "launch_everything(here)\n",
        "README.md": "New.",
    }
    own = {"a.jl": blue(FREE), "c.jl": twice * 2}
    adaptation = port(trees, own, before, after)
    assert trees.read(adaptation.tree) == own | {"a.jl": "import Arrays\n\n" + blue(FREE)}
    assert adaptation.left == (
        "Red.jl's README.md is not Julia: not ported",
        "Red.jl's change at a.jl:2 was not ported: `words` has no RedStream here",
        "Red.jl's change at b.jl:1 was not ported: nothing here is like it",
        "Red.jl's change at c.jl:1 was not ported: it could go in several places",
    )


MAIN = 'module Red\nusing Up\ninclude("glue.jl")\nsize(a::RedArray) = a.dims\nend\n'
BACKEND = "struct RedBackend <: Up.Backend end\nUp.call(::RedBackend, f) = f(1)\n"
DERIVE = "Up.derive(a::RedArray) = copy(a.data)\n"
DROPPED = MAIN.replace('include("glue.jl")\n', "")


@pytest.mark.parametrize(
    ("glue", "after"),
    [
        (BACKEND, {"src/Blue.jl": DROPPED}),
        (BACKEND + DERIVE, {"src/Blue.jl": MAIN, "src/glue.jl": DERIVE}),
        (BACKEND.replace("f(1)", "f(1, 2)") + DERIVE, None),
        (BACKEND + "default() = RedBackend()\n", None),
    ],
)
def test_a_deleted_file_takes_nothing_else_with_it(trees, glue, after):
    def own(files):
        return {path: blue(text).replace("Red", "Blue") for path, text in files.items()}

    # The sibling moved one method out of the file, and deleted the rest.
    before = {"src/Red.jl": MAIN, "src/glue.jl": BACKEND + DERIVE}
    fixed = {"src/Red.jl": DROPPED.replace("size", f"{DERIVE}size"), "src/glue.jl": None}
    told = []
    adaptation = port(trees, own({"src/Blue.jl": MAIN, "src/glue.jl": glue}), before, fixed, told)
    assert (adaptation and trees.read(adaptation.tree)) == (after and own(after))
    assert len(told) == (after is None)


def test_a_new_file_comes_with_its_include_and_its_caller_or_not_at_all(trees):
    main = MAIN.replace('include("glue.jl")\n', "")
    fixed = MAIN.replace("a.dims", "dims_of(a)")
    after = {"src/Red.jl": fixed, "src/glue.jl": "dims_of(a::RedArray) = Up.dims(a)\n"}
    own = {"src/Blue.jl": blue(main)}
    ported = trees.read(port(trees, own, {"src/Red.jl": main}, after).tree)
    assert ported == {"src/Blue.jl": blue(fixed), "src/glue.jl": blue(after["src/glue.jl"])}
    unlike = {"src/Blue.jl": blue(main).replace("a.dims", "length(a)")}
    assert port(trees, unlike, {"src/Red.jl": main}, after) is None


def test_a_change_that_needs_what_only_the_sibling_has_is_not_ported(trees):
    main = "module Red\nHELPER\nalloc(a::RedArray) = Up.alloc(a.dims, ARG)\nend\n"
    theirs, told = main.replace("HELPER", "mode(a) = 1"), []
    before, after = ({"src/Red.jl": theirs.replace("ARG", arg)} for arg in ("0", "mode(a)"))
    own = blue(main).replace("Red", "Blue").replace("ARG", "0")
    assert port(trees, {"src/Blue.jl": own.replace("HELPER", "")}, before, after, told) is None
    assert told[0].endswith("it needs mode, which only Red.jl has")
    assert port(trees, {"src/Blue.jl": own.replace("HELPER", "mode(a) = 2")}, before, after)


def test_a_type_gains_a_parameter_together_with_its_methods_or_not_at_all(trees):
    main = "struct Style{N} <: Up.Style end\nsep() = 0\nstyle(a::RedArray) = Style{ndims(a)}()\n"
    fixed = main.replace("{N}", "{N, S}").replace("(a)}", "(a), a.mode}")
    before, after = {"a.jl": main}, {"a.jl": fixed}
    assert trees.read(port(trees, {"a.jl": blue(main)}, before, after).tree)["a.jl"] == blue(fixed)
    assert port(trees, {"a.jl": blue(main).replace("style(a", "kind(a")}, before, after) is None


@pytest.fixture
def one_julia(monkeypatch):
    with Parser() as parser:
        monkeypatch.setattr("lockstep.adapt.porting.apply.Parser", lambda: nullcontext(parser))
        yield


@pytest.mark.usefixtures("one_julia")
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
    assert (adaptation is None) == (old == new)
    ported = trees.read(adaptation.tree) if adaptation else {"b.jl": blue(before["a.jl"])}
    assert sorted(ported["b.jl"].splitlines()) == sorted(blue(after["a.jl"]).splitlines())
    assert port(trees, ported, before, after) is None
