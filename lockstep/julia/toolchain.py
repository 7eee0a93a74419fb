"""Finding the Julia that was asked for, and installing it where it is missing."""

import functools
import logging
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lockstep.errors import BadInput, Unavailable
from lockstep.host import conda, paths
from lockstep.julia.compat import Compat
from lockstep.julia.version import Version

DEFAULT = "1.12"
log = logging.getLogger(__name__)


class Julia(NamedTuple):
    executable: Path
    version: Version

    @property
    def bundled_depots(self) -> list[Path]:
        """Where its precompiled standard libraries are."""
        root = self.executable.parents[1]
        return [root / "local/share/julia", root / "share/julia"]


def is_number(wanted: str) -> bool:
    return bool(re.fullmatch(r"v?\d+(\.\d+){0,2}", wanted))


def default_julia() -> str:
    """The series of the Julia on PATH, as a manifest would name it."""
    found = _ask("julia")
    return f"{found.version.major}.{found.version.minor}" if found else DEFAULT


def find_julia(wanted: str | None = None) -> Julia:
    """`wanted` is a version such as 1.12 or 1.12.5, a juliaup channel, or a path."""
    wanted = wanted or default_julia()
    return installed_julia(wanted) or _install(wanted.removeprefix("v"))


def installed_julia(wanted: str) -> Julia | None:
    """None for a version that is missing and might be installed."""
    if "/" in wanted:
        if found := _ask(wanted) or _ask(f"{wanted}/bin/julia"):
            return found
        raise BadInput(f"{wanted} is not a Julia that runs.", "Give the path of its executable.")
    if not is_number(wanted):
        if found := _from_juliaup(wanted):
            return found
        raise BadInput(
            f"There is no Julia {wanted!r}.", f"Give a version, or run `juliaup add {wanted}`."
        )
    series = Compat.from_registry(wanted)
    candidates = _installed(wanted.removeprefix("v"))
    return next((found for found in candidates if found and found.version in series), None)


def _installed(wanted: str) -> Iterator[Julia | None]:
    yield _ask("julia")
    yield _from_juliaup(wanted)
    for prefix in sorted(_toolchains().glob(f"julia-{'.'.join(wanted.split('.')[:2])}*")):
        if conda.is_installed(prefix):
            yield _ask(str(prefix / "bin/julia"))


def _from_juliaup(channel: str) -> Julia | None:
    return _ask("julia", f"+{channel}") if shutil.which("juliaup") else None


def _install(wanted: str) -> Julia:
    prefix = _toolchains() / f"julia-{wanted}"
    log.info("Julia %s is missing; installing conda-forge's build into %s", wanted, prefix)
    remedy = f"Install it with `juliaup add {wanted}`."
    try:
        conda.install([f"julia {wanted}.*"], prefix)
    except Unavailable as error:
        raise Unavailable(error.problem, remedy) from error
    if found := _ask(str(prefix / "bin/julia")):
        return found
    raise Unavailable(f"The Julia in {prefix} does not start.", remedy)


def _toolchains() -> Path:
    # A conda prefix has its own path written into it.
    return (paths.cache() / "toolchains").resolve()


def _ask(program: str, *channel: str) -> Julia | None:
    path = shutil.which(program)
    return _describe(path, *channel) if path else None


@functools.cache
def _describe(*command: str) -> Julia | None:
    code = 'print(VERSION, "\\n", joinpath(Sys.BINDIR, Base.julia_exename()))'
    flags = ["--startup-file=no", "--compile=min", "-e", code]
    done = subprocess.run([*command, *flags], capture_output=True, stdin=subprocess.DEVNULL)
    try:
        version, executable = os.fsdecode(done.stdout).splitlines()
        return Julia(Path(executable), Version.parse(version))
    except ValueError:
        return None
