"""What a bump did to each kernel's code."""

from collections.abc import Sequence
from contextlib import suppress

from lockstep.document import Document
from lockstep.job.kernels.capture.code_object import CodeObject
from lockstep.job.kernels.capture.ptx import canonical_ptx
from lockstep.job.kernels.code import is_amd_object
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
    same_code: bool  # but for names, the order of definitions, comments and debug information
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
        same_code=bool(old and new and _essence(old) == _essence(new)),
        before=_measures(old),
        after=_measures(new),
    )


def _essence(kernel: Kernel) -> str | bytes:
    if kernel.is_ptx:
        return canonical_ptx(kernel.code, entry=kernel.entry).digest
    if is_amd_object(kernel.code):
        with suppress(ValueError):
            return CodeObject(kernel.code).canonical({}, str).digest
    return kernel.code


def _measures(kernel: Kernel | None) -> Measures | None:
    return Measures.model_validate(kernel, from_attributes=True) if kernel else None
