"""Julia writes the addresses of symbols and types into device code, and each run has others."""

import re
from collections.abc import Iterable

_MASK = "<host address>"
_DECIMAL = re.compile(r"(?<=\s)\d{14,15}\b")
_HEXADECIMAL = re.compile(r"\b0x([0-9a-f]+)\b")
# In an object, the instruction `s_movk_i32` shares one word with its 16-bit operand.
_SHORT_OPERAND = re.compile(r"(?<=\.long 0xb0[0-7][0-9a-f])([0-9a-f]{4})\b")


def without_addresses(code: str) -> str:
    return _DECIMAL.sub(lambda found: _MASK if _is_address(int(found[0])) else found[0], code)


def halves(constants: Iterable[int]) -> frozenset[int]:
    """GCN loads an address as two numbers like any others. The IR's `constants` have it whole."""
    return frozenset(
        half for each in filter(_is_address, constants) for half in divmod(each, 2**32)
    )


def without_halves(code: str, halves: frozenset[int]) -> str:
    for number in (_HEXADECIMAL, _SHORT_OPERAND) if halves else ():
        code = number.sub(lambda found: _MASK if int(found[1], 16) in halves else found[0], code)
    return code


def _is_address(value: int) -> bool:
    is_header = value % 16 == 3  # of a boxed value: its type's address, and the collector's bits
    return 2**46 <= value < 2**48 and (value % 8 == 0 or is_header) and value % 2**24 != 0
