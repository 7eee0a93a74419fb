"""Changes to a project file that leave every other byte as it was."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from lockstep.errors import BadInput

_PLACES_TRIED = 50  # each costs a parse of the whole file


def with_compat(data: bytes, entries: Mapping[str, str]) -> bytes:
    for name, entry in entries.items():
        data = _with_string(data, "compat", name, entry)
    return data


def with_version(data: bytes, version: str) -> bytes:
    return _with_string(data, None, "version", version)


def _with_string(data: bytes, table: str | None, key: str, value: str) -> bytes:
    """Tries each place that looks like the assignment; the TOML parser says which one it was."""
    wanted = _parsed(data)
    section = wanted[table] if table else wanted
    if section.get(key) == value:
        return data
    section[key] = value
    name = rb"(?<![\w-])" + re.escape(key.encode())
    assignment = name + rb"""["']?[ \t]*=[ \t]*("{3}|'{3}|"|')(?=(.*?)\1)"""
    for match in islice(re.finditer(assignment, data, re.DOTALL), _PLACES_TRIED):
        edited = data[: match.start(2)] + value.encode() + data[match.end(2) :]
        with suppress(tomllib.TOMLDecodeError):
            if _parsed(edited) == wanted:
                return edited
    raise BadInput(f"lockstep cannot find where {key} is set.", f'Write it as {key} = "{value}".')


def _parsed(data: bytes) -> dict[str, Any]:
    # As text, since a nan does not equal itself.
    return tomllib.loads(data.decode("utf-8-sig"), parse_float=str)
