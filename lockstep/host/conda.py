"""Programs from conda-forge, installed into a folder of their own."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from lockstep.errors import Unavailable


def is_installed(prefix: Path) -> bool:
    return (prefix / ".complete").exists()


def install(specs: Sequence[str], prefix: Path) -> None:
    import asyncio  # these two are slow to import, and most commands install nothing

    from filelock import FileLock

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if is_installed(prefix):
            return
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            asyncio.run(_install(specs, prefix))
        except Exception as error:  # rattler's errors have no common base
            said = " ".join(str(error).split())
            raise Unavailable(f"conda-forge could not supply {', '.join(specs)}: {said}") from error
        (prefix / ".complete").touch()


async def _install(specs: Sequence[str], prefix: Path) -> None:
    import rattler

    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=downloads, show_progress=False)
