"""Each case is a script of its own, so that one Julia process serves a whole table."""

import pytest

from lockstep.adapt.rules.apply import by_rules

pytestmark = [pytest.mark.julia, pytest.mark.usefixtures("each_julia")]


def rename(old, new, **more):
    return {"rename": {"from": old, "to": new}, **more}


def rewrite(old, new, **more):
    return {"rewrite": {"from": old, "to": new}, **more}


def check(trees, crossing, cases, prelude=""):
    """A case is the code before and after, or code that has to stay as it is."""
    pairs = [(case, case) if isinstance(case, str) else case for case in cases]
    before = {f"case{n}.jl": f"{prelude}{old}\n" for n, (old, _) in enumerate(pairs)}
    after = {f"case{n}.jl": f"{prelude}{new}\n" for n, (_, new) in enumerate(pairs)}
    adaptation = by_rules(trees.store, trees.make(before), [crossing])
    found = trees.read(adaptation.tree)
    assert list(found.items()) == sorted(after.items()), adaptation.left
    assert not [(before[n.split(":")[0]], n) for n in adaptation.left if "parse" in n]
    return [note.split(": ", 1)[1] for note in adaptation.left]


def renaming(trees):
    return trees.crossing(
        "export old, @was\nold(x) = x\nhidden(x) = x\nmacro was(x) end",
        "export new, @now\nnew(x) = x\nsecret(x) = x\nmacro now(x) end",
        rules=[rename("old", "new"), rename("hidden", "secret"), rename("@was", "@now")],
    )


def test_a_name_is_followed_however_it_was_brought_in(trees):
    cases = [
        ("using Up\nold(1); map(old, x)", "using Up\nnew(1); map(new, x)"),
        ("import Up\nUp.old(Up.hidden(1))", "import Up\nUp.new(Up.secret(1))"),
        ("import Up as U\nU.old(1)", "import Up as U\nU.new(1)"),
        ("import Up\nconst U = Up\nU.old(1)", "import Up\nconst U = Up\nU.new(1)"),
        ("using Up: a, hidden,\n  b\nhidden(1)", "using Up: a, secret,\n  b\nsecret(1)"),
        ("import Up.hidden\nhidden(x::T) = 1", "import Up.secret\nsecret(x::T) = 1"),
        ("using Up: old as o\no(1)", "using Up: new as o\no(1)"),
        ("import Up\nconst old = Up.old\nold(1)", "import Up\nconst old = Up.new\nold(1)"),
        ("import Up\nUp.old(x::T) = 1", "import Up\nUp.new(x::T) = 1"),
        ("using Up\nexport old", "using Up\nexport new"),
        ("using Up\n@was 1; Up.@was 2; @Up.was 3", "using Up\n@now 1; Up.@now 2; @Up.now 3"),
        ("using Up: @was\n@was(1)", "using Up: @now\n@now(1)"),
        ('using Up\n"old $(old(1)) $old"', 'using Up\n"old $(new(1)) $new"'),
        ("using Up\nf(; old); f(old=old)", "using Up\nf(; old=new); f(old=new)"),
        ("using Up\nmacro m() :(old(1)) end", "using Up\nmacro m() :(new(1)) end"),
        ("using Up\nlet old = old; old end", "using Up\nlet old = new; old end"),
        ("using Up\nf(; old=old) = old", "using Up\nf(; old=new) = old"),
        ("using Up\nfor old in old(1); old end", "using Up\nfor old in new(1); old end"),
        ("using Up\nf(old) = old\ng() = old", "using Up\nf(old) = old\ng() = new"),
        ("\ufeffusing Up\r\né = old('é') # old\r", "\ufeffusing Up\r\né = new('é') # old\r"),
        # The new name is taken.
        ("using Up\nf(new) = old(new)", "using Up\nf(new) = Up.new(new)"),
        ("using Up: old\nnew() = old(1)", "using Up: Up\nnew() = Up.new(1)"),
    ]
    assert check(trees, renaming(trees), cases) == []


