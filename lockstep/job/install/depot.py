"""A job's Julia depots. Jobs share only what is immutable or keyed by content.

Julia writes to the first depot, which is the job's own and goes with it. Sources and artifacts are
read from a shared one at a fixed path, since compiled code remembers where they were.
"""

import fcntl
import hashlib
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lockstep.host import files, paths
from lockstep.job.events import SCRIPTS
from lockstep.julia.registry.registries import Registries

IMAGES_KEPT = 20  # of one package: each version of each dependency makes another

# With no registry at all, Pkg would download General.
_EMPTY_REGISTRY = 'name = "Empty"\nuuid = "5e1f0c1a-7c0d-4d0e-9a4b-10c657e90000"\n[packages]\n'
_LIBRARIES = (".so", ".dylib")


@dataclass(frozen=True)
class Depots:
    scratch: Path
    shared: Path  # sources and artifacts
    compiled: Path
    registries: Sequence[Path] = ()

    @classmethod
    def make(
        cls,
        scratch: Path,
        registries: Sequence[str],
        env: Mapping[str, str | None],
        julia_args: Sequence[str] = (),
    ) -> Self:
        """A package may read `env` and `julia_args` as it is precompiled, so each choice of them
        has compiled code of its own."""
        root = (paths.cache() / "depot").resolve()
        settings = hashlib.sha256(ascii([*sorted(env.items()), *julia_args]).encode()).hexdigest()[
            :12
        ]
        folders = [each.resolve() for each in Registries.open(registries).folders()]
        depots = cls(scratch, root / "shared", root / f"compiled-{settings}", folders)
        files.write(depots.own / "config/startup.jl", (SCRIPTS / "startup.jl").read_bytes())
        files.write(depots.own / "registries/Empty/Registry.toml", _EMPTY_REGISTRY)
        for number, folder in enumerate(folders):
            (depots.own / f"registries/registry-{number}").symlink_to(folder)
        # See `downloading` in scripts/pkg.jl.
        files.write(depots.download / "scratchspaces", "")
        for name in ("packages", "artifacts", "clones"):
            (depots.shared / name).mkdir(parents=True, exist_ok=True)
            (depots.download / name).symlink_to(depots.shared / name)
        return depots

    @property
    def own(self) -> Path:
        return self.scratch / "depot"

    @property
    def download(self) -> Path:
        return self.scratch / "download-depot"

    @property
    def search_path(self) -> list[Path]:
        return [self.own, self.shared, self.compiled]

    @property
    def read_only(self) -> list[Path]:
        """What a job needs from outside its own folder."""
        return [self.shared, self.compiled, *self.registries]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Julia fails if an image goes between its listing and its reading, however old it is.
        So only a job that ends with no other running removes any."""
        self.compiled.mkdir(parents=True, exist_ok=True)
        with (self.compiled / "in-use.lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._remove_old_images()

    def hand_on(self, built: Iterable[str]) -> None:
        """Gives later jobs what this one compiled or downloaded, where that is safe. Compiled code
        may hold anything that a build script wrote, so none is from the `built` checkouts, or from
        the releases that this job has a copy of."""
        with suppress(OSError):  # it only saves time
            built = {*built, *(each.name for each in self.own.glob("packages/*"))}
            for image in self.own.glob("compiled/*/*/*.ji"):
                if image.parent.name not in built:
                    self._share_image(image)
            for artifact in self.own.glob("artifacts/*"):
                if re.fullmatch(r"[0-9a-f]{40}", artifact.name) and not artifact.is_symlink():
                    self._share_artifact(artifact)

    def _share_image(self, image: Path) -> None:
        folder = self.compiled / image.parent.relative_to(self.own)
        # The library goes first, since Julia looks for it once it has seen the image.
        parts = [each for each in map(image.with_suffix, (*_LIBRARIES, ".ji")) if each.exists()]
        contents = {folder / part.name: part.read_bytes() for part in parts}
        # One that remembers a scratch space or a home folder would lead another job into ours.
        if any(self.scratch.name.encode() in data for data in contents.values()):
            return
        files.write_all(contents)

    def _remove_old_images(self) -> None:
        for folder in self.compiled.glob("compiled/*/*"):
            by_last_use = sorted(folder.glob("*.ji"), key=lambda each: each.stat().st_mtime)
            for old in by_last_use[:-IMAGES_KEPT]:
                for suffix in (".ji", *_LIBRARIES):
                    old.with_suffix(suffix).unlink(missing_ok=True)

    def _share_artifact(self, artifact: Path) -> None:
        target = self.shared / "artifacts" / artifact.name
        if not target.exists():
            draft = target.with_name(f".{uuid.uuid4().hex}")
            try:
                shutil.copytree(artifact, draft, symlinks=True).rename(target)
            finally:
                files.remove_tree(draft)
