"""Collects a run's answers and reviews from its calls, the missing ones included."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import pandas as pd
from numpy.typing import NDArray

from botwell.grading.letters import points
from botwell.grading.thinking import strip_thinking
from botwell.grading.transcripts import Session, are_alike, sessions, transcript
from botwell.record import Call, Domain, Failure, Key, Question, Run, Setup, answer_hash
from botwell.record.ledger import Ledger

NO_ANSWER = "there is no answer to grade"
NOT_ASKED = "not asked before the run stopped"
_UNREAD = "the reply is saved, but botwell could not read it; `resume` reads it again at no cost"
_UNCHECKED = "the run stopped before it was checked; `resume` checks it at no cost"
BY_RULE = "(by rule)"  # stands in a table of reviews as the grader of an answer that needs none

# Why an answer is an F with no review. Each is its author's own doing.
AutoFail = Literal["refused", "overthought", "failed check", "empty", "crashed", "bad tool call", "too long"]
_AUTO_FAILS: dict[str, AutoFail] = {
    "refused": "refused",
    "overthought": "overthought",
    "crashed": "crashed",
    "empty": "empty",
    "too_long": "too long",
    "bad_call": "bad tool call",
}


@dataclass(frozen=True)
class Answer:
    question: str
    author: str
    replies: tuple[Call, ...]  # one for each step; none where no text arrived
    why_missing: str | None = None  # why there is nothing to grade, unless it is an auto-fail
    text: str = ""  # without the model's thinking. Of a live conversation, its whole transcript
    auto_fail: AutoFail | None = None
    failure: Failure | None = None  # behind an auto-fail that left no text
    timed_out_at: float | None = None  # seconds, where that is why it is missing
    first_token_by_then: float | None = None  # seconds, where the stream that timed out had one
    passed_alone: bool = False  # it passed its check in a run without reviews, which makes it an A
    broke_check: bool = False  # its check failed to mark it
    reason: str = ""  # why it passed or failed its check, or what is wrong with its tool call

    @property
    def own_replies(self) -> tuple[Call, ...]:
        """Its replies, without those of any other model that took part."""
        return tuple(reply for reply in self.replies if not reply.other_model)

    @property
    def call(self) -> Call | None:
        """The reply that ends it."""
        return self.own_replies[-1] if self.own_replies else None

    @property
    def sessions(self) -> tuple[Session, ...]:
        """What followed the question's own messages, where it is a live conversation."""
        return sessions(self.replies) if self.replies and self.replies[0].turn else ()

    @property
    def how_cut(self) -> str | None:
        return next(filter(None, map(how_cut, self.own_replies)), None)

    @property
    def contexts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(context for reply in self.replies for context in reply.contexts))

    @property
    def turn_latencies(self) -> list[float]:
        """How long the user waited for each reply of a live conversation, apart from the tools' own time."""
        turns: list[list[float | None]] = [[]]
        for reply in self.own_replies:
            if reply.turn and reply.turn.role == "assistant":
                turns[-1].append(reply.latency)
                if not reply.tool_calls:
                    turns.append([])
        return [seconds for seconds in map(_sum, turns) if seconds is not None]

    @property
    def first_tokens(self) -> list[float]:
        """How long the user waited for the first token after each of their messages, where that is known."""
        if self.timed_out_at:
            return [self.first_token_by_then or self.timed_out_at]
        replies = [reply for reply in self.own_replies if not reply.turn or reply.turn.role == "assistant"]
        opening = [*replies[:1], *(reply for before, reply in pairwise(replies) if not before.tool_calls)]
        return [reply.first_token for reply in opening if reply.first_token is not None]

    @property
    def cost(self) -> float | None:
        """What it first cost, also where it was reused or supplied. A flat rate is no real cost."""
        return _sum([None if reply.cost_source == "flat" else reply.cost for reply in self.own_replies])

    @property
    def latency(self) -> float | None:
        """No user waits for a notebook."""
        return _sum([r.latency for r in self.own_replies if not (r.turn and r.turn.role == "notebook")])


