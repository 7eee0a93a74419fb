"""Proof that, in the job's own environment, a kernel runs on the right GPU."""

import secrets

from lockstep.job.document import Device, Failure, Result, Vendor
from lockstep.job.events import SCRIPTS
from lockstep.job.evidence import Evidence
from lockstep.job.workspace import Workspace

_INPUTS = 256


def prove(vendor: Vendor, workspace: Workspace, evidence: Evidence) -> Device | Result:
    """The device, or the result with which the job ends."""
    folder = workspace.new_folder()
    (folder / "probe.jl").write_text(workspace.task.probe or "", "utf-8")
    # Whole numbers this small are exact in Float32, however a device rounds.
    inputs = [secrets.randbelow(2**20) for _ in range(_INPUTS)]
    program = [SCRIPTS / "probe.jl", folder / "probe.jl", folder]
    run = workspace.observe(folder, [*program, *map(str, inputs)])
    # What the probe loaded or tested says nothing of the suite.
    ended = evidence.of_suite(run).model_copy(update={"loaded": (), "tests": 0})
    if ended.status != "finished" or ended.unloadable:
        return ended
    if not run["device"]:
        why = f"The probe failed: {ended.error}" if ended.error else "The probe found no device."
        return evidence.stopped("no-device", why)
    found, name, driver, is_gpu = (field[:200] for field in run["device"][0])
    if is_gpu != "true":
        return evidence.stopped("no-device", f"The probe found {name}, which is not a GPU.")
    if found != vendor:
        why = f"The probe found {name}, whose vendor is {found}, and the suite needs {vendor}."
        return evidence.stopped("no-device", why)

    answer = [float(number) for (numbers,) in run["answer"] for number in numbers.split()]
    if ended.is_clean and answer == [2 * x + 1 for x in inputs]:
        return Device(vendor=vendor, name=name, driver=driver)
    message = f"On {name} (driver {driver}): {ended.error or 'the kernel gave a wrong answer.'}"
    failure = Failure(testset=("device probe",), expression="device probe", message=message)
    return evidence.result("finished", exit_code=1, tests=1, failures=[failure], error=message)
