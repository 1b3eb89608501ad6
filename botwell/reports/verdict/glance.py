"""The figures that a manager wants at a glance: how good the choice is, its price and speed, and how sure we are."""

from collections.abc import Iterator
from dataclasses import dataclass

from botwell.analysis.collect import NOT_ASKED
from botwell.analysis.recommendation import LEAST_QUESTIONS, PROBABLY, Recommendation
from botwell.analysis.results import Results
from botwell.reports import shipping
from botwell.reports.scale import chance, scale_of, seconds_against
from botwell.reports.verdict.advice import the_best
from botwell.wording import counted, dollars

_LEAST_FOR_PERCENTILE = 20  # With fewer answers, the 95th percentile is just the slowest one.


@dataclass(frozen=True)
class KeyFigure:
    label: str
    value: str
    note: str  # This continues the value, as in "for 1,000 answers".

    def __str__(self) -> str:
        return f"{self.label}: {self.value} {self.note}."


def key_figures(results: Results, name: str) -> list[KeyFigure]:
    return [*_quality(results, name), *price_and_speed(results, name), *_confidence(results)]


def _quality(results: Results, name: str) -> Iterator[KeyFigure]:
    scale, unit = scale_of(results), results.unit
    lost = sum(a.author == name and a.why_missing not in (None, NOT_ASKED) for a in results.samples.answers)
    missing = f", and {counted(lost, unit)} missing" if lost else ""
    if results.has_graders:
        score = results.alone.score if results.alone else results.recommendation.scores[name]
        poor = results.poor_answers[name]
        count = counted(len(poor.questions), f"poor {unit}") if poor.questions else f"no poor {unit}s"
        tally = f", with {count} in {poor.scored:,}" if poor.scored > 1 else ""
        yield KeyFigure("Quality", scale.grade(score), f"on average ({score:.2f}){tally}{missing}")
    if rate := results.pass_rates.get(name):
        note = f"of checks ({rate.passed:,} of {rate.checked:,})"
        if always := results.passed_every_time.get(name):
            note += f", and {always.share:.0%} of {counted(always.checked, 'question')} every time"
        share = f"{rate.share:.{scale.decimals}%}"
        yield KeyFigure("Passed", share, note if results.has_graders else note + missing)


def price_and_speed(results: Results, name: str) -> list[KeyFigure]:
    return [*_price(results, name), *_speed(results, name)]


def _price(results: Results, name: str) -> Iterator[KeyFigure]:
    costs, unit = results.spending.per_answer, results.unit
    if any(costs.values()):  # If every contestant is free, the price says nothing.
        if name in costs:
            yield KeyFigure("Price", scale_of(results).price(costs[name]).text, f"for 1,000 {unit}s")
        else:
            yield KeyFigure("Price", "unknown", "since its cost was not reported")
    if month := shipping.monthly(results, name):
        note, saving = f"for {month['volume']:,} {unit}s", month["saving"]
        if saving:
            amount = dollars(abs(saving), rough=True)
            note += f", which is {amount} {'less' if saving > 0 else 'more'} than {results.terms.baseline}"
        yield KeyFigure("Monthly cost", dollars(month["cost"], rough=True), note)


def _speed(results: Results, name: str) -> Iterator[KeyFigure]:
    timing, unit = results.timing, results.unit
    answers = [answer for answer in results.samples.answers if answer.author == name]
    timed = sum(answer.latency is not None for answer in answers)
    note = f"at most, on {counted(timed, unit)}"
    if timed >= _LEAST_FOR_PERCENTILE:
        note = f"or less for 95% of {unit}s"
    if late := sum(answer.timed_out_at is not None for answer in answers):
        yield KeyFigure("Response time", "timed out", f"on {counted(late, unit)}")
    elif name in timing.answer_p95:
        yield KeyFigure("Response time", f"{seconds_against(None, timing.answer_p95[name])} s", note)
    if name in timing.first_token_p95:
        yield KeyFigure("First token", f"{seconds_against(None, timing.first_token_p95[name])} s", note)


def claims_best(advice: Recommendation) -> bool:
    """Returns True if reports give the chance of being the best, and False for that of being within the margin."""
    is_only_close = (
        advice.choice != advice.front_runner or advice.chance_best < PROBABLY <= advice.chance_close
    )
    return advice.questions < LEAST_QUESTIONS or not is_only_close


def _confidence(results: Results) -> Iterator[KeyFigure]:
    advice, best = results.recommendation, the_best(results)
    own = results.alone or next(row for row in advice.ranking.standings if row.model == advice.choice)
    if own.questions < LEAST_QUESTIONS:
        yield KeyFigure("Confidence", "low", f"on only {counted(own.questions, 'question')}")
    elif len(advice.scores) < 2:
        if (interval := scale_of(results).interval(own.low, own.high)).value is not None:
            yield KeyFigure("Confidence", interval.text, "is the 95% interval of its score")
    elif claims_best(advice):
        yield KeyFigure("Confidence", chance(advice.chance_best).text, f"chance that it is {best}")
    else:
        margin = scale_of(results).margin(advice.terms.margin)
        yield KeyFigure(
            "Confidence", chance(advice.chance_close).text, f"chance that it is within {margin} of {best}"
        )
