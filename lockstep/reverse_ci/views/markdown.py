"""Findings as Markdown, for pull requests and comments."""

from collections.abc import Iterator, Sequence

from lockstep.english import count, first_few, some
from lockstep.job.document import Result
from lockstep.judge.finding import Finding
from lockstep.render.markdown import block, bullets, code, folded, plain, sentence, table
from lockstep.reverse_ci.reruns import NOT_COMPARED
from lockstep.reverse_ci.views import benchmarks, kernels
from lockstep.reverse_ci.views.failures import by_cause, counted, ended_at, first_error, notes
from lockstep.reverse_ci.views.terminal import loaded, measures, verdict_suffix, verdict_word


def verdict_cell(finding: Finding) -> str:
    breaks = finding.verdict and finding.verdict.breaks
    mark = "✅" if finding.passes else "❌" if breaks else "⚠️" if finding.verdict else "⏳"
    return f"{mark} {verdict_word(finding)}" + verdict_suffix(finding)


def evidence_table(findings: Sequence[Finding]) -> str:
    rows = [
        [plain(each.label), _run(each.baseline), _run(each.candidate), verdict_cell(each)]
        for each in findings
    ]
    return table(["suite", "baseline", "candidate", "verdict"], rows) if rows else ""


def failure_sections(findings: Sequence[Finding]) -> Iterator[str]:
    """Each cause once."""
    causes, rest = by_cause(findings)
    for name, others, example in causes:
        cause = f"**{plain(name)} does not load**, and takes {plain(others)} with it."
        yield f"{cause}\n\n{_why(example)}"
    for finding in rest:
        is_news = not (finding.passes or finding.held_back)
        if (finding.verdict or finding.unconfirmed) and is_news:
            joint, word = " is" if finding.julia else ":", verdict_word(finding)
            said = f"**{plain(finding.label)}**{joint} {word}. {plain(finding.reason)}"
            yield f"{said.strip()}\n\n{_why(finding)}".strip()
    if labels := [each.label for each in findings if each.uncompared]:
        yield f"{plain(some(labels, 3))} passed. {NOT_COMPARED}"


def measure_sections(findings: Sequence[Finding]) -> Iterator[str]:
    """Only real changes; the full benchmark table is folded."""
    for finding in findings:
        yield from kernels.comment(finding)
        changed = [each for each in benchmarks.ranked(finding.timings) if each.changed]
        lines = [plain(line) for line in first_few(measures(finding), 20)]
        lines += first_few(
            [
                f"{code(each.name)} is {each.verdict}: {plain(' → '.join(benchmarks.values(each)))}"
                for each in changed
            ],
            20,
        )
        if lines:
            yield f"**{plain(finding.label)}**\n\n{bullets(lines)}"
        rows = [
            [code(each.name), *map(plain, benchmarks.values(each)), each.verdict]
            for each in benchmarks.ranked(finding.timings)
        ]
        if rows:
            full = table(["benchmark", "baseline", "candidate", "verdict"], rows)
            yield folded(f"All {count(len(rows), 'timing')}", f"{plain(finding.label)}\n\n{full}")


def log_link(finding: Finding) -> str:
    """Nothing for a log that is a file on some machine."""
    is_url = finding.log.startswith(("https://", "http://"))
    return f"[Log]({finding.log})" if is_url and not set(finding.log) & set(" \n()<>") else ""


def _run(result: Result | None) -> str:
    if not result:
        return ""
    if result.status != "finished":
        return result.status
    said = f"{count(result.tests, 'test')} passed" if result.tests else "ran"
    if not result.is_clean:
        said = f"{len(result.failures)} failed" if result.failures else "failed"
    said += f" {kernels.on_device(result)}" if result.device else ""
    return plain(f"{said} with {loaded(result)}" if result.loaded else said)


def _why(finding: Finding) -> str:
    tests = [
        f"{code(name)} {code(at)} {times}".strip() for name, at, times in counted(finding.failures)
    ]
    tests += [f"no longer ran: {code(name)}" for name in finding.missing]
    parts = [
        bullets(first_few([*map(plain, finding.blockers), *tests])),
        f"It stopped at {code(ended_at(finding))}." * bool(ended_at(finding)),
        *map(plain, notes(finding)),
    ]
    if error := first_error(finding):
        parts.append(folded("The first error", block(error)))
    parts.append(f"{sentence(finding.next_move)} {log_link(finding)}".strip())
    return "\n\n".join(filter(None, parts))
