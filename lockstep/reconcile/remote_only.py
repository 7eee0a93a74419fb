"""One manifest serves a laptop, and a workflow whose tokens other people's code must not reach."""

from lockstep.plan.manifest import Manifest, Runner


def without_local_code(manifest: Manifest) -> Manifest:
    """Local runners become the control repository's job workflow. The adapter command is dropped,
    since it works in a dependent's checkout, on what a job has printed."""
    runners = {name: manifest.runner(name) for name in ("local", *manifest.runners)}
    remote = {
        name: Runner(kind="actions") if runner.kind == "local" else runner
        for name, runner in runners.items()
    }
    return manifest.model_copy(update={"runners": remote, "adapter": None})
