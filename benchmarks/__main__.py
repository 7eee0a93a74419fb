"""`make bench`, or `make bench ONLY="job registry"`: runs each module of this folder."""

import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

modules = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)])]
names = sys.argv[1:] or [each for each in modules if each not in ("__main__", "harness")]
missed = 0
if len(names) > 1:
    # Each in its own process, since a child's peak memory is never less than its parent's size.
    missed = sum(subprocess.call([sys.executable, "-m", "benchmarks", name]) != 0 for name in names)
else:
    print(f"== {names[0]}", flush=True)
    for figure in import_module(f"benchmarks.{names[0]}").measure():
        print(figure, flush=True)
        missed += not figure.holds
sys.exit(bool(missed))
