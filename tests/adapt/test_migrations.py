from dataclasses import replace

import pytest

from lockstep.adapt.migrations import crossed_migrations
from lockstep.adapt.rules.apply import by_deprecations, by_rules
from lockstep.errors import BadInput

CODE = "export f\nf(a, b) = 1"
SWAP = {"rewrite": {"from": "f($a, $b)", "to": "f($b, $a)"}}
USER = {"src/Dep.jl": "module Dep\nusing Up\nf(1, 2)\nend\n"}


def migration(version, *rules):
    lines = "".join(f"  - {rule}\n" for rule in rules or ["drop: f"])
    return {f".lockstep/migrations/{version}.yaml": f"version: {version}\nrules:\n{lines}"}


def versions(trees, crossing):
    return [each.version.short for each in crossed_migrations(trees.store, crossing)]


@pytest.mark.parametrize(
    ("old", "new", "crossed"),
    [
        ("1.0.0", "2.0.0", ["1.2", "1.10", "2"]),
        ("1.2.0", "1.10.3", ["1.10"]),
        ("1.10.0", "2.0.0-dev", ["2"]),
        ("2.0.0", "2.1.0", []),
        ("2.0.0-dev", "2.0.1", []),
        (None, "2.1.0", ["2"]),
    ],
)
def test_only_the_versions_crossed_count(trees, old, new, crossed):
    files = migration("1.10") | migration("v1.2") | migration("2.0") | migration("3")
    assert versions(trees, trees.crossing(CODE, CODE, versions=(old, new), files=files)) == crossed


def test_a_candidate_with_its_old_version_crosses_only_the_rules_that_it_adds(trees):
    files = migration("1.0") | migration("2.0", "drop: f", "drop: g") | migration("3.0")
    crossing = trees.crossing(CODE, CODE, versions=("1.4.0", "1.4.0"), files=files)
    crossing = replace(crossing, old_tree=trees.make(migration("2.0"), crossing.old_tree))
    found = crossed_migrations(trees.store, crossing)
    assert [[rule.drop for rule in each.rules] for each in found] == [["g"], ["f"]]


def test_they_come_from_the_package_its_repository_and_the_manifest_once_each(trees, tmp_path):
    path = tmp_path / "règles 1.yaml"
    path.write_bytes("\ufeffversion: 1.5\r\nrules:\r\n  - drop: é\r\n".encode())
    crossing = replace(
        trees.crossing(CODE, CODE, files=migration("1.7")),
        new_root=trees.make(migration("1.7") | migration("1.8")),
        migrations=(path, {"version": 2, "rules": [SWAP]}),
    )
    assert versions(trees, crossing) == ["1.5", "1.7", "1.8", "2"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (migration("2.0", "renam: {from: a, to: b}"), r"2\.0\.yaml:3: .*Did you mean rename"),
        (migration("2.0", "rename: {from: a}"), r"2\.0\.yaml:3: rules\.0\.rename\.to: .*required"),
        (migration("2.0", "paths: src"), "one of `rename`, `rewrite` and `drop`"),
        (migration("soon"), "'soon' is not a version"),
    ],
)
def test_a_bad_file_is_refused(trees, files, message):
    with pytest.raises(BadInput, match=message):
        by_rules(trees.store, trees.make(USER), [trees.crossing(CODE, CODE, files=files)])


@pytest.mark.usefixtures("no_julia")
def test_julia_does_not_start_where_nothing_could_match(trees):
    tree = trees.make(USER)
    crossings = [trees.crossing(CODE, CODE + "+1", rules=r) for r in (None, [{"drop": "unused"}])]
    assert by_rules(trees.store, tree, crossings) is None
    assert by_deprecations(trees.store, tree, crossings) is None


@pytest.mark.julia
@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("rewrite", "f($a", "f($a)", r"`f\(\$a` does not parse"),
        ("rewrite", "f($a)", "f($b)", r"uses \$b, which `from` lacks"),
        ("rewrite", "f($a...)", "f($a)", "stands for several"),
        ("rewrite", "f($a..., $b...)", "f($a...)", "has two"),
        ("rewrite", "f($a); f($a)", "f($a)", "not one expression"),
        ("rename", "f(x)", "g", "takes two names"),
    ],
)
def test_a_bad_rule_is_refused(trees, kind, old, new, message):
    crossing = trees.crossing(CODE, CODE, rules=[SWAP, {kind: {"from": old, "to": new}}])
    with pytest.raises(BadInput, match=f"for Up, rule 2: .*{message}"):
        by_rules(trees.store, trees.make(USER), [crossing])


