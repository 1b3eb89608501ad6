"""full_results.json, grades.json and the aggregate JSON: the original tool's keys, and ours beside them."""

import math
from collections import defaultdict
from dataclasses import asdict
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from botwell.analysis.collect import Review, Samples
from botwell.analysis.quotients.paper import Paper
from botwell.analysis.quotients.weighing import Across, Quotients
from botwell.analysis.results import Results
from botwell.analysis.spending import Bill
from botwell.record import FORMAT_VERSION
from botwell.reports import gate, improvement, shipping, verdict
from botwell.reports.document import MISSING, Figures, Place
from botwell.reports.sections import leaderboard
from botwell.reports.sections.costs import Steps, conversation_figures, total_seconds
from botwell.reports.sections.provenance import started
from botwell.store.codec import rounds_data, run_data
from botwell.wording import grouped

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
Data = dict[str, Any]


def as_json(data: Data) -> bytes:
    return to_json(data, indent=1, inf_nan_mode="null") + b"\n"


def grades_subset(full: Data) -> Data:
    return {key: full[key] for key in _GRADES_KEYS if key in full}


def full_results(results: Results, steps: Steps, folder: Path, essay_files: dict[str, str]) -> Data:
    setup, samples, medians = results.run.setup, results.samples, results.scoring.medians
    domain = samples.domains[0]
    pairs = _reviews_by_pair(samples)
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
        "essays": _essays(samples),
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
        "boswell_quotient": _quotient_keys(results.scoring.quotients),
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
            **_quotient_keys(quotients),
            "model_scores": scores,
        },
    }


def _reviews_by_pair(samples: Samples) -> dict[str, dict[str, list[Review]]]:
    """Groups the reviews that were made by their grader, and then by their author."""
    pairs: dict[str, dict[str, list[Review]]] = {grader: {} for grader in samples.graders}
    for review in (review for review in samples.reviews if review.call):
        pairs[review.grader].setdefault(review.author, []).append(review)
    return pairs


def _essays(samples: Samples) -> dict[str, str]:
    texts = grouped((a.author, (a.question, a.text)) for a in samples.answers if a.call)
    return {author: _joined(own, len(samples.domains[0].questions)) for author, own in texts.items()}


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
        "cost_info": _cost_info(results.spending.by_review[grader, author]),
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


def shared_keys(results: Results) -> Data:
    """Returns the keys that both a domain's JSON and an aggregate's have."""
    figures = leaderboard.figures(results)
    ranked = partial(figures.record, place=Place.RANKING_JSON)
    return {
        "format_version": FORMAT_VERSION,
        "partial": bool(results.caveats.missing),
        "missing": results.caveats.missing,
        "warnings": results.caveats.doubts,
        "verdict": verdict.headline(results),
        "ranking": [asdict(s) | ranked(s.model) for s in results.ranking.standings],
        "alone": asdict(one) | ranked(one.name) if (one := results.alone) else None,
        "decision": shipping.decision(results),
        "improvement": improvement.as_json(results),
        "gate": gate.as_json(results.gate) if results.gate else None,
        "ratings": _ratings(results),
        "unranked": results.ranking.unranked,
        "contestants": _contestants(results, figures),
        "rounds": rounds_data(results.run.setup),
        "digests": {
            name: {"model_written": True, **asdict(summary)}
            for name, summary in results.review_summaries.items()
        },
        "categories": {name: list(map(asdict, r.standings)) for name, r in results.by_category.items()},
        "graders": list(map(asdict, results.graders)),
        "audit": asdict(results.audit) if results.audit else None,
        "grading_notes": {
            "writers": dict(results.notes_writers),
            "own_gain": asdict(results.own_notes_effect) if results.own_notes_effect else None,
        },
        "dropped_questions": results.dropped_questions,
        "cost": _cost(results),
    }


def _ratings(results: Results) -> Data | None:
    if (standard := results.standard) is None:
        return None
    return {
        "count": standard.count,
        "agreement": standard.agreement.share,
        "leader": results.by_ratings.leader,
        "shortlist": list(standard.ranking.shortlist),
        "status": standard.status,
        "ranking": [asdict(standing) for standing in standard.ranking.main_group],
        "graders": {name: agreement.share for name, agreement in standard.graders.items()},
    }


def _contestants(results: Results, figures: Figures) -> Data:
    conversations, found = conversation_figures(results), {}
    for contestant in (c for c in results.run.setup.contestants if c.name in results.samples.authors):
        name = contestant.name
        rate, fields = results.pass_rates.get(name), results.field_accuracy.get(name, {})
        found[name] = {
            "model": contestant.model,
            "system": contestant.system,
            "file": contestant.file,
            "checks": {**asdict(rate), "pass_rate": rate.share} if rate else None,
            **figures.record(name, Place.CONTESTANT_JSON),
            "fields": {field: asdict(r) | {"accuracy": r.share} for field, r in fields.items()} or None,
            "conversation": conversations.record(name, Place.CONTESTANT_JSON)
            if conversations.names
            else None,
            "over_limit": asdict(breach) if (breach := results.breaches.get(name)) else None,
            "hosts": dict(results.hosts.get(name, {})),
            "left_after": results.left_after.get(name),
        }
    return found


def _cost_info(part: Bill) -> Data:
    # Providers bill one sum for a call, so its two parts are not known.
    return {
        "input_tokens": part.input_tokens,
        "output_tokens": part.output_tokens,
        "input_cost": None,
        "output_cost": None,
        "total_cost": part.cost,
        "duration": part.seconds,
        "basis": part.basis,
    }


def _cost(results: Results) -> Data:
    spending = results.spending
    grading: dict[str, Data] = defaultdict(dict)
    for (grader, author), part in spending.by_review.items():
        grading[grader][author] = _cost_info(part)
    return {
        "total_cost": spending.total.cost,
        "basis": spending.total.basis,
        "total_tokens": spending.total.tokens,
        "total_duration": spending.total.seconds,
        "calls_of_unknown_cost": spending.total.unknown,
        "possibly_billed_calls": spending.possibly_billed,
        "possibly_billed_at_most": spending.possibly_billed_at_most,
        "reused_calls": spending.total.reused,
        "reused_first_cost": spending.total.reused_cost,
        "cost_per_answer": spending.per_answer,
        "simulated_user": _cost_info(user) if (user := spending.phases["user"]).calls else None,
        "essay_costs": {
            model: _cost_info(part) for (phase, model), part in spending.by_model.items() if phase == "essay"
        },
        "grading_costs": grading,
    }


def _quotient_keys(quotients: Quotients) -> Data:
    return {
        "quotient": quotients.scheme.name,
        "component_weights": quotients.weights,
        "model_scores": {
            model: {
                "boswell_quotient": score.value,
                "rank": score.rank,
                "components": score.components,
                "ranks_under_other_weights": [score.best_rank, score.worst_rank],
            }
            for model, score in quotients.scores.items()
        },
        "unscored": quotients.unscored,
        "notes": quotients.notes,
    }