def test_homonyms_strings_and_comments_stay(trees):
    cases = [
        ("old(1)", "new(1)"),
        "hidden(1)",
        "old(x) = x\nold(1)",
        "old(1)\nfunction old end",
        "struct old end\nold()",
        "using Other: old\nold(1)",
        "Other.old(1); x.old; x.y.old(1); f().old",
        "module Inner\nold(1)\nend",
        '# old(1)\n#= old =# "old(1)"; raw"$old"; :old; `old`',
        '"""\n    old(x)\n"""\nf(x) = x',
        "f(old=1); (old=1, b=2); f(; old=1); @m old=1 g()",
        "f(old) = old(1)",
        "f(x, old::T=1) = old",
        "f(; old...) = old",
        "f((a, old)) = old",
        "f(@nospecialize(old)) = old",
        "f(x::old) where {old <: T} = old",
        "function (old::T)(x) old end",
        "function f() g(old); old = 1 end",
        "function f() old(x) = x; old(1) end",
        "function f() a, old = g(); () -> old end",
        "function f(); (; old) = g(); old end",
        "function f() local old; old end",
        "function f() if c; old = 1 end; old end",
        "old -> old; (a, old) -> old; function (old) old end",
        "map(x) do old; old end",
        "[old for old in x if old]; [old for a in x for old in a]",
        "for a in x, old in a; old end",
        "let old; old end",
        "try f() catch old; old end",
        "struct A; old::Int; end; struct B{old}; x::old; end",
        '@testset "a" begin old = 1; old end',
        "f(Up) = Up.old",
        "function f() @label old; @goto old end",
    ]
    assert check(trees, renaming(trees), cases, prelude="using Up\n") == []


def test_names_are_followed_through_includes_submodules_and_tests(trees):
    before = {
        "lib/Dep/src/Dep.jl": 'module Dep\nusing Up\nusing Up: hidden\ninclude("a.jl")\n'
        'module Own\ninclude(joinpath(@__DIR__, "own", "b.jl"))\nend\n'
        "module Sub\nusing ..Dep: hidden\nhidden(1)\nend\nend\n",
        "lib/Dep/src/a.jl": "old(hidden(1))\n",
        "lib/Dep/src/own/b.jl": "old(hidden(1))\n",
        "lib/Dep/test/runtests.jl": "using Dep\nforeach(include, readdir())\n",
        "lib/Dep/test/deep/c.jl": "Dep.old(Dep.hidden(old(1)))\n",
    }
    after = trees.read(by_rules(trees.store, trees.make(before), [renaming(trees)]).tree)
    entry = "lib/Dep/src/Dep.jl"
    assert after == before | {
        entry: before[entry].replace("hidden", "secret"),
        "lib/Dep/src/a.jl": "new(secret(1))\n",
        "lib/Dep/test/deep/c.jl": "Dep.new(Dep.secret(old(1)))\n",
    }


def test_arguments_move_and_the_layout_stays(trees):
    code = "export f\nf(a, b) = 1"
    crossing = trees.crossing(code, code, rules=[rewrite("f($a, $b)", "f($b, $a)")])
    cases = [
        ("f(a, b)", "f(b, a)"),
        ("Up.f( a ,b )", "Up.f( b ,a )"),
        ("f(f(a, b), g(f(c, d)))", "f(g(f(d, c)), f(b, a))"),
        ("f(\n    a, # one, two\n    b,\n)", "f(\n    b, # one, two\n    a,\n)"),
        ("f(a #= x; =#, b)", "f(b #= x; =#, a)"),
        ("f.(a, b)", "f.(b, a)"),
        ("f(a, @m b)", "f((@m b), a)"),
        ("f(a, x for x in y)", "f((x for x in y), a)"),
        ("f(x -> x + 1, (b))", "f((b), x -> x + 1)"),
        ("using Up: f as g\ng(a, b)", "using Up: f as g\ng(b, a)"),
        ("const g = Up.f\ng(a, b)", "const g = Up.f\ng(b, a)"),
        ("Up.f(a::A, b) where {A} = f(a, b)", "Up.f(b, a::A) where {A} = f(b, a)"),
        "f(a); f(a, b, c)",
        "f(a, b...)",
        "f(a, b; k=1)",
        "f(b) do x; x end",
    ]
    near = "not rewritten, since the rule for `f($a, $b)` nearly fits:"
    assert sorted(check(trees, crossing, cases, prelude="using Up\n")) == [
        "not rewritten, since the `do` block would not stay the first argument",
        f"{near} `b...` may be any number of arguments",
        f"{near} it has no `; $rest...` to take `k=1`",
        f"{near} it takes 2 arguments there, not 1",
        f"{near} it takes 2 arguments there, not 3",
    ]


