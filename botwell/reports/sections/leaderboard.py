"""The contestants' figures. To add one to every report, add its column to `figures`."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from typing import Any

from botwell.analysis.collect import AutoFail
from botwell.analysis.peer.ranking import Standing
from botwell.analysis.results import Results
from botwell.reports import verdict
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
    per_thousand,
    percent,
    seconds,
    span,
    whole,
)
from botwell.reports.scale import scale_of
from botwell.reports.verdict.phrases import LIMIT_NAMES, efforts
from botwell.wording import counted

COST_HEADER = "Cost of 1,000 answers"
P95_HEADER = "95th percentile (s)"
_RATE_HEADER = "Pass rate"
POOR_HEADER = "Poor answers"
POOR_LEGEND = "A poor answer is one that scored below C."
CHECKS_LEGEND = "Checks alone decide."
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
    columns = [*_scores(results), *_failures(results), *_counts(results), *_price_and_speed(results)]
    return Figures(board_order(results), columns)


def short_board(results: Results) -> Table:
    return figures(results).table(Place.SCREEN)


def _standings(results: Results, field: str) -> dict[str, Any]:
    """Returns one field of each contestant's standing. An only contestant has a score, but no rivals."""
    if one := results.alone:
        return {one.name: (asdict(one) | {"reviews": int(results.frame.points.count())}).get(field)}
    return {standing.model: getattr(standing, field) for standing in results.ranking.standings}


def _scores(results: Results) -> list[Column]:
    """The JSON and the DataFrame hold each standing whole, so these columns need no key."""
    of, scale = partial(_standings, results), scale_of(results)
    shortlisted, names = shortlist(results), results.samples.authors
    ranks = {s.model: Number(s.rank, rank_label(results, s)) for s in results.ranking.standings}
    shown = {name: (Marked if name in shortlisted else str)(flagged(results, name)) for name in names}
    low, high, best, worst = of("low"), of("high"), of("best_rank"), of("worst_rank")
    intervals = {name: scale.interval(low[name], high[name]) for name in low}
    plausible = {name: span(best[name], worst[name], "d") for name in best}
    return [
        Column("Rank", ranks, as_is, _FILES if results.alone else Place.TABLES),
        Column(name_header(results), shown, as_is),
        Column(score_header(results), of("score"), scale.score),
        Column("Grade", of("score"), scale.grade, _FILES.when(results.has_graders)),
        Column("95% interval", intervals, as_is, Place.SCREEN | Place.SUMMARY),
        Column("Low", low, scale.score, Place.WORKBOOK),
        Column("High", high, scale.score, Place.WORKBOOK),
        Column("Best rank", best, whole, Place.WORKBOOK),
        Column("Worst rank", worst, whole, Place.WORKBOOK),
        Column("Group", of("group"), whole, Place.WORKBOOK),
        Column("Shortlisted", {n: "yes" if n in shortlisted else "no" for n in names}, str, Place.WORKBOOK),
        Column("Chance best", {} if results.untrusted else of("chance_best"), chance),
        Column("Plausible ranks", plausible, as_is, Place.SUMMARY),
    ]


def _failures(results: Results) -> list[Column]:
    poor = {name: len(answers.questions) for name, answers in results.poor_answers.items()}
    is_telling = results.has_graders and (results.ranking.questions > 1 or any(poor.values()))
    rates = {name: rate.share for name, rate in results.pass_rates.items()}
    always = {name: rate.share for name, rate in results.passed_every_time.items()}
    macro_f1 = {name: confusion.macro_f1 for name, confusion in results.confusions.items()}
    labels = {name: confusion.as_json() for name, confusion in results.confusions.items()}
    columns = [
        Column(
            POOR_HEADER,
            poor,
            whole,
            Place.SCREEN.when(is_telling) | _FILES.when(results.has_graders) | _RANKING,
            "poor_answers",
            "Poor",
        ),
        Column(
            _RATE_HEADER,
            rates,
            percent,
            Place.TABLES.when(rates and score_header(results) != _RATE_HEADER) | _RANKING,
            "pass_rate",
        ),
        Column(
            "Passed every time",
            always,
            percent,
            Place.TABLES.when(always) | _RANKING,
            "pass_all",
            "Every time",
        ),
        Column("Macro-F1", macro_f1, number, (Place.TABLES | Place.FRAME).when(macro_f1), "macro_f1"),
        Column("Labels", labels, places=Place.CONTESTANT_JSON, key="labels"),
    ]
    for kind, (header, key) in _AUTO_FAILS.items():
        counts = {name: results.auto_fails.get(name, Counter())[kind] for name in results.samples.authors}
        places = Place.TABLES.when(any(counts.values())) | Place.CONTESTANT_JSON
        columns.append(Column(header, counts, whole, places, key))
    return columns


def _counts(results: Results) -> list[Column]:
    # The turns of a logged conversation count as one.
    has_turns = any(question.cluster for domain in results.domains for question in domain.questions)
    places = Place.SCREEN.when(results.ranking.questions > 1) | _FILES
    columns = [
        Column(
            "Conversations" if has_turns else "Questions", _standings(results, "questions"), whole, places
        ),
        Column("Grades", _standings(results, "reviews"), whole, _FILES.when(results.has_graders)),
    ]
    if results.shows_quotient:
        quotients = results.scoring.quotients
        values = {name: score.value for name, score in quotients.scores.items()}
        # It misleads where most contestants left after a few questions.
        places = Place.SCREEN.when(not (results.alone or results.is_race)) | _FILES
        show = partial(number, pattern=f".{quotients.decimals}f")
        columns.append(Column("Boswell Quotient", values, show, places, short_header="Quotient"))
    return columns


