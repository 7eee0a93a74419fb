"""Sets lockstep's verdicts beside the truth on generated ecosystems, 16 cases to a seed.

What is found is kept in the folder, so that a run can be stopped and taken up again.
"""

import argparse
import json
import os
import pprint
import random
import shutil
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from lockstep.host import paths
from tests.differential import cases
from tests.differential.design import draw


def isolate(folder):
    """All seeds share one home and one cache, and neither is the user's."""
    toolchains, link = paths.cache() / "toolchains", folder / "home/.cache/lockstep/toolchains"
    if not link.is_symlink():
        toolchains.mkdir(parents=True, exist_ok=True)
        link.parent.mkdir(parents=True)
        link.symlink_to(toolchains.resolve())
    for name in list(os.environ):
        if name.startswith(("XDG_", "JULIA_", "LOCKSTEP_")):
            del os.environ[name]
    os.environ.update(HOME=str(folder / "home"), XDG_CACHE_HOME=str(folder / "home/.cache"))
    os.environ.update(JULIA_PKG_SERVER="", OPENBLAS_NUM_THREADS="1")


def kept(folder, ask):
    """The rows that `ask` yields, which is given an empty folder unless it has answered before."""
    path = folder.with_suffix(".json")
    if not path.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        path.write_text(json.dumps(list(ask(folder)), default=asdict, indent=1))
    return {(change, name): found for change, name, found in json.loads(path.read_text())}


def grades(seed, folder, *, truth_only):
    ecosystem = draw(seed)
    folder.mkdir(exist_ok=True)
    (folder / "design.txt").write_text(pprint.pformat(ecosystem, width=120))

    def plain_rows(empty):
        return [(*case, found) for case, found in cases.ask_plain_pkg(ecosystem, empty).items()]

    observed, answers = kept(folder / "plain", plain_rows), {}
    if not truth_only:
        answers = kept(folder / "lockstep", lambda empty: cases.ask_lockstep(ecosystem, empty))
    for case, truth in cases.truths(ecosystem).items():
        if observed[case] != truth:
            grade, said = "unconfirmed", f"plain Pkg: {observed[case]}"
        elif answer := answers.get(case):
            grade = cases.grade(truth, answer["verdict"])
            said = f"lockstep: {answer['verdict']}. {answer['reason']}"
        else:
            grade, said = "confirmed", ""
        if grade not in ("right", "confirmed"):
            print(f"{grade}: seed {seed}, {', '.join(case)}. Truth: {truth}; {said}", flush=True)
        yield grade


parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
parser.add_argument("seeds", nargs="*", type=int, metavar="SEED", help="default: 13 random ones")
parser.add_argument("--folder", type=Path, help="default: a new one beside lockstep's cache")
parser.add_argument("--truth-only", action="store_true", help="ask plain Pkg, and not lockstep")
options = parser.parse_args()
first = random.randrange(10**6, 10**9)
root = (options.folder or paths.cache().with_name("lockstep-fuzz") / f"seeds-{first}").absolute()
isolate(root)
total = Counter()
for number in options.seeds or range(first, first + 13):
    total.update(grades(number, root / str(number), truth_only=options.truth_only))
    counts = ", ".join(f"{count} {grade}" for grade, count in total.most_common())
    print(f"After seed {number}: {counts}", flush=True)
if total.keys() & {"false green", "false red", "unconfirmed"}:
    sys.exit(f"Each seed's design, repositories and logs are in {root}.")
