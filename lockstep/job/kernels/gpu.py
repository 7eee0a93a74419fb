"""The NVIDIA GPU of this machine, asked of the driver itself so that no package is needed."""

import ctypes
import re
from typing import NamedTuple

DRIVER_LIBRARY = "libcuda.so.1"
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


class Card(NamedTuple):
    name: str
    driver: str
    capability: int  # 90 for sm_90

    def runs(self, target: str) -> bool:
        """PTX runs on later cards too, but for sm_90a (that card only) and sm_100f (its family)."""
        parts = re.fullmatch(r"sm_(\d+)([af]?)", target)
        if not parts or int(parts[1]) > self.capability:
            return False
        same_family = int(parts[1]) // 10 == self.capability // 10
        return {"": True, "a": int(parts[1]) == self.capability, "f": same_family}[parts[2]]


def find_card() -> Card | None:
    """The first GPU that CUDA_VISIBLE_DEVICES leaves."""
    try:
        cuda = ctypes.CDLL(DRIVER_LIBRARY)
    except OSError:
        return None
    device, version, major, minor = (ctypes.c_int() for _ in range(4))
    name = ctypes.create_string_buffer(256)
    failed = (
        cuda.cuInit(0)
        or cuda.cuDeviceGet(ctypes.byref(device), 0)
        or cuda.cuDeviceGetName(name, len(name), device)
        or cuda.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
        or cuda.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
        or cuda.cuDriverGetVersion(ctypes.byref(version))
    )
    if failed:
        return None
    driver = f"CUDA {version.value // 1000}.{version.value % 1000 // 10}"
    return Card(name.value.decode(), driver, 10 * major.value + minor.value)
