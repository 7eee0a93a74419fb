"""Registries from a Pkg server or a git URL, each kept as one tarball; and a release's source."""

import hashlib
import logging
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lockstep import limits
from lockstep.errors import BadInput, Unavailable
from lockstep.host import download, files, paths
from lockstep.host.git import GitFailed, run_git
from lockstep.julia.registry import contents
from lockstep.julia.registry.index import lock

GENERAL_UUID = "23338594-aafe-5451-b93e-139f81909106"
GENERAL_URL = "https://github.com/JuliaRegistries/General.git"
DEFAULT_SERVER = "https://pkg.julialang.org"
FRESH_SECONDS = 600
DOWNLOAD_BYTES = 256 * limits.MIB
log = logging.getLogger(__name__)


def general(*, refresh: bool) -> Path:
    if not (server := _server()):
        return cloned(GENERAL_URL, refresh=refresh)
    return _kept(
        server,
        lambda: _served_tree(server),
        lambda tree, to: files.write(to, _get(f"{server}/registry/{GENERAL_UUID}/{tree}")),
        refresh,
    )


def package_tarball(uuid: str, tree: str) -> bytes | None:
    """None where no Pkg server is in use."""
    return _get(f"{server}/package/{uuid}/{tree}") if (server := _server()) else None


def _server() -> str:
    server = os.environ.get("JULIA_PKG_SERVER", DEFAULT_SERVER).rstrip("/")
    return server if "://" in server or not server else f"https://{server}"


def cloned(url: str, *, refresh: bool) -> Path:
    if re.match(r"https?://[^/]*@", url):
        raise BadInput(
            f"The URL of the registry {download.public(url)} holds a credential, "
            "which jobs would see.",
            "Leave it out, and give it to git through a credential helper.",
        )

    def git(*args: str, **env: str) -> str:
        try:
            return run_git(*args, env=env).decode(errors="replace")
        except GitFailed as error:
            raise Unavailable(
                f"The registry {url} could not be fetched: {error.problem.rstrip('.')}.",
                "Check the URL, or name a copy with --registry.",
            ) from error

    def archive(commit: str, to: Path) -> None:
        clone = str(to.with_name("clone"))
        git("clone", "--quiet", "--bare", "--depth=1", "--", url, clone)
        git("archive", "--format=tar.gz", f"--output={to}", "HEAD", GIT_DIR=clone)

    return _kept(
        url,
        lambda: git("ls-remote", "--", url, "HEAD").partition("\t")[0],
        archive,
        refresh or url.startswith("file://"),
    )


def _kept(
    origin: str, current: Callable[[], str], fetch: Callable[[str, Path], object], refresh: bool
) -> Path:
    """`current` asks which revision the origin has, and `fetch` writes that as a tarball."""
    folder = paths.cache() / "registries/downloads"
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
                log.info("Downloading the registry from %s", download.public(origin))
                with _scratch(tarball.with_suffix(".draft")) as scratch:
                    fetch(revision, draft := scratch / tarball.name)
                    _check(draft, origin)
                    draft.replace(tarball)
            files.write(note, state() + revision.encode())
        except Unavailable as error:
            if refresh or not is_whole():
                raise
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(note.stat().st_mtime))
            log.warning("%s Using the copy of %s.", error.problem, when)
    return tarball


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Its name is fixed, so that what a killed download left goes with the next."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def _check(tarball: Path, origin: str) -> None:
    try:
        contents.read(tarball)
    except BadInput as error:
        problem = error.problem.replace(str(tarball), f"What {download.public(origin)} sent")
        raise Unavailable(problem, "Check the address, or try again.") from error


def _served_tree(server: str) -> str:
    listing = _get(f"{server}/registries").decode(errors="replace")
    if match := re.search(rf"/registry/{GENERAL_UUID}/([0-9a-f]{{40}})", listing):
        return match[1]
    raise Unavailable(
        f"{download.public(server)} does not serve General.", "Check JULIA_PKG_SERVER."
    )


def _get(url: str) -> bytes:
    flavour = os.environ.get("JULIA_PKG_SERVER_REGISTRY_PREFERENCE")
    headers = {"Julia-Registry-Preference": flavour} if flavour else {}
    remedy = "Try again, set JULIA_PKG_SERVER, or name a copy with --registry."
    name = f"The download of {download.public(url)}"
    data = download.download(url, DOWNLOAD_BYTES, name=name, remedy=remedy, headers=headers)
    if data is None:
        limit = DOWNLOAD_BYTES // limits.MIB
        raise Unavailable(f"{name} is larger than the limit of {limit} MiB.", remedy)
    return data
