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
from botwell.reports.document import Cell, Number, Table, number, whole
from botwell.reports.sections import costs, leaderboard, provenance, race
from botwell.wording import printable

_MOST_CHARACTERS = 32_767  # Excel's limit for a cell
_WIDEST_COLUMN = 60


def workbook(results: Results, resume: str | None) -> bytes:
    caveats = results.caveats
    notes = [
        *(["Partial result: some planned work is missing."] if caveats.missing else []),
        *caveats.missing,
        *([f"To continue, from this file's folder: {resume}"] if resume else []),
        *caveats.doubts,
        verdict.headline(results),
        *verdict.details(results),
        *(verdict.quotient_notes(results) if results.shows_quotient else []),
        *provenance.sources(results),
        *([*race.departures(results), *race.trade_off(results)] if results.is_race else []),
    ]
    sheets = {
        "Leaderboard": _leaderboard(results),
        "Matrix": _matrix(results),
        "Graders": _graders(results),
        "Reviews": exports.reviews_table(results),
        "Costs": costs.cost_table(results),
    }
    if (contestants := provenance.contestants_table(results)).rows:
        sheets["Contestants"] = contestants
    further = {"Fields": leaderboard.field_table(results), "Conversations": costs.conversation_table(results)}
    sheets |= {name: table for name, table in further.items() if table.rows}
    if results.is_race:
        sheets["Rounds"] = race.rounds_table(results)
    remarks = {"Notes": Table(["Notes"], [[note] for note in notes])}
    book = Workbook(write_only=True)
    is_urgent = caveats.missing or caveats.doubts or results.is_gate
    for name, table in (remarks | sheets if is_urgent else sheets | remarks).items():
        _fill(book.create_sheet(name), table)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _leaderboard(results: Results) -> Table:
    """The leaderboard, with each range as two numbers."""
    board = leaderboard.full_board(results).without("95% interval", "Plausible ranks")
    ranges = {
        s.model: [number(s.low), number(s.high), whole(s.best_rank), whole(s.worst_rank), whole(s.group)]
        for s in results.ranking.standings
    }
    if one := results.alone:
        ranges[one.name] = [number(one.low), number(one.high), *[number(None)] * 3]
    shortlist = leaderboard.shortlist(results)
    rows = [
        [*row[:4], *ranges.get(name, [number(None)] * 5), "yes" if name in shortlist else "no", *row[4:]]
        for name, row in zip(leaderboard.board_order(results), board.rows, strict=True)
    ]
    added = ["Low", "High", "Best rank", "Worst rank", "Group", "Shortlisted"]
    return Table([*board.headers[:4], *added, *board.headers[4:]], rows)


def _matrix(results: Results) -> Table:
    graders = leaderboard.grader_order(results)
    points = {pair: cell.points for pair, cell in results.matrix.items()}
    rows: list[list[Cell]] = [
        [author, *(number(points.get((author, grader))) for grader in graders)]
        for author in leaderboard.board_order(results)
    ]
    return Table(["Author", *graders], rows)


def _graders(results: Results) -> Table:
    rows = []
    for row in results.graders:
        cells: list[Cell] = [row.grader, whole(row.reviews), whole(row.failed), number(row.severity)]
        cells += [number(row.agreement), number(row.scale_used, ".0%")]
        for effect in (row.self_preference, row.vendor_preference, row.length_preference):
            cells += map(number, (effect.value, effect.low, effect.high) if effect else (None, None, None))
        rows.append(cells)
    ends = [
        f"Favours {what}{end}"
        for what in ("itself", "its vendor", "length")
        for end in ("", ", low", ", high")
    ]
    return Table(["Grader", "Reviews", "Failed", "Leniency", "Agreement", "Scale used", *ends], rows)


def _fill(sheet: Any, table: Table) -> None:
    sheet.freeze_panes = "B2"
    most = _WIDEST_COLUMN if table.headers[1:] else 3 * _WIDEST_COLUMN
    for column, cells in enumerate(zip(table.headers, *table.rows[:100], strict=True), 1):
        widest = max(len(str(cell)) for cell in cells) + 3
        sheet.column_dimensions[get_column_letter(column)].width = min(widest, most)
    headers = [_cell(sheet, header) for header in table.headers]
    for header in headers:
        header.font = Font(bold=True)
    sheet.append(headers)
    for row in table.rows:
        sheet.append([_cell(sheet, cell) for cell in row])


def _cell(sheet: Any, content: Cell) -> Any:
    if isinstance(content, Number):
        cell = WriteOnlyCell(sheet, content.value)
        if isinstance(content.value, float):
            cell.number_format = "$0.0000" if "$" in content.text else "0%" if "%" in content.text else "0.00"
        return cell
    text = printable(content).replace("\ufffe", "").replace("\uffff", "")[:_MOST_CHARACTERS]
    cell = WriteOnlyCell(sheet, text or None)
    if text:
        cell.data_type = "s"
    if escape(text) != text:
        cell.quotePrefix = True  # so that it stays text when someone edits it, too
    return cell
