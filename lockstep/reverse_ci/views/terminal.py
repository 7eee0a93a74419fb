"""The answer of reverse CI, for the terminal."""

from collections.abc import Iterator, Sequence

import click

from lockstep.english import count, first_few, listed
from lockstep.job.document import Result
from lockstep.judge.finding import Finding
from lockstep.judge.kernels import KernelChange
from lockstep.render.terminal import bold, dim, table
from lockstep.reverse_ci.outcome import Outcome, Report
from lockstep.reverse_ci.views import adapted, benchmarks, kernels
from lockstep.reverse_ci.views.failures import by_cause, counted, ended_at, first_error, notes
from lockstep.reverse_ci.views.headline import headline
from lockstep.scheduler.results import Spending


def terminal(report: Report) -> str:
    findings = report.findings
    rows = [
        [each.repo, each.package, each.suite, each.julia, _coloured(each), dim(evidence(each))]
        for each in findings
    ]
    lines = (
        table([[*map(bold, ("repo", "package", "suite", "julia", "verdict", "evidence"))], *rows])
        if rows
        else []
    )
    causes, rest = by_cause(findings)
    for name, others, example in causes:
        title = f"{name} does not load, and takes {others} with it"
        lines += ["", bold(title), *_details(example)]
    for finding in rest:
        if details := list(_details(finding)):
            lines += ["", f"{bold(finding.label)}: {_coloured(finding)}", *details]
    for name, outcome in report.outcomes.items():
        if changes := change_notes(outcome):
            lines += ["", bold(name), *(f"  {line}" for line in changes)]
    lines += [f"\n{bold(name)} is skipped: it has no project file." for name in report.plan.skipped]
    lines += [
        f"\n{bold(name)}: {click.style(str(error), fg='red')}" for name, error in report.errors
    ]
    return "\n".join(
        [*lines, "", f"{bold(headline(report))}.", dim(spending(report.spending))]
    ).lstrip("\n")


def unconfirmed(findings: Sequence[Finding]) -> list[str]:
    """A paragraph for each failure that has no verdict yet."""
    return [
        "\n".join([f"{bold(each.label)}: {_coloured(each)}", *_details(each)])
        for each in findings
        if each.unconfirmed
    ]


def evidence(finding: Finding) -> str:
    result = finding.candidate
    if not result or result.status != "finished":
        return ""
    parts = [count(result.tests, "test")] if result.tests and not result.launches else []
    parts += [f"{count(len(result.kernels), 'kernel')} compiled"] if result.kernels else []
    parts += [f"{count(len(result.launches), 'kernel')} launched"] if result.launches else []
    parts += [kernels.on_device(result)] if result.device else []
    parts += [f"loaded {loaded(result)}"] if result.loaded else []
    return ", ".join(parts)


def loaded(result: Result) -> str:
    return listed(
        f"{each.name} {each.version} ({(each.tree or '?')[:7]})" for each in result.loaded
    )


def kernel_line(change: KernelChange) -> str:
    if not (change.before and change.after):
        return f"{change.name} for {change.target}: {'new' if change.after else 'gone'}"
    pairs = {
        key: (getattr(change.before, key), getattr(change.after, key))
        for key in ("instructions", "registers", "spills")
    }
    figures = [f"{key} {old} -> {new}" for key, (old, new) in pairs.items() if old != new]
    return f"{change.name} for {change.target}: {', '.join(['other code', *figures])}"


def measures(finding: Finding) -> list[str]:
    """What the bump did to kernels and coverage."""
    lines = []
    if (
        finding.baseline
        and finding.baseline.kernels
        and finding.candidate
        and finding.candidate.kernels
    ):
        lines += [kernel_line(each) for each in finding.kernels if not each.same_code]
    if coverage := finding.coverage:
        before = "" if coverage.before is None else f"{coverage.before:.1f}% -> "
        lines.append(f"coverage {before}{coverage.after:.1f}%")
        lines += first_few(
            [f"no test ran the adapted line {at}" for at in coverage.adapted_lines_not_run]
        )
    return lines


def change_notes(outcome: Outcome) -> list[str]:
    change = outcome.change
    notes = [f"Adapted with {each.origin}." for each in change.adaptations]
    notes += [line for each in change.adaptations for line in each.left]
    if change.raised_floor:
        notes.append(adapted.RAISED_FLOOR)
    notes += [f'{path}: {name} "{old}" -> "{new}"' for path, name, old, new in change.entries]
    notes += outcome.tried
    notes += adapted.terminal_lines(outcome)
    if outcome.uses:
        notes += [
            "It uses names that change:",
            *(f"  {u}" for u in adapted.use_lines(outcome.uses)),
        ]
    return notes


def spending(spent: Spending) -> str:
    text = f"{count(spent.jobs_run, 'job')} run, {spent.jobs_reused} reused"
    if spent.gpu_jobs or spent.gpu_jobs_avoided:
        gpu = f"{count(spent.gpu_jobs, 'GPU job')} took {spent.gpu_minutes:.1f} min"
        text += f"; {gpu}, {spent.gpu_jobs_avoided} avoided"
    return f"{text}."


def verdict_word(finding: Finding) -> str:
    return finding.verdict or ("failing, unconfirmed" if finding.unconfirmed else "pending")


def verdict_suffix(finding: Finding) -> str:
    if finding.optional:
        return " (optional)"
    return " (accepted)" if finding.is_accepted else " (no baseline)" * finding.uncompared


def _coloured(finding: Finding) -> str:
    breaks = finding.verdict and finding.verdict.breaks
    colour = "green" if finding.passes else "red" if breaks else "yellow"
    return click.style(verdict_word(finding), fg=colour) + verdict_suffix(finding)


def _details(finding: Finding) -> Iterator[str]:
    lines = [*finding.reason.splitlines()[:20], *finding.blockers]
    lines += first_few([f"no longer ran: {name}" for name in finding.missing])
    failures = counted(finding.failures)
    lines += first_few([f"{name}  {dim(at)} {times}".rstrip() for name, at, times in failures])
    lines += [f"It stopped at {ended_at(finding)}."] * bool(ended_at(finding))
    lines += notes(finding)
    if not finding.passes:
        lines += [f"| {line}" for line in first_error(finding).splitlines()[:8]]
        moves = {"log": finding.log, "reproduce": finding.reproduce, "next": finding.next_move}
        lines += [f"{title}: {text}" for title, text in moves.items() if text]
    lines += [*kernels.terminal(finding), *measures(finding)]
    if any(each.changed for each in finding.timings):
        lines += benchmarks.terminal(finding.timings).splitlines()
    return (f"  {line}" for line in lines)
