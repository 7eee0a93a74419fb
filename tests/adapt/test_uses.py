import pytest

from lockstep.adapt.mining.apply import by_mining
from lockstep.adapt.uses import not_compared, uses_of_changes
from lockstep.reverse_ci.views.adapted import use_lines

OLD = """export gone, shy, swapped, Job, listed, made
gone(x) = 1
listed(x) = 1
made(x) = 1
shy(x) = 1
internal(job, options) = (job, options, :long_enough)
moved(x) = 1
swapped(job, cache) = 1
grown(x) = 1
renamed_parameter(x) = 1
trimmed(x; fast=true, safe=true) = 1
trimmed(x, y) = 1
hook(job::Job, x) = 1
stale(x) = 1
warned(x) = 1
index(a, i) = 1
struct Pen; ref; end
Pen(ctx::Context) = Pen(ctx.ref)
Pen(f::Function, args...) = f(Pen(args...))
struct Job; source; target; end
Base.@kwdef struct Config; a = 1; b = 2; end
"""
NEW = """export swapped, Job, listed, made
@define made
shy(x) = 1
inner(job, options) = (job, options, :long_enough)
module Sub
moved(x) = 1
end
swapped(cache, job) = 1
grown(x, y=1; z=2) = 1
renamed_parameter(y) = 2
trimmed(x; safe=true) = 1
trimmed(x, y) = 1
hook(job::Job) = 1
@deprecate stale(x) grown(x)
warned(x) = Base.depwarn("Stop.", :warned)
index(a, i) = Base.depwarn("Give the type.", :index)
index(a, T, i) = 1
struct Pen; ref; end
Pen() = Pen(0)
Pen(f::Function, args...) = f(Pen(args...))
struct Job; source; end
Base.@kwdef struct Config; a = 1; end
"""
LINES = {
    "using Up": None,
    "using Up: gone": "was removed",
    "gone(1)": "was removed",
    'f(gone) = gone("gone") # gone': None,
    "listed(1)": "was removed",
    "made(1)": None,
    "shy(1)": "is no longer exported",
    "Up.shy(1)": None,
    "Up.internal(1, 2)": "was renamed to inner",
    "internal(1, 2)": None,
    "Up.moved(1)": "moved to Up.Sub",
    "swapped(1, 2)": "changed its signature, and is now `swapped(cache, job)`",
    "Up.grown(1); Up.renamed_parameter(1)": None,
    "Up.trimmed(1; safe=false); Up.trimmed(1, 2)": None,
    "Up.trimmed(1; fast=false)": "changed its signature, and is now "
    "`trimmed(x; safe=true)`, among 2 methods",
    "Up.hook(job::Mine, x) = 2": "changed its signature, and is now `hook(job::Job)`",
    "Up.stale(1)": "is deprecated for `grown`",
    "Up.warned(1)": "is deprecated, in src/Up.jl",
    "Up.index(a, 1)": "is deprecated in this form, and is now `index(a, T, i)`, among 2 methods",
    "Up.Pen(ctx) do pen end": "changed its signature, and is now `Pen()`, among 3 methods",
    "Job(1, 2)": "changed its fields",
    "g(job::Job) = job.source": None,
    "h(job::Job) = job.target": "lost the field target",
    "Up.Config(a=1)": None,
    "Up.Config(": None,
    "    a=1,": None,
    "    b=2)": "changed its fields",
    "Up.Config(b=1)": "changed its fields",
}


@pytest.mark.julia
@pytest.mark.usefixtures("each_julia")
def test_each_use_of_a_change_is_listed_and_nothing_else(trees):
    dependents = {
        "User": trees.make({"a.jl": "\n".join(LINES), "b.jl": "\ngone(]"}),
        "Other": trees.make({"a.jl": "gone(x) = 1\ngone(1)", "b.jl": "Up.grown(]"}),
    }
    found = uses_of_changes(trees.store, dependents, [trees.crossing(OLD, NEW)])
    *uses, unparsed = found["User"]
    assert [(list(LINES)[use.line - 1], use.change) for use in uses] == [
        (line, change) for line, change in LINES.items() if change
    ]
    assert uses[0] == ("a.jl", 2, "Up", "gone", "was removed", "", True)
    assert unparsed[:4] == ("b.jl", 2, "Up", "")
    assert found["Other"] == []


@pytest.mark.julia
def test_an_upstream_that_does_not_parse_is_not_taken_to_have_lost_everything(trees, caplog):
    dependents = {"User": trees.make({"a.jl": "using Up\ngone(1)"})}
    crossing = trees.crossing(OLD, OLD + "f(]")
    assert uses_of_changes(trees.store, dependents, [crossing]) == {"User": []}
    assert "Up is not compared: src/Up.jl:" in caplog.text


@pytest.mark.usefixtures("no_julia")
def test_julia_does_not_start_without_two_sources_to_compare(trees):
    crossings = [trees.crossing(None, NEW), trees.crossing(NEW, NEW)]
    assert uses_of_changes(trees.store, {"User": trees.make({})}, crossings) == {"User": []}
    assert not_compared(crossings) == [
        "Nothing was compared for Up 2: the source of the version before it could not be found."
    ]


