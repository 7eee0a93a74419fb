"""Comparing what a kernel wrote with what the CPU computed."""

import math
import struct

from lockstep.job.kernels.document import ELEMENTS, Argument


def difference(argument: Argument, actual: bytes, rtol: float, atol: float) -> str | None:
    """How `actual` departs from the reference, or None. Integers must match exactly."""
    if argument.expected is None or argument.element is None or actual == argument.expected:
        return None
    got = _values(actual, argument.element)
    wanted = _values(argument.expected, argument.element)
    wrong = [i for i in range(len(wanted)) if not _agrees(got[i], wanted[i], rtol, atol)]
    if not wrong:
        return None
    first = wrong[0]
    return (
        f"{len(wrong)} of {len(wanted)} elements differ; "
        f"[{first + 1}] is {_shown(got[first])}, and the CPU gives {_shown(wanted[first])}"
    )


def _values(data: bytes, element: str) -> list[float]:
    return [value for (value,) in struct.iter_unpack(f"<{ELEMENTS[element]}", data)]


def _agrees(got: float, wanted: float, rtol: float, atol: float) -> bool:
    if isinstance(wanted, int) or math.isinf(wanted):
        return got == wanted
    if math.isnan(wanted):
        return math.isnan(got)
    return abs(got - wanted) <= atol + rtol * abs(wanted)


def _shown(value: float) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(value)
