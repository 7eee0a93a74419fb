"""Mining a diff of 5,000 lines, beside the time that Julia takes to start and parse both trees."""

import shutil
import statistics
import sys

from benchmarks.harness import Figure, cost, scratch
from benchmarks.rewrite import PARSE, function
from lockstep.forge.git import Store
from lockstep.host import paths
from lockstep.julia.toolchain import find_julia

# About 50,000 lines, where one line in twenty changes: 2,500 deleted and 2,500 added.
FILES, FUNCTIONS, CHANGED, ROUNDS = 150, 36, 2_450, 3
NAMES = 10  # of each kind of change
MINE = """
import sys
from lockstep import Version
from lockstep.adapt.adaptation import Crossing
from lockstep.adapt.mining.apply import migration_file
from lockstep.forge.git import Store

old, new, expected = sys.argv[1:]
text = migration_file(Store(), Crossing("Compiler", "", Version(1), Version(2), old, new))
sys.exit(text.count("\\n  - ") != int(expected))
"""
# A call before and after, which is also its function's signature.
KINDS = [
    ("find{n}(job, cache)", "lookup{n}(job, cache)"),
    ("compile{n}(job, cache)", "compile{n}(cache, job)"),
    ("emit{n}(job, cache, sizes)", "emit{n}(job, cache)"),
    ("link{n}(job, blocking)", "link{n}(job; blocking)"),
    ("check{n}(job; strict=true)", "check{n}(job; validate=true)"),
]


def package(side):
    calls = [kind[side].format(n=n) for kind in KINDS for n in range(NAMES)]
    files = {"src/api.jl": "".join(f"{call} = job.steps[{at}]\n" for at, call in enumerate(calls))}
    for number in range(FILES):
        places = range(number * FUNCTIONS, (number + 1) * FUNCTIONS)
        files[f"src/part{number}.jl"] = "".join(
            function(f"launch_{at}", calls[at % len(calls)] if at < CHANGED else "wait(handle)")
            for at in places
        )
    includes = "".join(f'include("{path.removeprefix("src/")}")\n' for path in files)
    return files | {"src/Compiler.jl": f"module Compiler\n{includes}end\n"}


def measure():
    with scratch() as folder:
        store, julia = Store(), find_julia()
        trees = [
            store.with_files(None, {path: text.encode() for path, text in package(side).items()})
            for side in (0, 1)
        ]
        for tree in trees:
            store.export(tree, folder / "trees" / tree)
        rows = (
            row.split() for row in store.git("diff-tree", "-r", "--numstat", *trees).splitlines()
        )
        lines = sum(int(added) + int(deleted) for added, deleted, _ in rows)
        ours, peers = [], []
        for _ in range(ROUNDS):
            shutil.rmtree(paths.cache() / "syntax", ignore_errors=True)
            mining = cost([sys.executable, "-c", MINE, *trees, str(len(KINDS) * NAMES)])
            parsing = cost([julia.executable, "--startup-file=no", "-e", PARSE, folder / "trees"])
            assert mining.exit_code == parsing.exit_code == 0
            ours.append(mining.seconds)
            peers.append(parsing.seconds)
    mine, peer = statistics.median(ours), statistics.median(peers)
    yield Figure(
        f"mining a diff of {lines:,} lines, over parsing both trees",
        mine / peer,
        3,
        f"{mine:.2f} s with an empty cache, beside Julia {julia.version}'s {peer:.2f} s",
    )
