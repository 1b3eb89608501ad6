"""Quality against cost or latency: the points and the axis that the page and the chart both draw."""

from collections.abc import Callable
from dataclasses import dataclass

from botwell.analysis.results import Results
from botwell.reports.charts import look
from botwell.reports.sections import tables

_Place = tuple[float, float]


@dataclass(frozen=True)
class Point:
    model: str
    rank: int
    score: float
    burden: float
    unbeaten: bool
    shortlisted: bool
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Tradeoff:
    title: str
    measure: str
    show: Callable[[float], str]
    points: list[Point]  # best first
    unknown: list[str]
    why_empty: str

    @property
    def is_logarithmic(self) -> bool:
        burdens = [point.burden for point in self.points]
        return 0 < min(burdens) * 8 < max(burdens)

    @property
    def ends(self) -> tuple[float, float]:
        low, high = min(point.burden for point in self.points), max(point.burden for point in self.points)
        return (low / 1.4, high * 1.4) if self.is_logarithmic else (-0.05 * (high or 1), 1.1 * (high or 1))

    @property
    def score_ends(self) -> tuple[float, float]:
        """With room for the shortlist's intervals."""
        bounds = [end for p in self.points if p.shortlisted for end in (p.low, p.high) if end is not None]
        return look.padded([*bounds, *(point.score for point in self.points)])

    @property
    def ticks(self) -> list[float]:
        from matplotlib.ticker import LogLocator

        low, high = self.ends
        if not self.is_logarithmic:
            return round_steps(0, high)
        factors = (1, 2, 5) if high / low < 40 else (1, 3) if high / low < 1000 else (1,)
        ticks = LogLocator(subs=factors, numticks=20).tick_values(low, high)
        return [float(tick) for tick in ticks if low <= tick <= high]


def round_steps(low: float, high: float) -> list[float]:
    """A few round numbers between two others."""
    from matplotlib.ticker import MaxNLocator

    ticks = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [float(tick) for tick in ticks if low <= tick <= high]


def apart(places: list[_Place], distance: float, left: float, right: float) -> list[_Place]:
    """Each place moved sideways, to the nearest spot between two edges that is clear of those before it."""
    taken: list[_Place] = []
    for x, y in places:
        near = [a for a, b in taken if abs(y - b) < distance]
        spots = [x, *(a + side * distance * 1.001 for a in near for side in (1, -1))]
        free = [s for s in spots if left <= s <= right and all(abs(s - a) >= distance for a in near)]
        taken.append((min(free, key=lambda spot: abs(spot - x), default=x), y))
    return taken


def against_cost(results: Results) -> Tradeoff:
    why = (
        "The original tool's costs are a flat rate, not real prices."
        if results.spending.total.flat
        else "No costs are known."
    )
    points, unknown = _points(results, results.spending.per_answer, results.unbeaten_on_cost)
    if points and not any(point.burden for point in points):
        points, why = [], "These models cost nothing to ask."
    return Tradeoff(
        "Quality against cost", tables.COST_HEADER, _per_thousand, points, unknown, _or_unranked(results, why)
    )


def against_latency(results: Results) -> Tradeoff:
    points, unknown = _points(results, results.timing.answer, results.unbeaten_on_latency)
    why = _or_unranked(results, "No latencies are known.")
    return Tradeoff(
        "Quality against latency", "Time for one answer", lambda value: f"{value:.4g} s", points, unknown, why
    )


def _per_thousand(cost: float) -> str:
    amount = round(1000.0 * cost, 6)
    return f"${amount:,.{0 if amount.is_integer() else 2 if amount == round(amount, 2) else 4}f}"


def _or_unranked(results: Results, why: str) -> str:
    return why if results.ranking.standings else "These models have no peer score."


def _points(
    results: Results, burdens: dict[str, float], unbeaten: frozenset[str]
) -> tuple[list[Point], list[str]]:
    """Of the largest group alone, since scores of different groups cannot be compared."""
    group = [standing for standing in results.ranking.standings if standing.group == 1]
    shortlist = tables.shortlist(results)
    points = [
        Point(
            s.model,
            s.rank,
            s.score,
            burdens[s.model],
            s.model in unbeaten,
            s.model in shortlist,
            s.low,
            s.high,
        )
        for s in group
        if s.model in burdens
    ]
    return points, [standing.model for standing in group if standing.model not in burdens]