def _sum(parts: list[float | None]) -> float | None:
    return None if not parts or None in parts else sum(filter(None, parts))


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

    @cached_property
    def feedback(self) -> str:
        return "\n\n".join(strip_thinking(call.text or "") for call in (self.call, self.reask) if call)


@dataclass(frozen=True)
class Samples:
    """What the contestants and graders did in some of a run's domains."""

    domains: tuple[Domain, ...]
    authors: tuple[str, ...]
    graders: tuple[str, ...]
    absent: dict[str, str]  # models that took no part, and why
    answers: tuple[Answer, ...]
    reviews: tuple[Review, ...]  # an auto-failed answer has none
    audits: tuple[Review, ...]
    # Models that the account may not use, and why. No result is partial for lack of them.
    barred: dict[str, str]
    # By question and today's contestant: the answers that equal an earlier run's, and so were not reviewed.
    unchanged: tuple[tuple[str, str], ...] = ()
    # By the question and author of a new failure. They only confirm it, and count in no other figure.
    second_tries: dict[tuple[str, str], Answer] = field(default_factory=dict)

    @property
    def auto_fails(self) -> tuple[Answer, ...]:
        return tuple(answer for answer in self.answers if answer.auto_fail)

    @property
    def by_rule(self) -> list[Review]:
        """An F for each auto-fail, and an A for each pass that no grader was to see."""
        grades = [(answer, "F") for answer in self.auto_fails]
        grades += [(answer, "A") for answer in self.answers if answer.passed_alone]
        return [
            Review(a.question, a.author, BY_RULE, letter=grade, points=points(grade)) for a, grade in grades
        ]

    @cached_property
    def first_askings(self) -> dict[str, str]:
        """Maps each question to the first that is a copy of it, which may be itself."""
        return self._first_with_same(lambda asked: asked.content or asked.repeats or asked.id)

    @cached_property
    def clusters(self) -> dict[str, str]:
        """Maps each question to the first of those that count as one with it."""
        return self._first_with_same(lambda asked: asked.cluster or (self.first_askings[asked.id],))

    def _first_with_same(self, key: Callable[[Question], Hashable]) -> dict[str, str]:
        first: dict[Hashable, str] = {}
        return {q.id: first.setdefault(key(q), q.id) for domain in self.domains for q in domain.questions}

    def frame(self) -> pd.DataFrame:
        """Returns a row for each of `reviews`, with NaN points where it is missing, and then for each of `by_rule`."""
        lengths = {(a.question, a.author): len(a.text) for a in self.answers if a.call}
        places = {
            asked.id: (domain.id, asked.category, asked.id)
            for domain in self.domains
            for asked in domain.questions
        }
        reviews = [*self.reviews, *self.by_rule]
        columns = ["domain", "category", "question", "author", "grader", "grade", "points", "length"]
        rows = [
            (*places[r.question], r.author, r.grader, r.letter, r.points, lengths.get((r.question, r.author)))
            for r in reviews
        ]
        frame = pd.DataFrame(rows, columns=columns).astype({"points": float, "length": float})
        if any(review.own and review.author != review.grader for review in reviews):
            frame["own"] = [review.own for review in reviews]
        if len(set(self.clusters.values())) < len(self.clusters):
            frame["cluster"] = frame.question.map(self.clusters)
        return frame


def is_own(reviews: pd.DataFrame) -> NDArray[Any]:
    """Tells which rows of a table are self-grades. It has a column `own` only where the names do not tell."""
    same_name: NDArray[Any] = reviews.author.to_numpy(object) == reviews.grader.to_numpy(object)
    return same_name | reviews.own.isin([True]).to_numpy() if "own" in reviews else same_name


def how_cut(call: Call | None) -> str | None:
    """A reply that its server ended, as for a full context, has a note that gives that cause."""
    if not call or not call.cut_off:
        return None
    return "cut off by the token limit" if call.finish_reason == "length" else "cut off early"


