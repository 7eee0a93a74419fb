"""What a bump did to the kernels that a suite compiled through GPUCompiler."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple

from lockstep.job.document import Result
from lockstep.job.kernels.document import Capture, CapturedKernel

MEASURES = ("instructions", "registers", "spills")


class ChangedKernel(NamedTuple):
    before: CapturedKernel
    after: CapturedKernel

    @property
    def size(self) -> int:
        """Instructions, registers and spilled bytes gained or lost, added up."""
        pairs = ((getattr(self.before, key), getattr(self.after, key)) for key in MEASURES)
        return sum(abs(new - old) for old, new in pairs if None not in (old, new))


class KernelComparison(NamedTuple):
    same: int = 0
    changed: Sequence[ChangedKernel] = ()  # the largest change first
    new: Sequence[CapturedKernel] = ()
    gone: Sequence[CapturedKernel] = ()
    left_out: int = 0  # of the candidate's, for want of room in a result
    problem: str = ""  # why nothing was compared

    @property
    def counts(self) -> dict[Literal["same", "changed", "new", "gone"], int]:
        changed, new, gone = map(len, (self.changed, self.new, self.gone))
        return {"same": self.same, "changed": changed, "new": new, "gone": gone}


def compare_captures(baseline: Result | None, candidate: Result | None) -> KernelComparison | None:
    """None unless both sides ran to their end with GPUCompiler, and one compiled a kernel."""
    if not (baseline and candidate and baseline.captured and candidate.captured):
        return None
    before, after = baseline.captured, candidate.captured
    if problem := after.problem or before.problem:
        return KernelComparison(problem=problem)
    if baseline.job == candidate.job or not (before.kernels or after.kernels):
        return None

    old, new = _common_part(before, after), _common_part(after, before)
    left_out = after.left_out + len(after.kernels) - len(new)
    # Tests define many kernels of one name, so a signature is not enough. Nor can it be matched
    # with its place alone, which moves when a line is added above it.
    same, old, new = _paired(old, new, lambda each: (each.key, each.digest, each.place))
    moved, old, new = _paired(old, new, lambda each: (each.key, each.digest))
    changed, old, new = _paired(old, new, lambda each: (each.key, each.place))
    changed_and_moved, old, new = _paired(old, new, lambda each: each.key)
    return KernelComparison(
        same=len(same) + len(moved),
        changed=sorted(
            changed + changed_and_moved, key=lambda each: (-each.size, _by_name(each.after))
        ),
        new=sorted(new, key=_by_name),
        gone=sorted(old, key=_by_name),
        left_out=left_out,
    )


def _common_part(own: Capture, other: Capture) -> list[CapturedKernel]:
    """Those that `other` would have kept too, smallest first so that like is paired with like."""
    last = max((each.key for each in other.kernels), default="")
    kept = (each for each in own.kernels if not other.left_out or each.key <= last)
    return sorted(kept, key=lambda each: each.instructions or 0)


def _paired(
    old: Sequence[CapturedKernel],
    new: Sequence[CapturedKernel],
    key: Callable[[CapturedKernel], Hashable],
) -> tuple[list[ChangedKernel], list[CapturedKernel], list[CapturedKernel]]:
    """The pairs that agree on `key`, and what is left of each side."""
    waiting = defaultdict(list)
    for kernel in reversed(old):
        waiting[key(kernel)].append(kernel)
    pairs, unpaired = [], []
    for kernel in new:
        if twins := waiting.get(key(kernel)):
            pairs.append(ChangedKernel(twins.pop(), kernel))
        else:
            unpaired.append(kernel)
    taken = {each.before for each in pairs}
    return pairs, [each for each in old if each not in taken], unpaired


def _by_name(kernel: CapturedKernel) -> tuple[str, ...]:
    return kernel.signature, kernel.place, kernel.target
