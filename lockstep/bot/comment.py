"""The bot's one comment on an upstream pull request, and its commit status."""

from collections.abc import Iterator, Sequence

from lockstep.bot.answer import Answer
from lockstep.bot.commands import USAGE
from lockstep.english import count, first_few, listed, some
from lockstep.forge.address import pull_address
from lockstep.forge.pulls import Status, StatusState
from lockstep.journal.culprit import Culprit
from lockstep.judge.finding import Finding, Standing, unproven
from lockstep.judge.verdict import Verdict
from lockstep.plan.plan import Plan
from lockstep.plan.views.terminal import cycle_sentence, waves
from lockstep.released import views as released
from lockstep.render.markdown import bullets, code, folded, page, plain, sentence, table
from lockstep.reverse_ci.outcome import Outcome
from lockstep.reverse_ci.views import adapted
from lockstep.reverse_ci.views.headline import headline as report_headline
from lockstep.reverse_ci.views.markdown import (
    evidence_table,
    failure_sections,
    measure_sections,
    verdict_cell,
)

MARKER = "<!-- lockstep: answer -->"
_UNFOLDED_LINES = 5
_UNFOLDED_CAUSES = 3
_UNFOLDED_ROWS = 15


def is_marked(body: str) -> bool:
    return body.rstrip().endswith(f"\n{MARKER}")


def body(answer: Answer) -> str:
    return f"{page(_sections(answer))}\n\n{MARKER}"


def closed(body: str) -> str:
    note = "**Closed before all the results were in.**\n\n"
    return note + body.removeprefix(note)


def headline(answer: Answer) -> str:
    if not answer.released:
        return _own_headline(answer)
    if answer.requests.cancelled and answer.is_unfinished:
        return _own_headline(answer) if answer.dependents else "Cancelled"
    said = report_headline(answer.released, "released dependent")
    return f"{_own_headline(answer)}. {said}" if answer.dependents else said


def _own_headline(answer: Answer) -> str:
    """Of the manifest's dependents."""
    report, total = answer.report, count(len(answer.dependents), "dependent")
    if answer.error:
        return "Could not be tested"
    if not answer.dependents:
        return "Could not be tested" if answer.errors else "No dependent to test"
    if not report:
        return f"Awaiting approval to test {total}"
    said = report_headline(report)
    if answer.requests.cancelled and answer.is_unfinished:
        broken = sum(each.breaks for each in report.outcomes.values())
        said = "Cancelled" + f"; breaks at least {broken} of {total}" * bool(broken)
    parts = [said]
    if (rollout := answer.rollout) and rollout.report:
        outcomes = [rollout.report.outcomes.get(row.repo) for row in rollout.rows if row.pull]
        passing = sum(bool(each and each.passes) for each in outcomes)
        parts += [f"{passing} of {count(len(outcomes), 'lockstep PR')} passing"] * bool(outcomes)
    parts += [f"{len(answer.left_out)} more not tested"] * bool(answer.left_out)
    return "; ".join(parts)


def status(answer: Answer) -> Status:
    """Of the head. Success needs a proved pass of that very commit, with every dependent."""
    if answer.is_outdated:
        return Status("pending", "This commit has not been tested")
    return Status(_state(answer), headline(answer))


def _state(answer: Answer) -> StatusState:
    if not answer.reports:
        return "error" if answer.error else "pending"
    standings = {each.standing for each in answer.reports}
    if Standing.BROKEN in standings:
        return "failure"
    if standings == {Standing.PASSED}:
        return "pending" if answer.left_out else "success"
    if answer.is_unfinished:
        return "error" if answer.requests.cancelled else "pending"
    doubts = unproven([e for report in answer.reports for e in report.findings], accepting=True)
    return "pending" if doubts and all(each.held_back == "unasked" for each in doubts) else "error"


def culprit_sentence(culprit: Culprit) -> str:
    commits = some([f"{each.commit} (`{each.subject}`)" for each in culprit.suspects])
    which = "is" if len(culprit.suspects) == 1 else "is one of"
    return f"The first commit that breaks {culprit.cell} {which} {commits}."


def _sections(answer: Answer) -> Iterator[str]:
    yield f"**{headline(answer)}.**" + " That is of an earlier commit." * answer.is_outdated
    yield _scope(answer)
    yield from _replies(answer)
    if answer.error:
        yield sentence(str(answer.error))
    if not (plan := answer.plan):
        return
    yield _versioning(answer)
    yield "Bisecting its commits…" if answer.is_bisecting else sentence(answer.bisection)
    found = answer.report.findings if answer.report else []
    yield _overview(answer)
    yield bullets(first_few([f"{plain(n)}: {sentence(str(e))}" for n, e in answer.errors.items()]))
    causes = list(failure_sections(found))
    yield from causes[:_UNFOLDED_CAUSES]
    others = causes[_UNFOLDED_CAUSES:]
    yield folded(count(len(others), "more cause"), "\n\n".join(first_few(others, 30)))
    yield from released.comment(answer.released) if answer.released else ()
    yield _listing("Bounds in the way", _bounds(answer, plan))
    yield _listing("Paired with", _pairs(answer))
    yield from adapted.mined_rules_sections(
        [*answer.report.outcomes.values()] if answer.report else []
    )
    yield _listing("Merge order", _order(answer, plan))
    uses = [
        f"{plain(name)}\n\n{adapted.uses_markdown(each)}"
        for name, each in answer.uses.items()
        if each
    ]
    total = count(sum(map(len, answer.uses.values())), "use")
    yield folded(f"{total} of names that this changes", "\n\n".join(uses))
    yield from measure_sections(found)
    yield folded("What was run", evidence_table([each for each in found if each.candidate]))
    yield folded("Commands", _usage())


