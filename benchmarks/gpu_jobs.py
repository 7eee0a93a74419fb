"""The GPU jobs of the demo's rollout over three upstream pushes, beside running all on each push.

Real Julia compiles the kernels. Their launches go to the Buildkite stand-in, which counts them and
reports each as passed. A push that does not compile has no kernel to launch on either side.
"""

import os
from contextlib import nullcontext
from dataclasses import replace
from unittest import mock

from benchmarks.harness import Figure, scratch
from lockstep.cli.options import Scope
from lockstep.demo.ecosystem import COMPILER, CUDA, ToyEcosystem
from lockstep.ecosystem.runners import BuildkiteSettings
from lockstep.host import files, paths
from lockstep.job.document import Device
from lockstep.rollout.observe.observe import SyncOptions
from lockstep.rollout.sync import Sync, propose_rollout
from tests.support.services.buildkite import ORGANIZATION, BuildkiteStandIn

PATCHES = paths.shipped("manifests") / "demo/changes/tuning" / COMPILER


def pushes(toys):
    """Makes each, and gives the state that it must lead to."""
    toys.git(COMPILER, "apply", str(PATCHES / "1-align.patch"))
    yield "a change to the kernels", "awaiting-upstream-merge"
    toys.git(COMPILER, "apply", str(PATCHES / "3-readme.patch"))
    yield "docs only", "awaiting-upstream-merge"
    files.write(toys.path(COMPILER) / "src/lower.jl", "function lower(\n")
    yield "does not compile", "needs-adaptation"


def advance(toys, queue):
    """A pass that launches on `queue`. Another queue is other hardware, and shares no result."""
    session = Scope(str(toys.folder / "lockstep.yaml"), None, ()).session()
    gpu = BuildkiteSettings(kind="buildkite", organization=ORGANIZATION, queue=queue)
    remote = {"runners": {"gpu": gpu}, "install": "https://git.test/toys/lockstep#v1"}
    session = replace(session, manifest=session.manifest.model_copy(update=remote))
    # The demo's other repositories have no suite that needs a GPU.
    bump = f"ToyCompiler={toys.path(COMPILER)}#next"
    started = propose_rollout(session, [bump], only=[CUDA])
    session.journal.add(started)
    (row,) = Sync(session, SyncOptions(wait=True)).advance(started).rows
    return row


def measure():
    with (
        scratch() as folder,
        BuildkiteStandIn() as buildkite,
        mock.patch.dict(os.environ, buildkite.environment),
    ):
        device = Device(vendor="nvidia", name="A stand-in", driver="")
        buildkite.on_run = lambda run: run.finish(exit_code=0, tests=1, device=device)
        toys = ToyEcosystem.build(folder / "demo", launch=True)
        text = files.read_text(toys.folder / "lockstep.yaml")
        text = text.replace("launch_on: local", "launch_on: gpu") + "runners: {gpu: {kind: local}}"
        files.write(toys.folder / "lockstep.yaml", text)
        toys.git(COMPILER, "switch", "--create", "next")
        ungated = mock.patch(
            "lockstep.reverse_ci.stages.gating._stops_the_rest", return_value=False
        )

        ours, everything = [], []
        for number, (push, state) in enumerate(pushes(toys)):
            toys.commit(COMPILER, push)
            for counts, queue, gate in (
                (ours, "cuda", nullcontext()),
                (everything, f"cuda-{number}", ungated),
            ):
                before = len(buildkite.runs)
                with gate:
                    row = advance(toys, queue)
                assert row.state == state, f"{push}: {row}"
                counts.append(len(buildkite.runs) - before)
        beside = f"{ours} for each push, beside {everything} with nothing shared or gated"
        yield Figure("GPU jobs, as a share", sum(ours) / sum(everything), 0.5, beside)
