import itertools
import json
import os
import subprocess

import pytest
from pysat.formula import IDPool
from pysat.solvers import Glucose3

from lockstep import Version
from lockstep.julia.registry.registries import Registries
from lockstep.julia.stdlibs import stdlibs
from lockstep.julia.toolchain import find_julia
from lockstep.resolver.catalogue import JULIA_UUID
from lockstep.resolver.query import asked_requirement
from lockstep.resolver.resolver import Conflict, Resolver, Solution
from tests.support.registries import need, random_question, registry, release, write_registry

JULIA = Version(1, 12, 5)


def versions(answer):
    assert isinstance(answer, Solution), answer.sentences
    return {each.name: str(each.version) for each in answer.releases.values()}


def lifts(blockers):
    return [f"{each.package} {each.version} {each.dependency}" for each in blockers]


@pytest.fixture
def resolver(tmp_path):
    def make(table, julia=JULIA, **overlays):
        return Resolver(registry(tmp_path / "registry", table), julia, **overlays)

    return make


def test_takes_the_newest_that_is_not_yanked_and_runs_on_this_julia(resolver):
    table = {"A 1.0.0+9": {}, "A 1.0.0+10": {}, "A 1.0.0+11!": {}, "A 2": {"julia": "1.13"}}
    assert versions(resolver(table).solve([need("A")])) == {"A": "1.0.0+10"}


def test_a_dependency_gives_way_before_its_dependent_does(resolver):
    table = {"App 1": {"Core": None, "Mid": None}, "Mid 0.1": {}, "Mid 1": {"Core": "1"}}
    answer = resolver(table | {"Core 1": {}, "Core 2": {}}).solve([need("App")])
    assert versions(answer) == {"App": "1.0.0", "Core": "1.0.0", "Mid": "1.0.0"}


def test_a_weak_bound_binds_and_pulls_nothing_in(resolver):
    found = resolver({"A 1": {"B?": "1", "Unlisted?": "1"}, "B 1": {}, "B 2": {}})
    assert versions(found.solve([need("A")])) == {"A": "1.0.0"}
    assert versions(found.solve([need("A"), need("B")]))["B"] == "1.0.0"
    assert versions(found.solve([need("A"), need("B?", "2")])) == {"A": "1.0.0"}
    assert 'A 1.0.0 allows B only at "1".' in found.solve([need("A"), need("B", "2")]).sentences


def test_a_standard_library_is_julias_copy_whatever_is_registered(resolver):
    table = {"A 1": {"LinearAlgebra": "~1.10"}, "LinearAlgebra 1.10.0": {}}
    assert versions(resolver(table, Version(1, 10, 4)).solve([need("A")])) == {"A": "1.0.0"}
    assert resolver(table).solve([need("A")]).sentences == [
        "The request needs A.",
        'A 1.0.0 needs LinearAlgebra "1.10 - 1.10", but Julia 1.12.5 comes with 1.12.0.',
    ]


def test_fixed_replaces_the_registered_versions(resolver):
    table = {"A 1": {"Core": "1"}, "B 1": {"Core": "1, 2"}, "Core 1": {}}
    overlay = [release("Core 2.0.0-dev", {"New": "0.1"}), release("New 0.1"), release("Idle 1")]
    fixed = resolver(table, fixed=overlay)
    expected = {"B": "1.0.0", "Core": "2.0.0-dev", "New": "0.1.0"}
    assert versions(fixed.solve([need("B")])) == expected
    assert isinstance(fixed.solve([need("A")]), Conflict)


def test_a_conflict_leaves_out_bystanders_and_joins_versions(resolver):
    table = {f"A 1.{minor}": {"Core": f"1.{minor}", "Other": "1"} for minor in range(9)}
    table |= {f"Core {each}": {} for each in ("1.0", "1.4", "1.9", "2")} | {"Other 1": {}}
    assert resolver(table).solve([need("Other"), need("A"), need("Core", "2")]).sentences == [
        "The request needs A.",
        'The request needs Core "2".',
        'A, in every version, needs Core "1".',
    ]


def test_a_long_chain_resolves(resolver):
    table = {f"P{n} 1": {f"P{n + 1}": "1"} for n in range(1100)} | {"P1100 1": {}}
    assert len(versions(resolver(table).solve([need("P0")]))) == 1101


def test_every_blocker_is_named_though_an_ancient_version_would_dodge_one(resolver):
    table = {
        "App 1": {"Core": "1", "Mid": None, "Old": "1"},
        "Mid 0.1": {},
        "Mid 1": {"Deep": "1"},
        "Deep 1": {"Core?": "1"},
        **{each: {} for each in ("Core 1", "Old 1", "Old 2")},
    }
    found = resolver(table, fixed=[release("Core 2")]).blockers([need("App")])
    assert lifts(found) == ["App 1.0.0 Core", "Deep 1.0.0 Core"]
    assert found[1].chain == ("App", "Mid", "Deep")
    assert str(found[0]) == 'App 1.0.0 needs Core "1", but Core is at 2.0.0.'