def ranked_domains(run: Run) -> tuple[Domain, ...]:
    """The questions that a prompt was chosen on would flatter it, so they count in no figure."""
    working = run.setup.search.working if run.setup.search else ()
    return tuple(
        replace(domain, questions=tuple(q for q in domain.questions if q.id not in working))
        for domain in run.setup.domains
        if not domain.empathy_only
    )


def only(run: Run, domain_ids: Collection[str]) -> Run:
    """Returns the run as if it had just these domains. Calls that serve every domain stay, as the audit's do."""
    setup = run.setup
    domains = tuple(domain for domain in setup.domains if domain.id in domain_ids)
    # A race may have paid for a spare question.
    own = {"", *(q.id for domain in domains for q in domain.all_questions)}
    audited = {(c.key.model, c.key.question, c.key.essay) for c in run.calls if c.key.damage}
    calls = (
        c for c in run.calls if c.key.question in own or (c.key.model, c.key.question, c.key.essay) in audited
    )
    jobs = tuple(job for job in setup.jobs if job.question in own)
    return Run(replace(setup, domains=domains, jobs=jobs), tuple(calls))


def collect(run: Run, domains: Sequence[Domain]) -> Samples:
    reader = _Reader(run)
    second_tries = {
        (question.retries, author): reader.answer(question, author, domain, expected=True)
        for domain in domains
        for question in domain.questions
        if question.retries
        for author in run.setup.assignments.get(question.id, ())
    }
    domains = tuple(replace(d, questions=tuple(q for q in d.questions if not q.retries)) for d in domains)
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
                present = [] if answer.auto_fail else [name for name in graders if name not in reader.absent]
                reviews += [reader.review("review", grader, answer, domain) for grader in present]
    answer_at = {(answer.question, answer.author): answer for answer in answers}
    unchanged = _unchanged(run.setup, answer_at)
    tied = _unreviewed(run.setup, answers, unchanged)
    reviews = [review for review in reviews if review.call or (review.question, review.author) not in tied]
    audits = [
        reader.review("audit", job.model, answer_at[job.question, job.author], domains[0], job.damage)
        for job in dict.fromkeys(call.key.job for call in run.calls if call.key.kind == "audit")
        if (job.question, job.author) in answer_at
    ]
    wrote, graded = {answer.author for answer in answers}, {review.grader for review in reviews}
    graders = run.setup.graders + tuple(model.name for model in run.setup.models) + run.setup.authors
    return Samples(
        domains,
        tuple(name for name in run.setup.authors if name in wrote),
        tuple(name for name in dict.fromkeys(graders) if name in graded),
        {name: why for name, why in reader.absent.items() if name not in reader.barred},
        tuple(answers),
        tuple(reviews),
        tuple(audits),
        reader.barred,
        tuple((question, today) for question, (_, today) in unchanged),
        second_tries,
    )


def _unchanged(setup: Setup, answer_at: dict[tuple[str, str], Answer]) -> list[tuple[str, tuple[str, str]]]:
    """Lists each question on which an earlier contestant and today's tie without a review, with their names."""
    found = []
    for (question, author), earlier in answer_at.items():
        today = answer_at.get((question, setup.may_tie.get(author, "")))
        if today and today.auto_fail == earlier.auto_fail and are_alike(earlier.replies, today.replies):
            found.append((question, (author, today.author)))
    return found


def _unreviewed(
    setup: Setup, answers: list[Answer], unchanged: list[tuple[str, tuple[str, str]]]
) -> set[tuple[str, str]]:
    """Returns the answers that are owed no review: those that tie, and earlier ones whose new answer is missing."""
    found = {(question, name) for question, pair in unchanged for name in pair}
    if setup.settings.skips_unchanged:
        earlier = {today: name for name, today in setup.previous.items()}
        found |= {(a.question, earlier[a.author]) for a in answers if a.why_missing and a.author in earlier}
    return found


