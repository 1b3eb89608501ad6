"""Charts of the peer score: the leaderboard, the heat map, and quality against cost."""

from pathlib import Path

from matplotlib.colors import ListedColormap
from matplotlib.ticker import FuncFormatter, NullFormatter

from botwell.analysis.results import Results
from botwell.reports import look, tables, tradeoff
from botwell.reports.charts.canvas import canvas, labels, name_rows, rows_size, say_nothing_known

_MOST_LETTERED = 40  # beyond this many graders, letters in the cells are too small to read


def leaderboard(results: Results, path: Path) -> None:
    ranking = results.ranking
    note = "Lines are 95% intervals. Blue models could be the best."
    note += " One question: this ranks these essays." if ranking.questions == 1 else ""
    with canvas(path, results, "Peer score", note, rows_size(len(ranking.standings))) as axes:
        if not ranking.standings:
            return say_nothing_known(axes, "These models cannot be ranked by peer score.")
        for row, standing in enumerate(ranking.standings):
            colour = look.BLUE if standing.model in ranking.contenders else look.GREY
            if standing.low is not None and standing.high is not None:
                axes.plot([standing.low, standing.high], [row, row], color=colour, linewidth=2.5, alpha=0.55)
            axes.plot(standing.score, row, "o", color=colour, markersize=7)
            axes.text(1.02, row, f"{standing.score:.2f}", va="center", transform=axes.get_yaxis_transform())
        names = [
            f"{tables.rank_label(results, s)}. {tables.flagged(results, s.model)}" for s in ranking.standings
        ]
        return name_rows(axes, names, "Grade points (A is 4.0, B is 3.0)")


def heat_map(results: Results, path: Path) -> None:
    authors, graders = tables.board_order(results), tables.grader_order(results)
    side = min(0.6, max(0.42, 5 / max(1, len(graders)))) if len(graders) <= _MOST_LETTERED else 0.17
    size = (max(2.5, side * len(graders)), max(1.2, min(side, 0.34) * len(authors)))
    note = "Rows are authors, best first; columns are graders. Darker is better."
    with canvas(path, results, "Who gave which grade", note, size) as axes:
        if not results.matrix:
            return say_nothing_known(axes, "No grades were given.")
        ends = look.shade_range(cell.points for cell in results.matrix.values())
        shades = [[float("nan")] * len(graders) for _ in authors]
        for row, author in enumerate(authors):
            for column, grader in enumerate(graders):
                cell = results.matrix.get((author, grader))
                if cell and cell.points is not None:
                    shades[row][column] = look.shade(cell.points, *ends)
                if cell and len(graders) <= _MOST_LETTERED:
                    colour = "white" if shades[row][column] >= look.DARK_SHADE else look.INK
                    text = cell.letter or tables.MISSING
                    axes.text(
                        column + 0.5,
                        row + 0.5,
                        text,
                        ha="center",
                        va="center",
                        color=colour,
                        size=8,
                        in_layout=False,
                    )
        palette = ListedColormap(look.SHADES)
        axes.pcolormesh(
            shades, cmap=palette, vmin=-0.5, vmax=len(look.SHADES) - 0.5, edgecolors="white", linewidth=1
        )
        axes.set_yticks(
            [row + 0.5 for row in range(len(authors))], labels([tables.flagged(results, a) for a in authors])
        )
        axes.xaxis.tick_top()
        axes.set_xticks([column + 0.5 for column in range(len(graders))], labels(graders), color=look.INK)
        for name in axes.get_xticklabels():
            name.set(rotation=50, ha="left", rotation_mode="anchor")
        axes.tick_params(length=0)
        axes.invert_yaxis()
        axes.spines[:].set_visible(False)
        return None


def quality_against_cost(results: Results, path: Path) -> None:
    plot = tradeoff.against_cost(results)
    note = "Orange squares: no other model is both better and cheaper."
    with canvas(
        path, results, plot.title, note, (6, max(4, 0.2 * len(plot.points)) if plot.points else 1.2)
    ) as axes:
        if not plot.points:
            return say_nothing_known(axes, plot.why_empty)
        frontier = sorted((point.burden, point.score) for point in plot.points if point.unbeaten)
        axes.step(*zip(*frontier, strict=True), where="post", color=look.ORANGE, linewidth=1, linestyle="--")
        for place, point in reversed(list(enumerate(plot.points))):
            colour, marker = (look.ORANGE, "s") if point.unbeaten else (look.BLUE, "o")
            axes.plot(
                point.burden,
                point.score,
                marker,
                color=colour,
                markersize=14,
                markeredgecolor="white",
                zorder=3 + 1 / (place + 2),
            )
            ink = look.INK if point.unbeaten else "white"
            axes.text(
                point.burden,
                point.score,
                str(point.rank),
                ha="center",
                va="center_baseline",
                color=ink,
                size=7.5,
                zorder=3 + 1 / (place + 2),
            )
            key = f"{point.rank}. {labels([point.model])[0]}"
            weight = "bold" if point.unbeaten else "normal"
            axes.annotate(
                key, (1, 1), (14, -14 * place), "axes fraction", "offset points", va="top", weight=weight
            )
        if plot.is_logarithmic:
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set_xlim(*plot.ends)
        axes.set_xticks(plot.ticks)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: plot.show(value)))
        axes.margins(y=0.08)
        axes.set(xlabel=plot.measure, ylabel="Peer score")
        axes.grid()
        return None
