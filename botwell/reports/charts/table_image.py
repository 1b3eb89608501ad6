"""A table as a picture fit for a paper."""

import textwrap
from pathlib import Path

from matplotlib.patches import Rectangle

from botwell.analysis.results import Results
from botwell.reports import look
from botwell.reports.charts.canvas import canvas, labels
from botwell.reports.document import Marked
from botwell.reports.paper_tables import PaperTable

_ROW = 0.29  # inches, as are all positions here
_CHARACTER = 0.078
_MOST_SHARP_ROWS = 40


def table_image(results: Results, source: PaperTable, path: Path) -> None:
    table = source.table
    is_grid = source.has_footer  # its columns are models, whose names are set at a slant
    names = labels([str(row[0]) for row in table.rows])
    first = _CHARACTER * max(map(len, names), default=5) + 0.2
    width = 0.62 if is_grid else 1.2
    size = (first + width * (len(table.headers) - 1), _ROW * max(1, len(table.rows)))
    dpi = 200 if len(names) <= _MOST_SHARP_ROWS else 80
    with canvas(path, results, source.title, source.caption, size, dpi) as axes:
        axes.set(xlim=(0, size[0]), ylim=(size[1], 0))
        axes.axis("off")
        for column, header in enumerate(labels(table.headers[1:])):
            middle = first + width * (column + 0.5)
            if is_grid:
                axes.text(middle - 0.05, -0.08, header, rotation=50, rotation_mode="anchor")
            else:
                wrapped = textwrap.fill(header, 14)
                axes.text(middle, -0.08, wrapped, ha="center", va="bottom", weight="bold", size=9)
        for index, (name, row) in enumerate(zip(names, table.rows, strict=True)):
            top = _ROW * index
            is_footer = is_grid and index == len(names) - 1
            if index % 2 and not is_footer:
                axes.axhspan(top, top + _ROW, color="#f3f5f8", linewidth=0)
            axes.text(0.05, top + _ROW / 2, name, va="center", weight="bold" if is_footer else "normal")
            for column, cell in enumerate(row[1:]):
                left = first + width * column
                if isinstance(cell, Marked):
                    axes.add_patch(
                        Rectangle((left, top), width, _ROW, facecolor=look.SHADES[2], edgecolor=look.BLUE)
                    )
                is_summary = is_grid and (is_footer or column == len(row) - 2)
                weight = "bold" if is_summary or isinstance(cell, Marked) else "normal"
                axes.text(
                    left + width / 2,
                    top + _ROW / 2,
                    str(cell),
                    ha="center",
                    va="center",
                    weight=weight,
                    size=9,
                    in_layout=False,
                )
        rules = [0, size[1], *([size[1] - _ROW] if is_grid else [])]
        axes.hlines(rules, 0, size[0], color=look.INK, linewidth=0.9, clip_on=False)
        if is_grid:
            axes.axvline(size[0] - width, color=look.INK, linewidth=0.6)
