from dataclasses import replace

import pytest
import yaml

from lockstep.adapt.mining.apply import by_mining, migration_file
from lockstep.adapt.rules.apply import by_deprecations, by_rules
from lockstep.adapt.uses import uses_of_changes

pytestmark = pytest.mark.julia

# Each: the upstream's code before and after, and the dependent's.
LEARNED = {
    "a rename": (
        "a1(x) = x\nuse_a(y) = a1(y) + 1",
        "a2(x) = x\nuse_a(y) = a2(y) + 1",
        "map(Up.a1, z)",
        "map(Up.a2, z)",
    ),
    "a new spelling": ("termtype() = 1", "term_type() = 2", "Up.termtype()", "Up.term_type()"),
    "a name that takes another's place": (
        "add!(x) = copy(x)\nmutate!(x) = fill!(x, 0)\nuse_b(p) = add!(p)\nuse_c(q) = mutate!(q)",
        "add!!(x) = copy(x)\nadd!(x) = fill!(x, 0)\nuse_b(p) = add!!(p)\nuse_c(q) = add!(q)",
        "Up.add!(Up.mutate!(z))",
        "Up.add!!(Up.add!(z))",
    ),
    "a move": ("link() = 1", "module Sub\nlink() = 1\nend", "Up.link()", "Up.Sub.link()"),
    "a lost export": ("export shy\nshy() = 1", "shy() = 1", "shy()", "Up.shy()"),
    "a lost alias": (
        "struct Kept end\nconst Former = Kept",
        "struct Kept end",
        "Up.Former()",
        "Up.Kept()",
    ),
    "an expired deprecation": (
        "fresh(x, y) = 1\n@deprecate stale(x) fresh(x, 0)",
        "fresh(x, y) = 1",
        "Up.stale(z)",
        "Up.fresh(z, 0)",
    ),
    "a deleted shorthand": (
        "long(x, n) = x^n\nshort(x) = long(x, 2)",
        "long(x, n) = x^n",
        "Up.short(z)",
        "Up.long(z, 2)",
    ),
    "reordered arguments": (
        "swap(job, cache) = job[cache]",
        "swap(cache, job) = job[cache]",
        "Up.swap(j::J, c) = Up.swap(j.inner, c)",
        "Up.swap(c, j::J) = Up.swap(c, j.inner)",
    ),
    "an added argument": (
        "emit(x) = x\nuse_d(p) = emit(p)\nuse_e(q) = emit(q + 1)",
        "emit(x, kind) = x\nuse_d(p) = emit(p, :asm)\nuse_e(q) = emit(q + 1, :asm)",
        "Up.emit(z)",
        "Up.emit(z, :asm)",
    ),
    "an argument made from the others": (
        "pack(a, b) = 1\nrun_it(f, t) = 1\nfunction use_f(g, u)\n    run_it(g, u)\nend",
        "pack(a, b) = 1\nrun_it(s) = 1\n"
        "function use_f(g, u)\n    s = pack(g, u)\n    run_it(s)\nend",
        "Up.run_it(y, z)",
        "Up.run_it(Up.pack(y, z))",
    ),
    "a dropped argument": (
        "hook(job, ctx) = job\nuse_g(j) = hook(j, context())",
        "hook(job) = job\nuse_g(j) = hook(j)",
        "Up.hook(j::J, ctx) = Up.hook(j.inner, nothing)",
        "Up.hook(j::J) = Up.hook(j.inner)",
    ),
    "positional to keyword": (
        "alloc(n, zeroed=false) = n",
        "alloc(n; zeroed=false) = n",
        "Up.alloc(1); Up.alloc(1, true)",
        "Up.alloc(1); Up.alloc(1; zeroed=true)",
    ),
    "a renamed keyword": (
        "check(x; strict=true, k=1) = x\nuse_h(p) = check(p; strict=false)",
        "check(x; validate=true, k=1) = x\nuse_h(p) = check(p; validate=false)",
        "Up.check(z; k=2, strict=y)",
        "Up.check(z; k=2, validate=y)",
    ),
    "a wrapper that comes": (
        "struct Dims n end\nlaunch(f, n::Int) = n\nuse_i(g) = launch(g, 4)",
        "struct Dims n end\nlaunch(f, n::Dims) = n\nuse_i(g) = launch(g, Dims(4))",
        "Up.launch(z, 8)",
        "Up.launch(z, Up.Dims(8))",
    ),
    "a wrapper that goes": (
        "pick(x::Val) = x\nuse_j(n) = pick(Val(n))",
        "pick(x::Int) = x\nuse_j(n) = pick(n)",
        "Up.pick(Val(3))",
        "Up.pick(3)",
    ),
    "a result that gains a wrapper": (
        "load(x) = x\nuse_k(p) = 1 + load(p)\nuse_l(q) = 2 * load(q)",
        "load(x) = (x, 0)\nuse_k(p) = 1 + first(load(p))\nuse_l(q) = 2 * first(load(q))",
        "y = Up.load(z)",
        "y = first(Up.load(z))",
    ),
    "a constant that becomes a call": (
        "struct None end\nconst NONE = 0\nuse_m(p) = (NONE, p)",
        "struct None end\nuse_m(p) = (None(), p)",
        "y = Up.NONE",
        "y = Up.None()",
    ),
    "an alias that gave way to a type parameter": (
        "struct Seq{N} n; m end\nconst Seq4 = Seq{4}\nparse_it(text) = Seq4(text)",
        "struct Seq{N} n; m end\nparse_it(text) = Seq{4}(text)",
        "f(::Type{Up.Seq4}) = Up.Seq4(y, z)",
        "f(::Type{Up.Seq{4}}) = Up.Seq{4}(y, z)",
    ),
    "an alias whose uses went different ways": (
        "struct Bases{n} end\nstruct Chain{A} n end\nconst Gene = Chain{Bases{4}}\n"
        "const Word = Chain{Char}\ngene(t) = Gene(t)",
        "struct Bases{N} end\nstruct Chain{A} n end\nconst Dna{N} = Chain{Bases{N}}\n"
        "gene(t) = Dna{2}(t)",
        "x::Up.Word = Up.Gene(z)",
        "x::Up.Chain{Char} = Up.Dna{4}(z)",
    ),
    "few edits, and nearly the same code": (
        "struct Node\n    urn::Urn\n    text::String\n    lang::Symbol\nend\n"
        "first_of(u) = Node(u, 1)\nlast_of(v) = [Node(v, 2)]\n"
        + "".join(f"dead{n}(old::Node) = old.gone{n}\n" for n in range(5)),
        "first_of(u) = Passage(u, 1)\nlast_of(v) = [Passage(v, 2)]\n"
        "struct Passage <: Citable\n    urn::Urn\n    text::String\n    lang::Symbol\nend",
        "x::Up.Node",
        "x::Up.Passage",
    ),
    "a name that grew, with no caller": (
        "sep1() = 1\nabstract type Lexicon end",
        "sep1() = 1\nabstract type AbstractLexicon end",
        "x::Up.Lexicon",
        "x::Up.AbstractLexicon",
    ),
    "an argument of a constructor that takes a block": (
        "struct Pen; ref; end\nPen(ink::Ink) = Pen(raw(ink))\n"
        "Pen(f::Function, args...) = f(Pen(args...))\ndraw(i) = Pen(i)\nsign(j) = [Pen(j)]",
        "struct Pen; ref; end\nPen() = Pen(raw(current()))\n"
        "Pen(f::Function, args...) = f(Pen(args...))\ndraw(i) = Pen()\nsign(j) = [Pen()]",
        "Up.Pen(z); Up.Pen(z) do pen end",
        "Up.Pen(); Up.Pen() do pen end",
    ),
    "keywords that a function hands on": (
        "table(x; kw...) = _table(x; kw...)\n_table(x; rows=0, cols=0, bare=false) = x\n"
        "t1(a) = table(a; rows=a.n, cols=a.m)\n"
        "t2(b) = table(b; bare=true)\nt3(c) = -table(c; bare=true)",
        "table(x; kw...) = _table(x; kw...)\n_table(x; height=0, width=0, frame=true) = x\n"
        "t1(a) = table(a; height=a.n, width=a.m)\n"
        "t2(b) = table(b; frame=false)\nt3(c) = -table(c; frame=false)",
        "Up.table(z, bare = true, cols = 1, rows = 2)",
        "Up.table(z, frame = false, width = 1, height = 2)",
    ),
}
# Each: the upstream's code before and after, and code of the dependent that has to stay.
NOT_LEARNED = {
    "two heirs": (
        "b1(x) = x\nuse_n(p) = b1(p) + 1\nuse_o(q) = b1(q) + 2\nuse_p(r) = b1(r) + 3",
        "b2(x) = x\nb3(x) = -x\nuse_n(p) = b2(p) + 1\nuse_o(q) = b2(q) + 2\nuse_p(r) = b3(r) + 3",
        "Up.b1(z)",
    ),
    "a caller that did not follow": (
        "c1(a, b) = 1\nuse_q(p, q) = c1(p, q)\nuse_r(r, s) = c1(r, s) + 1\nuse_s(t, u) = -c1(t, u)",
        "c1(a, b) = 2\nuse_q(p, q) = c1(q, p)\nuse_r(r, s) = c1(s, r) + 1\nuse_s(t, u) = -c1(t, u)",
        "Up.c1(y, z)",
    ),
    "a function that did not change": (
        "d1(a, b) = 1\nuse_t(p, q) = d1(p, q)\nuse_u(r, s) = -d1(r, s)",
        "d1(a, b) = 1\nuse_t(p, q) = d1(q, p)\nuse_u(r, s) = -d1(s, r)",
        "Up.d1(y, z)",
    ),
    "an argument that only the caller has": (
        "e1(x) = x\nuse_v(p, state) = e1(p)",
        "e1(x, state) = x\nuse_v(p, state) = e1(p, state)",
        "Up.e1(z)",
    ),
    "one caller's constant": (
        "f1(x) = x\nuse_w(p) = f1(p)",
        "f1(x, n) = x\nuse_w(p) = f1(p, 42)",
        "Up.f1(z)",
    ),
    "a parameter that went, with no caller": ("g1(x, y) = x", "g1(x) = x", "Up.g1(y, z)"),
    "a path from the upstream's own folder": (
        'const ROOT = "lib"\nuse_x(p) = joinpath(ROOT, p)\nuse_y(q) = [joinpath(ROOT, q)]',
        "use_x(p) = joinpath(@__DIR__, p)\nuse_y(q) = [joinpath(@__DIR__, q)]",
        "joinpath(Up.ROOT, z)",
    ),
    "a type that is widened in tuples": (
        "struct Axis end\nuse_z(::Tuple{Axis, A}) = 1\nuse_zz(::Tuple{Axis, B}) = 2",
        "abstract type AnyAxis end\nstruct Axis <: AnyAxis end\n"
        "use_z(::Tuple{AnyAxis, A}) = 1\nuse_zz(::Tuple{AnyAxis, B}) = 2",
        "f(::Tuple{Up.Axis, Int}) = 1; f(::Tuple{Int, Up.Axis}) = 2",
    ),
    "an option that went": (
        "h1(x; only=nothing) = x\nh2(p) = h1(p; only=p.even)\nh3(q) = -h1(q; only=q.odd)",
        "h1(x) = x\nh2(p) = h1(p)\nh3(q) = -h1(q)",
        "Up.h1(z; only=y)",
    ),
    "a constant that callers add, though they need not": (
        "i1(x, n=0) = x\ni2(p) = i1(p)\ni3(q) = -i1(q)",
        "i1(x, n=0) = 2x\ni2(p) = i1(p, :fast)\ni3(q) = -i1(q, :fast)",
        "Up.i1(z)",
    ),
    "a field that callers read, though they need not": (
        "j1(x) = x\nj2(p) = j1(p)\nj3(q) = -j1(q)",
        "j1(x) = 2x\nj2(p) = j1(p.id)\nj3(q) = -j1(q.id)",
        "Up.j1(z.id)",
    ),
    "one edit, between functions that have nothing in common": (
        "k1(db) = create(db, :table)\nk2(store) = k1(store.handle)",
        "k2(store) = vacuum(store.handle)\nvacuum(file) = shrink(open(file), 0)",
        "Up.k1(z)",
    ),
    "an alias of a type that became abstract": (
        "struct Strand{A} end\nconst Text4 = Strand{UInt8}",
        "abstract type Strand{A} end",
        "Up.Text4(z)",
    ),
    "a call that gave way to its argument": (
        "l1(buf) = buf.ptr\nl2(p) = convert(Ptr, l1(p))\nl3(q) = [convert(Ref, l1(q))]",
        "l2(p) = convert(Ptr, p)\nl3(q) = [convert(Ref, q)]",
        "Up.l1(z)",
    ),
    "a type that callers left, though it is still there": (
        "struct Shape end\nm1(p) = isa(p, Shape)\nm2(q) = !isa(q, Shape)",
        "abstract type Shape end\nstruct Solid <: Shape end\n"
        "m1(p) = isa(p, Solid)\nm2(q) = !isa(q, Solid)",
        "isa(z, Up.Shape)",
    ),
    "an argument that callers now pass elsewhere": (
        "n1(model, data) = model\nfunction n2(m, rows)\n    t = n1(m, rows)\n    fit(t, 1)\nend",
        "n1(model) = model\nfunction n2(m, rows)\n    t = n1(m)\n    fit(t, 1, rows)\nend",
        "Up.n1(y, z)",
    ),
    "an option that callers fill in, though they need not": (
        "o1(x; scale=1) = x\no2(p) = o1(p)\no3(q) = -o1(q)",
        "o1(x; scale=1) = 2x\no2(p) = o1(p; scale=length(p))\no3(q) = -o1(q; scale=length(q))",
        "Up.o1(z)",
    ),
    "a short definition": ("old(x) = x + 1", "new(x) = x + 1", "Up.old(z)"),
}


