import pytest

from lockstep import Version
from lockstep.resolver.resolver import Resolver
from tests.support.registries import need, registry, release

JLLS = {f"{name}_jll {major}": {} for name in "XY" for major in (22, 23, 24)}
TOOLS = {"Tools 0.1": {}, "Tools 1": {"X_jll": "22"}}


def blockers(folder, table, compiler_needs):
    bump = release("Compiler 2", compiler_needs)
    resolver = Resolver(registry(folder, table | JLLS), Version(1, 12, 5), [bump])
    found = resolver.blockers([need("Backend", "=1"), need("Compiler", "=2")])
    return [f"{each.package} {each.version} {each.dependency}" for each in found]


@pytest.mark.parametrize("needs", [{"X_jll": "23"}, {"X_jll?": "23"}, {"Wrapper": "2"}])
def test_a_cap_on_a_shared_jll_is_named_though_an_ancient_version_would_dodge_it(tmp_path, needs):
    table = {
        "Backend 1": {"Compiler": "1", "Tools": None, "X_jll": None},
        "Wrapper 1": {"X_jll": "22"},
        "Wrapper 2": {"X_jll": "23"},
    }
    assert blockers(tmp_path, table | TOOLS, needs) == [
        "Backend 1.0.0 Compiler",
        "Tools 1.0.0 X_jll",
    ]


def test_a_conflict_on_one_jll_does_not_hide_that_on_another(tmp_path):
    table = {"Backend 1": {"Compiler": "1, 2", "Tools": None, "Y_jll": "22"}}
    assert blockers(tmp_path, table | TOOLS, {"X_jll": "23", "Y_jll": "23"}) == [
        "Backend 1.0.0 Y_jll",
        "Tools 1.0.0 X_jll",
    ]


def test_a_cap_that_the_bump_can_live_with_is_no_blocker(tmp_path):
    table = {
        "Backend 1": {"Compiler": "1", "Tools": None},
        "Wrapper 2.0": {"X_jll": "22"},
        "Wrapper 2.1": {"X_jll": "23"},
    }
    assert blockers(tmp_path, table | TOOLS, {"Wrapper": "2"}) == ["Backend 1.0.0 Compiler"]


def test_what_the_dependent_itself_holds_back_is_not_blamed_on_the_bump(tmp_path):
    table = {"Backend 1": {"Compiler": "1", "Tools": None, "X_jll": "23"}}
    assert blockers(tmp_path, table | TOOLS, {}) == ["Backend 1.0.0 Compiler"]
