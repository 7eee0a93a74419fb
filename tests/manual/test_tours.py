"""Every command that the manual and the help show, typed into bash as it stands.

test_demo.py runs `lockstep demo`, and test_tutorial.py the tutorial.
"""

from typing import NamedTuple

import pytest

from tests.manual.shown import every_command_line
from tests.manual.stage import INSTALL, Stage

UPSTREAM = "repos/GPUCompiler.jl"


class Type(NamedTuple):
    line: str
    says: str
    code: int = 0
    folder: str = ""


QUESTIONS = [
    Type("lockstep dependents GPUCompiler@2", "GPUCompiler has 3 direct dependents"),
    Type("lockstep dependents Adapt@5 --transitive", "3 blocked"),
    Type("lockstep why Adapt@5 --for Flux", 'Flux 1.0.0 needs Adapt "4"'),
    Type("lockstep why GPUCompiler@2 --for Oceananigans", "Nothing holds it back"),
    Type("lockstep resolve CUDA AMDGPU Enzyme@0.13", "Installs on Julia 1.12"),
    Type("lockstep resolve CUDA AMDGPU Enzyme@0.13 --julia 1.10", "Installs on Julia 1.10"),
    Type("lockstep graph", "flowchart"),
    Type("lockstep graph GPUCompiler@3 --format dot", "digraph"),
    Stage.record_benchmarks,
    Type("lockstep bench compare results.json --history gh-pages/bench/data.js", "1 slower"),
    Type("lockstep bench compare results.json --history data.js", "moved here already"),
    Type("lockstep bench compare data.js --history data.js", "1 slower"),
    Type("lockstep bench compare results.json --baseline main.json", "1 slower"),
    Type("lockstep bench compare results.json --baseline main.json --fail-on-slower", "slower", 1),
    Type("lockstep cache prune --days 14", "Removed"),
]
SETTING_UP = [
    Type(f"lockstep init --install {INSTALL}", "wrote lockstep.yaml", folder=UPSTREAM),
    Type("lockstep init GPUCompiler LLVM --role control", "lockstep-job.yml", folder="repos"),
    Type(f"lockstep init --role pipeline --install {INSTALL}", "pipeline.yml", folder=UPSTREAM),
    Type("lockstep doctor", "No problem found"),
    Type(
        "lockstep pipeline GPUCompiler=. --format buildkite"
        " | buildkite-agent pipeline upload --no-interpolation",
        'uploaded {"steps": [{"label": "AMDGPU test',
        folder=UPSTREAM,
    ),
    Type("lockstep cache prune --all", "Removed"),
]
README = [
    Stage.release_trees,
    Type("lockstep plan AbstractTrees@0.4.0 --repos repos", '"0.3" -> "0.3, 0.4"'),
    Type("lockstep test AbstractTrees@0.4.0 --repos repos", "needs-bump"),
    Type("lockstep start AbstractTrees@0.4.0 --repos repos", "Merge lockstep/abstracttrees-0.4"),
    Stage.merge_trees,
    Type("lockstep sync --repos repos", "every main is green"),
    Stage.keep_a_job,
    Type("lockstep job run job.json", "nothing failed"),
    Type("lockstep job run ~/.cache/lockstep/jobs/3f9a61c2-0/job.json", "nothing failed"),
    Type("lockstep job run ~/.cache/lockstep/jobs/3f9a61c2-0/job.json > result.json", "1 test"),
]
JULIAGPU = [
    Stage.mirror_juliagpu,
    Type("lockstep plan GPUCompiler@3 --manifest juliagpu", "AMDGPU.jl"),
    Type(
        "lockstep plan GPUCompiler@3.0.0 AMDGPU_LLVM_Backend_jll@23.1.3 --manifest juliagpu",
        '"22" -> "22, 23"',
    ),
    Type(
        "lockstep graph GPUCompiler@3 --manifest juliagpu --format dot | dot -Tsvg > plan.svg", ""
    ),
    Type("lockstep watch --manifest juliagpu --dry-run", "would: CUDA.jl: test its main"),
    Stage.begin_major,
    Type(
        "lockstep test GPUCompiler=. --manifest juliagpu --only AMDGPU.jl --suite load",
        "Passes with 1 of 1 dependent",
        folder=UPSTREAM,
    ),
    Type(
        "lockstep adapt GPUCompiler=../GPUCompiler.jl --in CUDA.jl --dry-run",
        '+GPUCompiler = "2, 3"',
        folder="repos/work",
    ),
    Type("lockstep rules GPUCompiler=../GPUCompiler.jl", 'version: "3.0.0"', folder="repos/work"),
    Type("lockstep edit GPUCompiler@3.0.0 --in CUDA.jl", '"2" -> "2, 3"', folder="repos/work"),
]
ROLLOUT = [
    Stage.release_major,
    Type("lockstep start GPUCompiler@3.0.0", "needs adaptation"),
    Type("lockstep start GPUCompiler@3.0.0 --pair AMDGPU.jl=gpucompiler-3", "did: AMDGPU.jl: push"),
    Type("lockstep sync --dry-run", "0 of 2 confirmed"),
    Type("lockstep sync", "ready"),
    Type("lockstep status", "Merge lockstep/gpucompiler-3"),
    Type("lockstep status --html site", "Wrote site/index.html"),
    Type("lockstep graph --rollout gpucompiler-3", "ready"),
    Type("lockstep cancel gpucompiler-3", "cancelled"),
]
BISECTED = "GPUCompiler 2.13.0 breaks AMDGPU.jl"
SCHEDULE = [
    Type("lockstep watch --dry-run", "would: AMDGPU.jl: test its main"),
    Type("lockstep watch", "AMDGPU.jl is green"),
    Stage.release_breaking_minor,
    Type("lockstep bisect AMDGPU.jl", BISECTED),
    Type("lockstep bisect AMDGPU.jl GPUCompiler --good 2.12.0 --bad 2.13.0", BISECTED),
    Type(
        "lockstep bisect AMDGPU.jl GPUCompiler --good 2.12 --bad 2.13 --patch cap.patch", BISECTED
    ),
    Type("lockstep bisect AMDGPU.jl GPUCompiler --bad main --suite gpu --julia 1.12", BISECTED),
]
BOT = [
    Stage.open_pull,
    Type(
        "lockstep bot https://github.com/JuliaGPU/GPUCompiler.jl/pull/700 --wait",
        "Passes with 2 of 2 dependents",
    ),
]
WITH_COMPILER = "Compiler=repos/Compiler.jl#tool-2"
JLL_MAJOR = [
    Stage.build_jll,
    Type("lockstep plan Tool_jll@2.0.0", "2 bounds in the way"),
    Type("lockstep test Tool_jll=products", "Passes with 2 of 2 dependents"),
    Type(f"lockstep test Tool_jll=products {WITH_COMPILER}", "Passes with 1 of 1 dependent"),
    Type(f"lockstep start Tool_jll@2.0.0 {WITH_COMPILER} --name tool-2", "awaiting"),
]
A_RELEASE = [
    Type("lockstep dependents GPUCompiler@3", "GPUCompiler has 3 direct dependents"),
    Type("lockstep dependents GPUCompiler@3 --transitive", "4 blocked"),
    Type("lockstep why GPUCompiler@3 --for Oceananigans", 'CUDA 1.0.0 needs GPUCompiler "2"'),
    Stage.adopt_enzyme,
    Type("lockstep test GPUCompiler=. --only Enzyme.jl", "needs-bump", folder=UPSTREAM),
    Stage.install_bubblewrap,
    Type(
        "lockstep test GPUCompiler=. --released --accept already-red",
        "Passes with 3 of 3 dependents",
        folder=UPSTREAM,
    ),
]
TOURS = {
    "JLL major": JLL_MAJOR,
    "a release": A_RELEASE,
    "questions": QUESTIONS,
    "setting up": SETTING_UP,
    "README": README,
    "juliagpu": JULIAGPU,
    "rollout": ROLLOUT,
    "schedule": SCHEDULE,
    "bot": BOT,
}


def test_the_tours_hold_exactly_the_commands_that_are_shown():
    typed = {step.line for tour in TOURS.values() for step in tour if isinstance(step, Type)}
    assert typed | {"lockstep demo"} == every_command_line()


@pytest.mark.julia(precompiles=False)
@pytest.mark.parametrize("name", TOURS)
def test_a_tour(name, world, github):
    stage = Stage(world, github)
    for step in TOURS[name]:
        if not isinstance(step, Type):
            step(stage)
            continue
        done = stage.type(step.line, step.folder)
        said = done.stdout + done.stderr
        assert done.returncode == step.code and step.says in said, f"$ {step.line}\n{said}"
