"""Quality against cost or time, laid out once for the page and the picture."""

import math
from dataclasses import dataclass

from botwell.analysis.results import Results
from botwell.reports.scale import decimals_above, scale_of
from botwell.reports.sections import leaderboard

WIDTH, HEIGHT = (
    420,
    290,
)  # Every place and size here is in the page's pixels, from the plot's top left corner.
LEGEND = "Up and to the left is better. The upright lines are 95% intervals."
_LETTER, _LINE, _GAP = (
    6.9,
    14,
    9,
)  # These are a letter's width, a line's height, and the way from a point to its name.
_RISES = sorted(range(-20 * _LINE, 20 * _LINE, _LINE // 2), key=abs)
_LONGEST_NAME = 28
_Box = tuple[
    float, float, float
]  # A line of text or a point takes up this room: its left, its right and its height.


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

    def ticks(self) -> list[float]:
        """Returns a few round values. matplotlib is not asked, since a run without charts never loads it."""
        low, high = sorted((self.start, self.end))
        round_numbers = [factor * 10.0**power for power in range(-9, 9) for factor in (1, 2, 5)]
        if self.is_logarithmic:
            within = [tick for tick in round_numbers if low <= tick <= high]
            return within if len(within) <= 7 else [tick for tick in round_numbers[::3] if tick in within]
        step = next(step for step in round_numbers if step >= (high - low) / 6)
        return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


@dataclass(frozen=True)
class Label:
    text: str
    x: float  # This is the end that is nearer to the point.
    y: float
    is_on_left: bool


@dataclass(frozen=True)
class Mark:
    name: str
    emphasis: str  # See `leaderboard.emphasis`.
    x: float
    y: float
    interval: list[float]  # These are the heights of its ends.
    label: Label | None  # A crowd may leave no room for it.


@dataclass(frozen=True)
class Plot:
    title: str
    measure: str
    marks: list[Mark]  # The recommended one comes last, so that it is drawn on top.
    x_ticks: dict[float, str]
    y_ticks: dict[float, str]
    limit: tuple[float, str] | None  # This is the place and the text of the user's limit.
    unknown: list[str]


def plots(results: Results) -> list[Plot]:
    """A limit on time is on the 95th percentile, so that is what is plotted."""
    settings, timing = results.run.setup.settings, results.timing
    found = [
        against_cost(results),
        _plot(results, "response time", "Response time", timing.answer_p95, settings.max_latency, "{} s"),
        _plot(
            results,
            "first token",
            "Time to first token",
            timing.first_token_p95,
            settings.max_first_token,
            "{} s",
        ),
    ]
    return [plot for plot in found if plot]


def against_cost(results: Results) -> Plot | None:
    prices = {name: 1000 * cost for name, cost in results.spending.per_answer.items()}
    return _plot(results, "cost", leaderboard.COST_HEADER, prices, results.run.setup.settings.max_cost, "${}")


def _plot(
    results: Results, topic: str, measure: str, values: dict[str, float], limit: float | None, form: str
) -> Plot | None:
    """Plots the largest group alone, since scores of different groups cannot be compared."""
    group, scale = results.recommendation.ranking.main_group, scale_of(results)
    heights = {
        row.model: [scale.value(score) for score in (row.score, row.low, row.high) if score is not None]
        for row in sorted(group, key=lambda row: row.model != results.recommendation.choice)
        if row.model in values
    }
    if not (results.has_leaderboard and any(values[name] for name in heights)):
        return None
    low, high = min(map(min, heights.values())), max(map(max, heights.values()))
    padding = max(scale.value(0.05), 0.08 * (high - low))
    y = _Axis(high + padding, low - padding, HEIGHT)
    x = _x_axis([*(values[name] for name in heights), *([] if limit is None else [limit])])
    points = {name: (x(values[name]), y(scores[0])) for name, scores in heights.items()}
    texts = {name: leaderboard.tagged(results, name, _LONGEST_NAME) for name in points}
    labels = place_labels(points, texts, WIDTH if limit is None else x(limit))
    marks = [
        Mark(name, leaderboard.emphasis(results, name), *points[name], list(map(y, ends)), labels.get(name))
        for name, (_, *ends) in reversed(heights.items())
    ]
    is_price = form.startswith("$")
    pattern = f",.{decimals_above(0, [tick / 2 + 1e-9 for tick in x.ticks()], 2)}f" if is_price else ".4g"
    y_ticks = {y(tick): f"{tick:.2f}" for tick in y.ticks()}
    if scale.in_percent:
        y_ticks = {y(tick): f"{100 * tick:z.4g}%" for tick in y.ticks() if 0 <= tick <= 1}
    return Plot(
        f"Quality against {topic}",
        f"{measure} (logarithmic)" if x.is_logarithmic else measure,
        marks,
        {x(tick): form.format(format(tick, pattern)) for tick in x.ticks()},
        y_ticks,
        None if limit is None else (x(limit), scale.price(limit / 1000).text if is_price else f"{limit:g} s"),
        [row.model for row in group if row.model not in values],
    )


def _x_axis(values: list[float]) -> _Axis:
    low, high = min(values), max(values)
    if 0 < 8 * low < high:
        return _Axis(low / 1.4, high * 1.4, WIDTH, is_logarithmic=True)
    return _Axis(-0.04 * high, 1.12 * high, WIDTH)


def place_labels(
    points: dict[str, tuple[float, float]], texts: dict[str, str], limit: float
) -> dict[str, Label]:
    """Gives each name in turn the free place that is nearest to its point, and clear of the limit's line if it can."""
    taken: list[_Box] = [(x - 5, x + 5, y) for x, y in points.values()]
    labels = {}
    for name, (x, y) in points.items():
        width = _LETTER * len(texts[name])
        for rise in _RISES:
            gap, height = _GAP + min(abs(rise), 2 * _GAP), y + rise
            sides = [(x + gap, x + gap + width, height), (x - gap - width, x - gap, height)]
            sides.sort(key=lambda box: box[0] < limit < box[1])
            if box := next((box for box in sides if _is_free(box, taken)), None):
                is_on_left = box[0] < x
                labels[name] = Label(texts[name], box[1] if is_on_left else box[0], height, is_on_left)
                taken.append(box)
                break
    return labels


def _is_free(box: _Box, taken: list[_Box]) -> bool:
    left, right, y = box
    is_inside = left >= 0 and right <= WIDTH and _LINE / 2 <= y <= HEIGHT - _LINE / 2
    return is_inside and all(
        right < other[0] or left > other[1] or abs(y - other[2]) >= _LINE for other in taken
    )
