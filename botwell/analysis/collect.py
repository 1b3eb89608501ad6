"""Collects a run's answers and reviews from its calls, the missing ones included."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from typing import Any, Literal

import pandas as pd
from numpy.typing import NDArray

from botwell.grading.letters import points
from botwell.grading.thinking import strip_thinking
from botwell.grading.transcripts import Session, are_alike, sessions, transcript
from botwell.record import Call, Domain, Failure, Key, Question, Run, Setup, answer_hash
from botwell.record.ledger import Ledger
from botwell.wording import grouped

NO_ANSWER = "there is no answer to grade"
NOT_ASKED = "not asked before the run stopped"
_UNREAD = "the reply is saved, but botwell could not read it; `resume` reads it again at no cost"
_UNCHECKED = "the run stopped before it was checked; `resume` checks it at no cost"
# In a table of reviews, this is the grader of an answer that needs none, such as one that failed its check.
BY_RULE = "(by rule)"

AnswerId = tuple[str, str]  # An answer is known by its question and its author.

# These say why an answer is an F with no review. Each is its author's own doing.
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
    """Holds one contestant's answer to one question, or the reason why it is missing."""

    question: str
    author: str
    replies: tuple[Call, ...]  # one for each step; none where no text arrived
    why_missing: str | None = None  # why there is nothing to grade, unless it is an auto-fail
    text: str = ""  # It has no thinking. For a live conversation, it is the whole transcript.
    auto_fail: AutoFail | None = None
    failure: Failure | None = None  # This is the cause of an auto-fail that left no text.
    timed_out_at: float | None = None  # This is the deadline in seconds, if the answer timed out.
    first_token_by_then: float | None = (
        None  # These are the seconds to the first token, if one came before that.
    )
    passed_alone: bool = False  # It passed its check in a run without reviews, which makes it an A.
    broke_check: bool = False  # Its check gave no result.
    reason: str = ""  # why it passed or failed its check, or what is wrong with its tool call

    @property
    def id(self) -> AnswerId:
        return self.question, self.author

    @cached_property
    def own_replies(self) -> list[Call]:
        """Returns its replies, without those of any other model that took part."""
        return [reply for reply in self.replies if not reply.other_model]

    @property
    def call(self) -> Call | None:
        """Returns the reply that ends it."""
        return self.own_replies[-1] if self.own_replies else None

    @property
    def sessions(self) -> tuple[Session, ...]:
        """Returns what followed the question's own messages, where it is a live conversation."""
        return sessions(self.replies) if self.replies and self.replies[0].turn else ()

    @property
    def how_cut(self) -> str | None:
        return next(filter(None, map(how_cut, self.own_replies)), None)

    @property
    def contexts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(context for reply in self.replies for context in reply.contexts))

    @property
    def turn_latencies(self) -> list[float]:
        """Returns the user's wait for each reply of a live conversation, apart from the tools' own time."""
        turns: list[list[float | None]] = [[]]
        for reply in self.own_replies:
            if reply.turn and reply.is_contestants_reply:
                turns[-1].append(reply.latency)
                if not reply.tool_calls:
                    turns.append([])
        return [seconds for seconds in map(sum_if_known, turns) if seconds is not None]

    @property
    def first_tokens(self) -> list[float]:
        """Returns the user's wait for the first token after each of their messages, where that is known."""
        if self.timed_out_at:
            return [self.first_token_by_then or self.timed_out_at]
        replies = [reply for reply in self.replies if reply.is_contestants_reply]
        opening = [*replies[:1], *(reply for before, reply in pairwise(replies) if not before.tool_calls)]
        return [reply.first_token for reply in opening if reply.first_token is not None]

    @property
    def cost(self) -> float | None:
        """Returns what it first cost, also where it was reused or supplied. A flat rate is no real cost."""
        return sum_if_known(
            [None if reply.cost_source == "flat" else reply.cost for reply in self.own_replies]
        )

    @property
    def latency(self) -> float | None:
        """Returns its seconds, without those of a notebook, for which no user waits."""
        return sum_if_known(
            [r.latency for r in self.own_replies if not (r.turn and r.turn.role == "notebook")]
        )


def sum_if_known(parts: list[float | None]) -> float | None:
    """Returns None unless every part is known."""
    return None if not parts or None in parts else sum(filter(None, parts))


