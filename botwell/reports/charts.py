"""The PNG charts of a results folder. This module loads matplotlib, so import it only to draw."""

import io
import textwrap
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patches import Rectangle
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import Bbox

from botwell.analysis.results import Results
from botwell.grading import letters
from botwell.reports import tradeoff, verdict
from botwell.reports.document import MISSING, UNKNOWN, Marked
from botwell.reports.formats import one_line
from botwell.reports.scale import scale_of
from botwell.reports.sections import leaderboard, quotient
from botwell.reports.sections.costs import PHASE_NAMES, STEP_NAMES, Steps, cost_of
from botwell.reports.sections.paper_tables import PaperTable, paper_tables
from botwell.wording import dollars, listed

# Blue, orange and grey stay apart for colour-blind readers.
_BLUE, _PALE_BLUE, _ORANGE, _GREY, _MUTED = "#0b62a4", "#bcd7ee", "#d97a00", "#8793a1", "#5a6675"
_SERIES = (_BLUE, _ORANGE, "#56b4e9", "#009e73", "#cc79a7", _MUTED, "#e6c700", "#882255")
# DejaVu Sans comes with matplotlib. The others, where they are installed, supply the scripts that it lacks.
_FONTS = ("DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
_STYLE = {
    "figure.dpi": 120,
    "font.size": 9.5,
    "font.family": [font for font in _FONTS if font in fontManager.get_font_names()],
    "text.parse_math": False,  # A name may hold dollar signs.
    "axes.prop_cycle": cycler(color=_SERIES),
    "axes.axisbelow": True,
    "axes.edgecolor": "none",
    "grid.color": "#dde2e8",
    "legend.frameon": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
_STYLE_LOCK = threading.Lock()  # matplotlib's settings are global.
_ROW = 0.3  # Every size here is in inches.
_MOST_LETTERED = 40  # A grid with more columns than this is drawn small, and a heat map without its letters.
_SLANTED: dict[str, Any] = {"rotation": 50, "ha": "left", "rotation_mode": "anchor"}


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    plot: Axes | str  # A string says why the data allows no plot.


Draw = Callable[[], Chart]


def of_the_classic_test(results: Results, steps: Callable[[], Steps]) -> dict[str, Draw]:
    """`steps` gives the run's times so far. Their chart comes last, so that it counts the others."""
    of_several_domains = {
        "aggregate_boswell_quotient": _quotient,
        "aggregate_component_breakdown": _components,
        "domain_comparison": _quotient_by_domain,
    }
    of_one_domain: dict[str, Callable[[Results], Chart]] = {
        "grading_bias": _grading_bias,
        "grade_distribution": _grade_distribution,
        "essay_generation_time": _answer_time,
        "average_grading_time": _grading_time,
        "cost_breakdown": _cost_breakdown,
        "boswell_quotient": _quotient,
        "boswell_quotient_components": _components,
        "time_breakdown": lambda _: _time_breakdown(steps()),
    }
    charts = {"heat_map": _heat_map, **(of_several_domains if results.parts else of_one_domain)}
    paper = {f"paper/{table.file}.png": partial(_paper_table, table) for table in paper_tables(results)}
    return paper | {f"charts/{name}.png": partial(draw, results) for name, draw in charts.items()}


def png(draw: Draw, results: Results, resume: str | None) -> bytes:
    """A picture travels alone, so it names its run and says what is missing."""
    warning = verdict.footnote(results) + (f" To continue, from the run's folder: {resume}" if resume else "")
    with _STYLE_LOCK, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        chart = draw()
        axes = chart.plot if isinstance(chart.plot, Axes) else _message(chart.plot)
        frame = _add_heading(axes, chart.title, f"{verdict.title(results)}. {chart.note}", warning)
        figure, file = axes.get_figure(root=True), io.BytesIO()
        assert figure
        frame = frame.transformed(figure.dpi_scale_trans.inverted()).padded(0.25)
        figure.savefig(file, format="png", bbox_inches=frame, pil_kwargs={"compress_level": 3})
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
    """The size is that of the plot alone. The picture grows to hold the labels, however long they are."""
    return Figure(figsize=(width, height)).add_axes((0, 0, 1, 1))


def _message(text: str) -> Axes:
    axes = _axes(7, 1.2)
    axes.set_axis_off()
    axes.text(0.5, 0.5, textwrap.fill(one_line(text), 80), ha="center", va="center", color=_MUTED, size=11)
    return axes


def _rows(names: Sequence[str], measure: str = "", width: float = 7) -> Axes:
    """Returns axes with a row for each name. The first is on top, at y = 0."""
    axes = _axes(width, _ROW * len(names))
    axes.set_yticks(range(len(names)), list(map(_label, names)))
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=measure)
    axes.grid(axis="x")
    return axes


def _label(name: str, most: int = 60) -> str:
    """Cuts a long name in the middle, since names that begin alike differ at the end."""
    name = one_line(name)
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"


def _tagged(results: Results, name: str) -> str:
    """Returns the name with what the verdict says of it, so that a chart cannot point to another."""
    tags = leaderboard.tags(results, name) + ["not within the limits"] * (name in results.breaches)
    return _label(leaderboard.flagged(results, name)) + (f" ({', '.join(tags)})" if tags else "")


def scores(results: Results) -> Chart:
    title, standings = leaderboard.score_header(results), results.ranking.standings
    if not standings or not results.has_leaderboard:
        return Chart(title, "", verdict.headline(results))
    shortlist, scale = leaderboard.shortlist(results), scale_of(results)
    axes = _rows([""] * len(standings), "Grade points (A is 4.0, B is 3.0)")
    if scale.in_percent:
        axes.set_xlabel("Answers that pass")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    names = [f"{leaderboard.rank_label(results, s)}. {_tagged(results, s.model)}" for s in standings]
    axes.set_yticklabels(names)
    for row, standing in enumerate(standings):
        colour, figures = _BLUE if standing.model in shortlist else _GREY, scale.score(standing.score).text
        if standing.low is not None and standing.high is not None:
            axes.plot(
                [scale.value(standing.low), scale.value(standing.high)],
                [row, row],
                color=colour,
                linewidth=2.5,
                alpha=0.55,
            )
        if standing.model in shortlist and standing.chance_best is not None:
            figures += f"   {verdict.chance(standing.chance_best)}"
        axes.plot(scale.value(standing.score), row, "o", color=colour)
        axes.text(1.02, row, figures, transform=axes.get_yaxis_transform(), va="center")
    note = f"{verdict.headline(results)} Lines are 95% intervals."
    if shortlist:
        note += " The shortlist is blue, with each one's chance of being the best."
    if results.ranking.questions == 1:
        note += " One question: this ranks these answers."
    return Chart(title, note, axes)


def quality_against_cost(results: Results) -> Chart:
    """Draws the page's plot, in the page's own coordinates."""
    title, plot = "Quality against cost", tradeoff.against_cost(results)
    if isinstance(plot, str):
        return Chart(title, verdict.headline(results), plot)
    axes = _axes(tradeoff.WIDTH / 72, tradeoff.HEIGHT / 72)  # A unit is then a point, as in a marker's size.
    axes.set_xticks(list(plot.x_ticks), list(plot.x_ticks.values()))
    axes.set_yticks(list(plot.y_ticks), list(plot.y_ticks.values()))
    axes.set(xlim=(0, tradeoff.WIDTH), ylim=(tradeoff.HEIGHT, 0), xlabel=plot.measure)
    axes.set_ylabel(leaderboard.score_header(results))
    axes.grid()
    axes.plot([x for x, _ in plot.frontier], [y for _, y in plot.frontier], "--", color=_ORANGE, linewidth=1)
    for mark in plot.marks:
        colour = _BLUE if mark.shortlisted else _MUTED
        name = f"{mark.number}. {_tagged(results, mark.standing.model)}"
        axes.plot([mark.x] * len(mark.interval), mark.interval, color=_BLUE, linewidth=2.5, alpha=0.35)
        axes.plot(
            mark.x, mark.y, "o", color=colour, markersize=2 * tradeoff.RADIUS, label=name, clip_on=False
        )
        axes.text(mark.x, mark.y, str(mark.number), ha="center", va="center_baseline", c="white", size=7.5)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), markerscale=0.5)
    unknown = f" No cost is known for {listed(plot.unknown)}." if plot.unknown else ""
    return Chart(title, f"{verdict.headline(results)} {tradeoff.LEGEND}{unknown}", axes)