@pytest.mark.julia
def test_a_renamed_type_changes_no_signature_and_a_use_shows_the_new_form(trees):
    code = "struct JOB\n    source::Int\n    target::Int\nend\nemit(job::JOB) = 1\n"
    code += "link(job::JOB) = 2\nrun(job::JOB, state) = link(job)"
    new = code.replace("JOB", "Task2").replace("link(job::Task2", "link(job::Task2, state")
    crossing = trees.crossing(
        code.replace("JOB", "Job"), new.replace("link(job)", "link(job, state)")
    )
    tree = trees.make({"a.jl": "import Up\nUp.emit(j)\nUp.link(j)\nj::Up.Job"})
    link, job = uses_of_changes(trees.store, {"": tree}, [crossing])[""]
    assert (job.name, job.change) == ("Job", "was renamed to Task2")
    assert link.new_form == "`link(job)` became `link(job, state)` in Up 2, src/Up.jl:8"
    more = [job, job._replace(line=9), job._replace(path="b.jl")]
    assert use_lines(more)[-2:] == ["  a.jl:4, 9", "  b.jl:4"]


@pytest.mark.julia
def test_what_merely_took_a_definitions_place_is_not_shown_as_its_new_form(trees):
    crossing = trees.crossing("needs_loss(::Type) = false", "is_nan(::Nothing) = false")
    tree = trees.make({"a.jl": "import Up\nUp.needs_loss(T)"})
    (use,) = uses_of_changes(trees.store, {"": tree}, [crossing])[""]
    assert (use.change, use.new_form) == ("was removed", "")


WIDENED = "".join(f"method{n}(x::NAME) = x.part{n}\n" for n in range(4))
# Each: the upstream's code before and after, the dependent's line, and what is said of it.
UNSEEN_IN_SIGNATURES = [
    (
        "show_it(x; kw...) = _show(x; kw...)\n_show(x; sieve=1, kept=2) = x",
        "show_it(x; kw...) = _show(x; kw...)\n_show(x; kept=2) = x",
        "Up.show_it(z; sieve=1, kept=2); Up.show_it(z; kept=2); own(z; sieve=1)",
        ["lost the keyword sieve"],
    ),
    (
        "struct Term; variable_index; end",
        "struct Term; variable; end",
        "map(t -> t.variable_index, terms)",
        ["lost the field variable_index"],
    ),
    ("struct Row; label; end", "struct Row; title; end", "(label = 1,).label", []),
    ("import Units: metre", "", "Up.metre", ["now has to come from Units"]),
    (
        "struct Poly{T} end",
        "struct Poly{T, X} end",
        "f(::Vector{Up.Poly{T}}) where T = 1",
        ["changed its type parameters, and is now `Poly{T, X}`"],
    ),
    ("", "", "f(::Up.Poly{T}, ::Vector{<:Up.Poly{T}}, ::Tuple{Up.Poly{T}}) where T = 1", []),
    (
        "struct Basis end\nBasis(a::Dict) = 1\nmacro register(x) end\n@register Basis",
        "struct Basis end\nBasis(a, b) = 1\nmacro register(x) end\n@register Basis",
        "Up.Basis(z)",
        [],
    ),
    ("", "", "f(::Union{Vector{Up.Poly{T}}, Vector}) where T = 1", []),
    ("import Clock: tick", "using Clock", "Up.tick", []),
    ("core(x) = 1\nouter(x) = core(x)", "outer(x) = core(x)", "Up.core(1)", []),
    (
        "struct Axis end\n" + WIDENED.replace("NAME", "Axis"),
        "abstract type AnyAxis end\nstruct Axis end\n" + WIDENED.replace("NAME", "AnyAxis"),
        "mine(::Up.Axis) = 1",
        ["has mostly been replaced"],
    ),
]


@pytest.mark.julia
def test_changes_that_no_signature_shows_are_listed(trees):
    old, new, code = ("\n".join(each[at] for each in UNSEEN_IN_SIGNATURES) for at in range(3))
    tree = trees.make({"a.jl": f"{code}\nimport Up"})
    uses = uses_of_changes(trees.store, {"": tree}, [trees.crossing(old, new)])[""]
    assert [(use.line, use.change) for use in uses] == [
        (line, change) for line, each in enumerate(UNSEEN_IN_SIGNATURES, 1) for change in each[3]
    ]


@pytest.mark.julia
def test_what_a_rename_leaves_to_do_is_listed(trees):
    old = "struct Index; value; end\nstruct Single; variable; end\nstruct Term; variable; end\n"
    old += "size_of(x::Single, scale) = scale\ncan_copy(model, names) = true"
    new = "struct Index; value; end\nstruct Term; variable; end\nsize_of(x::Index, scale) = scale\n"
    new += "is_growable(model) = true\n@deprecate can_copy is_growable"
    code = "import Up\nconst S = Up.Single\nf(x::S) = x.variable\nUp.can_copy(m::Mine, names) = 1"
    users = (WIDENED.replace("NAME", each) for each in ("Single", "Index"))
    crossing = trees.crossing(next(users) + old, next(users) + new)
    found = by_mining(trees.store, trees.make({"a.jl": code}), [crossing])
    uses = uses_of_changes(trees.store, {"": found.tree}, [crossing], found.citations)[""]
    assert [(use.line, use.name) for use in uses] == [(3, "Single"), (4, "is_growable")]
