"""The answer of reverse CI, as JSON."""

from collections.abc import Sequence
from typing import Any

from lockstep.job.document import Result
from lockstep.judge.finding import Finding, shared_causes
from lockstep.plan.views.json_view import bumps_json, errors_json, use_json
from lockstep.reverse_ci.outcome import Report
from lockstep.reverse_ci.views import adapted, kernels
from lockstep.reverse_ci.views.headline import headline


def as_json(report: Report) -> dict[str, Any]:
    return {
        "bumps": bumps_json(report.plan),
        "summary": headline(report),
        "results": results_json(report.findings),
        "repos": [
            {
                "repo": name,
                "adapted_from": [each.origin for each in outcome.change.adaptations],
                "bounds": [
                    dict(zip(("path", "dependency", "compat", "new"), entry, strict=True))
                    for entry in outcome.change.entries
                ],
                "tried": outcome.tried,
                "uses": list(map(use_json, outcome.uses)),
                **adapted.as_json(outcome),
            }
            for name, outcome in report.outcomes.items()
        ],
        "root_causes": {
            name: sorted({each.package for each in hit})
            for name, hit in shared_causes(report.findings).items()
        },
        "skipped": report.plan.skipped,
        "spending": vars(report.spending),
        "errors": errors_json(report.errors),
    }


def results_json(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    plain = (
        "repo",
        "package",
        "suite",
        "julia",
        "verdict",
        "optional",
        "reason",
        "blockers",
        "skipped",
        "reproduce",
        "missing",
        "unconfirmed",
        "uncompared",
        "log",
    )
    return [
        {key: getattr(each, key) for key in plain}
        | {
            "accepted": each.is_accepted,
            "next": each.next_move,
            "failures": [failure.model_dump() for failure in each.failures],
            "baseline": _result_json(each.baseline),
            "candidate": _result_json(each.candidate),
            "benchmarks": [timing.model_dump() for timing in each.timings],
            "kernels": [kernel.model_dump() for kernel in each.kernels],
            "captured_kernels": kernels.as_json(each),
            "device_evidence": kernels.on_device(each.candidate) if each.candidate else "",
            "coverage": each.coverage._asdict() if each.coverage else None,
        }
        for each in findings
    ]


def _result_json(result: Result | None) -> dict[str, Any] | None:
    bulky = {"kernels", "captured", "launches", "timings", "coverage", "ran", "patch"}
    return result.model_dump(mode="json", exclude=bulky) if result else None
