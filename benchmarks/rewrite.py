"""Rewriting a package of CUDA.jl's size, beside the time that Julia takes to start and parse it."""

import random
import shutil
import statistics
import sys

from benchmarks.harness import Figure, cost, scratch
from lockstep.forge.git import Store
from lockstep.host import paths
from lockstep.julia.toolchain import find_julia

FILES, FUNCTIONS, ROUNDS = 400, 36, 3  # about 5 MB in 130,000 lines
EVERY = 10  # the ratio grows with the share of files that change
PARSE = """for (folder, _, names) in walkdir(ARGS[1]), name in names
    Meta.parseall(read(joinpath(folder, name), String))
end"""
REWRITE = """
import sys
from lockstep import Version
from lockstep.adapt.adaptation import Crossing
from lockstep.adapt.rules.apply import by_rules
from lockstep.forge.git import Store

tree, old, new, expected = sys.argv[1:]
rules = [
    {"rewrite": {"from": "compile($job, $cache)", "to": "compile($cache, $job)"}},
    {"rename": {"from": "KernelError", "to": "InvalidIRError"}},
]
held = ({"version": "2", "rules": rules},)
crossing = Crossing("Compiler", "", Version(1), Version(2), old, new, migrations=held)
sys.exit(by_rules(Store(), tree, [crossing]).tree != expected)
"""
BEFORE = "compile(job, cache) isa KernelError"
AFTER = "compile(cache, job) isa InvalidIRError"


def function(name, statement):
    return f"""# Runs {name} on the stream of the current task.
function {name}(job, cache::Dict{{Symbol, T}}, sizes...; blocking::Bool=false) where {{T}}
    handle = get!(cache, :{name}) do
        @ccall library.{name}(job::Ptr{{Cvoid}}, length(sizes)::Csize_t)::Cint
    end
    {statement}
    return handle
end

"""


def package(use):
    """One file in EVERY uses the upstream, in one of its functions."""
    chance = random.Random(0)
    files = {}
    for number in range(FILES):
        place = chance.randrange(FUNCTIONS) if number % EVERY == 0 else None
        files[f"src/part{number}.jl"] = "".join(
            function(f"launch_{number}_{at}", use if at == place else "blocking && wait(handle)")
            for at in range(FUNCTIONS)
        )
    includes = "".join(f'include("part{number}.jl")\n' for number in range(FILES))
    return files | {"src/Backend.jl": f"module Backend\nusing Compiler\n{includes}end\n"}


def upstream(error):
    code = f"export compile, {error}\ncompile(a, b) = 1\nstruct {error} end"
    return {"src/Compiler.jl": f"module Compiler\n{code}\nend\n"}


def measure():
    with scratch() as folder:
        store, julia = Store(), find_julia()
        contents = package(BEFORE), upstream("KernelError"), upstream("InvalidIRError")
        trees = [
            store.with_files(None, {path: text.encode() for path, text in files.items()})
            for files in (*contents, package(AFTER))
        ]
        store.export(trees[0], folder / "package")
        ours, peers = [], []
        for _ in range(ROUNDS):
            shutil.rmtree(paths.cache() / "syntax", ignore_errors=True)
            rewriting = cost([sys.executable, "-c", REWRITE, *trees])
            parsing = cost([julia.executable, "--startup-file=no", "-e", PARSE, folder / "package"])
            assert rewriting.exit_code == parsing.exit_code == 0
            ours.append(rewriting.seconds)
            peers.append(parsing.seconds)
    mine, peer = statistics.median(ours), statistics.median(peers)
    yield Figure(
        f"rewriting {FILES} files, of which {FILES // EVERY} change, over parsing them",
        mine / peer,
        2,
        f"{mine:.2f} s with an empty cache, beside Julia {julia.version}'s {peer:.2f} s",
    )
