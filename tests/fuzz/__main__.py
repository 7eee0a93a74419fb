"""Coverage-guided fuzzing: `python -m tests.fuzz [TARGET]... [--seconds N]`. Needs atheris."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["lockstep"]):
    from lockstep.host import paths
    from tests.fuzz.targets import TARGETS

KEPT = paths.cache().with_name("lockstep-fuzz")


def fuzz(name, seconds):
    """Ends the process: with 0, or with the input that failed saved beside the corpus."""
    target, corpus = TARGETS[name], KEPT / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(target.samples):
        (corpus / f"sample-{number}").write_bytes(sample)
    words = corpus.with_suffix(".words")
    words.write_text(
        "".join('"\\x' + word.hex(" ").replace(" ", "\\x") + '"\n' for word in target.words)
    )
    flags = {
        "max_total_time": seconds,
        "timeout": 120 if target.needs_julia else 10,
        "dict": words,
        "artifact_prefix": f"{corpus}-",
        "verbosity": 0,
        "print_final_stats": 1,
    }
    atheris.Setup([name, str(corpus), *(f"-{k}={v}" for k, v in flags.items())], target.run)
    atheris.Fuzz()


def passes(name, seconds):
    print(f"== {name}", flush=True)
    command = [sys.executable, "-m", "tests.fuzz", name, f"--seconds={seconds}", "--here"]
    # Each Julia source that is parsed would stay in the real cache.
    with tempfile.TemporaryDirectory(prefix="lockstep-") as cache:
        Path(cache, "lockstep").mkdir()
        for shared, kept in {
            "lockstep/toolchains": paths.cache() / "toolchains",
            KEPT.name: KEPT,
        }.items():
            kept.mkdir(parents=True, exist_ok=True)
            Path(cache, shared).symlink_to(kept)
        env = os.environ | {"XDG_CACHE_HOME": cache, "TMPDIR": cache}
        return subprocess.run(command, env=env).returncode == 0


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
parser.add_argument("--seconds", type=int, default=60, help="for each target")
parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
options = parser.parse_args()
if unknown := set(options.targets) - TARGETS.keys():
    parser.error(f"there is no target {', '.join(unknown)}")
if options.here:
    fuzz(*options.targets, options.seconds)
if failed := [name for name in options.targets or TARGETS if not passes(name, options.seconds)]:
    sys.exit(f"Failed: {', '.join(failed)}. The inputs are in {KEPT}.")
