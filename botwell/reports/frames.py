"""A run's results as Python's callers get them."""

from dataclasses import fields

import pandas as pd

from botwell.analysis.peer.ranking import as_table
from botwell.analysis.results import Results
from botwell.reports import verdict
from botwell.reports.sections import tables


def cost(results: Results) -> float | None:
    total = results.spending.total
    return None if total.unknown else total.cost


def verdict_text(results: Results) -> str:
    return " ".join([verdict.headline(results), *verdict.advice(results)])


def ranking(results: Results) -> pd.DataFrame:
    table = as_table(results.ranking)
    if results.standard:
        table = table.join(
            as_table(results.standard.ranking)[["score", "chance_best", "shortlisted"]].add_prefix("your_")
        )
    return table.assign(
        cost=pd.Series(results.spending.per_answer, dtype=float),
        latency=pd.Series(results.timing.answer, dtype=float),
    )


def answers(results: Results) -> pd.DataFrame:
    table = pd.DataFrame(
        tables.answer_rows(results), columns=[field.name for field in fields(tables.AnswerRow)]
    )
    return table.astype({"score": float, "cost": float, "latency": float})


def reviews(results: Results) -> pd.DataFrame:
    feedback = {(r.question, r.author, r.grader): r.feedback or None for r in results.samples.reviews}
    table = results.frame
    return table.assign(
        feedback=[feedback.get(row) for row in zip(table.question, table.author, table.grader, strict=True)]
    )
