"""The status page: one HTML file that asks nothing of any server."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from lockstep import __version__
from lockstep.english import count
from lockstep.journal.rollouts import Row, State
from lockstep.judge.finding import Finding
from lockstep.reverse_ci.views import benchmarks
from lockstep.rollout.status import RolloutStatus
from lockstep.rollout.views.markdown import progress
from lockstep.status import layout, overview
from lockstep.status.diagram import STATE_TONES, URGENCY, Diagram, Tone
from lockstep.status.overview import Overview

_WIDTHS = {"wide": 1000, "narrow": 340}
# A schedule that has stopped cannot publish a page that says so. All else works without this.
_SCRIPT = (
    'const old = document.getElementById("old");'
    "old.hidden = Date.now() / 1000 < Number(old.dataset.after);"
)


class Piece(NamedTuple):
    text: str
    url: str | None = None
    is_code: bool = False


def html(view: Overview, diagram: Diagram) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        benchmarks=benchmarks, layout=layout, overview=overview, tones=STATE_TONES
    )
    helpers = (count, progress, pieces, short_link, by_state, findings_of, verdict_tone)
    templates.globals.update({each.__name__: each for each in helpers})
    return templates.get_template("page.html").render(
        view=view,
        diagram=diagram,
        drawings={name: layout.draw(diagram, width) for name, width in _WIDTHS.items()},
        numbers={node.name: number for number, node in enumerate(diagram.nodes)},
        script=_SCRIPT,
        script_digest=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        version=__version__,
    )


def pieces(sentence: str, links: Iterable[str] = ()) -> Iterator[Piece]:
    """`code` is set as code, and of the addresses in it only `links` become links."""
    known = set(links)
    for at, text in enumerate(re.split(r"(`[^`\n]+`|https?://[\w.:-]+/[\w./-]*\w)", sentence)):
        if text in known:
            yield Piece(short_link(text), url=text)
        elif at % 2 and text.startswith("`"):
            yield Piece(text.strip("`"), is_code=True)
        else:
            yield Piece(text)


def short_link(url: str) -> str:
    return re.sub(r".*/([^/]+)/(?:pull|issues)/(\d+)$", r"\1#\2", url)


def by_state(rows: Sequence[Row]) -> list[tuple[State, list[Row]]]:
    """The most urgent first."""
    states = sorted({row.state for row in rows}, key=lambda e: (URGENCY.index(STATE_TONES[e]), e))
    return [(state, [row for row in rows if row.state is state]) for state in states]


def findings_of(status: RolloutStatus, repo: str) -> tuple[Finding, ...]:
    outcome = status.report.outcomes.get(repo) if status.report else None
    return outcome.findings if outcome else ()


def verdict_tone(finding: Finding) -> Tone:
    if not finding.verdict:
        return "idle"
    return "good" if finding.passes else "bad" if finding.breaks else "unsure"
