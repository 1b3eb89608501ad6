"""A run's answers, reviews and questions, one a row, in the forms that the program reads back."""

import json
from collections.abc import Sequence
from dataclasses import astuple, fields

from botwell.analysis.collect import Review
from botwell.analysis.results import Results
from botwell.datasets.prompts import check_cell
from botwell.record import Question
from botwell.reports.document import Cell, Table, number
from botwell.reports.sections.tables import AnswerRow, answer_rows, prompt_cell
from botwell.wording import printable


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
    domains = (domain for domain in results.domains if any(q.id in written for q in domain.all_questions))
    questions = [question for domain in domains for question in domain.all_questions]
    columns = {
        "id": [q.id for q in questions],
        **_asking_columns(questions),
        "category": [q.category or "" for q in questions],
        "written_by": [q.written_by or "" for q in questions],
        "reference": [q.reference or "" for q in questions],
        "check": list(map(check_cell, questions)),
        "grading_notes": [notes[q.id].text if q.id in notes else "" for q in questions],
    }
    further = {
        "tools": [_json_list([tool.as_chat() for tool in q.tools]) for q in questions],
        "simulated_user": [_json_list(q.simulated_user) for q in questions],
        "cluster": [q.cluster or "" for q in questions],
    }
    columns |= {name: cells for name, cells in further.items() if any(cells)}
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def _asking_columns(questions: Sequence[Question]) -> dict[str, list[str]]:
    if not any(question.later_turns for question in questions):
        return {"prompt": list(map(prompt_cell, questions))}

    def said(question: Question, role: str) -> list[str]:
        return [message.content for message in question.messages if message.role == role]

    return {
        "system": ["\n\n".join(said(q, "system")) for q in questions],
        "turns": [_json_list([*said(q, "user"), *q.later_turns]) for q in questions],
        "images": [_json_list([each.stored_as for each in q.attachments]) for q in questions],
    }


def _json_list(items: Sequence[object]) -> str:
    return json.dumps(items, ensure_ascii=False) if items else ""


def reviews_table(results: Results) -> Table:
    """With the grades that answers have by rule."""
    samples = results.samples
    places = {
        q.id: (domain.id, q.id, q.category or "") for domain in samples.domains for q in domain.questions
    }
    cut_answers = {(each.question, each.author) for each in samples.answers if each.how_cut}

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
            samples.clusters[review.question],
            printable(review.feedback),  # With a NUL in it, the file would not be taken for text.
        ]

    headers = ["domain", "question", "category", "author", "grader", "grade", "points", "cut_off"]
    table = Table(
        [*headers, "why_missing", "cluster", "feedback"], list(map(row, [*samples.reviews, *samples.by_rule]))
    )
    return table if "cluster" in results.frame else table.without("cluster")
