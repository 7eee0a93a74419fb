"""The arguments that make a suite run only the test files that failed.

ParallelTestRunner and CUDA.jl's runner report each file as a testset of `Overall`. They take an
argument that starts with `-` as a flag, and run the files whose names start with any other.
"""

from collections.abc import Iterable, Sequence

from lockstep.job.document import Failure

MOST_FILES = 5  # one that fails again is enough, and a bump may break hundreds
_ROOT = "Overall"


def selecting_failed(args: Sequence[str], failures: Iterable[Failure]) -> tuple[str, ...] | None:
    """None where no file is known, or where `args` select no more than those already."""
    flags = [each for each in args if each.startswith("-")]
    selected = tuple(each for each in args if each not in flags)
    failed = {name for name in map(_file_of, failures) if name and name.startswith(selected or "")}
    names = [name for name in sorted(failed) if not name.startswith((*failed - {name}, "-"))]
    if not names or set(selected) == set(names[:MOST_FILES]):
        return None
    return (*flags, *names[:MOST_FILES])


def _file_of(failure: Failure) -> str:
    if failure.testset[:1] != (_ROOT,):
        return ""
    if len(failure.testset) > 1:
        return failure.testset[1]
    # A file whose worker died has no testset, and its name stands in place of an expression.
    name, died, _ = failure.expression.partition(" threw ")
    return name if died else ""
