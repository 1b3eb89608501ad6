"""The classic test's Markdown reports: of one domain, of several, and of each author's essays."""

from collections import defaultdict

from botwell.analysis.collect import Answer, Review, Samples
from botwell.analysis.quotients.weighing import Across, Quotients
from botwell.analysis.results import Results
from botwell.record import Call
from botwell.reports import verdict
from botwell.reports.document import Block, Bullets, Cell, Field, Heading, Table, Verbatim, number
from botwell.reports.sections import graders, overview, provenance, quotient
from botwell.wording import counted, listed

_TOP = 3
_RULE = Verbatim("---")


def boswell_report(results: Results) -> list[Block]:
    quotients = results.scoring.quotients
    return [
        *_opening(results),
        Heading("Overall Rankings by Boswell Quotient"),
        *quotient.section(results),
        Heading("Top Performers by Boswell Quotient"),
        Bullets(_top_performers(quotients)),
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
        Bullets(_top_performers(across.quotients)),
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
    questions = sum(len(domain.questions) for domain in samples.domains)
    graded = f"{counted(len(samples.graders), 'grader')} returned {counted(results.caveats.grades, 'grade')}"
    return [
        Heading("Peer Ranking"),
        *overview.summary(results),
        Heading("Introduction"),
        f"{counted(len(samples.authors), 'contestant')} {'were' if samples.authors[1:] else 'was'} given "
        f"{counted(questions, 'question')}, and {graded}.",
        provenance.contestants_table(results),
        *quotient.components(results.scoring.quotients),
    ]


def _graders(results: Results) -> list[Block]:
    return [Heading("Who Can Grade"), *graders.section(results)]


def _top_performers(quotients: Quotients) -> list[str]:
    pattern = f".{quotients.decimals}f"
    return [
        f"{model}, rank {score.rank} with {score.value:{pattern}}: "
        + listed(
            f"{part.label} {score.components[part.name]:{pattern}}"
            for part in quotients.components
            if part.name in score.components
        )
        for model, score in quotients.scores.items()
        if score.rank <= _TOP
    ] or ["No model has a Quotient."]


def _component_leaders(quotients: Quotients) -> list[str]:
    lines = []
    for name in quotients.weights:
        values = {
            model: round(score.components[name], quotients.decimals)
            for model, score in quotients.scores.items()
            if name in score.components
        }
        if not values:
            continue
        best, worst = max(values.values()), min(values.values())
        ends = [f"{end:g} ({listed((m for m in values if values[m] == end), 4)})" for end in (best, worst)]
        found = f"every model has {best:g}" if best == worst else f"highest {ends[0]}; lowest {ends[1]}"
        lines.append(f"{quotients.scheme.component(name).label.capitalize()}: {found}.")
    return lines or ["No component could be measured."]


def _observations(results: Results) -> list[str]:
    quotients = results.scoring.quotients
    scores, lines, gaps = quotients.scores, [], {}
    for name, score in scores.items():
        counted_in = [value for part, value in score.components.items() if part in quotients.weights]
        if len(counted_in) > 1:
            gaps[name] = round(max(counted_in) - min(counted_in), quotients.decimals)
    if len(set(gaps.values())) > 1:
        for word, gap in (("Most balanced", min(gaps.values())), ("Most uneven", max(gaps.values()))):
            models = listed((model for model in gaps if gaps[model] == gap), 4)
            lines.append(f"{word}: {models}, with {gap:g} points between the best and the worst component.")
    moves = {s.model: (s.rank, scores[s.model].rank) for s in results.ranking.standings if s.model in scores}
    model = max(moves, key=lambda name: abs(moves[name][0] - moves[name][1]), default=None)
    if model and not results.ranking.split_reason and abs(moves[model][0] - moves[model][1]) > 1:
        lines.append(
            f"{model} has rank {moves[model][0]} by peer score but rank {moves[model][1]} by Quotient."
        )
    biases = results.scoring.medians.bias
    for leaning in ("lenient", "strict"):
        if graders := [name for name, bias in biases.items() if bias.leaning == leaning]:
            lines.append(f"{leaning.capitalize()} against the median grade: {listed(graders)}.")
    return lines


def _conclusion(results: Results) -> list[Block]:
    blocks: list[Block] = [Heading("Conclusion"), verdict.headline(results)]
    quotients, caveats = results.scoring.quotients, results.caveats
    top = quotient.leaders(quotients)
    if (
        top
        and results.shows_quotient
        and caveats.grades * 2 >= caveats.planned_grades
        and not results.untrusted
    ):
        names, value = top
        shown = f"{value:.{quotients.decimals}f} ({quotients.letter(value)})"
        blocks.append(f"The highest Boswell Quotient is {shown}: {names}.")
    return blocks


def essay_documents(samples: Samples) -> dict[str, list[Block]]:
    """Returns the essays of each author who has any on record, with the feedback that they got."""
    questions = {question.id: question for domain in samples.domains for question in domain.questions}
    reviews = defaultdict(list)
    for review in samples.reviews:
        reviews[review.question, review.author].append(review)
    documents: dict[str, list[Block]] = {
        answer.author: [Heading(f"Essay by {answer.author}", 1)] for answer in samples.answers if answer.call
    }
    for answer in samples.answers:
        blocks = documents.get(answer.author, [])
        if len(questions) > 1:
            asked = Verbatim(questions[answer.question].text)
            blocks += [Heading(f"Question {answer.question}", 1), asked, _RULE]
        if answer.call is None:
            why = answer.why_missing or answer.auto_fail or "the source does not have it"
            blocks += [Field("No answer", why), *_by_rule(answer), _RULE]
            continue
        blocks += [*_text(answer.text, answer.call), _RULE, Heading("Grading Feedback", 1), *_by_rule(answer)]
        for review in reviews[answer.question, answer.author]:
            blocks += _feedback(review)
    return documents


def _by_rule(answer: Answer) -> list[Block]:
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
