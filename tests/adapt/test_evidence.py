"""What lockstep makes of each way in which a release retires, renames or reshapes something."""

from dataclasses import replace

import pytest

from lockstep.adapt.mining.apply import migration_file
from lockstep.adapt.rules.apply import by_rules

pytestmark = pytest.mark.julia

STAYS = None
FILED = "const Was = Now\nfiled(x) = kept(x, 0)"
DEPRECATED = {
    "an alias in a file of deprecations": (
        "struct Was end",
        'struct Now end\ninclude("deprecated.jl")',
        "x::Up.Was",
        "x::Up.Now",
        [],
    ),
    "a method in that file": ("filed(x) = 1", "kept(x, n) = 2", "Up.filed(z)", "Up.kept(z, 0)", []),
    "a keyword that warned, and is gone": (
        "function go(x; reltol=1, tol=nothing, rest...)\n"
        'if tol !== nothing\ndepwarn("no tol", :go)\nreltol = tol\nend\nx\nend\nrival(; tol=1) = 1',
        "function go(x; reltol=1, rest...)\nx\nend\nrival(; tol=1) = 1",
        "Up.go(z; tol=2), Up.rival(tol=2)",
        "Up.go(z; reltol=2), Up.rival(tol=2)",
        [],
    ),
    "a module's second name": (
        "module Inner\nnear() = 1\nend\nconst Inside = Inner",
        "module Inner\nnear() = 1\nend",
        "import Up.Inside: near\nusing Up: Inside\nUp.Inside.near()\nUp.Inner.near()\nOther.Inside",
        STAYS,
        ["was removed"] * 3,
    ),
    "a logged warning": (
        "logged(x) = 1",
        'function logged(x)\n@warn "logged is deprecated"\nreturn kept(x, 1)\nend',
        "Up.logged(z)",
        "Up.kept(z, 1)",
        [],
    ),
    "a warning in every branch": (
        "forked(x) = 1",
        'function forked(x)\nif x > 0\ndepwarn("no", :forked)\nreturn 1\n'
        'elseif x < 0\ndepwarn("no", :forked)\nelse\ndepwarn("no", :forked)\nend\nend',
        "Up.forked(z)",
        STAYS,
        ["is deprecated"],
    ),
    "a warning in some branches": (
        "partly(x) = 1",
        'function partly(x)\nif x > 0\ndepwarn("no", :partly)\n'
        'elseif x < 0\ndepwarn("no", :partly)\nend\nend',
        "Up.partly(z)",
        STAYS,
        [],
    ),
    "an heir that takes no keywords": (
        "with_solver(s, args...; kw...) = s\n"
        + "".join(f"model{n}(x) = with_solver(x.part{n})\n" for n in range(5)),
        'function with_solver(s, args...; kw...)\ndepwarn("no", :with_solver)\nx = s\nx\nend\n'
        "solver_with(s, args...) = s\n"
        + "".join(f"model{n}(x) = solver_with(x.part{n})\n" for n in range(5)),
        "Up.with_solver(z; quiet=true)",
        STAYS,
        ["is deprecated"],
    ),
    "an heir that asks for other types": (
        "with_maker(m, args...) = m\n"
        + "".join(f"plan{n}(x) = with_maker(x.piece{n})\n" for n in range(5)),
        'function with_maker(m, args...)\ndepwarn("no", :with_maker)\nx = m\nx\nend\n'
        "maker_with(m, args::Pair...) = m\n"
        + "".join(f"plan{n}(x) = maker_with(x.piece{n})\n" for n in range(5)),
        "Up.with_maker(y, z)",
        STAYS,
        ["is deprecated"],
    ),
    "a binding for a type with a free parameter": (
        "struct Text{R} end",
        "struct Cell{T, R} end\nBase.@deprecate_binding Text Cell{String, R} where R",
        "x::Up.Text = Up.Text{Int}()",
        "x::Up.Cell{String} = Up.Cell{String, Int}()",
        [],
    ),
    "a constructor that the types of the fields rule out": (
        "struct Lazy end\nstruct Both{F, T<:Lazy}; f::F; t::T; end\n"
        "@deprecate Both(t::Lazy, f) Both(f, t)",
        "struct Lazy end\nstruct Both{F, T<:Lazy}; f::F; t::T; end",
        "Up.Both(y, x -> x), Up.Both(y, z)",
        "Up.Both(x -> x, y), Up.Both(y, z)",
        [],
    ),
    "a variable that starts as nothing": (
        "",
        "",
        "function f(y)\nq = nothing\ny && (y = 1; q = Up.Line())\nUp.next(q)\nend",
        "function f(y)\nq = nothing\ny && (y = 1; q = Up.Line())\npop!(q)\nend",
        [],
    ),
    "a method that only fails": (
        "failing(x) = 1",
        'failing(x...) = error("failing has been removed")',
        "Up.failing(z)",
        STAYS,
        ["is deprecated"],
    ),
    "defaults": (
        "padded(x, n=1; k=2) = 1",
        "@deprecate padded(x, n=1; k=2) kept(x, n + k)",
        "Up.padded(z); Up.padded(z, 3; k=y)",
        "Up.kept(z, 1 + 2); Up.kept(z, 3 + y)",
        [],
    ),
    "a function that passes everything on": (
        "passing(x) = 1",
        "taking(x) = 2\n@deprecate passing(args...) taking(args...)",
        "map(Up.passing, z)",
        "map(Up.taking, z)",
        [],
    ),
    "a method of Base": (
        "struct Heap end\nBase.peek(h::Heap) = 1",
        "struct Heap end\n@deprecate Base.peek(h::Heap) first(h)",
        "f(h::Up.Heap, io) = peek(h) + peek(io)",
        "f(h::Up.Heap, io) = first(h) + peek(io)",
        [],
    ),
    "methods that the type of a field tells apart": (
        "struct Line end\nnext(q::Line) = 1\nnext(q::Heap) = 2",
        "struct Line end\n@deprecate next(q::Line) pop!(q)\nnext(q::Heap) = 2",
        "struct S a::Up.Line; b::Up.Heap end\nf(s::S, c) = Up.next(s.a), Up.next(s.b), Up.next(c)",
        "struct S a::Up.Line; b::Up.Heap end\nf(s::S, c) = pop!(s.a), Up.next(s.b), Up.next(c)",
        [],
    ),
    "a variable with two types": (
        "",
        "",
        "function f(y)\nq = Up.Line()\ny && (q = Up.Heap())\nUp.next(q)\nend",
        STAYS,
        [],
    ),
    "a method for a type whose old name is deprecated": (
        "struct H5File end\nhas(f::H5File) = 1\nhas(h::Heap) = 2",
        "struct File end\nBase.@deprecate_binding H5File File\n"
        "@deprecate has(f::File) isopen(f)\nhas(h::Heap) = 2",
        "g(f::Up.H5File) = Up.has(f)",
        "g(f::Up.File) = isopen(f)",
        [],
    ),
    "a function that the dependent extends": (
        "holds(h::Heap, k) = 1",
        "@deprecate holds(h::Heap, k) haskey(h, k)",
        "struct Mine end\nUp.holds(m::Mine, k) = 1\nUp.holds(z, 1)",
        STAYS,
        ["is deprecated", "is deprecated"],
    ),
    "a warning about one keyword": (
        "plot(x; hue=1) = 1",
        'function plot(x; hue=nothing, color=1)\nhue === nothing || depwarn("hue", :plot)\nx\nend',
        "Up.plot(z)\nUp.plot(z; hue=2)",
        STAYS,
        ["is deprecated in this form"],
    ),
    "a replacement with a name that nobody defines": (
        "typo(x) = 1",
        "@deprecate typo(x) kept(x, missing_name)",
        "Up.typo(z)",
        STAYS,
        ["is deprecated for `kept(x"],
    ),
    "an expired method beside one that changed": (
        "tab(io::IO, x) = 1\n@deprecate tab(x, head::Vector) kept(x, head)\nshow_it(o) = tab(o, 1)",
        "tab(io::IO, x, n=0) = 1\nshow_it(o) = tab(o, 1, 2)",
        "Up.tab(y, z)",
        STAYS,
        [],
    ),
    "a name that only its deprecation exported": (
        "export Fresh\nstruct Fresh end\nBase.@deprecate_binding Stale Fresh\n"
        "@deprecate quiet(x) Fresh() false",
        "export Fresh\nstruct Fresh end",
        "x::Stale = quiet(z)",
        "x::Fresh = quiet(z)",
        [],
    ),
    "a type as an argument": (
        "pile(::Type{T}) where T = 1\npile(xs::Vector) = 2",
        "struct Pile{T} end\n@deprecate pile(::Type{T}) where T Pile{T}()\npile(xs::Vector) = 2",
        "Up.pile(Int), Up.pile(z)",
        "Up.Pile{Int}(), Up.pile(z)",
        [],
    ),
    "a unary operator": ("", "@deprecate Base.:-(h::Heap) kept(h, 0)", "-z", STAYS, []),
    "a constant for a call": (
        "const NOPE = 0",
        "struct Nope end\nBase.@deprecate_binding NOPE Nope()",
        "x = Up.NOPE",
        "x = Up.Nope()",
        [],
    ),
    "a method that does more than its callers' new name says": (
        "await!(r) = 1\nserve(q) = await!(q)",
        "await(r) = 1\nserve(q) = await(q)\n@deprecate await!(r) (i = await(r); (i, 0))",
        "i, status = Up.await!(z)",
        STAYS,
        ["is deprecated for `(i = await(r); (i"],
    ),
    "a replacement that is gone too": (
        "struct Mode end\nstep(x, m) = 1\n@deprecate ancient(x) step(x, Mode())",
        "step(x, m) = 1",
        "Up.ancient(z)",
        STAYS,
        ["was removed"],
    ),
}