class _Reader:
    def __init__(self, run: Run) -> None:
        self._setup, self._ledger = run.setup, Ledger(run.calls)
        self._servers = {model.name: model.server for model in run.setup.models}
        self._contestants = {contestant.name: contestant for contestant in run.setup.contestants}
        self._stopped = run.setup.stop
        self._timeout = run.setup.settings.timeout
        self._has_reviews = run.setup.settings.reviews
        failed = [call for call in run.calls if call.error and call.error.final and call.key.kind != "check"]
        took_part = self._ledger.answered | {call.key.model for call in failed if call.fails_answer}
        self._last_failure = {call.model: call.error for call in failed if not call.fails_answer}
        opened = (call for call in failed if call.key.kind == "opening" and not self._ledger.reply(call.key))
        self._failed_openings = {call.key.question: call.error for call in opened}
        keys = (call.key for call in run.calls if call.key.kind in ("review", "audit"))
        self._reviewed = {(key.question, key.author, key.essay) for key in keys}
        self.absent = run.setup.left_out | {
            name: str(failure) for name, failure in self._last_failure.items() if name not in took_part
        }
        forbidden = {c.model for c in failed if c.key.kind == "verify" and c.error and c.error.status == 403}
        self.barred = {name: why for name, why in self.absent.items() if name in forbidden}

    def is_absent(self, author: str) -> bool:
        return self._contestants[author].model in self.absent or author in self.absent

    def answer(self, question: Question, author: str, domain: Domain, *, expected: bool) -> Answer:
        job = self._contestants[author].answer_job(question.id)
        replies = self._ledger.replies(job.key())
        # A step that was tried, or the first, leaves the answer unfinished if it has no reply.
        following = job.key(len(replies))
        if self._ledger.attempts(following) or not replies or replies[-1].continues:
            answer = self._unfinished(following, replies, domain)
            return answer if expected else replace(answer, why_missing=None)
        last, asked = replies[-1], f"{self._contestants[author].system or ''}\n{question.text}"
        text = transcript(sessions(replies, asked)) if last.turn else strip_thinking(last.message.text, asked)
        answer = Answer(question.id, author, replies, self._why_not_final(last), text)
        return answer if answer.why_missing else self._marked(answer, question)

    def _unfinished(self, following: Key, replies: tuple[Call, ...], domain: Domain) -> Answer:
        """`following` is the step that has no reply."""
        question, author, attempts = following.question, following.author, self._ledger.attempts(following)
        failure = self._ledger.failure(following)
        if failure and attempts[-1].fails_answer:
            so_far = transcript(sessions(replies))
            return Answer(question, author, replies, None, so_far, _AUTO_FAILS[failure.kind], failure)
        why = self._why_missing(following, domain)
        if not attempts and (opening := self._failed_openings.get(question)):
            why = f"the simulated user wrote no opening: {opening}"
        is_late = failure and failure.kind == "timeout" and not attempts[-1].other_model
        if not is_late:
            return Answer(question, author, (), why)
        first_token = attempts[-1].first_token
        return Answer(question, author, (), why, timed_out_at=self._timeout, first_token_by_then=first_token)

    def _why_not_final(self, last: Call) -> str | None:
        if last.unread:
            return _UNREAD
        key = last.key
        if (
            self._ledger.stands(key)
            or (key.question, key.author, answer_hash(last.message.text)) in self._reviewed
        ):
            return None
        failure = self._ledger.failure(key)
        retry = f"the try with a higher limit failed: {failure}" if failure else "not yet tried again"
        return f"cut off by the token limit, and {retry}"

    def _marked(self, answer: Answer, question: Question) -> Answer:
        """Adds what the rules say of a finished answer. One whose check has no result is missing."""
        last = answer.replies[-1]
        final, check = last.final_answer, self._ledger.check_result(last)
        if final and final.tool_fault:
            return replace(answer, auto_fail="bad tool call", reason=final.tool_fault)
        has_failed = check is not None and not check.passed
        if (final and final.is_empty) or (has_failed and not answer.text.strip()):
            return replace(answer, auto_fail="empty")
        if check and has_failed:
            return replace(answer, auto_fail="failed check", reason=check.reason)
        if question.check and not check:
            fault = self._ledger.failure(self._ledger.check_key(last))
            why = f"its check gave no result: {fault}" if fault else _UNCHECKED
            return replace(answer, why_missing=why, broke_check=fault is not None)
        return replace(answer, passed_alone=not self._has_reviews, reason=check.reason) if check else answer

    def review(self, kind: str, grader: str, answer: Answer, domain: Domain, damage: str = "") -> Review:
        digest = answer_hash(answer.replies[-1].message.text if answer.replies else None)
        key = Key(kind, grader, answer.question, answer.author, digest, damage)
        first, graded = self._ledger.reply(key), self._ledger.graded(key)
        second = None if graded is first else self._ledger.reply(key.at(1))
        if graded:
            why = None
        elif first and (second or first).unread:
            why = _UNREAD
        elif first:
            why = (
                "no overall grade was read in the reply" if first.message.text else "the source has no grade"
            )
        else:
            why = NO_ANSWER if answer.why_missing else self._why_missing(key, domain)
        letter, points = (graded.letter, graded.points) if graded else (None, None)
        own = self._is_own(grader, first, answer)
        return Review(answer.question, answer.author, grader, first, second, letter, points, why, damage, own)

    def _is_own(self, grader: str, review: Call | None, answer: Answer) -> bool:
        """Returns whether the grader is the answer's model: by name, by id, or by what one server says it served."""
        writer, written = self._contestants[answer.author].writer, answer.call
        if grader == answer.author or self._setup.are_one_model(grader, writer):
            return True
        if not (review and written and review.served_model):
            return False
        return review.served_model == written.served_model and self._servers.get(grader) == self._servers.get(
            writer
        )

    def _why_missing(self, key: Key, domain: Domain) -> str:
        if domain.source:
            return "the source does not have it"
        if failure := self._ledger.failure(key):
            return str(failure)
        if not self._stopped and (earlier := self._last_failure.get(key.model)):
            return f"not asked after an earlier failure: {earlier}"
        return NOT_ASKED


