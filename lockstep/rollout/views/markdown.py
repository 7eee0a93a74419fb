"""All that lockstep writes in a rollout's pull requests, issue and comments."""

from collections.abc import Iterator, Sequence

from lockstep.english import count, listed
from lockstep.forge.pulls import TITLE_CHARACTERS
from lockstep.journal.rollouts import Row, Started, State
from lockstep.julia.literal import julia_string
from lockstep.julia.pins import Pin
from lockstep.plan.plan import NextRelease, Plan
from lockstep.render.markdown import (
    block,
    bullets,
    code,
    defused,
    folded,
    page,
    plain,
    sentence,
    tables,
)
from lockstep.reverse_ci.outcome import Outcome
from lockstep.reverse_ci.views import adapted
from lockstep.reverse_ci.views.markdown import (
    evidence_table,
    failure_sections,
    measure_sections,
)
from lockstep.rollout.snapshot import RepoSnapshot, Snapshot, Upstream
from lockstep.rollout.status import RolloutStatus
from lockstep.rollout.steps import Text

_BEGIN, _END = "<!-- lockstep: begin -->", "<!-- lockstep: end -->"
CLOSING = "<!-- lockstep: closing -->"
_ADAPT, _BUMP = "Adapt to ", "Bump compat for "
_STAGES = {"proposed": "not merged yet", "merged": "not released yet", "abandoned": "abandoned"}
_MARKS = {
    State.CONFIRMED: "✅",
    State.SUPERSEDED: "✅",
    State.READY: "🟢",
    State.NEEDS_ADAPTATION: "❌",
    State.DECLINED: "🚫",
    State.UNKNOWN: "⚠️",
}


def rollout_marker(name: str) -> str:
    return f"<!-- lockstep: rollout {name} -->"


def spliced(existing: str, ours: str) -> str:
    """lockstep's part of a description replaced, and what people wrote around it kept."""
    before, begin, rest = existing.partition(_BEGIN)
    old, end, after = rest.partition(_END)
    if not (begin and end):
        return f"{existing.replace(_BEGIN, '').rstrip()}\n\n{ours}".lstrip()
    # GitHub's editor changes the line ends of all that it saves.
    return existing if (begin + old + end).replace("\r\n", "\n") == ours else before + ours + after


def pull_texts(snapshot: Snapshot, rows: Sequence[Row], plan: Plan) -> dict[str, Text]:
    return {
        repo.name: _pull_text(snapshot, repo, repo.outcome, rows, plan)
        for repo in snapshot.repos
        if repo.outcome and repo.desired
    }


def _pull_text(
    snapshot: Snapshot, repo: RepoSnapshot, outcome: Outcome, rows: Sequence[Row], plan: Plan
) -> Text:
    pull = repo.proposals.own_open_pull
    existing = pull.body if pull else ""
    sections = _pull_sections(snapshot, repo, outcome, rows, plan)
    body = _marked(page(sections, beside=len(spliced(existing, ""))))
    return Text(pull_title(snapshot.started, repo, outcome, plan), spliced(existing, body))


def pull_title(started: Started, repo: RepoSnapshot, outcome: Outcome, plan: Plan) -> str:
    """One that lockstep would never have written is a person's, and stays."""
    pull, bumps = repo.proposals.own_open_pull, (plan.title, started.title)
    ours = {_title(verb + each) for verb in (_ADAPT, _BUMP) for each in bumps}
    if pull and (pull.title not in ours or repo.keeps_code):
        return pull.title
    verb = _ADAPT if outcome.change.adaptations or outcome.breaks else _BUMP
    return _title(started.cap_title or verb + plan.title)


def _title(text: str) -> str:
    return defused(text)[:TITLE_CHARACTERS]


def tracking_title(status: RolloutStatus) -> str:
    return _title(status.started.cap_title or f"Roll out {status.title}")


def tracking_body(status: RolloutStatus) -> str:
    links = status.links
    rows = [
        [
            str(row.wave),
            f"[{plain(row.repo)}]({row.pull})" if row.pull else plain(row.repo),
            f"{_MARKS.get(row.state, '⏳')} {row.state.words}",
            sentence(row.reason, links),
            sentence(row.next, links),
        ]
        for row in status.rows
    ]
    header = ["wave", "repository", "state", "why", "next move"]
    note = "lockstep keeps this up to date, and closes it when every default branch is green."
    sections = [
        rollout_marker(status.name),
        f"**{plain(status.title)}: {progress(status)}.**",
        bullets(_upstream_line(each) for each in status.upstreams),
        *tables(header, rows),
        "" if status.ended else f"<sub>{note} Earlier waves are merged first.</sub>",
    ]
    return _marked(page(sections))


def progress(status: RolloutStatus) -> str:
    if status.ended == "cancelled":
        return "cancelled"
    if status.ended:
        return "every main is green" if status.rows else "nothing depends on it"
    if status.errors and not status.rows:
        return "still open"
    return f"{sum(row.state.is_final for row in status.rows)} of {len(status.rows)} confirmed"


