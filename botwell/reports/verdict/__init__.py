"""What a result shows, in plain words. No sentence claims more than the numbers do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from botwell.analysis.improvement import Improvement
from botwell.analysis.recommendation import is_poor
from botwell.analysis.results import Results
from botwell.reports import improvement, shipping
from botwell.reports.document import Block, Bullets, Field
from botwell.reports.scale import Gauge, Tone, scale_of
from botwell.reports.verdict import changes, glance
from botwell.reports.verdict.advice import instruction, reasons
from botwell.reports.verdict.advice import remedy as remedy
from botwell.reports.verdict.notes import limits as limits
from botwell.wording import counted, grouped, listed


@dataclass(frozen=True)
class Verdict:
    """Every report opens with the verdict. Only the page shows its tone and gauges."""

    tone: Tone
    sentences: Sequence[str]  # The first is the headline.
    figures: Sequence[glance.KeyFigure] = ()
    gauges: Sequence[Gauge] = ()


def verdict_of(results: Results) -> Verdict:
    if gate := results.gate:
        gauges = changes.gauges(gate.checks, changes.gate_scale(gate))
        return Verdict(changes.TONES[gate.outcome], changes.of_gate(gate), gauges=gauges)
    if results.improvement:
        return _of_improvement(results, results.improvement)
    if results.alone and not results.untrusted:
        return _of_only_contestant(results, results.alone.name, results.alone.score, results.alone.questions)
    choice = results.recommendation.choice
    figures = glance.key_figures(results, choice) if choice else []
    sentences = [instruction(results), *reasons(results)]
    if not (since := changes.since_earlier_run(results)):
        return Verdict("choice" if choice else "open", sentences, figures)
    # A change since an earlier run comes first, since that is what such a run is for.
    has_no_rival = choice and not shipping.featured(results)
    return Verdict(
        changes.TONES[since[0].outcome],
        changes.statements(results, since) + ([] if has_no_rival else sentences),
        [replace(figure, label=f"{figure.label} of {choice}") for figure in figures],
        changes.gauges(since, scale_of(results)),
    )


def _of_improvement(results: Results, found: Improvement) -> Verdict:
    tone: Tone = "pass" if found.is_proved else "open"
    gauges = []
    if found.is_finished and found.gain and found.gain.low is not None:
        word = "proved" if found.is_proved else "not proved"
        gauges.append(Gauge("Gain over your prompt", word, tone, found.gain, 0, scale_of(results)))
    return Verdict(
        "choice" if found.is_finished and not found.is_proved else tone,
        [improvement.headline(found), *improvement.sentences(results, found)],
        glance.price_and_speed(results, found.choice),
        gauges,
    )


def _of_only_contestant(results: Results, name: str, score: float, questions: int) -> Verdict:
    scale = scale_of(results)
    grade = f"averages {scale.grade(score)} on {counted(questions, 'question')}"
    sentences = [f"{name} is not good enough: it {grade}." if is_poor(score) else f"{name} {grade}."]
    if breach := results.breaches.get(name):
        sentences.insert(0, f"{name} {scale.breach(breach)}.")
    if name in results.ranking.lacking:
        sentences.append(remedy(results))
    return Verdict(
        "choice" if shipping.chosen(results) else "fail", sentences, glance.key_figures(results, name)
    )


def headline(results: Results) -> str:
    return verdict_of(results).sentences[0]


def advice(results: Results) -> list[str]:
    """Returns all that follows the headline, as sentences."""
    verdict = verdict_of(results)
    return [*map(str, verdict.figures), *verdict.sentences[1:], *shipping.sentences(results)]


def details(results: Results) -> list[str]:
    """Returns the advice and the notes under the leaderboard, as sentences."""
    return [*advice(results), *limits(results)]


def blocks(results: Results) -> list[Block]:
    """Returns the headline and the advice, laid out for a terminal or for Markdown."""
    verdict = verdict_of(results)
    first, *rest = verdict.sentences
    return [first, Bullets(list(map(str, verdict.figures))), " ".join(rest), *shipping.sentences(results)]


def title(results: Results) -> str:
    domains = results.samples.domains
    return domains[0].name if len(domains) == 1 else f"{len(domains)} domains"


def banner(results: Results) -> list[Block]:
    """Returns what is missing or doubtful. It opens every report."""
    caveats = results.caveats
    found: list[Block] = []
    if caveats.missing:
        found += [Field("Partial result", "some planned work is missing."), Bullets(caveats.missing)]
    if caveats.doubts:
        found += [Field("Caution", "these bear on the result."), Bullets(caveats.doubts)]
    return found


def footnote(results: Results) -> str:
    """Returns the banner in one line, for a chart."""
    caveats = results.caveats
    partial = f"Partial result: {caveats.grades:,} of {counted(caveats.planned_grades, 'planned grade')}"
    absent = f", {counted(len(results.samples.absent), 'model')} left out" if results.samples.absent else ""
    return " ".join(filter(None, [f"{partial}{absent}." if caveats.missing else "", results.untrusted]))


def quotient_notes(results: Results) -> list[str]:
    quotients = results.scoring.quotients
    unscored = grouped((why, name) for name, why in quotients.unscored.items())
    lacks = [f"There is no Quotient for {listed(names, 30)}: {why}." for why, names in unscored.items()]
    return [*quotients.notes, *lacks]
