"""Coordinates for the status page's pictures: the graph, and a benchmark's plot."""

from collections.abc import Iterator, Sequence
from statistics import fmean, median
from typing import NamedTuple

from lockstep.judge.benchmarks import Comparison
from lockstep.status.diagram import Arrow, Diagram, DiagramNode

BOX_HEIGHT = 28
PLOT_WIDTH, PLOT_HEIGHT = 240, 64
_LETTER = 7.3  # of 12px monospace
_BOX_PADDING, _BOX_GAP, _ROW_GAP, _LAYER_GAP, _MARGIN = 38, 12, 10, 52, 8
_LONGEST_NAME = 32
_POINTS = 30  # on each side of a plot


class Box(NamedTuple):
    node: DiagramNode
    text: str
    x: float
    y: float
    width: float
    layer: int

    @property
    def middle(self) -> float:
        return self.x + self.width / 2


class Curve(NamedTuple):
    arrow: Arrow
    path: str
    is_direct: bool  # between neighbouring layers


class Drawing(NamedTuple):
    width: int
    height: float
    boxes: dict[str, Box]
    curves: list[Curve]


class PlotSide(NamedTuple):
    """Of a plot: the baseline's measurements, or the candidate's."""

    points: list[tuple[float, float]]
    left: float
    right: float
    level: float


def draw(diagram: Diagram, width: int) -> Drawing:
    """Upstreams above their dependents. A layer that is too wide wraps, as text does."""
    needs: dict[str, list[str]] = {}
    for arrow in diagram.arrows:
        needs.setdefault(arrow.source, []).append(arrow.target)
    boxes: dict[str, Box] = {}

    def pull(node: DiagramNode) -> float:
        above = [boxes[name].middle for name in needs.get(node.name, ()) if name in boxes]
        return fmean(above or [width / 2])

    y: float = _MARGIN
    for layer, nodes in enumerate(diagram.layers()):
        for row in _wrapped(nodes, width - 2 * _MARGIN):
            spare = width - sum(map(_width, row))
            gap = min(spare / (len(row) + 1), 6 * _BOX_GAP)
            x = (spare - gap * (len(row) - 1)) / 2
            for node in sorted(row, key=pull):
                boxes[node.name] = Box(node, _text(node), round(x, 1), y, _width(node), layer)
                x += _width(node) + gap
            y += BOX_HEIGHT + _ROW_GAP
        y += _LAYER_GAP - _ROW_GAP
    curves = [_curve(each, boxes[each.source], boxes[each.target]) for each in diagram.arrows]
    return Drawing(width, y - _LAYER_GAP + 3 * _MARGIN, boxes, curves)


def plot(comparison: Comparison) -> tuple[PlotSide, PlotSide]:
    """The scale starts at zero, so that a small change looks small."""
    sides = comparison.before[-_POINTS:], comparison.after[-_POINTS:]
    top, half = max(value for side in sides for value in side) or 1, PLOT_WIDTH / 2

    def height(value: float) -> float:
        return round(PLOT_HEIGHT - 1 - (PLOT_HEIGHT - 8) * max(value / top, 0), 1)

    def side(values: Sequence[float], left: float) -> PlotSide:
        step = (half - 12) / len(values)
        points = [(round(left + step * (at + 0.5), 1), height(v)) for at, v in enumerate(values)]
        return PlotSide(points, left, left + half - 12, height(median(values)))

    return side(sides[0], 4), side(sides[1], half + 8)


def _text(node: DiagramNode) -> str:
    name = node.name
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _width(node: DiagramNode) -> float:
    return round(len(_text(node)) * _LETTER + _BOX_PADDING)


def _wrapped(nodes: Sequence[DiagramNode], room: float) -> Iterator[list[DiagramNode]]:
    row: list[DiagramNode] = []
    for node in nodes:
        if row and sum(_width(each) + _BOX_GAP for each in row) + _width(node) > room:
            yield row
            row = []
        row.append(node)
    yield row


def _curve(arrow: Arrow, source: Box, target: Box) -> Curve:
    upper, lower = sorted((source, target), key=lambda box: box.y)
    lean = lower.middle - upper.middle
    x1 = upper.middle + max(-upper.width / 3, min(lean / 8, upper.width / 3))
    x2 = lower.middle - max(-lower.width / 3, min(lean / 8, lower.width / 3))
    y1, y2 = upper.y + BOX_HEIGHT, lower.y
    bend, bow = (y2 - y1) / 2, 0.0
    if upper.y == lower.y:  # within a cycle: below both
        path = f"M{x1:.0f} {y1}C{x1:.0f} {y1 + 22} {x2:.0f} {y1 + 22} {x2:.0f} {y1}"
        return Curve(arrow, path, is_direct=False)
    is_direct = lower.layer - upper.layer == 1
    if not is_direct and abs(lean) < upper.width / 2:
        bow = upper.width  # or it would hide behind the boxes between
    controls = f"{x1 + bow:.0f} {y1 + bend:.0f} {x2 + bow:.0f} {y2 - bend:.0f}"
    return Curve(arrow, f"M{x1:.0f} {y1}C{controls} {x2:.0f} {y2}", is_direct)
