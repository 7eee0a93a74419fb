"""Julia's official binaries: which one a channel means today, and putting it on disk."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import TypeAdapter

from lockstep import limits
from lockstep.document import Document
from lockstep.errors import Unavailable
from lockstep.host import archive, download, installation, machine
from lockstep.julia.channels import Channel
from lockstep.julia.version import Version, dotted

# The variables that name a mirror are juliaup's.
_RELEASES = "JULIAUP_SERVER", "https://julialang-s3.julialang.org"
_NIGHTLIES = "JULIAUP_NIGHTLY_SERVER", "https://julialangnightlies-s3.julialang.org"
_LISTING_BYTES = 64 * limits.MIB
_TARBALL_BYTES = 2048 * limits.MIB


class JuliaBuild(NamedTuple):
    name: str  # for people
    url: str
    version: Version | None = None  # a nightly's is known only once it runs
    sha256: str | None = None  # none is published for a nightly
    etag: str = ""  # tells one nightly from the next


class _File(Document):
    os: str
    arch: str
    triplet: str
    url: str
    sha256: str


class _Release(Document):
    files: tuple[_File, ...]


def newest_version(channel: Channel) -> Version | None:
    """On any platform."""
    return _newest(channel, list(_listing()))


def newest_build(channel: Channel) -> JuliaBuild | None:
    """For this machine."""
    system, arch = machine.platform_here()
    if channel.stage == "nightly":
        folder = "/".join(filter(None, ["bin", system, arch, dotted(channel.numbers)]))
        url = f"{_server(*_NIGHTLIES)}/{folder}/julia-latest-{system}-{arch}.tar.gz"
        name = f"Julia's nightly build ({download.public(url)})"
        etag = download.etag(url, name=f"The request for {name}", remedy=_remedy(_NIGHTLIES[0]))
        return None if etag is None else JuliaBuild(name, url, etag=etag)
    tarballs = {
        version: file
        for version, release in _listing().items()
        for file in release.files
        if (file.os, file.arch) == ("mac" if system == "macos" else system, arch)
        and file.url.endswith(".tar.gz")
        and "musl" not in file.triplet
    }
    if not (version := _newest(channel, list(tarballs))):
        return None
    url = _server(*_RELEASES) + urlsplit(tarballs[version].url).path
    name = f"Julia {version} ({download.public(url)})"
    return JuliaBuild(name, url, version, tarballs[version].sha256)


def install(build: JuliaBuild, prefix: Path) -> None:
    installation.ensure(prefix, lambda: _unpack(build, prefix))


def _unpack(build: JuliaBuild, prefix: Path) -> None:
    tarball, name = prefix / "download.tar.gz", f"The download of {build.name}"
    remedy = _remedy((_RELEASES if build.version else _NIGHTLIES)[0])
    digest = download.save(build.url, tarball, _TARBALL_BYTES, name=name, remedy=remedy)
    if build.sha256 not in (None, digest):
        problem = f"{name} has the SHA-256 {digest}, and the published one is {build.sha256}."
        raise Unavailable(problem, remedy)
    try:
        archive.unpack(tarball, prefix, strip=1)
    except archive.Damaged as error:
        raise Unavailable(f"{name} cannot be unpacked: {error}", remedy) from error
    tarball.unlink()


def _newest(channel: Channel, versions: list[Version]) -> Version | None:
    """A series that has no release yet means its latest prerelease, as in juliaup."""
    fitting = [each for each in versions if each in channel]
    stable = [each for each in fitting if not each.is_prerelease and channel.stage == "release"]
    return max(stable or fitting, default=None)


def _listing() -> dict[Version, _Release]:
    url, remedy = f"{_server(*_RELEASES)}/bin/versions.json", _remedy(_RELEASES[0])
    name = f"The download of {download.public(url)}"
    data = download.download(url, _LISTING_BYTES, name=name, remedy=remedy)
    try:
        listed = TypeAdapter(dict[str, _Release]).validate_json(data or b"")
        return {Version.parse(version): release for version, release in listed.items()}
    except ValueError as error:
        raise Unavailable(f"{name} is not a list of Julia's releases.", remedy) from error


def _server(variable: str, default: str) -> str:
    return (os.environ.get(variable, "").strip() or default).rstrip("/")


def _remedy(variable: str) -> str:
    return f"Run again, name a mirror in {variable}, or install it with juliaup."
