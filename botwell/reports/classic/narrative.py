"""The long Markdown reports: one domain's, and that across domains."""

from botwell.analysis.quotients.across import Across
from botwell.analysis.quotients.weighing import Quotients
from botwell.analysis.results import Results
from botwell.reports import verdict
from botwell.reports.document import Block, Bullets, Cell, Heading, Table, number
from botwell.reports.sections import passages, provenance
from botwell.wording import counted, listed

_TOP = 3


def boswell_report(results: Results) -> list[Block]:
    quotients = results.scoring.quotients
    return [
        *_opening(results),
        Heading("Overall Rankings by Boswell Quotient"),
        *passages.quotient(results),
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
        passages.aggregate_ranking(results, across),
        Heading("Component Breakdown"),
        *passages.quotient(results),
        Heading("Top Performing Models by Boswell Quotient"),
        Bullets(_top_performers(across.quotients)),
        Heading("Domain-Specific Leaders"),
        passages.domain_leaders(results),
        Heading("Key Insights"),
        *passages.steady_and_specialist(results, across),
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
        *passages.ranking(results),
        Heading("Introduction"),
        f"{counted(len(samples.authors), 'contestant')} {'were' if samples.authors[1:] else 'was'} given "
        f"{counted(questions, 'question')}, and {graded if results.has_graders else 'checks alone decided'}.",
        provenance.contestants_table(results),
        *passages.components(results.scoring.quotients),
    ]


def _graders(results: Results) -> list[Block]:
    return [Heading("Who Can Grade"), *passages.graders(results)] if results.has_graders else []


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
    top = passages.leaders(quotients)
    if (
        top
        and results.shows_quotient
        and caveats.grades * 2 >= caveats.planned_grades
        and not caveats.untrusted
    ):
        names, value = top
        shown = f"{value:.{quotients.decimals}f} ({quotients.letter(value)})"
        blocks.append(f"The highest Boswell Quotient is {shown}: {names}.")
    return blocks
