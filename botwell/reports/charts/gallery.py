"""The pictures of a results folder, by file name."""

from collections.abc import Callable
from functools import partial

from botwell.analysis.results import Results
from botwell.reports import verdict
from botwell.reports.charts import peers, quotients, spending
from botwell.reports.charts.canvas import Chart
from botwell.reports.charts.table_image import table_image
from botwell.reports.classic.paper_tables import paper_tables
from botwell.reports.sections.costs import Steps

Pictures = dict[str, Callable[[], Chart]]

_PEER = {
    "leaderboard": peers.leaderboard,
    "heat_map": peers.heat_map,
    "quality_against_cost": peers.quality_against_cost,
}
_DOMAIN = {
    "grading_bias": quotients.grading_bias,
    "grade_distribution": quotients.grade_distribution,
    "essay_generation_time": spending.answer_time,
    "average_grading_time": spending.grading_time,
    "cost_breakdown": spending.cost_breakdown,
    "boswell_quotient": quotients.boswell_quotient,
    "boswell_quotient_components": quotients.quotient_components,
}
_AGGREGATE = {
    "aggregate_boswell_quotient": quotients.boswell_quotient,
    "domain_comparison": quotients.domain_comparison,
    "aggregate_component_breakdown": quotients.quotient_components,
}


def pictures(results: Results, steps: Callable[[], Steps]) -> Pictures:
    """`steps` gives the times so far. Their chart comes last, so that it counts the others."""
    charts = _PEER | (_AGGREGATE if results.parts else _DOMAIN)
    found: Pictures = {f"charts/{name}.png": partial(draw, results) for name, draw in charts.items()}
    found |= {f"paper/{source.file}.png": partial(table_image, source) for source in paper_tables(results)}
    if not results.parts:
        found["charts/time_breakdown.png"] = lambda: spending.time_breakdown(steps())
    return found


def png(draw: Callable[[], Chart], results: Results, resume: str | None) -> bytes:
    """A picture travels alone, so it names its run and says what is missing."""
    chart = draw()
    warning = verdict.footnote(results) + (f" To continue, from the run's folder: {resume}" if resume else "")
    return chart.canvas.png(chart.title, f"{verdict.title(results)}. {chart.note}", warning)