def test_keywords_and_variadic_arguments(trees):
    code = "export f, g, h, k, @m\nf(a; k...) = 1\ng() = 1\nh() = 1\nk() = 1\nmacro m() end"
    rules = [
        rewrite("f($args...; strict=$s, $rest...)", "f($args...; validate=$s, $rest...)"),
        rewrite("g($first, $args...; ctx=$c, $rest...)", "g($first, $args...; $rest...)"),
        rewrite("h($a, $b)", "h($a; size=$b)"),
        rewrite("k($args...; $rest...)", "wrap(k($args...; $rest...), [0, $args...])"),
        rewrite("@m($a, $rest...)", "@m($rest..., $a)"),
    ]
    cases = [
        ("f(a, b; x=1, strict = true, y)", "f(a, b; x=1, validate = true, y)"),
        ("f(a, strict=false)", "f(a, validate=false)"),
        ("f(; strict)", "f(; validate=strict)"),
        ("f(xs...; strict=1, kw...)", "f(xs...; validate=1, kw...)"),
        ("g(a; ctx)", "g(a)"),
        ("g(a, b; ctx, x=1)", "g(a, b; x=1)"),
        ("g(a; ctx) do x\n g(x; ctx)\nend", "g(a) do x\n g(x)\nend"),
        ("g(; ctx=c) do x\n x\nend", "g() do x\n x\nend"),
        ("g(a; # why\n  ctx)", "g(a) #= why =#"),
        ("h(a,\n  b)", "h(a;\n  size=b)"),
        ("k(); k(a, b; c)", "wrap(k(), [0]); wrap(k(a, b; c), [0, a, b])"),
        ("@m a b c", "@m(b, c, a)"),
        "f(a; other=1)",
        "f(a; strict=1, validate=2)",
    ]
    left = check(trees, trees.crossing(code, code, rules=rules), cases, prelude="using Up\n")
    assert left == ["not rewritten, since a keyword would be given twice"]


def test_precedence_is_kept(trees):
    code = "export twice, same\ntwice(x) = 1\nsame(x) = 1"
    rules = [rewrite("twice($x)", "$x * 2"), rewrite("same($x)", "$x")]
    cases = [
        ("y = twice(a + b)", "y = (a + b) * 2"),
        ("1 / twice(a)", "1 / (a * 2)"),
        ("f(twice(g(a)))", "f(g(a) * 2)"),
        ("twice(a).b; -same(a + b); same(a)[1]", "(a * 2).b; -(a + b); a[1]"),
        ("twice(twice(a))", "(a * 2) * 2"),
        ("1 / same(twice(a))", "1 / (a * 2)"),
        ("2same(a); 2same(3)", "2(a); 2(3)"),
        ("y = same(a\n - b)", "y = (a\n - b)"),
        "twice.(a)",
        "Up.twice(x::T) = 1",
    ]
    left = check(trees, trees.crossing(code, code, rules=rules), cases, prelude="using Up\n")
    assert len(left) == 2


