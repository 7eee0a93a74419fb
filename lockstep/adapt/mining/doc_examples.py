"""The Julia in Markdown pages and docstrings."""

import re
from collections.abc import Iterator

_BLOCK = re.compile(
    rb"^[ \t]*```+[ \t]*(?:julia|jldoctest|@example|@repl|@setup)[^\n]*\n(.*?)^[ \t]*```",
    re.MULTILINE | re.DOTALL,
)
_PROMPT = re.compile(rb"^([ \t]*julia> )")


def examples_in(text: bytes) -> Iterator[tuple[int, bytes]]:
    """Each code block, less what it prints, after the number of lines above it."""
    line = at = 0
    for block in _BLOCK.finditer(text):
        line, at = line + text.count(b"\n", at, block.start(1)), block.start(1)
        code = re.split(rb"(?m)^[ \t]*# output", block[1])[0]
        yield line, b"\n".join(_typed(code.split(b"\n"))) if b"julia> " in code else code


def _typed(lines: list[bytes]) -> Iterator[bytes]:
    """Of a REPL session, what follows a prompt or is indented to it. Other lines stay, empty."""
    indent = 0
    for line in lines:
        if prompt := _PROMPT.match(line):
            indent = prompt.end()
        elif line[:indent].strip():
            indent = 0
        yield line[indent:] if indent else b""
