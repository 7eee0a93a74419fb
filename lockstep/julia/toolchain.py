"""Finding the Julia that was asked for, and installing it where it is missing."""

import functools
import hashlib
import logging
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lockstep.errors import BadInput, Unavailable
from lockstep.host import conda, installation, paths
from lockstep.host.machine import platform_here
from lockstep.julia import channels
from lockstep.julia.channels import Channel
from lockstep.julia.version import Version, dotted

if TYPE_CHECKING:
    from lockstep.julia.official import JuliaBuild

DEFAULT = "1.12"
NIGHTLY_KEPT_SECONDS = 7 * 86400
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


def find_julia(wanted: str | None = None, at_least: Version | None = None) -> Julia:
    """`wanted` is a version such as 1.12 or 1.12.5, a channel such as `lts`, or a path."""
    wanted, floor = wanted or default_julia(), at_least or Version(0)
    if not (channel := channels.channel(wanted)):
        found = _custom(wanted)
    elif channels.is_moving(wanted):
        found = _current(wanted, channel, floor)
    else:
        found = _first(_candidates(wanted, channel), channel, floor) or (
            _from_conda(channel, floor) or _official(_newest(wanted, channel, floor))
        )
    if found.version.plain < floor:
        raise _too_old(wanted, found.version, floor)
    return found


def installed_julia(wanted: str) -> Julia | None:
    """None for one that is missing and might be installed. Asks no server."""
    if not (channel := channels.channel(wanted)):
        return _custom(wanted)
    if not channels.is_moving(wanted):
        return _first(_candidates(wanted, channel), channel, Version(0))
    if managed := _from_juliaup(wanted):
        return managed
    fitting = (each for each in _candidates(wanted, channel) if each and each.version in channel)
    return max(fitting, key=lambda each: each.version, default=None)


def _custom(wanted: str) -> Julia:
    if "/" in wanted:
        if found := _ask(wanted) or _ask(f"{wanted}/bin/julia"):
            return found
        raise BadInput(f"{wanted} is not a Julia that runs.", "Give the path of its executable.")
    if found := _from_juliaup(wanted):
        return found
    raise BadInput(
        f"There is no Julia {wanted!r}.",
        f"Give a path, a channel that juliaup has here, or one such as {channels.EXAMPLES}.",
    )


def _current(wanted: str, channel: Channel, floor: Version) -> Julia:
    """What a moving name means today. A channel that juliaup manages is its owner's to update."""
    if (managed := _from_juliaup(wanted)) and managed.version.plain >= floor:
        return managed
    try:
        build = _newest(wanted, channel, floor)
    except Unavailable as error:
        found = None if channel.stage == "nightly" else installed_julia(wanted)
        if not found or found.version.plain < floor:
            raise
        log.warning("%s Taking Julia %s to be %s.", error.problem, wanted, found.version)
        return found
    if build.version:
        exact = Channel(build.version.triple, exact=build.version)
        if found := _first(_candidates(str(build.version), exact), exact, floor):
            return found
    return _official(build)


def _first(candidates: Iterable[Julia | None], channel: Channel, floor: Version) -> Julia | None:
    fitting = (each for each in candidates if each and each.version in channel)
    return next((each for each in fitting if each.version.plain >= floor), None)


def _candidates(wanted: str, channel: Channel) -> Iterator[Julia | None]:
    folders = "nightly-*"
    if channel.stage != "nightly":
        yield _ask("julia")
        yield _from_juliaup(wanted.removeprefix("v"))
        folders = f"julia-{dotted(channel.numbers[:2])}*"
    for prefix in sorted(_toolchains().glob(folders)):
        if installation.is_complete(prefix):
            yield _own(prefix / "bin/julia")


def _from_juliaup(channel: str) -> Julia | None:
    return _ask("julia", f"+{channel}") if shutil.which("juliaup") else None


def _from_conda(channel: Channel, floor: Version) -> Julia | None:
    """Asking is slow, so it is not asked for what it is known to lack, or for a late patch."""
    series = channel.numbers[:2]
    if series == (1, 11) or series > (1, 12) or platform_here().arch != "x86_64":
        return None
    if _narrows(floor, channel) or (channel.exact and channel.exact.is_prerelease):
        return None
    wanted = dotted(channel.numbers)
    prefix = _toolchains() / f"julia-{wanted}"
    log.info("Julia %s is missing; installing conda-forge's build into %s", wanted, prefix)
    try:
        conda.install([f"julia {wanted}.*"], prefix)
    except Unavailable as error:
        log.warning("%s", error.problem)
        return None
    return _started(prefix)


def _narrows(floor: Version, channel: Channel) -> bool:
    return floor.triple > (*channel.numbers, 0, 0, 0)[:3]


def _newest(wanted: str, channel: Channel, floor: Version) -> "JuliaBuild":
    from lockstep.julia import official  # pydantic is slow to import

    try:
        build = official.newest_build(channel)
    except Unavailable as error:
        later = f" ({floor} or later)" if _narrows(floor, channel) else ""
        problem = f"Julia {wanted}{later} could not be had. {error.problem}"
        raise Unavailable(problem, error.remedy) from error
    if not build:
        raise Unavailable(
            f"There is no Julia {wanted} for {platform_here()}.",
            "Check the version, or give the path of a Julia that you built.",
        )
    if build.version and build.version.plain < floor:
        raise _too_old(wanted, build.version, floor)
    return build


def _official(build: "JuliaBuild") -> Julia:
    from lockstep.julia import official

    edition = hashlib.sha256(f"{build.url} {build.etag}".encode()).hexdigest()[:16]
    prefix = _toolchains() / (f"julia-{build.version}" if build.version else f"nightly-{edition}")
    if not installation.is_complete(prefix):
        log.info("Installing %s into %s", build.name, prefix)
        official.install(build, prefix)
        _remove_old_nightlies()
    return _started(prefix)


def _remove_old_nightlies() -> None:
    for mark in _toolchains().glob(f"nightly-*/{installation.MARK}"):
        with suppress(FileNotFoundError):  # another process was first
            if time.time() - mark.stat().st_mtime > NIGHTLY_KEPT_SECONDS:
                mark.unlink()
                shutil.rmtree(mark.parent)


def _started(prefix: Path) -> Julia:
    if found := _ask(str(prefix / "bin/julia")):
        return found
    raise Unavailable(
        f"The Julia in {prefix} does not start.", "Delete that folder, or install one with juliaup."
    )


def _too_old(wanted: str, version: Version, floor: Version) -> Unavailable:
    return Unavailable(
        f"Julia {wanted} is {version} here, and the packages need {floor} or later.",
        "Update it, or ask for another Julia.",
    )


def _toolchains() -> Path:
    # A conda prefix has its own path written into it.
    return (paths.cache() / "toolchains").resolve()


def _ask(program: str, *channel: str) -> Julia | None:
    path = shutil.which(program)
    return _describe(path, *channel) if path else None


@functools.cache
def _own(executable: Path) -> Julia | None:
    """One that lockstep installed is no launcher, so it need not start up to say where it is."""
    with suppress(OSError, ValueError):
        done = subprocess.run([executable, "--version"], capture_output=True, text=True)
        return Julia(executable, Version.parse(done.stdout.removeprefix("julia version").strip()))
    return None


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
