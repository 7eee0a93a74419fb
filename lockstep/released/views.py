"""The triage of released dependents, for the terminal, the bot's comment, JSON and a page."""

from collections.abc import Iterator, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lockstep.english import count, first_few, listed, some
from lockstep.plan.views.json_view import use_json
from lockstep.released import triage
from lockstep.render.markdown import bullets, code, folded, plain, tables
from lockstep.render.terminal import bold, dim
from lockstep.reverse_ci.outcome import Report
from lockstep.reverse_ci.views import json_view
from lockstep.reverse_ci.views.failures import first_error, notes
from lockstep.reverse_ci.views.headline import headline
from lockstep.reverse_ci.views.markdown import log_link
from lockstep.reverse_ci.views.terminal import spending

_USES_SHOWN = 3


def terminal(report: Report, caps: Mapping[str, str]) -> str:
    lines = []
    for title, breaks in triage.causes(report):
        lines += [f"{bold(title)}: {count(len(breaks), 'package')}"]
        lines += [f"  {line}" for each in breaks for line in _break(each)] + [""]
    for verdict, findings in triage.others(report).items():
        lines.append(f"{bold(verdict)}: {listed(each.package for each in findings)}")
        if verdict == "untested":
            lines += dict.fromkeys(f"  {e.reason} {e.next_move}" for e in findings if e.reason)
        elif not findings[0].passes:
            said = (" ".join([each.reason.partition("\n")[0], *notes(each)]) for each in findings)
            lines += [f"  {each.package}: {why}" for each, why in zip(findings, said, strict=True)]
    lines += [f"{bold(name)}: {error}" for name, error in report.errors]
    if caps:
        lines += ["", "Some that break admit the bump, so their users would get it."]
        lines += [f"`--caps DIR` writes a patch to {listed(caps)} that keeps it from them."]
    lines += ["", f"{bold(headline(report))}.", dim(spending(report.spending))]
    return "\n".join(lines).lstrip("\n")


def _break(each: triage.Break) -> Iterator[str]:
    finding = each.finding
    yield f"{bold(finding.package)} ({finding.suite}): {finding.verdict}. {finding.reason}".strip()
    details = [*finding.blockers, *_places(each)]
    if not finding.skipped:
        details += [f"| {line}" for line in first_error(finding).splitlines()[:3]]
        details += [f"reproduce: {finding.reproduce}"] * bool(finding.reproduce)
    yield from (f"  {line}" for line in details)


def _places(each: triage.Break) -> list[str]:
    places = [f"{use.path}:{use.line} uses {use.package}.{use.name}" for use in each.uses]
    return first_few(places, _USES_SHOWN)


def comment(report: Report) -> Iterator[str]:
    """Sections of Markdown. Only the causes are unfolded, since there can be hundreds of rows."""
    causes = triage.causes(report)
    if causes:
        lines = [
            f"{plain(title)}: {plain(some([e.finding.package for e in breaks]))}"
            for title, breaks in causes
        ]
        yield f"**Released dependents that break**\n\n{bullets(first_few(lines))}"
    rows = [[plain(e.finding.package), _why(e)] for _, breaks in causes for e in breaks]
    for part in tables(["released dependent", "where it breaks"], rows):
        yield folded("Where each breaks", part)
    others = [
        f"{verdict}: {plain(some([each.package for each in findings], 50))}"
        for verdict, findings in triage.others(report).items()
    ]
    yield folded("Released dependents with no break found", bullets(others))


def _why(each: triage.Break) -> str:
    finding = each.finding
    error = first_error(finding).partition("\n")[0]
    said = [*map(plain, [*finding.blockers, *_places(each)]), code(error) or plain(finding.reason)]
    return "<br>".join(filter(None, [*said, log_link(finding)]))


def as_json(report: Report, caps: Mapping[str, str]) -> dict[str, Any]:
    causes = [
        {
            "cause": title,
            "packages": [each.finding.package for each in breaks],
            "uses": {each.finding.package: list(map(use_json, each.uses)) for each in breaks},
        }
        for title, breaks in triage.causes(report)
    ]
    untested = [each.package for each in triage.others(report).get("untested", ())]
    return json_view.as_json(report) | {"causes": causes, "untested": untested, "caps": caps}


def html(report: Report, caps: Mapping[str, str]) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("page.html").render(
        title=report.plan.title,
        headline=headline(report),
        causes=triage.causes(report),
        others=triage.others(report),
        caps=caps,
        count=count,
        first_error=first_error,
        notes=notes,
    )
