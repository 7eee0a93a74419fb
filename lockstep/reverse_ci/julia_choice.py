"""The Julia of a job: the version that is planned for, and what its key and its runner are told."""

from collections.abc import Iterable
from typing import NamedTuple

from lockstep.ecosystem.manifest import Manifest
from lockstep.errors import LockstepError
from lockstep.julia import channels, official, toolchain
from lockstep.julia.channels import NEWEST_KNOWN, Channel
from lockstep.julia.compat import Compat, Range
from lockstep.julia.release import Release
from lockstep.julia.stdlibs import assumed_version
from lockstep.julia.version import Version
from lockstep.reverse_ci.matrix import Cell

# A remote runner installs whichever patch release a job needs, so none is ruled out in advance.
_LATEST_PATCH = 99


class JuliaChoice(NamedTuple):
    version: Version  # what bounds are checked against
    name: str  # what the job asks its runner for
    identity: str  # for the job's key

    def floor(self, releases: Iterable[Release]) -> str | None:
        """The oldest version that the runner may use for them."""
        ranges = _allowed(releases, ()).ranges
        low = next((low for low, high in ranges if low <= self.version.triple <= high), (0,))
        return str(Version(*low)) if any(low) else None

    def named_in(self, text: str) -> str:
        """Without the patch number that only stands for the latest."""
        is_assumed = self.version.patch == _LATEST_PATCH
        return text.replace(str(self.version), self.name) if is_assumed else text


class JuliaChooser:
    """Each answer is kept, so that a nightly that is replaced meanwhile serves both sides."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._found: dict[tuple[str, Version | None], toolchain.Julia | LockstepError] = {}

    def choose(self, cell: Cell) -> JuliaChoice:
        bumped = [bump.release for bump in cell.install_set.bumps if bump.release]
        releases = [*bumped, cell.install_set.subject.project.as_release()]
        if self._manifest.runner(cell.suite.runner).is_local:
            return self._local(cell.julia, releases)
        return JuliaChoice(_expected(cell.julia, releases), cell.julia, f"remote {cell.julia}")

    def _local(self, name: str, releases: list[Release]) -> JuliaChoice:
        julia, channel = self._find(name), channels.channel(name)
        allowed = _allowed(releases, julia.version[:2])
        if channel and not channel.exact and allowed.is_above(julia.version):
            julia = self._find(name, allowed.floor)
        if not channels.is_moving(name):
            return JuliaChoice(julia.version, name, str(julia.version))
        # The path holds the worker to this build. Two builds of one version may differ.
        return JuliaChoice(julia.version, str(julia.executable), f"{name} {julia.version}")

    def _find(self, name: str, floor: Version | None = None) -> toolchain.Julia:
        if (name, floor) not in self._found:
            try:
                found = toolchain.find_julia(name, floor) if floor else toolchain.find_julia(name)
                self._found[name, floor] = found
            except LockstepError as error:
                self._found[name, floor] = error
        if isinstance(answer := self._found[name, floor], LockstepError):
            raise answer
        return answer


def _expected(name: str, releases: list[Release]) -> Version:
    """What a remote runner is likely to have. Only the result says what it had."""
    channel = channels.channel(name)
    if channel and channel.exact:
        return channel.exact
    if channel and len(channel.numbers) == 2:
        return Version(channel.numbers[0], channel.numbers[1], _LATEST_PATCH)
    major, minor = NEWEST_KNOWN if channel else assumed_version(toolchain.DEFAULT)[:2]
    if channel and channel.numbers not in ((), (major,)):
        return Version(channel.numbers[0], 0, _LATEST_PATCH)
    expected = Version(major, minor + (name == "nightly"), _LATEST_PATCH)
    if (allowed := _allowed(releases, ())).is_above(expected):
        expected = _later(channel, allowed.floor) or expected
    return Version(expected.major, expected.minor, _LATEST_PATCH)


def _later(channel: Channel | None, needed: Version) -> Version | None:
    """For packages that need a Julia newer than any that this lockstep knows of."""
    return official.newest_version(channel) if channel and channel.stage != "nightly" else needed


def _allowed(releases: Iterable[Release], series: tuple[int, ...]) -> Compat:
    allowed = Compat([Range.between(series, series)])
    for release in releases:
        allowed &= release.julia
    return allowed