def _scope(answer: Answer) -> str:
    """GitHub shortens a bare hash, and links it."""
    head, report = answer.pull.head_sha, answer.report
    what = f" ({plain(answer.plan.title)})" if answer.plan else ""
    said = f"For commit {answer.commit}{what}"
    said += f", which is no longer the head: that is {head}." if answer.is_outdated else "."
    is_fork = answer.pull.head_repo != answer.pull.repo
    if is_fork and answer.dependents and (answer.is_outdated or not report):
        return (
            f"{said} A fork's code runs once someone with write access has read it "
            f"and comments `/lockstep test {head}`."
        )
    if report and any(each.held_back == "unasked" for each in report.findings):
        return f"{said} GPU and benchmark suites wait for `/lockstep test`."
    return said


def _replies(answer: Answer) -> Iterator[str]:
    """To the latest comment that held commands. They mention nobody, so they ping nobody."""
    for each in answer.commands:
        is_current = each.commit in (answer.commit, answer.pull.head_sha)
        if each.comment == answer.commands[-1].comment and is_current:
            if each.verb == "help":
                yield _usage()
            elif each.reply:
                yield f"> {code(each.verb)}, from {plain(each.by)}: {sentence(each.reply)}"


def _usage() -> str:
    return bullets(
        f"`{f'/lockstep {verb} {words}'.strip()}`: {does}" for verb, (words, does) in USAGE.items()
    )


def _versioning(answer: Answer) -> str:
    outcomes = (each for report in answer.reports for each in report.outcomes.values())
    if not any(map(_is_broken_by_it, outcomes)):
        return ""
    compatible = [
        f"{bump} counts as compatible with {last}"
        for bump in answer.reports[0].plan.bumps
        if (last := answer.last_versions.get(bump.name)) and last.series == bump.version.series
    ]
    if not compatible:
        return ""
    return (
        f"⚠️ **It is not versioned as breaking.** {plain(listed(compatible))}, so Pkg would "
        "give it to the dependents that it breaks."
    )


def _is_broken_by_it(outcome: Outcome) -> bool:
    return outcome.has(Verdict.REGRESSED) or outcome.has(Verdict.ADAPTED)


def _overview(answer: Answer) -> str:
    if not answer.dependents:
        return ""
    found = answer.report.findings if answer.report else []
    suites = list(dict.fromkeys(each.suite for each in found)) or ["result"]

    def cell(name: str, suite: str) -> str:
        own = [each for each in found if (each.repo, each.suite) == (name, suite)]
        return "not tested" if name in answer.left_out else _cell(own)

    rows = [[plain(name), *(cell(name, each) for each in suites)] for name in answer.dependents]
    whole = table(["dependent", *map(plain, suites)], rows)
    return whole if len(rows) <= _UNFOLDED_ROWS else folded(f"{len(rows)} dependents", whole)


def _cell(found: Sequence[Finding]) -> str:
    """One word where the packages and Julia versions agree."""
    places: dict[str, list[str]] = {}
    has_packages = len({each.package for each in found}) > 1
    for each in found:
        said = "not run" if each.held_back else verdict_cell(each)
        places.setdefault(said, []).append(f"{each.package} " * has_packages + each.julia)
    if len(places) == 1:
        return next(iter(places))
    return "<br>".join(
        f"{said} ({plain(', '.join(first_few(where, 3)))})" for said, where in places.items()
    )


def _listing(title: str, lines: Sequence[str]) -> str:
    if len(lines) > _UNFOLDED_LINES:
        return folded(f"{title} ({len(lines)})", bullets(first_few(lines, 100)))
    return f"**{title}**\n\n{bullets(lines)}" if lines else ""


def _bounds(answer: Answer, plan: Plan) -> list[str]:
    """As testing has earned them, where it has."""
    lines = []
    for repo in plan.repos:
        outcome = answer.report.outcomes.get(repo.name) if answer.report else None
        earned = {e[:2]: e.new for e in outcome.change.entries} if outcome else {}
        lines += [
            f"{plain(repo.name)}, {code(each.path)}: {plain(each.dependency)} "
            f"{code(str(each.compat))} → {code(earned.get(each[:2], str(each.new)))}"
            for each in repo.edits
        ]
    return lines


def _pairs(answer: Answer) -> list[str]:
    lines = []
    for name, outcome in answer.report.outcomes.items() if answer.report else ():
        origins = [_origin(each.origin) for each in outcome.change.adaptations]
        lines += [f"{plain(name)}: {listed(origins)}"] if origins else []
        lines += [f"{plain(name)}: {plain(line)}" for line in (*outcome.tried, *outcome.alerts)]
    return lines


def _origin(text: str) -> str:
    return text if pull_address(text) and text[-1].isdigit() else plain(text)


def _order(answer: Answer, plan: Plan) -> list[str]:
    """Only of the repositories in which something has to change."""
    outcomes = answer.report.outcomes if answer.report else {}
    rows = {row.repo: row for row in answer.rollout.rows} if answer.rollout else {}
    moving = {repo.name for repo in plan.repos if repo.edits}
    moving |= {name for name, each in outcomes.items() if each.breaks or not each.change.is_empty}
    moving -= {plan.owner(bump) for bump in plan.bumps}

    def named(name: str) -> str:
        row = rows.get(name)
        return f"{row.pull} ({row.state.words})" if row and row.pull else plain(name)

    stages = [listed(named(n) for n in names if n in moving) for _, names in waves(plan)]
    later = [f"then {stage}" for stage in stages if stage]
    cycles = [plain(cycle_sentence(each)) for each in plan.cycles]
    return ["this pull request, and its release", *later, *cycles] if later else []
