"""The figures that a domain's JSON and the aggregate's both hold."""

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any

from botwell.analysis.gate import gate_result
from botwell.analysis.quotients.weighing import Quotients
from botwell.analysis.results import Results
from botwell.analysis.spending import Bill
from botwell.record import FORMAT_VERSION
from botwell.reports import gate, verdict
from botwell.reports.sections.tables import poor_count
from botwell.store.codec import rounds_data

Data = dict[str, Any]


def shared_keys(results: Results) -> Data:
    return {
        "format_version": FORMAT_VERSION,
        "partial": bool(results.caveats.missing),
        "missing": results.caveats.missing,
        "warnings": results.caveats.doubts,
        "verdict": verdict.headline(results),
        "ranking": [asdict(s) | _beside_score(results, s.model) for s in results.ranking.standings],
        "alone": asdict(one) | _beside_score(results, one.name) if (one := results.alone) else None,
        "decision": results.decision,
        "gate": gate.as_json(gate_result(results)) if results.is_gate else None,
        "ratings": _ratings(results),
        "unranked": results.ranking.unranked,
        "contestants": _contestants(results),
        "rounds": rounds_data(results.run.setup),
        "digests": {
            name: {"model_written": True, **asdict(each)} for name, each in results.review_summaries.items()
        },
        "categories": {name: list(map(asdict, r.standings)) for name, r in results.by_category.items()},
        "graders": [asdict(figures) for figures in results.graders],
        "audit": asdict(results.audit) if results.audit else None,
        "grading_notes": {
            "writers": dict(results.notes_writers),
            "own_gain": asdict(results.own_notes_effect) if results.own_notes_effect else None,
        },
        "dropped_questions": results.dropped_questions,
        "settled_disputes": len(results.settled.reviews),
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
        "graders": {name: each.share for name, each in standard.graders.items()},
    }


def _beside_score(results: Results, name: str) -> Data:
    return {"poor_answers": poor_count(results, name), "latency_p95": results.timing.answer_p95.get(name)}


def _contestants(results: Results) -> Data:
    found = {}
    for each in (each for each in results.run.setup.contestants if each.name in results.samples.authors):
        rate, auto_fails = results.pass_rates.get(each.name), results.auto_fails.get(each.name, Counter())
        fields = results.field_accuracy.get(each.name, {})
        found[each.name] = {
            "model": each.model,
            "system": each.system,
            "file": each.file,
            "checks": {**asdict(rate), "pass_rate": rate.share} if rate else None,
            "refused": auto_fails["refused"],
            "overthought": auto_fails["overthought"],
            "empty": auto_fails["empty"],
            "crashed": auto_fails["crashed"],
            "bad_tool_calls": auto_fails["bad tool call"],
            "fields": {field: asdict(r) | {"accuracy": r.share} for field, r in fields.items()} or None,
            "conversation": _conversation(results, each.name),
            "over_limit": asdict(breach) if (breach := results.breaches.get(each.name)) else None,
            "left_after": results.left_after.get(each.name),
        }
    return found


def _conversation(results: Results, name: str) -> Data | None:
    timing = results.timing
    figures = {
        "cost": results.spending.per_answer,
        "latency": timing.answer,
        "turn_latency": timing.turn,
        "turn_latency_p95": timing.turn_p95,
    }
    return {key: each.get(name) for key, each in figures.items()} if results.unit == "conversation" else None


def cost_info(part: Bill) -> Data:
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
        grading[grader][author] = cost_info(part)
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
        "simulated_user": cost_info(user) if (user := spending.phases["user"]).calls else None,
        "essay_costs": {
            model: cost_info(part) for (phase, model), part in spending.by_model.items() if phase == "essay"
        },
        "grading_costs": grading,
    }


def quotient_keys(quotients: Quotients) -> Data:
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