def test_new_names_are_written_so_that_they_resolve(trees):
    crossing = trees.crossing(
        "export f, moved\nf(a, b) = 1\nmoved() = 1\ngone() = 1",
        "export g\ng(a) = 1\npack(a, b) = 1\nmodule Sub\nmoved() = 1\nend",
        rules=[
            rewrite("f($a, $b)", "g(pack($a, length($b)))"),
            rename("moved", "Sub.moved"),
            rename("gone", "Other.gone"),
        ],
    )
    cases = [
        ("using Up\nf(a, b)", "using Up\ng(Up.pack(a, length(b)))"),
        ("import Up as U\nU.f(a, b)", "import Up as U\nU.g(U.pack(a, length(b)))"),
        ("using Up: f\nf(a, b)", "using Up: pack, g\ng(pack(a, length(b)))"),
        ("using Up\nmoved(); Up.moved()", "using Up\nUp.Sub.moved(); Up.Sub.moved()"),
        ("using Up: moved\nmoved()", "using Up: Sub.moved\nmoved()"),
        ("using Up, Other\nUp.gone()", "using Up, Other\nOther.gone()"),
        "using Up\nUp.gone()",
        "using Up: gone\ngone()",
        "using Up\nh(length) = f(a, b)",
    ]
    assert {
        note.removeprefix("not rewritten, since ") for note in check(trees, crossing, cases)
    } == {
        "Other.gone is not in scope here",
        "length is a local variable here",
    }


def test_definitions_are_dropped_and_replaced(trees):
    crossing = trees.crossing(
        "hook(job) = 1\nreset() = 1\nfree!(x) = 1",
        "free!(x) = 1\nstorage(x) = 1",
        rules=[
            {"drop": "hook"},
            {"drop": "reset()"},
            rewrite("free!($a::$T) = free!($a.$field)", "storage($a::$T) = $a.$field"),
        ],
    )
    cases = [
        ('a\n\n"Why."\n@inline function Up.hook(j::J)\n    1\nend\n\nb', "a\n\nb"),
        ("import Up: hook, other\nhook(j::J) = 1\nb", "import Up: other\nb"),
        ("function init()\n    Up.reset()\n    b\nend", "function init()\n    b\nend"),
        ("free!(x::Mine) = Up.free!(x.data)", "Up.storage(x::Mine) = x.data"),
        "free!(x::Mine) = Up.free!(y.data)",
        "hook(j) = 1",
        "x = Up.reset()",
        "@test Up.reset()",
    ]
    assert len(check(trees, crossing, cases, prelude="import Up\n")) == 2


def test_a_constructor_added_without_an_import_is_not_a_homonym(trees):
    crossing = trees.crossing(
        "export Old, Make\nstruct Old end\nMake() = 1",
        "export New, Build\nstruct New end\nBuild() = 1",
        rules=[rename("Old", "New"), rename("Make", "Build")],
    )
    cases = [("Old(x::Mine) = Old()", "Up.New(x::Mine) = New()"), "Make(x::Mine) = Make(1)"]
    check(trees, crossing, cases, prelude="using Up\n")


def test_a_pattern_without_the_upstream_needs_paths(trees):
    rules = [
        rewrite("Dict{UInt, Any}", "Dict{Any, Any}", paths="case0.jl"),
        rewrite("length($x)", "size($x)"),
        rename("f", "g", paths=["case1.jl"]),
    ]
    cases = [
        ("Dict{K, Dict{UInt,Any}}(); Up.f()", "Dict{K, Dict{Any,Any}}(); Up.f()"),
        ("Dict{UInt, Any}(); Up.f(length(x))", "Dict{UInt, Any}(); Up.g(length(x))"),
    ]
    check(trees, trees.crossing("f() = 1", "g() = 1", rules=rules), cases, prelude="using Up\n")


def test_the_rules_of_one_version_do_not_feed_each_other(trees):
    code = "export a, b, f, old\na() = 1\nb() = 1\nf(x) = 1\nold(x, y) = 1"
    rules = [
        rename("a", "b"),
        rename("b", "a"),
        rewrite("f($x)", "f($x, 1)"),
        rewrite("f($x, $y)", "f($y, $x)"),
        rename("old", "new"),
        rewrite("new($x, $y)", "new($y, $x)"),
    ]
    cases = [
        ("a(b())", "b(a())"),
        ("f(x); f(x, y)", "f(x, 1); f(y, x)"),
        ("old(x, y); old(x)", "new(y, x); new(x)"),
        ("using Up: a, b\na(b())", "using Up: a, b\nb(a())"),
    ]
    crossing = trees.crossing(code, code.replace("old", "new"), rules=rules)
    check(trees, crossing, cases, prelude="using Up\n")


