"""A run's answers, reviews and questions, one a row: as tables that the program reads back, and as DataFrames."""

import json
from collections.abc import Sequence

import pandas as pd

from botwell.analysis.collect import Review
from botwell.analysis.peer.ranking import as_table
from botwell.analysis.results import Results
from botwell.datasets.chats import turns_in
from botwell.datasets.checks import check_cell
from botwell.record import Question
from botwell.reports import verdict
from botwell.reports.document import Cell, Number, Place, Table, number
from botwell.reports.sections import leaderboard
from botwell.reports.sections.provenance import written_questions
from botwell.wording import printable


def answers_table(results: Results) -> Table:
    """A refusal has a row with no text, and a missing answer has no row. A reused answer keeps its first cost."""
    prompts = {asked.id: _prompt_cell(asked) for domain in results.domains for asked in domain.questions}
    scores = results.ranking.answer_scores
    rows: list[list[Cell]] = [
        [
            *(answer.question, prompts[answer.question], answer.author, answer.text),
            *map(number, (scores.get((answer.question, answer.author)), answer.cost, answer.latency)),
        ]
        for answer in results.samples.answers
        if not answer.why_missing
    ]
    return Table(["id", "prompt", "author", "answer", "score", "cost", "latency"], rows)


def prompts_table(results: Results) -> Table:
    """Returns all the questions of each domain for which models wrote questions or notes."""
    notes, written = results.notes, {q.id for q in written_questions(results)}
    written |= {question for question in notes if notes[question].writer}
    domains = (domain for domain in results.domains if any(q.id in written for q in domain.all_questions))
    questions = [question for domain in domains for question in domain.all_questions if not question.copy_of]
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
        "tool_choice": [
            json.dumps(q.tool_choice.as_chat()).strip('"') if q.tool_choice else "" for q in questions
        ],
        "response_format": [
            json.dumps(q.output_schema.as_chat()) if q.output_schema else "" for q in questions
        ],
        "simulated_user": [_json_list(q.simulated_user) for q in questions],
        "cluster": [q.cluster or "" for q in questions],
    }
    columns |= {name: cells for name, cells in further.items() if any(cells)}
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def _asking_columns(questions: Sequence[Question]) -> dict[str, list[str]]:
    if not any(question.later_turns for question in questions):
        return {"prompt": list(map(_prompt_cell, questions))}

    def said(question: Question, role: str) -> list[str]:
        return [message.content for message in question.messages if message.role == role]

    return {
        "system": ["\n\n".join(said(q, "system")) for q in questions],
        "turns": [_json_list([*said(q, "user"), *q.later_turns]) for q in questions],
        "images": [_json_list([file.stored_as for file in q.attachments]) for q in questions],
    }


def _json_list(items: Sequence[object]) -> str:
    return json.dumps(items, ensure_ascii=False) if items else ""


def reviews_table(results: Results) -> Table:
    """A grade that an answer has by rule gets a row too, so that an import gives the same scores."""
    samples = results.samples
    places = {
        q.id: (domain.id, q.id, q.category or "") for domain in samples.domains for q in domain.questions
    }
    cut_answers = {(answer.question, answer.author) for answer in samples.answers if answer.how_cut}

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


def _prompt_cell(question: Question) -> str:
    """Returns its messages, as JSON unless they are one plain prompt that would be read back as that."""
    messages = question.messages
    is_plain = [message.role for message in messages] == ["user"] and not question.attachments
    if not messages or (is_plain and not turns_in(messages[0].content)):
        return "".join(message.content for message in messages)
    return json.dumps(
        [message.as_chat(lambda file: file.stored_as) for message in messages], ensure_ascii=False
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
    columns = leaderboard.figures(results).at(Place.FRAME)
    return table.assign(**{column.key: pd.Series(column.values, dtype=float) for column in columns})


def answers_frame(results: Results) -> pd.DataFrame:
    table = answers_table(results)
    rows = [[cell.value if isinstance(cell, Number) else cell for cell in row] for row in table.rows]
    return pd.DataFrame(rows, columns=table.headers).astype({"score": float, "cost": float, "latency": float})


def reviews_frame(results: Results) -> pd.DataFrame:
    feedback = {(r.question, r.author, r.grader): r.feedback or None for r in results.samples.reviews}
    table = results.frame
    return table.assign(
        feedback=[feedback.get(row) for row in zip(table.question, table.author, table.grader, strict=True)]
    )
