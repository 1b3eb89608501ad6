"""Where the marks and names of a scatter plot go."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from botwell.reports.charts import look
from botwell.reports.charts.tradeoff import Point, Tradeoff, apart, round_steps

WIDTH, HEIGHT = 460, 380
LEFT, RIGHT, TOP, BOTTOM = 48, 450, 10, 336
RADIUS = 4.5
_CHARACTER_WIDTH, _LINE_HEIGHT = 6.5, 12
_NEAR = 2  # lines from its mark, beyond which only the shortlist's names are still worth a leader line

_Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Label:
    text: str
    x: float
    y: float
    anchor: str
    line: str  # an SVG path back to the mark


@dataclass(frozen=True)
class Mark:
    point: Point
    x: float
    y: float
    low: float
    high: float
    label: Label | None  # None where there is no space; the mark's tooltip still names it


@dataclass(frozen=True)
class Scatter:
    marks: list[Mark]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    frontier: str  # an SVG path


def lay_out(plot: Tradeoff) -> Scatter:
    scale = math.log if plot.is_logarithmic else float
    start, end = map(scale, plot.ends)
    bottom, top = plot.score_ends

    def x(burden: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (scale(burden) - start) / (end - start), 1)

    def y(score: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (score - bottom) / (top - bottom), 1)

    points = sorted(plot.points, key=lambda point: (not point.shortlisted, not point.unbeaten))
    centres = apart([(x(point.burden), y(point.score)) for point in points], 2 * RADIUS, LEFT, RIGHT)
    taken = [(cx - RADIUS, cy - RADIUS, cx + RADIUS, cy + RADIUS) for cx, cy in centres]
    marks = []
    for point, (cx, cy) in zip(points, centres, strict=True):
        low, high = (y(e) if point.shortlisted and e is not None else cy for e in (point.low, point.high))
        marks.append(Mark(point, cx, cy, low, high, _label(point, cx, cy, taken)))
    corners = sorted((mark.x, mark.y) for mark in marks if mark.point.unbeaten)
    frontier = "M{} {}".format(*corners[0]) + "".join(f"H{cx}V{cy}" for cx, cy in corners[1:])
    x_ticks = [(x(tick), plot.show(tick)) for tick in plot.ticks]
    return Scatter(marks, x_ticks, [(y(tick), f"{tick:.2f}") for tick in round_steps(bottom, top)], frontier)


def _label(point: Point, x: float, y: float, taken: list[_Box]) -> Label | None:
    """At the nearest free place, which is then added to `taken`. The shortlist is named even with none free."""
    text = look.shorten(point.model, 28)
    reach = HEIGHT // _LINE_HEIGHT if point.shortlisted else _NEAR
    boxes = list(_boxes(x, y, _CHARACTER_WIDTH * len(text), reach))
    free = (box for box in boxes if not any(_overlap(box, other) for other in taken))
    box = next(free, boxes[0] if point.shortlisted else None)
    if box is None:
        return None
    taken.append(box)
    left, top, right, _ = box
    edge, anchor = (left, "start") if left + right > 2 * x else (right, "end")
    middle = round(top + _LINE_HEIGHT / 2, 1)
    line = f"M{x + math.copysign(RADIUS, edge - x):.1f} {y}L{edge:.1f} {middle}" if middle != y else ""
    return Label(text, round(edge, 1), round(middle + 3.5, 1), anchor, line)


def _boxes(x: float, y: float, width: float, reach: int) -> Iterator[_Box]:
    """Places for a name that lie inside the plot, nearest first."""
    for steps in sorted(range(-2 * reach, 2 * reach + 1), key=abs):
        gap, top = RADIUS + 3 + 2 * min(abs(steps), 5), y + (steps - 1) * _LINE_HEIGHT / 2
        if 0 <= top <= BOTTOM - _LINE_HEIGHT:
            for left in (min(x + gap, WIDTH - width), max(x - gap - width, LEFT)):
                yield left, top, left + width, top + _LINE_HEIGHT


def _overlap(a: _Box, b: _Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
