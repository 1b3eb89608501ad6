"""A run's answers, reviews and questions, one a row, in the forms that the program reads back."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields

import pandas as pd

from botwell.analysis.collect import Review
from botwell.analysis.peer.ranking import as_table
from botwell.analysis.results import Results
from botwell.datasets.messages import turns_in
from botwell.datasets.prompts import check_cell
from botwell.datasets.rows import CellText
from botwell.record import Question
from botwell.reports import verdict
from botwell.reports.document import Cell, Table, number
from botwell.reports.sections.provenance import written_questions
from botwell.wording import printable


def answers_table(results: Results) -> Table:
    rows = [
        [cell if isinstance(cell, str) else number(cell) for cell in astuple(row)]
        for row in answer_rows(results)
    ]
    return Table([field.name for field in fields(AnswerRow)], rows)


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


@dataclass(frozen=True)
class AnswerRow:
    id: str
    prompt: str
    author: str
    answer: str
    score: float | None
    cost: float | None  # of a reused or supplied answer, what it first cost
    latency: float | None


def answer_rows(results: Results) -> list[AnswerRow]:
    """A refusal has a row with no text, and a missing answer has none."""
    prompts = {asked.id: prompt_cell(asked) for domain in results.domains for asked in domain.questions}
    scores = results.ranking.answer_scores
    return [
        AnswerRow(
            each.question,
            prompts[each.question],
            each.author,
            each.text,
            scores.get((each.question, each.author)),
            each.cost,
            each.latency,
        )
        for each in results.samples.answers
        if not each.why_missing
    ]


def prompt_cell(question: Question) -> str:
    """Its messages, as JSON unless they are one plain prompt that would be read back as that."""
    messages = question.messages
    is_plain = [message.role for message in messages] == ["user"] and not question.attachments
    if not messages or (is_plain and not turns_in(CellText(messages[0].content))):
        return "".join(message.content for message in messages)
    return json.dumps(
        [message.as_chat(lambda each: each.stored_as) for message in messages], ensure_ascii=False
    )


def total_cost(results: Results) -> float | None:
    total = results.spending.total
    return None if total.unknown else total.cost


def verdict_text(results: Results) -> str:
    return " ".join([verdict.headline(results), *verdict.advice(results)])


def ranking_frame(results: Results) -> pd.DataFrame:
    table = as_table(results.ranking)
    if results.standard:
        table = table.join(
            as_table(results.standard.ranking)[["score", "chance_best", "shortlisted"]].add_prefix("your_")
        )
    return table.assign(
        cost=pd.Series(results.spending.per_answer, dtype=float),
        latency=pd.Series(results.timing.answer, dtype=float),
    )


def answers_frame(results: Results) -> pd.DataFrame:
    table = pd.DataFrame(answer_rows(results), columns=[field.name for field in fields(AnswerRow)])
    return table.astype({"score": float, "cost": float, "latency": float})


def reviews_frame(results: Results) -> pd.DataFrame:
    feedback = {(r.question, r.author, r.grader): r.feedback or None for r in results.samples.reviews}
    table = results.frame
    return table.assign(
        feedback=[feedback.get(row) for row in zip(table.question, table.author, table.grader, strict=True)]
    )
