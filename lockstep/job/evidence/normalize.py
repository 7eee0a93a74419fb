"""Julia's words, made the same wherever and whenever a job ran, so that two runs compare."""

import re
from collections.abc import Mapping
from pathlib import Path

from lockstep.job.document import Failure

MESSAGE_CHARACTERS = 2_000
NAME_CHARACTERS = 500

_INCIDENTAL = {
    r"#= [^\n]*?:\d+ =# ?": "",
    r"\bpackages/(\w+)/[A-Za-z0-9]{5}/": r"\1/",
    r"\brun-\w{8}/": "",
    r"\bjl_(?=\w*[A-Z\d])[A-Za-z0-9]{6}(?:[A-Za-z0-9]{4})?\b": "jl_…",
}
_INCIDENTAL_IN_EXCEPTIONS = {
    r"0x[0-9a-f]{12,16}\b": "0x…",
    r"#\d+": "#…",
    r"(world age|current world is|[Ww]orker) \d+": r"\1 …",
    r"(?m)^ *Stacktrace:\n(?: +(?:\[\d+\]|@|\.\.\.) ?.*\n?)*": "",
    r"(?m)^in expression starting at .*\n?": "",
    r"LoadError: ": "",
}
_FRAME = re.compile(r"(?m)^ +@ (?:\S+ )?(~?/.*):(\d+)(?: \[inlined\])?$")
# Julia 1.12 prints the macros of a top-level statement in the other order.
_OUTERMOST_FIRST = re.compile(r"(?m)^.*\] top-level scope\n.*(?:\n.*\] macro expansion\n.*)+")
_WRAPPER = re.compile(r'LoadError\("(?:[^"\\]|\\.)*", \d+, ')


class Normalizer:
    def __init__(self, folders: Mapping[Path, str], checkout: Path | None = None) -> None:
        """`folders` gives what to write in place of each. `checkout` is the one under test."""
        self._checkout = checkout
        spelt = {f"{folder}/": name and f"{name}/" for folder, name in folders.items()}
        spelt |= {str(folder): name or "." for folder, name in folders.items()}
        # Julia abbreviates the home folder in some messages.
        spelt |= {path.replace(f"{Path.home()}/", "~/", 1): name for path, name in spelt.items()}
        self._folders = sorted(spelt.items(), key=lambda item: -len(item[0]))

    def text(self, text: str, most: int = MESSAGE_CHARACTERS) -> str:
        for path, name in self._folders:
            text = text.replace(path, name)
        text = _replaced(text, _INCIDENTAL).strip()
        return text if len(text) <= most else f"{text[: most - 1]}…"

    def exception(self, kind: str, shown: str) -> str:
        """Its type and message, with no stack trace."""
        message = self.text(_replaced(shown, _INCIDENTAL_IN_EXCEPTIONS))
        return message if message.startswith(kind) else f"{kind}: {message}"

    def thrown_at(self, shown: str) -> str:
        """Of an exception as Julia shows it: the innermost frame in the checkout, as file:line."""
        shown = _OUTERMOST_FIRST.sub(lambda run: "\n".join(run[0].split("\n")[::-1]), shown)
        for file, line in _FRAME.findall(shown):
            path = Path.home() / file[2:] if file.startswith("~/") else Path(file)
            if self._checkout and path.is_relative_to(self._checkout):
                return self.text(f"{path.relative_to(self._checkout)}:{line}", NAME_CHARACTERS)
        return ""

    def failure(
        self, kind: str, expression: str, location: str, value: str, shown: str, *testset: str
    ) -> Failure:
        """From the fields that scripts/observe_tests.jl gives."""
        thrown_at = ""
        if kind in ("test_error", "nontest_error", "test_interrupted"):
            thrown_at = self.thrown_at(shown)
            thrown = re.match(r"(?:[\w#\"]+\.)*(\w*)", _WRAPPER.sub("", value))
            name = thrown[1] if thrown and thrown[1] != "nothing" else ""
            shown = self.exception(name, shown) if shown else "It was interrupted."
            if kind == "nontest_error":  # it has no expression, and cut its testset short
                nested = re.findall(r"nested task error: (.*)", shown)
                lines = shown.splitlines()[: 2 if shown.partition("\n")[0].endswith(":") else 1]
                # ParallelTestRunner puts the name of a test whose worker died in its place.
                named = [] if expression == "()" else [expression]
                expression = " ".join([*named, "threw", *lines, *nested[-1:]])
        elif kind == "test_nonbool":
            shown = f"It gave {value}, which is not a Boolean."
        elif kind == "test_unbroken":
            shown = "It is marked as broken, and passed."
        return Failure(
            testset=tuple(self.text(name, NAME_CHARACTERS) for name in testset),
            expression=self.text(expression, NAME_CHARACTERS),
            message=self.text(shown),
            location=""
            if location.startswith("nothing:")
            else self.text(location, NAME_CHARACTERS),
            thrown_at=thrown_at,
        )


def _replaced(text: str, replacements: Mapping[str, str]) -> str:
    for pattern, replacement in replacements.items():
        text = re.sub(pattern, replacement, text)
    return text
