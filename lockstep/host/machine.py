"""What kind of machine this is."""

import platform
from typing import NamedTuple


class Platform(NamedTuple):
    """In Julia's words."""

    os: str
    arch: str

    def __str__(self) -> str:
        return f"{self.os} on {self.arch}"


def platform_here() -> Platform:
    system, arch = platform.system().lower(), platform.machine().lower()
    julias = {"darwin": "macos", "arm64": "aarch64", "amd64": "x86_64", "ppc64le": "powerpc64le"}
    return Platform(julias.get(system, system), julias.get(arch, arch))