def answers_due(samples: Samples, setup: Setup) -> set[tuple[str, str]]:
    """Returns the question and author of each answer that should have a score."""
    due = {(answer.question, answer.author) for answer in samples.answers}
    if setup.settings.is_race:  # it may end at any point, so it owes nothing that it never asked for
        due -= {(a.question, a.author) for a in samples.answers if a.why_missing == NOT_ASKED}
        due -= {(r.question, r.author) for r in samples.reviews if r.why_missing == NOT_ASKED}
        due |= {(review.question, review.author) for review in samples.reviews if review.letter}
        owed = {(job.question, job.author) for decided in setup.rounds for job in decided.owed}
        due |= owed & {(a.question, a.author) for a in samples.answers}
    earlier = {today: name for name, today in setup.previous.items()}
    due -= {(question, name) for question, today in samples.unchanged for name in (today, earlier[today])}
    first = samples.first_askings
    due = {(first[question], author) for question, author in due}
    if setup.origin != "run":  # other people's tables have no row for a failure
        takers = Counter(question for question, _ in due)
        common = [question for question, count in takers.items() if 2 * count > len(samples.authors)]
        due |= {(question, author) for question in common for author in samples.authors}
    if len(set(first.values())) == len(first):
        return due
    # A score on any copy of a question makes good the others.
    scored = [(r.question, r.author) for r in samples.reviews if r.points is not None and not r.own]
    scored += [(review.question, review.author) for review in samples.by_rule]
    copies = {(first[question], author): (question, author) for question, author in scored}
    return {copies.get(answer, answer) for answer in due}
