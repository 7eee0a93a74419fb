"""What a bump did to each kernel's code."""

from collections.abc import Sequence

from lockstep.document import Document
from lockstep.job.kernels.code import essence
from lockstep.job.kernels.document import Kernel


class Measures(Document):
    """None where no tool measured it."""

    instructions: int | None = None
    registers: int | None = None
    spills: int | None = None  # bytes
    checked_by: str | None = None


class KernelChange(Document):
    name: str
    target: str
    same_code: bool  # but for generated symbol names, comments and debug information
    before: Measures | None  # None: that side has no such kernel, or it did not compile
    after: Measures | None


def compare_kernels(before: Sequence[Kernel], after: Sequence[Kernel]) -> list[KernelChange]:
    """One change for each kernel and target of either side, in the candidate's order."""
    old = {(kernel.name, kernel.target): kernel for kernel in before}
    new = {(kernel.name, kernel.target): kernel for kernel in after}
    return [_change(*key, old.get(key), new.get(key)) for key in new | old]


def _change(name: str, target: str, old: Kernel | None, new: Kernel | None) -> KernelChange:
    return KernelChange(
        name=name,
        target=target,
        same_code=bool(old and new and essence(old) == essence(new)),
        before=_measures(old),
        after=_measures(new),
    )


def _measures(kernel: Kernel | None) -> Measures | None:
    return Measures.model_validate(kernel, from_attributes=True) if kernel else None
