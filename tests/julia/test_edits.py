import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockstep import Compat, Version
from lockstep.errors import BadInput
from lockstep.julia import bounds
from lockstep.julia.editing import with_compat
from lockstep.julia.project import parse_project, project_files
from tests.support.world import project, uuid_of


@pytest.mark.parametrize(
    ("entry", "version", "widened", "replaced"),
    [
        ("1.4, 3", "3.2.0", "1.4, 3", "1.4, 3"),
        ("2.5.1", "2.5.0", "2.5.1", "2.5.1"),
        ("1, 3.5", "3.2.0", "1, 3.5", "1, 3.5"),
        ("4", "5.2.1", "4, 5", "5.2.1"),
        ("0.4.2", "0.5.0", "0.4.2, 0.5", "0.5"),
        ("3", "4.1.0+2", "3, 4", "4.1"),
        ("0.5", "0.6.0-dev", "0.5, 0.6", "0.6"),
        ("0.0.3", "0.0.4", "0.0.3, 0.0.4", "0.0.4"),
        ("=5.6.1, =6.2.1", "7.0.2", "=5.6.1, =6.2.1, =7.0.2", "=7.0.2"),
        ("~1.2", "1.3.0", "~1.2, ~1.3", "~1.3"),
        ("2 - 2.2.1", "2.3.0", "2 - 2.2.1, 2.3", "2.3"),
        ("1,3", "2.0.0", "1,2,3", "2, 3"),
    ],
)
def test_widening_and_replacing(entry, version, widened, replaced):
    assert bounds.widen(entry, Version.parse(version)) == widened
    assert bounds.replace(entry, Version.parse(version)) == replaced


@pytest.mark.parametrize(
    ("entry", "version", "raised", "capped"),
    [
        ("1, 2", "2.13.0", "2.13", "1, 2 - 2.12"),
        ("2.2.3", "2.2.5", "2.2.5", "2.2.3 - 2.2.4"),
        ("2.14", "2.13.0", "2.14", "2.14"),
        (">=1", "3.0.0", ">=3", "1 - 2"),
    ],
)
def test_floors_and_caps(entry, version, raised, capped):
    assert bounds.raise_floor(entry, Version.parse(version)) == raised
    assert bounds.cap(entry, Version.parse(version)) == capped


@pytest.mark.parametrize(
    ("entry", "version", "deliberate"),
    [
        ("2 - 2.2.1", "2.3.0", True),
        ("=3.1.4", "4.0.0", True),
        ("2", "3.0.0", False),
        ("0.0.3", "0.0.4", False),
    ],
)
def test_deliberate_caps(entry, version, deliberate):
    assert bounds.is_deliberate_cap(entry, Version.parse(version)) is deliberate


numbers = (
    st.lists(st.integers(0, 3), min_size=1, max_size=3)
    .filter(any)
    .map(lambda n: ".".join(map(str, n)))
)
terms = st.builds("{}{}".format, st.sampled_from(["", "", "^", "~", "=", "<", ">="]), numbers)
entries = st.lists(
    terms | st.builds("{} - {}".format, numbers, numbers), min_size=1, max_size=3
).map(", ".join)
versions = st.builds("{}{}".format, numbers, st.sampled_from(["", "+2", "-dev"])).map(Version.parse)


@given(entries, versions)
def test_an_edited_bound_admits_the_version_and_lowers_no_floor(entry, version):
    old = Compat.parse(entry)
    for edit in (bounds.widen, bounds.replace, bounds.raise_floor):
        new = Compat.parse(edit(entry, version))
        assert (version in new) != bounds.is_below_floor(version, old)
        assert not old or new.floor >= old.floor
    assert Compat.parse(bounds.widen(entry, version)) & old == old
    if old and old.floor < version.plain:
        assert Compat.parse(bounds.cap(entry, version)) == old & Compat.parse(f"<{version.plain}")


@given(
    entries,
    versions,
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(['"', "'"]),
    st.sampled_from(["=", " = ", "\t=   "]),
)
def test_no_other_byte_changes(entry, version, newline, mark, quote, equals):
    def file(bound):
        lines = [
            f'# Core = "{entry}" is décor',
            "[deps]",
            f'Core = "{uuid_of("Core")}"',
            f'HardCore = "{uuid_of("HardCore")}"',
            "[compat]  # ours",
            f'HardCore = "{entry}"',
            f"  Core{equals}{quote}{bound}{quote}   # why",
        ]
        return (mark + newline.join(lines)).encode()

    new = bounds.widen(entry, version)
    assert with_compat(file(entry), {"Core": new}) == file(new)


def test_an_inline_table_is_edited_too():
    edited = with_compat(b'compat = { A = "1", B = "1" }', {"B": "1, 2"})
    assert tomllib.loads(edited.decode())["compat"] == {"A": "1", "B": "1, 2"}


def test_julia_project_wins():
    paths = ["a/Project.toml", "Project.toml", "JuliaProject.toml", "a/NotAProject.toml"]
    assert project_files(paths) == ["JuliaProject.toml", "a/Project.toml"]


def test_a_name_in_both_tables_is_weak_and_extras_bind_no_dependent():
    text = project("A", deps={"B": "1"}, weak={"B": "1"}, extras={"C": "1"})
    requires = parse_project(text.encode(), "Project.toml").as_release().requires
    assert [(each.name, each.weak) for each in requires] == [("B", True)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (project(deps={"B": ">1"}), 'B = ">1"'),
        (project(deps={"B": "1"}).replace('"1"', "1"), "in quotes"),
        (project(deps={"Bee": None}) + '[compat]\nBea = "1"', "Bea"),
        ('[deps]\nB = "nope"', "not a UUID"),
        ("name = ", "Invalid value"),
    ],
)
def test_a_broken_project_file_is_named_with_the_cause(text, said):
    with pytest.raises(BadInput, match=f"x/Project.toml.*{said}"):
        parse_project(text.encode(), "x/Project.toml")


KEYS = ["name", "uuid", "version", "deps", "compat", "sources", "targets", "workspace", "test", "A"]
VALUES = [
    '"1"',
    "1",
    "[]",
    '["A"]',
    "{}",
    '{A = "1"}',
    "{A = {}}",
    "{test = [1]}",
    "{A = {url = 1}}",
]


@given(
    st.lists(
        st.builds("{} = {}".format, st.sampled_from(KEYS), st.sampled_from(VALUES)), max_size=4
    )
)
def test_any_project_file_is_read_or_refused(lines):
    try:
        read = parse_project("\n".join(lines).encode(), "Project.toml")
    except BadInput as error:
        assert error.problem.startswith("Project.toml")
    else:
        assert all(read.bound(name) is not None for name in read.compat)
