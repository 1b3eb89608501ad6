"""What a result shows, in plain words. No sentence claims more than the numbers do."""

from botwell.analysis.recommendation import is_poor
from botwell.analysis.results import Results
from botwell.reports import improvement, shipping
from botwell.reports.document import Block, Bullets, Field
from botwell.reports.scale import scale_of
from botwell.reports.verdict.advice import instruction, record_of, support
from botwell.reports.verdict.advice import remedy as remedy
from botwell.reports.verdict.changes import of_gate, statements
from botwell.reports.verdict.limits import limits as limits
from botwell.reports.verdict.phrases import breach_in_words
from botwell.reports.verdict.phrases import chance as chance
from botwell.reports.verdict.ratings import bearing
from botwell.wording import counted, grouped, listed


def title(results: Results) -> str:
    domains = results.samples.domains
    return domains[0].name if len(domains) == 1 else f"{len(domains)} domains"


def difference(results: Results) -> str:
    rewards = listed(
        component.rewards for component in results.scoring.quotients.components if component.rewards
    )
    return (
        "The peer score is a contestant's mean grade, corrected for strict and lenient graders; the "
        f"Boswell Quotient rests on median grades{rewards and f' and also rewards {rewards}'}, so the two can disagree."
    )


def banner(results: Results) -> list[Block]:
    """Returns what is missing or doubtful. It opens every report."""
    caveats = results.caveats
    blocks: list[Block] = []
    if caveats.missing:
        blocks += [Field("Partial result", "some planned work is missing."), Bullets(caveats.missing)]
    if caveats.doubts:
        blocks += [Field("Caution", "these bear on the result."), Bullets(caveats.doubts)]
    return blocks


def footnote(results: Results) -> str:
    """Returns the banner in one line, for a chart."""
    caveats = results.caveats
    partial = f"Partial result: {caveats.grades:,} of {counted(caveats.planned_grades, 'planned grade')}"
    absent = f", {counted(len(results.samples.absent), 'model')} left out" if results.samples.absent else ""
    return " ".join(filter(None, [f"{partial}{absent}." if caveats.missing else "", results.untrusted]))


def headline(results: Results) -> str:
    return _verdict(results)[0]


def advice(results: Results) -> list[str]:
    """Returns the sentences that complete the headline."""
    return [*_verdict(results)[1:], *shipping.sentences(results)]


def details(results: Results) -> list[str]:
    """Returns what follows the headline."""
    return [*advice(results), *limits(results)]


def _verdict(results: Results) -> list[str]:
    """A change since an earlier run comes first, since that is what such a run is for."""
    if results.gate:
        return of_gate(results.gate)
    if found := results.improvement:
        return [improvement.headline(found), *improvement.sentences(results, found)]
    if results.alone and not results.untrusted:
        return _of_one(results)
    changes, advised = statements(results), results.recommendation
    if changes and advised.choice and len(results.run.setup.contestants) == 2:  # there is no choice to make
        return [*changes, *record_of(results, advised.choice)]
    said = instruction(results)
    grounds = {
        "by your ratings": results.standard and results.standard.differs and not advised.withheld,
        "on incomplete grades": advised.choice and results.caveats.is_provisional,
    }
    if lead := listed(ground for ground, holds in grounds.items() if holds):
        said = f"{lead.capitalize()}, {said[0].lower()}{said[1:]}"
    return [*changes, said, *bearing(results), *support(results)]


def _of_one(results: Results) -> list[str]:
    one = results.alone
    assert one
    grade = f"averages {scale_of(results).grade(one.score)} on {counted(one.questions, 'question')}"
    said = [f"{one.name} is not good enough: it {grade}." if is_poor(one.score) else f"{one.name} {grade}."]
    if breach := results.breaches.get(one.name):
        said.insert(0, f"{one.name} {breach_in_words(breach)}.")
    said += record_of(results, one.name)
    return [*said, remedy(results)] if one.name in results.ranking.lacking else said


def quotient_notes(results: Results) -> list[str]:
    quotients = results.scoring.quotients
    unscored = grouped((why, name) for name, why in quotients.unscored.items())
    return [
        *quotients.notes,
        *(
            f"{listed(names, 30)} {'have' if names[1:] else 'has'} no Quotient: {why}."
            for why, names in unscored.items()
        ),
    ]
