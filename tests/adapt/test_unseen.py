"""What an upstream's source does not show: a macro writes it, or another package brings it."""

import pytest

from lockstep.adapt.uses import uses_of_changes
from lockstep.job.document import Thrown

pytestmark = pytest.mark.julia

STAYS = None
FIELDS = "macro fields()\nesc(quote\ndata::Int\ncursor::Int\nend)\nend"
PARTS = "@def parts begin\nsize::Int\nslot::Int\nend"
THEORY = "module Laws\n@theory Monoid\nend\nusing .Laws: Monoid\n"
BY_MACRO = {
    "a field of a macro": (
        FIELDS,
        FIELDS.replace("cursor::Int\n", ""),
        "f(m::Model) = m.cursor + m.data",
        STAYS,
        ["no longer gives a type the field cursor"],
    ),
    "a field of a macro that a macro writes": (
        PARTS,
        PARTS.replace("slot::Int\n", ""),
        "z.slot",
        STAYS,
        ["no longer gives a type the field slot"],
    ),
    "a field that went from the macro to the types": (
        "@def extras begin\nnote::Int\nend",
        "struct Plain; note::Int; end\nread_note(p) = p.note",
        "z.note",
        STAYS,
        [],
    ),
    "parameters that a macro adds": (
        "struct Layer{B, F}; act::F; gain::Real; end",
        "@concrete struct Layer{B}; act; gain <: Real; end",
        "f(l::Up.Layer{true, typeof(sin)}) = l.gain",
        STAYS,
        [],
    ),
    "parameters that went, under a macro which adds none": (
        "struct Knob{B, F}; act::F; end",
        "@with_kw struct Knob{B}; act; end",
        "f(k::Up.Knob{true, Int}) = 1",
        STAYS,
        ["changed its type parameters"],
    ),
    "a constant in a module that a macro writes": (
        "fit(x; extend=false) = x\n"
        + "".join(f"fit{n}(x) = fit(x.part{n}; extend=true)\n" for n in range(3)),
        "@enumx Mode None On\nexport Mode\nfit(x; mode=Mode.None) = x\n"
        + "".join(f"fit{n}(x) = fit(x.part{n}; mode=Mode.On)\n" for n in range(3)),
        "module App\nimport Up\nUp.fit(z; extend=true)\nend",
        "module App\nimport Up\nUp.fit(z; mode=Up.Mode.On)\nend",
        [],
    ),
    "methods of a loop whose list is now another module's": (
        "look(x::Int) = x\nfor f in (:look,)\n@eval $f(x::Vector) = 1\nend",
        "look(x::Int) = x\nfor f in Lists.NAMES\n@eval $f(x::Vector) = 1\nend",
        "Up.look([1])",
        STAYS,
        [],
    ),
    "methods of a function in a module that a macro writes": (
        THEORY + "import .Monoid: unit\nexport unit\nunit(x::Int) = 0 * x + length(string(x))",
        THEORY + "using .Monoid\nexport unit",
        "unit(z)",
        STAYS,
        [],
    ),
    "methods that moved, of a function which a macro declares": (
        "module Limits\nexport glue\nglue(x::Int, y::Int) = string(x, y, :joined)\nend\n"
        "@reexport using .Limits",
        "@declare glue\nexport glue\n"
        "module Ints\n@instance glue(x::Int, y::Int) = string(x, y, :joined)\nend",
        "glue(y, z)",
        STAYS,
        [],
    ),
    "a function whose own callers now reach a namesake": (
        "module Maps\nforce(x) = 1\nend\n"
        + "".join(f"map{n}(x) = Maps.force(x.part{n})\n" for n in range(5)),
        "module Maps\nforce(x) = 1\nend\nmodule Sets\nforce(x) = 2\nend\n"
        + "".join(f"map{n}(x) = Sets.force(x.part{n})\n" for n in range(5)),
        "Up.Maps.force(z)",
        STAYS,
        [],
    ),
}


@pytest.mark.usefixtures("each_julia")
def test_what_a_macro_supplies_is_neither_missed_nor_taken_for_gone(trees):
    trees.check(BY_MACRO)


