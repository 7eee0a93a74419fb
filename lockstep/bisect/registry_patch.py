"""The change to a registry that keeps a culprit from released versions. It is only proposed."""

from lockstep.ecosystem.repository import Repository
from lockstep.host import files
from lockstep.journal.culprit import Culprit
from lockstep.julia.registry_cap import capped
from lockstep.session.session import Session


def registry_patches(session: Session, repo: Repository, culprit: Culprit) -> dict[str, str]:
    """By registry, for `git apply` at its root: caps for the repository's own packages."""
    registries, store, first_bad = session.registries, session.store, culprit.cap_below
    if not first_bad:
        return {}
    folders = dict(zip(registries.locations, registries.folders(), strict=True))
    edits: dict[str, tuple[dict[str, bytes | None], dict[str, bytes | None]]] = {}
    for package in filter(None, (registries.package(str(each.uuid)) for each in repo.packages)):
        for listing in registries.listings(package.uuid):
            for weak, path in enumerate([listing.compat_path, listing.weak_compat_path]):
                file = folders[listing.location] / path
                data = files.read_bytes(file) if file.exists() else None
                old = files.decode(data or b"", str(file))
                new = capped(old, package, culprit.package, first_bad, weak=bool(weak))
                if new != old:
                    before, after = edits.setdefault(listing.registry, ({}, {}))
                    before[path], after[path] = data, new.encode()
    return {
        name: store.diff(*(store.with_files(None, side) for side in sides)).decode()
        for name, sides in edits.items()
    }
