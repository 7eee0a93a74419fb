"""Taking pins out of a project file that has changed since."""

import pytest

from lockstep.julia.pins import Pin, with_pins
from lockstep.julia.project import parse_project
from lockstep.rollout.commits import unpinned
from tests.support.world import project, uuid_of

PINS = [Pin(name, uuid_of(name), "https://git.test/a/b", "abc") for name in ("Base1", "Weak")]
PLAIN = project("Mid", deps={"Base1": "1"}, weak={"Weak": "1"}).encode()
OTHERS = (
    b'\n[sources]\nCore = {path = "lib"}\n\n[extras]\nTest = "' + uuid_of("Test").encode() + b'"\n'
)


def pinned(data):
    return with_pins(data, parse_project(data, "Project.toml"), PINS)


@pytest.mark.parametrize("before", [PLAIN, PLAIN.replace(b"\n", b"\r\n"), PLAIN + OTHERS])
def test_an_edit_beside_the_pins_stays_and_so_does_every_other_byte(before):
    def edited(data):
        return data.replace(b'Weak = "1"', b'Weak = "2"')

    assert unpinned(edited(pinned(before)), before, pinned(before)) == edited(before)


@pytest.mark.parametrize(
    "edit",
    [lambda data: data.replace(b"abc", b"main"), lambda data: data + b'Own = {path = "."}\n'],
)
def test_pins_that_a_person_has_edited_or_added_to_are_left(edit):
    theirs = edit(pinned(PLAIN))
    assert unpinned(theirs, PLAIN, pinned(PLAIN)) == theirs
