"""Charts of grades, bias, time, cost and the Quotient."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes

from botwell.analysis.results import Results
from botwell.analysis.spending import bill
from botwell.grading import letters
from botwell.record.prices import dollars
from botwell.reports import look, tables
from botwell.reports.charts.canvas import (
    canvas,
    labels,
    legend_above,
    name_rows,
    rows_size,
    say_nothing_known,
)
from botwell.reports.costs import PHASE_NAMES, STEP_NAMES, Steps
from botwell.reports.document import UNKNOWN


def _bars(
    axes: Axes, values: Mapping[str, float], everyone: Sequence[str], measure: str, pattern: str
) -> None:
    """Those without a value come last, and say so."""
    if not values:
        return say_nothing_known(axes, "The data holds none of these figures.")
    colours = [look.BLUE if value >= 0 else look.ORANGE for value in values.values()]
    bars = axes.barh(range(len(values)), list(values.values()), height=0.66, color=colours)
    axes.bar_label(bars, [format(value, pattern) for value in values.values()], padding=4)
    lacking = [name for name in everyone if name not in values]
    for row in range(len(values), len(values) + len(lacking)):
        axes.annotate(UNKNOWN, (0, row), (4, 0), textcoords="offset points", va="center", color=look.MUTED)
    axes.margins(x=0.1)
    return name_rows(axes, [*values, *lacking], measure)


def grading_bias(results: Results, path: Path) -> None:
    offsets = {name: bias.median_bias for name, bias in results.scoring.medians.bias.items()}
    note = "Each grader's median less the median of all grades."
    with canvas(path, results, "Grading bias", note, rows_size(len(results.work.graders))) as axes:
        _bars(
            axes, offsets, results.work.graders, "← stricter      grade points      more lenient →", "+z.2f"
        )
        if offsets:
            reach = 1.25 * max(0.3, *map(abs, offsets.values()))
            axes.set_xlim(-reach, reach)
            axes.axvline(0, color=look.MUTED, linewidth=0.8)


def grade_distribution(results: Results, path: Path) -> None:
    received = results.scoring.medians.received
    note = "The box spans the middle half; the orange line is the median."
    with canvas(path, results, "Grades received", note, rows_size(len(received))) as axes:
        if not received:
            return say_nothing_known(axes, "No grades were given.")
        axes.boxplot(
            [got.points for got in received.values()],
            positions=range(len(received)),
            orientation="horizontal",
            widths=0.6,
            patch_artist=True,
            boxprops={"facecolor": look.SHADES[2], "edgecolor": look.BLUE},
            medianprops={"color": look.ORANGE, "linewidth": 2.5},
            whiskerprops={"color": look.BLUE},
            capprops={"color": look.BLUE},
            flierprops={"markersize": 3.5, "markeredgecolor": look.MUTED},
        )
        lowest = min(min(got.points) for got in received.values())
        marks = {letter: letters.points(letter, results.scoring.medians.step) for letter in letters.LETTERS}
        marks = {letter: points for letter, points in marks.items() if points > lowest - 0.5}
        axes.set_xticks(list(marks.values()), list(marks))
        axes.set_xlim(min(marks.values()) - 0.1, results.scoring.medians.top + 0.1)
        return name_rows(
            axes,
            [f"{tables.flagged(results, m)} ({len(g.points)})" for m, g in received.items()],
            "Grade (number of grades in brackets)",
        )


def essay_generation_time(results: Results, path: Path) -> None:
    authors = results.work.authors
    with canvas(path, results, "Time to write an essay", "Fastest first.", rows_size(len(authors))) as axes:
        _bars(axes, results.timing.answer, authors, "Seconds", ",.2f")


def average_grading_time(results: Results, path: Path) -> None:
    graders = results.work.graders
    with canvas(
        path, results, "Average time to grade an essay", "Fastest first.", rows_size(len(graders))
    ) as axes:
        _bars(axes, results.timing.grading, graders, "Seconds", ",.2f")


def cost_breakdown(results: Results, path: Path) -> None:
    spending = results.spending
    bills = {
        model: [spending.by_model.get((phase, model)) or bill([]) for phase in PHASE_NAMES]
        for _, model in spending.by_model
    }
    known = {model: sum(part.cost or 0 for part in parts) for model, parts in bills.items()}
    doubtful = {model for model, parts in bills.items() if any(part.unknown for part in parts)}
    models = sorted(bills, key=lambda model: (model in doubtful and not known[model], known[model]))
    basis = {"flat": " The original tool's flat rate: not real costs.", "billed": ""}
    note = "Cheapest first." + basis.get(spending.total.basis, " Some costs are estimates, or unknown.")
    with canvas(path, results, "Cost by model", note, rows_size(len(models))) as axes:
        if not spending.total.cost:
            return say_nothing_known(
                axes, "Nothing was billed." if spending.total.basis == "billed" else "Costs are unknown."
            )
        left = [0.0] * len(models)
        for index, phase in enumerate(PHASE_NAMES.values()):
            widths = [bills[model][index].cost or 0.0 for model in models]
            if any(widths):
                bars = axes.barh(
                    range(len(models)), widths, 0.66, left, color=look.SERIES[index], label=phase
                )
                left = [start + width for start, width in zip(left, widths, strict=True)]
        totals = [
            dollars(known[m])
            if m not in doubtful
            else f"at least {dollars(known[m])}"
            if known[m]
            else "unknown"
            for m in models
        ]
        axes.bar_label(bars, totals, padding=4)
        axes.set_xlim(0, max(left) * 1.2)
        legend_above(axes, 3)
        return name_rows(axes, models, "US dollars")


def time_breakdown(results: Results, steps: Steps, path: Path) -> None:
    known = {STEP_NAMES[name]: seconds for name, seconds in steps.items() if seconds is not None}
    note = "Wall-clock time. Where phases overlap, it counts as essay generation."
    with canvas(path, results, "Where the time went", note, (3.4, 3.4)) as axes:
        if len(known) < len(steps):
            return say_nothing_known(axes, "The source holds no timings.")
        total = sum(known.values())
        wedges = axes.pie(
            list(known.values()),
            colors=look.SERIES,
            startangle=90,
            counterclock=False,
            wedgeprops={"edgecolor": "white"},
        )[0]
        names = [f"{name}: {seconds:,.1f} s ({seconds / total:.1%})" for name, seconds in known.items()]
        axes.legend(wedges, names, loc="center left", bbox_to_anchor=(1, 0.5))
        return None


def boswell_quotient(results: Results, path: Path) -> None:
    quotients = results.scoring.quotients
    values = {tables.flagged(results, model): score.value for model, score in quotients.scores.items()}
    everyone = [tables.flagged(results, model) for model in results.work.authors]
    title = "Mean Boswell Quotient" if results.scoring.across else "Boswell Quotient"
    with canvas(
        path, results, title, f"The {quotients.scheme.name} Quotient.", rows_size(len(everyone))
    ) as axes:
        _bars(axes, values, everyone, f"Quotient, out of {quotients.top:g}", f".{quotients.decimals}f")
        if values:
            axes.set_xlim(0, quotients.top * 1.08)


def quotient_components(results: Results, path: Path) -> None:
    quotients = results.scoring.quotients
    series = {
        quotients.heading(each): {
            model: score.components[each.name]
            for model, score in quotients.scores.items()
            if each.name in score.components
        }
        for each in quotients.components
    }
    _panels(results, path, "Components of the Boswell Quotient", series)


def domain_comparison(results: Results, path: Path) -> None:
    series = {
        part.work.domains[0].id: {
            model: score.value for model, score in part.scoring.quotients.scores.items()
        }
        for part in results.parts
    }
    _panels(results, path, "Boswell Quotient by domain", series)


def _panels(results: Results, path: Path, title: str, series: dict[str, dict[str, float]]) -> None:
    """Columns of bars side by side, which stay legible where grouped bars would not."""
    quotients = results.scoring.quotients
    models = list(quotients.scores)
    size = (max(7, 1.7 * len(series)), rows_size(len(models))[1])
    with canvas(
        path, results, title, f"Best Quotient first; each column is out of {quotients.top:g}.", size
    ) as axes:
        if not models:
            return say_nothing_known(axes, "No model has a Quotient.")
        pitch = quotients.top * 1.35
        for column, values in enumerate(series.values()):
            widths = [values.get(model, 0.0) for model in models]
            colour = look.SERIES[column % len(look.SERIES)]
            bars = axes.barh(range(len(models)), widths, 0.66, column * pitch, color=colour)
            texts = [
                f"{values[model]:.{quotients.decimals}f}" if model in values else UNKNOWN for model in models
            ]
            axes.bar_label(bars, texts, padding=3, size=8.5)
        name_rows(axes, models, "")
        names = [look.shorten(name, 24).replace(" (", "\n(") for name in labels(list(series))]
        axes.set_xticks([column * pitch for column in range(len(series))], names, ha="left", color=look.INK)
        axes.xaxis.tick_top()
        axes.tick_params(length=0)
        axes.set_xlim(0, pitch * len(series))
        return None
