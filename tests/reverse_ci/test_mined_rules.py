"""From an upstream's branch with no migration file to adapted code, with real Julia."""

import pytest
import yaml

from tests.support.world import package

pytestmark = pytest.mark.julia

CODE = "used(x) = Base1.scale(x, 2)\nfunction unused(x)\n    return Base1.scale(x, 3)\nend"


def swap(world):
    world.add("Base1", code="scale(x, by) = x / by\ngone() = 1")
    swapped = package("Base1", "2.0.0", code="scale(by, x) = x / by")
    world.commit("Base1.jl", swapped, branch="next")
    return "Base1=repos/Base1.jl#next"


@pytest.mark.julia(precompiles=False)
def test_an_edit_cites_the_upstream_and_one_that_no_test_ran_is_unconfirmed(world):
    bump, tests = swap(world), "@test Mid.used(4) == Mid.Base1.scale(4, 2) == 2"
    world.add("Mid", deps={"Base1": "1"}, code=CODE, tests=tests)
    done = world.run("test", bump, "--json")
    (result,), (repo,) = done.json["results"], done.json["repos"]
    assert (done.code, result["verdict"]) == (0, "adapted")
    assert [(each["path"], each["line"]) for each in repo["edits"]] == [
        ("src/Mid.jl", 3),
        ("src/Mid.jl", 5),
        ("test/runtests.jl", 3),
    ]
    assert repo["edits"][0]["learned_from"][0]["place"] == "src/Base1.jl:2"
    assert repo["unconfirmed"] == ["src/Mid.jl:5"]
    assert yaml.safe_load(world.run("rules", bump).out) == {
        "version": "2.0.0",
        "rules": [{"rewrite": {"from": "scale($a, $b)", "to": "scale($b, $a)"}}],
    }


def test_adapt_widens_no_bound_over_a_removed_name(world):
    bump = swap(world)
    world.add("Mid", deps={"Base1": "1"}, code="f() = Base1.gone()")
    done = world.run("adapt", bump, "--in", "repos/Mid.jl")
    assert "Base1.gone: was removed" in done.out and "is not widened" in done.out
    assert 'Base1 = "1"' in (world.path("Mid.jl") / "Project.toml").read_text()


def test_adapt_says_that_a_bound_which_it_only_widened_is_untested(world):
    bump = swap(world)
    world.add("Mid", deps={"Base1": "1"})
    done = world.run("adapt", bump, "--in", "repos/Mid.jl")
    assert '"1" -> "1, 2"' in done.out and "no test ran" in done.out


@pytest.mark.julia(precompiles=False)
def test_the_error_behind_a_mined_edit_points_to_every_line_like_the_one_that_threw(world):
    macro = "macro units(names...)\nesc(Expr(:block, (:($n() = 1) for n in names)...))\nend\n"
    world.add("Base1", code=f"{macro}@units inch metre\nscale(x, by::Int) = x / by")
    new = package("Base1", "2.0.0", code=f"{macro}@units metre\nscale(by::Int, x) = x / by")
    world.commit("Base1.jl", new, branch="next")
    code = "used(x) = Base1.scale(x, 2) +\n  size()\nsize() = Base1.inch()\nrare() = Base1.inch()"
    world.add("Mid", deps={"Base1": "1"}, code=code, tests="@test Mid.used(4.0) == 3")
    done = world.run("test", "Base1=repos/Base1.jl#next")
    assert done.code == 1
    assert "test/runtests.jl:3 → src/Mid.jl:3" in done.out
    assert "With that, it fails at src/Mid.jl:5: UndefVarError: `inch` not defined" in done.out
    assert "Base1.inch: was not defined when the tests ran\n      src/Mid.jl:5, 6" in done.out