def crossing_of(trees, cases):
    return trees.crossing(*("\n".join(each[side] for each in cases.values()) for side in (0, 1)))


def dependent(cases, side):
    return {f"{name}.jl": f"using Up\n{each[side]}\n" for name, each in cases.items()}


@pytest.mark.usefixtures("each_julia")
def test_each_kind_of_edit_is_learned_and_nothing_else(trees):
    cases = LEARNED | NOT_LEARNED
    crossing, tree = crossing_of(trees, cases), trees.make(dependent(cases, 2))
    adaptation = by_mining(trees.store, tree, [crossing])
    assert trees.read(adaptation.tree) == dependent(cases, -1)
    assert adaptation.origin == "the deprecations of Up 2 and rules mined from the diff of Up 2"

    cited = {each.path for each in adaptation.citations if each.examples}
    assert cited == {f"{name}.jl" for name in LEARNED} - {"an expired deprecation.jl"}
    (citation,) = (each for each in adaptation.citations if each.path == "a wrapper that comes.jl")
    owner, place, before, after = citation.examples[0]
    assert (citation.line, owner, before, after) == (
        2,
        "Up 2",
        "launch(g, 4)",
        "launch(g, Dims(4))",
    )
    source = trees.read(crossing.new_tree)["src/Up.jl"].split("\n")
    assert after in source[int(place.removeprefix("src/Up.jl:")) - 1]

    uses = uses_of_changes(trees.store, {"": adaptation.tree}, [crossing], adaptation.citations)[""]
    listed = "ROOT Text4 b1 e1 f1 g1 h1 k1 l1 n1 old"
    assert sorted({each.name for each in uses}) == listed.split()


