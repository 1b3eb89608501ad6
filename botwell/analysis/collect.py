"""From a run's calls to its essays and reviews, the missing ones included."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import pandas as pd

from botwell.grading.thinking import strip_thinking
from botwell.record import Call, Domain, Key, Question, Run, answer_hash
from botwell.record.ledger import Ledger

NO_ANSWER = "there is no essay to grade"


@dataclass(frozen=True)
class Answer:
    question: str
    author: str
    call: Call | None  # None where the answer is missing
    why_missing: str | None = None
    text: str = ""  # without the model's thinking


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

    @property
    def feedback(self) -> str:
        return "\n\n".join(strip_thinking(call.text or "") for call in (self.call, self.reask) if call)


@dataclass(frozen=True)
class Work:
    """What the models did in some of a run's domains."""

    domains: tuple[Domain, ...]
    authors: tuple[str, ...]
    graders: tuple[str, ...]
    absent: dict[str, str]  # models that took no part, and why
    answers: tuple[Answer, ...]
    reviews: tuple[Review, ...]
    audits: tuple[Review, ...]

    def frame(self) -> pd.DataFrame:
        """One row a planned review. Where it is missing, `points` is NaN."""
        lengths = {
            (answer.question, answer.author): len(answer.text) for answer in self.answers if answer.call
        }
        places = {
            asked.id: (domain.id, asked.category, asked.repeats or asked.id)
            for domain in self.domains
            for asked in domain.questions
        }
        columns = ["domain", "category", "question", "author", "grader", "grade", "points", "length"]
        rows = [
            (*places[r.question], r.author, r.grader, r.letter, r.points, lengths.get((r.question, r.author)))
            for r in self.reviews
        ]
        return pd.DataFrame(rows, columns=columns).astype({"points": float, "length": float})


def ranked_domains(run: Run) -> tuple[Domain, ...]:
    return tuple(domain for domain in run.setup.domains if not domain.empathy_only)


def only(run: Run, domain_ids: Collection[str]) -> Run:
    """The run as if it had had just these domains. Calls that serve every domain stay."""
    setup = run.setup
    domains = tuple(domain for domain in setup.domains if domain.id in domain_ids)
    asked = {question.id for domain in domains for question in domain.questions}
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
    return Run(
        setup, tuple(call for call in run.calls if call.key.question in asked or not call.key.question)
    )


def collect(run: Run, domains: Iterable[Domain]) -> Work:
    domains = tuple(domains)
    reader = _Reader(run)
    answers, reviews = [], []
    written = {call.key.question for call in run.calls if call.key.kind == "essay"}
    for domain in domains:
        for question in domain.questions:
            for author, graders in run.setup.assignments.get(question.id, {}).items():
                if author in reader.absent:
                    continue
                # A grade sheet has grades for essays that it does not hold.
                answer = reader.answer(
                    question, author, domain, expected=not domain.source or question.id in written
                )
                answers.append(answer)
                reviews += [
                    reader.review("review", g, answer, domain) for g in graders if g not in reader.absent
                ]
    answer_at = {(answer.question, answer.author): answer for answer in answers}
    audits = [
        reader.review("audit", key.model, answer_at[key.question, key.author], domains[0], key.damage)
        for key in dict.fromkeys(
            replace(call.key, essay="") for call in run.calls if call.key.kind == "audit"
        )
        if (key.question, key.author) in answer_at
    ]
    wrote, graded = {answer.author for answer in answers}, {review.grader for review in reviews}
    return Work(
        domains,
        tuple(name for name in run.setup.authors if name in wrote),
        tuple(name for name in dict.fromkeys(run.setup.graders + run.setup.authors) if name in graded),
        reader.absent,
        tuple(answers),
        tuple(reviews),
        tuple(audits),
    )


class _Reader:
    def __init__(self, run: Run) -> None:
        self._ledger = Ledger(run.calls)
        self._last_failure = {
            call.key.model: call.error for call in run.calls if call.error and call.error.final
        }
        self._contestants = {contestant.name: contestant for contestant in run.setup.contestants}
        self._stopped = run.setup.stopped
        self.absent = run.setup.left_out | {
            name: str(failure)
            for name, failure in self._last_failure.items()
            if name not in self._ledger.answered
        }

    def answer(self, question: Question, author: str, domain: Domain, *, expected: bool) -> Answer:
        key = self._contestants[author].answer_key(question.id)
        if reply := self._ledger.reply(key):
            return Answer(question.id, author, reply, text=strip_thinking(reply.text or "", question.text))
        return Answer(question.id, author, None, self._why_missing(key, domain) if expected else None)

    def review(self, kind: str, grader: str, answer: Answer, domain: Domain, damage: str = "") -> Review:
        digest = answer_hash(answer.call.text if answer.call else None)
        key = Key(kind, grader, answer.question, answer.author, digest, damage)
        first, second = self._ledger.reply(key), self._ledger.reply(replace(key, kind="reask"))
        graded = next((call for call in (first, second) if call and call.letter), None)
        if graded:
            why = None
        elif first:
            why = "no overall grade was read in the reply" if first.text else "the source has no grade"
        else:
            why = NO_ANSWER if answer.why_missing else self._why_missing(key, domain)
        letter, points = (graded.letter, graded.points) if graded else (None, None)
        return Review(answer.question, answer.author, grader, first, second, letter, points, why, damage)

    def _why_missing(self, key: Key, domain: Domain) -> str:
        if domain.source:
            return "the source does not have it"
        if failure := self._ledger.failure(key):
            return str(failure)
        if not self._stopped and (earlier := self._last_failure.get(key.model)):
            return f"not asked after an earlier failure: {earlier}"
        return "not asked before the run stopped"