TESTS = {
    "test/runtests.jl": 'using Up: stacked, Layout\ninclude("live.jl")',
    "test/live.jl": "Up.batched(z)",
    "test/forgotten.jl": "Up.chunked(z)",
}
BY_PACKAGE = {
    "a name that its tests still import": (
        "stacked(x) = 1",
        "using Utils",
        "Up.stacked",
        STAYS,
        [],
    ),
    "a name that its tests still qualify": ("batched(x) = 1", "", "Up.batched", STAYS, []),
    "a name that its tests dropped": ("chunked(x) = 1", "", "Up.chunked", STAYS, ["was removed"]),
    "an import that its tests still reach": ("import Lazy: Layout", "", "Up.Layout", STAYS, []),
    "its own function with a name of Base's": (
        "length(x) = :static",
        "total(x) = length(x)",
        "Up.length(z)",
        STAYS,
        ["was removed"],
    ),
    "an import of an internal name": (
        "using Weights\nimport Weights: _fan, uniform",
        "using Weights",
        "Up._fan(z), Up.uniform(z)",
        STAYS,
        ["now has to come from Weights"],
    ),
    "a keyword that is handed to a function of its own": (
        "group(x; depth=1) = x",
        "group(x; options...) = _group(x; options...)\n_group(x; width=1) = x",
        "Up.group(z; depth=2)",
        STAYS,
        ["lost the keyword depth"],
    ),
    "an import that it now qualifies": (
        "import Eager: Shape\nshape() = Shape()",
        "import Eager\nshape() = Eager.Shape()",
        "Up.Shape",
        STAYS,
        ["now has to come from Eager"],
    ),
    "a field that it reads by mistake": (
        "struct Page; lines; end",
        "struct Page end\nheight(p::Page) = p.lines",
        "f(p::Up.Page) = p.lines",
        STAYS,
        ["lost the field lines"],
    ),
    "a field that it still reads": (
        "struct Sheet; attrib; rows; end",
        "struct Sheet <: Common.Table; end\ntitle(s::Sheet) = s.attrib",
        "f(s::Up.Sheet) = (s.attrib, s.rows)",
        STAYS,
        ["lost the field rows"],
    ),
    "a name that it now imports from its module": (
        "module Parts\nexport head\nhead(x) = 1\nend\nusing .Parts",
        "module Parts\nhead(x) = 1\nend\nimport .Parts: head",
        "Up.head(z)",
        STAYS,
        [],
    ),
    "a keyword that is now handed on": (
        "cluster(x; leaves=1) = Trees.tree(x, leaves)",
        "cluster(x; options...) = Trees.tree(x; options...)",
        "Up.cluster(z; leaves=2)",
        STAYS,
        [],
    ),
}


def test_what_another_package_may_bring_is_judged_by_how_the_upstream_uses_it(trees):
    trees.check(BY_PACKAGE, TESTS)


OLD = "@units inch\n@model Grid cursor\nplain(x) = norm(x)\ngone() = 1"
DEPENDENT = """using Up
using Up: inch
a() = max(1,
    inch())
b(inch) = inch + Other.inch
c(g) = Up.inch() + g.cursor
d(g) = g.cursor + norm(g)
e(g) = Up.plain(g) + Up.gone() + foreign()
"""


@pytest.mark.parametrize(
    ("message", "line", "listed"),
    [
        ("UndefVarError: `inch` not defined", 3, {"inch": [2, 4, 6]}),
        ("App failed to load: UndefVarError: `inch` not defined in `Up`", 6, {"inch": [2, 4, 6]}),
        ("ErrorException: type Grid has no field cursor", 7, {"Grid": [6, 7]}),
        ("FieldError: type Up.Grid has no field `cursor`, available fields", 6, {"Grid": [6, 7]}),
        # The upstream's own code threw these, under the dependent's call.
        ("UndefVarError: `norm` not defined", 8, {}),
        ("type Grid has no field cursor", 8, {}),
        ("UndefVarError: `foreign` not defined", 8, {}),  # the upstream never had it
        ("UndefVarError: `gone` not defined", 8, {}),  # it is listed already
    ],
)
def test_an_error_lists_the_lines_like_the_one_that_threw(trees, message, line, listed):
    crossing = trees.crossing(OLD, "@model Grid\nplain(x) = norm(x)")
    tree, errors = trees.make({"a.jl": DEPENDENT}), [Thrown(message, f"a.jl:{line}")]
    found = {}
    for use in uses_of_changes(trees.store, {"": tree}, [crossing], (), errors)[""]:
        found.setdefault(use.name, []).append(use.line)
    assert found == {"gone": [8], **listed}


def test_an_error_of_edited_code_is_taken_back_to_the_line_that_it_came_from(trees):
    crossing = trees.crossing(OLD, "@model Grid\nplain(x) = norm(x)\ngone() = 1")
    ran = trees.make({"a.jl": f"# two\n# more\n{DEPENDENT}"})
    errors = [Thrown("UndefVarError: `inch` not defined", "a.jl:9", ran)]
    tree = trees.make({"a.jl": DEPENDENT})

    def lines(errors):
        return [
            u.line for u in uses_of_changes(trees.store, {"": tree}, [crossing], (), errors)[""]
        ]

    assert lines(errors) == []
    assert lines([errors[0]._replace(place="a.jl:8")]) == [2, 4, 6]