def test_the_printed_file_does_what_the_mined_rules_do(trees):
    cases = {name: each for name, each in LEARNED.items() if name != "an expired deprecation"}
    crossing = crossing_of(trees, cases)
    text = migration_file(trees.store, crossing)
    assert yaml.safe_load(text)["version"] == "2.0.0" and "# src/Up.jl:" in text
    new = trees.read(crossing.new_tree)["src/Up.jl"]
    shipped = trees.make({"src/Up.jl": new, ".lockstep/migrations/2.yaml": text})
    crossing = replace(crossing, new_tree=shipped)
    written = by_rules(trees.store, trees.make(dependent(cases, 2)), [crossing])
    assert trees.read(written.tree) == dependent(cases, 3)
    # A swap would be undone by a second rule for it.
    assert by_mining(trees.store, written.tree, [crossing], written.covered) is None


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("test/runtests.jl", "using Up, Test\n@test Up.CALL == 1\n", 2),
        ("README.md", "# Up\r\n\r\n```julia\r\nusing Up\r\nUp.CALL\r\n```\r\n", 5),
        ("docs/a.md", "```jldoctest\njulia> x = 1\n1\n\njulia> CALL\n3-element [\n```\n", 5),
        ("src/doc.jl", '"""\n```jldoctest\njulia> CALL\n1\n```\n"""\ng() = 1\n', 3),
    ],
)
def test_tests_and_doc_examples_teach_too(trees, path, text, line):
    crossing = trees.crossing("f(a, ctx) = 1", "f(a) = 1")
    old, new = (
        trees.make({path: text.replace("CALL", call)}, tree)
        for tree, call in ((crossing.old_tree, "f(x, 2)"), (crossing.new_tree, "f(x)"))
    )
    crossing = replace(crossing, old_tree=old, new_tree=new)
    adaptation = by_mining(trees.store, trees.make({"a.jl": "import Up\nUp.f(y, z)"}), [crossing])
    assert trees.read(adaptation.tree) == {"a.jl": "import Up\nUp.f(y)"}
    assert adaptation.citations[0].examples[0].place == f"{path}:{line}"


