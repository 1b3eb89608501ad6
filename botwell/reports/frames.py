"""A run's results as Python's callers get them."""

import pandas as pd

from botwell.analysis.peer.table import as_table
from botwell.analysis.results import Results
from botwell.reports import verdict


def cost(results: Results) -> float | None:
    total = results.spending.total
    return None if total.unknown else total.cost


def verdict_text(results: Results) -> str:
    return " ".join([verdict.headline(results), *verdict.advice(results)])


def ranking(results: Results) -> pd.DataFrame:
    table = as_table(results.ranking)
    return table.assign(
        cost=pd.Series(results.spending.per_answer, dtype=float),
        latency=pd.Series(results.timing.answer, dtype=float),
    )


def answers(results: Results) -> pd.DataFrame:
    questions = {question.id: question for domain in results.domains for question in domain.questions}
    rows = [
        (
            answer.question,
            questions[answer.question].text,
            answer.author,
            answer.text if answer.call else None,
            results.ranking.answer_scores.get((answer.question, answer.author)),
            *((answer.call.cost, answer.call.latency) if answer.call else (None, None)),
        )
        for answer in results.work.answers
    ]
    table = pd.DataFrame(rows, columns=["id", "prompt", "author", "answer", "score", "cost", "latency"])
    return table.astype({"score": float, "cost": float, "latency": float})


def reviews(results: Results) -> pd.DataFrame:
    feedback = {(r.question, r.author, r.grader): r.feedback or None for r in results.work.reviews}
    table = results.work.frame()
    return table.assign(
        feedback=[feedback.get(row) for row in zip(table.question, table.author, table.grader, strict=True)]
    )
