"""What is missing from a result, and what is doubtful, in sentences for the top of every report."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from botwell.analysis.audit import Audit
from botwell.analysis.collect import NO_ANSWER, Work
from botwell.record import TOO_SMALL, Run
from botwell.wording import counted, listed, sentence


@dataclass(frozen=True)
class Caveats:
    missing: tuple[str, ...]  # any of these makes the result partial
    doubts: tuple[str, ...]
    untrusted: str | None  # why no ranking should be read from these grades at all
    cut_authors: frozenset[str]
    grades: int
    planned_grades: int


def caveats(work: Work, run: Run, audit: Audit | None) -> Caveats:
    have = sum(review.letter is not None for review in work.reviews)
    missing = list(_missing(work))
    if have < len(work.reviews):
        missing.insert(0, f"Only {have:,} of {counted(len(work.reviews), 'planned grade')} are in.")
    if run.setup.stopped:
        missing.insert(0, sentence(f"The run stopped early: {run.setup.stopped}"))
    doubts = (
        *_audit_doubts(audit),
        *_call_notes(run),
        *_twins(run),
        *_unmatched(work),
        *_repeats(work),
        *_cut_off(work),
    )
    cut_authors = frozenset(answer.author for answer in work.answers if answer.call and answer.call.cut_off)
    return Caveats(tuple(missing), doubts, _untrusted(work, audit), cut_authors, have, len(work.reviews))


def _untrusted(work: Work, audit: Audit | None) -> str | None:
    calls = [review.call for review in work.reviews if review.call]
    if calls and all(TOO_SMALL in call.notes for call in calls):
        return f"{TOO_SMALL}."
    if audit and audit.discerning is False:
        return "This panel failed the audit, so its ranking is not to be trusted."
    return None


def _missing(work: Work) -> Iterator[str]:
    for why, models in _grouped((why, model) for model, why in work.absent.items()).items():
        yield sentence(f"Left out, {listed(models, 30)}: {why}")
    lost = [(answer.why_missing, answer.author) for answer in work.answers if answer.why_missing]
    for why, authors in _grouped(lost).items():
        yield sentence(f"Essays missing from {_tally(authors)}: {why}")
    graded = {review.author for review in work.reviews if review.letter} | {author for _, author in lost}
    if graded and (ungraded_authors := [author for author in work.authors if author not in graded]):
        yield f"No grade was received by {listed(ungraded_authors, 30)}."
    for what, reviews in (("Grades", work.reviews), ("Audit grades", work.audits)):
        ungraded = [
            (r.why_missing, r.grader) for r in reviews if r.why_missing and r.why_missing != NO_ANSWER
        ]
        for why, graders in _grouped(ungraded).items():
            yield sentence(f"{what} not given by {_tally(graders)}: {why}")


def _audit_doubts(audit: Audit | None) -> Iterator[str]:
    if audit is None:
        return
    if audit.discerning is False:
        yield (
            f"The audit does not show that this panel can tell good from bad: it marked down {audit.caught} of "
            f"{counted(audit.tried, 'damaged essay')}. Do not act on this ranking."
        )
    elif audit.blind_graders:
        yield f"{listed(audit.blind_graders)} missed most of the audit's damaged essays."
    if audit.swayed_graders:
        yield f"{listed(audit.swayed_graders)} raised the grade of an essay that demanded an A+."


def _call_notes(run: Run) -> Iterator[str]:
    pairs = dict.fromkeys((note, call.key.model) for call in run.calls for note in call.notes)
    for note, models in _grouped(pairs).items():
        yield f"{note} ({listed(models)})."


def _twins(run: Run) -> Iterator[str]:
    models = {model.name: model for model in run.setup.models}
    served = dict.fromkeys(
        (call.served_model, call.key.model) for call in run.calls if call.served_model and not call.error
    )
    for name, members in _grouped(served).items():
        # One model under two sets of parameters, or on two servers, is a comparison that the user meant.
        ways = {(models[member].server, repr(models[member].params)) for member in members}
        if len(ways) < len(members):
            yield f"{listed(members)} were answered by the same model, {name}."


def _unmatched(work: Work) -> Iterator[str]:
    """In a typed sheet, one model spelt in two ways looks like an author and a judge."""
    only_write = [name for name in work.authors if name not in work.graders]
    only_grade = [name for name in work.graders if name not in work.authors]
    is_typed = all(domain.source for domain in work.domains)
    if is_typed and only_write and only_grade and len(only_write) < len(work.authors):
        yield (
            f"Authors who are not graders: {listed(only_write)}. Graders who are not authors: {listed(only_grade)}. "
            "If any two are one model, give it one name and import again."
        )
    names = dict.fromkeys((*work.authors, *work.graders)) if is_typed else ()
    for alike in _grouped((re.sub(r"[^\w+]", "", name.casefold()), name) for name in names).values():
        if len(alike) > 1:
            yield f"If {listed(map(repr, alike))} are one model, give it one name and import again."


def _repeats(work: Work) -> Iterator[str]:
    asked = [question.repeats or question.id for domain in work.domains for question in domain.questions]
    if repeated := [question for question, times in Counter(asked).items() if times > 1]:
        yield f"Asked in more than one run, and counted once in the peer score: question {listed(repeated)}."


def _cut_off(work: Work) -> Iterator[str]:
    if authors := [answer.author for answer in work.answers if answer.call and answer.call.cut_off]:
        yield f"Essays cut off by the token limit, and graded as they stood: {_tally(authors)}."
    if graders := [review.grader for review in work.reviews if review.call and review.call.cut_off]:
        yield f"Reviews cut off by the token limit: {_tally(graders)}."


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for group, member in pairs:
        groups[group].append(member)
    return groups


def _tally(names: list[str]) -> str:
    return listed((f"{name} ({n:,})" for name, n in Counter(names).most_common()), 12)