def test_neither_a_tests_placeholder_nor_a_name_that_only_a_test_has_is_copied(trees):
    crossing = trees.crossing("put(s, v) = 1\nsteps(a) = (1,)", "put(s, kind, v) = 1")
    tests = "Up.put(s, x)\nshow(Up.put(t, y))\nsum(Up.steps(a))\n"
    edited = "Up.put(s, :foo, x)\nshow(Up.put(t, :foo, y))\nsum(Up.fixed_steps(a))\n"
    old, new = (
        trees.make({"test/runtests.jl": f"using Up\n{text}"}, tree)
        for tree, text in ((crossing.old_tree, tests), (crossing.new_tree, edited))
    )
    crossings = [replace(crossing, old_tree=old, new_tree=new)]
    tree = trees.make({"a.jl": "import Up\nUp.put(y, z)\nUp.steps(z)"})
    assert by_mining(trees.store, tree, crossings) is None
    uses = uses_of_changes(trees.store, {"": tree}, crossings)[""]
    assert sorted(each.name for each in uses) == ["put", "steps"]


def test_one_mispaired_line_does_not_refute_a_rename(trees):
    uses = "".join(f"use{n}(x::NAME) = x.field{n}\n" for n in range(3))
    old = f"struct NAME end\n{uses}convert(::Type{{Array}}, A::NAME) = 1\nsep() = 0"
    new = f"struct NAME end\n{uses}convert(::Type{{NAME}}, A::Array) = 1\nsep() = 0\n"
    new += "convert(::Type{Array}, A::NAME) = 1"
    crossing = trees.crossing(old.replace("NAME", "Pseudo"), new.replace("NAME", "Blocked"))
    adaptation = by_mining(trees.store, trees.make({"a.jl": "import Up\nUp.Pseudo"}), [crossing])
    assert trees.read(adaptation.tree) == {"a.jl": "import Up\nUp.Blocked"}