def closing_comment(why: str) -> str:
    return f"{CLOSING}\n{why}"


def version_text(releases: Sequence[NextRelease], started: Started) -> Text:
    names = ", ".join(f"{each.name} {each.version}" for each in releases)
    body = (
        f"This sets the version for a release that works with {plain(started.title)}. "
        "Once it is merged and green, lockstep asks Registrator for that release.\n\n"
        f"<sub>lockstep's rollout {code(started.rollout)}. To decline, close this.</sub>"
    )
    return Text(_title(f"Release {names}"), body)


def registration(release: NextRelease, title: str) -> str:
    # The registry wants "breaking" or "changelog" in the notes of a breaking release.
    is_breaking = release.version.triple[len(release.version.series) :] in ((), (0,), (0, 0))
    notes = f"- Works with {defused(title)}."
    notes += "\n- This is a breaking release: see the commits since the last one." * is_breaking
    subdir = f" subdir={release.folder}" if release.folder else ""
    return f"@JuliaRegistrator register{subdir}\n\nRelease notes:\n\n{notes}"


def _marked(body: str) -> str:
    return f"{_BEGIN}\n{body}\n{_END}"


def _upstream_line(upstream: Upstream) -> str:
    where = f": {sentence(upstream.where, upstream.where.split(', '))}" if upstream.where else ""
    return f"{plain(str(upstream))} is {_STAGES.get(upstream.stage, 'released')}{where}"


def _pull_sections(
    snapshot: Snapshot, repo: RepoSnapshot, outcome: Outcome, rows: Sequence[Row], plan: Plan
) -> Iterator[str]:
    change, repo_plan = outcome.change, plan.repo(repo.name)
    because = {(b.path, b.dependency): b.because for b in (repo_plan.forced if repo_plan else ())}
    yield rollout_marker(snapshot.started.rollout)
    yield adapted.alert_section(outcome)
    if first_bad := snapshot.started.cap_below:
        culprit = plain(f"{plan.bumps[0].name} {first_bad}")
        yield f"{culprit} breaks {plain(repo.name)}. This keeps it out until the code is adapted."
    elif outcome.breaks:
        yield f"**{plain(repo.name)} does not work with {plain(plan.title)} yet.**"
    else:
        yield f"This moves {plain(repo.name)} to {plain(plan.title)}."
    yield bullets(
        [
            *(
                f"{code(path)}: {plain(name)} {code(old)} → {code(new)}"
                + (f" ({plain(why)})" if (why := because.get((path, name))) else "")
                for path, name, old, new in change.entries
            ),
            *(
                f"The adapted code comes from {sentence(each.origin, [each.origin])}."
                for each in change.adaptations
            ),
            *(plain(line) for each in change.adaptations for line in each.left),
            *map(plain, outcome.tried),
            *[adapted.RAISED_FLOOR] * change.raised_floor,
        ]
    )
    yield from adapted.review_sections(outcome)
    if repo.waits:
        yield "**It waits for:**\n\n" + bullets(map(_upstream_line, repo.waits))
    if repo.pins:
        yield _pins_note(repo.pins)
    if outcome.findings:
        yield _evidence_heading(repo, outcome)
    yield evidence_table(outcome.findings)
    yield from failure_sections(outcome.findings)
    if outcome.uses:
        yield f"**Uses of names that changed**\n\n{adapted.uses_markdown(outcome.uses)}"
    yield from measure_sections(outcome.findings)
    siblings = [
        f"wave {row.wave}: {row.pull}" for row in rows if row.pull and row.repo != repo.name
    ]
    if len(siblings) > 8:
        yield folded(f"Moves with {count(len(siblings), 'other pull request')}", bullets(siblings))
    elif siblings:
        yield f"**Moves with:**\n\n{bullets(siblings)}"
    yield (
        f"<sub>lockstep's rollout {code(snapshot.started.rollout)}. Push to this branch freely: "
        "your commits are tested, and never overwritten. To decline, close this.</sub>"
    )


def _evidence_heading(repo: RepoSnapshot, outcome: Outcome) -> str:
    main = outcome.change.main.commit[:7]
    if repo.keeps_code:
        return f"**Reverse CI** of {main} with its bounds lifted. This branch keeps its code."
    return f"**Reverse CI** of {str(repo.desired)[:7]}. The baseline is {main}, without the bump."


def _pins_note(pins: Sequence[Pin]) -> str:
    specs = (", ".join(f"{k}={julia_string(v)}" for k, v in pin.entry.items()) for pin in pins)
    command = "using Pkg; Pkg.add([" + ", ".join(f"PackageSpec({spec})" for spec in specs) + "])"
    pinned = plain(listed(pin.name for pin in pins))
    return (
        f"**Do not merge yet.** A temporary commit pins {pinned} in `[sources]`. "
        "After the release, lockstep tests again, drops it and marks this ready.\n\n"
        + folded(
            "On Julia 1.10, which ignores the pins, run this first",
            block(command.replace("), ", "),\n  ")),
        )
    )
