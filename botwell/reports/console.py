"""What a command prints when it has finished."""

from pathlib import Path

from botwell.analysis.results import Results
from botwell.grading.letters import parse_letter
from botwell.record import Run
from botwell.reports import costs, grader_tables, sections, tables, verdict
from botwell.reports.document import Block, Bullets, Cell, Field, Heading, Table
from botwell.reports.formats import plain_text

_SHORT_HEADERS = {
    "Boswell Quotient": "Quotient",
    tables.COST_HEADER: "$/1,000",
    "Latency (s)": "Seconds",
}


def summary(results: Results, folder: Path, page: Path) -> str:
    board = tables.leaderboard(results).without(
        "Grade", "Plausible ranks", *(["Questions"] if results.ranking.questions < 2 else [])
    )
    blocks: list[Block] = [
        Heading(f"RANKING: {verdict.title(results)}"),
        " ".join([verdict.headline(results), *verdict.advice(results)]),
        Table([_SHORT_HEADERS.get(header, header) for header in board.headers], board.rows),
        Bullets([*verdict.limits(results), verdict.difference(results), *verdict.quotient_notes(results)]),
        *sections.subjects(results),
    ]
    if results.audit:
        blocks += [Heading("AUDIT: damaged answers caught"), grader_tables.audit_table(results)]
    blocks += [Heading("COST SUMMARY"), Bullets(costs.cost_summary(results))]
    blocks += [
        Heading("WHAT IS MISSING"),
        *([] if results.caveats.missing else ["Nothing."]),
        *verdict.banner(results),
    ]
    return plain_text([*blocks, Field("Report", str(page)), Field("Results", str(folder))])


def reread_changes(run: Run) -> Table:
    rows: list[list[Cell]] = [
        [
            call.key.question,
            call.key.author,
            call.key.model,
            call.stored.letter or tables.MISSING,
            call.letter or tables.MISSING,
        ]
        for call in run.calls
        if call.stored and call.key.kind == "review" and parse_letter(call.stored.letter or "") != call.letter
    ]
    return Table(["question", "author", "grader", "stored", "reread"], rows)