def test_a_definition_that_gave_its_code_to_another_name_does_not_stop_the_mining(trees):
    uses = "".join(f"use{n}(x) = NAME(x.field{n})\n" for n in range(3))
    old = "set_level(file, level) = apply(file, level, :compress)\n"
    new = "set_level!(file) = 1\nsep() = 0\n" + old.replace("set_level", "deflate")
    old, new = old + uses.replace("NAME", "set_level"), new + uses.replace("NAME", "set_level!")
    assert adapted(trees, old, new, "import Up\nUp.set_level") == "import Up\nUp.set_level!"


def test_a_new_file_that_resembles_a_deleted_one_does_not_refute_a_rename(trees):
    uses = "".join(f"use{n}(x::NAME) = x.field{n}\n" for n in range(4))
    test = "using Up\n@test length(Up.NAME(keys, values)) == 3\n"
    crossing = trees.crossing(
        f"struct Listed end\nstruct NAME end\n{uses}".replace("NAME", "Hashed"),
        f"struct Listed end\nstruct NAME\n    slots\nend\n{uses}".replace("NAME", "Table"),
        files={"test/listed.jl": test.replace("NAME", "Listed")},
    )
    old = trees.make({"test/hashed.jl": test.replace("NAME", "Hashed")}, crossing.old_tree)
    tree = trees.make({"a.jl": "import Up\nUp.Hashed"})
    adaptation = by_mining(trees.store, tree, [replace(crossing, old_tree=old)])
    assert trees.read(adaptation.tree) == {"a.jl": "import Up\nUp.Table"}


