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
from botwell.wording import grouped, printable

_RARE_COLUMNS = ("tools", "tool_choice", "response_format", "simulated_user", "cluster")


def answers_table(results: Results) -> Table:
    """A refusal has a row with no text, and a missing answer has no row. A reused answer keeps its first cost."""
    prompts = {asked.id: _prompt_cell(asked) for asked in results.samples.questions.values()}
    scores = results.ranking.answer_scores
    rows: list[list[Cell]] = [
        [
            *(answer.question, prompts[answer.question], answer.author, answer.text),
            *map(number, (scores.get(answer.id), answer.cost, answer.latency)),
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
    has_turns = any(question.later_turns for question in questions)
    table = Table.of(_prompt_row(q, notes[q.id].text if q.id in notes else "", has_turns) for q in questions)
    columns = zip(table.headers, *table.rows, strict=True)
    return table.without(*(name for name, *cells in columns if name in _RARE_COLUMNS and not any(cells)))


def _prompt_row(question: Question, notes: str, has_turns: bool) -> dict[str, str]:
    choice, schema = question.tool_choice, question.output_schema
    return {
        "id": question.id,
        **(_turn_cells(question) if has_turns else {"prompt": _prompt_cell(question)}),
        "category": question.category or "",
        "written_by": question.written_by or "",
        "reference": question.reference or "",
        "check": check_cell(question),
        "grading_notes": notes,
        "tools": _json_list([tool.as_chat() for tool in question.tools]),
        "tool_choice": json.dumps(choice.as_chat()).strip('"') if choice else "",
        "response_format": json.dumps(schema.as_chat()) if schema else "",
        "simulated_user": _json_list(question.simulated_user),
        "cluster": question.cluster or "",
    }


def _turn_cells(question: Question) -> dict[str, str]:
    said = grouped((message.role, message.content) for message in question.messages)
    return {
        "system": "\n\n".join(said.get("system", ())),
        "turns": _json_list([*said.get("user", ()), *question.later_turns]),
        "images": _json_list([file.stored_as for file in question.attachments]),
    }


def _json_list(items: Sequence[object]) -> str:
    return json.dumps(items, ensure_ascii=False) if items else ""


def reviews_table(results: Results) -> Table:
    """A grade that an answer has by rule gets a row too, so that an import gives the same scores."""
    samples = results.samples
    domains = {question.id: domain.id for domain in samples.domains for question in domain.questions}
    cut_answers = {answer.id for answer in samples.answers if answer.how_cut}

    def row(review: Review) -> list[Cell]:
        is_cut = {"essay": review.answer_id in cut_answers, "review": review.call and review.call.cut_off}
        return [
            domains[review.question],
            review.question,
            samples.questions[review.question].category or "",
            review.author,
            review.grader,
            review.letter or "",
            number(review.points),
            " and ".join(text for text in is_cut if is_cut[text]),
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
    """Returns a plain prompt as text. Other messages become JSON, as does a text that would be read back as turns."""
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
    rows = results.frame[["question", "author", "grader"]].itertuples(index=False)
    return results.frame.assign(feedback=list(map(feedback.get, rows)))