def test_the_bounds_on_what_a_bump_takes_along_are_blockers(resolver):
    table = {
        "Backend 1": {"Compiler": "1", "X_jll": "22", "Tools": None},
        "Tools 0.1": {},
        "Tools 1": {"X_jll": "22"},
        **{f"X_jll {major}": {} for major in (22, 23, 24)},
        "Other 1": {"X_jll": "22"},
    }
    found = resolver(table, fixed=[release("Compiler 2", {"X_jll?": "23"})])
    assert lifts(found.blockers([need("Backend"), need("Other")])) == [
        *("Backend 1.0.0 Compiler", "Backend 1.0.0 X_jll"),
        *("Other 1.0.0 X_jll", "Tools 1.0.0 X_jll"),
    ]


def test_moving_on_to_a_release_that_admits_the_bump_beats_a_backport(resolver):
    table = {"App 1": {"Mid": "1"}, "Mid 1": {"Core": "1"}, "Mid 2": {"Core": "2"}}
    found = resolver(table | {"Core 1": {}, "Core 2": {}})
    assert [str(each) for each in found.blockers([need("App"), need("Core", "2")])] == [
        'App 1.0.0 needs Mid "1", which excludes 2.0.0.'
    ]
    assert found.blockers([need("App"), need("Core")]) == []


def test_what_nothing_can_meet_is_a_blocker(resolver):
    needs = {"Unlisted": None, "X_jll": "23", "Gone": "1", "julia": "1.13"}
    table = {"App 1": {"Mid": "2"}, "Mid 2": needs, "X_jll 22": {}, "Gone 1!": {}}
    found = resolver(table)
    assert [str(each) for each in found.blockers([need("App")])] == [
        'Mid 2.0.0 needs Gone "1", but every such version is yanked.',
        'Mid 2.0.0 needs Julia "1.13", but this is Julia 1.12.5.',
        "Mid 2.0.0 needs Unlisted, which no registry lists.",
        'Mid 2.0.0 needs X_jll "23", but no such version is registered (the newest is 22.0.0).',
    ]
    (blocker,) = found.blockers([need("App", "7")])
    assert (blocker.version, blocker.dependency) == (None, "App")


# What follows checks answers by means that share nothing with the resolver.


def holds(requirement, installed):
    found = installed.get(requirement.uuid)
    return found.version in requirement.compat if found else requirement.weak


def is_valid(chosen, wanted, julia, waived=()):
    installed = {**stdlibs(julia), **chosen}
    return all(holds(each, installed) for each in wanted) and all(
        (julia in owner.julia or (owner.name, "Julia") in waived)
        and all(holds(r, installed) or (owner.name, r.name) in waived for r in owner.requires)
        for owner in chosen.values()
    )


def combinations(listed):
    usable = sorted((each for each in listed if not each.yanked), key=lambda each: each.name)
    options = [[None, *group] for _, group in itertools.groupby(usable, lambda each: each.name)]
    for row in itertools.product(*options):
        yield {each.uuid: each for each in row if each}


def can_hold(bounds, registries, julia):
    """By a plain encoding, with a variable for each version."""
    pool, solver = IDPool(), Glucose3()

    def candidates(uuid):
        if uuid == JULIA_UUID or uuid in stdlibs(julia):
            return [julia if uuid == JULIA_UUID else stdlibs(julia)[uuid].version]
        package = registries.package(uuid)
        return [each.version for each in package.releases if not each.yanked] if package else []

    for owner, held, (_, uuid, compat, weak) in bounds:
        holders = [r for at, r in enumerate(owner.releases) if held >> at & 1] if owner else []
        for unless in [[-pool.id((r.uuid, r.version))] for r in holders] or [[]]:
            admitted = [pool.id((uuid, v)) for v in candidates(uuid) if v in compat]
            solver.append_formula([] if weak else [unless + admitted])
            for version in candidates(uuid):
                if version not in compat:
                    solver.add_clause([*unless, -pool.id((uuid, version))])
    for _, keys in itertools.groupby(sorted(pool.obj2id), lambda key: key[0]):
        for one, other in itertools.combinations(keys, 2):
            solver.add_clause([-pool.id(one), -pool.id(other)])
    return solver.solve()