def test_an_import_stays_while_a_use_of_it_is_left(trees):
    crossing = trees.crossing("long(x, n) = x^n\nshort(x) = long(x, 2)", "long(x, n) = x^n")
    tree = trees.make({"a.jl": "using Up: short\nshort(y)\nmap(short, z)"})
    adaptation = by_mining(trees.store, tree, [crossing])
    assert trees.read(adaptation.tree)["a.jl"] == "using Up: short, long\nlong(y, 2)\nmap(short, z)"
    uses = uses_of_changes(trees.store, {"": adaptation.tree}, [crossing], adaptation.citations)
    assert [each.line for each in uses[""]] == [1, 3]


def adapted(trees, old, new, code):
    found = by_mining(trees.store, trees.make({"a.jl": code}), [trees.crossing(old, new)])
    return trees.read(found.tree)["a.jl"] if found else code


def test_a_family_of_types_is_renamed_although_their_methods_changed_places(trees):
    def family(suffix, order):
        users = "".join(
            f"run{n}{a}(s::{a}{suffix}) = s.step{n}{a}\n" for a in "AB" for n in range(3)
        )
        return users + "".join(
            f"struct {a}{suffix} end\nsize_of(s::{a}{suffix}, rows, columns) = rows * {by}\n"
            for a, by in zip(order, ("columns + left + right", "columns - top - low"), strict=True)
        )

    old, new = family("Solver", "AB"), family("Space", "BA")
    assert adapted(trees, old, new, "import Up\nUp.ASolver") == "import Up\nUp.ASpace"


