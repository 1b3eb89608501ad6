"""What a command prints when it has finished."""

from pathlib import Path

from botwell.analysis.results import Results
from botwell.grading.letters import parse_letter
from botwell.record import Run
from botwell.reports import improvement, verdict
from botwell.reports.document import MISSING, Block, Bullets, Cell, Field, Heading, Place, Table
from botwell.reports.formats import plain_text
from botwell.reports.sections import costs, graders, overview
from botwell.wording import sentence


def summary(results: Results, folder: Path, page: Path) -> str:
    """Returns the text for the terminal. The verdict comes last, since that is what stays on the screen."""
    topic = "RESULT" if results.alone else "RANKING"
    if not results.has_leaderboard:
        topic = "OLD AGAINST NEW"
    blocks: list[Block] = [
        Heading(f"{topic}: {verdict.title(results)}"),
        results.untrusted or "",
        *overview.evidence(results, Place.SCREEN, narrow=True),
    ]
    if results.shows_quotient and results.has_leaderboard and not (results.alone or results.is_race):
        blocks.append(Bullets(verdict.quotient_notes(results)))
    if results.audit:
        blocks += [Heading("AUDIT: damaged answers caught"), graders.audit_table(results)]
    blocks += [
        Heading("COST SUMMARY"),
        " ".join(map(sentence, costs.cost_summary(results))),
        Heading("WHAT IS MISSING"),
        *([] if results.caveats.missing else ["Nothing."]),
        *verdict.banner(results),
        Heading("VERDICT"),
        *verdict.blocks(results),
        *improvement.next_steps(results, folder),
    ]
    places = (plain_text([Field(name, str(path))]) for name, path in (("Report", page), ("Results", folder)))
    return f"{plain_text(blocks)}\n{''.join(places)}"


def reread_changes(run: Run) -> Table:
    """Lists the grades that `import --reread` read differently from the stored ones."""
    rows: list[list[Cell]] = [
        [
            call.key.question,
            call.key.author,
            call.key.model,
            call.stored.letter or MISSING,
            call.letter or MISSING,
        ]
        for call in run.calls
        if call.stored and call.key.kind == "review" and parse_letter(call.stored.letter or "") != call.letter
    ]
    return Table(["question", "author", "grader", "stored", "reread"], rows)
