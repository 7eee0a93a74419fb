"""Saves each job from compiling the same methods of Pkg, which takes about two seconds.

Julia traces what it compiles in one job. Later jobs load scripts/LockstepPkg.jl as a package that
holds those methods, which the first of them precompiles. No test process loads it.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lockstep.errors import LockstepError
from lockstep.host import files
from lockstep.job.events import SCRIPTS
from lockstep.job.install.depot import Depots
from lockstep.julia.toolchain import Julia

_SOURCES = ("LockstepPkg.jl", "events.jl")
_PROJECT = """name = "LockstepPkg"
uuid = "5e1f0c1a-7c0d-4d0e-9a4b-10c657e90001"
[deps]
Pkg = "44cfe95a-1eb2-52ea-b672-e2afdf69b78f"
"""


@dataclass(frozen=True)
class PkgImage:
    folder: Path  # an entry for Julia's load path, and a depot for the compiled code

    @classmethod
    def of(cls, julia: Julia, depots: Depots) -> Self:
        digest = hashlib.sha256(b"".join((SCRIPTS / name).read_bytes() for name in _SOURCES))
        return cls(depots.shared / "pkg-images" / f"{julia.version}-{digest.hexdigest()[:12]}")

    @property
    def is_recorded(self) -> bool:
        return (self.folder / "LockstepPkg/Project.toml").is_file()

    def record(self, trace: Path) -> None:
        """What `--trace-compile` wrote will run as code, so it must not come from a sandbox."""
        package = self.folder / "LockstepPkg"
        with suppress(LockstepError, OSError):  # it only saves time
            for source in (trace, *(SCRIPTS / name for name in _SOURCES)):
                files.write(package / "src" / source.name, source.read_bytes())
            files.write(package / "Project.toml", _PROJECT)
