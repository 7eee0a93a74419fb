"""A job that runs the manifest's adapter command, and returns what it changed as a patch."""

import tempfile
from pathlib import Path

from lockstep import limits
from lockstep.forge.git import Store
from lockstep.host import process, sandbox
from lockstep.job.document import Job, Result

PATCH_BYTES = limits.RESULT_BYTES // 2  # it travels in the result, as base64
_TAIL_BYTES, _TAIL_LINES = 4_000, 20


def run(job: Job, log: process.Log) -> Result:
    """The patch is whatever the command leaves in its copy of the tree, less what git ignores."""
    call = job.adapter
    assert call
    store, timeout, is_confined = Store(), job.task.timeout, job.task.sandbox
    if is_confined:
        sandbox.require()
    with tempfile.TemporaryDirectory(prefix="lockstep-", ignore_cleanup_errors=True) as name:
        checkout, output = Path(name, "checkout"), Path(name, "output")
        store.export(call.tree, checkout)
        # Line endings and filters can make a copy differ from its tree before anything ran.
        untouched = store.with_folder(call.tree, checkout)
        env = sandbox.environment() if is_confined else process.tokenless_environment()
        env |= call.env
        for variable, text in call.files.items():
            env[variable] = str(path := Path(name, f"{variable.lower()}.txt"))
            path.write_text(text, encoding="utf-8")
        command = ["sh", "-c", call.command]
        given = [Path(env[variable]) for variable in call.files]
        start = sandbox.Sandbox(given, [checkout]).run if is_confined else process.run
        code = start(command, cwd=checkout, env=env, timeout=timeout, log=output)
        log.write(said := output.read_bytes())
        tree = store.with_folder(call.tree, checkout) if code == 0 else untouched
    patch = b"" if tree == untouched else store.diff(call.tree, tree)
    if code == 0 and len(patch) <= PATCH_BYTES:
        return Result(job=job.id, status="finished", exit_code=0, patch=patch)
    ending = (
        f"ran past {timeout:g} s"
        if code is None
        else f"exited with {code}"
        if code
        else f"changed more than the limit of {PATCH_BYTES // limits.MIB} MiB"
    )
    tail = said[-_TAIL_BYTES:].decode(errors="replace").splitlines()[-_TAIL_LINES:]
    error = "\n".join([f"The adapter command {ending}, so its changes were dropped.", *tail])
    # The job itself finished, even on a timeout: its answer is kept, and not paid for again.
    return Result(job=job.id, status="finished", exit_code=code, itemised=False, error=error)
