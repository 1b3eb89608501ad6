"""A run's answers, reviews and questions, one a row, in the forms that the program reads back."""

from dataclasses import astuple, fields

from botwell.analysis.collect import Review
from botwell.analysis.results import Results
from botwell.datasets.prompts import check_cell
from botwell.record import Question
from botwell.reports.document import Cell, Table, number
from botwell.reports.sections.tables import AnswerRow, answer_rows, prompt_cell


def answers_table(results: Results) -> Table:
    rows = [
        [cell if isinstance(cell, str) else number(cell) for cell in astuple(row)]
        for row in answer_rows(results)
    ]
    return Table([field.name for field in fields(AnswerRow)], rows)


def written_questions(results: Results) -> list[Question]:
    """Those that models wrote, asked or not."""
    return [
        q for domain in results.domains for q in domain.questions + domain.spare_questions if q.written_by
    ]


def prompts_table(results: Results) -> Table:
    """All the questions of each domain for which models wrote questions or notes."""
    notes, written = results.notes, {q.id for q in written_questions(results)}
    written |= {question for question, each in notes.items() if each.writer}
    rows = [
        [
            *(q.id, prompt_cell(q), q.category or "", q.written_by or "", q.reference or "", check_cell(q)),
            notes[q.id].text if q.id in notes else "",
        ]
        for domain in results.domains
        if any(q.id in written for q in domain.all_questions)
        for q in domain.all_questions
    ]
    return Table(["id", "prompt", "category", "written_by", "reference", "check", "grading_notes"], rows)


def reviews_table(results: Results) -> Table:
    """With the grades that answers have by rule."""
    work = results.work
    places = {q.id: (domain.id, q.id, q.category or "") for domain in work.domains for q in domain.questions}
    cut_answers = {(each.question, each.author) for each in work.answers if each.call and each.call.cut_off}

    def row(review: Review) -> list[Cell]:
        cut = {
            "essay": (review.question, review.author) in cut_answers,
            "review": review.call and review.call.cut_off,
        }
        return [
            *places[review.question],
            review.author,
            review.grader,
            review.letter or "",
            number(review.points),
            " and ".join(what for what, is_cut in cut.items() if is_cut),
            review.why_missing or "",
            work.clusters[review.question],
            review.feedback,
        ]

    headers = ["domain", "question", "category", "author", "grader", "grade", "points", "cut_off"]
    table = Table(
        [*headers, "why_missing", "cluster", "feedback"], list(map(row, [*work.reviews, *work.by_rule]))
    )
    return table if "cluster" in results.frame else table.without("cluster")