@pytest.mark.usefixtures("each_julia")
def test_each_way_to_deprecate_is_read(trees):
    trees.check(DEPRECATED, {"src/deprecated.jl": FILED})


DOC = '"Adds up the weights of all the edges that leave a vertex."\n'
NOTES = "- `grab` has been renamed to `fetch_all`.\n- `Seq4` -> `Strand`\n"
RENAMED = {
    "in the release notes": (
        "grab(x) = 1",
        "fetch_all(y) = 2",
        "Up.grab(z)",
        "Up.fetch_all(z)",
        [],
    ),
    "to a type with other parameters": (
        "const Seq4 = Vector{Int}",
        "struct Strand{N} end",
        "Up.Seq4(z)",
        STAYS,
        ["was removed"],
    ),
    "like another name": (
        "struct GExtras end\nuse(x) = GExtras(x) + 1\nsep() = 0\nabstract type HExtras end",
        "abstract type HPrep <: Real end\nstruct GPrep end\nuse(x) = GPrep(x) + 1\nsep() = 0",
        "x::Up.HExtras",
        "x::Up.HPrep",
        [],
    ),
    "under the same docstring": (
        f"{DOC}outflow(g) = sum(g)",
        f"{DOC}strength(graph) = reduce(+, graph)",
        "Up.outflow(z)",
        "Up.strength(z)",
        [],
    ),
    "a field": (
        "struct Term; var_index::Int; id; end\nat(t::Term) = t.var_index + t.id",
        "struct Term; variable::Int; key; end\nat(t::Term) = t.variable + t.key",
        "f(t::Up.Term, u) = t.id + u.var_index",
        "f(t::Up.Term, u) = t.key + u.variable",
        [],
    ),
    "a common field of another type": ("", "", "f(p::Pair) = p.id", STAYS, []),
    "a field whose type changed too": (
        "struct Box; size::Int; end\nvolume(b::Box) = prod(b.size)",
        "struct Box; dims::Tuple; end\nvolume(b::Box) = prod(b.dims)",
        "b = Up.Box(1); b.size",
        STAYS,
        ["lost the field size"],
    ),
    "a keyword that no caller shows": (
        "inner(x; tol=1) = x + tol\nouter(x; kw...) = inner(x; kw...)",
        "inner(x; atol=1) = x + atol\nouter(x; kw...) = inner(x; kw...)",
        "Up.inner(z; tol=2); Up.outer(z; tol=3)",
        "Up.inner(z; atol=2); Up.outer(z; atol=3)",
        [],
    ),
    "a keyword that warns and hands its value to another": (
        "fill_in(x; tint=1, pad=2) = x",
        "function fill_in(x; shade=1, margin=0, tint=nothing, pad=nothing)\n"
        'if tint !== nothing\ndepwarn("tint", :fill_in)\nshade = tint\nend\n'
        'if pad !== nothing\ndepwarn("pad", :fill_in)\nmargin = 2pad\nend\nend',
        "Up.fill_in(z; tint=y)\nUp.fill_in(z; pad=y)",
        "Up.fill_in(z; shade=y)\nUp.fill_in(z; pad=y)",
        ["is deprecated in this form"],
    ),
    "a keyword with another default": (
        "draw(x; bare=false) = x + bare",
        "draw(x; framed=true) = x + framed",
        "Up.draw(z; bare=y)",
        STAYS,
        ["changed its signature"],
    ),
    "a parameter that moved as well": (
        "function hess(f, x, extras)\nf(x, extras.cache)\ncheck(extras)\nshow(extras)\nend",
        "function hess(f, prep, x)\nf(x, prep.cache)\ncheck(prep)\nshow(prep)\nend",
        "Up.hess(a, b, c)",
        "Up.hess(a, c, b)",
        [],
    ),
    "an operator made of dots": ("..(a, b) = 1", "", "using Up: (..)", STAYS, ["was removed"]),
    "a package that arrives unseen": (
        "",
        "",
        "module E\nusing ..Up: grab\ngrab(z)\nend\nmodule F\nusing Other\nOther.Up.grab(z)\nend",
        "module E\nusing ..Up: fetch_all\nfetch_all(z)\nend\n"
        "module F\nusing Other\nOther.Up.fetch_all(z)\nend",
        [],
    ),
}


