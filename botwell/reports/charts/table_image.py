"""A table as a picture fit for a paper."""

import textwrap

from botwell.reports.charts import look
from botwell.reports.charts.canvas import Canvas, Chart, label
from botwell.reports.classic.paper_tables import PaperTable
from botwell.reports.document import Marked

_ROW = 0.29  # inches, as are all positions here
_CHARACTER = 0.078
_MOST_SHARP_ROWS = 40


def table_image(source: PaperTable) -> Chart:
    table = source.table
    is_grid = source.has_footer  # its columns are models, whose names are set at a slant
    names = [label(str(row[0])) for row in table.rows]
    first = _CHARACTER * max(map(len, names), default=5) + 0.2
    width = 0.62 if is_grid else 1.2
    canvas = Canvas(
        first + width * (len(table.headers) - 1),
        _ROW * max(1, len(names)),
        dpi=200 if len(names) <= _MOST_SHARP_ROWS else 80,
    )
    for column, header in enumerate(map(label, table.headers[1:])):
        middle = first + width * (column + 0.5)
        if is_grid:
            canvas.slanted(middle, header)
        else:
            wrapped = textwrap.fill(header, 14)
            canvas.text(middle, -0.08, wrapped, ha="center", va="bottom", weight="bold", size=9, outside=True)
    for index, (name, row) in enumerate(zip(names, table.rows, strict=True)):
        top = _ROW * index
        is_footer = is_grid and index == len(names) - 1
        if index % 2 and not is_footer:
            canvas.box(0, top, canvas.width, _ROW, "#f3f5f8")
        canvas.text(0.05, top + _ROW / 2, name, weight="bold" if is_footer else "normal")
        for column, cell in enumerate(row[1:]):
            left = first + width * column
            if isinstance(cell, Marked):
                canvas.box(left, top + 0.01, width, _ROW - 0.02, look.SHADES[2], look.BLUE)
            is_summary = is_grid and (is_footer or column == len(row) - 2)
            weight = "bold" if is_summary or isinstance(cell, Marked) else "normal"
            canvas.text(left + width / 2, top + _ROW / 2, str(cell), ha="center", weight=weight, size=9)
    for y in (0, canvas.height):
        canvas.line([0, canvas.width], [y, y], look.INK, 0.9)
    if is_grid:
        canvas.line([0, canvas.width], [canvas.height - _ROW] * 2, look.INK, 0.9)
        canvas.line([canvas.width - width] * 2, [0, canvas.height], look.INK, 0.6)
    return Chart(source.title, source.caption, canvas)
