"""The classic test's Markdown reports: of one domain, of several, and of each author's essays."""

from botwell.analysis.collect import Answer, Review, Samples
from botwell.analysis.quotients.weighing import Across, Quotients
from botwell.analysis.results import Results
from botwell.record import Call
from botwell.reports import verdict
from botwell.reports.document import Block, Bullets, Cell, Field, Heading, Table, Verbatim, number
from botwell.reports.sections import graders, overview, provenance, quotient
from botwell.wording import counted, grouped, listed

_TOP = 3
_RULE = Verbatim("---")


def boswell_report(results: Results) -> list[Block]:
    quotients = results.scoring.quotients
    return [
        *_opening(results),
        Heading("Overall Rankings by Boswell Quotient"),
        *quotient.section(results),
        Heading("Top Performers by Boswell Quotient"),
        _top_performers(quotients),
        Heading("Component Analysis"),
        Bullets(_component_leaders(quotients)),
        *_graders(results),
        Heading("Observations & Insights"),
        Bullets(_observations(results) or ["Nothing stands out."]),
        *_conclusion(results),
    ]


def aggregate_report(results: Results, across: Across) -> list[Block]:
    pattern = f".{across.quotients.decimals}f"
    by_domain: list[list[Cell]] = [
        [model, *(number(across.scores_of(model).get(domain), pattern) for domain in across.by_domain)]
        for model in across.quotients.scores
    ]
    return [
        *_opening(results),
        Heading("Overall Model Rankings by Boswell Quotient"),
        quotient.aggregate_ranking(results, across),
        Heading("Component Breakdown"),
        *quotient.section(results),
        Heading("Top Performing Models by Boswell Quotient"),
        _top_performers(across.quotients),
        Heading("Domain-Specific Leaders"),
        quotient.domain_leaders(results),
        Heading("Key Insights"),
        *quotient.steady_and_specialist(results, across),
        Heading("Consistency Metrics"),
        "Consistency is 100 less the range of a model's Quotients, in hundredths of the scale. By domain they are:",
        Table(["Model", *across.by_domain], by_domain),
        *_graders(results),
        *_conclusion(results),
    ]


def _opening(results: Results) -> list[Block]:
    samples = results.samples
    return [
        Heading("Peer Ranking"),
        *overview.summary(results),
        Heading("Introduction"),
        f"This run has {counted(len(samples.authors), 'contestant')}, {counted(len(samples.questions), 'question')}, "
        f"{counted(len(samples.graders), 'grader')} and {counted(results.caveats.grades, 'grade')}.",
        provenance.contestants_table(results),
        *quotient.components(results.scoring.quotients),
    ]


def _graders(results: Results) -> list[Block]:
    return [Heading("Who Can Grade"), *graders.section(results)]


def component_values(quotients: Quotients, component: str) -> dict[str, float]:
    """Returns each model's value for one component of the Quotient, where it has one."""
    scores = quotients.scores.items()
    return {model: score.components[component] for model, score in scores if component in score.components}


def _extremes(values: dict[str, float], decimals: int) -> str:
    """Words who is highest and who is lowest, ties included."""
    holders = grouped((round(value, decimals), model) for model, value in values.items())
    high, low = max(holders), min(holders)
    if high == low:
        return f"every model has {high:g}."
    return f"highest {high:g} ({listed(holders[high], 4)}); lowest {low:g} ({listed(holders[low], 4)})."


def _top_performers(quotients: Quotients) -> Table:
    table = quotient.quotient_table(quotients)
    return Table(table.headers, table.rows[: sum(score.rank <= _TOP for score in quotients.scores.values())])


def _component_leaders(quotients: Quotients) -> list[str]:
    return [
        f"{part.label.capitalize()}: {_extremes(values, quotients.decimals)}"
        for part in quotients.components
        if (values := component_values(quotients, part.name))
    ] or ["No component could be measured."]


def _observations(results: Results) -> list[str]:
    """Names the most and least balanced models, and the lenient and strict graders."""
    quotients, lines, gaps = results.scoring.quotients, [], {}
    for model, score in quotients.scores.items():
        values = [value for part, value in score.components.items() if part in quotients.weights]
        if len(values) > 1:
            gaps[model] = max(values) - min(values)
    if gaps:
        extremes = _extremes(gaps, quotients.decimals)
        lines.append(f"Imbalance, or the gap between a model's best and worst component: {extremes}")
    leanings = grouped((bias.leaning, name) for name, bias in results.scoring.medians.bias.items())
    for leaning in ("lenient", "strict"):
        if leaning in leanings:
            lines.append(f"{leaning.capitalize()} against the median grade: {listed(leanings[leaning])}.")
    return lines


def _conclusion(results: Results) -> list[Block]:
    blocks: list[Block] = [Heading("Conclusion"), verdict.headline(results)]
    quotients, caveats = results.scoring.quotients, results.caveats
    top = quotient.leaders(quotients)
    has_half_the_grades = caveats.grades * 2 >= caveats.planned_grades
    if top and results.shows_quotient and has_half_the_grades and not results.untrusted:
        names, value = top
        shown = f"{quotient.shown(quotients, value)} ({quotients.letter(value)})"
        blocks.append(f"The highest Boswell Quotient is {shown}: {names}.")
    return blocks


def essay_documents(samples: Samples) -> dict[str, list[Block]]:
    """Returns the essays of each author who has any on record, with the feedback that they got."""
    reviews = grouped((review.answer_id, review) for review in samples.reviews)
    documents: dict[str, list[Block]] = {
        answer.author: [Heading(f"Essay by {answer.author}", 1)] for answer in samples.answers if answer.call
    }
    for answer in samples.answers:
        blocks = documents.get(answer.author, [])
        if len(samples.questions) > 1:
            asked = Verbatim(samples.questions[answer.question].text)
            blocks += [Heading(f"Question {answer.question}", 1), asked, _RULE]
        if answer.call is None:
            why = answer.why_missing or answer.auto_fail or "the source does not have it"
            blocks += [Field("No answer", why), *_by_rule(answer), _RULE]
            continue
        blocks += [*_text(answer.text, answer.call), _RULE, Heading("Grading Feedback", 1), *_by_rule(answer)]
        for review in reviews.get(answer.id, ()):
            blocks += _feedback(review)
    return documents


def _by_rule(answer: Answer) -> list[Block]:
    """Returns the grade that an answer has without any review, if it has one."""
    if answer.passed_alone:
        return [Field("Letter Grade", "A, by rule and with no review: passed its check")]
    if not answer.auto_fail:
        return []
    grade = Field("Letter Grade", f"F, by rule and with no review: {answer.auto_fail}")
    cause = answer.failure or answer.reason
    return [grade, Field("Cause", str(cause))] if cause else [grade]


def _feedback(review: Review) -> list[Block]:
    grade: list[Block] = [Field("No grade", review.why_missing or "")]
    if review.letter:
        grade = [Field("Letter Grade", review.letter), Field("Numeric Grade", str(review.points))]
    return [Heading(f"Graded by: {review.grader}"), *_text(review.feedback, review.call), *grade, _RULE]


def _text(text: str, call: Call | None) -> list[Block]:
    if call and call.cut_off:
        return [Field("Cut off", "this reply ended before it was complete."), Verbatim(text)]
    return [Verbatim(text)]