@pytest.mark.parametrize(("edits", "expected"), [(19, "Up.f(y, z)"), (20, "Up.f(z, y)")])
def test_twenty_edits_outweigh_one_place_that_was_overlooked(trees, edits, expected):
    def package(arguments):
        users = "".join(f"use{n}(a, b) = f({arguments}) + {n}\n" for n in range(edits))
        return f"f({arguments}) = a\n{users}forgotten(p, q) = f(p, q)"

    code = adapted(trees, package("a, b"), package("b, a"), "import Up\nUp.f(y, z)")
    assert code == f"import Up\n{expected}"


def test_one_line_that_stayed_does_not_rename_what_was_deleted_with_its_other_uses(trees):
    uses = "".join(f"walk{n}(tree, ::Indexed) = tree[{n}]\n" for n in range(6))
    old = f"struct Indexed end\n{uses}sep() = 0\ntrait(::Type{{One}}, x, y) = Indexed()"
    new = "struct Linked\n    parent\nend\nsep() = 0\ntrait(::Type{One}, x, y) = Linked()"
    code = "import Up\nUp.Indexed()"
    assert adapted(trees, old, new, code) == code


def test_a_move_is_spelt_from_the_package_and_leaves_its_modules_alone(trees):
    inner = "module NAME\nimport ..Tools\nconst T = Tools\ncheck(x) = T.f(x) + T.f(2x)\nend"
    tools = "module Tools\nf(x) = 1\nend\n"
    old, new = tools + inner.replace("NAME", "Was"), tools + inner.replace("NAME", "Now")
    code = "import Up\nimport Up: Tools\nUp.Was.check(1)"
    assert adapted(trees, old, new, code) == code.replace("Was", "Now")


def test_deprecations_that_only_types_tell_apart_are_a_rule_where_they_agree(trees):
    old = "add(q::A, x) = 1\nadd(p::B, y) = 2\ntake(q::A) = 1\ntake(q::B) = 2"
    new = "@deprecate add(q::A, x) push!(q, x)\n@deprecate add(p::B, y) push!(p, y)\n"
    new += "@deprecate take(q::A) pop!(q)\n@deprecate take(q::B) pop!(q).first"
    crossing = trees.crossing(old, new)
    tree = trees.make({"a.jl": "import Up\nUp.add(z, Up.take(z))"})
    adaptation = by_deprecations(trees.store, tree, [crossing])
    assert trees.read(adaptation.tree) == {"a.jl": "import Up\npush!(z, Up.take(z))"}
    (use,) = uses_of_changes(trees.store, {"": adaptation.tree}, [crossing])[""]
    assert use.change == "is deprecated for `pop!(q)` or `pop!(q).first`"


def test_a_file_that_does_not_parse_is_only_noted_where_no_deprecation_applies(trees):
    crossing = trees.crossing("f(x) = 1", "g(x) = 1\n@deprecate f(x) g(x)")
    tree, notes = trees.make({"old/bench.jl": "using Up\nh(]"}), []
    assert by_deprecations(trees.store, tree, [crossing], notes.append) is None
    assert [note.partition(" (")[0] for note in notes] == [
        "old/bench.jl:2: this does not parse as Julia"
    ]


def test_a_lost_export_that_the_dependent_passes_on_is_imported_once(trees):
    crossing = trees.crossing("export shy, coy\nshy() = 1\ncoy() = 2", "shy() = 1\ncoy() = 2")
    source = "module App\r\n  using Up # all\r\nIMPORTexport shy\r\nf() = shy() + COY()\r\nend"
    files = {"test/runtests.jl": "using App\nshy()"}
    tree = trees.make({**files, "src/App.jl": source.replace("IMPORT", "").replace("COY", "coy")})
    found = by_mining(trees.store, tree, [crossing])
    expected = source.replace("IMPORT", "  using Up: shy\r\n").replace("COY", "Up.coy")
    assert trees.read(found.tree) == {**files, "src/App.jl": expected}
    assert uses_of_changes(trees.store, {"": found.tree}, [crossing], found.citations) == {"": []}
