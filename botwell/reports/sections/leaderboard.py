"""The contestants' figures. To add one to every report, add its column to `figures`.

The scores and chances are those that the recommendation follows, so that no table points away from the verdict.
"""

from collections import Counter
from dataclasses import asdict
from functools import partial
from typing import Any

from botwell.analysis.collect import AutoFail
from botwell.analysis.recommendation import LEAST_QUESTIONS
from botwell.analysis.results import Results
from botwell.reports import shipping
from botwell.reports.document import (
    Column,
    Figures,
    Marked,
    Number,
    Place,
    Table,
    as_is,
    names_column,
    number,
    percent,
    seconds,
    span,
    whole,
)
from botwell.reports.scale import LIMIT_NAMES, chance, decimals_above, scale_of
from botwell.reports.verdict.advice import follows_ratings, the_best, too_close
from botwell.reports.verdict.glance import claims_best
from botwell.reports.verdict.notes import limits_set
from botwell.wording import counted, listed

COST_HEADER = "Cost of 1,000 answers"
TIME_HEADER = "Response time (s)"
POOR_HEADER = "Poor answers"
CHECKS_LEGEND = "Checks alone decide."
_RATE_HEADER = "Pass rate"
_FAULTS = {"latency": "too slow", "first_token": "too slow to start", "cost": "too expensive"}
# These answers count as an F. Each kind has a header and a JSON key.
_AUTO_FAILS: dict[AutoFail, tuple[str, str]] = {
    "refused": ("Refused", "refused"),
    "overthought": ("Thought too long", "overthought"),
    "empty": ("Empty", "empty"),
    "too long": ("Question too long", "too_long"),
    "crashed": ("Crashed", "crashed"),
    "bad tool call": ("Bad tool call", "bad_tool_calls"),
}
_FILES = Place.SUMMARY | Place.WORKBOOK
_RANKING = Place.RANKING_JSON | Place.FRAME


def figures(results: Results) -> Figures:
    groups = (_scores, _chances, _price_and_speed, _checks, _failures, _counts)
    return Figures(board_order(results), [column for group in groups for column in group(results)])


def short_board(results: Results) -> Table:
    return figures(results).table(Place.SCREEN)


def _standings(results: Results, field: str) -> dict[str, Any]:
    """Returns one field of each contestant's standing. An only contestant has a score, but no rivals."""
    if one := results.alone:
        return {one.name: (asdict(one) | {"reviews": int(results.frame.points.count())}).get(field)}
    return {row.model: getattr(row, field) for row in results.recommendation.ranking.standings}


def _scores(results: Results) -> list[Column]:
    """The JSON and the DataFrame hold each standing whole, so these columns need no key."""
    of, scale = partial(_standings, results), scale_of(results)
    names = {
        name: Marked(name) if emphasis(results, name) == "chosen" else name
        for name in results.samples.authors
    }
    low, high, best, worst = of("low"), of("high"), of("best_rank"), of("worst_rank")
    shortlisted = {
        name: "yes" if is_on and not results.untrusted else "no" for name, is_on in of("shortlisted").items()
    }
    shortlist = (
        "The shortlist is the likeliest to be the best, limits aside, until their chances add up to 95%."
    )
    return [
        Column("Rank", ranks(results), as_is, _FILES if results.alone else Place.TABLES),
        Column(name_header(results), names, as_is),
        Column(score_header(results), of("score"), scale.score, meaning=_score_meaning(results)),
        Column("Grade", of("score"), scale.grade, _FILES.when(results.has_graders)),
        Column(
            "95% interval",
            {n: scale.interval(low[n], high[n]) for n in low},
            as_is,
            Place.SCREEN | Place.SUMMARY,
        ),
        Column("Low", low, scale.score, Place.WORKBOOK),
        Column("High", high, scale.score, Place.WORKBOOK),
        Column("Best rank", best, whole, Place.WORKBOOK),
        Column("Worst rank", worst, whole, Place.WORKBOOK),
        Column("Group", of("group"), whole, Place.WORKBOOK),
        Column("Shortlisted", shortlisted, str, Place.WORKBOOK, meaning=shortlist),
        Column(
            "Plausible ranks",
            {name: span(best[name], worst[name], "d") for name in best},
            as_is,
            Place.SUMMARY,
        ),
    ]


