"""A figure is defined once, and so reads the same wherever it is shown."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.analysis.results import analyse
from botwell.reports import exports, tradeoff
from botwell.reports.document import Place
from botwell.reports.sections import leaderboard
from tests.made_runs import asking, made_run
from tests.reports.test_report_files import run_with_auto_fails, sheet, written


@pytest.mark.parametrize(
    ("header", "key", "value"),
    [
        ("Pass rate", "pass_rate", 0.4),
        ("Poor answers", "poor_answers", 3),
        ("Response time (s)", "latency_p95", 4),
    ],
)
def test_every_rendering_of_a_figure_agrees(tmp_path, header, key, value):
    run = run_with_auto_fails()
    results = analyse(run)
    found = {
        "json": next(row[key] for row in written(run, tmp_path)["ranking"] if row["model"] == "q"),
        "workbook": next(row[header] for row in sheet(tmp_path, "Leaderboard") if row["Contestant"] == "q"),
        "frame": exports.ranking_frame(results).at["q", key],
    }
    for place in (Place.SCREEN, Place.SUMMARY):
        table = leaderboard.figures(results).table(place)
        found[place] = next(row[table.headers.index(header)].value for row in table.rows if row[1] == "q")
    assert found == dict.fromkeys(found, value)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.floats(1e-7, 10), st.floats(1e-7, 10))
def test_a_plot_has_a_few_labelled_ticks_whatever_the_prices(first, second):
    costs = {"ash": first, "elm": second}
    run = made_run(
        asking("Add"),
        costs,
        lambda _, name: {"text": name, "cost": costs[name], "cost_source": "billed"},
        lambda _, name, judge: "Grade: A" if name == "ash" else "Grade: B",
    )
    plot = tradeoff.against_cost(analyse(run))
    assert 2 <= len(plot.x_ticks) <= 10
    assert all(0 <= x <= plot.width for x in plot.x_ticks)
    assert len(set(plot.x_ticks.values())) == len(plot.x_ticks)
