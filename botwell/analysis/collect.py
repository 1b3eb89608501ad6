"""From a run's calls to its answers and reviews, the missing ones included."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd
from numpy.typing import NDArray

from botwell.grading.thinking import strip_thinking
from botwell.record import Call, Domain, Failure, Key, Question, Run, answer_hash
from botwell.record.ledger import Ledger

NO_ANSWER = "there is no answer to grade"
NOT_ASKED = "not asked before the run stopped"
BY_RULE = "(by rule)"  # stands in a table of reviews as the grader of a forfeited answer

# Why an answer is an F with no review. Each is its author's own doing.
Forfeit = Literal["refused", "overthought", "failed check"]
_FORFEITS: dict[str, Forfeit] = {"refused": "refused", "overthought": "overthought"}


@dataclass(frozen=True)
class Answer:
    question: str
    author: str
    call: Call | None  # None where no text arrived
    why_missing: str | None = None  # why there is nothing to grade, unless it is a forfeit
    text: str = ""  # without the model's thinking
    forfeit: Forfeit | None = None
    failure: Failure | None = None  # behind a forfeit that left no text


@dataclass(frozen=True)
class Review:
    question: str
    author: str
    grader: str
    call: Call | None = None  # the feedback
    reask: Call | None = None
    letter: str | None = None
    points: float | None = None
    why_missing: str | None = None
    damage: str = ""
    own: bool = False  # the grader is the author's model

    @property
    def feedback(self) -> str:
        return "\n\n".join(strip_thinking(call.text or "") for call in (self.call, self.reask) if call)


@dataclass(frozen=True)
class Work:
    """What the contestants and graders did in some of a run's domains."""

    domains: tuple[Domain, ...]
    authors: tuple[str, ...]
    graders: tuple[str, ...]
    absent: dict[str, str]  # models that took no part, and why
    answers: tuple[Answer, ...]
    reviews: tuple[Review, ...]  # a forfeited answer has none
    audits: tuple[Review, ...]

    @property
    def forfeits(self) -> tuple[Answer, ...]:
        return tuple(answer for answer in self.answers if answer.forfeit)

    @property
    def first_askings(self) -> dict[str, str]:
        """The id that each question has in the peer score, where a repeated question counts once."""
        return {asked.id: asked.repeats or asked.id for domain in self.domains for asked in domain.questions}

    def frame(self) -> pd.DataFrame:
        """One row for each of `reviews`, with NaN points where it is missing; then an F for each of `forfeits`."""
        lengths = {(a.question, a.author): len(a.text) for a in self.answers if a.call}
        places = {
            asked.id: (domain.id, asked.category, asked.repeats or asked.id)
            for domain in self.domains
            for asked in domain.questions
        }
        reviews = [
            *self.reviews,
            *(Review(a.question, a.author, BY_RULE, None, None, "F", 0.0) for a in self.forfeits),
        ]
        columns = ["domain", "category", "question", "author", "grader", "grade", "points", "length"]
        rows = [
            (*places[r.question], r.author, r.grader, r.letter, r.points, lengths.get((r.question, r.author)))
            for r in reviews
        ]
        frame = pd.DataFrame(rows, columns=columns).astype({"points": float, "length": float})
        if any(review.own and review.author != review.grader for review in reviews):
            frame["own"] = [review.own for review in reviews]
        return frame


def is_own(reviews: pd.DataFrame) -> NDArray[Any]:
    """Which rows of a table are self-grades. It has a column `own` only where the names do not tell."""
    same_name: NDArray[Any] = reviews.author.to_numpy(object) == reviews.grader.to_numpy(object)
    return same_name | reviews.own.isin([True]).to_numpy() if "own" in reviews else same_name


def how_cut(call: Call | None) -> str | None:
    """A reply that its server ended, as for a full context, has a note that gives that cause."""
    if not call or not call.cut_off:
        return None
    return "cut off early" if call.notes else "cut off by the token limit"


def earlier_selves(run: Run) -> list[tuple[str, str]]:
    """Each contestant with its answers from an earlier run, which are named after it, as in "X (before)"."""
    pairs = [(each.name.rpartition(" (")[0], each.name) for each in run.setup.contestants if each.file]
    return [(name, earlier) for name, earlier in pairs if name in run.setup.authors]


def ranked_domains(run: Run) -> tuple[Domain, ...]:
    return tuple(domain for domain in run.setup.domains if not domain.empathy_only)


def only(run: Run, domain_ids: Collection[str]) -> Run:
    """The run as if it had had just these domains. Calls that serve every domain stay, the audit's among them."""
    setup = run.setup
    domains = tuple(domain for domain in setup.domains if domain.id in domain_ids)
    asked = {question.id for domain in domains for question in domain.questions}
    audited = {(c.key.model, c.key.question, c.key.essay) for c in run.calls if c.key.damage}
    setup = replace(
        setup,
        domains=domains,
        assignments={
            question: graders for question, graders in setup.assignments.items() if question in asked
        },
        audits={
            grader: tuple(e for e in answers if e[0] in asked) for grader, answers in setup.audits.items()
        },
    )
    calls = (
        call
        for call in run.calls
        if (key := call.key).question in asked
        or not key.question
        or (key.model, key.question, key.essay) in audited
    )
    return Run(setup, tuple(calls))