@dataclass(frozen=True)
class Review:
    """Holds one grader's grade of one answer, or the reason why it is missing."""

    question: str
    author: str
    grader: str
    call: Call | None = None  # the feedback
    reask: Call | None = None
    letter: str | None = None
    points: float | None = None
    why_missing: str | None = None
    own: bool = False  # This marks a self-grade, where the grader is the author's model.

    @property
    def answer_id(self) -> AnswerId:
        return self.question, self.author

    @cached_property
    def feedback(self) -> str:
        return "\n\n".join(strip_thinking(call.text or "") for call in (self.call, self.reask) if call)


@dataclass(frozen=True)
class Samples:
    """Holds what the contestants and graders did in some of a run's domains."""

    domains: tuple[Domain, ...]
    authors: tuple[str, ...]
    graders: tuple[str, ...]
    absent: dict[str, str]  # It says why, for each model that took no part.
    barred: dict[str, str]  # The account may not use these models, and no result is partial for lack of them.
    answers: tuple[Answer, ...]
    reviews: tuple[Review, ...]  # An auto-failed answer has none.
    audits: tuple[Review, ...]
    # These answers, an earlier run's and today's, are the same and so tie without a review.
    unchanged: set[AnswerId]
    # These are filed under the answer whose failure they are to confirm, and count in no other figure.
    second_tries: dict[AnswerId, Answer]

    @cached_property
    def questions(self) -> dict[str, Question]:
        return {question.id: question for domain in self.domains for question in domain.questions}

    @cached_property
    def by_author(self) -> dict[str, list[Answer]]:
        return grouped((answer.author, answer) for answer in self.answers)

    @cached_property
    def unasked(self) -> set[AnswerId]:
        """Returns the answers that the run stopped before asking for, or before asking for all the reviews of."""
        unasked = {answer.id for answer in self.answers if answer.why_missing == NOT_ASKED}
        return unasked | {review.answer_id for review in self.reviews if review.why_missing == NOT_ASKED}

    @property
    def auto_fails(self) -> list[Answer]:
        return [answer for answer in self.answers if answer.auto_fail]

    @property
    def by_rule(self) -> list[Review]:
        """Returns an F for each auto-fail, and an A for each pass that no grader was to see."""
        grades = [(answer, "F") for answer in self.auto_fails]
        grades += [(answer, "A") for answer in self.answers if answer.passed_alone]
        return [Review(*answer.id, BY_RULE, letter=grade, points=points(grade)) for answer, grade in grades]

    @cached_property
    def first_askings(self) -> dict[str, str]:
        """Maps each question to the first of its copies, which may be itself."""
        return self._first_with_same(lambda asked: asked.content or asked.repeats or asked.id)

    @cached_property
    def clusters(self) -> dict[str, str]:
        """Maps each question to the first of those that count as one with it."""
        return self._first_with_same(lambda asked: asked.cluster or (self.first_askings[asked.id],))

    def _first_with_same(self, key: Callable[[Question], Hashable]) -> dict[str, str]:
        first: dict[Hashable, str] = {}
        return {name: first.setdefault(key(question), name) for name, question in self.questions.items()}

    def frame(self) -> pd.DataFrame:
        """Returns a row for each of `reviews`, with NaN points where it is missing, and then for each of `by_rule`."""
        lengths = {answer.id: len(answer.text) for answer in self.answers if answer.call}
        places = {q.id: (domain.id, q.category) for domain in self.domains for q in domain.questions}
        reviews = [*self.reviews, *self.by_rule]
        columns = ["domain", "category", "question", "author", "grader", "grade", "points", "length"]
        rows = [
            (*places[r.question], *r.answer_id, r.grader, r.letter, r.points, lengths.get(r.answer_id))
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
    """Says how a reply was cut off, if it was. Where its server ended it, the call's notes give the cause."""
    if not call or not call.cut_off:
        return None
    return "cut off by the token limit" if call.finish_reason == "length" else "cut off early"


def ranked_domains(run: Run) -> tuple[Domain, ...]:
    """Returns the domains that count. In `improve`, only held-out questions do, as the rest flatter the finalist."""
    domains = run.setup.main_domains
    if not run.setup.search:
        return domains
    proof = run.setup.assignments.keys() - run.setup.search.working
    return tuple(replace(d, questions=tuple(q for q in d.questions if q.id in proof)) for d in domains)


def only_domains(run: Run, domain_ids: Collection[str]) -> Run:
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
    """Reads every answer and review that the run has assigned in these domains."""
    setup, reader = run.setup, _CallReader(run)
    answers, second_tries = {}, {}
    for question in (question for domain in domains for question in domain.questions):
        for author in setup.assignments.get(question.id, ()):
            if question.retries:
                second_tries[question.retries, author] = reader.answer(question, author)
            elif not reader.is_absent(author):
                answers[question.id, author] = reader.answer(question, author)
    unchanged = _unchanged(setup, answers)
    needless = unchanged | _without_counterpart(setup, answers)
    assigned = (review for answer in answers.values() for review in reader.reviews(answer))
    reviews = tuple(review for review in assigned if review.call or review.answer_id not in needless)
    audits = tuple(
        reader.review("audit", job.model, answers[job.question, job.author], job.damage)
        for job in dict.fromkeys(call.key.job for call in run.calls if call.key.kind == "audit")
        if (job.question, job.author) in answers
    )
    wrote, graded = {author for _, author in answers}, {review.grader for review in reviews}
    graders = dict.fromkeys([*setup.graders, *(model.name for model in setup.models), *setup.authors])
    return Samples(
        tuple(replace(d, questions=tuple(q for q in d.questions if not q.retries)) for d in domains),
        tuple(name for name in setup.authors if name in wrote),
        tuple(name for name in graders if name in graded),
        {name: why for name, why in reader.absent.items() if name not in reader.barred},
        reader.barred,
        tuple(answers.values()),
        reviews,
        audits,
        unchanged,
        second_tries,
    )


def _unchanged(setup: Setup, answers: dict[AnswerId, Answer]) -> set[AnswerId]:
    """Returns both answers wherever an earlier run's and today's tie without a review."""
    found = set()
    for earlier in answers.values():
        today = answers.get((earlier.question, setup.may_tie.get(earlier.author, "")))
        if today and today.auto_fail == earlier.auto_fail and are_alike(earlier.replies, today.replies):
            found |= {earlier.id, today.id}
    return found


def _without_counterpart(setup: Setup, answers: dict[AnswerId, Answer]) -> set[AnswerId]:
    """Returns a gate's earlier answers whose new answer is missing, so that they have nothing to be compared with."""
    earlier = {today: name for name, today in setup.may_tie.items()}
    return {
        (a.question, earlier[a.author]) for a in answers.values() if a.why_missing and a.author in earlier
    }


class _CallReader:
    """Works out from a run's calls what became of each answer and review."""

    def __init__(self, run: Run) -> None:
        setup = self._setup = run.setup
        self._ledger = Ledger(run.calls)
        self._servers = {model.name: model.server for model in setup.models}
        self._contestants = setup.contestants_by_name
        self._imported = {q.id for domain in setup.domains if domain.source for q in domain.questions}
        # A grade sheet has grades for answers that it does not hold, and those are not missing.
        self._grades_only = self._imported - {c.key.question for c in run.calls if c.key.kind == "essay"}
        keys = (call.key for call in run.calls if call.key.kind in ("review", "audit"))
        self._reviewed = {(key.question, key.author, key.essay) for key in keys}
        failed = [call for call in run.calls if call.error and call.error.final and call.key.kind != "check"]
        self._last_failure = {call.model: call.error for call in failed if not call.fails_answer}
        opened = (call for call in failed if call.key.kind == "opening" and not self._ledger.reply(call.key))
        self._failed_openings = {call.key.question: call.error for call in opened}
        took_part = self._ledger.answered | {call.key.model for call in failed if call.fails_answer}
        self.absent = setup.left_out | {
            name: str(failure) for name, failure in self._last_failure.items() if name not in took_part
        }
        forbidden = {c.model for c in failed if c.key.kind == "verify" and c.error and c.error.status == 403}
        self.barred = {name: why for name, why in self.absent.items() if name in forbidden}

    def is_absent(self, author: str) -> bool:
        return self._contestants[author].model in self.absent or author in self.absent

    def answer(self, question: Question, author: str) -> Answer:
        if question.id in self._grades_only:
            return Answer(question.id, author, ())
        job = self._contestants[author].answer_job(question.id)
        replies = self._ledger.replies(job.key())
        # A step that was tried, or the first, leaves the answer unfinished if it has no reply.
        following = job.key(len(replies))
        if self._ledger.attempts(following) or not replies or replies[-1].continues:
            return self._unfinished(following, replies)
        last, asked = replies[-1], f"{self._contestants[author].system or ''}\n{question.text}"
        text = transcript(sessions(replies, asked)) if last.turn else strip_thinking(last.message.text, asked)
        answer = Answer(question.id, author, replies, self._why_not_final(last), text)
        return answer if answer.why_missing else self._marked(answer, question)

    def _unfinished(self, following: Key, replies: tuple[Call, ...]) -> Answer:
        """Returns an auto-fail or a missing answer. `following` is the step that has no reply."""
        question, author, attempts = following.question, following.author, self._ledger.attempts(following)
        failure = self._ledger.failure(following)
        if failure and attempts[-1].fails_answer:
            so_far = transcript(sessions(replies))
            return Answer(question, author, replies, None, so_far, _AUTO_FAILS[failure.kind], failure)
        why = self._why_missing(following)
        if not attempts and (opening := self._failed_openings.get(question)):
            why = f"the simulated user wrote no opening: {opening}"
        missing = Answer(question, author, (), why)
        if failure and failure.kind == "timeout" and not attempts[-1].other_model:
            deadline = self._setup.settings.timeout
            return replace(missing, timed_out_at=deadline, first_token_by_then=attempts[-1].first_token)
        return missing

    def _why_not_final(self, last: Call) -> str | None:
        """Says why an answer's last reply cannot be graded yet. A cut reply stands once it has a review."""
        if last.unread:
            return _UNREAD
        key = last.key
        if self._ledger.stands(key) or (key.question, key.author, last.text_hash) in self._reviewed:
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
        if check:
            return replace(answer, passed_alone=not self._setup.settings.reviews, reason=check.reason)
        return answer

    def reviews(self, answer: Answer) -> list[Review]:
        graders = () if answer.auto_fail else self._setup.assignments[answer.question][answer.author]
        return [self.review("review", grader, answer) for grader in graders if grader not in self.absent]

    def review(self, kind: str, grader: str, answer: Answer, damage: str = "") -> Review:
        text_hash = answer.replies[-1].text_hash if answer.replies else answer_hash(None)
        key = Key(kind, grader, *answer.id, text_hash, damage)
        first, graded = self._ledger.reply(key), self._ledger.graded(key)
        second = None if graded is first else self._ledger.reply(key.at(1))
        if graded:
            why = None
        elif not first:
            why = NO_ANSWER if answer.why_missing else self._why_missing(key)
        elif (second or first).unread:
            why = _UNREAD
        elif first.message.text:
            why = "no overall grade was read in the reply"
        else:
            why = "the source has no grade"
        letter, points = (graded.letter, graded.points) if graded else (None, None)
        own = self._is_own(grader, first, answer)
        return Review(*answer.id, grader, first, second, letter, points, why, own)

    def _is_own(self, grader: str, review: Call | None, answer: Answer) -> bool:
        """Returns whether the grader is the answer's model: by name, by id, or by what one server says it served."""
        writer, written = self._contestants[answer.author].writer, answer.call
        if grader == answer.author or self._setup.are_one_model(grader, writer):
            return True
        if not (review and written and review.served_model):
            return False
        is_same_server = self._servers.get(grader) == self._servers.get(writer)
        return is_same_server and review.served_model == written.served_model

    def _why_missing(self, key: Key) -> str:
        if key.question in self._imported:
            return "the source does not have it"
        if failure := self._ledger.failure(key):
            return str(failure)
        if not self._setup.stop and (earlier := self._last_failure.get(key.model)):
            return f"not asked after an earlier failure: {earlier}"
        return NOT_ASKED


def answers_due(samples: Samples, setup: Setup) -> set[AnswerId]:
    """Returns the answers that should have a score."""
    due = {answer.id for answer in samples.answers}
    if setup.settings.is_race:
        # A race may end at any point, so it owes nothing that it never asked for.
        graded = {review.answer_id for review in samples.reviews if review.letter}
        owed = {(job.question, job.author) for past in setup.rounds for job in past.owed}
        due -= samples.unasked - graded - owed
    first = samples.first_askings
    due = {(first[question], author) for question, author in due - samples.unchanged}
    if setup.origin != "run":
        # Other people's tables have no row for a failure, so a question that most have answered is due from all.
        takers = Counter(question for question, _ in due)
        common = [question for question, count in takers.items() if 2 * count > len(samples.authors)]
        due.update(product(common, samples.authors))
    # Of a question's copies, it is enough that one has a score.
    scored = (r for r in (*samples.reviews, *samples.by_rule) if r.points is not None and not r.own)
    copies = {(first[review.question], review.author): review.answer_id for review in scored}
    return {copies.get(answer, answer) for answer in due}
