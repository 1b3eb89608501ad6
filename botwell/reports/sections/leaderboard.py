"""The contestants' figures. To add one to every report, add its column to `figures`.

The scores and chances are those that the recommendation follows, so that no table points away from the verdict.
"""

from collections import Counter
from dataclasses import asdict
from functools import partial
from typing import Any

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
    grid,
    number,
    percent,
    seconds,
    span,
    whole,
)
from botwell.reports.scale import LIMIT_NAMES, chance, scale_of, seconds_against
from botwell.reports.sections import quotient
from botwell.reports.verdict.advice import follows_ratings, the_best, too_close
from botwell.reports.verdict.glance import claims_best
from botwell.reports.verdict.notes import limits_set
from botwell.wording import counted, listed

COST_HEADER = "Cost of 1,000 answers"
TIME_HEADER = "Response time (s)"
POOR_HEADER = "Poor answers"
CHECKS_LEGEND = "Checks alone decide."
_RATE_HEADER = "Pass rate"
_BREACH_WORDS = {"latency": "too slow", "first_token": "too slow to start", "cost": "too expensive"}
# Each way in which an answer can go wrong has a header and a JSON key. All but the first count as an F.
_FAILURES = {
    "cut off": ("Cut off", "cut_off"),
    "refused": ("Refused", "refused"),
    "overthought": ("Thought too long", "overthought"),
    "empty": ("Empty", "empty"),
    "too long": ("Question too long", "too_long"),
    "crashed": ("Crashed", "crashed"),
    "bad tool call": ("Bad tool call", "bad_tool_calls"),
}
_FILES = Place.SUMMARY | Place.WORKBOOK
_RANKING = Place.RANKING_JSON | Place.FRAME
_EVERYWHERE = Place.TABLES | _RANKING


def figures(results: Results) -> Figures:
    groups = (_scores, _chances, _price_and_speed, _checks, _failures, _other_columns)
    return Figures(board_order(results), [column for group in groups for column in group(results)])


def _standings(results: Results, field: str) -> dict[str, Any]:
    """Returns one field of each contestant's standing. An only contestant has a score, but no rivals."""
    if one := results.alone:
        return {one.name: (asdict(one) | {"reviews": int(results.frame.points.count())}).get(field)}
    return {row.model: getattr(row, field) for row in results.recommendation.ranking.standings}


def _scores(results: Results) -> list[Column]:
    """Returns the rank, name and score. The JSON and the DataFrame hold each standing whole, so these need no key."""
    of, scale, names = partial(_standings, results), scale_of(results), results.samples.authors
    low, high, best, worst = of("low"), of("high"), of("best_rank"), of("worst_rank")
    shortlist = () if results.untrusted else results.recommendation.ranking.shortlist
    return [
        Column("Rank", ranks(results), places=_FILES if results.alone else Place.TABLES),
        Column(
            name_header(results), {n: Marked(n) if emphasis(results, n) == "chosen" else n for n in names}
        ),
        Column(score_header(results), of("score"), scale.score, meaning=_score_meaning(results)),
        Column("Grade", of("score") if results.has_graders else {}, scale.grade, _FILES),
        Column(
            "95% interval",
            {n: scale.interval(low[n], high[n]) for n in low},
            places=Place.SCREEN | Place.SUMMARY,
        ),
        Column("Low", low, scale.score, Place.WORKBOOK),
        Column("High", high, scale.score, Place.WORKBOOK),
        Column("Plausible ranks", {n: str(span(best[n], worst[n], "d")) for n in best}, places=_FILES),
        Column(
            "Shortlisted",
            {name: "yes" if name in shortlist else "no" for name in names},
            places=Place.WORKBOOK,
            meaning="The shortlist is the likeliest to be the best, limits aside, until their chances add up to 95%.",
        ),
    ]


