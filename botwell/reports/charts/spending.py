"""Charts of money and time."""

from matplotlib.patches import Wedge

from botwell.analysis.results import Results
from botwell.reports.charts import look
from botwell.reports.charts.canvas import LINE, Canvas, Chart, saying
from botwell.reports.charts.rows import Rows, bars
from botwell.reports.sections.costs import PHASE_NAMES, STEP_NAMES, Steps
from botwell.wording import dollars

_RADIUS = 1.4  # inches


def answer_time(results: Results) -> Chart:
    canvas = bars(results.timing.answer, results.samples.authors, "Seconds", ",.2f")
    return Chart("Time to write an answer", "Fastest first.", canvas)


def grading_time(results: Results) -> Chart:
    canvas = bars(results.timing.grading, results.samples.graders, "Seconds", ",.2f")
    return Chart("Average time to grade an answer", "Fastest first.", canvas)


def cost_breakdown(results: Results) -> Chart:
    spending, title = results.spending, "Cost by model"
    basis = {"flat": " The original tool's flat rate: not real costs.", "billed": ""}
    note = "Cheapest first." + basis.get(spending.total.basis, " Some costs are estimates, or unknown.")
    if not spending.total.cost:
        why = "Nothing was billed." if spending.total.basis == "billed" else "Costs are unknown."
        return Chart(title, note, saying(why))
    costs = {key: part.cost for key, part in spending.by_model.items() if part.cost}
    known = {name: sum(costs.get((phase, name), 0) for phase in PHASE_NAMES) for _, name in spending.by_model}
    doubtful = {name for (_, name), part in spending.by_model.items() if part.unknown}
    names = sorted(known, key=lambda name: (name in doubtful and not known[name], known[name]))
    rows = Rows(names, 0, 1.2 * max(known.values()))
    rows.axis("US dollars")
    colours = dict(zip(PHASE_NAMES, look.SERIES, strict=False))
    left = 0.0
    for phase in (phase for phase in PHASE_NAMES if spending.phases[phase].cost):
        rows.key(left, -LINE, colours[phase], PHASE_NAMES[phase])
        left += 0.55 + 0.07 * len(PHASE_NAMES[phase])
    for row, name in enumerate(names):
        start = 0.0
        for phase in (phase for phase in PHASE_NAMES if (phase, name) in costs):
            rows.bar(row, start, costs[phase, name], colours[phase])
            start += costs[phase, name]
        at_least = f"at least {dollars(start)}" if start else "unknown"
        rows.value(row, start, at_least if name in doubtful else dollars(start))
    return Chart(title, note, rows)


def time_breakdown(steps: Steps) -> Chart:
    title = "Where the time went"
    note = "Wall-clock time. Where phases overlap, it counts as answering."
    known = {STEP_NAMES[name]: seconds for name, seconds in steps.items() if seconds is not None}
    if len(known) < len(steps):
        return Chart(title, note, saying("The source holds no timings."))
    canvas, total, angle = Canvas(2 * _RADIUS, 2 * _RADIUS), sum(known.values()), -90.0
    for place, (name, seconds) in enumerate(known.items()):
        colour, sweep = look.SERIES[place], 360 * seconds / total
        if sweep:
            canvas.add(Wedge((_RADIUS, _RADIUS), _RADIUS, angle, angle + sweep, fc=colour, ec="white"))
        angle += sweep
        text = f"{name}: {seconds:,.1f} s ({seconds / total:.1%})"
        canvas.key(canvas.width + 0.4, _RADIUS + 0.25 * (place - 1.5), colour, text)
    return Chart(title, note, canvas)
