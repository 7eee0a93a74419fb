"""Which releases move together, and what is done about them."""

from lockstep import Compat, Version
from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.ecosystem.manifest import Manifest, Watch
from lockstep.ecosystem.repository import Repository
from lockstep.journal.watch import Sighting
from lockstep.julia.project import parse_project
from lockstep.julia.registry.package import Package
from lockstep.julia.release import Release, Requirement
from lockstep.watch.release_policy import (
    Begin,
    KnownRollout,
    Sightings,
    Wait,
    decide,
    reason_to_wait,
    release_groups,
)
from tests.support.world import project, uuid_of


def moving(bounds, registry, together=()):
    """`registry` gives each package's versions, each with its bounds."""

    def package(name, versions):
        releases = (
            Release(
                name,
                uuid_of(name),
                Version.parse(version),
                tuple(Requirement(n, uuid_of(n), Compat.parse(c)) for n, c in needs.items()),
            )
            for version, needs in versions.items()
        )
        return Package(name, uuid_of(name), None, "", tuple(releases))

    root = parse_project(project("App", deps=bounds).encode(), "Project.toml")
    ecosystem = Ecosystem(Manifest(), {"App": Repository("App", "", "", "", projects=(root,))})
    return release_groups(
        ecosystem, {uuid_of(n): package(n, v) for n, v in registry.items()}, together
    )


def specs(*args):
    return [" ".join(each.specs) for each in moving(*args)]


PLAIN = {"1.0.0": {}, "2.0.0": {}}


def test_unrelated_releases_move_apart_unless_a_rollout_holds_them():
    scene = {"A": "1", "B": "1", "C": "1, 2"}, dict.fromkeys("ABC", PLAIN)
    assert specs(*scene) == ["A@2.0.0", "B@2.0.0"]
    assert specs(*scene, [["A", "B"]]) == ["A@2.0.0 B@2.0.0"]


def test_one_that_needs_another_or_is_in_its_way_moves_with_it():
    for old, new, expected in [
        ("1, 2", "2", ["A@2.0.0 B@2.0.0"]),
        ("1", "1, 2", ["A@2.0.0 B@2.0.0"]),
        ("1, 2", "1, 2", ["A@2.0.0", "B@2.0.0"]),
    ]:
        registry = {"A": {"1.0.0": {"B": old}, "2.0.0": {"B": new}}, "B": PLAIN}
        assert specs({"A": "1", "B": "1"}, registry) == expected


def test_a_minor_release_ties_two_libraries_together():
    registry = {
        "Backend_jll": {"22.0.0+0": {}, "23.0.0+1": {}},
        "Downgrader_jll": {"0.9.0+0": {}, "0.10.0+0": {}},
        "Compiler": {"2.6.0": {}, "2.7.0": {"Backend_jll": "23", "Downgrader_jll": "0.10"}},
    }
    assert specs({"Backend_jll": "22", "Downgrader_jll": "0.9", "Compiler": "2"}, registry) == [
        "Backend_jll@23.0.0+1 Compiler@2.7.0 Downgrader_jll@0.10.0+0"
    ]


def test_a_package_that_the_repository_does_not_use_ties_nothing():
    registry = {"A": PLAIN, "B": PLAIN, "Other": {"1.0.0": {"A": "2", "B": "2"}}}
    assert specs({"A": "1", "B": "1"}, registry) == ["A@2.0.0", "B@2.0.0"]


def test_a_release_below_the_floor_is_no_move():
    assert specs({"A": "3"}, {"A": PLAIN}) == []


def test_a_yank_does_not_make_an_old_release_new():
    (group,) = moving({"A": "1"}, {"A": PLAIN})
    seen = [((uuid_of("A"), version),) for version in ("2.1.0", "2.0.0")]
    sightings = Sightings(Sighting(time=n, number=n, releases=r) for n, r in enumerate(seen))
    assert "before the watch began" in reason_to_wait(group, sightings, Watch(), 10).why


def test_a_rollout_of_a_yanked_release_is_replaced_even_by_a_patch():
    (group,) = moving({"A": "1"}, {"A": PLAIN | {"2.0.1": {}}})
    rival = KnownRollout("a-2", {"A": Version(2)}, is_open=True)
    assert isinstance(decide(group, [rival]), Wait)
    assert decide(group, [rival._replace(is_withdrawn=True)]) == Begin(("a-2",))
