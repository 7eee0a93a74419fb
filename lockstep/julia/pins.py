"""Temporary `[sources]` entries that point a project at unreleased code."""

from collections.abc import Sequence
from typing import NamedTuple

import tomlkit

from lockstep.julia.project import Project

_BYTE_ORDER_MARK = "\ufeff"


class Pin(NamedTuple):
    name: str
    uuid: str
    url: str
    rev: str
    subdir: str = ""

    @property
    def entry(self) -> dict[str, str]:
        return {"url": self.url, "rev": self.rev} | ({"subdir": self.subdir} if self.subdir else {})


def with_pins(data: bytes, project: Project, pins: Sequence[Pin]) -> bytes:
    """Pins what `project` lists and has no source for. A person's own entry stays."""
    wanted = [
        p for p in pins if project.listed.get(p.name) == p.uuid and p.name not in project.sources
    ]
    if not wanted:
        return data
    text = data.decode()
    document = tomlkit.parse(text.removeprefix(_BYTE_ORDER_MARK).replace("\r\n", "\n"))
    for pin in wanted:
        if pin.name in project.weakdeps and pin.name not in project.extras:
            # Pkg refuses a source for a name that is only a weak dependency.
            document.setdefault("extras", tomlkit.table())[pin.name] = pin.uuid
        entry = tomlkit.inline_table()
        entry.update(pin.entry)
        document.setdefault("sources", tomlkit.table())[pin.name] = entry
    pinned = document.as_string().replace("\n", "\r\n" if "\r\n" in text else "\n")
    return (_BYTE_ORDER_MARK * text.startswith(_BYTE_ORDER_MARK) + pinned).encode()