def _chances(results: Results) -> list[Column]:
    """A screen has the one chance that the verdict gives. Where nobody is chosen, no chance can be trusted."""
    advice, best = results.recommendation, the_best(results)
    chances = advice.chances if advice.choice and advice.chances.keys() - {advice.choice} else {}
    is_best, margin = claims_best(advice), scale_of(results).margin(advice.terms.margin)
    # On a few questions the verdict claims no chance, and a high one beside it would.
    places = Place.TABLES if advice.questions >= LEAST_QUESTIONS or advice.rival else _FILES
    return [
        Column(
            "Chance best",
            chances,
            chance,
            places if is_best else _FILES,
            meaning=f"Chance best is how likely each is to be {best}.",
        ),
        Column(
            "Chance near best",
            {name: advice.chance_within_margin[name] for name in chances},
            chance,
            places.when(chances and not is_best),
            short_header="Near best",
            meaning=f"Near best means within {margin} of {best}.",
        ),
    ]


def _price_and_speed(results: Results) -> list[Column]:
    settings, timing, costs = results.run.setup.settings, results.timing, results.spending.per_answer

    def times(values: dict[str, float], limit: float | None) -> partial[Number]:
        return partial(number, pattern=f".{decimals_above(limit, values.values(), 1) if limit else 1}f")

    return [
        Column(COST_HEADER, costs, scale_of(results).price, Place.TABLES | Place.FRAME, "cost", "$/1,000"),
        Column(
            "Latency (s)",
            timing.answer,
            seconds,
            _FILES | Place.FRAME,
            "latency",
            meaning="Latency is the mean time.",
        ),
        Column(
            TIME_HEADER,
            timing.answer_p95,
            times(timing.answer_p95, settings.max_latency),
            Place.TABLES | _RANKING,
            "latency_p95",
            "Time (s)",
            "Response time is the seconds within which 95% of answers are finished.",
        ),
        Column(
            "First token (s)",
            timing.first_token_p95,
            times(timing.first_token_p95, settings.max_first_token),
            (Place.TABLES | Place.FRAME).when(settings.stream) | Place.RANKING_JSON,
            "first_token_p95",
            meaning="First token is the seconds within which 95% have begun.",
        ),
    ]


def _checks(results: Results) -> list[Column]:
    rates = {name: rate.share for name, rate in results.pass_rates.items()}
    always = {name: rate.share for name, rate in results.passed_every_time.items()}
    macro_f1 = {name: confusion.macro_f1 for name, confusion in results.confusions.items()}
    labels = {name: confusion.as_json() for name, confusion in results.confusions.items()}
    has_own_column = rates and score_header(results) != _RATE_HEADER
    f1_meaning = "Macro-F1 is accuracy from 0 to 1 that counts rare labels as much as common ones."
    return [
        Column(_RATE_HEADER, rates, percent, Place.TABLES.when(has_own_column) | _RANKING, "pass_rate"),
        Column(
            "Passed every time",
            always,
            percent,
            Place.TABLES.when(always) | _RANKING,
            "pass_all",
            "Every time",
        ),
        Column(
            "Macro-F1",
            macro_f1,
            number,
            (Place.TABLES | Place.FRAME).when(macro_f1),
            "macro_f1",
            meaning=f1_meaning,
        ),
        Column("Labels", labels, places=Place.CONTESTANT_JSON, key="labels"),
    ]


def _failures(results: Results) -> list[Column]:
    poor = {name: len(answers.questions) for name, answers in results.poor_answers.items()}
    is_telling = results.ranking.questions > 1 or any(poor.values())
    places = (Place.TABLES if is_telling else _FILES).when(results.has_graders) | _RANKING
    cut = Counter(answer.author for answer in results.samples.answers if answer.how_cut)
    columns = [
        Column(
            POOR_HEADER,
            poor,
            whole,
            places,
            "poor_answers",
            "Poor",
            "A poor answer is one that scored below C.",
        ),
        Column(
            "Cut off", {name: cut[name] for name in results.samples.authors}, whole, Place.TABLES.when(cut)
        ),
    ]
    for kind, (header, key) in _AUTO_FAILS.items():
        counts = {name: results.auto_fails.get(name, Counter())[kind] for name in results.samples.authors}
        columns.append(
            Column(
                header, counts, whole, Place.TABLES.when(any(counts.values())) | Place.CONTESTANT_JSON, key
            )
        )
    return columns


def _counts(results: Results) -> list[Column]:
    # The turns of a logged conversation count as one.
    has_turns = any(question.cluster for domain in results.domains for question in domain.questions)
    places = Place.TABLES if results.ranking.questions > 1 else _FILES
    efforts = shipping.efforts(results.run.setup)
    limits = {n: _faults(results, n) or "within" for n in results.samples.authors}
    header = "Conversations" if has_turns else "Questions"
    columns = [
        Column(header, _standings(results, "questions"), whole, places, short_header="Asked"),
        Column("Grades", _standings(results, "reviews"), whole, _FILES.when(results.has_graders)),
        Column("Effort", efforts, str, Place.TABLES.when(efforts) | Place.CONTESTANT_JSON, "effort"),
        Column("Limits", limits, str, Place.TABLES.when(limits_set(results))),
    ]
    if results.shows_quotient:
        quotients = results.scoring.quotients
        values = {name: score.value for name, score in quotients.scores.items()}
        # It misleads where most contestants left after a few questions.
        places = _FILES if results.alone or results.is_race else Place.TABLES
        show = partial(number, pattern=f".{quotients.decimals}f")
        columns.append(
            Column("Boswell Quotient", values, show, places, "", "Quotient", quotient_meaning(results))
        )
    return columns