@pytest.mark.usefixtures("each_julia")
def test_renames_that_no_edited_call_shows_are_found(trees):
    trees.check(RENAMED, {"NEWS.md": NOTES})


REACHED = {
    "a method that went, beside one that stayed": (
        "struct A end\nstruct B end\narea(a::A) = 1\narea(b::B) = 2",
        "struct A end\nstruct B end\narea(b::B) = 2",
        "Up.area(z)\nUp.area(Up.B())\nUp.area(Up.A())",
        STAYS,
        ["changed its signature"],
    ),
    "a call whose types fit the method that stayed, while the upstream's changed": (
        "code(a::A, x) = 1\ncode(b::B, x) = 2\nencoder(p) = code(p, 1)",
        "code(a::A) = 1\ncode(b::B, x) = 2\nencoder(p) = code(p)",
        "Up.code(Up.B(), 1)\nUp.code(z, 1)",
        STAYS,
        ["changed its signature"],
    ),
    "a call that the upstream still makes": (
        "made(x) = 1\nmade(x, y) = 2\ncaller() = made(1)",
        "@eval $(Symbol(:ma, :de))(x) = 1\nmade(x, y) = 2\ncaller() = made(1)",
        "Up.made(z)",
        STAYS,
        [],
    ),
    "a method that went, where a loop writes others": (
        "for f in (:pool,)\n@eval $f(x, dims) = 1\nend\npool(x::Array, dims) = 2\npool(x) = 3",
        "for f in (:pool,)\n@eval $f(x, dims) = 1\nend\npool(x) = 3",
        "Up.pool(y, z)",
        STAYS,
        [],
    ),
    "arguments of one type that changed places, although a caller did not follow": (
        "loss(goal::Real, guess::Real) = goal - guess\nmargin(a, b) = loss(a, b)",
        "loss(guess::Real, goal::Real) = goal - guess\nmargin(a, b) = loss(a, b)",
        "Up.loss(y, z)",
        STAYS,
        ["changed its signature"],
    ),
    "a field of a type that became an alias": (
        "struct Joined; pieces; end\nstruct Lazy{F}; args; end",
        "const Joined = Lazy{typeof(vcat)}\nstruct Lazy{F}; args; end",
        "f(j::Up.Joined) = j.pieces",
        STAYS,
        ["lost the field pieces"],
    ),
    "a hook that is called with more": (
        "function hook end\nrun(x, c) = hook(x)",
        "function hook end\nrun(x, c) = hook(x, c)",
        "Up.hook(m::Mine) = 1",
        STAYS,
        ["is called in a new way"],
    ),
    "a method of Base that went": (
        "struct Set2 end\nBase.size(s::Set2, i) = i",
        "struct Set2 end",
        "f(s::Up.Set2) = size(s, 2)\ng(m) = size(m, 2)",
        STAYS,
        ["has changed for this type"],
    ),
    "a name that moved behind the package's own": (
        "module Reader\nscan(x) = 1\nend\nusing .Reader: scan",
        "module Reader\nend\nscan(x) = 1",
        "import Up: scan\nUp.scan(scan(z))",
        STAYS,
        [],
    ),
    "a removed name that a loop exported": (
        "const TRAITS = (:tall, :wide)\ntall(x) = 1\nfor t in TRAITS\n@eval export $t\nend",
        "",
        "tall(z)",
        STAYS,
        ["was removed"],
    ),
    "a module that now exports all that it has": (
        "module Open\nexport door, _latch\ndoor() = 1\n_latch() = 2\nend",
        "module Open\ndoor() = 1\n_latch() = 2\n"
        "for name in names(@__MODULE__; all=true)\n@eval export $name\nend\nend",
        "using Up.Open\ndoor(), _latch()",
        "using Up.Open\ndoor(), Open._latch()",
        [],
    ),
    "a module that went": (
        "module Lost\none1() = 1\ntwo2() = 2\nend",
        "",
        "using Up.Lost: one1,\n  two2\none1()\ntwo2()",
        STAYS,
        ["was removed"],
    ),
    "another package's name that is no longer exported": (
        "using Units\nexport metre",
        "using Units",
        "metre\nmodule Own\nusing Up, Units\nmetre\nend",
        STAYS,
        ["is no longer exported"],
    ),
    "a rewritten method whose types still do not fit": (
        "blend(a, b, mode::Symbol) = a",
        "blend(b, a, mode::Bool) = a",
        "Up.blend(x::X, y, m::Symbol) = 1",
        "Up.blend(y, x::X, m::Symbol) = 1",
        ["fits no method as it was rewritten"],
    ),
    "a keyword that a closure took over": (
        "send(x; kw...) = stack(; kw...)\nstack(; again=true, kw...) = again",
        "send(x; kw...) = layer()(x; kw...)\nlayer() = function (x; again=true, kw...) again end",
        "Up.send(z; again=false)",
        STAYS,
        [],
    ),
    "a move that the same words follow": (
        "module Here\nstruct Oops end\nend\nimport .Here: Oops",
        "module There\nstruct Oops end\nend\nimport .There: Oops\nmodule Here end",
        "e::Up.Oops",
        STAYS,
        [],
    ),
    "a move that the old module follows too": (
        "module From\nexport Ouch\nstruct Ouch end\nend\nusing .From\nimport .From.Ouch",
        "module To\nexport Ouch\nstruct Ouch end\nend\nusing .To\nmodule From\nusing ..To\nend",
        "e::Up.Ouch",
        STAYS,
        [],
    ),
    "a constructor whose type's parameters were rewritten": (
        "struct Duo{L,R}; l::L; r::R; end\nDuo(args...) = 0\nleft(::Duo{L,R}) where {L,R} = L",
        "struct Duo{R,L}; r::R; l::L; end\nDuo(args...) = 0\nleft(::Duo{R,L}) where {L,R} = L",
        "Up.Duo{X,Y}(x, y)",
        "Up.Duo{Y,X}(x, y)",
        ["changed its signature"],
    ),
    "a constructor under a second name": (
        "struct Run{N}; n; end\nconst Run4 = Run{4}",
        "struct Run{N}; n; m; end\nconst Run4 = Run{4}",
        "Up.Run4(1)\nUp.Run4(1, 2)",
        STAYS,
        ["changed its fields"],
    ),
    "a supertype that gained its first parameter": (
        "abstract type Model end",
        "abstract type Model{T} end",
        "struct M <: Up.Model end\nf(::Up.Model, ::Vector{<:Up.Model}) = 1",
        STAYS,
        ["changed its type parameters"],
    ),
    "an option that went": (
        "pick(x; how=:slow) = how == :slow ? x : how == :fast",
        "pick(x; how=:fast) = how == :fast",
        "Up.pick(z; how=:slow)\nUp.pick(z; how=:fast)\nf(; how=:slow, mood=:slow) = other(:slow)",
        STAYS,
        ["no longer takes :slow"] * 2,
    ),
    "a keyword that the dependent hands on": (
        "table(x; kw...) = cells(; kw...)\ncells(; crop=1) = 1",
        "table(x; kw...) = cells(; kw...)\ncells() = 1",
        "a(; kw...) = Up.table(1; kw...)\nb(; crop, kw...) = a(; kw...)\na(crop=1)\nb(crop=1)",
        STAYS,
        ["lost the keyword crop"],
    ),
    "a call that may be of the dependent's own method": (
        "pack(a::AbstractArray, small::Bool) = 1",
        "pack(a::AbstractArray) = 1",
        "Up.pack(f::Frame, columns, more=1) = 1\nUp.pack(y, z)\nUp.pack(y, true)",
        STAYS,
        ["changed its signature"],
    ),
    "a name that a third package may pass on": (
        "export OldGrid, grid\nstruct OldGrid end\ngrid() = 1",
        "",
        "module Far\nusing Plotting\nOldGrid()\ngrid()\nend\nmodule Alone\nOldGrid()\nend",
        STAYS,
        ["was removed"],
    ),
    "a package that took another's place": (
        "import OldNets: nodes, links\nimport Stats: fit, coef",
        "import Nets: nodes, links\nimport StatsAPI: fit, coef",
        "using OldNets\nusing Stats",
        STAYS,
        ["was replaced by Nets"],
    ),
    "names that moved to packages of their own": (
        "export Tile, carve\nstruct Tile end\ncarve(x) = 1",
        "",
        "Tile()\nTile()\ncarve(z)\ncarve(z)\nmodule Ready\nusing Up, Carving\ncarve(z)\nend",
        STAYS,
        ["moved to Tiles", "moved to Carving"],
    ),
    "a name that the upstream's tests now take from a new package": (
        "export score\nscore(x) = 2x",
        "",
        "score(y)\nscore(z)",
        STAYS,
        ["moved to Metrics"],
    ),
    "a renamed type with other parameters": (
        "struct Var{C} end\nname1(::Var) = 1\nname2(::Var) = 2",
        "struct Vari{V, M} end\nname1(::Vari) = 1\nname2(::Vari) = 2",
        "x::Up.Var{true}\ny::Up.Var",
        "x::Up.Vari{true}\ny::Up.Vari",
        ["changed its type parameters"],
    ),
    "a name that some callers left for a new one": (
        "span(x) = x\n" + "".join(f"user{n}(x) = span(x.part{n})\n" for n in range(7)),
        "span(x) = x\nbare(x) = -x\n"
        + "".join(f"user{n}(x) = {'bare' if n < 4 else 'span'}(x.part{n})\n" for n in range(7)),
        "Up.span(z)",
        STAYS,
        [],
    ),
}


