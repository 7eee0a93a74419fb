"""A suite's launches and what the bump did to its kernels: in a terminal, a comment and JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from lockstep.english import count, first_few
from lockstep.job.document import Result
from lockstep.job.kernels.document import CapturedKernel
from lockstep.judge.captured_kernels import (
    MEASURES,
    ChangedKernel,
    KernelComparison,
    compare_captures,
)
from lockstep.judge.finding import Finding
from lockstep.render import markdown
from lockstep.render.terminal import bold, dim, table
from lockstep.reverse_ci.kernel_diffs import KernelDiff

_SHOWN = 20  # changed kernels; JSON has them all
_SHOWN_UNMATCHED = 5
_SIGNATURE_COLUMNS = 70
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def on_device(result: Result) -> str:
    """The evidence that a GPU was used, if there is any."""
    if not (device := result.device):
        return ""
    if device.launches is not None:
        return f"on {device.name} ({count(device.launches, 'launch', 'launches')})"
    return f"on {device.name}" if result.launches else f"on {device.name} (probe only)"


def summary(comparison: KernelComparison) -> str:
    if comparison.problem:
        return f"Kernels were not compared: {comparison.problem}"
    counts = ", ".join(f"{number:,} {kind}" for kind, number in comparison.counts.items())
    rest = f"; {comparison.left_out:,} more were not compared" if comparison.left_out else ""
    return f"Kernels: {counts}{rest}."


def terminal(finding: Finding) -> list[str]:
    if not (comparison := compare_captures(finding.baseline, finding.candidate)):
        return []
    rows = [[*_figures(each), *_short_name(each.after)] for each in comparison.changed[:_SHOWN]]
    header = [*map(bold, (*MEASURES, "target", "place", "changed kernel"))]
    lines = table([header, *rows]) if rows else []
    if more := len(comparison.changed) - len(rows):
        lines.append(f"{more:,} more")
    for kind, kernels in _unmatched(comparison):
        named = [f"{kind}: {'  '.join(_short_name(each))}" for each in kernels]
        lines += first_few(named, _SHOWN_UNMATCHED)
    if rows:
        lines.append(dim("`lockstep test --kernel-diff '*'` shows their code."))
    return [summary(comparison), *(f"  {line}" for line in lines)]


def comment(finding: Finding) -> Iterator[str]:
    """One line, and the kernels folded under it."""
    if not (comparison := compare_captures(finding.baseline, finding.candidate)):
        return
    yield f"**{markdown.plain(finding.label)}** {markdown.plain(summary(comparison))}"
    rows = [
        [*_code_name(each.after), *(figure.replace("->", "→") for figure in _figures(each))]
        for each in comparison.changed[:_SHOWN]
    ]
    rows += [
        [*_code_name(each), kind, "", ""]
        for kind, kernels in _unmatched(comparison)
        for each in kernels[:_SHOWN_UNMATCHED]
    ]
    if rows:
        total = sum(comparison.counts.values()) - comparison.same
        title = f"{len(rows)} of the {total:,}" if len(rows) < total else "The"
        listing = markdown.table(["target", "place", "kernel", *MEASURES], rows)
        yield markdown.folded(f"{title} kernels that differ, largest change first", listing)


def as_json(finding: Finding) -> dict[str, Any] | None:
    if not (comparison := compare_captures(finding.baseline, finding.candidate)):
        return None
    return {
        "counts": comparison.counts,
        "changed": list(map(_changed_json, comparison.changed)),
        **{
            kind: [_name_json(each) | _measures_json(each) for each in kernels]
            for kind, kernels in _unmatched(comparison)
        },
        "left_out": comparison.left_out,
        "problem": comparison.problem,
    }


def diffs_terminal(diffs: Sequence[KernelDiff] | None) -> str:
    if diffs is None:
        return ""
    lines = []
    for suite, kernel, text in diffs:
        lines += [bold(f"{suite}: {' '.join(kernel.after[1:4])}")]
        lines += [
            click.style(line, fg=_DIFF_COLOURS.get(line[0]))
            for line in (text or "Its code is too large, or differed when run again.").splitlines()
        ]
        lines.append("")
    return "\n".join(lines or ["No changed kernel matches --kernel-diff.", ""]) + "\n"


def diffs_json(diffs: Sequence[KernelDiff]) -> list[dict[str, Any]]:
    return [
        {"suite": suite, **_changed_json(kernel), "diff": text} for suite, kernel, text in diffs
    ]


def _unmatched(comparison: KernelComparison) -> list[tuple[str, Sequence[CapturedKernel]]]:
    return [("new", comparison.new), ("gone", comparison.gone)]


def _figures(kernel: ChangedKernel) -> Iterator[str]:
    for sides in zip(*(_measures_json(each).values() for each in kernel), strict=True):
        old, new = ("?" if number is None else f"{number:,}" for number in sides)
        yield old if old == new else f"{old} -> {new}"


def _short_name(kernel: CapturedKernel) -> list[str]:
    is_long = len(kernel.signature) > _SIGNATURE_COLUMNS
    return [kernel.target, kernel.place, kernel.signature[:_SIGNATURE_COLUMNS] + "…" * is_long]


def _code_name(kernel: CapturedKernel) -> list[str]:
    return list(map(markdown.code, _short_name(kernel)))


def _changed_json(kernel: ChangedKernel) -> dict[str, Any]:
    before, after = map(_measures_json, kernel)
    return _name_json(kernel.after) | {"before": before, "after": after}


def _name_json(kernel: CapturedKernel) -> dict[str, Any]:
    return {"signature": kernel.signature, "place": kernel.place, "target": kernel.target}


def _measures_json(kernel: CapturedKernel) -> dict[str, Any]:
    return {key: getattr(kernel, key) for key in MEASURES}
