"""The chart of quality against cost, in which every mark can be seen and has its name."""

import numpy as np
from scipy.optimize import isotonic_regression

from botwell.analysis.results import Results
from botwell.reports.charts import look, tradeoff
from botwell.reports.charts.canvas import LINE, Canvas, Chart, label, saying
from botwell.reports.charts.rows import Scale, x_axis
from botwell.wording import listed

_MARK = 0.17  # inches across


def quality_against_cost(results: Results) -> Chart:
    plot = tradeoff.against_cost(results)
    if not plot.points:
        return Chart(plot.title, "", saying(plot.why_empty))
    canvas = Canvas(6, max(4, 1.2 * LINE * len(plot.points)))
    x = Scale(*plot.ends, canvas.width, plot.is_logarithmic)
    bottom, top = plot.score_ends
    y = Scale(top, bottom, canvas.height)
    x_axis(canvas, x, {tick: plot.show(tick) for tick in plot.ticks}, plot.measure)
    for tick in tradeoff.round_steps(bottom, top):
        canvas.line([0, canvas.width], [y(tick)] * 2, look.RULE, 0.8)
        canvas.text(-0.08, y(tick), f"{tick:.2f}", ha="right", color=look.MUTED)
    canvas.text(
        -0.65, canvas.height / 2, "Peer score", rotation=90, va="center", color=look.MUTED, outside=True
    )

    places = tradeoff.apart(
        [(x(point.burden), y(point.score)) for point in plot.points], _MARK, 0, canvas.width
    )
    name_heights = _spread([down for _, down in places])
    for point, (across, down), height in zip(plot.points, places, name_heights, strict=True):
        colour = look.BLUE if point.shortlisted else look.MUTED
        edge = canvas.width
        canvas.line([across, edge, edge + 0.3], [down, down, height], colour, 0.7, linestyle=":")
        ink, weight = (look.BLUE, "bold") if point.shortlisted else (look.INK, "normal")
        name = f"{point.rank}. {label(point.model)}"
        canvas.text(edge + 0.35, height, name, color=ink, weight=weight, outside=True)
        if point.shortlisted and point.low is not None and point.high is not None:
            canvas.line([across] * 2, [y(point.low), y(point.high)], colour, 2.5, alpha=0.45)
    for point, place in zip(plot.points, places, strict=True):
        canvas.mark(
            *place, look.BLUE if point.shortlisted else look.MUTED, "s" if point.unbeaten else "o", 72 * _MARK
        )
        canvas.text(*place, str(point.rank), ha="center", color="white", size=6.5, weight="bold")

    notes = [
        "The shortlist is blue, with 95% intervals." * any(point.shortlisted for point in plot.points),
        "A square: no other is both better and cheaper. Marks that would overlap are moved sideways.",
        f"No cost is known for {listed(plot.unknown)}." * bool(plot.unknown),
    ]
    return Chart(plot.title, " ".join(notes), canvas)


def _spread(heights: list[float]) -> list[float]:
    """The nearest heights, in the same order, that are a line apart."""
    steps = LINE * np.arange(len(heights))
    return list(isotonic_regression(heights - steps).x + steps)