def quotient_meaning(results: Results) -> str:
    rewards = listed(part.rewards for part in results.scoring.quotients.components if part.rewards)
    also = f" and also rewards {rewards}" if rewards else ""
    return f"The Boswell Quotient rests on median grades{also}, so it can disagree with the verdict."


def _faults(results: Results, name: str) -> str:
    """Words all the limits that a contestant breaks, and is empty where it breaks none."""
    breach = results.breaches.get(name)
    return ", ".join(
        f"{LIMIT_NAMES[broken.limit]} unknown" if broken.value is None else _FAULTS[broken.limit]
        for broken in ((breach, *breach.others) if breach else ())
    )


def board_order(results: Results) -> list[str]:
    """Returns every contestant, best first."""
    return list(dict.fromkeys([*ranks(results), *results.scoring.medians.received, *results.samples.authors]))


def grader_order(results: Results) -> list[str]:
    graders = results.samples.graders
    return [name for name in dict.fromkeys([*board_order(results), *graders]) if name in graders]


def ranks(results: Results) -> dict[str, Number]:
    ranking = results.recommendation.ranking
    return {
        row.model: Number(
            row.rank, f"{row.rank} in group {row.group}" if ranking.split_reason else str(row.rank)
        )
        for row in ranking.standings
    }


def name_header(results: Results) -> str:
    return "Model" if all(c.name == c.model for c in results.run.setup.contestants) else "Contestant"


def score_header(results: Results) -> str:
    """Under checks alone, a score departs from the pass rate where some questions count as one, or were skipped."""
    if results.has_graders:
        return "Score" if results.alone else "Your score" if follows_ratings(results) else "Peer score"
    scale, rates = scale_of(results), results.pass_rates
    is_rate = (
        name in rates and scale.score(score).text == format(rates[name].share, scale.pattern)
        for name, score in _standings(results, "score").items()
    )
    return _RATE_HEADER if all(is_rate) else "Score"


def _score_meaning(results: Results) -> str:
    header = score_header(results)
    if results.has_graders:
        how = (
            "adjusted to your ratings"
            if follows_ratings(results)
            else "corrected for strict and lenient graders"
        )
        return f"{header} is the mean grade, {how}: A is 4.0 and B is 3.0."
    if header == _RATE_HEADER:
        return CHECKS_LEGEND
    return f"{CHECKS_LEGEND} The score is the pass rate with each question counted once, allowing for how hard it was."


def emphasis(results: Results, name: str) -> str:
    """Returns "chosen" for the one contestant that stands out, "over" for one that is greyed, or else nothing."""
    if name in results.breaches:
        return "over"
    return "chosen" if name == results.recommendation.choice else ""


def tags(results: Results, name: str) -> list[str]:
    """Returns what the verdict says of a contestant, to stand beside its name."""
    advice, left, lacking = results.recommendation, results.left_after, results.ranking.lacking
    contenders = too_close(advice)
    found = {
        "safe choice" if contenders else "recommended": name == advice.choice,
        "too close to call": name in contenders[1:],
        "baseline": name == advice.terms.baseline,
        _faults(results, name): name in results.breaches,
        "grades missing": name in lacking,
        f"left after {counted(left.get(name, 0), 'question')}": name in left,
    }
    return [tag for tag, holds in found.items() if holds]


def tagged(results: Results, name: str, longest: int) -> str:
    """Returns a name for a chart. A long one is cut in the middle, since names that begin alike differ at the end."""
    shown = name if len(name) <= longest else f"{name[: longest // 2 - 1]}…{name[-(longest // 2) :]}"
    has_role = name in (results.recommendation.choice, results.terms.baseline)
    return f"{shown} ({tags(results, name)[0]})" if has_role else shown


def field_table(results: Results) -> Table:
    """Returns a row for each field of a json check, the most often wrong first, and no rows without that check."""
    accuracy = results.field_accuracy
    misses: Counter[str] = Counter()
    for rates in accuracy.values():
        misses.update({field: rate.checked - rate.passed for field, rate in rates.items()})
    fields = [field for field, _ in misses.most_common()]
    columns = [
        Column(name, {field: rate.share for field, rate in accuracy[name].items()}, percent)
        for name in board_order(results)
        if name in accuracy
    ]
    return Figures(fields, [names_column("Field", fields), *columns]).table(Place.SUMMARY)
