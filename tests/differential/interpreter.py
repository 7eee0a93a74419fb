"""A Julia that interprets what it has not precompiled, and precompiles no machine code.

On packages this small, compiling takes more than half of a job's time.
"""

import shlex

from lockstep.host import paths
from lockstep.julia.toolchain import find_julia


def interpreting_julia(version):
    """It takes its own folder for Julia's, so that each Julia that it starts is the same."""
    real = find_julia(version)
    path = paths.cache() / f"interpreting-julia-{real.version}/bin/julia"
    if not path.exists():
        path.parent.mkdir(parents=True)
        for part in real.executable.parents[1].iterdir():
            if part.name != "bin":
                (path.parents[1] / part.name).symlink_to(part)
        flags = ["--compile=min", "-O0", *["--pkgimages=existing"] * (real.version.minor >= 11)]
        home, command = shlex.quote(str(path.parent)), shlex.join([str(real.executable), *flags])
        path.write_text(f'#!/bin/sh\nJULIA_BINDIR={home} exec {command} "$@"\n')
        path.chmod(0o755)
    return find_julia(str(path))