def graded_call(ledger: Ledger, key: Key) -> Call | None:
    """The reply that holds a review's grade: the first, or the one to a second ask."""
    if (first := ledger.reply(key)) and first.letter:
        return first
    second = ledger.reply(replace(key, kind="reask"))
    return second if second and second.letter else None


def collect(run: Run, domains: Iterable[Domain]) -> Work:
    domains = tuple(domains)
    reader = _Reader(run)
    answers, reviews = [], []
    written = {call.key.question for call in run.calls if call.key.kind == "essay"}
    for domain in domains:
        for question in domain.questions:
            for author, graders in run.setup.assignments.get(question.id, {}).items():
                if reader.is_absent(author):
                    continue
                # A grade sheet has grades for answers that it does not hold.
                answer = reader.answer(
                    question, author, domain, expected=not domain.source or question.id in written
                )
                answers.append(answer)
                present = [] if answer.forfeit else [name for name in graders if name not in reader.absent]
                reviews += [reader.review("review", grader, answer, domain) for grader in present]
    answer_at = {(answer.question, answer.author): answer for answer in answers}
    audits = [
        reader.review("audit", key.model, answer_at[key.question, key.author], domains[0], key.damage)
        for key in dict.fromkeys(
            replace(call.key, essay="") for call in run.calls if call.key.kind == "audit"
        )
        if (key.question, key.author) in answer_at
    ]
    wrote, graded = {answer.author for answer in answers}, {review.grader for review in reviews}
    graders = run.setup.graders + tuple(model.name for model in run.setup.models) + run.setup.authors
    return Work(
        domains,
        tuple(name for name in run.setup.authors if name in wrote),
        tuple(name for name in dict.fromkeys(graders) if name in graded),
        reader.absent,
        tuple(answers),
        tuple(reviews),
        tuple(audits),
    )


class _Reader:
    def __init__(self, run: Run) -> None:
        self._ledger = Ledger(run.calls)
        self._contestants = {contestant.name: contestant for contestant in run.setup.contestants}
        self._stopped = run.setup.stopped
        failed = [call for call in run.calls if call.error and call.error.final]
        took_part = self._ledger.answered | {call.key.model for call in failed if _forfeit(call)}
        self._last_failure = {call.key.model: call.error for call in failed if not _forfeit(call)}
        self._reviewed = {(c.key.question, c.key.author, c.key.essay) for c in run.calls if c.key.essay}
        self.absent = run.setup.left_out | {
            name: str(failure) for name, failure in self._last_failure.items() if name not in took_part
        }

    def is_absent(self, author: str) -> bool:
        return self._contestants[author].model in self.absent or author in self.absent

    def answer(self, question: Question, author: str, domain: Domain, *, expected: bool) -> Answer:
        key = self._contestants[author].answer_key(question.id)
        reply, attempts = self._ledger.reply(key), self._ledger.attempts(key)
        if reply is None:
            if forfeit := attempts and _forfeit(attempts[-1]):
                return Answer(question.id, author, None, forfeit=forfeit, failure=attempts[-1].error)
            return Answer(question.id, author, None, self._why_missing(key, domain) if expected else None)
        asked = f"{self._contestants[author].system or ''}\n{question.text}"
        answer = Answer(question.id, author, reply, text=strip_thinking(reply.text or "", asked))
        if (
            not self._ledger.stands(key)
            and (question.id, author, answer_hash(reply.text)) not in self._reviewed
        ):
            failure = self._ledger.failure(key)
            retry = f"the try with a higher limit failed: {failure}" if failure else "not yet tried again"
            return replace(answer, why_missing=f"cut off by the token limit, and {retry}")
        return replace(answer, forfeit="failed check") if reply.passed is False else answer

    def review(self, kind: str, grader: str, answer: Answer, domain: Domain, damage: str = "") -> Review:
        digest = answer_hash(answer.call.text if answer.call else None)
        key = Key(kind, grader, answer.question, answer.author, digest, damage)
        first, graded = self._ledger.reply(key), graded_call(self._ledger, key)
        second = None if graded is first and first else self._ledger.reply(replace(key, kind="reask"))
        if graded:
            why = None
        elif first:
            why = "no overall grade was read in the reply" if first.text else "the source has no grade"
        else:
            why = NO_ANSWER if answer.why_missing else self._why_missing(key, domain)
        letter, points = (graded.letter, graded.points) if graded else (None, None)
        own = grader in (answer.author, self._contestants[answer.author].writer)
        return Review(answer.question, answer.author, grader, first, second, letter, points, why, damage, own)

    def _why_missing(self, key: Key, domain: Domain) -> str:
        if domain.source:
            return "the source does not have it"
        if failure := self._ledger.failure(key):
            return str(failure)
        if not self._stopped and (earlier := self._last_failure.get(key.model)):
            return f"not asked after an earlier failure: {earlier}"
        return NOT_ASKED


def _forfeit(call: Call) -> Forfeit | None:
    """Thinking that was cut off is a forfeit only where no higher limit is left to try."""
    if call.key.kind != "essay" or not call.error:
        return None
    is_last = call.error.final or call.had_most_room or call.error.kind == "refused"
    return _FORFEITS.get(call.error.kind) if is_last else None