@pytest.mark.julia
def test_a_second_pass_gives_the_same_tree_without_julia(trees, request):
    arguments = trees.store, trees.make(USER), [trees.crossing(CODE, CODE, rules=[SWAP])]
    first = by_rules(*arguments)
    assert first.origin == "the migration rules of Up 2.0"
    assert "f(2, 1)" in trees.read(first.tree)["src/Dep.jl"]
    request.getfixturevalue("no_julia")
    assert by_rules(*arguments) == first


@pytest.mark.julia
def test_versions_apply_one_after_another(trees):
    files = migration("2.0", "rename: {from: f, to: g}")
    files |= migration("3.0", "rewrite: {from: 'g($a, $b)', to: 'h($b, $a)'}")
    crossing = trees.crossing(CODE, "export h\nh(a, b) = 1", versions=("1", "3"), files=files)
    adaptation = by_rules(trees.store, trees.make(USER), [crossing])
    assert "\nUp.h(2, 1)\n" in trees.read(adaptation.tree)["src/Dep.jl"]
    assert adaptation.origin == "the migration rules of Up 2.0 and Up 3.0"


@pytest.mark.julia
def test_a_file_that_does_not_parse_is_named_and_left(trees):
    crossings = [trees.crossing(CODE, CODE, rules=[SWAP])]
    broken = {"test/a.jl": "using Up\nf(1, 2)\nf(]\n", "test/unrelated.jl": "using (]"}
    adaptation = by_rules(trees.store, trees.make(USER | broken), crossings)
    assert trees.read(adaptation.tree).items() >= broken.items()
    [note] = adaptation.left
    assert note.startswith("test/a.jl:3: this does not parse as Julia")
    with pytest.raises(BadInput, match=r"test/a\.jl:3"):
        by_rules(trees.store, trees.make(broken), crossings)


@pytest.mark.julia
def test_what_would_not_parse_is_not_written(trees):
    rules = [{"rewrite": {"from": "f($a, $b)", "to": "function $a() $b end"}}]
    files = {"good.jl": "using Up\nf(a, 2)\n", "bad.jl": "using Up\nf(1, 2)\n"}
    adaptation = by_rules(trees.store, trees.make(files), [trees.crossing(CODE, CODE, rules=rules)])
    assert trees.read(adaptation.tree) == files | {"good.jl": "using Up\nfunction a() 2 end\n"}
    assert adaptation.left[0].startswith("bad.jl: not rewritten")


@pytest.mark.julia
def test_an_upstream_in_the_same_repository_is_not_rewritten(trees):
    upstream = {"lib/Up/src/Up.jl": f"module Up\n{CODE}\ng() = f(1, 2)\nend\n"}
    crossing = trees.crossing(CODE, CODE, rules=[SWAP])
    after = trees.read(by_rules(trees.store, trees.make(USER | upstream), [crossing]).tree)
    assert after == upstream | {"src/Dep.jl": USER["src/Dep.jl"].replace("1, 2", "2, 1")}


@pytest.mark.julia
@pytest.mark.usefixtures("each_julia")
def test_new_deprecations_become_rules_where_syntax_can_tell(trees):
    kept = "export a, b, c, d, e, T, fresh\nfresh(x...) = 1\n@deprecate ancient fresh\n"
    old = kept + "a(x) = 1\nb(x, y) = 1\nc(x...) = 1\nd(x) = 1\ne(x) = 1\nstruct T end"
    new = kept + (
        "@deprecate a fresh\n"
        "Base.@deprecate b(x::Int, y; k) b(y; x, k=k + 1) false\nb(y; x, k) = 1\n"
        "@deprecate c(xs...; kw...) fresh(0, xs...; kw...)\n"
        "@deprecate d(x::Int) d(string(x))\nd(x::String) = 1\n"
        "@deprecate e(x::S) where {S} fresh(S, x)\n"
        "struct U end\nBase.@deprecate_binding T U\n"
    )
    before = "using Up\na(1); b(p, q; k=2); b(q); c(1, 2; z); d(1); e(1); T(); ancient()\n"
    adaptation = by_deprecations(
        trees.store, trees.make({"a.jl": before}), [trees.crossing(old, new)]
    )
    assert trees.read(adaptation.tree)["a.jl"] == (
        "using Up\nfresh(1); b(q; x=p, k=2 + 1); b(q); fresh(0, 1, 2; z); d(string(1)); e(1);"
        " Up.U(); ancient()\n"
    )
    assert adaptation.origin == "the deprecations of Up 2"
