"""The sources of adapted code, the most trusted first.

Each works on trees in the store and never on a checkout, and gives None where it changes nothing.
"""

from lockstep.adapt.command import by_command
from lockstep.adapt.people import by_branch, by_patch
from lockstep.adapt.porting import by_porting
from lockstep.adapt.rules import by_deprecations, by_rules

__all__ = ["by_branch", "by_command", "by_deprecations", "by_patch", "by_porting", "by_rules"]
