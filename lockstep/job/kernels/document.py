"""A compiled kernel, what happened when it was launched, and the kernels that a suite compiled."""

import struct
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from lockstep.document import Document

# Julia's element types, in the notation of `struct`.
ELEMENTS = {
    **{"Float16": "e", "Float32": "f", "Float64": "d", "Bool": "?"},
    **{"Int8": "b", "Int16": "h", "Int32": "i", "Int64": "q"},
    **{"UInt8": "B", "UInt16": "H", "UInt32": "I", "UInt64": "Q"},
}

Extent = Annotated[int, Field(gt=0, lt=2**31)]


class Argument(Document):
    """An array in device memory or, with no `element`, a value. Bytes are little-endian."""

    data: bytes = Field(min_length=1)
    element: str | None = None
    expected: bytes | None = None  # what the CPU says that the array holds after one launch

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.element is not None and self.element not in ELEMENTS:
            raise ValueError(f"an array of {self.element} is not one of {', '.join(ELEMENTS)}")
        if self.element and len(self.data) % struct.calcsize(ELEMENTS[self.element]):
            raise ValueError(f"{len(self.data)} bytes are not an array of {self.element}")
        if self.expected is not None and (not self.element or len(self.expected) != len(self.data)):
            raise ValueError("an output and its reference must be arrays of one length")
        return self


class Kernel(Document):
    name: str
    target: str  # sm_90, gfx90a
    code: bytes  # PTX, or an AMD code object
    entry: str = ""  # its symbol in `code`

    grid: tuple[Extent, Extent, Extent] = (1, 1, 1)
    block: tuple[Extent, Extent, Extent] = (1, 1, 1)
    shared: int = Field(0, ge=0, lt=2**31)  # bytes of dynamic shared memory
    arguments: tuple[Argument, ...] = ()
    rtol: float = Field(0, ge=0, allow_inf_nan=False)
    atol: float = Field(0, ge=0, allow_inf_nan=False)

    checked_by: str | None = None  # the assembler or linker that accepted the code
    instructions: int | None = None
    registers: int | None = None
    spills: int | None = None  # bytes

    @property
    def is_ptx(self) -> bool:
        return self.target.startswith("sm_")

    @property
    def has_reference(self) -> bool:
        return any(argument.expected is not None for argument in self.arguments)


# "unsupported": the card or its driver is older than the code, so nothing ran.
Outcome = Literal["passed", "wrong", "faulted", "timeout", "unsupported"]


class Launch(Document):
    name: str
    target: str = ""
    outcome: Outcome
    seconds: tuple[float, ...] = ()  # one for each timed launch, by the device's clock


class LaunchReport(Document):
    """What the process that launched a kernel tells its parent."""

    outcome: Outcome
    message: str = ""
    seconds: tuple[float, ...] = ()


class CapturedKernel(NamedTuple):
    """A kernel that GPUCompiler emitted. It is a row, not an object, as there are thousands."""

    key: str  # a hash of its target and whole signature, by which the two sides are matched
    signature: str  # cut short to fit the result
    place: str  # file:line of its method
    target: str
    digest: str  # a hash of its canonical code
    instructions: int | None = None
    registers: int | None = None
    spills: int | None = None  # bytes


class Capture(Document):
    """What a suite compiled through GPUCompiler."""

    kernels: tuple[CapturedKernel, ...] = ()  # in order of `key`
    left_out: int = 0  # those with later keys, for which the result had no room
    problem: str = ""  # why some or all were not captured
    code: dict[str, str] = {}  # by digest, for those that Task.kernel_code names
