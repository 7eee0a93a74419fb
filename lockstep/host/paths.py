"""Where lockstep keeps things."""

import os
from pathlib import Path

from platformdirs.unix import Unix

# The XDG variables are honoured on every platform, so that one rule holds on all runners.
_XDG = Unix("lockstep")


def cache() -> Path:
    """Deleting this folder costs time and nothing else."""
    return _XDG.user_cache_path.absolute()


def state() -> Path:
    return _XDG.user_state_path.absolute()


def shipped(folder: str) -> Path:
    """`manifests` or `workflows`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


def cores() -> int:
    return os.cpu_count() or 1


def julia_depots() -> list[Path]:
    """As in Julia, only an empty first entry stands for the user's own."""
    first, *others = os.environ.get("JULIA_DEPOT_PATH", "").split(os.pathsep)
    depots = filter(None, [first or "~/.julia", *others])
    return [Path(each).expanduser().absolute() for each in depots]
