"""Reverse-dependency CI for compat bumps in Julia ecosystems."""

from lockstep.julia.compat import Compat
from lockstep.julia.version import Version

__version__ = "0.2.0"
__all__ = ["Compat", "Version", "__version__"]