def _heat_map(results: Results) -> Chart:
    title = "Who gave which grade"
    note = "Rows are authors, best first; columns are graders. Darker is better."
    authors, graders = leaderboard.board_order(results), leaderboard.grader_order(results)
    cells = {(authors.index(a), graders.index(g)): cell for (a, g), cell in results.matrix.items()}
    points = np.full((len(authors), len(graders)), np.nan)
    for place, cell in cells.items():
        points[place] = cell.points
    if np.isnan(points).all():
        return Chart(title, note, "No grades were given.")
    # The lowest 5% share one shade, or a few Fs would push all other cells into one.
    high = np.nanmax(points)
    low = min(np.nanquantile(points, 0.05), high - 1)
    is_lettered = len(graders) <= _MOST_LETTERED
    width = max(0.42 * len(graders), min(5, 0.9 * len(graders))) if is_lettered else 0.17 * len(graders)
    axes = _rows([leaderboard.flagged(results, author) for author in authors], width=width)
    axes.grid(False)
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(graders)), list(map(_label, graders)), **_SLANTED)
    shades = np.clip((points - low) / (high - low), 0, 1)
    axes.pcolormesh(range(len(graders)), range(len(authors)), shades, cmap="Blues", clim=(-0.1, 1.15), ec="w")
    for (row, column), cell in cells.items() if is_lettered else ():
        ink = "white" if shades[row, column] > 0.65 else "black"
        letter = cell.letter or MISSING
        axes.text(column, row, letter, ha="center", va="center", color=ink, size=8, in_layout=False)
    return Chart(title, note, axes)


