"""Reads of a field that is gone, which the upstream now writes in another way."""

from dataclasses import replace

import pytest

from lockstep.adapt.mining.apply import migration_file
from lockstep.adapt.rules.apply import by_rules

pytestmark = pytest.mark.julia

STAYS = None


def upstream(name, field, *forms):
    """A type that loses `field`, and one reader of it for each of the new `forms`."""
    readers = "".join(
        f"{name.lower()}{n}(x::{name}) = report({{}}.bits, :use{n}, :of, :it)\n"
        for n in range(len(forms))
    )
    return (
        f"mutable struct {name}; {field}; kept; end\n"
        + readers.format(*[f"x.{field}"] * len(forms)),
        f"mutable struct {name}; kept; end\n" + readers.format(*forms),
    )


JOB = upstream("Job", "target", "x.kept.target", "x.kept.target")
GRID = upstream("Grid", "cells", "cells_of(x)", "cells_of(x)")
READS = {
    "a field that went into another": (
        *JOB,
        "f(j::Up.Job) = g(j.target.cap; j.target)",
        "f(j::Up.Job) = g(j.kept.target.cap; j.kept.target)",
        [],
    ),
    "a value of another type, or of none that is known": (
        "",
        "",
        "f(j::Expr, k) = (j.target, k.target)",
        STAYS,
        [],
    ),
    "an accessor": (
        GRID[0],
        f"{GRID[1]}export cells_of\ncells_of(x) = x.kept",
        "f(g::Up.Grid) = g.cells[1]",
        "f(g::Up.Grid) = cells_of(g)[1]",
        [],
    ),
    "a field that is set, or names a keyword": (
        "",
        "",
        "function f(g::Up.Grid)\ng.cells = 1\ng.cells += 1\ng.cells, y = z\nh(; g.cells)\nend",
        STAYS,
        ["lost the field cells"] * 4,
    ),
    "a field of another name, which may hold something else": (
        *upstream("Fit", "roots", "x.kept", "x.kept"),
        "f(l::Up.Fit) = l.roots",
        STAYS,
        ["lost the field roots"],
    ),
    "a field that only the declarations show to have moved": (
        "struct Task1; limit::Int; name::Symbol; end",
        "struct Setup; limit::Int; name::String; end\nstruct Task1; setup::Setup; end",
        "f(t::Up.Task1) = (t.limit, t.name)",
        "f(t::Up.Task1) = (t.setup.limit, t.name)",
        ["lost the field name"],
    ),
    "a field that two new ones have": (
        "struct Link; port::Int; end",
        "struct Side; port::Int; end\nstruct Link; near::Side; far::Side; end",
        "f(l::Up.Link) = l.port",
        STAYS,
        ["lost the field port"],
    ),
    "one edit": (
        *upstream("Once", "lone", "x.kept.lone"),
        "f(o::Up.Once) = o.lone",
        STAYS,
        ["lost the field lone"],
    ),
    "edits that differ": (
        *upstream("Split", "part", "x.kept.part", "x.kept.part", "first(x)"),
        "f(s::Up.Split) = s.part",
        STAYS,
        ["lost the field part"],
    ),
    "a form with a variable of the upstream's": (
        *upstream("Table", "row", "lookup(x, key)", "lookup(x, key)"),
        "f(t::Up.Table) = t.row",
        STAYS,
        ["lost the field row"],
    ),
}


@pytest.mark.usefixtures("each_julia")
def test_a_read_is_rewritten_as_the_upstream_rewrote_its_own(trees):
    trees.check(READS)


def test_the_printed_rule_does_the_same(trees):
    crossing = trees.crossing(*JOB)
    text = migration_file(trees.store, crossing)
    assert '{from: "($a::Job).target", to: "$a.kept.target"}' in text
    shipped = trees.make({".lockstep/migrations/2.yaml": text}, crossing.new_tree)
    tree = trees.make({"a.jl": "import Up\nf(j::Up.Job, k) = (j.target, k.target)"})
    found = by_rules(trees.store, tree, [replace(crossing, new_tree=shipped)])
    assert trees.read(found.tree)["a.jl"].endswith("= (j.kept.target, k.target)")