def check_conflict(conflict, wanted, registries, julia):
    for owner, held, stated in conflict.bounds:
        assert owner or stated in wanted
        for each in (r for at, r in enumerate(owner.releases if owner else ()) if held >> at & 1):
            real = {r.uuid: (r.compat, r.weak) for r in each.requires}
            compat, weak = (real | {JULIA_UUID: (each.julia, False)})[stated.uuid]
            assert compat & stated.compat == compat
            assert stated.weak or not weak
    assert not can_hold(conflict.bounds, registries, julia)
    for spared in conflict.bounds:
        assert can_hold([each for each in conflict.bounds if each != spared], registries, julia)


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 800), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_agrees_with_trying_every_combination(tmp_path, seeds):
    questions = [random_question(seed, f"P{seed}") for seed in seeds]
    listed = [each for releases, _ in questions for each in releases]
    registries = Registries.open([write_registry(tmp_path, listed)])
    resolver, conflicts = Resolver(registries, JULIA), 0
    for releases, wanted in questions:
        answer, blockers = resolver.solve(wanted), resolver.blockers(wanted)
        valid = [each for each in combinations(releases) if is_valid(each, wanted, JULIA)]
        assert isinstance(answer, Solution) == bool(valid) == (not blockers), wanted
        if valid:
            assert is_valid(answer.releases, wanted, JULIA)
            asked = [[each[r.uuid].version for r in wanted] for each in [answer.releases, *valid]]
            newer = (o for o in asked if o != asked[0] and all(map(Version.__ge__, o, asked[0])))
            assert not any(newer), wanted
            continue
        conflicts += 1
        check_conflict(answer, wanted, registries, JULIA)
        if blockers[0].version:
            waived = {(each.package, each.dependency) for each in blockers}
            assert any(is_valid(each, wanted, JULIA, waived) for each in combinations(releases))
    assert 0.15 < conflicts / len(seeds) < 0.85


@pytest.mark.slow
def test_matches_pkg_on_general(shared):
    registries = Registries.open([shared / "registry/General.toml"])
    for line in (shared / "oracle/resolve.jsonl").read_text().splitlines():
        row = json.loads(line)
        julia = Version.parse(row["julia"])
        typed = [f"{name}@{compat}" for name, compat in row["require"].items()]
        wanted = [asked_requirement(registries, julia, each) for each in typed]
        answer = Resolver(registries, julia).solve(wanted)
        assert isinstance(answer, Solution) == (row["verdict"] == "sat"), typed
        if isinstance(answer, Conflict):
            check_conflict(answer, wanted, registries, julia)
            continue
        assert is_valid(answer.releases, wanted, julia)
        assert not any(each.yanked for each in answer.releases.values())
        for name in row["require"].keys() & row["picks"].keys():
            assert Version.parse(versions(answer)[name]) >= Version.parse(row["picks"][name])
        if versions(answer) == row["picks"]:
            assert sorted(each.name for each in answer.stdlibs.values()) == row["stdlibs"]


PKG_VERDICTS = """
using Pkg, TOML
registries = [Pkg.Registry.RegistryInstance(ARGS[1])]
for line in eachline(stdin)
    wanted = map(split(line, ";")) do each
        name, uuid, compat = String.(split(each, "|"))
        PackageSpec(; name, uuid = Base.UUID(uuid), version = Pkg.Types.semver_spec(compat))
    end
    env = Pkg.Types.EnvCache(joinpath(ARGS[2], "Project.toml"))
    try
        Pkg.Operations.resolve_versions!(env, registries, wanted, VERSION, false)
        println("sat")
    catch error
        error isa Pkg.Resolve.ResolverError || rethrow()
        println("unsat")
    end
end
"""


@pytest.mark.julia
@pytest.mark.parametrize("series", ["1.10", "1.12"])
def test_agrees_with_real_pkg_on_random_registries(tmp_path, series):
    julia = find_julia(series)
    questions = [random_question(seed, f"P{seed}") for seed in range(300)]
    folder = write_registry(tmp_path / "registry", [r for listed, _ in questions for r in listed])
    lines = (";".join(f"{r.name}|{r.uuid}|{r.compat}" for r in wanted) for _, wanted in questions)
    depots = os.pathsep.join(map(str, [tmp_path / "depot", *julia.bundled_depots]))
    done = subprocess.run(
        [julia.executable, "--startup-file=no", "-e", PKG_VERDICTS, folder, tmp_path],
        input="\n".join(lines),
        env=os.environ | {"JULIA_DEPOT_PATH": depots},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    resolver = Resolver(Registries.open([folder]), julia.version)
    ours = ["sat" if isinstance(resolver.solve(w), Solution) else "unsat" for _, w in questions]
    assert ours == done.stdout.split()
    assert set(ours) == {"sat", "unsat"}
