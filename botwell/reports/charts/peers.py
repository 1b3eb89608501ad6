"""Charts of the peer score: the leaderboard, the heat map, and quality against cost."""

from botwell.analysis.results import Results
from botwell.reports import verdict
from botwell.reports.charts import look, tradeoff
from botwell.reports.charts.canvas import LINE, Canvas, Chart, label, saying
from botwell.reports.charts.rows import Rows
from botwell.reports.sections import tables
from botwell.wording import listed

_MOST_LETTERED = 40  # beyond this many graders, letters in the cells are too small to read
_GAP = 0.012  # inches between cells
_PIXEL = 0.015  # inches to one of the page's pixels


def leaderboard(results: Results) -> Chart:
    ranking, title = results.ranking, "Peer score"
    if not ranking.standings:
        said = verdict.headline(results) if results.alone else "These models cannot be ranked by peer score."
        return Chart(title, "", saying(said))
    shortlist = tables.shortlist(results)
    ends = [end for s in ranking.standings for end in (s.low, s.score, s.high) if end is not None]
    names = [
        f"{tables.rank_label(results, s)}. {tables.flagged(results, s.model)}" for s in ranking.standings
    ]
    rows = Rows(names, *look.padded(ends))
    rows.axis("Grade points (A is 4.0, B is 3.0)")
    for row, standing in enumerate(ranking.standings):
        colour, y = look.BLUE if standing.model in shortlist else look.GREY, rows.y(row)
        if standing.low is not None and standing.high is not None:
            rows.line([rows.x(standing.low), rows.x(standing.high)], [y, y], colour, 2.5, alpha=0.55)
        rows.mark(rows.x(standing.score), y, colour)
        rows.text(rows.width + 0.15, y, f"{standing.score:.2f}", outside=True)
        if standing.model in shortlist and standing.chance_best is not None:
            rows.text(rows.width + 0.65, y, verdict.chance(standing.chance_best), color=colour, outside=True)
    note = "Lines are 95% intervals."
    if shortlist:
        note += " The shortlist is blue, with each one's chance of being the best."
    if ranking.questions == 1:
        note += " One question: this ranks these answers."
    return Chart(title, note, rows)


def heat_map(results: Results) -> Chart:
    title = "Who gave which grade"
    note = "Rows are authors, best first; columns are graders. Darker is better."
    if not results.matrix:
        return Chart(title, note, saying("No grades were given."))
    authors, graders = tables.board_order(results), tables.grader_order(results)
    is_lettered = len(graders) <= _MOST_LETTERED
    width = max(0.42, min(0.9, 5 / len(graders))) if is_lettered else 0.17
    height = min(width, 0.34)
    canvas = Canvas(width * len(graders), height * len(authors))
    ends = look.shade_range(cell.points for cell in results.matrix.values())
    for column, grader in enumerate(graders):
        canvas.slanted(width * (column + 0.5), label(grader))
    for row, author in enumerate(authors):
        middle = height * (row + 0.5)
        canvas.text(-0.1, middle, label(tables.flagged(results, author)), ha="right", outside=True)
        for column, cell in enumerate(results.matrix.get((author, grader)) for grader in graders):
            shade = -1
            if cell and cell.points is not None:
                shade = look.shade(cell.points, *ends)
                canvas.box(width * column, height * row, width - _GAP, height - _GAP, look.SHADES[shade])
            if cell and is_lettered:
                ink, letter = "white" if shade >= look.DARK_SHADE else look.INK, cell.letter or tables.MISSING
                canvas.text(width * (column + 0.5), middle, letter, ha="center", color=ink, size=8)
    return Chart(title, note, canvas)


def quality_against_cost(results: Results) -> Chart:
    title, plot = "Quality against cost", tradeoff.against_cost(results)
    if isinstance(plot, str):
        return Chart(title, "", saying(plot))
    canvas = Canvas(tradeoff.WIDTH * _PIXEL, tradeoff.HEIGHT * _PIXEL)
    canvas.x_axis({x * _PIXEL: text for x, text in plot.x_ticks.items()}, plot.measure)
    for y, text in plot.y_ticks.items():
        canvas.line([0, canvas.width], [y * _PIXEL] * 2, look.RULE, 0.8)
        canvas.text(-0.08, y * _PIXEL, text, ha="right", color=look.MUTED)
    canvas.text(-0.65, canvas.height / 2, "Peer score", rotation=90, va="center", outside=True)
    xs, ys = [x * _PIXEL for x, _ in plot.frontier], [y * _PIXEL for _, y in plot.frontier]
    canvas.line(xs, ys, look.ORANGE, 1, linestyle="--")
    for mark in (mark for mark in plot.marks if mark.interval):
        canvas.line([mark.x * _PIXEL] * 2, [y * _PIXEL for y in mark.interval], look.BLUE, 2.5, alpha=0.35)
    for row, mark in enumerate(plot.marks):
        colour, x, y = look.BLUE if mark.shortlisted else look.MUTED, mark.x * _PIXEL, mark.y * _PIXEL
        canvas.mark(x, y, colour, size=72 * 2 * tradeoff.RADIUS * _PIXEL)
        canvas.text(x, y, str(mark.number), ha="center", color="white", size=7.5, weight="bold")
        name = f"{mark.number}. {label(mark.standing.model)}"
        canvas.text(canvas.width + 0.3, LINE * (row + 0.5), name, color=colour, outside=True)
    unknown = f" No cost is known for {listed(plot.unknown)}." if plot.unknown else ""
    return Chart(title, tradeoff.LEGEND + unknown, canvas)
