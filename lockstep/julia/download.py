"""Registries from a Pkg server or a git URL, each kept in the cache as one tarball."""

import hashlib
import logging
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from lockstep import files, limits, places
from lockstep.errors import BadInput, Unavailable
from lockstep.julia import contents
from lockstep.julia.index import lock

GENERAL_UUID = "23338594-aafe-5451-b93e-139f81909106"
GENERAL_URL = "https://github.com/JuliaRegistries/General.git"
DEFAULT_SERVER = "https://pkg.julialang.org"
FRESH_SECONDS = 600
DOWNLOAD_BYTES = 512 * limits.MIB
DOWNLOAD_SECONDS = 900
log = logging.getLogger(__name__)


def general(*, refresh: bool) -> Path:
    server = os.environ.get("JULIA_PKG_SERVER", DEFAULT_SERVER).rstrip("/")
    if not server:
        return cloned(GENERAL_URL, refresh=refresh)
    server = server if "://" in server else f"https://{server}"
    return _kept(
        server,
        lambda: _served_tree(server),
        lambda tree, to: to.write_bytes(_get(f"{server}/registry/{GENERAL_UUID}/{tree}")),
        refresh,
    )


def cloned(url: str, *, refresh: bool) -> Path:
    if re.match(r"https?://[^/]*@", url):
        raise BadInput(
            f"The URL of the registry {_public(url)} holds a credential, which jobs would see.",
            "Leave it out, and give it to git through a credential helper.",
        )

    def archive(commit: str, to: Path) -> None:
        clone = str(to.with_name("clone"))
        _git(url, "clone", "--quiet", "--bare", "--depth=1", "--", url, clone)
        _git(url, "--git-dir", clone, "archive", "--format=tar.gz", f"--output={to}", "HEAD")

    return _kept(
        url,
        lambda: _git(url, "ls-remote", "--", url, "HEAD").partition("\t")[0],
        archive,
        refresh or url.startswith("file://"),
    )


def _kept(
    origin: str, current: Callable[[], str], fetch: Callable[[str, Path], object], refresh: bool
) -> Path:
    """`current` asks which revision the origin has, and `fetch` writes that as a tarball."""
    folder = places.cache() / "registries/downloads"
    tarball = folder / f"{hashlib.sha256(origin.encode()).hexdigest()[:32]}.tar.gz"
    note = tarball.with_suffix(".revision")

    def state() -> bytes:
        return f"{tarball.stat().st_size} {tarball.stat().st_mtime_ns} ".encode()

    def is_whole() -> bool:
        return tarball.exists() and note.exists() and note.read_bytes().startswith(state())

    def is_fresh() -> bool:
        return not refresh and is_whole() and time.time() - note.stat().st_mtime < FRESH_SECONDS

    if is_fresh():
        return tarball
    with lock(tarball):
        if is_fresh():
            return tarball
        try:
            revision = current()
            if not is_whole() or note.read_bytes() != state() + revision.encode():
                log.info("Downloading the registry from %s", _public(origin))
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    fetch(revision, draft := Path(scratch, tarball.name))
                    _check(draft, origin)
                    draft.replace(tarball)
            files.write(note, state() + revision.encode())
        except Unavailable as error:
            if refresh or not is_whole():
                raise
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(note.stat().st_mtime))
            log.warning("%s Using the copy of %s.", error.problem, when)
    return tarball


def _check(tarball: Path, origin: str) -> None:
    try:
        contents.read(tarball)
    except BadInput as error:
        problem = error.problem.replace(str(tarball), f"What {_public(origin)} sent")
        raise Unavailable(problem, "Check the address, or try again.") from error


def _served_tree(server: str) -> str:
    listing = _get(f"{server}/registries").decode(errors="replace")
    if match := re.search(rf"/registry/{GENERAL_UUID}/([0-9a-f]{{40}})", listing):
        return match[1]
    raise Unavailable(f"{_public(server)} does not serve General.", "Check JULIA_PKG_SERVER.")


def _get(url: str) -> bytes:
    import requests

    flavour = os.environ.get("JULIA_PKG_SERVER_REGISTRY_PREFERENCE")
    headers = {"Julia-Registry-Preference": flavour} if flavour else {}
    remedy = "Try again, set JULIA_PKG_SERVER, or name a copy with --registry."
    data, deadline = bytearray(), time.monotonic() + DOWNLOAD_SECONDS
    try:
        with requests.get(url, headers=headers, stream=True, timeout=30) as reply:
            if not reply.ok:
                raise Unavailable(f"{_public(url)} answered {reply.status_code}.", remedy)
            for chunk in reply.iter_content(2**16):
                data += chunk
                if len(data) > DOWNLOAD_BYTES or time.monotonic() > deadline:
                    limit = f"{DOWNLOAD_BYTES // limits.MIB} MiB and {DOWNLOAD_SECONDS} s"
                    raise Unavailable(f"{_public(url)} is beyond the limit of {limit}.", remedy)
    except requests.RequestException as error:
        cause = type(error).__name__
        raise Unavailable(f"{_public(url)} could not be read ({cause}).", remedy) from error
    return bytes(data)


def _git(url: str, *args: str) -> str:
    remedy = "Check the URL, or name a copy with --registry."
    try:
        done = subprocess.run(
            ["git", "-c", "core.autocrlf=false", *args],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
            timeout=DOWNLOAD_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise Unavailable(f"The registry {url} did not answer.", remedy) from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0].rstrip(".")
        raise Unavailable(f"The registry {url} could not be fetched: {said}.", remedy)
    return done.stdout.decode(errors="replace")


def _public(url: str) -> str:
    return re.sub(r"://[^/]*@", "://", url)