def _price_and_speed(results: Results) -> list[Column]:
    settings, timing = results.run.setup.settings, results.timing
    # A screen has room for one time. Of a single answer, the percentile is only its time.
    has_several = results.ranking.questions > 1
    mean_places = Place.SCREEN.when(not has_several) | _FILES | Place.FRAME
    p95_places = Place.SCREEN.when(has_several) | _FILES | _RANKING
    thinking = efforts(results.run.setup)
    has_limits = any(
        limit is not None for limit in (settings.max_latency, settings.max_first_token, settings.max_cost)
    )
    first_token_places = (Place.TABLES | Place.FRAME).when(settings.stream) | Place.RANKING_JSON
    limits = {name: _limit_mark(results, name) for name in results.samples.authors if has_limits}
    return [
        Column(
            COST_HEADER,
            results.spending.per_answer,
            per_thousand,
            Place.TABLES | Place.FRAME,
            "cost",
            "$/1,000",
        ),
        Column("Latency (s)", timing.answer, seconds, mean_places, "latency", "Seconds"),
        Column(P95_HEADER, timing.answer_p95, seconds, p95_places, "latency_p95", "p95 (s)"),
        Column(
            "First token, 95th percentile (s)",
            timing.first_token_p95,
            seconds,
            first_token_places,
            "first_token_p95",
            "First token (s)",
        ),
        Column("Effort", thinking, str, Place.TABLES.when(thinking) | Place.CONTESTANT_JSON, "effort"),
        Column("Limits", limits, str, Place.TABLES.when(has_limits)),
    ]


def _limit_mark(results: Results, name: str) -> str:
    if (breach := results.breaches.get(name)) is None:
        return "" if name in results.terms.barred else "within"
    named = ((LIMIT_NAMES[broken.limit], broken.value) for broken in (breach, *breach.others))
    return ", ".join(f"{limit} unknown" if value is None else f"over on {limit}" for limit, value in named)


def chance(share: float | None) -> Number:
    return number(None) if share is None else Number(share, verdict.chance(share))


def board_order(results: Results) -> list[str]:
    """Returns every contestant, best first."""
    scored = [standing.model for standing in results.ranking.standings]
    return list(dict.fromkeys([*scored, *results.scoring.medians.received, *results.samples.authors]))


def grader_order(results: Results) -> list[str]:
    graders = results.samples.graders
    return [name for name in dict.fromkeys([*board_order(results), *graders]) if name in graders]


def shortlist(results: Results) -> tuple[str, ...]:
    return () if results.untrusted else results.ranking.shortlist


def name_header(results: Results) -> str:
    return "Model" if all(c.name == c.model for c in results.run.setup.contestants) else "Contestant"


def score_header(results: Results) -> str:
    """Under checks alone, a score departs from the pass rate where some questions count as one, or were skipped."""
    if results.has_graders:
        return "Score" if results.alone else "Peer score"
    scale, rates = scale_of(results), results.pass_rates
    is_rate = (
        name in rates and scale.score(score).text == format(rates[name].share, scale.pattern)
        for name, score in _standings(results, "score").items()
    )
    return _RATE_HEADER if all(is_rate) else "Score"


def score_legend(results: Results) -> str:
    if results.has_graders:
        return f"The {score_header(results).lower()} is in grade points: A is 4.0 and B is 3.0."
    if score_header(results) == _RATE_HEADER:
        return CHECKS_LEGEND
    return f"{CHECKS_LEGEND} The score is the pass rate with each question counted once, allowing for how hard it was."


def rank_label(results: Results, standing: Standing) -> str:
    return (
        f"{standing.rank} in group {standing.group}" if results.ranking.split_reason else str(standing.rank)
    )


def flagged(results: Results, name: str) -> str:
    """Returns the name, with a mark if one of the contestant's answers was cut off."""
    return f"{name} (cut off)" if name in results.caveats.cut_authors else name


def tags(results: Results, name: str) -> list[str]:
    """Returns what the verdict says of a contestant, to stand beside its name."""
    advised = results.recommendation
    chosen = "safe choice" if advised.action == "too_close" else "recommended"
    roles = {chosen: advised.choice, "baseline": results.terms.baseline}
    found = [role for role, holder in roles.items() if holder == name]
    if name in results.left_after:
        found.append(f"left after {counted(results.left_after[name], 'question')}")
    return found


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


def subject_tables(results: Results) -> dict[str, Table]:
    """Returns, by title, the scores by domain and by category, where there are several."""
    by_domain = {part.domains[0].id: part.ranking for part in results.parts}
    names, tables, show = board_order(results), {}, scale_of(results).score
    for subject, rankings in (("domain", by_domain), ("category", results.by_category)):
        columns = [
            Column(f"{title} ({ranking.questions})", {s.model: s.score for s in ranking.standings}, show)
            for title, ranking in rankings.items()
        ]
        if any(column.values for column in columns):
            scores = Figures(names, [names_column(name_header(results), names), *columns])
            tables[f"{score_header(results)} by {subject} (number of questions)"] = scores.table(
                Place.SUMMARY
            )
    return tables
