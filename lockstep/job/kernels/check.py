"""Checking device code with the vendor's assembler or linker, and measuring it."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lockstep.job.kernels import code
from lockstep.job.kernels.document import Kernel
from lockstep.julia.toolchain import Julia

TOOL_SECONDS = 300
# A tool that is older than the code, or newer than the target, says nothing about the code.
_OUT_OF_ITS_RANGE = re.compile(
    r"Unsupported \.version|not defined for option 'gpu-name'|unknown ABI version"
)


class Rejected(Exception):
    """The code is not valid for its target."""


def checked(kernel: Kernel, listing: str | None, julia: Julia) -> Kernel:
    """`kernel` with its measures. `checked_by` stays None where no tool here can judge it."""
    if not kernel.code:
        raise Rejected("The code is empty.")
    if kernel.is_ptx:
        return _assembled(_with_entry(kernel))
    if kernel.target.startswith("gfx"):
        return _linked(kernel, listing, julia)
    return kernel


def _with_entry(kernel: Kernel) -> Kernel:
    entries = code.ptx_entries(kernel.code.decode(errors="replace"))
    entry = kernel.entry or (next(iter(entries)) if len(entries) == 1 else kernel.name)
    if entry not in entries:
        raise Rejected(f"The PTX has no entry {entry}. It has: {', '.join(entries) or 'none'}.")
    if kernel.arguments and entries[entry] != len(kernel.arguments):
        raise Rejected(
            f"{entry} takes {entries[entry]} parameters; the script gives {len(kernel.arguments)}."
        )
    return kernel.model_copy(update={"entry": entry})


def _assembled(kernel: Kernel) -> Kernel:
    found: dict[str, object] = {"instructions": code.ptx_instructions(code.plain_ptx(kernel)[0])}
    flags = ["--verbose", f"--gpu-name={kernel.target}", f"--entry={kernel.entry}"]
    said = _run(shutil.which("ptxas"), flags, "kernel.ptx", kernel.code, {})
    if said is not None:
        registers, spills = code.ptxas_measures(said)
        found |= {"checked_by": "ptxas", "registers": registers, "spills": spills}
    return kernel.model_copy(update=found)


def _linked(kernel: Kernel, listing: str | None, julia: Julia) -> Kernel:
    if not code.is_amd_object(kernel.code):
        raise Rejected("The code is not an AMD code object.")
    processor = re.escape(kernel.target.partition(":")[0].encode())
    if not re.search(rb"amdhsa--" + processor + rb"(?![0-9a-z])", kernel.code):
        raise Rejected(f"The code object is not for {kernel.target}.")
    registers, spills = code.amd_measures(kernel.code)
    if registers is None:
        raise Rejected("The code object holds no kernel.")
    found = {
        "checked_by": None if _link(kernel.code, julia) is None else "lld",
        "instructions": code.amd_instructions(listing) if listing else None,
        "registers": registers,
        "spills": spills,
    }
    return kernel.model_copy(update=found)


def _link(data: bytes, julia: Julia) -> str | None:
    root = julia.executable.parents[1]
    libraries = os.pathsep.join([str(root / "lib/julia"), str(root / "lib")])
    env = {"LD_LIBRARY_PATH": libraries, "DYLD_FALLBACK_LIBRARY_PATH": libraries}
    lld = shutil.which("lld", path=root / "libexec/julia")
    return _run(lld, ["-flavor", "gnu", "-shared", "--no-undefined"], "kernel.o", data, env)


def _run(
    tool: str | None, flags: list[str], file: str, data: bytes, env: Mapping[str, str]
) -> str | None:
    """What the tool said of code that it accepted, or None where it cannot judge."""
    if tool is None:
        return None
    with tempfile.TemporaryDirectory(prefix="lockstep-") as folder:
        Path(folder, file).write_bytes(data)
        try:
            done = subprocess.run(
                [tool, *flags, file, "-o", "out"],
                cwd=folder,
                env={**os.environ, **env},
                capture_output=True,
                text=True,
                errors="replace",
                timeout=TOOL_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise Rejected(f"{Path(tool).name} did not finish in {TOOL_SECONDS} s.") from error
    said = (done.stderr + done.stdout).strip()
    if done.returncode == 0:
        return said
    if done.returncode in (126, 127) or _OUT_OF_ITS_RANGE.search(said):  # 126, 127: did not start
        return None
    raise Rejected(said or f"{Path(tool).name} ended with status {done.returncode}.")
