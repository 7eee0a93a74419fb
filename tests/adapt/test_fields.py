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
    "a type of the same name": (
        "",
        "",
        "f(j::Other.Job) = j.target",
        STAYS,
        ["lost the field target"],
    ),
    "a read that is right already": (
        *upstream("Solver", "max_steps", "x.kept.max_steps", "x.kept.max_steps"),
        "f(s::Up.Solver) = (s.kept.max_steps, s.max_steps)",
        "f(s::Up.Solver) = (s.kept.max_steps, s.kept.max_steps)",
        [],
    ),
    "an accessor, which may return a copy": (
        *upstream("Grid", "cells", "copy(x)", "copy(x)"),
        "f(g::Up.Grid) = g.cells[1]",
        STAYS,
        ["lost the field cells"],
    ),
    "a field that the inner type always had": (
        "struct Tree; id::Int; end\nstruct Leaf; id::Int; end",
        "struct Tree; id::Int; end\nstruct Leaf; tree::Tree; end",
        "f(l::Up.Leaf) = l.id",
        STAYS,
        ["lost the field id"],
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


UNFIT = [
    "g.cells = 1",
    "g.cells += 1",
    "g.cells::Int = 1",
    "(a, (g.cells, b)) = z",
    "a, g.cells... = z",
    "for g.cells in z end",
    "h(; g.cells)",
    "(a=1, g.cells)",
    "@. y = g.cells + 1",
    "@atomic g.cells",
]


@pytest.mark.usefixtures("each_julia")
def test_a_written_accessor_goes_only_where_a_call_can_stand(trees):
    rules = [{"rewrite": {"from": "($a::Grid).cells", "to": "cells($a)"}}]
    new = "export cells\nstruct Grid end\ncells(g) = 1"
    crossing = trees.crossing("struct Grid; cells; end", new, rules=rules)
    code = "using Up\nfunction f(g::Up.Grid)\n{}\nend".format
    tree = trees.make({"a.jl": code("\n".join(["x = g.cells[1]", *UNFIT]))})
    found = by_rules(trees.store, tree, [crossing])
    assert trees.read(found.tree)["a.jl"] == code("\n".join(["x = cells(g)[1]", *UNFIT]))
    assert len(found.left) == len(UNFIT)
