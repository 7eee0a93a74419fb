"""What Julia processes told the worker. scripts/events.jl is the other end."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from lockstep.errors import Unavailable
from lockstep.julia.literal import julia_string

SCRIPTS = Path(__file__).with_name("scripts")

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Events:
    """The facts of one process, each a kind and its fields."""

    def __init__(self, path: Path) -> None:
        self._facts: defaultdict[str, list[list[str]]] = defaultdict(list)
        with path.open(encoding="latin-1") as lines:
            for line in lines:
                if line.endswith("\n"):  # a process that is killed may leave half a line
                    try:
                        kind, *fields = map(_text, line.split(" ")[:-1])
                    except ValueError:
                        raise damaged() from None
                    self._facts[kind].append(fields)

    def __getitem__(self, kind: str) -> list[list[str]]:
        return self._facts[kind]

    def number(self, kind: str) -> int:
        try:
            return max((int(number) for (number,) in self[kind]), default=0)
        except ValueError:
            raise damaged() from None

    @property
    def role(self) -> str | None:
        """That of an observed process: suite, worker or child."""
        return next((" ".join(fields) for fields in self["observing"]), None)


def damaged() -> Unavailable:
    return Unavailable("What a Julia process reported is damaged.", "Check that the disk has room.")


def _text(field: str) -> str:
    return plain(bytes.fromhex(field).decode(errors="replace"))


def plain(text: str) -> str:
    return _COLOUR.sub("", text)


def read_events(folder: Path) -> list[Events]:
    return [Events(path) for path in sorted(folder.glob("*.events"))]


def write_hooks(folder: Path, watched: Sequence[str], *, under_pkg: bool) -> None:
    """Writes suite.jl, worker.jl and child.jl, each of which observes the process that loads it."""
    for role in ("suite", "worker", "child"):
        # Pkg passes its flags on to processes that precompile, which the observer would break.
        wanted = "ccall(:jl_generating_output, Cint, ()) == 0"
        if role == "suite" and under_pkg:
            commands = "Base.unsafe_load_commands(Base.JLOptions().commands)"
            wanted += f' && occursin("runtests.jl", {commands}[end][2])'
        code = f"""
            {wanted} && let observer = Module(:LockstepObserver)
                Core.eval(observer, :(const FOLDER, ROLE = {julia_string(folder)}, "{role}"))
                Core.eval(observer, :(const WATCHED = [{", ".join(map(julia_string, watched))}]))
                Base.include(observer, {julia_string(SCRIPTS / "observe.jl")})
            end
            nothing
        """
        (folder / f"{role}.jl").write_text(code, "utf-8")
