import pytest

from lockstep import Version
from lockstep.julia.registry.cap import capped
from lockstep.julia.registry.package import parse_package
from tests.support.world import uuid_of

COMPAT = """\
["1.1"]
Other = "2"
Up = "1"

["1.2"]
Up = ["1", "2.2.0 - 2"]  # both

["1.3 - 1"]
Up = "2.13.0 - 2"
"""


def parsed(compat):
    versions = "".join(f'["1.{n}.0"]\ngit-tree-sha1 = "{n:040}"\n' for n in range(4))
    files = {
        "Versions.toml": versions,
        "Deps.toml": f'[1]\nUp = "{uuid_of("Up")}"',
        "Compat.toml": compat,
    }
    return parse_package("Down", uuid_of("Down"), {k: v.encode() for k, v in files.items()})


def cap(text, weak=False):
    return capped(text, parsed(text), "Up", Version.parse("2.13.0"), weak=weak)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_entries_that_admit_both_sides_change(newline):
    text = COMPAT.replace("\n", newline)
    new = cap(text)
    assert [str(each.requires[0].compat) for each in parsed(new).releases] == [
        "0.0 - 2.12",
        "1",
        "1, 2.2 - 2.12",
        "2.13",
    ]
    assert new.startswith(text.replace('["1", "2.2.0 - 2"]', '["1", "2.2.0 - 2.12"]'))
    assert cap(new) == new


def test_a_missing_file_is_made_only_for_the_kind_of_dependency_that_there_is():
    assert cap("") == '["1.0.0-1.3.0"]\nUp = "0.0.0-2.12"\n'
    assert cap("", weak=True) == ""
