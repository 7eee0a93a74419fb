"""The run half of a kernel suite: PTX launched on an NVIDIA GPU, with no Julia."""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from lockstep.errors import Unavailable
from lockstep.host.process import Log
from lockstep.job.document import Device, Failure, Job, Result, Status
from lockstep.job.kernels.code import plain_ptx
from lockstep.job.kernels.document import Kernel, Launch, LaunchReport
from lockstep.job.kernels.gpu import Card, find_card

LAUNCH_SECONDS = 60
INSTALL_BINDINGS = (
    "Install lockstep with its `cuda` extra: `pip install '.[cuda]'` in its checkout, "
    "or `pip install cuda-bindings` beside it."
)
# Any other signal came from outside, as when the machine runs out of memory.
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE)
_EXPECTATIONS = {
    "wrong": "matches the CPU reference",
    "faulted": "runs without a fault",
    "timeout": "ends in time",
}


def launchable(kernels: Iterable[Kernel]) -> tuple[Kernel, ...]:
    """The PTX kernels that have a reference, reduced to what decides a launch's outcome."""
    measures = dict.fromkeys(("checked_by", "instructions", "registers", "spills"))
    return tuple(
        kernel.model_copy(update={"code": code.encode(), "entry": entry, **measures})
        for kernel in kernels
        if kernel.is_ptx and kernel.has_reference
        for code, entry in [plain_ptx(kernel)]
    )


def has_bindings() -> bool:
    return bool(find_spec("cuda") and find_spec("cuda.bindings"))


def run(job: Job, log: Log) -> Result:
    started = time.monotonic()
    card = find_card()
    if card is None:
        problem = "This machine has no NVIDIA GPU, or no driver for it; no kernel was run."
        return Result(job=job.id, status="no-device", error=problem)
    if not has_bindings():
        problem = f"This machine has a GPU ({card.name}), but cuda-bindings is missing."
        return Result(job=job.id, status="infra", error=f"{problem} {INSTALL_BINDINGS}")
    deadline = started + job.task.timeout
    try:
        reports = [(kernel, _launch(kernel, card, deadline, log)) for kernel in job.kernels]
    except Unavailable as error:
        return Result(job=job.id, status="infra", error=str(error))
    return _result(job, card, reports, time.monotonic() - started)


def _launch(kernel: Kernel, card: Card, deadline: float, log: Log) -> LaunchReport:
    if not (card.runs(kernel.target) and kernel.has_reference):
        why = f"{card.name} cannot run it." if kernel.has_reference else "It has no reference."
        report = LaunchReport(outcome="unsupported", message=why)
    else:
        report = _in_child(kernel, max(0, min(LAUNCH_SECONDS, deadline - time.monotonic())))
    said = f"{kernel.name} for {kernel.target}: {report.outcome}. {report.message}"
    log.write(f"{said.strip()}\n".encode())
    return report


def _in_child(kernel: Kernel, seconds: float) -> LaunchReport:
    with tempfile.TemporaryDirectory(prefix="lockstep-") as folder:
        report = Path(folder, "report.json")
        try:
            child = subprocess.run(
                [sys.executable, "-m", "lockstep.job.kernels.device", report],
                input=kernel.model_dump_json().encode(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            return LaunchReport(outcome="timeout", message=f"It was stopped after {seconds:.0f} s.")
        if report.exists():
            return LaunchReport.model_validate_json(report.read_bytes())
    if -child.returncode in _CRASHES:
        crash = signal.Signals(-child.returncode).name
        return LaunchReport(outcome="faulted", message=f"Its process crashed with {crash}.")
    said = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise Unavailable(f"The GPU could not be used: {said or f'status {child.returncode}'}")


def _result(
    job: Job, card: Card, reports: Sequence[tuple[Kernel, LaunchReport]], seconds: float
) -> Result:
    ran = [(kernel, report) for kernel, report in reports if report.outcome != "unsupported"]
    failures = tuple(
        Failure(
            testset=(kernel.target, kernel.name),
            expression=_EXPECTATIONS[report.outcome],
            message=report.message,
        )
        for kernel, report in ran
        if report.outcome != "passed"
    )
    # A kernel may be compiled for several cards; it is enough that one of them ran.
    names = {kernel.name for kernel, _ in ran}
    unrun = [
        f"{k.name} was not run for {k.target}: {r.message}"
        for k, r in reports
        if k.name not in names
    ]
    problems = [f"{f.testset[1]} for {f.testset[0]}: {f.message}" for f in failures] + unrun
    status: Status = "finished"
    if {report.outcome for _, report in ran} - {"passed"} == {"timeout"}:
        status = "timeout"
    elif not failures and (unrun or not ran):
        status = "no-device"
    return Result(
        job=job.id,
        status=status,
        exit_code=int(bool(failures)),
        tests=len(ran),
        failures=failures,
        error=next(iter(problems), "" if ran else "The job has no kernel to launch."),
        launches=tuple(
            Launch(name=k.name, target=k.target, outcome=report.outcome, seconds=report.seconds)
            for k, report in reports
        ),
        device=Device(vendor="nvidia", name=card.name, driver=card.driver) if ran else None,
        seconds=seconds,
    )
