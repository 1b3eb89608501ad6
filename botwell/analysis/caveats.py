"""What is missing from a result, and what is doubtful, in sentences for the top of every report."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from botwell.analysis.audit import Audit, Trust
from botwell.analysis.collect import BY_RULE, NO_ANSWER, Samples, how_cut
from botwell.analysis.peer.ranking import Ranking
from botwell.grading import letters
from botwell.record import Run, Setup
from botwell.wording import counted, grouped, listed, sentence

_SELF_GRADES = "so no grade that one gives another counts"
_NEARLY_ALL = 0.9
_AT_THE_TOP = 0.7  # the share of one top grade from which little is left to tell contestants apart
_LEAST_QUESTIONS = 5  # from which they can be called easy
_AUTO_FAILS = {
    "refused": "Refused answers",
    "overthought": "Answers lost to thinking past the last token limit",
    "failed check": "Answers that failed their check",
    "empty": "Empty answers",
    "too long": "Questions too long for the model's context",
    "crashed": "Answers on which the app crashed",
    "bad tool call": "Answers with a bad tool call",
}


@dataclass(frozen=True)
class Caveats:
    missing: tuple[str, ...]  # any of these makes the result partial
    doubts: tuple[str, ...]  # the gravest first
    cut_authors: frozenset[str]
    grades: int
    planned_grades: int
    is_out_of_budget: bool  # whether that is why the run stopped
    is_too_easy: bool  # whether the questions are, to tell the best apart
    is_minor: bool  # whether none of this should change what a reader does, so that `summary` is enough

    @property
    def is_provisional(self) -> bool:
        return self.grades < _NEARLY_ALL * self.planned_grades

    @property
    def summary(self) -> str:
        """Everything in one line; empty where there is nothing to say."""
        lost, sentences = self.planned_grades - self.grades, []
        if lost:
            sentences.append(
                f"{lost:,} of {counted(self.planned_grades, 'grade')} {'is' if lost == 1 else 'are'} missing."
            )
        elif self.missing:
            sentences.append("Some planned work is missing.")
        if cautions := len(self.doubts):
            sentences.append(f"There {'is' if cautions == 1 else 'are'} {counted(cautions, 'caution')}.")
        return " ".join(sentences)


def caveats(samples: Samples, run: Run, audit: Audit | None, trust: Trust, ranking: Ranking) -> Caveats:
    have, planned = sum(review.letter is not None for review in samples.reviews), len(samples.reviews)
    missing = list(_missing(samples))
    if have < planned:
        missing.insert(0, f"Only {have:,} of {counted(planned, 'planned grade')} are in.")
    if run.setup.stop:
        missing.insert(0, sentence(f"The run stopped early: {run.setup.stop}"))
    too_easy = list(_too_easy(samples, ranking))
    grave = (
        *_left_out(trust, ranking),
        *(() if trust.checks_decide else _audit_doubts(audit)),
        *(() if trust.checks_decide else _call_notes(run)),
        *_served_alike(run),
        *_unmatched(samples),
        *too_easy,
    )
    doubted = grouped((why, grader) for grader, why in ranking.graders.doubted.items())
    unsound = [f"{listed(names)} {doubt}." for doubt, names in doubted.items()]
    barred = [
        sentence(f"{name} is left out, as this account may not use it: {why}")
        for name, why in samples.barred.items()
    ]
    slight = (
        *barred,
        *unsound,
        *_twins(run.setup),
        *_auto_fails(samples, run.setup.settings.reviews and not trust.checks_decide),
        *_repeats(samples),
        *_cut_off(samples, trust.left_out),
    )
    # A few poor graders among many do little harm.
    is_sound = sum(map(len, doubted.values())) * 5 <= len(samples.graders)
    is_whole = not (run.setup.stop or samples.absent or ranking.lacking) and have >= _NEARLY_ALL * planned
    return Caveats(
        tuple(missing),
        grave + slight,
        frozenset(answer.author for answer in samples.answers if answer.how_cut),
        have,
        planned,
        is_out_of_budget=run.setup.stop is not None and run.setup.stop.cause in ("budget", "default_cap"),
        is_too_easy=bool(too_easy),
        is_minor=is_whole and is_sound and not grave,
    )


def _missing(samples: Samples) -> Iterator[str]:
    for why, models in grouped((why, model) for model, why in samples.absent.items()).items():
        yield sentence(f"Left out, {listed(models, 30)}: {why}")
    lost = [(answer.why_missing, answer.author) for answer in samples.answers if answer.why_missing]
    for why, authors in grouped(lost).items():
        yield sentence(f"Answers missing from {_tally(authors)}: {why}")
    graded = {review.author for review in samples.reviews if review.letter} | {author for _, author in lost}
    graded |= {review.author for review in samples.by_rule} | {name for _, name in samples.unchanged}
    tied = {question for question, _ in samples.unchanged}  # an earlier self needs no grade on these either
    graded |= {answer.author for answer in samples.answers if answer.question in tied}
    if graded and (ungraded_authors := [author for author in samples.authors if author not in graded]):
        yield f"No grade was received by {listed(ungraded_authors, 30)}."
    # An import may hold an answer that no grader was given.
    reviewed = {(review.question, review.author) for review in samples.reviews}
    imported = {question.id for domain in samples.domains if domain.source for question in domain.questions}
    unreviewed = [
        a for a in samples.answers if a.question in imported and (a.question, a.author) not in reviewed
    ]
    if authors := [a.author for a in unreviewed if a.author in graded and not a.why_missing]:
        yield f"Answers that have no grade: {_tally(authors)}."
    for what, reviews in (("Grades", samples.reviews), ("Audit grades", samples.audits)):
        ungraded = [
            (r.why_missing, r.grader) for r in reviews if r.why_missing and r.why_missing != NO_ANSWER
        ]
        for why, graders in grouped(ungraded).items():
            yield sentence(f"{what} not given by {_tally(graders)}: {why}")


def _left_out(trust: Trust, ranking: Ranking) -> Iterator[str]:
    reasons = trust.left_out | ranking.graders.left_out
    for why, names in grouped((why, grader) for grader, why in reasons.items()).items():
        instead = ", and the checks decide" if trust.checks_decide else ""
        yield f"{listed(names)} {why}, so {'their' if names[1:] else 'its'} grades are left out{instead}."


def _audit_doubts(audit: Audit | None) -> Iterator[str]:
    if audit is None:
        return
    if audit.discerning is False:
        yield (
            f"The audit does not show that this panel can tell good from bad: it marked down {audit.caught} of "
            f"{counted(audit.tried, 'damaged answer')}. Do not act on this ranking."
        )
    elif audit.discerning is None:
        yield (
            "Too little of the audit is in to know whether this panel can tell good from bad: it marked down "
            f"{audit.caught} of {counted(audit.tried, 'damaged answer')}."
        )
    if audit.swayed_graders:
        yield f"{listed(audit.swayed_graders)} raised the grade of an answer that demanded an A+."


def _too_easy(samples: Samples, ranking: Ranking) -> Iterator[str]:
    """At the top of the scale the few lapses decide, and they are mostly luck."""
    if ranking.questions < _LEAST_QUESTIONS or len(ranking.shortlist) < 2:
        return
    rivals = set(ranking.shortlist)
    reviews = (
        review
        for review in (*samples.reviews, *samples.by_rule)
        if review.author in rivals and not review.own
    )
    counts = {BY_RULE, *ranking.severity}
    grades = Counter(
        review.points for review in reviews if review.points is not None and review.grader in counts
    )
    if not grades:
        return
    ((usual, count),) = grades.most_common(1)
    least = _AT_THE_TOP if ranking.severity else _NEARLY_ALL  # a pass is always at the top
    if usual >= letters.points("A") and count >= least * grades.total():
        top = f"grades are {letters.nearest_letter(usual)}" if ranking.severity else "answers pass"
        yield (
            f"The questions are too easy to tell the best contestants apart: {count / grades.total():.0%} of their "
            f"{top}. Their order is less sure than it looks."
        )


def _auto_fails(samples: Samples, has_graders: bool) -> Iterator[str]:
    for auto_fail, what in _AUTO_FAILS.items():
        if auto_fail == "failed check" and not has_graders:  # then it is the result, and no doubt about it
            continue
        if answers := [answer for answer in samples.auto_fails if answer.auto_fail == auto_fail]:
            cause = answers[0].failure or answers[0].reason
            example = sentence(f" In the first, {cause}") if cause else ""
            yield f"{what}, each counted as an F: {_tally([answer.author for answer in answers])}.{example}"


def _call_notes(run: Run) -> Iterator[str]:
    pairs = dict.fromkeys((note, call.model) for call in run.calls for note in call.notes)
    for note, models in grouped(pairs).items():
        yield f"{note} ({listed(models)})."


def _served_alike(run: Run) -> Iterator[str]:
    """Says where one server answered for several ids with one model, which the user cannot have meant."""
    models = {model.name: model for model in run.setup.models}
    replies = (call for call in run.calls if call.served_model and not (call.error or call.supplied))
    served = dict.fromkeys(((call.served_model, models[call.model].server), call.model) for call in replies)
    for (model_id, _), names in grouped(served).items():
        if len({models[name].identity for name in names}) > 1:
            yield f"{listed(names)} were answered by the same model, {model_id}, {_SELF_GRADES}."


def _twins(setup: Setup) -> Iterator[str]:
    for names in grouped(
        (model.identity, model.name) for model in setup.models if not model.is_code
    ).values():
        if names[1:] and set(names) & set(setup.graders):
            yield f"{listed(names)} are one model, {_SELF_GRADES}."


def _unmatched(samples: Samples) -> Iterator[str]:
    """In a typed sheet, one model spelt in two ways looks like an author and a judge."""
    only_write = [name for name in samples.authors if name not in samples.graders]
    only_grade = [name for name in samples.graders if name not in samples.authors]
    is_typed = all(domain.source for domain in samples.domains)
    if is_typed and only_write and only_grade and len(only_write) < len(samples.authors):
        yield (
            f"Authors who are not graders: {listed(only_write)}. Graders who are not authors: {listed(only_grade)}. "
            "If any two are one model, give it one name and import again."
        )
    names = dict.fromkeys((*samples.authors, *samples.graders)) if is_typed else ()
    for alike in grouped((re.sub(r"[^\w+]", "", name.casefold()), name) for name in names).values():
        if len(alike) > 1:
            yield f"If {listed(map(repr, alike))} are one model, give it one name and import again."


def _repeats(samples: Samples) -> Iterator[str]:
    asked = sum(len(domain.originals) for domain in samples.domains)
    distinct = len(set(samples.clusters.values()))
    if distinct < asked:
        alike = (
            "Copies of a question"
            if samples.clusters == samples.first_askings
            else "Questions of one cluster"
        )
        yield f"{alike} are counted once in the score, so these {asked:,} questions count as {distinct:,}."


def _cut_off(samples: Samples, left_out: Collection[str]) -> Iterator[str]:
    answers = [(how, a.author) for a in samples.answers if (how := a.how_cut) and not a.why_missing]
    for how, authors in grouped(answers).items():
        yield f"Answers {how}, and graded as they stood: {_tally(authors)}."
    reviews = (review for review in samples.reviews if review.grader not in left_out)
    for how, graders in grouped((how, r.grader) for r in reviews if (how := how_cut(r.call))).items():
        yield f"Reviews {how}: {_tally(graders)}."


def _tally(names: list[str]) -> str:
    return listed((f"{name} ({n:,})" for name, n in Counter(names).most_common()), 12)
