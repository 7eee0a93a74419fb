"""Tarballs of binaries."""

import subprocess
from pathlib import Path


class Damaged(Exception):
    pass


def unpack(tarball: Path, folder: Path, *, strip: int = 0) -> None:
    """By `tar`, which knows every compression and, unlike `tarfile`, checks gzip's checksum."""
    command = ["tar", "-xof", tarball, f"--strip-components={strip}", "-C", folder]
    done = subprocess.run(list(map(str, command)), capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Damaged(f"{said.rstrip('.')}.")