def _bars(values: Mapping[str, float], everyone: Sequence[str], measure: str, pattern: str) -> Axes | str:
    """Draws a bar for each value. Anyone without one comes last, marked as unknown."""
    if not values:
        return "The data holds none of these figures."
    names = list(dict.fromkeys([*values, *everyone]))
    axes = _rows(names, measure)
    _add_bars(axes, [values.get(name) for name in names], pattern)
    return axes


def _add_bars(axes: Axes, values: Sequence[float | None], pattern: str, left: float = 0) -> None:
    bars = axes.barh(range(len(values)), [value or 0 for value in values], height=0.66, left=left)
    axes.bar_label(bars, [UNKNOWN if v is None else format(v, pattern) for v in values], padding=4)
    axes.use_sticky_edges = min(value or 0 for value in values) >= 0
    axes.set_xmargin(0.12)


def _answer_time(results: Results) -> Chart:
    plot = _bars(results.timing.answer, results.samples.authors, "Seconds", ",.2f")
    return Chart("Time to write an answer", "Fastest first.", plot)


def _grading_time(results: Results) -> Chart:
    plot = _bars(results.timing.grading, results.samples.graders, "Seconds", ",.2f")
    return Chart("Average time to grade an answer", "Fastest first.", plot)


def _grading_bias(results: Results) -> Chart:
    offsets = {name: bias.median_bias for name, bias in results.scoring.medians.bias.items()}
    plot = _bars(offsets, results.samples.graders, "← stricter     grade points     more lenient →", "+z.2f")
    if isinstance(plot, Axes):
        reach = 1.25 * max(0.3, *map(abs, offsets.values()))
        plot.set_xlim(-reach, reach)
    return Chart("Grading bias", "Each grader's median less the median of all grades.", plot)


def _quotient(results: Results) -> Chart:
    quotients = results.scoring.quotients
    plot = _bars(
        {leaderboard.flagged(results, name): score.value for name, score in quotients.scores.items()},
        [leaderboard.flagged(results, name) for name in results.samples.authors],
        f"Quotient, out of {quotients.top:g}",
        f".{quotients.decimals}f",
    )
    title = "Mean Boswell Quotient" if results.parts else "Boswell Quotient"
    return Chart(title, f"The {quotients.scheme.name} Quotient.", plot)


def _components(results: Results) -> Chart:
    quotients = results.scoring.quotients
    series = {
        quotients.heading(part): [score.components.get(part.name) for score in quotients.scores.values()]
        for part in quotients.components
    }
    return _columns_of_bars(results, "Components of the Boswell Quotient", series)


