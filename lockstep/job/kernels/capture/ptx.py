"""PTX in canonical form."""

import json
import re
from collections.abc import Callable, Iterator

from lockstep.job.kernels.capture.addresses import without_addresses
from lockstep.job.kernels.capture.canonical import Canonical, Definition, canonical
from lockstep.job.kernels.code import bare_ptx

_DEBUG_LABEL = re.compile(r"^\$?L__(?:tmp|func_begin|func_end)\d+:\n", re.MULTILINE)
_NUMBERED_BY_FUNCTION = re.compile(r"(L__BB|__local_depot)\d+")
_FUNCTION = re.compile(r"\.(entry|func)\s*(?:\([^)]*\)\s*)?([\w$]+)")
_VARIABLE = re.compile(r"([\w$]+)(?:\[\d*\])*\s*[=;]")
_INNER_NAME = re.compile(
    r"^(?:\.shared\s.*?([\w$]+)(?:\[\d*\])*;|(prototype_\d+) ?:)", re.MULTILINE
)
_BYTES = re.compile(r"(\.b8 [\w$]+)\[\d+\] = \{([\d, ]+)\}")


def canonical_ptx(code: bytes, portable: Callable[[str], str] = str, entry: str = "") -> Canonical:
    """`portable` takes this job's folders out of a string, such as an assertion's file name.

    `entry` names the kernel, where the code has several."""
    text = _NUMBERED_BY_FUNCTION.sub(r"\1", _DEBUG_LABEL.sub("", bare_ptx(code)))
    text = without_addresses(text)
    header, definitions = [], []
    for statement in _statements(text):
        function = _FUNCTION.search(statement)
        variable = None if function else _VARIABLE.search(statement)
        if statement.startswith(".extern") and not variable:
            header.append(" ".join(statement.split()))
        elif variable:
            spelt = _BYTES.sub(lambda found: _as_string(found, portable), statement)
            definitions.append(Definition(variable[1], spelt))
        elif not function:
            header.append(statement)
        elif not statement.endswith(";"):  # or it is a forward declaration
            is_kernel = function[1] == "entry" and entry in ("", function[2])
            definitions.append(Definition(function[2], statement, is_kernel))
    inner_names = ("".join(names) for names in _INNER_NAME.findall(text))
    return canonical("\n".join(sorted(header, reverse=True)), definitions, inner_names)


def _statements(text: str) -> Iterator[str]:
    """Those at the top level. A function is one."""
    lines, depth = [], 0
    for line in text.splitlines():
        is_inside = depth > (line == "}") and not line.endswith(":")
        lines.append("    " * is_inside + line)
        depth += line.count("{") - line.count("}")
        is_directive = line.startswith((".version", ".target", ".address_size"))
        if depth <= 0 and (is_directive or line.endswith((";", "}"))):
            yield "\n".join(lines).expandtabs(1)
            lines, depth = [], 0
    if lines:
        yield "\n".join(lines)


def _as_string(array: re.Match[str], portable: Callable[[str], str]) -> str:
    text = "".join(chr(int(byte)) for byte in array[2].split(",")).encode("latin-1")
    try:
        string = text.decode().removesuffix("\0")
    except ValueError:
        return array[0]
    is_text = len(string) > 3 and string.replace("\n", "").isprintable()
    if not is_text:
        return array[0]
    return f"{array[1]}[] = {json.dumps(portable(string) if '/' in string else string)}"
