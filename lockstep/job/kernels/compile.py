"""The compile half of a kernel suite: the script to run, and what it handed over."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lockstep import faults, limits
from lockstep.job.document import Failure
from lockstep.job.kernels.check import Rejected, checked
from lockstep.job.kernels.document import Kernel
from lockstep.julia.literal import julia_string
from lockstep.julia.toolchain import Julia

# Of all code and arrays together, so that the Result stays within its own limit.
KERNEL_BYTES = 4 * limits.MIB
MESSAGE_CHARACTERS = 2000

log = logging.getLogger(__name__)


def script(script: str, targets: Sequence[str], folder: Path) -> str:
    """Julia code that runs `script` and leaves its kernels in `folder`."""
    api = julia_string(Path(__file__).with_name("api.jl"))
    wanted = ", ".join(map(julia_string, dict.fromkeys(targets)))
    start = f"Lockstep.start(mkpath({julia_string(folder)}), [{wanted}])"
    # On the script's first line, so that its errors keep their line numbers.
    return f"include({api}); {start}; {script}"


def collect(
    folder: Path, targets: Sequence[str], julia: Julia
) -> tuple[tuple[Kernel, ...], tuple[Failure, ...]]:
    """The kernels that compiled and passed their check, and a failure for each that did not."""
    paths = sorted(folder.glob("*.json"))
    if sum(path.stat().st_size for path in paths) > 2 * KERNEL_BYTES:  # they are in hexadecimal
        problem = f"Code and arrays are over the limit of {KERNEL_BYTES // limits.MIB} MiB."
        return (), (_failure((), "kernels fit in a result", f"{problem} Use smaller inputs."),)

    kernels: dict[tuple[str, str], Kernel] = {}
    failures = []
    for path in paths:
        try:
            record = json.loads(path.read_text("utf-8", "replace"), object_hook=_with_bytes)
            where = (str(record["target"]), str(record["name"]))
        except (ValueError, KeyError, TypeError) as error:
            failures.append(_failure((), "is handed over", f"A kernel is unreadable: {error}"))
            continue
        if where in kernels:
            failures.append(_failure(where, "is handed over", "Two kernels have this name."))
        elif isinstance(outcome := _examine(record, where, julia), Failure):
            failures.append(outcome)
        else:
            kernels[where] = outcome

    attempted = {where[0] for where in [*kernels, *(f.testset for f in failures)] if where}
    failures += [
        _failure((target,), "has a kernel", f"The script handed over no kernel for {target}.")
        for target in dict.fromkeys(targets)
        if target not in attempted
    ]
    for target in sorted({each.target for each in kernels.values() if not each.checked_by}):
        log.info("No assembler or linker here can check %s; its code is unchecked.", target)
    return tuple(kernels.values()), tuple(failures)


def _with_bytes(record: dict[str, Any]) -> dict[str, Any]:
    return {
        key: bytes.fromhex(value) if key in ("code", "data", "expected") else value
        for key, value in record.items()
        if value is not None
    }


def _examine(record: dict[str, Any], where: tuple[str, str], julia: Julia) -> Kernel | Failure:
    if "error" in record:
        return _failure(where, "compiles", record["error"])
    try:
        return checked(Kernel.model_validate(record), record.get("listing"), julia)
    except ValidationError as error:
        return _failure(where, "is handed over", faults.first_fault(error))
    except Rejected as error:
        return _failure(where, "is valid code", str(error))


def _failure(where: tuple[str, ...], expression: str, message: str) -> Failure:
    return Failure(testset=where, expression=expression, message=message[:MESSAGE_CHARACTERS])