def _chances(results: Results) -> list[Column]:
    """Returns a column of the same kind of chance as the verdict gives, or none if there was no choice to make."""
    advice, best = results.recommendation, the_best(results)
    if not advice.choice or len(advice.chances) < 2:
        return []
    # On a few questions the verdict gives no chance, and a high one beside it would claim too much.
    places = Place.TABLES if advice.questions >= LEAST_QUESTIONS or advice.rival else _FILES
    if claims_best(advice):
        meaning = f"Chance best is how likely each is to be {best}."
        return [Column("Chance best", advice.chances, chance, places, meaning=meaning)]
    near = {name: advice.chance_within_margin[name] for name in advice.chances}
    meaning = (
        f"Near best is the chance of being within {scale_of(results).margin(advice.terms.margin)} of {best}."
    )
    return [Column("Near best", near, chance, places, meaning=meaning)]


def _price_and_speed(results: Results) -> list[Column]:
    settings, timing, costs = results.run.setup.settings, results.timing, results.spending.per_answer
    return [
        Column(COST_HEADER, costs, scale_of(results).price, Place.TABLES | Place.FRAME, "cost", "$/1,000"),
        Column("Mean time (s)", timing.answer, seconds, _FILES | Place.FRAME, "latency"),
        Column(
            TIME_HEADER,
            timing.answer_p95,
            partial(seconds_against, settings.max_latency),
            _EVERYWHERE,
            "latency_p95",
            "Time (s)",
            "Response time is the seconds within which 95% of answers are finished.",
        ),
        Column(
            "First token (s)",
            timing.first_token_p95,
            partial(seconds_against, settings.max_first_token),
            _EVERYWHERE,
            "first_token_p95",
            meaning="First token is the seconds within which 95% have begun.",
        ),
    ]


def _checks(results: Results) -> list[Column]:
    rates = {name: rate.share for name, rate in results.pass_rates.items()}
    always = {name: rate.share for name, rate in results.passed_every_time.items()}
    macro_f1 = {name: confusion.macro_f1 for name, confusion in results.confusions.items()}
    labels = {name: confusion.as_json() for name, confusion in results.confusions.items()}
    is_the_score = score_header(results) == _RATE_HEADER
    meaning = "Macro-F1 is accuracy from 0 to 1 that counts rare labels as much as common ones."
    return [
        Column(_RATE_HEADER, rates, percent, _RANKING if is_the_score else _EVERYWHERE, "pass_rate"),
        Column("Passed every time", always, percent, _EVERYWHERE, "pass_all", "Every time"),
        Column("Macro-F1", macro_f1, number, Place.TABLES | Place.FRAME, "macro_f1", meaning=meaning),
        Column("Labels", labels, places=Place.CONTESTANT_JSON, key="labels"),
    ]


def _failures(results: Results) -> list[Column]:
    poor = {name: len(answers.questions) for name, answers in results.poor_answers.items()}
    is_telling = results.has_graders and (results.ranking.questions > 1 or any(poor.values()))
    meaning = "A poor answer is one that scored below C."
    places = _EVERYWHERE if is_telling else _RANKING
    columns = [Column(POOR_HEADER, poor, whole, places, "poor_answers", "Poor", meaning)]
    answers = results.samples.answers
    failures = Counter(
        (answer.author, answer.auto_fail or (answer.how_cut and "cut off")) for answer in answers
    )
    for kind, (header, key) in _FAILURES.items():
        counts = {name: failures[name, kind] for name in results.samples.authors}
        places = Place.TABLES | Place.CONTESTANT_JSON if any(counts.values()) else Place.CONTESTANT_JSON
        columns.append(Column(header, counts, whole, places, key))
    return columns


