"""All that lockstep writes in a rollout's pull requests, issue and comments."""

import json
from collections.abc import Iterator, Sequence

from lockstep.forge.pulls import TITLE_CHARACTERS
from lockstep.julia.pins import Pin
from lockstep.plan.plan import NextRelease, Plan
from lockstep.report.evidence import evidence_table, failure_sections, measure_sections, uses_list
from lockstep.report.markdown import (
    block,
    bullets,
    code,
    defused,
    folded,
    page,
    plain,
    sentence,
    table,
)
from lockstep.report.text import count, listed
from lockstep.rollout.outcome import Outcome
from lockstep.rollout.snapshot import RepoSnapshot, Snapshot, Upstream
from lockstep.rollout.state import Row
from lockstep.rollout.status import RolloutStatus
from lockstep.rollout.steps import Text

_BEGIN, _END = "<!-- lockstep: begin -->", "<!-- lockstep: end -->"
CLOSING = "<!-- lockstep: closing -->"
_TITLES = ("Adapt to ", "Bump compat for ", "Cap ")
_STAGES = {"proposed": "not merged yet", "merged": "not released yet", "abandoned": "abandoned"}


def rollout_marker(name: str) -> str:
    return f"<!-- lockstep: rollout {name} -->"


def spliced(existing: str, ours: str) -> str:
    """lockstep's part of a description replaced, and what people wrote around it kept."""
    before, begin, rest = existing.partition(_BEGIN)
    _, end, after = rest.partition(_END)
    if begin and end:
        return before + ours + after
    return f"{existing.rstrip()}\n\n{ours}".lstrip()


def pull_texts(snapshot: Snapshot, rows: Sequence[Row], plan: Plan) -> dict[str, Text]:
    texts = {}
    for repo in snapshot.repos:
        if repo.outcome and repo.desired:
            pull = (
                repo.proposals.pull
                if repo.proposals.pull and repo.proposals.pull.state == "open"
                else None
            )
            title = defused(_title(snapshot, repo.outcome, plan))[:TITLE_CHARACTERS]
            body = _marked(page(_pull_sections(snapshot, repo, repo.outcome, rows, plan)))
            if pull:
                title = title if pull.title.startswith(_TITLES) else pull.title
                body = spliced(pull.body, body)
            texts[repo.name] = Text(title, body)
    return texts


def _title(snapshot: Snapshot, outcome: Outcome, plan: Plan) -> str:
    adapting, bumping, capping = _TITLES
    if first_bad := snapshot.started.cap_below:
        return f"{capping}{plan.bumps[0].name} below {first_bad}"
    return (adapting if outcome.change.adaptations or outcome.breaks else bumping) + plan.title


def tracking_body(status: RolloutStatus) -> str:
    links = _links(status.rows, status.upstreams)
    rows = [
        [
            str(row.wave),
            plain(row.repo),
            row.state.words,
            row.pull or "",
            sentence(row.reason, links),
            sentence(row.next, links),
        ]
        for row in status.rows
    ]
    header = ["wave", "repository", "state", "pull request", "why", "next"]
    sections = [
        rollout_marker(status.name),
        f"**{plain(status.title)}: {progress(status)}.**",
        bullets(_upstream_line(each) for each in status.upstreams),
        *(table(header, rows[at : at + 100]) for at in range(0, len(rows), 100)),
    ]
    return _marked(page(sections))


def progress(status: RolloutStatus) -> str:
    if status.ended == "cancelled":
        return "cancelled"
    if status.ended:
        return "every main is green" if status.rows else "nothing depends on it"
    return f"{sum(row.state.is_final for row in status.rows)} of {len(status.rows)} confirmed"


def closing_comment(why: str) -> str:
    return f"{CLOSING}\n{why}"


def registration(release: NextRelease, title: str) -> str:
    # The registry wants "breaking" or "changelog" in the notes of a breaking release.
    is_breaking = release.version.triple[len(release.version.series) :] in ((), (0,), (0, 0))
    notes = f"- Works with {defused(title)}."
    notes += "\n- This is a breaking release: see the commits since the last one." * is_breaking
    subdir = f" subdir={release.folder}" if release.folder else ""
    return f"@JuliaRegistrator register{subdir}\n\nRelease notes:\n\n{notes}"


def _marked(body: str) -> str:
    return f"{_BEGIN}\n{body}\n{_END}"


def _links(rows: Sequence[Row], upstreams: Sequence[Upstream]) -> list[str]:
    return [
        *(row.pull for row in rows if row.pull),
        *(url for e in upstreams for url in e.where.split(", ")),
    ]


def _upstream_line(upstream: Upstream) -> str:
    where = f": {sentence(upstream.where, upstream.where.split(', '))}" if upstream.where else ""
    return f"{plain(str(upstream))} is {_STAGES.get(upstream.stage, 'released')}{where}"


def _pull_sections(
    snapshot: Snapshot, repo: RepoSnapshot, outcome: Outcome, rows: Sequence[Row], plan: Plan
) -> Iterator[str]:
    change, repo_plan = outcome.change, plan.repo(repo.name)
    because = {(b.path, b.dependency): b.because for b in (repo_plan.forced if repo_plan else ())}
    yield rollout_marker(snapshot.started.rollout)
    if first_bad := snapshot.started.cap_below:
        culprit = plain(f"{plan.bumps[0].name} {first_bad}")
        yield f"{culprit} breaks {plain(repo.name)}. This keeps it out until the code is adapted."
    elif outcome.breaks:
        yield (
            f"This lets {plain(plan.title)} in, but **the code needs adapting**. "
            "Commits pushed here are tested, and never overwritten."
        )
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
                f"Adapted with {sentence(each.origin, [each.origin])}."
                for each in change.adaptations
            ),
            *(plain(line) for each in change.adaptations for line in each.left),
            *map(plain, outcome.tried),
            *["The floor rises because the adapted code does not pass with the old upstream."]
            * change.raised_floor,
        ]
    )
    if repo.waits:
        yield "**It waits for:**\n\n" + bullets(map(_upstream_line, repo.waits))
    if repo.pins:
        yield _pins_note(repo.pins)
    yield evidence_table(outcome.findings)
    yield from failure_sections(outcome.findings)
    if outcome.uses:
        yield f"**Uses of names that changed**\n\n{uses_list(outcome.uses)}"
    yield from measure_sections(outcome.findings)
    siblings = [
        f"wave {row.wave}: {row.pull}" for row in rows if row.pull and row.repo != repo.name
    ]
    if len(siblings) > 8:
        yield folded(f"Moves with {count(len(siblings), 'other pull request')}", bullets(siblings))
    elif siblings:
        yield f"**Moves with:**\n\n{bullets(siblings)}"


def _pins_note(pins: Sequence[Pin]) -> str:
    def literal(text: str) -> str:
        return json.dumps(text, ensure_ascii=False).replace("$", "\\$")

    specs = (
        ", ".join(f"{key}={literal(value)}" for key, value in pin.entry.items()) for pin in pins
    )
    command = "using Pkg; Pkg.add([" + ", ".join(f"PackageSpec({spec})" for spec in specs) + "])"
    pinned = plain(listed(pin.name for pin in pins))
    return (
        f"**Do not merge yet.** A commit of its own pins {pinned} in `[sources]`; "
        "lockstep drops it after the release.\n\n"
        + folded(
            "Julia 1.10 ignores the pins. There, run this first",
            block(command.replace("), ", "),\n  ")),
        )
    )