def _quotient_by_domain(results: Results) -> Chart:
    names = results.scoring.quotients.scores
    series = {
        part.domains[0].id: [quotient.quotient_of(part.scoring.quotients, name).value for name in names]
        for part in results.parts
    }
    return _columns_of_bars(results, "Boswell Quotient by domain", series)


def _columns_of_bars(results: Results, title: str, series: dict[str, list[float | None]]) -> Chart:
    """Columns of bars stay legible for many models, where grouped bars would not."""
    quotients = results.scoring.quotients
    note = f"Best Quotient first; each column is out of {quotients.top:g}."
    if not quotients.scores:
        return Chart(title, note, "No model has a Quotient.")
    axes = _rows(list(quotients.scores), width=max(7, 1.7 * len(series)))
    *starts, end = (1.35 * quotients.top * column for column in range(len(series) + 1))
    for start, values in zip(starts, series.values(), strict=True):
        _add_bars(axes, values, f".{quotients.decimals}f", start)
    axes.xaxis.tick_top()
    axes.set_xticks(starts, [_label(heading, 24).replace(" (", "\n(") for heading in series], ha="left")
    axes.set_xlim(0, end)
    return Chart(title, note, axes)


def _grade_distribution(results: Results) -> Chart:
    medians = results.scoring.medians
    title, note = "Grades received", "The box spans the middle half; the orange line is the median."
    if not medians.received:
        return Chart(title, note, "No grades were given.")
    names = [
        f"{leaderboard.flagged(results, name)} ({len(got.points)})" for name, got in medians.received.items()
    ]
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
    costs = {key: bill.cost or 0 for key, bill in spending.by_model.items()}
    totals = {name: sum(costs.get((phase, name), 0) for phase in PHASE_NAMES) for _, name in costs}
    doubtful = {name for (_, name), bill in spending.by_model.items() if bill.unknown}
    names = sorted(totals, key=lambda name: (name in doubtful and not totals[name], totals[name]))
    axes, left = _rows(names, "US dollars"), np.zeros(len(names))
    for phase in (phase for phase in PHASE_NAMES if spending.phases[phase].cost):
        lengths = [costs.get((phase, name), 0) for name in names]
        bars = axes.barh(range(len(names)), lengths, height=0.66, left=left, label=PHASE_NAMES[phase])
        left = left + lengths
    labels = {name: dollars(totals[name]) for name in names}
    labels |= {name: f"at least {labels[name]}" if totals[name] else "unknown" for name in doubtful}
    axes.bar_label(bars, list(labels.values()), padding=4)
    axes.set_xlim(0, 1.2 * left.max())
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return Chart(title, note, axes)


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


def _paper_table(source: PaperTable) -> Chart:
    """Each cell keeps its size, so the picture grows with the number of models and stays legible."""
    (_, *headers), rows = source.table.headers, source.table.rows
    is_grid = source.has_footer  # Its columns are models, and its last row and column are their medians.
    axes = _rows([str(row[0]) for row in rows], width=(0.62 if is_grid else 1.2) * len(headers))
    axes.figure.set_dpi(200 if len(rows) <= _MOST_LETTERED else 80)
    axes.grid(False)
    axes.xaxis.tick_top()
    if is_grid:
        axes.set_xticks(range(len(headers)), list(map(_label, headers)), **_SLANTED)
        axes.axhline(len(rows) - 1.5, color="black", linewidth=0.9)
        axes.axvline(len(headers) - 1.5, color="black", linewidth=0.6)
    else:
        axes.set_xticks(range(len(headers)), [textwrap.fill(text, 14) for text in headers], weight="bold")
    axes.set_xlim(-0.5, len(headers) - 0.5)
    axes.spines[["top", "bottom"]].set_color("black")
    for row, (_, *cells) in enumerate(rows):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f5f8" if row % 2 else "none", zorder=0)
        for column, cell in enumerate(cells):
            if isinstance(cell, Marked):
                axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fc=_PALE_BLUE, ec=_BLUE))
            is_median = is_grid and (row == len(rows) - 1 or column == len(cells) - 1)
            weight = "bold" if is_median or isinstance(cell, Marked) else "normal"
            axes.text(column, row, str(cell), ha="center", va="center", weight=weight, in_layout=False)
    return Chart(source.title, source.caption, axes)
