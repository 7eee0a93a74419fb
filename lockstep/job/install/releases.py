"""The source of a registered release, from where Pkg would take it."""

import logging
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lockstep.errors import LockstepError, Unavailable
from lockstep.forge.git import Store
from lockstep.host import archive
from lockstep.job.document import Pinned
from lockstep.julia.registry.download import package_tarball

log = logging.getLogger(__name__)


def fetch_release(
    store: Store, release: Pinned, url: str, fetch_history: Callable[[str], None] | None = None
) -> None:
    """Puts its tree into the store. `url` is its repository, for what the Pkg server lacks."""
    title = f"{release.name} {release.version}"
    from_repository = partial(fetch_history or store.fetch_history, url)
    for fetch in (partial(_from_server, store, release), from_repository):
        if store.has(release.tree):
            return
        try:
            fetch()
        except (LockstepError, archive.Damaged) as error:
            log.warning("%s: %s", title, error)
    if not store.has(release.tree):
        raise Unavailable(f"The source of {title} is gone: no Pkg server or repository has it.")


def _from_server(store: Store, release: Pinned) -> None:
    """Only the right files give the registered hash, so a wrong download is simply not found."""
    if data := package_tarball(release.uuid, release.tree):
        with tempfile.TemporaryDirectory(prefix="lockstep-") as name:
            tarball, folder = Path(name, "tarball"), Path(name, "files")
            tarball.write_bytes(data)
            folder.mkdir()
            archive.unpack(tarball, folder)
            store.with_folder(None, folder, ignored_too=True)
