"""A diagram as Mermaid, DOT or JSON. Nodes get ids of ours, so a name is only ever a label."""

import re
from collections.abc import Mapping
from typing import Any

from lockstep.english import first_few
from lockstep.status.diagram import Arrow, Diagram, DiagramNode, Tone

_BOUNDS_SHOWN = 3
_MARKUP = re.compile(
    r"[`*$\\\[\]]"
    r"|(?<![^\W_])_|_(?![^\W_])|(?<=\S)~"  # emphasis, but not `A_jll` or `~1.2`
    r"|(?<=\d)\.(?= )|^[-+]"  # a list
    r"|:(?=fa-)"  # an icon
)
_FULL_WIDTH = 0xFEE0
_INK = "#1f2328"
_COLOURS: Mapping[Tone, tuple[str, str]] = {  # fill and outline
    "good": ("#dafbe1", "#1a7f37"),
    "bad": ("#ffebe9", "#cf222e"),
    "unsure": ("#fff8c5", "#9a6700"),
    "busy": ("#ddf4ff", "#0969da"),
    "idle": ("#f6f8fa", "#6e7781"),
}
_REFUSING = _COLOURS["bad"][1]


def mermaid(diagram: Diagram) -> str:
    ids = _ids(diagram)
    lines = [
        f"{ids[node.name]}[{_mermaid_label(_node_lines(node))}]:::{node.tone}"
        for node in diagram.nodes
    ]
    for arrow in diagram.arrows:
        label = f"|{_mermaid_label(_arrow_lines(arrow))}|" if arrow.labels else ""
        line = "-->" if arrow.is_firm else "-.->"
        lines.append(f"{ids[arrow.source]} {line}{label} {ids[arrow.target]}")
    if refusing := [str(at) for at, arrow in enumerate(diagram.arrows) if arrow.refuses]:
        lines.append(f"linkStyle {','.join(refusing)} stroke:{_REFUSING},stroke-width:2px")
    tones = {node.tone for node in diagram.nodes}
    lines += [
        f"classDef {tone} fill:{fill},stroke:{outline},color:{_INK}"
        for tone, (fill, outline) in _COLOURS.items()
        if tone in tones
    ]
    return "\n  ".join(["flowchart RL", *lines])


def dot(diagram: Diagram) -> str:
    ids = _ids(diagram)
    lines = [
        f"graph [rankdir=RL, fontname=Helvetica, label={_dot_label([diagram.title])}, labelloc=t]",
        'node [shape=box, style="rounded,filled", fontname=Helvetica]',
        "edge [fontname=Helvetica, fontsize=10]",
    ]
    for node in diagram.nodes:
        colours = 'fillcolor="{}", color="{}"'.format(*_COLOURS[node.tone])
        lines.append(f"{ids[node.name]} [label={_dot_label(_node_lines(node))}, {colours}]")
    for arrow in diagram.arrows:
        looks = [f"label={_dot_label(_arrow_lines(arrow))}"]
        looks += [] if arrow.is_firm else ["style=dashed"]
        looks += [f'color="{_REFUSING}", fontcolor="{_REFUSING}"'] if arrow.refuses else []
        lines.append(f"{ids[arrow.source]} -> {ids[arrow.target]} [{', '.join(looks)}]")
    return "\n  ".join(["digraph {", *lines]) + "\n}"


def as_json(diagram: Diagram) -> dict[str, Any]:
    return {
        "title": diagram.title,
        "nodes": [
            {"name": node.name, "state": node.state, "wave": node.wave, "version": node.version}
            for node in diagram.nodes
        ],
        "edges": [
            {"from": source, "to": target, "bounds": [need._asdict() for need in needs]}
            for source, target, needs in diagram.arrows
        ],
    }


def _ids(diagram: Diagram) -> dict[str, str]:
    return {node.name: f"n{number}" for number, node in enumerate(diagram.nodes)}


def _node_lines(node: DiagramNode) -> list[str]:
    state = f"{node.state} ({node.version})" if node.version else node.state.replace("-", " ")
    return [node.name, f"wave {node.wave}, {state}" if node.wave else state]


def _arrow_lines(arrow: Arrow) -> list[str]:
    return first_few(arrow.labels, _BOUNDS_SHOWN)


def _mermaid_label(lines: list[str]) -> str:
    """Mermaid decodes entities and then reads Markdown and TeX, so their signs become the
    full-width ones. Entities keep the rest from its own grammar, and from HTML."""

    def escaped(line: str) -> str:
        line = _MARKUP.sub(lambda sign: chr(ord(sign[0]) + _FULL_WIDTH), " ".join(line.split()))
        return re.sub(r"[!-'/:;<>?@^{|}]", lambda sign: f"#{ord(sign[0])};", line)

    return '"' + "<br>".join(map(escaped, lines)) + '"'


def _dot_label(lines: list[str]) -> str:
    signs = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(" ".join(line.split()).translate(signs) for line in lines) + '"'
