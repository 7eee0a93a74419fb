"""The whole ecosystem at one moment: its rollouts and its default branches."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import click

from lockstep.ecosystem.manifest import Manifest
from lockstep.english import count
from lockstep.journal.watch import MainTested
from lockstep.judge.benchmarks import Comparison
from lockstep.judge.finding import Finding
from lockstep.render import markdown
from lockstep.render.markdown import code, plain, sentence, tables
from lockstep.render.terminal import bold, dim, table
from lockstep.reverse_ci.views import benchmarks
from lockstep.rollout.status import RolloutStatus
from lockstep.rollout.views import terminal as rollouts
from lockstep.rollout.views.markdown import progress
from lockstep.status import diagram_formats
from lockstep.status.diagram import STATE_TONES, URGENCY, Diagram, Tone

ENDED_SHOWN = 10
_MARKS = {"good": "✅", "bad": "❌", "unsure": "⚠️", "busy": "🔵", "idle": "⏳"}
_MERMAID_EDGES = 500  # it draws no more


class Main(NamedTuple):
    repo: str
    url: str
    tested: MainTested | None
    head: str | None = None  # where the branch is now, if that was read

    @property
    def has_moved(self) -> bool:
        return bool(self.tested and self.head and self.head != self.tested.commit)

    @property
    def state(self) -> tuple[str, Tone]:
        if not self.tested:
            return "not tested", "idle"
        if self.tested.is_unproven:
            return "unproven", "unsure"
        if not self.tested.green:
            return "red", "bad"
        return ("moved since", "idle") if self.has_moved else ("green", "good")


@dataclass(frozen=True)
class Overview:
    manifest: Manifest
    time: float
    statuses: Sequence[RolloutStatus]
    tested: Mapping[str, MainTested]
    stale: str | None
    heads: Mapping[str, str] = field(default_factory=dict)

    @property
    def open(self) -> list[RolloutStatus]:
        return [each for each in self.statuses if not each.ended]

    @property
    def ended(self) -> list[RolloutStatus]:
        """The latest few."""
        return [each for each in reversed(self.statuses) if each.ended][:ENDED_SHOWN]

    @property
    def mains(self) -> list[Main]:
        """The red ones first, the green ones last."""
        found = (
            Main(name, repo.url, self.tested.get(name), self.heads.get(name))
            for name, repo in self.manifest.repos.items()
        )
        return sorted(found, key=lambda each: (URGENCY.index(each.state[1]), each.repo.casefold()))

    @property
    def headline(self) -> str:
        states = Counter(each.state[0] for each in self.mains)
        total = count(len(self.mains), "main")
        red = f"{states['red']} of {total} red"
        mains = red if states["red"] else f"{states['green']} of {total} confirmed green"
        rolling = f"{count(len(self.open), 'rollout')} open" if self.open else "No rollout open"
        return f"{rolling}; {mains}" if self.mains else rolling

    def coloured(self, diagram: Diagram) -> Diagram:
        """Each repository by the most urgent of what is known of it."""
        known = [(e.repo, (f"main: {e.state[0]}", e.state[1])) for e in self.mains]
        rows = [row for status in self.open for row in status.rows if not row.state.is_final]
        known = [(row.repo, (row.state.words, STATE_TONES[row.state])) for row in rows] + known
        known += [(n.name, (n.state, n.tone)) for n in diagram.nodes if n.tone == "unsure"]
        known.sort(key=lambda each: URGENCY.index(each[1][1]))
        return diagram.recoloured(dict(reversed(known)))


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def last_green(main: Main) -> str:
    return moment(main.tested.last_green) if main.tested and main.tested.last_green else "never"


def changed_timings(status: RolloutStatus) -> list[tuple[Finding, Comparison]]:
    """Slower before faster, and the largest move first."""
    findings = status.report.findings if status.report else []
    changed = [(finding, each) for finding in findings for each in finding.timings if each.changed]
    ranked = benchmarks.ranked(each for _, each in changed)
    return sorted(changed, key=lambda pair: ranked.index(pair[1]))


def terminal(overview: Overview) -> str:
    colours = {"good": "green", "bad": "red"}
    rows = [
        [
            main.repo,
            click.style(main.state[0], fg=colours.get(main.state[1])),
            dim(main.tested.commit[:7]),
            f"last confirmed: {last_green(main)}",
            "" if main.tested.green else main.tested.reason,
        ]
        for main in overview.mains
        if main.tested
    ]
    blocks = [
        click.style(overview.stale, fg="yellow") if overview.stale else "",
        rollouts.terminal(overview.statuses),
        "\n".join([bold("Default branches"), *table(rows, indent="  ")]) if rows else "",
    ]
    return "\n\n".join(filter(None, blocks))


def as_json(overview: Overview) -> dict[str, Any]:
    return rollouts.as_json(overview.statuses) | {
        "stale": overview.stale,
        "mains": [
            {"repo": each.repo, "has_moved": each.has_moved, **each.tested._asdict()}
            for each in overview.mains
            if each.tested
        ],
    }


def summary(overview: Overview, diagram: Diagram) -> str:
    """As Markdown, for a job's summary."""
    mains = [
        [
            plain(main.repo),
            f"{_MARKS[main.state[1]]} {main.state[0]}",
            code(main.tested.commit[:7]) if main.tested else "",
            last_green(main),
            sentence(main.tested.reason) if main.tested and not main.tested.green else "",
        ]
        for main in overview.mains
    ]
    drawn = f"```mermaid\n{diagram_formats.mermaid(diagram)}\n```"
    return markdown.page(
        [
            f"## {plain(overview.manifest.name)}\n\n**{overview.headline}.**",
            f"> ⚠️ {overview.stale}" if overview.stale else "",
            *(section for status in overview.open for section in _rollout_sections(status)),
            "### Default branches" if mains else "",
            *tables(["repository", "main", "tested at", "last confirmed", "why"], mains),
            markdown.bullets(f"{plain(e.title)}: {progress(e)}" for e in overview.ended),
            markdown.folded("The graph", drawn) if len(diagram.arrows) <= _MERMAID_EDGES else "",
        ]
    )


def _rollout_sections(status: RolloutStatus) -> Iterator[str]:
    known = status.links
    yield f"### {plain(status.title)}: {progress(status)}"
    yield markdown.bullets(
        f"{plain(name)}: {sentence(str(error))}" for name, error in status.errors
    )
    rows = [
        [
            str(row.wave),
            plain(row.repo),
            f"{_MARKS[STATE_TONES[row.state]]} {row.state.words}",
            row.pull or "",
            sentence(row.reason, known),
            sentence(row.next, known),
        ]
        for row in status.rows
    ]
    yield from tables(["wave", "repository", "state", "pull request", "why", "next"], rows)
    timings = [
        [plain(finding.label), code(each.name), *map(plain, benchmarks.values(each)), each.verdict]
        for finding, each in changed_timings(status)
    ]
    yield from tables(["suite", "benchmark", "baseline", "candidate", "verdict"], timings)
