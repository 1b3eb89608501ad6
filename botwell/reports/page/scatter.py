"""Where the marks and names of a scatter plot go."""

import math
from dataclasses import dataclass

from botwell.reports import look
from botwell.reports.tradeoff import Point, Tradeoff, round_steps

WIDTH, HEIGHT = 480, 380
LEFT, RIGHT, TOP, BOTTOM = 48, 470, 10, 336
_RADIUS = 9
_CHARACTER_WIDTH, _LINE_HEIGHT = 6.3, 12

_Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Mark:
    point: Point
    x: float
    y: float
    name: str
    name_at: tuple[float, float] | None  # None where there is no room; the mark's number then stands alone


@dataclass(frozen=True)
class Scatter:
    marks: list[Mark]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    frontier: str  # an SVG path


def lay_out(plot: Tradeoff) -> Scatter:
    scale = math.log if plot.is_logarithmic else float
    start, end = map(scale, plot.ends)
    scores = [point.score for point in plot.points]
    margin = max(0.05, 0.08 * (max(scores) - min(scores)))
    low, high = min(scores) - margin, max(scores) + margin

    def x(burden: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (scale(burden) - start) / (end - start), 1)

    def y(score: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (score - low) / (high - low), 1)

    centres = [(point, x(point.burden), y(point.score)) for point in plot.points]
    taken = [(cx - _RADIUS, cy - _RADIUS, cx + _RADIUS, cy + _RADIUS) for _, cx, cy in centres]
    marks = []
    for point, cx, cy in sorted(centres, key=lambda centre: not centre[0].unbeaten):
        name = look.shorten(point.model, 28)
        box = _free_box(cx, cy, _CHARACTER_WIDTH * len(name), taken)
        taken += [box] if box else []
        marks.append(Mark(point, cx, cy, name, (round(box[0], 1), round(box[3] - 2, 1)) if box else None))
    corners = sorted((cx, cy) for point, cx, cy in centres if point.unbeaten)
    frontier = "M{} {}".format(*corners[0]) + "".join(f"H{cx}V{cy}" for cx, cy in corners[1:])
    x_ticks = [(x(tick), plot.show(tick)) for tick in plot.ticks]
    return Scatter(
        marks[::-1], x_ticks, [(y(tick), f"{tick:.2f}") for tick in round_steps(low, high)], frontier
    )


def _free_box(x: float, y: float, width: float, taken: list[_Box]) -> _Box | None:
    gap = _RADIUS + 3
    beside = [(x + gap, y - _LINE_HEIGHT / 2), (x - gap - width, y - _LINE_HEIGHT / 2)]
    centred = min(max(x - width / 2, LEFT), RIGHT - width)
    for left, top in (*beside, (centred, y - gap - _LINE_HEIGHT), (centred, y + gap)):
        right, bottom = left + width, top + _LINE_HEIGHT
        is_inside = left >= LEFT and right <= RIGHT and top >= 0 and bottom <= BOTTOM
        if is_inside and not any(
            left < b[2] and b[0] < right and top < b[3] and b[1] < bottom for b in taken
        ):
            return left, top, right, bottom
    return None
