"""The source of a registered release, from where Pkg would take it."""

import logging
import tempfile
import threading
from pathlib import Path

from lockstep.ecosystem.repository import Repository
from lockstep.errors import Unavailable
from lockstep.host import archive
from lockstep.julia.registry.download import package_tarball
from lockstep.julia.release import Release
from lockstep.session.session import Session

log = logging.getLogger(__name__)
# A repository is fetched once, so the other packages of a monorepo must wait for that.
_FETCHING = threading.Lock()


def release_source(session: Session, release: Release, url: str | None) -> Repository:
    """`url` is its repository, which is asked if the Pkg server lacks the tree."""
    store, tree, title = session.store, str(release.tree), f"{release.name} {release.version}"
    if not store.has(tree):
        try:
            _from_server(session, release)
        except (Unavailable, archive.Damaged) as error:
            log.debug("%s: %s", title, error)
    if url and not store.has(tree):
        with _FETCHING:
            session.fetch_history(url)
    if not store.has(tree):
        raise Unavailable(f"The source of {title} is gone: no Pkg server or repository has it.")
    commit = store.commit(tree, title)
    source = Repository(release.name, url or "", commit, tree, is_release=True).at(store, tree)
    for problem in source.problems:
        raise problem.error
    if release.uuid not in (each.uuid for each in source.packages):
        raise Unavailable(f"{title} has no project file that names it.")
    return source


def _from_server(session: Session, release: Release) -> None:
    """Only the right files give the registered hash, so a wrong download is simply not found."""
    if data := package_tarball(release.uuid, str(release.tree)):
        with tempfile.TemporaryDirectory(prefix="lockstep-") as name:
            tarball, folder = Path(name, "tarball"), Path(name, "files")
            tarball.write_bytes(data)
            folder.mkdir()
            archive.unpack(tarball, folder)
            session.store.with_folder(None, folder, ignored_too=True)
