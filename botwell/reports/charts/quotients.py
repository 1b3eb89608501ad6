"""Charts of the Boswell Quotient, and of the medians that it rests on."""

from matplotlib.cbook import boxplot_stats

from botwell.analysis.results import Results
from botwell.grading import letters
from botwell.reports.charts import look
from botwell.reports.charts.canvas import Chart, label, saying
from botwell.reports.charts.rows import Rows, bars
from botwell.reports.document import UNKNOWN
from botwell.reports.sections import tables


def grading_bias(results: Results) -> Chart:
    offsets = {name: bias.median_bias for name, bias in results.scoring.medians.bias.items()}
    reach = 1.25 * max([0.3, *map(abs, offsets.values())])
    measure = "← stricter      grade points      more lenient →"
    canvas = bars(offsets, results.samples.graders, measure, "+z.2f", (-reach, reach))
    return Chart("Grading bias", "Each grader's median less the median of all grades.", canvas)


def grade_distribution(results: Results) -> Chart:
    medians = results.scoring.medians
    title, note = "Grades received", "The box spans the middle half; the orange line is the median."
    if not medians.received:
        return Chart(title, note, saying("No grades were given."))
    lowest = min(min(got.points) for got in medians.received.values())
    ticks = {letters.points(letter, medians.step): letter for letter in letters.LETTERS}
    ticks = {points: letter for points, letter in ticks.items() if points > lowest - 0.5}
    names = [f"{tables.flagged(results, name)} ({len(got.points)})" for name, got in medians.received.items()]
    rows = Rows(names, min(lowest, *ticks) - 0.1, medians.top + 0.1)
    rows.axis("Grade (number of grades in brackets)", ticks)
    for row, got in enumerate(medians.received.values()):
        (box,), y = boxplot_stats(list(got.points)), rows.y(row)
        rows.line([rows.x(box["whislo"]), rows.x(box["whishi"])], [y, y], look.BLUE, 1, marker="|")
        rows.bar(row, box["q1"], box["iqr"], look.SHADES[2], look.BLUE)
        rows.line([rows.x(got.median)] * 2, [y - 0.1, y + 0.1], look.ORANGE, 2.5)
        for points in set(box["fliers"]):
            rows.mark(rows.x(points), y, look.GREY, size=5.5)
    return Chart(title, note, rows)


def boswell_quotient(results: Results) -> Chart:
    quotients = results.scoring.quotients
    canvas = bars(
        {tables.flagged(results, name): score.value for name, score in quotients.scores.items()},
        [tables.flagged(results, name) for name in results.samples.authors],
        f"Quotient, out of {quotients.top:g}",
        f".{quotients.decimals}f",
        (0, 1.08 * quotients.top),
    )
    title = "Mean Boswell Quotient" if results.scoring.across else "Boswell Quotient"
    return Chart(title, f"The {quotients.scheme.name} Quotient.", canvas)


def quotient_components(results: Results) -> Chart:
    quotients = results.scoring.quotients
    series = {
        quotients.heading(each): {
            name: score.components[each.name]
            for name, score in quotients.scores.items()
            if each.name in score.components
        }
        for each in quotients.components
    }
    return _columns(results, "Components of the Boswell Quotient", series)


def domain_comparison(results: Results) -> Chart:
    series = {
        part.domains[0].id: {name: score.value for name, score in part.scoring.quotients.scores.items()}
        for part in results.parts
    }
    return _columns(results, "Boswell Quotient by domain", series)


def _columns(results: Results, title: str, series: dict[str, dict[str, float]]) -> Chart:
    """Columns of bars side by side, which stay legible where grouped bars would not."""
    quotients = results.scoring.quotients
    note = f"Best Quotient first; each column is out of {quotients.top:g}."
    if not quotients.scores:
        return Chart(title, note, saying("No model has a Quotient."))
    pitch = quotients.top * 1.35
    rows = Rows(list(quotients.scores), 0, pitch * len(series), max(7, 1.7 * len(series)))
    for column, (heading, values) in enumerate(series.items()):
        start = column * pitch
        heading = label(heading, 24).replace(" (", "\n(")
        rows.text(rows.x(start), -0.05, heading, va="bottom", outside=True)
        for row, value in enumerate(map(values.get, quotients.scores)):
            if value:
                rows.bar(row, start, value, look.SERIES[column % len(look.SERIES)])
            text = UNKNOWN if value is None else f"{value:.{quotients.decimals}f}"
            rows.value(row, start + (value or 0), text)
    return Chart(title, note, rows)
