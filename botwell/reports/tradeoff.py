"""Quality against cost or time, laid out once for the page and the picture.

Every place and size here is in the page's pixels, from the plot's top left corner.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from botwell.analysis.results import Results
from botwell.reports.scale import scale_of
from botwell.reports.sections.leaderboard import COST_HEADER, emphasis, tags
from botwell.reports.shipping import featured

LEGEND = "Up and to the left is better. An upright line is a 95% interval."
_CROWD = 10  # More points than this get a larger plot, and only the recommended one keeps its interval.
_LETTER_WIDTH, _LINE_HEIGHT, _LABEL_GAP = 7, 14, 9
# A label is tried at each of these heights beside its point, the nearest first.
_RISES = sorted(range(-4 * _LINE_HEIGHT, 4 * _LINE_HEIGHT, _LINE_HEIGHT // 2), key=abs)
_LONGEST_NAME = 28
_ROUND_NUMBERS = [factor * 10.0**power for power in range(-9, 9) for factor in (1, 2, 5)]


@dataclass(frozen=True)
class _Axis:
    """Turns values into places along an axis."""

    start: float
    end: float
    length: float
    is_logarithmic: bool = False

    def __call__(self, value: float) -> float:
        start, end, at = map(math.log if self.is_logarithmic else float, (self.start, self.end, value))
        return round(self.length * (at - start) / (end - start), 1)

    def ticks(self, show: Callable[[float], str]) -> dict[float, str]:
        """Returns a few round values by place. matplotlib is not asked, since a run without charts never loads it."""
        low, high = sorted((self.start, self.end))
        if self.is_logarithmic:
            values = _ROUND_NUMBERS if high / low < 200 else _ROUND_NUMBERS[::3]
        else:
            step = next(step for step in _ROUND_NUMBERS if step >= (high - low) / 6)
            values = [step * (low // step + count) for count in range(8)]
        return {self(value): show(value) for value in values if low <= value <= high}


@dataclass(frozen=True)
class Box:
    """This is the room that a point or a label takes up. It is one line high, with its middle at `y`."""

    left: float
    right: float
    y: float

    def overlaps(self, other: "Box") -> bool:
        return self.left < other.right and other.left < self.right and abs(self.y - other.y) < _LINE_HEIGHT


@dataclass
class Point:
    name: str
    label: str
    emphasis: str  # See `leaderboard.emphasis`.
    x: float
    y: float
    interval: list[float]  # These are the heights of its ends.
    label_box: Box | None = None  # A crowd may leave no room for the label.


@dataclass(frozen=True)
class Plot:
    measure: str
    width: int
    height: int
    points: list[Point]  # The recommended one comes first.
    x_ticks: dict[float, str]
    y_ticks: dict[float, str]
    limit: dict[float, str]  # This is the user's limit by its place, if there is one.
    unknown: list[str]  # These contestants lack the measure, and so have no point.


def plots(results: Results) -> dict[str, Plot]:
    """Returns the plots by title. A limit on time is on the 95th percentile, so that is what is plotted."""
    settings, timing, seconds = results.run.setup.settings, results.timing, "{:.4g} s".format
    found = {
        "Quality against cost": against_cost(results),
        "Quality against speed": _plot(
            results, "Response time", timing.answer_p95, settings.max_latency, seconds
        ),
        "Quality against the first token": _plot(
            results, "Time to first token", timing.first_token_p95, settings.max_first_token, seconds
        ),
    }
    return {title: plot for title, plot in found.items() if plot}


def against_cost(results: Results) -> Plot | None:
    prices = {name: 1000 * cost for name, cost in results.spending.per_answer.items()}
    return _plot(results, COST_HEADER, prices, results.run.setup.settings.max_cost, _exact_price)


def _exact_price(price: float) -> str:
    """Shows a price with cents and any further digits, since a tick must not be rounded."""
    whole, _, fraction = f"{price:z,.6f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def _plot(
    results: Results,
    measure: str,
    values: dict[str, float],
    limit: float | None,
    show: Callable[[float], str],
) -> Plot | None:
    """Plots the largest group alone, since scores of different groups cannot be compared."""
    advice, scale = results.recommendation, scale_of(results)
    group = sorted(advice.ranking.main_group, key=lambda row: row.model != advice.choice)
    is_crowded = len(group) > _CROWD
    scores = {}  # Each score is followed by the ends of its interval, where that is drawn.
    for row in group:
        ends = (row.low, row.high) if row.model == advice.choice or not is_crowded else ()
        if row.model in values:
            scores[row.model] = [scale.value(score) for score in (row.score, *ends) if score is not None]
    if not (results.has_leaderboard and any(map(values.get, scores))):
        return None
    width, height = (900, 440) if is_crowded else (420, 290)
    low, high = min(map(min, scores.values())), max(map(max, scores.values()))
    padding = max(scale.value(0.05), 0.08 * (high - low))
    y = _Axis(high + padding, low - padding, height)
    limits = [] if limit is None else [limit]
    x = _x_axis([values[name] for name in scores] + limits, width)
    points = [
        Point(
            name,
            _label(results, name),
            emphasis(results, name),
            x(values[name]),
            y(score),
            list(map(y, ends)),
        )
        for name, (score, *ends) in scores.items()
    ]
    plot = Plot(
        f"{measure} (logarithmic)" if x.is_logarithmic else measure,
        width,
        height,
        points,
        x.ticks(show),
        y.ticks(_percentage if scale.in_percent else "{:.2f}".format),
        {x(value): show(value) for value in limits},
        [row.model for row in group if row.model not in values],
    )
    _place_labels(plot)
    return plot


def _percentage(share: float) -> str:
    return f"{100 * share:z.4g}%" if 0 <= round(share, 6) <= 1 else ""


def _x_axis(values: list[float], width: int) -> _Axis:
    low, high = min(values), max(values)
    if 0 < 8 * low < high:
        return _Axis(low / 1.4, high * 1.4, width, is_logarithmic=True)
    return _Axis(-0.04 * high, 1.12 * high, width)


def _label(results: Results, name: str) -> str:
    has_role = name in (featured(results), results.terms.baseline)
    role = f" ({tags(results, name)[0]})" if has_role else ""
    return short_label(name, _LONGEST_NAME) + role


def short_label(name: str, most: int) -> str:
    """Cuts a long name in the middle, since names that begin alike differ at the end."""
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"


def _place_labels(plot: Plot) -> None:
    """Gives each label the nearest free place. At any height, the side that avoids the limit's line comes first."""
    taken = [Box(point.x - 5, point.x + 5, point.y) for point in plot.points]
    for point in plot.points:
        width, boxes = _LETTER_WIDTH * len(point.label), []
        for rise in _RISES:
            gap = _LABEL_GAP + min(abs(rise), _LABEL_GAP)
            sides = [
                Box(left, left + width, point.y + rise) for left in (point.x + gap, point.x - gap - width)
            ]
            boxes += sorted(sides, key=lambda box: any(box.left < line < box.right for line in plot.limit))
        inside = (
            box for box in boxes if box.left >= 0 and box.right <= plot.width and 0 < box.y < plot.height
        )
        point.label_box = next((box for box in inside if not any(map(box.overlaps, taken))), None)
        taken += filter(None, [point.label_box])
