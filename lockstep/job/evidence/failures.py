"""One list of failures from several processes, each of which may have seen the same one."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from lockstep.job.document import Failure
from lockstep.job.events import Events
from lockstep.job.evidence.normalize import Normalizer
from lockstep.job.workspace import Run

# From the surest sign that two records are of one failure, to the least sure.
_KEYS: list[Callable[[Failure], Hashable]] = [
    lambda failure: (failure.expression, failure.location, failure.testset),
    lambda failure: (failure.expression, failure.location, failure.message),
    lambda failure: (failure.expression, failure.location),
]


def failures_of(run: Run, suite: Events, normalizer: Normalizer) -> list[Failure]:
    def listed(processes: Iterable[Events], kind: str) -> list[Failure]:
        return [normalizer.failure(*row) for events in processes for row in events[kind]]

    failures, held = listed([suite], "failure"), listed([suite], "held")
    failures += _pair(failures, held)[1]
    # A suite may start a process in order to see it fail. Those count only as detail.
    roles = ("worker", "child") if failures or run.exit_code else ("worker",)
    others = listed((events for events in run.processes if events.role in roles), "failure")
    twins, rest = _pair(failures, sorted(others, key=lambda failure: failure.testset))
    return [_with_inner_testsets(each, twins.get(at)) for at, each in enumerate(failures)] + rest


def _pair(
    known: Sequence[Failure], found: Sequence[Failure]
) -> tuple[dict[int, Failure], list[Failure]]:
    """The twin that each of `known` has in `found`, by its index, and what is left of `found`."""
    twins: dict[int, Failure] = {}
    for key in _KEYS:
        unpaired: dict[Hashable, list[int]] = {}
        for at in (at for at in range(len(known)) if at not in twins):
            unpaired.setdefault(key(known[at]), []).append(at)
        rest = []
        for failure in found:
            if places := unpaired.get(key(failure)):
                # One line of a shared helper may fail under several test files.
                at = next((p for p in places if _overlap(known[p], failure)), places[0])
                places.remove(at)
                twins[at] = failure
            else:
                rest.append(failure)
        found = rest
    return twins, list(found)


def _overlap(outer: Failure, inner: Failure) -> int:
    """How many of the testsets around `inner` the path of `outer` covers already."""
    names = enumerate(inner.testset, 1)
    return max((at for at, name in names if (name,) == outer.testset[-1:]), default=0)


def _with_inner_testsets(failure: Failure, twin: Failure | None) -> Failure:
    """A runner may record a worker's failures under the test file's name alone."""
    inner = twin.testset[_overlap(failure, twin) :] if twin else ()
    return failure.model_copy(update={"testset": (*failure.testset, *inner)})
