"""Programs from conda-forge, installed into a folder of their own."""

from collections.abc import Sequence
from pathlib import Path

from lockstep.errors import Unavailable
from lockstep.host import installation


def install(specs: Sequence[str], prefix: Path) -> None:
    import asyncio  # slow to import, and most commands install nothing

    def fill() -> None:
        try:
            asyncio.run(_install(specs, prefix))
        except Exception as error:  # rattler's errors have no common base
            said = " ".join(str(error).split())
            raise Unavailable(f"conda-forge could not supply {', '.join(specs)}: {said}") from error

    installation.ensure(prefix, fill)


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
