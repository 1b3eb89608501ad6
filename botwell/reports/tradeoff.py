"""Quality against cost or latency: the points and the axis that the page and the chart both draw."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from botwell.analysis.results import Results


@dataclass(frozen=True)
class Point:
    model: str
    rank: int
    score: float
    burden: float
    unbeaten: bool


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
    def ticks(self) -> list[float]:
        low, high = self.ends
        if not self.is_logarithmic:
            return round_steps(0, high)
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        factors = (1, 2, 5) if high / low < 40 else (1, 3) if high / low < 1000 else (1,)
        return [
            value for power in powers for factor in factors if low <= (value := factor * 10.0**power) <= high
        ]


def round_steps(low: float, high: float) -> list[float]:
    """At most six round numbers between two others."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 6)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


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
        "Quality against cost", "Cost of one answer", _dollars, points, unknown, _or_unranked(results, why)
    )


def against_latency(results: Results) -> Tradeoff:
    points, unknown = _points(results, results.timing.answer, results.unbeaten_on_latency)
    why = _or_unranked(results, "No latencies are known.")
    return Tradeoff(
        "Quality against latency", "Time for one answer", lambda value: f"{value:.4g} s", points, unknown, why
    )


def _dollars(value: float) -> str:
    return f"${value:.7f}".rstrip("0").rstrip(".")


def _or_unranked(results: Results, why: str) -> str:
    return why if results.ranking.standings else "These models have no peer score."


def _points(
    results: Results, burdens: dict[str, float], unbeaten: frozenset[str]
) -> tuple[list[Point], list[str]]:
    """Of the largest group alone, since scores of different groups cannot be compared."""
    group = [standing for standing in results.ranking.standings if standing.group == 1]
    points = [
        Point(s.model, s.rank, s.score, burdens[s.model], s.model in unbeaten)
        for s in group
        if s.model in burdens
    ]
    return points, [standing.model for standing in group if standing.model not in burdens]
