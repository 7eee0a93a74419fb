"""The second opinion: `Pkg.test` on a fresh clone, with an empty depot and home."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.differential.design import Truth
from tests.support.world import git

_UNRESOLVABLE = 9
_SCRIPT = f"""
GC.enable(false)  # it would take a fifth of the time
import Pkg
try
    Pkg.instantiate()
    Pkg.resolve()
    needs_build(info) = info.is_tracking_path && isdir(joinpath(info.source, "deps"))
    (isdir("deps") || any(needs_build, values(Pkg.dependencies()))) && Pkg.build()
    Pkg.test()
catch error
    showerror(stderr, error)
    exit(error isa Pkg.Resolve.ResolverError ? {_UNRESOLVABLE} : 1)
end
"""
_LOGGED = re.compile(r"Error during loading of extension (\w+)|(Method overwriting is not)")


@dataclass(frozen=True)
class PlainRun:
    exit_code: int
    held: frozenset[str]  # the checks that ran and held
    logged: frozenset[tuple[str, str]]


def run(julia, world, dependent, log):
    with tempfile.TemporaryDirectory(prefix="plain-pkg-") as name:
        scratch = Path(name)
        for folder in ("home", "tmp"):
            (scratch / folder).mkdir()
        shutil.copytree(world.registry, scratch / "depot/registries/Toy")
        git(scratch, "clone", world.path(f"{dependent.name}.jl"), "clone")
        held = scratch / "held.txt"
        held.touch()
        depots = [scratch / "depot", *julia.bundled_depots]
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": scratch / "home",
            "TMPDIR": scratch / "tmp",
            "HELD": held,
            "JULIA_DEPOT_PATH": ":".join(map(str, depots)),
            "JULIA_PKG_PRECOMPILE_AUTO": "0",
            "JULIA_PKG_SERVER": "",
            "OPENBLAS_NUM_THREADS": "1",
        }
        with log.open("wb") as output:
            done = subprocess.run(
                [julia.executable, *_flags(julia, dependent), "--project=.", "-e", _SCRIPT],
                cwd=scratch / "clone" / dependent.folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=1200,
            )
        logged = frozenset(_LOGGED.findall(log.read_text()))
        return PlainRun(done.returncode, frozenset(held.read_text().split()), logged)


def _flags(julia, dependent):
    """In an empty depot, precompiling changes only the time, unless it is what breaks."""
    precompiles = julia.version.minor < 11 or dependent.quiet_hazard == "overwritten method"
    return [] if precompiles else ["--compiled-modules=existing"]


def observed_truth(before, after):
    if after.exit_code == _UNRESOLVABLE:
        return Truth.RED_BEFORE if before.exit_code == _UNRESOLVABLE else Truth.REFUSED
    if after.logged - before.logged:
        return Truth.BREAKS
    runs_less = bool(before.held - after.held)
    if before.exit_code and after.exit_code:
        return Truth.BREAKS if runs_less else Truth.RED_BEFORE
    if before.exit_code or after.exit_code:
        return Truth.FIXED if before.exit_code else Truth.BREAKS
    return Truth.RUNS_LESS if runs_less else Truth.PASSES
