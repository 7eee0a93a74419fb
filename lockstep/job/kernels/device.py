"""The child process that launches one kernel: a Kernel on standard input, a LaunchReport in a file.

A fault ruins a process's CUDA context and can crash the driver's library, so each kernel has a
process to itself.
"""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cuda.bindings import driver as cuda

from lockstep.job.kernels.document import Kernel, LaunchReport, Outcome
from lockstep.job.kernels.reference import difference

SAMPLES = 20
# Placed on both sides of each array, where a stray write would otherwise go unseen.
GUARD = b"\xa5" * 256

_TOO_OLD = ("CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "CUDA_ERROR_NO_BINARY_FOR_GPU")
_MACHINE_TROUBLE = (
    "CUDA_ERROR_OUT_OF_MEMORY",
    "CUDA_ERROR_ECC_UNCORRECTABLE",
    "CUDA_ERROR_JIT_COMPILER_NOT_FOUND",
)


class DriverError(Exception):
    pass


def call(function: Callable[..., Any], *args: object) -> Any:
    status, *values = function(*args)
    if status != cuda.CUresult.CUDA_SUCCESS:
        raise DriverError(status.name)
    return values[0] if values else None


class LoadedKernel:
    """A kernel with its arguments in device memory."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.arrays = {
            position: int(call(cuda.cuMemAlloc, len(argument.data) + 2 * len(GUARD)))
            for position, argument in enumerate(kernel.arguments)
            if argument.element
        }
        self.values = [
            ctypes.c_uint64(self.arrays[position] + len(GUARD))
            if argument.element
            else ctypes.create_string_buffer(argument.data)
            for position, argument in enumerate(kernel.arguments)
        ]
        self.parameters = (ctypes.c_void_p * len(self.values))(*map(ctypes.addressof, self.values))
        self.start, self.end = (call(cuda.cuEventCreate, 0) for _ in range(2))

    def launch(self, function: object) -> float:
        """Runs it once on fresh inputs, and gives the seconds that it took."""
        for position, address in self.arrays.items():
            data = GUARD + self.kernel.arguments[position].data + GUARD
            call(cuda.cuMemcpyHtoD, address, data, len(data))
        shape = (*self.kernel.grid, *self.kernel.block, self.kernel.shared)
        call(cuda.cuEventRecord, self.start, 0)
        call(cuda.cuLaunchKernel, function, *shape, 0, ctypes.addressof(self.parameters), 0)
        call(cuda.cuEventRecord, self.end, 0)
        call(cuda.cuEventSynchronize, self.end)
        return float(call(cuda.cuEventElapsedTime, self.start, self.end)) / 1000

    def mistake(self) -> str | None:
        for position, address in self.arrays.items():
            argument = self.kernel.arguments[position]
            data = bytearray(len(argument.data) + 2 * len(GUARD))
            call(cuda.cuMemcpyDtoH, data, address, len(data))
            if not (data.startswith(GUARD) and data.endswith(GUARD)):
                return f"Argument {position + 1}: the kernel wrote outside the array."
            actual = bytes(data[len(GUARD) : -len(GUARD)])
            if found := difference(argument, actual, self.kernel.rtol, self.kernel.atol):
                return f"Argument {position + 1}: {found}."
        return None


def examine(kernel: Kernel) -> LaunchReport:
    """A DriverError that escapes is the machine's trouble, not the kernel's."""
    call(cuda.cuInit, 0)
    context = call(cuda.cuDevicePrimaryCtxRetain, call(cuda.cuDeviceGet, 0))
    call(cuda.cuCtxSetCurrent, context)
    loaded, seconds = LoadedKernel(kernel), []
    try:
        module = call(cuda.cuModuleLoadData, kernel.code + b"\0")
        function = call(cuda.cuModuleGetFunction, module, kernel.entry.encode())
        # Every launch is compared, since a race may show in only one.
        for _ in range(1 + SAMPLES):
            seconds.append(loaded.launch(function))
            if mistake := loaded.mistake():
                return LaunchReport(outcome="wrong", message=mistake)
    except DriverError as error:
        if str(error) in _MACHINE_TROUBLE:
            raise
        outcome: Outcome = "unsupported" if str(error) in _TOO_OLD else "faulted"
        return LaunchReport(outcome=outcome, message=f"The driver reports {error}.")
    return LaunchReport(outcome="passed", seconds=tuple(seconds[1:]))  # the first one warms up


if __name__ == "__main__":
    # A kernel's own printf goes to standard output too, so the report is a file.
    report = examine(Kernel.model_validate_json(sys.stdin.buffer.read()))
    Path(sys.argv[1]).write_text(report.model_dump_json())
