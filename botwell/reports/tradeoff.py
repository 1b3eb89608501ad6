"""Quality against cost or latency, laid out once for the page and the picture.

A mark holds a number, and a key gives the names: in a crowd, a name beside one mark is also beside another.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from botwell.analysis.peer.ranking import Standing
from botwell.analysis.results import Results
from botwell.reports.scale import scale_of
from botwell.reports.sections import leaderboard

WIDTH, HEIGHT, RADIUS = 400, 320, 7.5  # in the page's pixels, from the plot's top left corner
LEGEND = (
    "Up and to the left is better. The shortlist is in blue, with 95% intervals, and the dashed line joins "
    "those that no other beats on both. Marks that would overlap are moved sideways."
)


@dataclass(frozen=True)
class _Scale:
    """Turns values into positions along an axis."""

    start: float
    end: float
    length: float
    is_logarithmic: bool = False

    def __call__(self, value: float) -> float:
        start, end, at = map(math.log if self.is_logarithmic else float, (self.start, self.end, value))
        return round(self.length * (at - start) / (end - start), 3)

    def ticks(self) -> list[float]:
        """Returns a few round values. matplotlib is not asked, since a run without charts never loads it."""
        low, high = sorted((self.start, self.end))
        if self.is_logarithmic:
            factors = (1, 2, 5) if high / low < 40 else (1, 3) if high / low < 1000 else (1,)
            return [tick for tick in _round_numbers(low, high, factors) if low <= tick <= high]
        least = (high - low) / 7
        step = next(step for step in _round_numbers(least, 10 * least, (1, 2, 5)) if step >= least)
        return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _round_numbers(low: float, high: float, factors: tuple[int, ...]) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    return [factor * 10.0**power for power in powers for factor in factors]


@dataclass(frozen=True)
class Mark:
    number: int  # its row on the leaderboard, which unlike a rank is never shared
    standing: Standing
    score: str
    burden: str
    x: float
    y: float
    interval: list[float]  # the heights of its ends, for the shortlist alone
    unbeaten: bool
    shortlisted: bool


@dataclass(frozen=True)
class Plot:
    measure: str
    marks: list[Mark]  # best first
    x_ticks: dict[float, str]  # by position
    y_ticks: dict[float, str]
    frontier: list[tuple[float, float]]  # the corners of the steps between the unbeaten
    unknown: list[str]


def against_cost(results: Results) -> Plot | str:
    """Returns the plot, or why there is none."""
    costs = results.spending.per_answer
    if not costs and results.spending.total.flat:
        return "The original tool's costs are a flat rate, not real prices."
    if not any(costs.values()):
        return "These models cost nothing to ask." if costs else "No costs are known."
    return _plot(results, leaderboard.COST_HEADER, costs, results.unbeaten_on_cost, _per_thousand)


def against_latency(results: Results) -> Plot | str:
    seconds = results.timing.answer
    if not seconds:
        return "No latencies are known."
    return _plot(results, "Time for one answer", seconds, results.unbeaten_on_latency, "{:.4g} s".format)


def _per_thousand(cost: float) -> str:
    amount = round(1000.0 * cost, 6)
    return f"${amount:,.{0 if amount.is_integer() else 2 if amount == round(amount, 2) else 4}f}"


def _plot(
    results: Results,
    measure: str,
    burdens: dict[str, float],
    unbeaten: frozenset[str],
    show: Callable[[float], str],
) -> Plot | str:
    """Plots the largest group alone, since scores of different groups cannot be compared."""
    group, shortlist = results.ranking.main_group, leaderboard.shortlist(results)
    known = {number: standing for number, standing in enumerate(group, 1) if standing.model in burdens}
    if not results.has_leaderboard:
        return "A gate grades only the answers that changed, so it gives no peer scores."
    if not known:
        return "These models have no peer score."
    scale = scale_of(results)
    scores = {s.model: scale.value(s.score) for s in known.values()}
    ends = {
        s.model: [scale.value(e) for e in (s.low, s.high) if e is not None]
        for s in known.values()
        if s.model in shortlist
    }
    grades = [grade for s in known.values() for grade in (scores[s.model], *ends.get(s.model, ()))]
    margin = max(scale.value(0.05), 0.06 * (max(grades) - min(grades)))
    x = _burden_scale([burdens[s.model] for s in known.values()])
    y = _Scale(max(grades) + margin, min(grades) - margin, HEIGHT)
    places = apart([(x(burdens[s.model]), y(scores[s.model])) for s in known.values()])
    marks = [
        Mark(
            number,
            s,
            scale.score(s.score).text,
            show(burdens[s.model]),
            *place,
            interval=[y(end) for end in ends.get(s.model, ())],
            unbeaten=s.model in unbeaten,
            shortlisted=s.model in shortlist,
        )
        for (number, s), place in zip(known.items(), places, strict=True)
    ]
    frontier: list[tuple[float, float]] = []
    for mark in reversed([mark for mark in marks if mark.unbeaten]):
        frontier += [(mark.x, frontier[-1][1] if frontier else mark.y), (mark.x, mark.y)]
    return Plot(
        f"{measure} (logarithmic)" if x.is_logarithmic else measure,
        marks,
        {x(tick): show(tick) for tick in x.ticks()},
        {y(tick): _score_tick(tick, scale.in_percent) for tick in y.ticks()},
        frontier,
        [standing.model for standing in group if standing.model not in burdens],
    )


def _score_tick(value: float, in_percent: bool) -> str:
    return f"{100 * value:z.4g}%" * (0 <= value <= 1) if in_percent else f"{value:.2f}"


def _burden_scale(burdens: list[float]) -> _Scale:
    low, high = min(burdens), max(burdens) or 1
    if 0 < 8 * low < high:
        return _Scale(low / 1.4, high * 1.4, WIDTH, is_logarithmic=True)
    return _Scale(-0.05 * high, 1.1 * high, WIDTH)


def apart(places: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Moves each mark sideways, to the nearest spot that is clear of those before it."""
    taken: list[tuple[float, float]] = []
    for x, y in places:
        near = [(a, math.sqrt(4 * RADIUS**2 - (y - b) ** 2)) for a, b in taken if abs(y - b) < 2 * RADIUS]
        spots = [x, *(a + side * (gap + 0.01) for a, gap in near for side in (1, -1))]
        free = [s for s in spots if 0 <= s <= WIDTH and all(abs(s - a) >= gap for a, gap in near)]
        taken.append((min(free, key=lambda spot: abs(spot - x), default=x), y))
    return taken
