"""full_results.json, grades.json and the aggregate JSON: the original tool's keys, and ours beside them."""

import math
from collections import defaultdict
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from botwell.analysis.collect import Review
from botwell.analysis.quotients.across import Across
from botwell.analysis.quotients.paper import Paper
from botwell.analysis.results import Results
from botwell.reports.json.figures import Data, cost_info, quotient_keys, shared_keys
from botwell.reports.sections.costs import Steps, total_seconds
from botwell.reports.sections.provenance import started
from botwell.reports.sections.tables import MISSING
from botwell.store.codec import run_data

_GRADES_KEYS = (
    "format_version",
    "domain",
    "grades",
    "summary",
    "bias_analysis",
    "boswell_quotient",
    "cost",
    "run_timestamp",
    "ranking",
    "decision",
    "unranked",
    "contestants",
    "paper",
    "partial",
    "missing",
    "warnings",
)


def as_json(data: Data) -> bytes:
    return to_json(data, indent=1, inf_nan_mode="null") + b"\n"


def grades_subset(full: Data) -> Data:
    return {key: full[key] for key in _GRADES_KEYS if key in full}


def full_results(results: Results, steps: Steps, folder: Path, essay_files: dict[str, str]) -> Data:
    setup, samples, medians = results.run.setup, results.samples, results.scoring.medians
    domain = samples.domains[0]
    answers = defaultdict(list)
    for answer in samples.answers:
        if answer.call:
            answers[answer.author].append((answer.question, answer.text))
    pairs: dict[str, dict[str, list[Review]]] = {grader: {} for grader in samples.graders}
    for review in samples.reviews:
        if review.call:
            pairs[review.grader].setdefault(review.author, []).append(review)
    seconds = results.timing.pairs
    grading_seconds = {
        grader: {author: seconds[grader, author] for author in authors if (grader, author) in seconds}
        for grader, authors in pairs.items()
    }
    return {
        **shared_keys(results),
        "domain": {"name": domain.name, "description": domain.description, "id": domain.id},
        "run_timestamp": started(results),
        "results_dir": folder.as_posix(),
        "available_models": list(dict.fromkeys([*(model.name for model in setup.models), *setup.left_out])),
        "selected_models": list(samples.authors),
        "is_free_run": setup.settings.free,
        "essays": {author: _joined(texts, len(domain.questions)) for author, texts in answers.items()},
        "essay_files": essay_files,
        "grades": {
            grader: {author: _grade(results, reviews) for author, reviews in authors.items()}
            for grader, authors in pairs.items()
        },
        "summary": {
            author: {"median_numeric": got.median, "grades_received": got.letters}
            for author, got in medians.received.items()
        },
        "bias_analysis": {
            "overall_median": medians.overall_median,
            "overall_mean": medians.overall_mean,
            "grader_bias": {grader: asdict(bias) for grader, bias in medians.bias.items()},
        },
        "boswell_quotient": quotient_keys(results.scoring.quotients),
        "timing": {
            "start_time": datetime.fromisoformat(started(results)).timestamp(),
            "step_durations": steps | {"total": total_seconds(steps)},
            "model_timing": {"essay": results.timing.answer, "grading": grading_seconds},
        },
        **_empathy(results),
        **({"paper": _paper(results.scoring.paper)} if results.scoring.paper else {}),
        "record": run_data(results.run),
    }


def aggregate_results(results: Results, across: Across, folders: list[str]) -> Data:
    quotients = across.quotients
    scores = {}
    for model, score in quotients.scores.items():
        own = across.scores_of(model)
        scores[model] = {
            "domain_scores": own,
            "domain_components": {
                domain: across.by_domain[domain].scores[model].components for domain in own
            },
            "aggregated_components": score.components,
            "average_boswell_quotient": score.value,
            "rank": score.rank,
            "domain_count": len(own),
            **(asdict(across.spreads[model]) if model in across.spreads else {}),
        }
    domains = results.samples.domains
    return {
        **shared_keys(results),
        "timestamp": results.run.setup.started,
        "source_domains": [domain.id for domain in domains],
        "domain_descriptions": {domain.id: domain.name for domain in domains},
        "source_directories": folders,
        "aggregated_data": {
            "domains_analyzed": [domain.id for domain in domains],
            **quotient_keys(quotients),
            "model_scores": scores,
        },
    }


def _joined(texts: list[tuple[str, str]], questions: int) -> str:
    """The original's keys have room for one text a model, so several go under their questions' ids."""
    if questions == 1:
        return texts[0][1]
    return "\n\n".join(f"## Question {question}\n\n{text}" for question, text in texts)


def _grade(results: Results, reviews: list[Review]) -> Data:
    author, grader = reviews[0].author, reviews[0].grader
    cell = results.matrix[author, grader]
    texts = [(review.question, review.feedback) for review in reviews]
    return {
        "feedback": _joined(texts, len(results.samples.domains[0].questions)),
        "grade": cell.letter or MISSING,
        "numeric_grade": results.scoring.medians.cells.get((author, grader), cell.points),
        "cut_off": any(review.call and review.call.cut_off for review in reviews),
        "cost_info": cost_info(results.spending.by_review[grader, author]),
    }


def _empathy(results: Results) -> Data:
    source = results.samples.domains[0].source
    if results.scoring.empathy:
        return {"empathy": {"scores": results.scoring.empathy, "measure": "peer grades"}}
    return {"empathy": {"scores": source.empathy, "measure": "keywords"}} if source and source.empathy else {}


def _paper(paper: Paper) -> Data:
    def known(values: Any) -> Data:
        return {name: None if math.isnan(value) else value for name, value in values.items()}

    models = {
        model: {
            **known(metrics),
            "quotients": known(paper.quotients.loc[model]),
            "identity_reply": paper.identity_replies.get(model),
        }
        for model, metrics in paper.metrics.iterrows()
    }
    return known({"group_median": paper.group_median}) | {"models": models}