def _other_columns(results: Results) -> list[Column]:
    # The turns of a logged conversation count as one.
    has_turns = any(question.cluster for domain in results.domains for question in domain.questions)
    header = "Conversations" if has_turns else "Questions"
    places = Place.TABLES if results.ranking.questions > 1 else _FILES
    efforts = shipping.efforts(results.run.setup)
    limits = {name: _broken_limits(results, name) or "within" for name in results.samples.authors}
    columns = [
        Column(header, _standings(results, "questions"), whole, places, short_header="Asked"),
        Column("Grades", _standings(results, "reviews") if results.has_graders else {}, whole, _FILES),
        Column("Effort", efforts, places=Place.TABLES | Place.CONTESTANT_JSON, key="effort"),
        Column("Limits", limits if limits_set(results) else {}),
    ]
    if results.shows_quotient:
        quotients = results.scoring.quotients
        values = {name: quotient.shown(quotients, score.value) for name, score in quotients.scores.items()}
        # The Quotient misleads where most contestants left after a few questions.
        places = _FILES if results.alone or results.is_race else Place.TABLES
        columns.append(
            Column("Boswell Quotient", values, number, places, "", "Quotient", quotient_meaning(results))
        )
    return columns


def quotient_meaning(results: Results) -> str:
    rewards = listed(part.rewards for part in results.scoring.quotients.components if part.rewards)
    also = f" and also rewards {rewards}" if rewards else ""
    return f"The Boswell Quotient rests on median grades{also}, so it can disagree with the verdict."


def _broken_limits(results: Results, name: str) -> str:
    """Words all the limits that a contestant breaks, and is empty where it breaks none."""
    breach = results.breaches.get(name)
    return ", ".join(
        f"{LIMIT_NAMES[broken.limit]} unknown" if broken.value is None else _BREACH_WORDS[broken.limit]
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
    """Names the score. Under checks alone, it is called the pass rate only if the two agree for everyone."""
    if results.has_graders and results.alone:
        return "Score"
    if results.has_graders:
        return "Your score" if follows_ratings(results) else "Peer score"
    scale, rates = scale_of(results), results.pass_rates
    is_rate = (
        name in rates and scale.score(score).text == format(rates[name].share, scale.pattern)
        for name, score in _standings(results, "score").items()
    )
    return _RATE_HEADER if all(is_rate) else "Score"


def _score_meaning(results: Results) -> str:
    header = score_header(results)
    if results.has_graders:
        how = "corrected for strict and lenient graders"
        if follows_ratings(results):
            how = "adjusted to your ratings"
        return f"{header} is the mean grade, {how}: A is 4.0 and B is 3.0."
    if header == _RATE_HEADER:
        return CHECKS_LEGEND
    return f"{CHECKS_LEGEND} The score is the pass rate with each question counted once, allowing for how hard it was."


def emphasis(results: Results, name: str) -> str:
    """Returns "chosen" for the one contestant that stands out, "over" for one that is greyed, or else nothing."""
    if name in results.breaches:
        return "over"
    return "chosen" if name == shipping.featured(results) else ""


def tags(results: Results, name: str) -> list[str]:
    """Returns what the verdict says of a contestant, to stand beside its name."""
    advice, left = results.recommendation, results.left_after
    if name in results.not_compared:
        return ["not compared"]
    contenders = too_close(advice)
    found = {
        "safe choice" if contenders else "recommended": name == shipping.featured(results),
        "too close to call": name in contenders[1:],
        "baseline": name == advice.terms.baseline,
        _broken_limits(results, name): name in results.breaches,
        "grades missing": name in results.ranking.lacking,
        f"left after {counted(left.get(name, 0), 'question')}": name in left,
    }
    return [tag for tag, holds in found.items() if holds]


def field_table(results: Results) -> Table:
    """Returns a row for each field of a json check, the most often wrong first, and no rows without that check."""
    accuracy = results.field_accuracy
    misses: Counter[str] = Counter()
    for rates in accuracy.values():
        misses.update({field: rate.checked - rate.passed for field, rate in rates.items()})
    columns = (
        Column(name, {field: rate.share for field, rate in accuracy[name].items()}, percent)
        for name in board_order(results)
        if name in accuracy
    )
    return grid("Field", [field for field, _ in misses.most_common()], columns)