def test_a_use_is_listed_where_there_is_evidence_that_the_change_reaches_it(trees):
    readme = "See Tiles.jl.\n\n- `carve` has moved to Carving.jl."
    trees.check(REACHED, {"README.md": readme, "test/a.jl": "using Up, Metrics\nscore(1)"})


@pytest.mark.parametrize(
    "include",
    [
        'for part in PARTS\ninclude("Api/$part.jl")\nend',
        'for file in FILES\ninclude(joinpath(@__DIR__, "Api", file))\nend',
        "foreach(include, FILES)",
        "include.(FILES)",
    ],
)
def test_a_file_that_is_included_by_a_computed_path_is_read(trees, include):
    cases = {
        "moved there": ("cost(x) = x", include, "Up.cost(z)", STAYS, []),
        "in a file that it cannot mean": ("demo(x) = x", "", "Up.demo(z)", STAYS, ["was removed"]),
    }
    trees.check(cases, {"src/Api/costs.jl": "cost(x) = x", "examples/demo.jl": "demo(x) = x"})


def test_a_lost_reexport_is_listed_at_the_using_that_relied_on_it(trees):
    old, new = "@reexport using Units\nf() = 1", "using Units\nf() = 1"
    cases = {
        "relies": (old, new, "", STAYS, ["is no longer re-exported"]),
        "has its own": ("", "", "using Units", STAYS, []),
    }
    trees.check(cases)


