"""Whether altered BenchmarkTools parameters could explain why a result moved."""

import json

from lockstep.job.benchmarks.formats import BenchmarkRow, Parameters
from lockstep.job.benchmarks.timing import SMALLEST_CHANGE, differ

# `tune!` gives what takes a microsecond or less ten evaluations or more. It gives what is slower
# as many as make a sample last some tens of microseconds, down to one.
_MANY_EVALS = 10
_SHORTEST_SAMPLE_NS, _LONGEST_SAMPLE_NS = 5_000, 50_000


def altered_parameter(old: BenchmarkRow, new: BenchmarkRow) -> str | None:
    """Such as "evals went from 1 to 4". None where the parameters do not account for the move."""
    before, after = old.parameters, new.parameters
    if before is None or after is None or before == after:
        return None
    for name in Parameters.model_fields:
        was, now = getattr(before, name), getattr(after, name)
        if was == now or None in (was, now) or name == "evals_set":
            continue
        if name != "evals" or _evals_explain(old, was, new, now):
            return f"{name} went from {json.dumps(was)} to {json.dumps(now)}"
    return None


def _evals_explain(old: BenchmarkRow, was: int, new: BenchmarkRow, now: int) -> bool:
    followed_the_time = (now < was) == (new.value > old.value)
    if followed_the_time and _tuned(old, was) and _tuned(new, now):
        return False
    # A sample's fixed cost is shared by its evaluations, so n times as many gain n times at most.
    return not differ(old.value, new.value, max(was / now, now / was) * SMALLEST_CHANGE)


def _tuned(row: BenchmarkRow, evals: int) -> bool:
    """Whether the tuner could have chosen `evals`. A changed default leaves `evals_set` false."""
    timed = row.to("ns")
    if timed is None or (row.parameters and row.parameters.evals_set):
        return False
    sample = evals * timed.value
    if evals == 1:
        return sample >= _SHORTEST_SAMPLE_NS
    return evals >= _MANY_EVALS or _SHORTEST_SAMPLE_NS <= sample <= _LONGEST_SAMPLE_NS
