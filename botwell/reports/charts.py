"""The PNG charts of a results folder. This module loads matplotlib, so import it only to draw."""

import io
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from botwell.analysis.results import Results
from botwell.grading import letters
from botwell.reports import tradeoff, verdict
from botwell.reports.classic import component_values
from botwell.reports.document import MISSING, Marked, Table, number
from botwell.reports.formats import one_line
from botwell.reports.scale import scale_of
from botwell.reports.sections import leaderboard
from botwell.reports.sections.costs import PHASE_NAMES, STEP_NAMES, Steps, cost_of
from botwell.reports.sections.paper_tables import PaperTable, paper_tables
from botwell.wording import dollars, listed

# Blue, orange and grey stay apart for colour-blind readers.
_BLUE, _PALE_BLUE, _ORANGE, _GREY, _MUTED = "#0b62a4", "#bcd7ee", "#d97a00", "#8793a1", "#5a6675"
# DejaVu Sans comes with matplotlib. The others, where they are installed, supply the scripts that it lacks.
_FONTS = ("DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
_STYLE = {
    "figure.dpi": 120,
    "font.size": 9.5,
    "font.family": [font for font in _FONTS if font in fontManager.get_font_names()],
    "text.parse_math": False,  # A name may hold dollar signs.
    "axes.axisbelow": True,
    "axes.edgecolor": "none",
    "grid.color": "#dde2e8",
    "legend.frameon": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
# Each of the page's kinds of emphasis has a style for a point, and one for its name.
_EMPHASES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "chosen": ({"color": _BLUE, "markersize": 11}, {"color": _BLUE, "weight": "bold"}),
    "over": ({"color": _GREY, "markerfacecolor": "white"}, {"color": _GREY}),
    "": ({"color": _MUTED}, {}),
}
_STYLE_LOCK = threading.Lock()  # matplotlib's settings are global.
_ROW = 0.3  # Every size here is in inches.
_MOST_LETTERED = 40  # A grid of more models than this is drawn small, and a heat map without its letters.


class Chart(NamedTuple):
    title: str
    note: str
    plot: Axes | str  # A string says why the data allows no plot.


Draw = Callable[[], Chart]


def of_the_classic_test(results: Results, steps: Callable[[], Steps]) -> dict[str, Draw]:
    """Returns the classic test's charts by file. That of `steps` comes last, to count the time of drawing the rest."""
    timing, samples = results.timing, results.samples
    of_several_domains = {
        "aggregate_boswell_quotient": _quotient,
        "aggregate_component_breakdown": _components,
        "domain_comparison": _quotient_by_domain,
    }
    of_one_domain: dict[str, Callable[[Results], Chart]] = {
        "grading_bias": _grading_bias,
        "grade_distribution": _grade_distribution,
        "essay_generation_time": lambda _: _times("Time to write an answer", timing.answer, samples.authors),
        "average_grading_time": lambda _: _times(
            "Average time to grade an answer", timing.grading, samples.graders
        ),
        "cost_breakdown": _cost_breakdown,
        "boswell_quotient": _quotient,
        "boswell_quotient_components": _components,
        "time_breakdown": lambda _: _time_breakdown(steps()),
    }
    charts = {"heat_map": _heat_map, **(of_several_domains if results.parts else of_one_domain)}
    paper = {f"paper/{table.file}.png": partial(_paper_table, table) for table in paper_tables(results)}
    return paper | {f"charts/{name}.png": partial(draw, results) for name, draw in charts.items()}


def png(draw: Draw, results: Results, resume: str | None) -> bytes:
    """Draws a chart. A picture may be sent on by itself, so it names its run and says what is missing."""
    warning = verdict.footnote(results) + (f" To continue, from the run's folder: {resume}" if resume else "")
    with (
        _STYLE_LOCK,
        matplotlib.style.context(["default", "tableau-colorblind10", _STYLE]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        title, note, plot = draw()
        axes, file = _message(plot) if isinstance(plot, str) else plot, io.BytesIO()
        frame = _add_heading(axes, title, f"{verdict.title(results)}. {note}", warning)
        assert isinstance(axes.figure, Figure)
        frame = frame.transformed(axes.figure.dpi_scale_trans.inverted()).padded(0.25)
        axes.figure.savefig(file, format="png", bbox_inches=frame, pil_kwargs={"compress_level": 3})
    return file.getvalue()


def _add_heading(axes: Axes, title: str, note: str, warning: str) -> Bbox:
    """Stacks the texts above the plot and its labels, and returns the box that holds everything."""
    frame = axes.get_tightbbox()
    assert frame
    characters = int(13.5 * max(6, frame.width / axes.figure.dpi))
    styles: dict[str, dict[str, Any]] = {
        warning: {"color": "#a14a00"},
        note: {"color": _MUTED},
        title: {"size": 13, "weight": "bold"},
    }
    for text in filter(None, styles):
        x, y = axes.transAxes.inverted().transform((frame.x0, frame.y1 + 10))
        lines = textwrap.fill(one_line(text), characters, break_on_hyphens=False)
        written = axes.text(x, y, lines, styles[text], transform=axes.transAxes, va="bottom")
        frame = Bbox.union([frame, written.get_window_extent()])
    return frame


def _axes(width: float, height: float) -> Axes:
    """Returns a plot of this size. The picture grows around it to hold the labels, however long they are."""
    return Figure(figsize=(width, height)).add_axes((0, 0, 1, 1))


def _message(text: str) -> Axes:
    axes = _axes(7, 1.2)
    axes.set_axis_off()
    axes.text(0.5, 0.5, textwrap.fill(one_line(text), 80), ha="center", va="center", color=_MUTED, size=11)
    return axes


def _rows(names: Iterable[str], measure: str = "", width: float = 7) -> Axes:
    """Returns axes with a row for each name. The first is on top, at y = 0."""
    labels = list(map(_label, names))
    axes = _axes(width, _ROW * len(labels))
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=measure)
    axes.grid(axis="x")
    return axes


def _label(name: str, most: int = 60) -> str:
    return tradeoff.short_label(one_line(name), most)


def scores(results: Results) -> Chart:
    title, standings = leaderboard.score_header(results), results.recommendation.ranking.standings
    if not standings or not results.has_leaderboard:
        return Chart(title, "", verdict.headline(results))
    scale, ranks = scale_of(results), leaderboard.ranks(results)
    measure = "Answers that pass" if scale.in_percent else "Grade points (A is 4.0, B is 3.0)"
    axes = _rows([f"{ranks[s.model]}. {s.model}" for s in standings], measure)
    if scale.in_percent:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    for row, (standing, name) in enumerate(zip(standings, axes.get_yticklabels(), strict=True)):
        point, text = _EMPHASES[leaderboard.emphasis(results, standing.model)]
        ends = [scale.value(end) for end in (standing.low, standing.high) if end is not None]
        axes.plot(ends, [row] * len(ends), color=point["color"], linewidth=2.5, alpha=0.45)
        axes.plot(scale.value(standing.score), row, "o", **point)
        figures = f"{scale.score(standing.score)}   {', '.join(leaderboard.tags(results, standing.model))}"
        axes.text(1.02, row, figures, text, transform=axes.get_yaxis_transform(), va="center")
        name.update(text)
    note = f"{verdict.headline(results)} Lines are 95% intervals."
    if results.ranking.questions == 1:
        note += " One question: this ranks these answers."
    return Chart(title, note, axes)


def quality_against_cost(results: Results) -> Chart:
    """Draws the page's plot, in the page's own coordinates."""
    if not (plot := tradeoff.against_cost(results)):
        why = "This needs a ranking and real prices, which this run lacks."
        return Chart("Quality against cost", verdict.headline(results), why)
    axes = _axes(plot.width / 72, plot.height / 72)  # A unit is then a point, as in a marker's size.
    axes.set_xticks(list(plot.x_ticks), list(plot.x_ticks.values()))
    axes.set_yticks(list(plot.y_ticks), list(plot.y_ticks.values()))
    axes.set(xlim=(0, plot.width), ylim=(plot.height, 0), xlabel=plot.measure)
    axes.set_ylabel(leaderboard.score_header(results))
    axes.grid()
    for at, limit in plot.limit.items():
        axes.axvspan(at, plot.width, color=_GREY, alpha=0.12, linewidth=0)
        axes.axvline(at, color=_ORANGE, linestyle="--")
        axes.text(at, -4, f"limit {limit}", ha="center")
    for point in reversed(plot.points):
        dot, text = _EMPHASES[point.emphasis]
        axes.plot([point.x] * len(point.interval), point.interval, color=dot["color"], alpha=0.35)
        if box := point.label_box:
            x, side = (box.left, "left") if box.left > point.x else (box.right, "right")
            if box.y != point.y:
                axes.plot([point.x, x], [point.y, box.y], color=_GREY, linewidth=0.6)
            axes.text(x, box.y, one_line(point.label), text, ha=side, va="center")
        axes.plot(point.x, point.y, "o", **dot)
    hollow = " A hollow point is over one of your limits." if results.breaches else ""
    unknown = f" No cost is known for {listed(plot.unknown)}." if plot.unknown else ""
    return Chart(
        "Quality against cost", f"{verdict.headline(results)} {tradeoff.LEGEND}{hollow}{unknown}", axes
    )


def _bars(columns: dict[str, dict[str, float]], names: Iterable[str], pattern: str) -> Axes | str:
    """Draws columns of bars side by side, with a row for each name. Grouped bars would be illegible for many models."""
    table = pd.DataFrame(columns, list(dict.fromkeys(names)), dtype=float)
    if table.isna().all(axis=None):
        return "The data holds none of these figures."
    lengths = table.fillna(0)
    low = min(0, lengths.min(axis=None))
    width = 1.3 * (max(0, lengths.max(axis=None)) - low) or 1  # This leaves room for the figures.
    axes, starts = _rows(table.index, width=max(7, 1.7 * table.shape[1])), width * np.arange(table.shape[1])
    for start, heading in zip(starts, table.columns, strict=True):
        bars = axes.barh(range(len(table)), lengths[heading], 0.66, start, color=_BLUE)
        axes.bar_label(bars, [number(value, pattern).text for value in table[heading]], padding=4)
    axes.xaxis.tick_top()
    axes.set_xticks(
        starts, [_label(heading, 26).replace(" (", "\n(") for heading in table.columns], ha="left"
    )
    axes.set_xlim(low and low - 0.1 * width, low + width * len(starts))
    return axes


def _times(title: str, seconds: dict[str, float], everyone: Iterable[str]) -> Chart:
    return Chart(title, "Fastest first.", _bars({"Seconds": seconds}, [*seconds, *everyone], ",.2f"))


def _grading_bias(results: Results) -> Chart:
    offsets = {name: bias.median_bias for name, bias in results.scoring.medians.bias.items()}
    note = "Each grader's median less the median of all grades. Left is stricter, and right more lenient."
    plot = _bars({"Grade points": offsets}, [*offsets, *results.samples.graders], "+z.2f")
    return Chart("Grading bias", note, plot)


def _quotient_bars(results: Results, title: str, columns: dict[str, dict[str, float]]) -> Chart:
    """Draws the columns in the order of the run's Quotients."""
    quotients = results.scoring.quotients
    note = f"The {quotients.scheme.name} Quotient, best first. Figures are out of {quotients.top:g}."
    return Chart(
        title, note, _bars(columns, [*quotients.scores, *results.samples.authors], f".{quotients.decimals}f")
    )


def _quotients_of(results: Results) -> dict[str, float]:
    return {name: score.value for name, score in results.scoring.quotients.scores.items()}


def _quotient(results: Results) -> Chart:
    title = "Mean Boswell Quotient" if results.parts else "Boswell Quotient"
    return _quotient_bars(results, title, {"Quotient": _quotients_of(results)})


def _quotient_by_domain(results: Results) -> Chart:
    columns = {part.domains[0].id: _quotients_of(part) for part in results.parts}
    return _quotient_bars(results, "Boswell Quotient by domain", columns)


def _components(results: Results) -> Chart:
    quotients = results.scoring.quotients
    columns = {
        quotients.heading(part): component_values(quotients, part.name) for part in quotients.components
    }
    return _quotient_bars(results, "Components of the Boswell Quotient", columns)


def _grade_distribution(results: Results) -> Chart:
    medians = results.scoring.medians
    title, note = "Grades received", "The box spans the middle half; the orange line is the median."
    if not medians.received:
        return Chart(title, note, "No grades were given.")
    names = [f"{name} ({len(got.points)})" for name, got in medians.received.items()]
    axes = _rows(names, "Grade (number of grades in brackets)")
    grades = [got.points for got in medians.received.values()]
    axes.boxplot(
        grades,
        positions=range(len(names)),
        orientation="horizontal",
        manage_ticks=False,
        widths=0.6,
        patch_artist=True,
        boxprops={"facecolor": _PALE_BLUE, "edgecolor": _BLUE},
        medianprops={"color": _ORANGE, "linewidth": 2.5},
    )
    ticks = {letters.points(letter, medians.step): letter for letter in letters.LETTERS}
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_xlim(min(map(min, grades)) - 0.4, medians.top + 0.1)
    return Chart(title, note, axes)


def _cost_breakdown(results: Results) -> Chart:
    spending, title = results.spending, "Cost by model"
    note = f"Cheapest first. In all: {cost_of(spending.total)}."
    if not spending.total.cost:
        why = "Nothing was billed." if spending.total.basis == "billed" else "Costs are unknown."
        return Chart(title, note, why)
    costs = pd.Series({key: bill.cost for key, bill in spending.by_model.items()}, dtype=float).unstack(0)
    doubtful = {name for (_, name), bill in spending.by_model.items() if bill.unknown}
    totals = costs.sum(axis=1, min_count=1).sort_values()  # An unknown cost comes last.
    costs = costs.loc[totals.index].fillna(0)
    axes, left = _rows(totals.index, "US dollars"), np.zeros(len(totals))
    for phase in filter(costs.any().get, PHASE_NAMES):
        bars = axes.barh(range(len(totals)), costs[phase], 0.66, left, label=PHASE_NAMES[phase])
        left = left + costs[phase]
    labels = [_total_label(total, name in doubtful) for name, total in totals.items()]
    axes.bar_label(bars, labels, padding=4)
    axes.set_xlim(0, 1.2 * left.max())
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return Chart(title, note, axes)


def _total_label(total: float, is_incomplete: bool) -> str:
    if np.isnan(total):
        return "unknown"
    return f"at least {dollars(total)}" if is_incomplete else dollars(total)


def _time_breakdown(steps: Steps) -> Chart:
    title, note = "Where the time went", "Wall-clock time. Where phases overlap, it counts as answering."
    known = {STEP_NAMES[name]: seconds for name, seconds in steps.items() if seconds is not None}
    if len(known) < len(steps):
        return Chart(title, note, "The source holds no timings.")
    axes, total = _axes(3.5, 3.5), sum(known.values())
    axes.pie(list(known.values()), startangle=90, counterclock=False, wedgeprops={"edgecolor": "white"})
    labels = [f"{name}: {seconds:,.1f} s ({seconds / total:.1%})" for name, seconds in known.items()]
    axes.legend(labels, loc="center left", bbox_to_anchor=(1, 0.5))
    return Chart(title, note, axes)


def _grid(table: Table, shades: NDArray[Any], of_models: bool) -> Axes:
    """Draws a table, with a shade from 0 to 1 for each cell. Cells keep their size, so many models stay legible."""
    _, *headers = table.headers
    axes = _rows((str(row[0]) for row in table.rows), width=(0.62 if of_models else 1.2) * len(headers))
    axes.figure.set_dpi(150 if len(table.rows) <= _MOST_LETTERED else 80)
    axes.grid(False)
    axes.xaxis.tick_top()
    if of_models:
        axes.set_xticks(
            range(len(headers)), map(_label, headers), rotation=50, ha="left", rotation_mode="anchor"
        )
    else:
        axes.set_xticks(range(len(headers)), [textwrap.fill(text, 14) for text in headers], weight="bold")
    axes.pcolormesh(range(len(headers)), range(len(table.rows)), shades, cmap="Blues", clim=(0, 1.15), ec="w")
    for (row, column), shade in np.ndenumerate(shades):
        if cell := table.rows[row][column + 1]:
            ink = "white" if shade > 0.65 else "black"
            axes.text(column, row, str(cell), ha="center", va="center", color=ink, in_layout=False)
    return axes


def _heat_map(results: Results) -> Chart:
    title = "Who gave which grade"
    note = "Rows are authors, best first; columns are graders. Darker is better."
    authors, graders = leaderboard.board_order(results), leaderboard.grader_order(results)
    cells = [[results.matrix.get((author, grader)) for grader in graders] for author in authors]
    points = np.array([[cell and cell.points for cell in row] for row in cells], float)
    if np.isnan(points).all():
        return Chart(title, note, "No grades were given.")
    # The lowest 5% share one shade, or a few Fs would push all other cells into one.
    high = np.nanmax(points)
    low = min(np.nanquantile(points, 0.05), high - 1)
    is_lettered = len(graders) <= _MOST_LETTERED
    rows = [
        [author, *((cell.letter or MISSING) if cell and is_lettered else "" for cell in row)]
        for author, row in zip(authors, cells, strict=True)
    ]
    shades = np.interp(points, (low, high), (0.1, 1))
    return Chart(title, note, _grid(Table(["", *graders], rows), shades, of_models=True))


def _paper_table(source: PaperTable) -> Chart:
    shades = 0.4 * np.array([[isinstance(cell, Marked) for cell in row[1:]] for row in source.table.rows])
    shades[1::2] += 0.06  # Stripes lead the eye along a row.
    if source.has_footer:  # The last row and the last column are medians.
        shades[-1] = shades[:, -1] = 0.18
    return Chart(source.title, source.caption, _grid(source.table, shades, source.has_footer))
