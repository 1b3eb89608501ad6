"""The Excel workbook: real numbers, frozen headers, and text that is never a formula."""

import io
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from botwell.analysis.results import Results
from botwell.datasets.tables import escape
from botwell.reports import exports, verdict
from botwell.reports.document import Cell, Number, Place, Table
from botwell.reports.sections import costs, graders, leaderboard, provenance, race
from botwell.wording import printable

_MOST_CHARACTERS = 32_767  # Excel allows no more in a cell.
_WIDEST_COLUMN = 60


def workbook(results: Results, resume: str | None) -> bytes:
    sheets = {
        "Leaderboard": leaderboard.figures(results).table(Place.WORKBOOK),
        "Matrix": results.has_graders and graders.points_table(results),
        "Graders": results.has_graders and graders.table(results, Place.WORKBOOK),
        "Reviews": exports.reviews_table(results),
        "Costs": costs.cost_table(results),
        "Contestants": provenance.contestants_table(results),
        "Fields": leaderboard.field_table(results),
        "Conversations": costs.conversation_figures(results).table(Place.WORKBOOK),
        "Rounds": results.is_race and race.rounds_table(results),
    }
    notes = {"Notes": Table(["Notes"], [[note] for note in _notes(results, resume)])}
    # The notes open the workbook wherever its scores would mislead without them.
    is_urgent = results.caveats.missing or results.caveats.doubts or results.gate
    book, file = Workbook(write_only=True), io.BytesIO()
    for name, table in (notes | sheets if is_urgent else sheets | notes).items():
        if isinstance(table, Table) and table.rows:
            _fill(book.create_sheet(name), table)
    book.save(file)
    return file.getvalue()


def _notes(results: Results, resume: str | None) -> list[str]:
    caveats = results.caveats
    return [
        *(["Partial result: some planned work is missing."] if caveats.missing else []),
        *caveats.missing,
        *([f"To continue, from this file's folder: {resume}"] if resume else []),
        *caveats.doubts,
        verdict.headline(results),
        *verdict.details(results),
        leaderboard.figures(results).legend(Place.WORKBOOK),
        *(verdict.quotient_notes(results) if results.shows_quotient else []),
        *provenance.sources(results),
        *([*race.departures(results), *race.trade_off(results)] if results.is_race else []),
    ]


def _fill(sheet: Any, table: Table) -> None:
    sheet.freeze_panes = "B2"
    most = _WIDEST_COLUMN if table.headers[1:] else 3 * _WIDEST_COLUMN
    for column, cells in enumerate(zip(table.headers, *table.rows[:100], strict=True), 1):
        widest = max(len(str(cell)) for cell in cells) + 3
        sheet.column_dimensions[get_column_letter(column)].width = min(widest, most)
    headers = [_cell(sheet, header or " ") for header in table.headers]
    for header in headers:
        header.font = Font(bold=True)
    sheet.append(headers)
    for row in table.rows:
        sheet.append([_cell(sheet, cell) for cell in row])


def _number_format(shown: str) -> str:
    if "$" in shown:
        return "$0.0000"
    return "0%" if "%" in shown else "0.00"


def _cell(sheet: Any, content: Cell) -> Any:
    if isinstance(content, Number):
        cell = WriteOnlyCell(sheet, content.value)
        if isinstance(content.value, float):
            cell.number_format = _number_format(content.text)
        return cell
    if not content:
        return None
    text = printable(str(content)).replace("\ufffe", "").replace("\uffff", "")[:_MOST_CHARACTERS]
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    if escape(text) != text:
        cell.quotePrefix = True  # It then stays text when someone edits it, too.
    return cell
