"""The code of changed kernels, on request. A result holds only their hashes."""

import difflib
import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from lockstep.job.document import Result
from lockstep.job.kernels.capture.canonical import short_hash
from lockstep.job.kernels.capture.collect import stored_code
from lockstep.judge.captured_kernels import ChangedKernel, compare_captures
from lockstep.judge.finding import Finding
from lockstep.scheduler.results import ResultStore
from lockstep.scheduler.scheduler import Scheduler
from lockstep.scheduler.tasks import Pending, gather

MOST_DIFFS = 20  # for each suite
_CONTEXT_LINES = 3
# One more instruction renumbers every later register and label.
_NUMBERED = re.compile(r"(%[a-z]+|\b[sva]|BB_)(?:\d+|\[\d+:\d+\]|<\d+>)")


class KernelDiff(NamedTuple):
    suite: str  # the finding's label
    kernel: ChangedKernel
    text: str | None  # None: the code could not be had


def kernel_diffs(
    findings: Sequence[Finding],
    pattern: str | None,
    scheduler: Scheduler,
    result_store: ResultStore,
) -> list[KernelDiff] | None:
    """The largest changes whose signature, place or target holds `pattern`, if there is one."""
    if pattern is None:
        return None
    found: list[KernelDiff] = []

    def add(finding: Finding) -> Pending[None]:
        found.extend((yield from _diffs(finding, pattern, result_store)))

    scheduler.drive(gather(map(add, findings)), wait=True)
    return sorted(found, key=lambda each: each.suite)


def _diffs(finding: Finding, pattern: str, result_store: ResultStore) -> Pending[list[KernelDiff]]:
    comparison = compare_captures(finding.baseline, finding.candidate)
    chosen = [
        each
        for each in (comparison.changed if comparison else ())
        if fnmatchcase(" ".join(each.after[1:4]), f"*{pattern}*")
    ][:MOST_DIFFS]
    if not (chosen and finding.baseline and finding.candidate):
        return []
    old, new = yield from gather(
        [
            _code(finding.baseline, {each.before.digest for each in chosen}, result_store),
            _code(finding.candidate, {each.after.digest for each in chosen}, result_store),
        ]
    )
    sides = ((old.get(each.before.digest), new.get(each.after.digest)) for each in chosen)
    return [
        KernelDiff(finding.label, each, diff(before, after) if before and after else None)
        for each, (before, after) in zip(chosen, sides, strict=True)
    ]


def _code(
    result: Result, digests: Collection[str], result_store: ResultStore
) -> Pending[dict[str, str]]:
    """From this machine's cache or else, since its runner kept it, by running the job again."""
    if len(code := stored_code(result.job, digests)) == len(digests):
        return code
    request, _ = result_store.used[result.job]
    job, wanted = request.job, tuple(sorted(digests))
    changes = {
        "key": short_hash(" ".join([job.key, *wanted])),
        "label": f"{job.label}, for its kernels' code",
        "task": job.task.model_copy(update={"kernel_code": wanted}),
    }
    again = yield from result_store.result(request._replace(job=job.model_copy(update=changes)))
    return again.captured.code if again.captured else {}


def diff(before: str, after: str) -> str:
    """A unified diff. It leaves out lines that were only renumbered, unless those are all."""
    old, new = before.splitlines(), after.splitlines()
    masked = [_NUMBERED.sub(r"\1", text).splitlines() for text in (before, after)]
    matcher = difflib.SequenceMatcher(None, *((old, new) if masked[0] == masked[1] else masked))
    return "\n".join(_hunks(matcher, old, new))


def _hunks(
    matcher: "difflib.SequenceMatcher[str]", old: list[str], new: list[str]
) -> Iterator[str]:
    for group in matcher.get_grouped_opcodes(_CONTEXT_LINES):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@"
        for kind, old_start, old_end, new_start, new_end in group:
            if kind != "equal":
                yield from (f"-{line}" for line in old[old_start:old_end])
            yield from (
                f"{' ' if kind == 'equal' else '+'}{line}" for line in new[new_start:new_end]
            )
