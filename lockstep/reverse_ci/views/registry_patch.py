"""A patch to a registry that keeps a bad release from registered versions."""

from collections.abc import Iterable

from lockstep.host import files
from lockstep.julia.registry.cap import capped
from lockstep.julia.version import Version
from lockstep.session.session import Session


def capping_patches(
    session: Session, uuids: Iterable[str], dependency: str, first_bad: Version
) -> dict[str, str]:
    """By registry, for `git apply` at its root: caps on `dependency` for these packages."""
    registries, store = session.registries, session.store
    folders = dict(zip(registries.locations, registries.folders(), strict=True))
    edits: dict[str, tuple[dict[str, bytes | None], dict[str, bytes | None]]] = {}
    for package in filter(None, map(registries.package, uuids)):
        for listing in registries.listings(package.uuid):
            for weak, path in enumerate([listing.compat_path, listing.weak_compat_path]):
                file = folders[listing.location] / path
                data = files.read_bytes(file) if file.exists() else None
                old = files.decode(data or b"", str(file))
                new = capped(old, package, dependency, first_bad, weak=bool(weak))
                if new != old:
                    before, after = edits.setdefault(listing.registry, ({}, {}))
                    before[path], after[path] = data, new.encode()
    return {
        name: store.diff(*(store.with_files(None, side) for side in sides)).decode()
        for name, sides in edits.items()
    }