def test_without_the_upstreams_source_new_names_are_qualified(trees):
    rules = [rename("old", "new"), rewrite("f($a, $b)", "g($b, $a)")]
    cases = [
        ("using Up\nold(f(a, b))", "using Up\nUp.new(Up.g(b, a))"),
        ("using Up: old\nold(1)", "using Up: new\nnew(1)"),
        "import Up\nold(f(a, b))",
    ]
    check(trees, trees.crossing(None, None, rules=rules), cases)


def test_a_macro_comes_off_a_definition_that_has_a_docstring_or_another_macro(trees):
    rules = [rewrite("@device $f", "$f")]
    cases = [
        ('"Why."\n@device function f()\n    1\nend', '"Why."\nfunction f()\n    1\nend'),
        ('"Why."\n@device f(x) = 1', '"Why."\nf(x) = 1'),
        ('"Why."\n@device @inline f(x) = 1', '"Why."\n@inline f(x) = 1'),
        ("@inline @device f(x) = 1", "@inline f(x) = 1"),
    ]
    crossing = trees.crossing("export @device\nmacro device(f) end", "g() = 1", rules=rules)
    assert check(trees, crossing, cases, prelude="using Up\n") == []


def test_a_pattern_holds_the_dependents_types_and_builds_names(trees):
    rules = [
        rewrite("convert_to(Wrapper{$T}, $x)", "convert_to($(T)Like, $x)"),
        rewrite("Box{$T}", "Any$(T)Box{1}"),
        rewrite("convert_to(Dict, $x)", '"a$(x)b"'),
    ]
    code = "export convert_to\nconvert_to(T, x) = 1\nstruct IntLike end"
    cases = [
        ("convert_to(Wrapper{Array}, 1)", "convert_to(ArrayLike, 1)"),
        ("convert_to(Wrapper{Other.Array}, 1)", "convert_to(Other.ArrayLike, 1)"),
        ("convert_to(Wrapper{Int}, 1)", "convert_to(Up.IntLike, 1)"),
        ("f(x::Box{Red}) = 1", "f(x::AnyRedBox{1}) = 1"),
        "convert_to(Wrapper{f(1)}, 1)",
        "struct Dict end\nconvert_to(Dict, 1)",
    ]
    prelude = "using Up\nstruct Wrapper{T} end\nstruct Box{T} end\n"
    left = check(trees, trees.crossing(code, code, rules=rules), cases, prelude)
    assert "not rewritten, since $T is not a name here, so none can be built from it" in left
    assert any(each.endswith("nearly fits: `Dict` means something else here") for each in left)


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (rewrite("f(:fast, $x)", "f($x)"), "`:slow` stands where it has `:fast`"),
        (rewrite("f($a, $x; k=$k)", "f($x)"), "the keyword k is not given"),
        (rewrite("f($x, $x)", "f($x)"), "$x would be both `:slow` and `length(1)`"),
        (rewrite("f($a, $x)", "f($x)", paths="src/"), "its `paths` leave this file out"),
        (rewrite("length($x)", "size($x)"), "it names nothing of Up, and so needs `paths`"),
    ],
)
def test_a_rule_that_nearly_matched_says_why(trees, rule, reason):
    told, tree = [], trees.make({"a.jl": "import Up\nUp.f(:slow, length(1))"})
    crossing = trees.crossing("f(a, b) = 1", "f(a, b) = 2", rules=[rule])
    assert by_rules(trees.store, tree, [crossing], told.append) is None
    assert [(each[:7], each.partition("nearly fits: ")[2]) for each in told] == [
        ("a.jl:2:", reason)
    ]
