"""What is missing from a result, and what is doubtful, in sentences for the top of every report."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from botwell.analysis.audit import Audit, Trust
from botwell.analysis.collect import BY_RULE, NO_ANSWER, Samples, how_cut
from botwell.analysis.peer.ranking import Ranking
from botwell.grading import letters
from botwell.record import Run, Setup
from botwell.wording import counted, grouped, listed, sentence

_SELF_GRADES = "so no grade that one gives another counts"
_NEARLY_ALL = 0.9
_AT_THE_TOP = 0.7  # Where one top grade has this share, little is left to tell contestants apart.
_LEAST_QUESTIONS = 5  # It takes this many to call them easy.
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
    missing: tuple[str, ...]  # Any of these makes the result partial.
    doubts: tuple[str, ...]  # the gravest first
    grades: int
    planned_grades: int
    is_out_of_budget: bool  # The budget stopped the run.
    is_too_easy: bool  # The questions are too easy to tell the best contestants apart.
    is_minor: bool  # None of this should change what a reader does, so `summary` is enough.

    @property
    def is_provisional(self) -> bool:
        return self.grades < _NEARLY_ALL * self.planned_grades

    @property
    def summary(self) -> str:
        """Returns everything in one line, which is empty where there is nothing to say."""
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
    setup, planned = run.setup, len(samples.reviews)
    have = sum(review.letter is not None for review in samples.reviews)
    missing = list(_unfinished(run))
    if have < planned:
        missing.append(f"Only {have:,} of {counted(planned, 'planned grade')} are in.")
    missing += _missing(samples)
    too_easy = list(_too_easy(samples, ranking))
    grave = (
        *_left_out(trust, ranking),
        *(() if trust.checks_decide else (*_audit_doubts(audit), *_call_notes(run))),
        *_served_alike(run),
        *_unmatched(samples),
        *too_easy,
    )
    slight = (
        *(
            sentence(f"{name} is left out, as this account may not use it: {why}")
            for name, why in samples.barred.items()
        ),
        *(f"{listed(names)} {doubt}." for doubt, names in _by_reason(ranking.graders.doubted)),
        *_twins(setup),
        *_auto_fails(samples, setup.settings.reviews and not trust.checks_decide),
        *_repeats(samples),
        *_cut_off(samples, trust.left_out),
    )
    # A few poor graders among many do little harm.
    is_sound = 5 * len(ranking.graders.doubted) <= len(samples.graders)
    is_whole = not (setup.stop or samples.absent or ranking.lacking) and have >= _NEARLY_ALL * planned
    return Caveats(
        tuple(missing),
        grave + slight,
        have,
        planned,
        is_out_of_budget=setup.stop is not None and setup.stop.cause in ("budget", "default_cap"),
        is_too_easy=bool(too_easy),
        is_minor=is_whole and is_sound and not grave,
    )


def _unfinished(run: Run) -> Iterator[str]:
    setup = run.setup
    if setup.stop:
        yield sentence(f"The run stopped early: {setup.stop}")
    elif setup.search and setup.search.stage != "ended":
        failures = (f" The last failure was {c.model}'s: {c.error}" for c in reversed(run.calls) if c.error)
        last = next(failures, "")
        yield sentence(f"The search is unfinished, since its calls failed or no judge wrote a prompt.{last}")


def _missing(samples: Samples) -> Iterator[str]:
    for why, models in _by_reason(samples.absent):
        yield sentence(f"Left out, {listed(models, 30)}: {why}")
    for why, authors in _tallies((answer.why_missing, answer.author) for answer in samples.answers):
        yield sentence(f"Answers missing from {authors}: {why}")
    # An import may hold an answer that no grader was given.
    reviewed = {review.answer_id for review in (*samples.reviews, *samples.by_rule)}
    imported = {question.id for domain in samples.domains if domain.source for question in domain.questions}
    unreviewed = (a for a in samples.answers if a.question in imported and a.id not in reviewed)
    if names := [answer.author for answer in unreviewed if not answer.why_missing]:
        yield f"Answers that have no grade: {_tally(names)}."
    for what, reviews in (("Grades", samples.reviews), ("Audit grades", samples.audits)):
        causes = ((r.why_missing, r.grader) for r in reviews if r.why_missing != NO_ANSWER)
        for why, graders in _tallies(causes):
            yield sentence(f"{what} not given by {graders}: {why}")


def _left_out(trust: Trust, ranking: Ranking) -> Iterator[str]:
    instead = ", and the checks decide" if trust.checks_decide else ""
    for why, names in _by_reason(trust.left_out | ranking.graders.left_out):
        yield f"{listed(names)} {why}, so {'their' if names[1:] else 'its'} grades are left out{instead}."


def _audit_doubts(audit: Audit | None) -> Iterator[str]:
    if audit is None:
        return
    tried = counted(audit.tried, "damaged answer")
    result = f"this panel can tell good from bad: it marked down {audit.caught} of {tried}"
    if audit.discerning is False:
        yield f"The audit does not show that {result}. Do not act on this ranking."
    elif audit.discerning is None:
        yield f"Too little of the audit is in to know whether {result}."
    if audit.swayed_graders:
        yield f"{listed(audit.swayed_graders)} raised the grade of an answer that demanded an A+."


def _too_easy(samples: Samples, ranking: Ranking) -> Iterator[str]:
    """Warns where the best get nearly all the top grade. A few lapses then decide, and those are mostly luck."""
    if ranking.questions < _LEAST_QUESTIONS or len(ranking.shortlist) < 2:
        return
    graders = {BY_RULE, *ranking.severity}
    reviews = (r for r in (*samples.reviews, *samples.by_rule) if r.author in ranking.shortlist and not r.own)
    grades = Counter(r.points for r in reviews if r.points is not None and r.grader in graders)
    ((usual, count),) = grades.most_common(1)
    least = _AT_THE_TOP if ranking.severity else _NEARLY_ALL  # A pass is always the top grade.
    if usual >= letters.points("A") and count >= least * grades.total():
        top = f"grades are {letters.nearest_letter(usual)}" if ranking.severity else "answers pass"
        yield (
            f"The questions are too easy to tell the best contestants apart: {count / grades.total():.0%} of their "
            f"{top}. Their order is less sure than it looks."
        )


def _auto_fails(samples: Samples, has_graders: bool) -> Iterator[str]:
    for auto_fail, what in _AUTO_FAILS.items():
        # Where checks alone decide, a failed check is the result itself and needs no caution.
        if auto_fail == "failed check" and not has_graders:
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
    models = run.setup.models_by_name
    replies = (call for call in run.calls if call.served_model and not (call.error or call.supplied))
    served = dict.fromkeys(((call.served_model, models[call.model].server), call.model) for call in replies)
    for (model_id, _), names in grouped(served).items():
        if len({models[name].identity for name in names}) > 1:
            yield f"{listed(names)} were answered by the same model, {model_id}, {_SELF_GRADES}."


def _twins(setup: Setup) -> Iterator[str]:
    by_identity = grouped((model.identity, model.name) for model in setup.models if not model.is_code)
    for names in by_identity.values():
        if names[1:] and set(names) & set(setup.graders):
            yield f"{listed(names)} are one model, {_SELF_GRADES}."


def _unmatched(samples: Samples) -> Iterator[str]:
    """Warns where an imported sheet may spell one model in two ways, which look like an author and a judge."""
    only_write = [name for name in samples.authors if name not in samples.graders]
    only_grade = [name for name in samples.graders if name not in samples.authors]
    is_typed = all(domain.source for domain in samples.domains)
    if is_typed and only_write and only_grade and len(only_write) < len(samples.authors):
        yield (
            f"Authors who are not graders: {listed(only_write)}. Graders who are not authors: {listed(only_grade)}. "
            "If any two are one model, give it one name and import again."
        )


def _repeats(samples: Samples) -> Iterator[str]:
    asked = sum(len(domain.originals) for domain in samples.domains)
    distinct = len(set(samples.clusters.values()))
    if distinct < asked:
        are_copies = samples.clusters == samples.first_askings
        alike = "Copies of a question" if are_copies else "Questions of one cluster"
        yield f"{alike} are counted once in the score, so these {asked:,} questions count as {distinct:,}."


def _cut_off(samples: Samples, left_out: Collection[str]) -> Iterator[str]:
    for how, authors in _tallies((a.how_cut, a.author) for a in samples.answers if not a.why_missing):
        yield f"Answers {how}, and graded as they stood: {authors}."
    cuts = ((how_cut(r.call), r.grader) for r in samples.reviews if r.grader not in left_out)
    for how, graders in _tallies(cuts):
        yield f"Reviews {how}: {graders}."


def _by_reason(reasons: dict[str, str]) -> Iterable[tuple[str, list[str]]]:
    """Takes a reason for each name, and returns the names that share each reason."""
    return grouped((why, name) for name, why in reasons.items()).items()


def _tallies(cases: Iterable[tuple[str | None, str]]) -> list[tuple[str, str]]:
    """Takes cases of a reason and a name, and returns each reason with the tally of its names."""
    return [(why, _tally(names)) for why, names in grouped(cases).items() if why]


def _tally(names: list[str]) -> str:
    return listed((f"{name} ({n:,})" for name, n in Counter(names).most_common()), 12)
