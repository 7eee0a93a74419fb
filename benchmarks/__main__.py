"""`make bench`, or `make bench ONLY="job registry"`: runs each module of this folder."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

modules = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)])]
missed = 0
for name in sys.argv[1:] or [each for each in modules if each not in ("__main__", "harness")]:
    print(f"== {name}", flush=True)
    for figure in import_module(f"benchmarks.{name}").measure():
        print(figure, flush=True)
        missed += not figure.holds
sys.exit(bool(missed))
