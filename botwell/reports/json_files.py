"""full_results.json, grades.json and the aggregate JSON: the original tool's keys, and ours beside them."""

from collections.abc import Callable, Mapping, Sequence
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
from botwell.reports.sections.quotient import domain_names
from botwell.store.codec import rounds_data, run_data
from botwell.wording import grouped

# grades.json leaves out the answers, the timings and the record, which are most of full_results.json.
_NOT_IN_GRADES = ("essays", "essay_files", "timing", "record")
Data = dict[str, Any]


def as_json(data: Data, to_continue: str | None) -> bytes:
    """Encodes the data. A dataclass becomes its fields, and NaN, which stands for an unknown, becomes null."""
    return to_json(data | {"to_continue": to_continue}, indent=1, inf_nan_mode="null") + b"\n"


def grades_subset(full: Data) -> Data:
    return {key: value for key, value in full.items() if key not in _NOT_IN_GRADES}


def full_results(results: Results, steps: Steps, folder: Path, essay_files: dict[str, str]) -> Data:
    setup, samples, medians = results.run.setup, results.samples, results.scoring.medians
    domain = samples.domains[0]
    reviews = grouped(((review.grader, review.author), review) for review in samples.reviews if review.call)
    essays = grouped(
        (answer.author, (answer.question, answer.text)) for answer in samples.answers if answer.call
    )
    return {
        **shared_keys(results),
        "domain": {"name": domain.name, "description": domain.description, "id": domain.id},
        "run_timestamp": started(results),
        "results_dir": folder.as_posix(),
        "available_models": list(dict.fromkeys([*(model.name for model in setup.models), *setup.left_out])),
        "selected_models": samples.authors,
        "is_free_run": setup.settings.free,
        "essays": {author: _joined(texts, samples) for author, texts in essays.items()},
        "essay_files": essay_files,
        "grades": _by_grader(results, reviews, partial(_grade, results)),
        "summary": {
            author: {"median_numeric": got.median, "grades_received": got.letters}
            for author, got in medians.received.items()
        },
        "bias_analysis": {
            "overall_median": medians.overall_median,
            "overall_mean": medians.overall_mean,
            "grader_bias": medians.bias,
        },
        "boswell_quotient": _quotient_keys(results.scoring.quotients),
        "timing": {
            "start_time": datetime.fromisoformat(started(results)).timestamp(),
            "step_durations": steps | {"total": total_seconds(steps)},
            "model_timing": {
                "essay": results.timing.answer,
                "grading": _by_grader(results, results.timing.pairs, float),
            },
        },
        **_empathy(results),
        **({"paper": _paper(results.scoring.paper)} if results.scoring.paper else {}),
        "record": run_data(results.run),
    }


def aggregate_results(results: Results, across: Across, folders: Sequence[str]) -> Data:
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
    domains = domain_names(results)
    return {
        **shared_keys(results),
        "timestamp": results.run.setup.started,
        "source_domains": list(domains),
        "domain_descriptions": domains,
        "source_directories": folders,
        "aggregated_data": {
            "domains_analyzed": list(domains),
            **_quotient_keys(quotients),
            "model_scores": scores,
        },
    }


def _by_grader(results: Results, values: Mapping[tuple[str, str], Any], entry: Callable[[Any], Any]) -> Data:
    """Nests the values by grader and then by author, as the original tool does."""
    nested: Data = {grader: {} for grader in results.samples.graders}
    for (grader, author), value in values.items():
        nested.setdefault(grader, {})[author] = entry(value)
    return nested


def _joined(texts: list[tuple[str, str]], samples: Samples) -> str:
    """The original's keys have room for one text a model, so several go under their questions' ids."""
    if len(samples.questions) == 1:
        return texts[0][1]
    return "\n\n".join(f"## Question {question}\n\n{text}" for question, text in texts)


def _grade(results: Results, reviews: list[Review]) -> Data:
    author, grader = reviews[0].author, reviews[0].grader
    cell = results.matrix[author, grader]
    return {
        "feedback": _joined([(review.question, review.feedback) for review in reviews], results.samples),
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
    models = {
        model: {
            **metrics,
            "quotients": paper.quotients.loc[model].to_dict(),
            "identity_reply": paper.identity_replies.get(model),
        }
        for model, metrics in paper.metrics.to_dict("index").items()
    }
    return {"group_median": paper.group_median, "models": models}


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
        "categories": {name: ranking.standings for name, ranking in results.by_category.items()},
        "graders": results.graders,
        "audit": results.audit,
        "grading_notes": {
            "writers": results.notes_writers,
            "own_gain": results.own_notes_effect,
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
        "shortlist": standard.ranking.shortlist,
        "status": standard.status,
        "ranking": standard.ranking.main_group,
        "graders": {name: agreement.share for name, agreement in standard.graders.items()},
    }


def _contestants(results: Results, figures: Figures) -> Data:
    conversations, found = conversation_figures(results), {}
    for contestant in (c for c in results.run.setup.contestants if c.name in results.samples.authors):
        name = contestant.name
        rate, fields = results.pass_rates.get(name), results.field_accuracy.get(name, {})
        conversation = conversations.record(name, Place.CONTESTANT_JSON)
        found[name] = {
            "model": contestant.model,
            "system": contestant.system,
            "file": contestant.file,
            "checks": {**asdict(rate), "pass_rate": rate.share} if rate else None,
            **figures.record(name, Place.CONTESTANT_JSON),
            "fields": {field: asdict(r) | {"accuracy": r.share} for field, r in fields.items()} or None,
            "conversation": conversation if conversations.names else None,
            "over_limit": results.breaches.get(name),
            "hosts": results.hosts.get(name, {}),
            "left_after": results.left_after.get(name),
        }
    return found


def _cost_info(bill: Bill) -> Data:
    # Providers bill one sum for a call, so its two parts are not known.
    return {
        "input_tokens": bill.input_tokens,
        "output_tokens": bill.output_tokens,
        "input_cost": None,
        "output_cost": None,
        "total_cost": bill.cost,
        "duration": bill.seconds,
        "basis": bill.basis,
    }


def _cost(results: Results) -> Data:
    spending = results.spending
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
            model: _cost_info(bill) for (phase, model), bill in spending.by_model.items() if phase == "essay"
        },
        "grading_costs": _by_grader(results, spending.by_review, _cost_info),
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
