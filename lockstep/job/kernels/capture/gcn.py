"""A GCN assembly listing in canonical form."""

import re
from collections.abc import Callable

from lockstep.job.kernels.capture.addresses import without_addresses, without_halves
from lockstep.job.kernels.capture.canonical import Canonical, Definition, canonical

_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|;.*')
_DEFINITION = re.compile(r"^\s*\.type\s+(\S+),@\w+\n(.*?)^\s*\.size\s+\1,", re.M | re.S)
_INCIDENTAL = re.compile(r"\.(?:loc|file|cfi_\w+|section|text|globl)\b|\.L(?:tmp|func_\w+?)\d+:")


def canonical_gcn(
    code: bytes, portable: Callable[[str], str] = str, halves: frozenset[int] = frozenset()
) -> Canonical:
    """`halves` are those of the host addresses in the code."""
    text = _COMMENT.sub(lambda found: portable(found[1] or ""), code.decode(errors="replace"))
    text = re.sub(r"\.LBB\d+_", ".LBB_", without_halves(without_addresses(text), halves))
    definitions = []
    for name, body in _DEFINITION.findall(text):
        lines = (" ".join(line.split()) for line in body.splitlines())
        kept = (line for line in lines if line and not _INCIDENTAL.match(line))
        spelt = "\n".join(line if line.endswith(":") else f"    {line}" for line in kept)
        definitions.append(Definition(name, spelt, ".amdhsa_kernel" in body))
    return canonical("", definitions)
