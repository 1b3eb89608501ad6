"""Fills the page's template."""

import base64
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from botwell.analysis.results import Results
from botwell.grading import letters
from botwell.reports import commands, costs, look, provenance, sections, tables, tradeoff, verdict
from botwell.reports.document import Bullets, Heading, Marked, Number, Table
from botwell.reports.page import scatter
from botwell.reports.page.prose import rendered
from botwell.reports.paper_tables import paper_tables
from botwell.wording import counted

_HERE = Path(__file__).parent


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    for kind in (Bullets, Heading, Marked, Number, Table):
        environment.tests[f"a_{kind.__name__.lower()}"] = lambda value, kind=kind: isinstance(value, kind)
    return environment.get_template("report.html.jinja")


def page(results: Results) -> str:
    script = (_HERE / "report.js").read_text(encoding="utf-8")
    authors, graders = tables.board_order(results), tables.grader_order(results)
    questions = [question for domain in results.work.domains for question in domain.questions]
    plots = [tradeoff.against_cost(results), tradeoff.against_latency(results)]
    return _template().render(
        results=results,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=(_HERE / "report.css").read_text(encoding="utf-8"),
        authors=authors,
        graders=graders,
        questions=questions,
        question_numbers={question.id: number for number, question in enumerate(questions)},
        intervals=_intervals(results),
        heat=_heat(results, authors, graders),
        plots=[(plot, scatter.lay_out(plot) if plot.points else None) for plot in plots],
        papers=[(part, paper_tables(part)) for part in results.parts or (results,) if part.scoring.paper],
        has_texts=any(essay.call for essay in results.work.answers)
        or any(r.feedback for r in results.work.reviews),
        texts=_texts(results, [question.id for question in questions], authors, graders),
        counted=counted,
        commands=commands,
        costs=costs,
        frame=scatter,
        look=look,
        provenance=provenance,
        sections=sections,
        tables=tables,
        verdict=verdict,
    )


def _intervals(results: Results) -> dict[str, dict[str, float]]:
    """Each model's score and interval, as percentages along one axis."""
    spans = {
        s.model: (s.score if s.low is None else s.low, s.score, s.score if s.high is None else s.high)
        for s in results.ranking.standings
    }
    ends = [end for span in spans.values() for end in span] or [0.0]
    low, width = min(ends), max(0.1, max(ends) - min(ends))
    return {
        model: {
            name: round(100 * (end - low) / width, 1)
            for name, end in zip(("low", "score", "high"), span, strict=True)
        }
        for model, span in spans.items()
    }


def _heat(results: Results, authors: list[str], graders: list[str]) -> list[list[dict[str, Any] | None]]:
    ends = look.shade_range(cell.points for cell in results.matrix.values())

    def shown(author: str, grader: str) -> dict[str, Any] | None:
        cell = results.matrix.get((author, grader))
        if cell is None:
            return None
        raw, corrected = cell.points, cell.corrected
        return {
            "raw": cell.letter or tables.MISSING,
            "raw_shade": "x" if raw is None else look.shade(raw, *ends),
            "corrected": tables.MISSING
            if corrected is None
            else letters.nearest_letter(corrected, split=False),
            "corrected_shade": "x" if corrected is None else look.shade(corrected, *ends),
        }

    return [[shown(author, grader) for grader in graders] for author in authors]


def _texts(results: Results, questions: list[str], authors: list[str], graders: list[str]) -> dict[str, str]:
    """What the page's script shows on demand, keyed by position: question, author and grader."""
    question, author, grader = (
        {name: n for n, name in enumerate(names)} for names in (questions, authors, graders)
    )
    cut = "Cut off by the token limit."
    essays = {
        f"{question[essay.question]} {author[essay.author]}": {
            "html": rendered(essay.text),
            "note": (cut if essay.call.cut_off else "")
            if essay.call
            else f"No essay: {essay.why_missing or 'the source does not hold it'}",
        }
        for essay in results.work.answers
    }
    reviews = {
        f"{question[review.question]} {author[review.author]} {grader[review.grader]}": {
            "html": rendered(review.feedback),
            "grade": review.letter or tables.MISSING,
            "points": review.points,
            "note": f"No grade: {review.why_missing}"
            if review.why_missing
            else cut
            if review.call and review.call.cut_off
            else "",
        }
        for review in results.work.reviews
    }
    asked = [rendered(question.text) for domain in results.work.domains for question in domain.questions]
    data = {"essays": essays, "reviews": reviews, "questions": asked}
    # With no "<" in it, the data cannot end the element that holds it.
    return {name: json.dumps(part, ensure_ascii=False).replace("<", "\\u003c") for name, part in data.items()}