def test_a_printed_file_renames_fields_and_every_keyword_of_a_call(trees):
    code = "struct T; AA; end\nget(t::T) = t.AA\nf(x; BB=1, CC=2) = (x + BB, 2CC)"
    crossing = trees.crossing(
        code, code.lower().replace("struct t", "struct T").replace(":t", ":T")
    )
    text = migration_file(trees.store, crossing)
    shipped = trees.make({".lockstep/migrations/2.yaml": text}, crossing.new_tree)
    tree = trees.make({"a.jl": "import Up\ng(t::Up.T) = Up.f(t.AA; BB=3, CC=4)"})
    found = by_rules(trees.store, tree, [replace(crossing, new_tree=shipped)])
    assert trees.read(found.tree) == {"a.jl": "import Up\ng(t::Up.T) = Up.f(t.aa; bb=3, cc=4)"}
    assert not found.left


def loop(suffix, body="const $name = Spot{$n}\nexport $name"):
    head = 'for n in 2:3, stem in STEMS\nname = Symbol("$stem$(n)", :SUFFIX)\n'
    return head.replace("SUFFIX", suffix) + f"@eval begin\n{body}\nend\nend"


STEMS = "const STEMS = (:Dot, :Ray)\nstruct Spot{N}; x; end\n"
GENERATED = {
    "a deprecated name": (
        STEMS + loop("old"),
        STEMS
        + loop("new")
        + "\n"
        + loop("old", "Base.@deprecate_binding $name $(Symbol(stem, n, :new))"),
        "Dot2old(z)::Ray3old",
        "Dot2new(z)::Ray3new",
        [],
    ),
    "a name that the lists lack": ("", "", "Dot4old(z)", STAYS, []),
    "a name that left the list": (
        'for (f, n) in ["up" => 1, "down" => 2]\neval(:($(Symbol(:step_, f))(x) = x + $n))\nend',
        'for (f, n) in ["up" => 1]\neval(:($(Symbol(:step_, f))(x) = x + $n))\nend',
        "Up.step_up(z), Up.step_down(z)",
        STAYS,
        ["was removed"],
    ),
    "a signature, under a condition and beside an operator": (
        "for f in (:fold, :+)\nf == :x || @eval $f(x::Spot, y) = Base.$f(x)\nend",
        "for f in (:fold, :+)\nf == :x || @eval $f(x::Spot, y, z) = Base.$f(x)\nend",
        "Up.fold(y, z)",
        STAYS,
        ["changed its signature"],
    ),
    "a deprecation that may not run": (
        "module Maybe\nsoon(x) = 1\nend",
        "module Maybe\nsoon(x) = 1\nlater(x) = 2\n"
        "for f in (:soon,)\nf == :soon || @eval @deprecate $f later\nend\nend",
        "Up.Maybe.soon",
        STAYS,
        [],
    ),
    "a list that is now computed": (
        "module Late\nfor f in (:a, :b)\n@eval $(Symbol(:is_, f))(x) = 1\nend\nend",
        "module Late\nfor f in kinds()\n@eval $(Symbol(:is_, f))(x) = 1\nend\nend",
        "Up.Late.is_a(z)",
        STAYS,
        [],
    ),
}


@pytest.mark.usefixtures("each_julia")
def test_what_a_loop_over_literal_lists_defines_is_compared(trees):
    trees.check(GENERATED)
