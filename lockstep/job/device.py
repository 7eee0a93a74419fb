"""Proof that the job has the right GPU, and that the suite itself launched kernels on it."""

import secrets

from lockstep.job.document import Device, Failure, Result, Vendor
from lockstep.job.events import SCRIPTS
from lockstep.job.evidence.evidence import Evidence
from lockstep.job.workspace import Run, Workspace

_INPUTS = 256
_COUNTING_PROBE = "counting-probe.jl"  # scripts/observe_launches.jl looks for it
_COUNTS_NOTHING = "The probe's launches() did not count the probe's own kernel either."


def prove(vendor: Vendor, workspace: Workspace, evidence: Evidence) -> Device | Result:
    """The device, or the result with which the job ends."""
    folder = workspace.new_folder()
    (folder / "probe.jl").write_text(workspace.task.probe or "", "utf-8")
    # Whole numbers this small are exact in Float32, however a device rounds.
    inputs = [secrets.randbelow(2**20) for _ in range(_INPUTS)]
    program = [SCRIPTS / "probe.jl", folder / "probe.jl", folder]
    run = workspace.observe(folder, [*program, *map(str, inputs)], LOCKSTEP_CAPTURE_KERNELS="false")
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
        device = Device(vendor=vendor, name=name, driver=driver)
        if not run["counts"]:
            return device
        # Only now, so that neither the probe's own kernel nor the setup's counts as the suite's.
        (folder.parent / _COUNTING_PROBE).unlink(missing_ok=True)  # a link would lead elsewhere
        (folder.parent / _COUNTING_PROBE).write_text(workspace.task.probe or "", "utf-8")
        missed = "" if ["true"] in run["counts"] else _COUNTS_NOTHING
        return device.model_copy(update={"launches": 0, "count_problem": missed})
    message = f"On {name} (driver {driver}): {ended.error or 'the kernel gave a wrong answer.'}"
    failure = Failure(testset=("device probe",), expression="device probe", message=message)
    return evidence.result("finished", exit_code=1, tests=1, failures=[failure], error=message)


def with_launches(device: Device | None, run: Run, evidence: Evidence) -> Device | None:
    """The proven device, with the number of kernels that all processes of `run` launched."""
    if device is None or device.launches is None:
        return device
    launches = sum(events.number("launches") for events in run.processes)
    thrown = (evidence.normalizer.exception("", why) for (why,) in run["uncounted"])
    errors = (f"The probe's launches() failed: {why}" for why in thrown)
    problem = next(errors, "" if launches else device.count_problem)
    return device.model_copy(update={"launches": launches, "count_problem": problem})
