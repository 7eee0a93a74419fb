"""Device memory is host memory, and each kernel of test_launch.py is played by its name."""

import ctypes
import os
import signal
import time
from enum import Enum

CUresult = Enum("CUresult", "CUDA_SUCCESS CUDA_ERROR_ILLEGAL_ADDRESS CUDA_ERROR_OUT_OF_MEMORY")
OK = CUresult.CUDA_SUCCESS
allocations = []


def succeed(*args):
    return OK, 0


cuInit = cuDeviceGet = cuDevicePrimaryCtxRetain = cuCtxSetCurrent = succeed
cuModuleLoadData = cuEventCreate = cuEventRecord = cuEventSynchronize = succeed


def cuEventElapsedTime(start, end):
    return OK, 0.004


def cuModuleGetFunction(module, entry):
    return OK, entry.decode()


def cuMemAlloc(size):
    if "STAND_IN_IS_FULL" in os.environ:
        return CUresult.CUDA_ERROR_OUT_OF_MEMORY, 0
    allocations.append(ctypes.create_string_buffer(size))
    return OK, ctypes.addressof(allocations[-1])


def cuMemcpyHtoD(address, data, size):
    ctypes.memmove(address, data, size)
    return (OK,)


def cuMemcpyDtoH(data, address, size):
    data[:] = ctypes.string_at(address, size)
    return (OK,)


def cuLaunchKernel(entry, *launch):
    array, amount = (ctypes.c_void_p * 2).from_address(launch[-2])
    address = ctypes.c_uint64.from_address(array).value
    match entry:
        case "fault":
            return (CUresult.CUDA_ERROR_ILLEGAL_ADDRESS,)
        case "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        case "spin":
            time.sleep(20)
        case "stray":
            address += 4
    ctypes.c_int32.from_address(address).value += ctypes.c_int32.from_address(amount).value
    return (OK,)
