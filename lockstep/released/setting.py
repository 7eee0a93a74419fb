"""Where and how released dependents are tested, for the command line and the bot alike."""

from collections.abc import Sequence

from lockstep.ecosystem.manifest import Manifest, Suite
from lockstep.errors import BadInput, Unavailable, did_you_mean
from lockstep.host import sandbox
from lockstep.julia import toolchain

_TIMEOUT = 1800.0


def without_repositories(manifest: Manifest) -> Manifest:
    """A manifest lends its registries, runners and rules, and no more."""
    return manifest.model_copy(update={"repos": {}, "adapter": None})


def released_suite(
    manifest: Manifest,
    runner: str = "local",
    julias: Sequence[str] = (),
    timeout: float | None = None,
    *,
    sandboxed: bool = True,
    instead_of_sandbox: str = "",
) -> Suite:
    known = ["local", *manifest.runners]
    if runner not in known:
        raise BadInput(f"The manifest has no runner {runner}.", did_you_mean(runner, known))
    if len(julias) > 1:
        raise BadInput("--released takes one --julia.", "Run it once for each.")
    is_local = manifest.runner(runner).is_local
    if is_local and sandboxed:
        try:
            sandbox.require(instead_of_sandbox)
        except Unavailable as error:
            raise BadInput(error.problem, error.remedy) from error
    default = toolchain.default_julia() if is_local else toolchain.DEFAULT
    julia = (default, *manifest.julia, *julias)[-1]
    return Suite(julia=(julia,), runner=runner, timeout=timeout or _TIMEOUT, sandbox=sandboxed)
